"""A statement's FROM, and which of its tables each column comes from."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dmql.engines.duckdb_engine import CONSTANT_PREFIX, Column, Engine
from dmql.engines.sql_errors import SqlError
from dmql.errors import Error, Span
from dmql.language.quoting import NAME, PATH, mask, outline, path_of, unquote
from dmql.language.syntax_errors import misspelt_clause
from dmql.planner.context import Context
from dmql.planner.expression import Expression, words_of
from dmql.planner.fragments import Fragment
from dmql.planner.subqueries import Edit
from dmql.sql import quote_name

_JOIN_WORDS = "NATURAL|LEFT|RIGHT|FULL|OUTER|INNER|CROSS|POSITIONAL|ASOF|SEMI|ANTI"
_TABLE = re.compile(
    rf"(?:\A|,|\bJOIN\b)\s*(?:LATERAL\s+)?(?P<table>(?P<path>{PATH})(?![\w$]|\s*[.(])|\w*\s*\(\s*\)|'_*')"
    rf"(?:\s*(?:AS\s+)?(?!(?:{_JOIN_WORDS}|JOIN|ON|USING|TABLESAMPLE)\b)(?P<alias>{NAME})"
    r"(?:\s*\(\s*\))?)?",
    re.IGNORECASE,
)
_SAMPLE = re.compile(r"\bUSING\s+SAMPLE\b", re.IGNORECASE)
_UNSTEADY = re.compile(
    rf"(?<!DISTINCT )\bFROM\s+(?!{CONSTANT_PREFIX}|unnest\()|SAMPLE\b|\b(current_|localtime)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Scope:
    """One of the tables in a FROM, or one dimension of a cube."""

    alias: str
    sql: str
    """As the only table of another FROM."""
    names: frozenset[str]
    """The tables that it reads or may read, in lower case."""
    table: str | None
    """Its name in the database, unless it is a subquery or a function."""
    columns: dict[str, Expression]
    """By lower-case name."""


class Origin(NamedTuple):
    scope: Scope
    column: str


class Tables:
    def __init__(self, span: Span, context: Context) -> None:
        self.span, self.context = span, context
        self._fragment = fragment = Fragment(span, context)
        fragment.read_files(context)
        try:
            self.columns = context.columns(f"SELECT * FROM {fragment.sql(None)}")
        except SqlError as error:
            error.span = error.locate(span)
            raise (error.is_syntax and misspelt_clause(span)) or error from None
        self.text = self._translated(())

    def _translated(self, edits: Iterable[Edit]) -> str:
        text = self._fragment.sql({column.name.lower() for column in self.columns}, edits)
        # USING SAMPLE would have to follow any WHERE, and TABLESAMPLE is the same for one table.
        shape = outline(text)
        if (sample := _SAMPLE.search(shape)) and len(_TABLE.findall(shape)) == 1:
            return f"{text[: sample.start()]}TABLESAMPLE{text[sample.end() :]}"
        return text

    def rewrite(self, edit: Callable[[Fragment], Iterable[Edit]]) -> None:
        """For edits of the joins' conditions, which need the tables bound first."""
        self.text = self._translated(edit(self._fragment))
        self.__dict__.pop("_placed_scopes", None)

    def clause(self, query: str, *, to_run: bool) -> str:
        """What follows FROM in a query whose other parts are given."""
        return self.text

    def resolve(self, sql: str, span: Span, *, in_aggregate: bool = False) -> str:
        """The SQL with its names as `clause` provides them."""
        return sql

    def every_column(self) -> str:
        return "*"

    def lone_column(self, name: str, span: Span) -> Expression | None:
        """The column of this name, where that is certain without asking DuckDB."""
        column = self._unique.get(name)
        return column and Expression(
            quote_name(column.name), *column, span, quote_name(column.name)
        )

    @cached_property
    def _unique(self) -> dict[str, Column]:
        uses = Counter(column.name.lower() for column in self.columns)
        return {c.name.lower(): c for c in self.columns if uses[c.name.lower()] == 1}

    def starred(self, span: Span, columns: list[Column], table: str) -> list[Expression]:
        """The columns that a star stands for, after `table` and a dot or else bare."""
        for column in columns:
            if not table and column.name.lower() not in self._unique:
                raise Error(
                    f"* is ambiguous, as several of the tables have a column {column.name}.",
                    span,
                    f"Write * EXCLUDE ({column.name}), or name the table as in t.*.",
                )
        paths = (table + quote_name(column.name) for column in columns)
        return [Expression(p, *c, span, p) for p, c in zip(paths, columns, strict=True)]

    @cached_property
    def scopes(self) -> list[Scope]:
        return [scope for scope, _ in self._placed_scopes]

    @cached_property
    def _placed_scopes(self) -> list[tuple[Scope, slice]]:
        found = list(_TABLE.finditer(outline(self.text)))
        if len(found) == 1:
            return [(self._scope(found[0], self.columns, ""), slice(*found[0].span("table")))]
        return list(self._joined_scopes(found))

    def _joined_scopes(self, tables: list[re.Match[str]]) -> Iterator[tuple[Scope, slice]]:
        for table in tables:
            if alias := self._alias_of(table):
                prefix = f"{quote_name(alias)}."
                with suppress(SqlError):  # The far side of a semi-join shows no columns.
                    columns = self.context.columns(f"SELECT {prefix}* FROM {self.text}")
                    yield self._scope(table, columns, prefix), slice(*table.span("table"))

    def _alias_of(self, found: re.Match[str]) -> str:
        if found["alias"]:
            return unquote(self.text[slice(*found.span("alias"))]).lower()
        return (path_of(self.text[slice(*found.span("table"))]) or [""])[-1]

    def _scope(self, found: re.Match[str], columns: list[Column], prefix: str) -> Scope:
        table = self.text[slice(*found.span("table"))]
        path = path_of(table)
        return Scope(
            self._alias_of(found),
            self.text[found.start("table") : found.end()],
            frozenset(path[-1:]) if path else words_of(table),
            table if path and not self.context.is_cte(path[0]) else None,
            {
                c.name.lower(): Expression(
                    prefix + quote_name(c.name), *c, self.span, prefix + quote_name(c.name)
                )
                for c in columns
            },
        )

    def origins(self, sql: str) -> list[Origin]:
        """Where a plain column comes from. One that is joined with USING has several origins."""
        *table, column = path_of(sql.removeprefix("(").removesuffix(")")) or [""]
        return [
            Origin(scope, column)
            for scope in self.scopes
            if column in scope.columns and table[-1:] in ([], [scope.alias])
        ]

    def is_stored(self, query: str) -> bool:
        """Whether only a write to this database can change the rows that a query reads."""
        engine = self.context.engine
        if path_of(self.text):
            return engine.is_table(self.text)
        listed = len(re.findall(r",|\bJOIN\b", outline(self.text), re.IGNORECASE)) + 1
        stored = [scope for scope in self.scopes if scope.table and engine.is_table(scope.table)]
        return len(stored) == listed and is_steady(self.text, engine)

    def numbered(self, scopes: list[Scope]) -> str:
        """The tables, with a column _dmql_row that numbers the rows of each of these."""
        text = self.text
        for scope, place in reversed(self._placed_scopes):
            if scope.alias in (own.alias for own in scopes):
                rows = f"(SELECT *, row_number() OVER () AS _dmql_row FROM {text[place]})"
                alias = f" AS {quote_name(scope.alias)}" if scope.sql == text[place] else ""
                text = text[: place.start] + rows + alias + text[place.stop :]
        return text


def is_steady(sql: str, engine: Engine) -> bool:
    """Whether SQL gives the same again over the same rows: no clock, no chance, no other table."""
    masked = mask(sql)
    if _UNSTEADY.search(masked):
        return False
    called = {name.lower() for name in re.findall(r"(\w+)\s*\(", masked)} - {"unnest"}
    return not called or called.isdisjoint(engine.functions.unstable)
