"""Tells a script's SQL from its DMQL. Plain SQL never loads the parser or the kernels."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from dmql.engines.duckdb_engine import Engine
from dmql.engines.sql_errors import SqlError, pointing_at
from dmql.errors import Error
from dmql.language.quoting import mask
from dmql.language.script import Parameters, Piece, split
from dmql.result import Result

if TYPE_CHECKING:
    from dmql.statements.dispatch import Dispatcher

MOST_DMQL_CHARACTERS = 1_000_000

# These are valid SQL too. DMQL's USE does all that SQL's does, and SHOW goes to a table if any.
_USE = re.compile(r'USE\s+(\w+|"_*")', re.IGNORECASE)
_SHOW = re.compile(r"SHOW\s+(MODELS|HIERARCHIES|DIMENSIONS|CUBES)", re.IGNORECASE)


class Session:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @cached_property
    def _dispatcher(self) -> "Dispatcher":
        from dmql.statements.dispatch import Dispatcher

        return Dispatcher(self._engine)

    def run(self, script: str, parameters: Parameters | None) -> Iterator[Result]:
        """Runs one statement for each result that is taken."""
        for piece in split(script, parameters):
            error = self._engine.syntax_error(piece.span.text)
            if error or self._is_also_dmql(piece.span.text):
                yield from self._run_dmql(piece, error)
            else:
                with pointing_at(piece.span):
                    table, has_rows = self._engine.run(piece.span.text, piece.parameters or None)
                yield Result(table, [], has_rows)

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
            yield from map(self._dispatcher.run, parser.parse(text))
        else:
            syntax_errors.check_brackets(text, mask(text.text))
            yield self._dispatcher.run_sql(text)
