"""The rows that a statement mines: its FROM, WHERE, GROUP BY, HAVING and PARTITION BY."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from dmql.engines.duckdb_engine import Column
from dmql.engines.sql_errors import SqlError
from dmql.errors import Error, Span, UnknownNameError, unknown
from dmql.language import tree
from dmql.language.quoting import mask, unquote
from dmql.language.syntax_errors import misspelt_clause
from dmql.planner.context import Context
from dmql.planner.fragments import Fragment
from dmql.sql import quote_name

_NAME = r'(?:[^\W\d][\w$]*#?|"_*")'
_COLUMN = re.compile(rf"{_NAME}(?:\s*\.\s*{_NAME})*")
_STAR = re.compile(
    rf"(?:(?P<table>{_NAME})\s*\.\s*)?\*(?:\s*EXCLUDE\b(?P<excluded>.*))?", re.I | re.S
)
_CONSTANT = re.compile(r"'_*'|\d+")
_MISSING = re.compile(r"Referenced (?:column|table)|does not have a column")


@dataclass(frozen=True)
class Expression:
    """SQL over the source's rows, which DuckDB has accepted."""

    sql: str
    name: str
    type: str
    span: Span

    def saved(self) -> dict[str, str]:
        return {"sql": self.sql, "name": self.name}


