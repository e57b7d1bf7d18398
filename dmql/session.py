"""Tells a script's SQL from its DMQL. Plain SQL never loads the parser or the kernels."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from dmql.engines.duckdb_engine import Engine
from dmql.engines.sql_errors import SqlError, pointing_at
from dmql.errors import Error, Span
from dmql.language.quoting import NAME, mask, unquote
from dmql.language.script import Parameters, Piece, split
from dmql.result import Result

if TYPE_CHECKING:
    from dmql.statements.dispatch import Dispatcher

Returned = TypeVar("Returned")

MOST_DMQL_CHARACTERS = 1_000_000

# These are valid SQL too. DMQL's USE does all that SQL's does, and SHOW goes to a table if any.
_USE = re.compile(r'USE\s+(\w+|"_*")', re.IGNORECASE)
_SHOW = re.compile(r"SHOW\s+(MODELS|HIERARCHIES|DIMENSIONS|CUBES|WAREHOUSES)", re.IGNORECASE)
_HELP = re.compile(r"HELP(\s+|\Z)", re.IGNORECASE)
_EXPLAIN = re.compile(r"EXPLAIN\s++(?!ANALY[SZ]E\b)", re.IGNORECASE)
_DISPLAY = re.compile(r"(?<=[\s)])DISPLAY\s+AS((?:\s+[^\W\d][\w-]*){1,4})\Z", re.IGNORECASE)
_WORD = re.compile(r"\S+")
_WHOLE_TABLE = re.compile(
    rf"(?is)(?:SELECT\s*\*\s*)?FROM\s+({NAME})(?:\s+(?:WHERE|ORDER|LIMIT|DISPLAY)\b.*|\s*)"
)
_MISSING = re.compile(r"(?:Catalog|schema) .*does not exist", re.IGNORECASE)


class Session:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @cached_property
    def _dispatcher(self) -> "Dispatcher":
        from dmql.statements.dispatch import Dispatcher

        return Dispatcher(self._engine)

    def run(self, script: str, parameters: Parameters | None) -> Iterator[Result]:
        """Runs one statement for each result that is taken."""
        results = (own for piece in split(script, parameters) for own in self._run_piece(piece))
        while True:
            try:
                result = next(results, None)
            finally:
                notices = self._finish()
            if result is None:
                return
            result.notices.extend(notices)
            yield result

    def aside(self, work: Callable[[], Returned]) -> Returned:
        """Between statements, runs what a result has left for a chart to ask for."""
        try:
            return work()
        finally:
            self._finish()

    def _finish(self) -> list[str]:
        federation = self._engine.federation
        return federation.finish() if federation else []

    def _run_piece(self, piece: Piece) -> Iterator[Result]:
        if asked := _HELP.match(mask(piece.span.text[:100])):
            words = piece.span.part(asked.end(), len(piece.span.text))
            yield replace(_help(words), statement=piece.span)
            return
        error = self._engine.syntax_error(piece.span.text)
        if error and (displayed := self._run_displayed(piece)):
            yield displayed
            return
        if error or self._is_also_dmql(piece.span.text):
            yield from self._run_dmql(piece, error)
            return
        with pointing_at(piece.span):
            try:
                result = self._run_sql(piece)
            except SqlError as missing:
                if not (_MISSING.search(missing.message) and self._finds_warehouses()):
                    raise
                result = self._run_sql(piece)
        yield replace(result, statement=piece.span, as_mined=self._as_stored)

    def _as_stored(self, result: Result) -> Result:
        assert result.statement
        text = result.statement.text
        if found := _WHOLE_TABLE.fullmatch(mask(text)):
            return self._dispatcher.as_stored(unquote(text[slice(*found.span(1))]), result)
        return result

    def _run_displayed(self, piece: Piece) -> Result | None:
        """SQL can end in DISPLAY AS too."""
        from dmql.language import parser, tree

        span = piece.span
        if parser.starts_dmql(span.text) or not (clause := _DISPLAY.search(mask(span.text))):
            return None
        from dmql.statements.clauses import display_kind, picture_named

        places = (word.span() for word in _WORD.finditer(clause.string, *clause.span(1)))
        words = [span.part(*place) for place in places]
        clauses = tree.Clauses(display=tuple(tree.Name(word.text, word) for word in words))
        kind, picture = display_kind(clauses), picture_named(clauses)
        [result] = self._run_piece(replace(piece, span=span.part(0, clause.start())))
        return replace(result, statement=span, display=kind, picture=picture)

    def _run_sql(self, piece: Piece) -> Result:
        if explain := self._engine.federation and _EXPLAIN.match(piece.span.text):
            explained = piece.span.text[explain.end() :]
            if self._engine.is_remote(explained) or self._engine.writes_remotely(explained):
                return self._dispatcher.run_sql(piece.with_values())
        table, has_rows = self._engine.run(piece.span.text, piece.parameters or None)
        return Result(table, [], has_rows)

    def _finds_warehouses(self) -> bool:
        """SQL reads the catalog only once it has named something that DuckDB lacks."""
        from dmql.statements.warehouses import look_for_warehouses

        federation = self._engine.federation
        known = [own.name for own in federation.all()] if federation else []
        with suppress(Error):
            return look_for_warehouses(self._engine) != known
        return False

    def _is_also_dmql(self, sql: str) -> bool:
        if sql[:3].upper() not in ("USE", "SHO"):
            return False
        show = _SHOW.fullmatch(mask(sql))
        return not self._engine.has_table(show[1]) if show else bool(_USE.fullmatch(mask(sql)))

    def _run_dmql(self, piece: Piece, sql_error: SqlError | None) -> Iterator[Result]:
        from dmql.language import embedded, parser, syntax_errors

        is_dmql = parser.starts_dmql(piece.span.text)
        if sql_error and not is_dmql and not embedded.find_embedded(piece.span):
            raise syntax_errors.neither_language(
                piece.span, sql_error.locate(piece.span), sql_error
            )
        text = piece.with_values()
        if len(text.text) > MOST_DMQL_CHARACTERS:
            message = f"A DMQL statement can be at most {MOST_DMQL_CHARACTERS:,} characters long."
            raise Error(message, text, "Put long lists of values in a table.")
        if is_dmql:
            statements = parser.parse(text)
        else:
            syntax_errors.check_brackets(text, mask(text.text))
            sql, statements = embedded.with_following(text)
            yield replace(self._dispatcher.run_sql(sql), statement=sql)
        for statement in statements:
            yield replace(self._dispatcher.run(statement), statement=statement.span)


def _help(words: Span) -> Result:
    from dmql.help import help_on
    from dmql.planner.arrays import strings, table_of

    return Result(table_of({"help": strings([help_on(words)])}), [], display="text")
