"""Cuts numbers where the classes change (Fayyad and Irani, 1993)."""

import math
from collections.abc import Iterator
from itertools import pairwise, repeat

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
        rows = self._rows([f"({number.sql})::DOUBLE" for number in numbers])
        bins = (self._cut(number, *own) for number, own in zip(numbers, rows, strict=True))
        return {number.name: own for number, own in zip(numbers, bins, strict=True) if own}

    def _rows(self, columns: list[str]) -> Iterator[tuple[pa.ChunkedArray, Array, Array | None]]:
        """For each column: values, their classes, and how many rows each stands for."""
        context, select = self._source.context, self._source.select
        if context.engine.is_remote(context.scoped(whole := select([self._label, *columns]))):
            for column in columns:
                table = context.read(f"{select([self._label, column, 'count(*)'])}\nGROUP BY 1, 2")
                yield table[1], encode(table[0]).codes, arrays.to_numpy(table[2], np.int64)
        else:  # In one query, since a table may have thousands.
            labels, *values = context.read(whole).columns
            yield from zip(values, repeat(encode(labels).codes), repeat(None))

    def _cut(
        self, number: Expression, column: pa.ChunkedArray, classes: Array, weights: Array | None
    ) -> Bins | None:
        values = arrays.to_numpy(column.drop_null(), np.float64)
        rows = np.flatnonzero(arrays.to_flags(column.is_valid()))[~np.isnan(values)]
        distinct, places = np.unique(values[~np.isnan(values)], return_inverse=True)
        if len(distinct) <= FEW_VALUES:
            return None
        cuts = class_cuts(places, classes[rows], None if weights is None else weights[rows])
        edges = [_edge(distinct[cut - 1], distinct[cut], number.type) for cut in cuts]
        # Whether to cut further was judged by the classes too, so every range counts as tried.
        self.tried[number.name] = len(distinct) * (len(distinct) + 1) // 2
        low, high = (shown(exact(end, number.type)) for end in (distinct[0], distinct[-1]))
        labels = [f"[{start}, {end})" for start, end in pairwise([low, *edges, high])]
        return Bins(edges, [*labels[:-1], labels[-1][:-1] + "]"])


def class_cuts(places: Array, classes: Array, weights: Array | None = None) -> list[int]:
    """From each row's place among the distinct values, the first place of each later range."""
    width = min(int(classes.max()) + 1, _MOST_CLASSES)
    cells = places * width + classes % width
    counts = np.bincount(cells, weights, minlength=(int(places.max()) + 1) * width)
    return _cuts(counts.reshape(-1, width).astype(np.float64), _MOST_DEPTH)


def _edge(below: float, first: float, sql_type: str) -> str:
    low, high = (exact(float(np.clip(end, -1e308, 1e308)), sql_type) for end in (below, first))
    return shown(roundest(low, high, high) if np.isfinite([below, first]).all() else high)


def information(counts: Array) -> Array:
    """Each row's entropy in bits, times its total."""
    totals = counts.sum(axis=-1)
    parts = (counts * np.log2(np.maximum(counts, 1))).sum(axis=-1)
    return totals * np.log2(np.maximum(totals, 1)) - parts


def _cuts(counts: Array, depth: int) -> list[int]:
    """The first value of each later range. One cut is always made, for use beside others."""
    if len(counts) < 2 or not depth:
        return []
    below, whole = np.cumsum(counts, axis=0)[:-1], counts.sum(axis=0)
    left = information(below) + information(whole - below)
    best, size = int(left.round(9).argmin()), whole.sum()
    sides = np.array([whole, below[best], whole - below[best]])
    kinds = np.count_nonzero(sides, axis=1)
    entropies = kinds * information(sides) / sides.sum(axis=1)
    cost = math.log2(size - 1) + math.log2(3 ** int(kinds[0]) - 2) - entropies @ [1, -1, -1]
    if information(whole) - left[best] <= cost:
        off_centre = np.abs(below.sum(axis=1) / size - 0.5)
        central = np.where(off_centre <= max(off_centre.min(), 0.25), left.round(9), np.inf)
        return [int(central.argmin()) + 1] if depth == _MOST_DEPTH else []
    later = _cuts(counts[best + 1 :], depth - 1)
    return [*_cuts(counts[: best + 1], depth - 1), best + 1, *(best + 1 + cut for cut in later)]
