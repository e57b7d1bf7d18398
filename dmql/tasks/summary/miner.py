"""Reads each attribute, and lays its measures out as a row."""

import re
from collections.abc import Iterator
from datetime import UTC, tzinfo
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa

from dmql.kernels.workers import parallel_map
from dmql.planner import arrays
from dmql.planner.encoding import encodable
from dmql.planner.expression import Expression
from dmql.planner.features.feature import Feature
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request
from dmql.tasks.shared.profiling.columns import (
    WEIGHT,
    Columns,
    attributes_of,
    has_value,
    rows_passing,
)
from dmql.tasks.summary.frequencies import Labels, Numbers
from dmql.tasks.summary.measures import Measure, chosen_measures
from dmql.tasks.summary.profile import Profile
from dmql.wording import some

_FINER_THAN_DOUBLES = re.compile(r"U?HUGEINT|DECIMAL\((1[6-9]|[23]\d),.*|TIMESTAMP_NS")


class _Read(NamedTuple):
    """An attribute in one partition."""

    columns: list[pa.ChunkedArray]
    weights: pa.ChunkedArray | None


class _Row(NamedTuple):
    missing: int
    is_partly_infinite: bool
    cells: list[Any]


class Summarizer:
    """Is its own data, since each attribute may have been counted by a query of its own."""

    def __init__(self, request: Request) -> None:
        self._request, self._measures = request, chosen_measures(request)
        expressions, columns = attributes_of(request), Columns(request)
        self._features = list(map(Feature.of, expressions))
        values = [_values(f, e, columns) for f, e in zip(self._features, expressions, strict=True)]
        is_zoned = any(own.has_zone for own in self._features)
        self._zone = _zone_named(request.context.engine.time_zone()) if is_zoned else UTC
        self._widths = list(map(len, values))
        self._is_counted = columns.is_better_counted(len(values))
        if self._is_counted:
            tables = list(map(columns.counted, values))
            self.size = int(arrays.to_numpy(tables[0][WEIGHT]).sum())
        else:
            tables = [columns.fetched([sql for own in values for sql in own])]
            self.size = len(tables[0])
        request.context.engine.note("Count each attribute's values, and measure them in order.")
        self._split = [
            columns.by_partition(t, self.size, expressions, ["attribute"]) for t in tables
        ]
        self.data, self.unit, self.partitions = self, self._split[0].unit, self._split[0].partitions
        kinds = {(own.kind, own.kind != "number" and own.type) for own in self._features}
        self._kind = self._features[0].kind if len(kinds) == 1 else "number"
        """Of the attributes that are measured. One column cannot hold numbers beside times."""

    def saved(self) -> dict[str, Any]:
        origins = {feature.name: feature.origin for feature in self._features}
        return {**self._split[0].saved(), "attributes": origins}

    def parts(self) -> Iterator[list[_Read]]:
        for tables in zip(*(own.parts() for own in self._split), strict=True):
            if self._is_counted:
                yield [_Read(table.columns[:-1], table[WEIGHT]) for table in tables]
            else:
                columns = iter(tables[0].columns)
                yield [_Read([next(columns) for _ in range(n)], None) for n in self._widths]

    def mine(self, part: list[_Read]) -> Outcome:
        features = self._features
        rows = parallel_map(lambda n: self._row(features[n], part[n]), range(len(part)))
        columns = {
            "attribute": arrays.strings([feature.name for feature in features]),
            "type": arrays.strings([_type_name(feature.type) for feature in features]),
            "missing": arrays.to_arrow(np.array([row.missing for row in rows], np.int64)),
        }
        for place, measure in enumerate(self._measures):
            columns[measure.name] = self._column(measure, [row.cells[place] for row in rows])
        odd = [f.name for f, row in zip(features, rows, strict=True) if row.is_partly_infinite]
        notices = [f"Counted NaN and infinity as missing in {some(odd)}."] if odd else []
        table, why_empty = arrays.table_of(columns), "There are no rows to summarize."
        if not self.size:
            table, notices = table.slice(0, 0) if self.partitions else table, [why_empty]
        return Outcome(table, notices=notices)

    def _row(self, feature: Feature, read: _Read) -> _Row:
        first, *finer = read.columns
        weights = None if read.weights is None else arrays.to_numpy(read.weights)
        numbers = None if feature.is_category else Numbers.of(first, weights)
        values = Labels.of(read.columns[-1], weights) if finer or not numbers else numbers
        profile = Profile(
            feature, values, numbers if numbers and numbers.size else None, self._zone
        )
        is_measured = profile.numbers and feature.kind == self._kind
        cells = [
            measure.of(profile) if is_measured or measure.kind in ("text", "count") else None
            for measure in self._measures
        ]
        if weights is None:
            size, nulls = len(first), first.null_count
        else:
            size, nulls = weights.sum(), weights[arrays.to_flags(first.is_null())].sum()
        return _Row(size - values.size, size - values.size > nulls, cells)

    def _column(self, measure: Measure, cells: list[Any]) -> pa.Array:
        nulls = np.array([cell is None for cell in cells])
        if measure.kind == "text":
            places = arrays.to_arrow(np.arange(len(cells)), nulls=nulls)
            return arrays.strings([cell or "" for cell in cells]).take(places)
        if measure.kind in ("count", "tally"):
            return arrays.to_arrow(np.array([cell or 0 for cell in cells], np.int64), nulls=nulls)
        numbers = np.array(cells, np.float64) + 0.0
        if measure.kind == "size" or self._kind in ("number", "category"):
            return arrays.floats(numbers)
        return self._features[0].in_own_units(numbers, self._request.context.engine)


def _values(feature: Feature, expression: Expression, columns: Columns) -> list[str]:
    """Where unequal values may become one double, they are also read as they are."""
    values = [columns.value_sql(feature, expression)]
    if _FINER_THAN_DOUBLES.fullmatch(feature.type):
        sql = columns.reader.per_row(expression).sql
        is_too_long = feature.type.endswith("HUGEINT")  # Arrow's decimals have a digit less.
        values.append(encodable(sql, "" if is_too_long else feature.type))
    return values


def _zone_named(name: str) -> tzinfo:
    """DuckDB knows some names, such as JST, that Python does not. A time shows its offset."""
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError:
        return UTC


def _type_name(sql_type: str) -> str:
    """An enum's would list all its values."""
    return "ENUM" if sql_type.startswith("ENUM(") and sql_type.endswith(")") else sql_type


def rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """The rows in which the attribute has a value."""
    expression = source.require(details["attributes"][row["attribute"][0].as_py()])
    return rows_passing(source, [has_value(Feature.of(expression), source)])
