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
from dmql.kernels.binning import ranges_of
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
from dmql.planner.features.rows import Decoder, learn_rows
from dmql.planner.hierarchies.times import UNITS, TimeLadder
from dmql.planner.measures import is_count
from dmql.planner.options import Option, Settings, number, positive
from dmql.planner.source import Source
from dmql.planner.summaries.summary import Summary
from dmql.planner.task import Request
from dmql.sql import literal, quote_name
from dmql.tasks.shared.profiling import ranges
from dmql.tasks.shared.profiling.columns import WEIGHT, Columns, attributes_of, rows_passing
from dmql.tasks.shared.profiling.ranges import Ranges

MOST_CELLS = 10_000_000

_ROWS_A_BATCH = 1 << 17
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

    def bins_of(self, column: pa.ChunkedArray) -> Array:
        if self.ranges is None:
            return arrays.to_numpy(column)
        inner = self.ranges.thresholds(self.feature)[1:-1]
        return ranges_of(_numbers(self.feature, column), inner, len(self.ranges.labels))

    def saved(self) -> dict[str, Any]:
        if self.ranges is None:
            return {"origin": self.feature.origin}
        edges = list(map(literal, self.ranges.thresholds(self.feature).tolist()))
        tests = [[f">= {low}", f"< {high}"] for low, high in pairwise(edges)]
        if self.ranges.is_closed:
            tests[-1][1] = f"<= {edges[-1]}"
        by_label = dict(zip(self.ranges.labels, tests, strict=True))
        return {"origin": self.feature.origin, "tests": by_label}


def one_or_two(request: Request, message: str, other_way: str) -> list[Expression]:
    """The attributes. `other_way` names the statement that takes more."""
    clauses = request.clauses
    if clauses.analyze and not clauses.attributes:
        span = clauses.analyze[0].expression
        hint = f"To count the values of {span.text}, write RELATED TO {span.text}."
        raise Error("Here ANALYZE weighs rows, and RELATED TO names the attributes.", span, hint)
    attributes = attributes_of(request)
    if len(attributes) > 2:
        raise Error(message, attributes[2].span, f"Name them after RELATED TO. {other_way}")
    return attributes


class Cells:
    """Its table has the partitions, a column for each axis, and any weights.

    An axis of ranges has the numbers as they were read, and any other the numbers of its bins.
    """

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
        is_counted = all(own.is_category for own in features)
        is_counted = is_counted or self._columns.is_better_counted(len(values))
        table = self._columns.counted(values) if is_counted else self._columns.fetched(values)
        self._engine.note("Put each row in its bin, and count.")
        split, end = self._columns.split, self._columns.split + len(features)
        counts = arrays.to_numpy(table[WEIGHT]) if is_counted else None
        self.size = len(table) if counts is None else int(counts.sum())
        self.axes: list[Axis] = []
        columns = {str(place): table.column(place) for place in range(split)}
        for place, (attribute, (_, how)) in enumerate(zip(attributes, plans, strict=True)):
            feature, column = features[place], table.select([split + place])
            if feature.is_category:
                axis, columns[f"axis{place}"] = self._by_value(attribute, feature, column)
            else:
                axis, columns[f"axis{place}"] = (
                    self._by_range(attribute, feature, column, how),
                    column[0],
                )
            self.axes.append(axis)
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

    def counts(self, part: pa.Table) -> Array:
        """With a dimension for each axis."""
        size = math.prod(self.shape)

        def count(batch: slice) -> Array:
            rows = part[batch]
            first, *second = (own.bins_of(rows[f"axis{n}"]) for n, own in enumerate(self.axes))
            has_weights = WEIGHT in rows.column_names
            weights = arrays.to_numpy(rows[WEIGHT], np.float64) if has_weights else None
            return np.bincount(
                first * self.shape[1] + second[0] if second else first, weights, size
            )

        batches = slices(len(part), max(_ROWS_A_BATCH, size))
        counts = sum(parallel_map(count, batches), np.zeros(size)).reshape(self.shape)
        is_whole = not self.weight or WHOLE.fullmatch(self.weight.type)
        if not counts.sum() < (2**63 if is_whole else np.inf):
            raise Error("The counts add up to too much.", hint="Divide them first.")
        return counts.astype(np.int64 if is_whole else np.float64)

    def _by_value(
        self, attribute: Expression, feature: Feature, column: pa.Table
    ) -> tuple[Axis, pa.Array]:
        rows = learn_rows([feature], column)
        members = rows.features[0].typed_categories(self._engine)
        codes = np.fmin(rows.values[0], len(members)).astype(np.int64)
        members = _with_null(members, column[0].null_count > 0)
        is_ordered = kind_of(attribute) != "category"
        return Axis(attribute.name, rows.features[0], members, None, is_ordered), arrays.to_arrow(
            codes
        )

    def _by_range(
        self, attribute: Expression, feature: Feature, column: pa.Table, how: Any
    ) -> Axis:
        def spread(batch: slice) -> tuple[int, float, float, bool]:
            values = _numbers(feature, column[0][batch])
            count, low, high = extent(values)
            return count, low, high, low.is_integer() and not (np.floor(values) < values).any()

        found = [own for own in parallel_map(spread, slices(len(column), _ROWS_A_BATCH)) if own[0]]
        cut, counts = Ranges([], []), [own[0] for own in found]
        if found:
            _, lows, highs, are_whole = zip(*found, strict=True)
            cut = self._ranges(feature, min(lows), max(highs), how, is_whole=all(are_whole))
        members = _with_null(arrays.strings(cut.labels), sum(counts) < len(column))
        return Axis(attribute.name, feature, members, cut, is_ordered=True)

    def _ranges(
        self, feature: Feature, low: float, high: float, how: Any, *, is_whole: bool
    ) -> Ranges:
        if isinstance(how, Bins):
            return ranges.given_ranges(how)
        if isinstance(how, Fraction):
            return ranges.wide_ranges(feature, low, high, how)
        if isinstance(how, int):
            return ranges.equal_ranges(feature, low, high, how)
        if feature.kind in ("date", "timestamp"):
            return ranges.periods(feature, low, high, how if how in UNITS else None, self._engine)
        return ranges.round_ranges(feature, low, high, self.size, is_whole=is_whole)


def _numbers(feature: Feature, column: pa.ChunkedArray) -> Array:
    return Decoder([feature]).rows(arrays.table_of({"": column})).values[0]


def _with_null(members: pa.Array, has_null: bool) -> pa.Array:
    return pa.concat_arrays([members, pa.nulls(int(has_null), members.type)])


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
