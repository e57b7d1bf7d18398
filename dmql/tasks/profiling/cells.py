"""Puts each row in a cell: a bin of one attribute, or a pair of bins of two."""

import math
import re
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error, unknown
from dmql.kernels import memory
from dmql.kernels.matrix import extent
from dmql.kernels.workers import parallel_map, slices
from dmql.language import tree
from dmql.language.quoting import outline
from dmql.planner import arrays, bins
from dmql.planner.arrays import Array
from dmql.planner.attributes import find_named
from dmql.planner.bins import Bins
from dmql.planner.expression import Expression
from dmql.planner.features.feature import WHOLE, Feature, kind_of
from dmql.planner.features.reader import Reader
from dmql.planner.features.rows import learn_rows
from dmql.planner.hierarchies.times import UNITS, TimeLadder
from dmql.planner.measures import is_count
from dmql.planner.options import Option, Settings, number
from dmql.planner.source import Source
from dmql.planner.summaries.summary import Summary
from dmql.planner.task import Request
from dmql.sql import literal, quote_name
from dmql.tasks.models.options import positive
from dmql.tasks.profiling import ranges
from dmql.tasks.profiling.columns import WEIGHT, Columns, rows_passing
from dmql.tasks.profiling.ranges import Ranges

MOST_CELLS = 10_000_000

_ROWS_A_BATCH = 1 << 16
_ROUND = "round"
_SUM = re.compile(r"(?i)sum\s*\(\s*\)")


def _width(name: str, value: tree.Values) -> Fraction:
    positive(name, value)
    return number(name, value)


OPTIONS = (
    replace(
        bins.BINS,
        default=None,
        summary="How many ranges of equal width, their edges, or `none` for each value by itself.",
    ),
    Option("width", _width, "Of each range of numbers, instead of `bins`.", takes_for=True),
)


@dataclass(frozen=True)
class Axis:
    """One attribute's bins. If any row has no value, the last bin is for those."""

    name: str
    feature: Feature
    members: pa.Array
    ranges: Ranges | None
    is_ordered: bool

    def saved(self) -> dict[str, Any]:
        if self.ranges is None:
            return {"origin": self.feature.origin}
        edges = list(map(literal, self.ranges.thresholds(self.feature).tolist()))
        tests = [[f">= {low}", f"< {high}"] for low, high in pairwise(edges)]
        if self.ranges.is_closed:
            tests[-1][1] = f"<= {edges[-1]}"
        by_label = dict(zip(self.ranges.labels, tests, strict=True))
        return {"origin": self.feature.origin, "tests": by_label}


