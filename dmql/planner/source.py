"""The rows that a statement mines: its FROM, WHERE, GROUP BY, HAVING and PARTITION BY."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from dmql.engines.duckdb_engine import Column
from dmql.engines.sql_errors import SqlError
from dmql.errors import Error, Span, UnknownNameError, unknown
from dmql.language import tree
from dmql.language.quoting import NAME, mask, path_of, unquote
from dmql.language.syntax_errors import misspelt_clause
from dmql.planner.context import Context
from dmql.planner.defined import still_fitting
from dmql.planner.expression import AT, Expression, is_operand
from dmql.planner.fragments import Fragment
from dmql.planner.hierarchies.conditions import concept_edits
from dmql.planner.hierarchies.finder import Hierarchies
from dmql.planner.hierarchies.naming import as_member, at_level, level_named, restore_level
from dmql.planner.references import with_columns
from dmql.planner.spatial.phrases import spatial_edits
from dmql.planner.star import Star, open_tables
from dmql.planner.valid_time import period_edits
from dmql.sql import ascending, quote_name
from dmql.wording import counted

_STAR = re.compile(
    rf"(?:(?P<table>{NAME})\s*\.\s*)?\*(?:\s*EXCLUDE\b(?P<excluded>.*))?", re.I | re.S
)
_CONSTANT = re.compile(r"'_*'|\d+")
_MISSING = re.compile(r"Referenced (?:column|table)|does not have a column")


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
        # USE HIERARCHY is for this statement, and not for those nested in it.
        self.context = replace(context, bindings=())
        self.span = clauses.source
        self.tables = open_tables(clauses.source, self.context)
        self.star = self.tables if isinstance(self.tables, Star) else None
        self.columns = self.tables.columns
        self._names = {column.name.lower() for column in self.columns}
        self.hierarchies = Hierarchies(self)
        self.hierarchies.use(context.bindings)
        self.conditions: list[str] = []
        if not self.star and not context.is_defining and re.search(r"""['"“‘`]""", self.span.text):
            self.tables.rewrite(lambda fragment: concept_edits(fragment, self))
        if clauses.where:
            self.conditions.append(self.condition(clauses.where))
        if self.star and self.star.cube.where:
            with still_fitting(self.star.cube, self.span):
                self.conditions.append(self.condition(Span.of(self.star.cube.where)))
        self.keys = [self.expression(tree.Selection(key)) for key in clauses.group_by]
        self.partitions = [self.expression(selection) for selection in clauses.partition_by]
        if self.star:
            self.partitions = [as_member(partition, self) for partition in self.partitions]
        if model:
            self.follow(model)
        if clauses.having:
            self.conditions.append(self.group_condition(clauses.having, or_keyless=True))

    @staticmethod
    def of(tables: Span | str, where: Span | str | None, context: Context) -> "Source":
        """The rows that a definition names."""
        place = Span.of(tables) if isinstance(tables, str) else tables
        test = Span.of(where) if isinstance(where, str) else where
        return Source(place, tree.Clauses(source=place, where=test), context)

    def follow(self, model: dict[str, Any]) -> None:
        """Groups and partitions the rows as a stored result's own were."""
        self.partitions = list(map(self.require, model["partitions"]))
        self.keys = self.keys or self._keys_like(model["keys"])

    def _keys_like(self, saved: list[dict[str, Any]]) -> list[Expression]:
        keys = list(filter(None, map(self.restore, saved)))
        if len(keys) < len(saved) and not any(c.type.endswith("]") for c in self.columns):
            names = ", ".join(key["name"] for key in saved)
            message = f"The result was mined with GROUP BY {names}, which this source lacks."
            raise Error(message, self.span, "Add GROUP BY and the column that tells groups apart.")
        return keys if len(keys) == len(saved) else []

    def note_keyless(self, count: int) -> None:
        self.note_left_out(count, " or ".join(key.name for key in self.keys))

    def note_left_out(self, count: int, column: str) -> None:
        if count:
            self.context.notices.append(f"Left out {counted(count, 'row')} with a NULL {column}.")

    def leave_out_nulls(self, sql: str, name: str) -> None:
        missing = self.context.read(self.select(["count(*)"], f"{sql} IS NULL"))
        self.note_left_out(sum(missing[0].to_pylist()), name)
        self.conditions.append(f"{sql} IS NOT NULL")

    def has_column(self, name: str) -> bool:
        return name.lower() in self._names

    def translate(self, fragment: Span, *, in_aggregate: bool = False) -> str:
        """A fragment of a statement as DuckDB's SQL."""
        own = Fragment(fragment, self.context)
        edits = (
            ()
            if self.context.is_defining
            else chain(spatial_edits(own, self), concept_edits(own, self))
        )
        sql = own.sql(self._names, chain(period_edits(own, self), edits))
        return self.tables.resolve(sql, fragment, in_aggregate=in_aggregate)

    def condition(self, fragment: Span) -> str:
        return self._accepted("SELECT 1 FROM {tables} WHERE ({sql})", fragment)[0]

    def group_condition(self, fragment: Span, *, or_keyless: bool = False) -> str:
        """The condition on a row that its group passes a test."""
        if not self.keys:
            hint = "Add GROUP BY and the key of the groups, or else test single rows."
            raise Error("This condition is about whole groups, and there are none.", fragment, hint)
        grouping = self._grouping().replace("{", "{{").replace("}", "}}")
        query = f"SELECT 1 FROM {{tables}} GROUP BY {grouping} HAVING ({{sql}})"
        having = self._accepted(query, fragment, in_aggregate=True)[0]
        return self.in_groups(having, or_keyless=or_keyless)

    def _accepted(
        self, query: str, fragment: Span, *, in_aggregate: bool = False
    ) -> tuple[str, list[Column]]:
        """A fragment's SQL once a query with it binds. An unknown name may be that of a level."""
        sql = self.translate(fragment, in_aggregate=in_aggregate)
        while True:
            tables = self.tables.clause(query + sql, to_run=False)
            try:
                return sql, self._bind(query.format(sql=sql, tables=tables), fragment)
            except UnknownNameError as error:
                level = level_named(error.name, error.span or fragment, self)
                respelled = level and _with_column(sql, fragment, error.name, level.sql)
                if respelled in (None, sql):
                    raise
                sql = respelled or sql

    def expression(
        self, selection: tree.Selection, *, in_aggregate: bool = False, across: bool = False
    ) -> Expression:
        """`across` allows AT ALL LEVELS."""
        span = selection.expression
        masked = mask(span.text)
        if _CONSTANT.fullmatch(masked):
            hint = 'Write a column by its name, in "double quotes" if it needs any.'
            raise Error(f"{span.text} is a constant, not a column.", span, hint)
        if (at := AT.fullmatch(masked)) and is_operand(at["attribute"]):
            attribute, level = (span.part(*at.span(group)) for group in ("attribute", "level"))
            bound = at_level(attribute, level, self, across=across)
        else:
            bound = self._plain_expression(span, in_aggregate)
        alias = tree.text_of(selection.alias)
        return replace(bound, name=alias or bound.name, span=span, text=span.text, alias=alias)

    def _plain_expression(self, span: Span, in_aggregate: bool) -> Expression:
        path = path_of(span.text)
        if path and len(path) == 1:
            found = self.tables.lone_column(path[0], span)
            if found is None and not self.has_column(path[0]):
                found = level_named(path[0], span, self)
            if found:
                return found
        query = "SELECT ({sql}) FROM {tables}"
        bound = self._single(*self._accepted(query, span, in_aggregate=in_aggregate), span)
        if path is None:
            return replace(bound, name=" ".join(span.text.split()))
        return (self.star and self.star.find_column(path, span)) or bound

    def bind(self, sql: str, span: Span) -> Expression:
        return self._single(sql, self.types([sql], span), span)

    def types(self, expressions: list[str], span: Span) -> list[Column]:
        listed = ", ".join(f"({sql})" for sql in expressions)
        return self._bind(f"SELECT {listed} FROM {self.tables.clause(listed, to_run=False)}", span)

    @staticmethod
    def _single(sql: str, columns: list[Column], span: Span) -> Expression:
        if len(columns) != 1:
            raise Error("This stands for several columns, where one is needed.", span)
        return Expression(f"({sql})", *columns[0], span, sql)

    def restore(self, saved: dict[str, Any]) -> Expression | None:
        """What a saved expression means over this source, if anything."""
        if "attribute" in saved:
            attribute = self.restore(saved["attribute"])
            return attribute and restore_level(saved, attribute, self)
        path = [] if self.star else path_of(saved["sql"]) or []
        if len(path) == 1 and (column := self.tables.lone_column(path[0], self.span)):
            return replace(column, name=saved["name"])  # Models may have thousands of these.
        for sql in (saved["sql"], quote_name(saved["name"])):
            with suppress(SqlError, UnknownNameError):
                bound = self.bind(self.tables.resolve(sql, self.span), self.span)
                return replace(bound, name=saved["name"])
        return None

    def require(self, saved: dict[str, Any]) -> Expression:
        if expression := self.restore(saved):
            return expression
        name = saved.get("attribute", saved)["name"]
        message = f"The result was mined with {name}, which this source lacks."
        raise Error(
            message, self.span, "Rename a column in a subquery, or name it after RELATED TO."
        )

    def expressions(self, selection: tree.Selection, *, across: bool = False) -> list[Expression]:
        """Also takes a star, which leaves out the key and partition columns."""
        span = selection.expression
        star = _STAR.fullmatch(mask(span.text))
        if star is None:
            return [self.expression(selection, across=across)]
        table = star["table"] and span.part(*star.span("table")).text
        if self.star:
            excluded = span.part(*star.span("excluded")).text if star["excluded"] else ""
            return self._others(self.star.attributes(span, table and unquote(table), excluded))
        columns = self._bind(f"SELECT {self.translate(span)} FROM {self.tables.text}", span)
        return self.tables.starred(span, self._others(columns), f"{table}." if table else "")

    def other_columns(self) -> list[Expression]:
        if self.star:
            return self._others(self.star.attributes(self.span, None, ""))
        return self.tables.starred(self.span, self._others(self.columns), "")

    def _others(self, columns: list[Any]) -> list[Any]:
        taken = {expression.name.lower() for expression in self.keys + self.partitions}
        return [column for column in columns if column.name.lower() not in taken]

    def select(self, expressions: Iterable[str], *conditions: str) -> str:
        """The query for expressions over the rows that the statement keeps."""
        columns, where = ", ".join(expressions), self.where(*conditions)
        return f"SELECT {columns}\nFROM {self.tables.clause(columns + where, to_run=True)}{where}"

    def where(self, *conditions: str) -> str:
        tests = " AND ".join(f"({test})" for test in (*self.conditions, *conditions))
        return f"\nWHERE {tests}" if tests else ""

    def in_groups(self, having: str, *conditions: str, or_keyless: bool = False) -> str:
        """The condition that a row's group, cut down by `conditions`, passes a test."""
        terms = [expression.sql for expression in self.partitions + self.keys]
        named = ", ".join(f"{term} AS _dmql_key_{index}" for index, term in enumerate(terms))
        rows = self.select([named, f"({having}) AS _dmql_passes"], *conditions)
        groups = f"{rows}\nGROUP BY {', '.join(str(n + 1) for n in range(len(terms)))}"
        equals = ["IS NOT DISTINCT FROM"] * len(self.partitions) + ["="] * len(self.keys)
        same = " AND ".join(f"_dmql_key_{i} {equals[i]} {term}" for i, term in enumerate(terms))
        keyless = [f"{key.sql} IS NULL" for key in self.keys] if or_keyless else []
        return " OR ".join([f"EXISTS (FROM ({groups}) WHERE _dmql_passes AND {same})", *keyless])

    def rows(self, *conditions: str) -> str:
        """The query for whole rows, with those of a group together."""
        keys = [ascending(key.sql) for key in self.partitions + self.keys] * bool(self.keys)
        where = self.where(*conditions) + (f"\nORDER BY {', '.join(keys)}" if keys else "")
        tables = self.tables.clause(where, to_run=True)
        return f"SELECT {self.tables.every_column()}\nFROM {tables}{where}"

    def _grouping(self) -> str:
        return ", ".join(expression.sql for expression in self.partitions + self.keys)

    def _bind(self, sql: str, span: Span) -> list[Column]:
        try:
            return self.context.columns(sql)
        except SqlError as error:
            error.span = error.locate(span)
            if error.is_syntax:
                raise misspelt_clause(span) or error from None
            if error.culprit and _MISSING.search(error.message):
                names = (column.name for column in self.columns)
                raise unknown("column", error.culprit, dict.fromkeys(names), error.span) from None
            raise


def _with_column(sql: str, span: Span, name: str, meaning: str) -> str:
    return with_columns(sql, span, lambda c: meaning if path_of(c) == [name.lower()] else None)
