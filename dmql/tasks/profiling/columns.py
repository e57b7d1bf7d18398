"""Reads the attributes that a statement describes, each row whole or equal rows counted."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from dmql.errors import Error
from dmql.planner.encoding import encodable
from dmql.planner.expression import Expression
from dmql.planner.features.choice import listed_inputs
from dmql.planner.features.feature import Feature
from dmql.planner.features.reader import Reader, fillable_sql
from dmql.planner.measures import is_aggregate
from dmql.planner.source import Source
from dmql.planner.summaries.summary import Summary
from dmql.planner.task import Request, view_of

WEIGHT = "weight"
"""The last column of counted rows."""

_BYTES_A_CELL = 64


def attributes_of(request: Request) -> list[Expression]:
    source, selections = request.source, request.clauses.attributes
    if source.keys and not any(is_aggregate(own.expression, source) for own in selections):
        key = source.keys[-1]
        raise Error(
            "GROUP BY makes one row of each group, so RELATED TO needs an aggregate.",
            key.span,
            f"To describe each group by itself, write PARTITION BY {key.text}.",
        )
    return listed_inputs(selections, source)


class Columns:
    def __init__(self, request: Request) -> None:
        self._request, self.source = request, request.source
        self.reader = Reader(request.source)
        self.reader.note_keyless()
        self.split = len(self.source.partitions)
        """How many partition columns lead each table."""
        self._leading = [encodable(own.sql, own.type) for own in self.source.partitions]

    def value_sql(self, feature: Feature, expression: Expression) -> str:
        return fillable_sql(feature, self.reader.per_row(expression))

    def _query(self, values: Iterable[str]) -> str:
        return self.reader.select(
            f"{sql} AS c{number}" for number, sql in enumerate([*self._leading, *values])
        )

    def is_better_counted(self, width: int) -> bool:
        """Fetching is the faster way, unless the rows lie in a warehouse or would fill memory."""
        context, query = self.source.context, self._query(["1"])
        if context.engine.is_remote(context.scoped(query)):
            return True
        rows = sum(context.read(f"SELECT count(*) FROM (\n{query}\n)")[0].to_pylist())
        return bool(rows * width * _BYTES_A_CELL > context.engine.settings.memory)

    def fetched(self, values: Iterable[str]) -> pa.Table:
        return self.source.context.read(self._query(values))

    def counted(self, values: Sequence[str]) -> pa.Table:
        context = self.source.context
        names = ", ".join(f"c{number}" for number in range(self.split + len(values)))
        rows = context.in_place(self._query(values))
        return context.read(
            f"SELECT {names}, count(*) AS {WEIGHT} FROM (\n{rows}\n) GROUP BY {names}"
        )

    def by_partition(
        self, table: pa.Table, size: int, shown: Iterable[Expression], labels: list[str]
    ) -> Summary:
        """`shown` are the attributes that navigation edits, and `labels` tell result rows apart."""
        analyzed = [selection.text for selection in self._request.clauses.analyze]
        details: dict[str, Any] = {"view": view_of("RELATED TO", shown, analyzed, labels)}
        unit = "groups" if self.source.keys else "rows"
        return Summary(table, self.source, size, details, unit=unit)


def rows_passing(source: Source, tests: Iterable[str]) -> str:
    """The condition on source rows. With GROUP BY, the tests are about their group."""
    test = " AND ".join(f"({own})" for own in tests) or "true"
    return source.in_groups(test) if source.keys else test


def has_value(feature: Feature, source: Source) -> str:
    expression = Reader(source).per_row(source.require(feature.origin))
    return f"({feature.exported(expression)}) IS NOT NULL"
