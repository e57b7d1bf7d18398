"""What a statement can reach while it runs."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

from dmql.engines.duckdb_engine import Column, Engine
from dmql.errors import Span


@dataclass(frozen=True)
class Context:
    engine: Engine
    notices: list[str]
    run_subquery: Callable[[Span, "Context"], pa.Table]
    with_clauses: tuple[str, ...] = ()
    """Those of the enclosing queries, from the outermost in."""

    def read(self, sql: str) -> pa.Table:
        return self.engine.read(self._scoped(sql))

    def columns(self, sql: str) -> list[Column]:
        return self.engine.columns(self._scoped(sql))

    def _scoped(self, sql: str) -> str:
        # Nesting lets an inner CTE hide an outer one of the same name.
        for depth, clause in enumerate(reversed(self.with_clauses)):
            sql = f"{clause}\nSELECT * FROM (\n{sql}\n)" if depth else f"{clause}\n{sql}"
        return sql


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