class Cells:
    """Its table has the partitions, a column of bin numbers for each axis, and any weights."""

    def __init__(self, request: Request, attributes: list[Expression], *, cuts: bool) -> None:
        """With `cuts`, numbers and times get ranges even if the statement asks for none."""
        self._engine, self._columns = request.context.engine, Columns(request)
        self._attributes = attributes
        _check_targets(request.settings, attributes)
        plans = [_plan(e, request.settings, _ROUND if cuts else None) for e in attributes]
        features = [Feature.of(e, "category" if how is None else None) for e, how in plans]
        values = [self._columns.value_sql(f, e) for f, (e, _) in zip(features, plans, strict=True)]
        self.weight = _weight(request)
        if self.weight:
            values.append(f"CAST({self._columns.reader.per_row(self.weight).sql} AS DOUBLE)")
        is_counted = self._columns.is_better_counted(len(values))
        table = self._columns.counted(values) if is_counted else self._columns.fetched(values)
        self._engine.note("Put each row in its bin, and count.")
        split, end = self._columns.split, self._columns.split + len(features)
        counts = arrays.to_numpy(table[WEIGHT]) if is_counted else None
        self.size = len(table) if counts is None else int(counts.sum())
        rows = learn_rows(features, table.select(range(split, end)))
        self.axes: list[Axis] = []
        columns = {str(place): table.column(place) for place in range(split)}
        for place, (attribute, (_, how)) in enumerate(zip(attributes, plans, strict=True)):
            axis, codes = self._axis(attribute, rows.features[place], rows.values[place], how)
            self.axes.append(axis)
            columns[f"bin{place}"] = arrays.to_arrow(codes)
        if self.weight:
            counts = _amounts(table.column(end), self.weight) * (1 if counts is None else counts)
        if counts is not None:
            columns[WEIGHT] = arrays.to_arrow(counts.astype(np.float64))
        self.table = arrays.table_of(columns)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.members) for axis in self.axes)

    def by_partition(self, labels: list[str], columns: list[str]) -> Summary:
        """`columns` are those in which a result names the bins of each axis."""
        data = self._columns.by_partition(self.table, self.size, self._attributes, labels)
        data.details["axes"] = [[c, a.saved()] for c, a in zip(columns, self.axes, strict=True)]
        cells = math.prod([*self.shape, *map(len, data.partitions[:1])])
        if cells > max(MOST_CELLS, self.size):
            message = f"This would make {cells:,} cells, and there can be at most {MOST_CELLS:,}."
            raise Error(message, hint="Choose attributes with fewer values, or a higher level.")
        return data

    def totals(self, axis: int) -> Array:
        """Of one axis's bins, over all partitions."""
        codes, weights = self.rows_of(self.table)
        return np.bincount(codes[axis], weights, self.shape[axis])

    def rows_of(self, part: pa.Table) -> tuple[list[Array], Array | None]:
        """Each row's bin on each axis, and how many it stands for."""
        names = (f"bin{axis}" for axis in range(len(self.axes)))
        codes = [arrays.view(_in_one_piece(part[name]), np.int64) for name in names]
        has_weights = WEIGHT in part.column_names
        return codes, arrays.to_numpy(part[WEIGHT], np.float64) if has_weights else None

    def counts(self, part: pa.Table) -> Array:
        """With a dimension for each axis."""
        codes, weights = self.rows_of(part)
        cells = codes[0] * self.shape[1] + codes[1] if codes[1:] else codes[0]
        counts = np.bincount(cells, weights, math.prod(self.shape)).reshape(self.shape)
        is_whole = not self.weight or WHOLE.fullmatch(self.weight.type)
        if not counts.sum() < (2**63 if is_whole else np.inf):
            raise Error("The counts add up to too much.", self.weight and self.weight.span)
        return counts.astype(np.int64 if is_whole else np.float64)

    def _axis(
        self, attribute: Expression, feature: Feature, values: Array, how: Any
    ) -> tuple[Axis, Array]:
        present, low, high = extent(values)
        codes, cut = memory.empty(len(values), np.int64), None
        if feature.is_category:
            size = len(feature.categories)
            codes[:] = np.fmin(values, size)
            members = feature.typed_categories(self._engine)
        else:
            cut = self._ranges(feature, values, low, high, how) if present else Ranges([], [])
            size, members = len(cut.labels), arrays.strings(cut.labels)
            inner = cut.thresholds(feature)[1:-1]

            def place(batch: slice) -> None:
                own = values[batch]
                codes[batch] = np.where(np.isnan(own), size, inner.searchsorted(own, "right"))

            parallel_map(place, slices(len(values), _ROWS_A_BATCH))
        if present < len(values):
            members = pa.concat_arrays([members, pa.nulls(1, members.type)])
        is_ordered = kind_of(attribute) != "category" or cut is not None
        return Axis(attribute.name, feature, members, cut, is_ordered), codes

    def _ranges(self, feature: Feature, values: Array, low: float, high: float, how: Any) -> Ranges:
        if isinstance(how, Bins):
            return ranges.given_ranges(how)
        if isinstance(how, Fraction):
            return ranges.wide_ranges(feature, low, high, how)
        if isinstance(how, int):
            return ranges.equal_ranges(feature, low, high, how)
        if feature.kind in ("date", "timestamp"):
            return ranges.periods(feature, low, high, how if how in UNITS else None, self._engine)
        return ranges.round_ranges(feature, values, self.size, low, high)


