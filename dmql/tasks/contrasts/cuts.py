"""Cuts numbers where the classes change (Fayyad and Irani, 1993)."""

import math
from itertools import pairwise

import numpy as np
import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.bins import FEW_VALUES, Bins
from dmql.planner.encoding import encode
from dmql.planner.expression import Expression
from dmql.planner.hierarchies.numbers import exact, roundest, shown
from dmql.planner.source import Source

_MOST_DEPTH = 3
_MOST_CLASSES = 64


class ClassCuts:
    def __init__(self, source: Source, label: str) -> None:
        self._source, self._label = source, label
        self.tried: dict[str, int] = {}
        """By attribute, how many ranges could have come out."""

    def __call__(self, numbers: list[Expression]) -> dict[str, Bins]:
        """Reads them all in one query, since a table may have thousands."""
        columns = [f"({number.sql})::DOUBLE" for number in numbers]
        table = self._source.context.read(self._source.select([self._label, *columns]))
        classes = encode(table.column(0)).codes % _MOST_CLASSES
        bins = (self._cut(n, c, classes) for n, c in zip(numbers, table.columns[1:], strict=True))
        return {number.name: own for number, own in zip(numbers, bins, strict=True) if own}

    def _cut(self, number: Expression, column: pa.ChunkedArray, classes: Array) -> Bins | None:
        values = arrays.to_numpy(column.drop_null(), np.float64)
        classes = classes[arrays.to_flags(column.is_valid())][~np.isnan(values)]
        distinct, places = np.unique(values[~np.isnan(values)], return_inverse=True)
        if len(distinct) <= FEW_VALUES:
            return None
        width = int(classes.max()) + 1
        counts = np.bincount(places * width + classes, minlength=len(distinct) * width)
        cuts = _cuts(counts.reshape(-1, width).astype(np.float64), _MOST_DEPTH)
        edges = [_edge(distinct[cut - 1], distinct[cut], number.type) for cut in cuts]
        # Whether to cut further was judged by the classes too, so every range counts as tried.
        self.tried[number.name] = len(distinct) * (len(distinct) + 1) // 2
        low, high = (shown(exact(end, number.type)) for end in (distinct[0], distinct[-1]))
        labels = [f"[{start}, {end})" for start, end in pairwise([low, *edges, high])]
        return Bins(edges, [*labels[:-1], labels[-1][:-1] + "]"])


def _edge(below: float, first: float, sql_type: str) -> str:
    low, high = (exact(float(np.clip(end, -1e308, 1e308)), sql_type) for end in (below, first))
    return shown(roundest(low, high, high) if np.isfinite([below, first]).all() else high)


def _information(counts: Array) -> Array:
    """Each row's entropy in bits, times its total."""
    totals = counts.sum(axis=-1)
    parts = (counts * np.log2(np.maximum(counts, 1))).sum(axis=-1)
    return totals * np.log2(np.maximum(totals, 1)) - parts


def _cuts(counts: Array, depth: int) -> list[int]:
    """The first value of each later range. One cut is always made, for use beside others."""
    if len(counts) < 2 or not depth:
        return []
    below, whole = np.cumsum(counts, axis=0)[:-1], counts.sum(axis=0)
    left = _information(below) + _information(whole - below)
    best, size = int(left.round(9).argmin()), whole.sum()
    sides = np.array([whole, below[best], whole - below[best]])
    kinds = np.count_nonzero(sides, axis=1)
    entropies = kinds * _information(sides) / sides.sum(axis=1)
    cost = math.log2(size - 1) + math.log2(3 ** int(kinds[0]) - 2) - entropies @ [1, -1, -1]
    if _information(whole) - left[best] <= cost:
        off_centre = np.abs(below.sum(axis=1) / size - 0.5)
        central = np.where(off_centre <= max(off_centre.min(), 0.25), left.round(9), np.inf)
        return [int(central.argmin()) + 1] if depth == _MOST_DEPTH else []
    later = _cuts(counts[best + 1 :], depth - 1)
    return [*_cuts(counts[: best + 1], depth - 1), best + 1, *(best + 1 + cut for cut in later)]
