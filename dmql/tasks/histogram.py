"""MINE HISTOGRAM."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.task import Outcome, Request, Task
from dmql.sql import named_apart
from dmql.tasks.shared.profiling import cells
from dmql.tasks.shared.profiling.cells import Axis, Cells

_EDGES, _MEASURES = ("lower", "upper"), ("count", "share")
_RANGE = re.compile(r"[\[(](-?(?:inf|\d+(?:\.\d+)?(?:e[-+]?\d+)?)), ")


class Histogram:
    """All partitions have the same bins, so that they can be compared."""

    def __init__(self, request: Request) -> None:
        self._engine, message = request.context.engine, "A histogram takes one attribute or two."
        attributes = cells.one_or_two(request, message, "MINE SUMMARY describes every column.")
        self._cells = own = Cells(request, attributes, cuts=True)
        self._names = named_apart((a.name for a in attributes), _EDGES + _MEASURES)
        self._bounds = [] if own.axes[1:] else self._edges(own.axes[0])
        self.data = own.by_partition(self._names, self._names)
        self._orders = list(map(self._order, range(len(own.axes))))

    def _edges(self, axis: Axis) -> list[pa.Array]:
        if axis.ranges is None:
            return []
        feature, edges = axis.feature, axis.ranges.edges
        if feature.kind == "duration":  # The last edge of a day is no time of it.
            feature = replace(feature, type="INTERVAL")
        missing = [np.nan] * axis.members.null_count
        sides = (np.array(own + missing, np.float64) for own in (edges[:-1], edges[1:]))
        return [feature.in_own_units(side, self._engine) for side in sides]

    def _order(self, place: int) -> Array:
        """Categories come commonest first, and NULL last."""
        axis = self._cells.axes[place]
        if axis.is_ordered:
            return np.arange(len(axis.members))
        labels = axis.members.drop_null().to_pylist() if "attribute" in axis.feature.origin else []
        starts = [float(found[1]) for own in labels if (found := _RANGE.match(str(own)))]
        if starts and len(starts) == len(labels):  # A level of a number's own hierarchy.
            return np.argsort(starts + [np.nan] * axis.members.null_count)
        counts = self._cells.counts(self._cells.table)
        totals = counts.sum(axis=1 - place) if counts.ndim > 1 else counts
        totals[len(totals) - axis.members.null_count :] = -1
        return np.argsort(-totals, kind="stable")

    def mine(self, part: pa.Table) -> Outcome:
        counts = self._cells.counts(part)[np.ix_(*self._orders)]
        places = np.indices(counts.shape).reshape(counts.ndim, counts.size)
        taken = [arrays.to_arrow(o[own]) for o, own in zip(self._orders, places, strict=True)]
        bins = zip(self._names, self._cells.axes, taken, strict=True)
        columns = {name: axis.members.take(own) for name, axis, own in bins}
        columns |= {n: edges.take(taken[0]) for n, edges in zip(_EDGES, self._bounds, strict=False)}
        counts = counts.reshape(-1)
        columns["count"] = arrays.to_arrow(counts)
        columns["share"] = arrays.floats(counts / (counts.sum() or np.nan))
        return Outcome(arrays.table_of(columns), why_empty="There are no rows to count.")


TASK = Task(
    names=("HISTOGRAM",),
    summary="How many rows fall in each bin of one attribute or two, empty bins included.",
    columns=("the attributes", *_EDGES, *_MEASURES),
    options=cells.OPTIONS,
    main_threshold=None,
    clauses=frozenset({"analyze"}),
    miner=Histogram,
    example="MINE HISTOGRAM RELATED TO income FROM customers;",
    rows_behind=cells.rows_behind,
)