def _in_one_piece(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else arrays.whole(column)


def _check_targets(settings: Settings, attributes: list[Expression]) -> None:
    for option in OPTIONS:
        for targets, _ in settings.targeted(option.name):
            for target in targets.elements:
                if not find_named(_name_of(target), attributes):
                    names = (attribute.name for attribute in attributes)
                    raise unknown("attribute", _name_of(target), names, target.span)


def _name_of(target: tree.Scalar | tree.Labelled) -> str:
    return target.text if isinstance(target, tree.Scalar) else target.span.text


def _plan(attribute: Expression, settings: Settings, usual: str | None) -> tuple[Expression, Any]:
    """What to read, and how to cut it. `None` takes each value by itself."""
    step, how = attribute.step, usual
    if step and step.position and isinstance(step.ladder, TimeLadder):
        attribute, how = attribute.base, step.ladder.names[step.position]
    own = [
        given
        for option in OPTIONS
        for targets, given in settings.targeted(option.name)
        if any(find_named(_name_of(target), [attribute]) for target in targets.elements)
    ]
    general = list(filter(None, (settings.given(option.name) for option in OPTIONS)))
    if len(asked := own or general) > 1:
        raise Error(f"The bins of {attribute.name} are given twice.", asked[1].span, "Remove one.")
    kind = kind_of(attribute)
    if asked and (own or how not in UNITS):
        is_any = asked[0].value is None or (isinstance(asked[0].value, int) and kind != "category")
        if is_any or kind == "number":
            how = asked[0].value
        elif own:
            message = f"{attribute.name} is {attribute.type}, which cannot be cut like this."
            hint = f"Write {attribute.text} AT month." if attribute.is_temporal else None
            raise Error(message, own[0].span, hint)
    if kind == "category":
        how = None
    if how and attribute.type == "TIMESTAMP WITH TIME ZONE":  # Days begin in the connection's zone.
        attribute = replace(attribute, sql=f"CAST({attribute.sql} AS TIMESTAMP)", type="TIMESTAMP")
    return (replace(attribute, step=None) if how else attribute), how


def _weight(request: Request) -> Expression | None:
    source = request.source
    measures = [
        own
        for own in request.clauses.analyze
        if not is_count(own, source) and own.expression.text.lower() != "count(*)"
    ]
    if not measures:
        return None
    span = measures[0].expression
    if _SUM.fullmatch(outline(span.text)) and not source.keys:
        span = span.part(span.text.index("(") + 1, len(span.text) - 1)
    weight = source.expression(tree.Selection(span), in_aggregate=bool(source.keys))
    if measures[1:] or not weight.is_numeric:
        message = "Here ANALYZE takes one number: how many each row stands for."
        raise Error(message, measures[-1].expression, "Name the attributes after RELATED TO.")
    return weight


def _amounts(column: pa.ChunkedArray, weight: Expression) -> Array:
    """As in a sum, NULL adds nothing."""
    amounts = np.zeros(len(column))
    amounts[arrays.to_flags(column.is_valid())] = arrays.to_numpy(column.drop_null(), np.float64)
    if len(wrong := amounts[~((amounts >= 0) & (amounts < np.inf))]):
        message = f"{weight.name} counts rows, so it cannot be {wrong[0]:g}."
        raise Error(message, weight.span, "Leave such rows out with WHERE.")
    return amounts


def rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """The rows in a cell. Where the result names no bin of an axis, those with any value."""
    cell, tests = source.context.engine.expose(row), []
    for column, saved in details["axes"]:
        expression = source.require(saved["origin"])
        feature = Feature.of(expression, None if "tests" in saved else "category")
        value = f"({feature.exported(Reader(source).per_row(expression))})"
        if column not in row.column_names:
            tests.append(f"{value} IS NOT NULL")
        elif not row[column][0].is_valid:
            tests.append(f"{value} IS NULL")
        elif "tests" in saved:
            bounds = saved["tests"][row[column][0].as_py()]
            tests += [f"CAST({value} AS DOUBLE) {bound}" for bound in bounds]
        else:
            member = replace(expression, sql=quote_name(column))
            sql = quote_name(column) if feature.is_typed_as_text else feature.exported(member)
            tests.append(f"{value} = (SELECT {sql} FROM {cell})")
    return rows_passing(source, tests)
