"""What a statement can reach while it runs."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from dmql.catalog.definitions import Definitions
from dmql.catalog.models import Models
from dmql.engines.duckdb_engine import Column, Engine
from dmql.errors import Span
from dmql.language.embedded import cte_names
from dmql.language.tree import HierarchyBinding

if TYPE_CHECKING:
    from dmql.engines.spark.rows import ClusterRows


@dataclass(frozen=True)
class Context:
    engine: Engine
    notices: list[str]
    run_subquery: Callable[[Span, "Context"], str]
    """Runs a DMQL query, and gives SQL that reads its result."""
    definitions: Definitions
    kept: dict[str, Any]
    """What earlier statements computed. It is emptied whenever the data may have changed."""
    with_clauses: tuple[str, ...] = ()
    """Those of the enclosing queries, from the outermost in."""
    bindings: tuple[HierarchyBinding, ...] = ()
    """What USE HIERARCHY has chosen."""
    is_defining: bool = False
    """Whether the SQL is a definition's own, to which no other definition applies."""

    @property
    def models(self) -> Models:
        return Models(self.engine, self.definitions.store)

    def is_cte(self, name: str) -> bool:
        heads = (head for clause in self.with_clauses for head in cte_names(clause))
        return name.lower() in heads

    def read(self, sql: str) -> pa.Table:
        return self.engine.read(self.scoped(sql))

    def stream(self, sql: str) -> AbstractContextManager[pa.RecordBatchReader]:
        return self.engine.stream(self.scoped(sql))

    def on_cluster(self, sql: str) -> "ClusterRows | None":
        return self.engine.on_cluster(self.scoped(sql))

    def in_place(self, sql: str, top: str = "") -> str:
        """The same rows. If they can stay on a cluster, it can then aggregate them.

        `top` is an ORDER BY of columns and a LIMIT. Rows that it would drop may then be left out.
        """
        if self.engine.is_explaining or (rows := self.on_cluster(sql)) is None:
            return sql
        from dmql.engines.spark.views import query_of

        return query_of(rows.narrowed(top), self.engine) or sql

    def cluster_of(self, sql: str) -> str | None:
        return self.engine.cluster_of(self.scoped(sql))

    def columns(self, sql: str) -> list[Column]:
        return self.engine.columns(self.scoped(sql))

    def scoped(self, sql: str) -> str:
        # Nesting lets an inner CTE hide an outer one of the same name.
        for depth, clause in enumerate(reversed(self.with_clauses)):
            sql = f"{clause}\nSELECT * FROM (\n{sql}\n)" if depth else f"{clause}\n{sql}"
        return sql