class Source:
    def __init__(
        self,
        statement: Span,
        clauses: tree.Clauses,
        context: Context,
        model: dict[str, Any] | None = None,
    ) -> None:
        """With a stored result's details, rows are grouped and partitioned as its own were."""
        if clauses.source is None:
            raise Error("This statement needs a FROM clause.", statement, "Add FROM and a table.")
        self.context = context
        self.span = clauses.source
        self.columns: list[Column] = []
        self._bind_tables(Fragment(clauses.source, context))
        self._conditions = [self.condition(clauses.where)] if clauses.where else []
        self.keys = [self.expression(tree.Selection(key)) for key in clauses.group_by]
        self.partitions = [self.expression(selection) for selection in clauses.partition_by]
        if model:
            self.partitions = list(map(self.require, model["partitions"]))
            self.keys = self.keys or self._keys_like(model["keys"])
        self._having = clauses.having and self._group_condition(clauses.having)

    def _bind_tables(self, tables: Fragment) -> None:
        tables.read_files(self.context)
        self.tables = tables.sql(None)
        self.columns = self._bind(f"SELECT * FROM {self.tables}", tables.span)
        self._by_name = {column.name.lower(): column for column in self.columns}
        self._repeats = Counter(column.name.lower() for column in self.columns)
        self.tables = tables.sql(self._by_name)

    def _keys_like(self, saved: list[dict[str, Any]]) -> list[Expression]:
        keys = list(filter(None, map(self.restore, saved)))
        if len(keys) < len(saved) and not any(c.type.endswith("]") for c in self.columns):
            names = ", ".join(key["name"] for key in saved)
            message = f"The result was mined with GROUP BY {names}, which this source lacks."
            raise Error(message, self.span, "Add GROUP BY and the column that tells baskets apart.")
        return keys if len(keys) == len(saved) else []

    def has_column(self, name: str) -> bool:
        return name.lower() in self._by_name

    def translate(self, fragment: Span) -> str:
        return Fragment(fragment, self.context).sql(self._by_name)

    def condition(self, fragment: Span) -> str:
        sql = self.translate(fragment)
        self._bind(f"SELECT 1 FROM {self.tables} WHERE ({sql})", fragment)
        return sql

    def _group_condition(self, fragment: Span) -> str:
        if not self.keys:
            hint = "Add GROUP BY, or filter rows with WHERE."
            raise Error("HAVING keeps whole groups, and there are none.", fragment, hint)
        sql = self.translate(fragment)
        self._bind(
            f"SELECT 1 FROM {self.tables} GROUP BY {self._grouping()} HAVING ({sql})", fragment
        )
        return sql

    def expression(self, selection: tree.Selection) -> Expression:
        span = selection.expression
        masked = mask(span.text)
        if _CONSTANT.fullmatch(masked):
            hint = 'Write a column by its name, in "double quotes" if it needs any.'
            raise Error(f"{span.text} is a constant, not a column.", span, hint)
        name = unquote(span.text).lower() if re.fullmatch(_NAME, masked) else ""
        if self._repeats[name] == 1:
            column = self._by_name[name]
            bound = Expression(quote_name(column.name), column.name, column.type, span)
        else:
            bound = self.bind(self.translate(span), span)
            if not _COLUMN.fullmatch(masked):
                bound = replace(bound, name=" ".join(span.text.split()))
        return replace(bound, name=selection.alias.text) if selection.alias else bound

    def bind(self, sql: str, span: Span) -> Expression:
        columns = self._bind(f"SELECT ({sql}) FROM {self.tables}", span)
        if len(columns) != 1:
            raise Error("This stands for several columns, where one is needed.", span)
        return Expression(f"({sql})", *columns[0], span)

    def restore(self, saved: dict[str, Any]) -> Expression | None:
        """What a saved expression means over this source, if anything."""
        for sql in (saved["sql"], quote_name(saved["name"])):
            with suppress(SqlError, UnknownNameError):
                return replace(self.bind(sql, self.span), name=saved["name"])
        return None

    def require(self, saved: dict[str, Any]) -> Expression:
        if expression := self.restore(saved):
            return expression
        message = f"The result was mined with {saved['name']}, which this source lacks."
        raise Error(
            message, self.span, "Rename a column in a subquery, or name it after RELATED TO."
        )

    def expressions(self, selection: tree.Selection) -> list[Expression]:
        """Also takes a star, which leaves out the key and partition columns."""
        span = selection.expression
        star = _STAR.fullmatch(mask(span.text))
        if star is None:
            return [self.expression(selection)]
        table = span.text[slice(*star.span("table"))] + "." if star["table"] else ""
        columns = self._bind(f"SELECT {self.translate(span)} FROM {self.tables}", span)
        return self._starred(span, columns, table)

    def other_columns(self) -> list[Expression]:
        return self._starred(self.span, self.columns, "")

    def _starred(self, span: Span, columns: list[Column], table: str) -> list[Expression]:
        taken = {expression.name.lower() for expression in self.keys + self.partitions}
        columns = [column for column in columns if column.name.lower() not in taken]
        for column in columns:
            if not table and self._repeats[column.name.lower()] > 1:
                raise Error(
                    f"* is ambiguous, as several of the tables have a column {column.name}.",
                    span,
                    f"Write * EXCLUDE ({column.name}), or name the table as in t.*.",
                )
        return [Expression(table + quote_name(c.name), c.name, c.type, span) for c in columns]

    def select(self, expressions: Iterable[str], *conditions: str) -> str:
        """The query for expressions over the rows that the statement keeps."""
        kept = [self.in_groups(self._having, or_keyless=True)] if self._having else []
        return self._select(", ".join(expressions), *kept, *conditions)

    def in_groups(self, having: str, *conditions: str, or_keyless: bool = False) -> str:
        """The condition that a row's group, cut down by `conditions`, passes a test."""
        terms = [expression.sql for expression in self.partitions + self.keys]
        named = ", ".join(f"{term} AS _dmql_{index}" for index, term in enumerate(terms))
        rows = self._select(named, *conditions)
        groups = f"{rows}\nGROUP BY {self._grouping()} HAVING ({having})"
        equals = ["IS NOT DISTINCT FROM"] * len(self.partitions) + ["="] * len(self.keys)
        same = " AND ".join(f"_dmql_{i} {equals[i]} {term}" for i, term in enumerate(terms))
        keyless = [f"{key.sql} IS NULL" for key in self.keys] if or_keyless else []
        return " OR ".join([f"EXISTS (FROM ({groups}) WHERE {same})", *keyless])

    def order_by_keys(self) -> str:
        return f"\nORDER BY {self._grouping()}" if self.keys else ""

    def _grouping(self) -> str:
        return ", ".join(expression.sql for expression in self.partitions + self.keys)

    def _select(self, columns: str, *conditions: str) -> str:
        tests = " AND ".join(f"({test})" for test in (*self._conditions, *conditions))
        return f"SELECT {columns}\nFROM {self.tables}" + (f"\nWHERE {tests}" if tests else "")

    def _bind(self, sql: str, span: Span) -> list[Column]:
        try:
            return self.context.columns(sql)
        except SqlError as error:
            error.span = error.locate(span)
            if error.is_syntax:
                raise misspelt_clause(span) or error from None
            if self.columns and error.culprit and _MISSING.search(error.message):
                names = (column.name for column in self.columns)
                raise unknown("column", error.culprit, names, error.span) from None
            raise
