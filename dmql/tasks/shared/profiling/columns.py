"""Reads the attributes that a statement describes, each row whole or equal rows counted."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from dmql.errors import Error
from dmql.planner.encoding import encodable
from dmql.planner.expression import Expression
from dmql.planner.features.choice import choose_features, listed_inputs
from dmql.planner.features.feature import Feature
from dmql.planner.features.reader import Bound, Reader, fillable_sql
from dmql.planner.hierarchies.naming import as_member
from dmql.planner.measures import is_aggregate
from dmql.planner.source import Source
from dmql.planner.summaries.summary import Summary
from dmql.planner.task import Request, view_of

WEIGHT = "weight"
"""The last column of counted rows."""

_BYTES_A_CELL = 64


def check_groups(request: Request) -> None:
    source, selections = request.source, request.clauses.attributes
    if source.keys and not any(is_aggregate(own.expression, source) for own in selections):
        key = source.keys[-1]
        raise Error(
            "GROUP BY makes one row of each group, so RELATED TO needs an aggregate.",
            key.span,
            f"To describe each group by itself, write PARTITION BY {key.text}.",
        )


def attributes_of(request: Request) -> list[Expression]:
    check_groups(request)
    source = request.source
    listed = listed_inputs(request.clauses.attributes, source)
    return [as_member(own, source) for own in listed] if source.star and not source.keys else listed


def targets_first(request: Request) -> tuple[list[Bound], int]:
    """The features, and how many of the first ANALYZE names. Without it, that is all."""
    clauses, reader = request.clauses, Reader(request.source)
    related = choose_features(clauses.attributes, reader)
    targets = choose_features(clauses.analyze, reader) if clauses.analyze else related
    names = {feature.name.lower() for feature, _ in targets}
    return targets + [own for own in related if own.feature.name.lower() not in names], len(targets)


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

    def names(self, values: int) -> list[str]:
        """In `query`, of the partition columns and then of so many values."""
        return [f"_dmql_c{number}" for number in range(self.split + values)]

    def query(self, values: Sequence[str], shown: Sequence[str] = ()) -> str:
        named = list(map("{} AS {}".format, [*self._leading, *values], self.names(len(values))))
        return self.reader.select([*named[: self.split], *shown, *named[self.split :]])

    def shown(self, attributes: Iterable[Expression]) -> list[str]:
        """Rows as users see them. A group shows its key and these attributes."""
        beside = self.reader.beside_rows([Bound(Feature.of(own), own) for own in attributes])
        return beside.expressions[: len(beside.expressions) - beside.further]

    def size(self) -> int:
        counts = self.source.context.read(f"SELECT count(*) FROM (\n{self.query(['1'])}\n)")
        return int(sum(counts[0].to_pylist()))

    def is_better_counted(self, width: int) -> bool:
        """Fetching is the faster way, unless the rows lie in a warehouse or would fill memory."""
        context = self.source.context
        if context.engine.is_remote(context.scoped(self.query(["1"]))):
            return True
        return self.size() * width * _BYTES_A_CELL > context.engine.settings.memory

    def fetched(self, values: Sequence[str]) -> pa.Table:
        return self.source.context.read(self.query(values))

    def counted(self, values: Sequence[str]) -> pa.Table:
        context = self.source.context
        names = ", ".join(self.names(len(values)))
        rows = context.in_place(self.query(values))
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
