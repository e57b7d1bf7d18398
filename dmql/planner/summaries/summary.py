"""A result that SQL has computed whole, in the shape that a task hands over."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dmql.engines.duckdb_engine import Engine
from dmql.planner import arrays
from dmql.planner.expression import Expression
from dmql.planner.hierarchies.ladder import OTHER, Ladder
from dmql.planner.partitions import Partitioning
from dmql.planner.source import Source
from dmql.planner.task import Outcome
from dmql.sql import quote_name

TOTALS = "totals"


@dataclass
class Summary:
    """Is its own miner, since nothing is left to do for each partition."""

    table: pa.Table
    """Its first columns are the partitions'."""
    source: Source
    size: int
    details: dict[str, Any]
    thresholds: dict[str, Any] = field(default_factory=dict)
    why_empty: str | None = None
    unit: str = "rows"

    def __post_init__(self) -> None:
        table, split = plain_columns(self.table), len(self.source.partitions)
        partitioning = partitioning_of(table.columns[:split], self.source.context.engine)
        self.partitions = partitioning.values
        self._parts = list(partitioning.split_table(table.select(range(split, table.num_columns))))

    @property
    def data(self) -> "Summary":
        return self

    def parts(self) -> Iterator[pa.Table]:
        return iter(self._parts)

    def saved(self) -> dict[str, Any]:
        return self.details

    def mine(self, part: pa.Table) -> Outcome:
        why_empty = self.why_empty if self.size else "There are no rows to summarize."
        return Outcome(part, self.thresholds, why_empty=why_empty)


def partitioning_of(columns: list[pa.ChunkedArray], engine: Engine) -> Partitioning:
    def flat(column: pa.ChunkedArray) -> pa.ChunkedArray:
        """A list, struct or interval names its partition by its text, as in every other task."""
        if not (pa.types.is_nested(column.type) or pa.types.is_interval(column.type)):
            return column
        rows = engine.expose(pa.table({"value": column}))
        return engine.query(f"SELECT value::VARCHAR FROM {rows}")[0]

    return Partitioning(list(map(flat, columns)))


def plain_columns(table: pa.Table) -> pa.Table:
    """Enums become text, and DuckDB's 128-bit sums of whole numbers 64-bit ones where they fit."""
    columns = []
    for column in table.columns:
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        elif column.type == pa.decimal128(38, 0):
            extremes = pc.min_max(column).as_py().values()
            if all(abs(extreme or 0) < 2**63 for extreme in extremes):
                column = column.cast(pa.int64())
        columns.append(column)
    return pa.Table.from_arrays(columns, table.column_names)


def note_strays(ladder: Ladder | None, members: pa.Array | pa.ChunkedArray) -> None:
    is_text = pa.types.is_string(members.type)
    if ladder and is_text and pc.index(members, arrays.strings([OTHER])[0]).as_py() >= 0:
        ladder.note_strays()


def saved_column(name: str, expression: Expression, *, alone: bool = True) -> dict[str, Any]:
    return {**expression.saved(), "name": name, "alone": alone}


def rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """The rows of a cell. A column that was rolled up, or pivoted away, selects nothing."""
    values = source.context.engine.expose(row)
    rolled = (
        row[TOTALS][0].as_py() if details.get("has_totals") and TOTALS in row.column_names else []
    )
    tests = ["true"]
    for saved in details["columns"]:
        if saved["name"] in row.column_names and saved["name"] not in rolled:
            column = source.require(saved)
            sql = column.sql
            if column.step and column.step.position is not None:
                sql = column.step.ladder.level(column.step.position, alone=saved["alone"]).sql
            tests.append(
                f"{sql} IS NOT DISTINCT FROM (SELECT {quote_name(saved['name'])} FROM {values})"
            )
    return " AND ".join(tests)
