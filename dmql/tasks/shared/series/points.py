"""Reads the points of series: a column's rows as they are, or a measure for each time."""

import re
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa

from dmql.engines.sql_errors import SqlError
from dmql.errors import Error
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encodable
from dmql.planner.expression import Expression
from dmql.planner.hierarchies.ladder import Level
from dmql.planner.measures import is_measure
from dmql.planner.source import Source
from dmql.planner.summaries.calls import Call, Calls
from dmql.planner.summaries.cuboids import Cuboids
from dmql.tasks.shared.series.times import Times

_TOTALS = ("sum", "count", "count_if")


class Points(NamedTuple):
    """In no order."""

    name: str
    keys: list[pa.ChunkedArray]
    times: pa.ChunkedArray
    values: Array
    """NaN stands for NULL."""
    is_total: bool
    """Whether the value is zero at a time that has no rows."""
    extremes: tuple[Array, Array] | None = None
    """For a total by periods, the times of each point's first and last row."""


def read_points(
    value: tree.Selection, times: Times, keys: list[Expression], source: Source
) -> Points:
    terms = [encodable(key.sql, key.type) for key in keys]
    if is_measure(value, source, columns_first=False):
        return _measured(value, times, terms, source)
    column = source.expression(value)
    if not (column.is_numeric or column.type == "BOOLEAN"):
        hint = f"Convert it, or count it, as in ANALYZE count({column.text})."
        message = f"A series is made of numbers, and {column.name} is {column.type}."
        raise Error(message, column.span, hint)
    table = source.context.read(source.select([*terms, times.sql, f"{column.sql}::DOUBLE"]))
    source.note_left_out(table.column(-2).null_count, times.time.name)
    *own, moments, values = _timed(table, len(keys)).columns
    return Points(column.name, own, moments, arrays.with_nan(values), is_total=False)


def _measured(value: tree.Selection, times: Times, terms: list[str], source: Source) -> Points:
    if value.expression.text.endswith("%"):
        raise Error("A series takes no share.", value.expression, "Remove the %.")
    calls, span = Calls(source), value.expression
    measure = calls.measure(value, "")
    zeros = ", ".join(f"0::{call.type} AS call_{n}" for n, call in enumerate(calls.all))
    is_total = _is_total(measure.sql, calls, zeros)
    columns = [f"key_{index}" for index in range(len(terms) + 1)]
    columns += ["call_0", f"({measure.sql})"]
    if is_total and times.periods:
        moment = f"epoch_us({times.periods[1]}::TIMESTAMP)"
        columns += [calls.add(Call(f"{f}({moment})", "BIGINT", f)) for f in ("min", "max")]
    levels = [Level((source.bind(sql, span),)) for sql in (*terms, times.sql)]
    query = f"SELECT {', '.join(columns)} FROM (\n{Cuboids(source, calls).query(levels)}\n)"
    kind = source.context.columns(query)[len(terms) + 2].type
    if not Expression("", "", kind, span).is_numeric:
        raise Error(f"A series is made of numbers, and {measure.name} is {kind}.", span)
    table = source.context.read(query)
    timeless = table.filter(table.column(len(terms)).is_null()).column(len(terms) + 1)
    source.note_left_out(sum(timeless.to_pylist()), times.time.name)
    columns = _timed(table, len(terms)).columns
    moments, _, values, *ends = columns[len(terms) :]
    extremes = (arrays.to_numpy(ends[0]), arrays.to_numpy(ends[1])) if ends else None
    return Points(
        measure.name, columns[: len(terms)], moments, arrays.with_nan(values), is_total, extremes
    )


def _is_total(formula: str, calls: Calls, zeros: str) -> bool:
    """Sums and counts are, and so is their difference. Their ratio is not."""
    used = [calls.all[int(number)] for number in re.findall(r"\bcall_(\d+)", formula)]
    if all(call.function in _TOTALS for call in used) and not re.search(r"/[^+-]*call_", formula):
        with suppress(SqlError):
            query = f"SELECT try(({formula}) = 0) FROM (SELECT {zeros})"
            return calls.source.context.engine.rows(query) == [(True,)]
    return False


def _timed(table: pa.Table, time: int) -> pa.Table:
    return table.filter(table.column(time).is_valid()) if table.column(time).null_count else table
