"""Codes each value by the bin that a tree counts it in."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel
from dmql.kernels.workers import parallel_map, slices

MISSING = 0
"""The bin of NaN. Category c has bin c + 1."""
MOST_CATEGORIES = 2**16 - 1

_BINS = 256
_BLOCK = 256
_CELLS_PER_CALL = 1 << 20

COLUMN = np.dtype([("start", np.int64), ("bins", np.int64), ("is_text", bool)])
Bounds: TypeAlias = tuple[Array, Array]
"""The least and the greatest value in each of a column's bins."""


class Binned(NamedTuple):
    values: Array  # By column, then row.
    codes: Array  # By row, then column, since a node's rows are far apart.
    columns: Array
    least: Array  # The least and the greatest value in each bin, from each column's `start` on.
    most: Array


def bin_columns(values: Array, categories: Sequence[int | None], *, is_exact: bool) -> Binned:
    """`categories` tells how many each column has, or None for numbers.

    With `is_exact`, which takes at most `MOST_CATEGORIES` rows, each number has a bin to itself.
    """

    def bounds_of(column: int) -> Bounds | int:
        count = categories[column]
        return number_bounds(values[column], is_exact) if count is None else count

    return coded(values, empty_bins(parallel_map(bounds_of, range(len(values)))))


def empty_bins(given: Sequence[Bounds | int]) -> Binned:
    """With no rows. Each column is given by its bins' bounds, or by how many categories it has."""
    bounds = [(np.arange(own), np.arange(own)) if isinstance(own, int) else own for own in given]
    columns = np.zeros(len(given), COLUMN)
    columns["bins"] = [1 + len(least) for least, _ in bounds]
    columns["start"] = np.cumsum(columns["bins"]) - columns["bins"]
    columns["is_text"] = [isinstance(own, int) for own in given]
    least, most = np.full((2, columns["bins"].sum()), np.nan)
    for start, (lows, highs) in zip(columns["start"] + 1, bounds, strict=True):
        least[start : start + len(lows)], most[start : start + len(lows)] = lows, highs
    values, codes = np.empty((len(given), 0)), np.empty((0, len(given)), np.uint16)
    return Binned(values, codes, columns, least, most)


def coded(values: Array, bins: Binned) -> Binned:
    """Other rows in the same bins. None may be less than its column's first bin."""
    width, size = values.shape
    binned = bins._replace(values=values, codes=memory.empty((size, width), np.uint16))

    def encode(rows: slice) -> None:
        _encode(binned, rows.start, rows.stop, np.empty(_BLOCK, np.int64))

    parallel_map(encode, slices(size, max(_BLOCK, _CELLS_PER_CALL // max(width, 1))))
    return binned


def number_bounds(values: Array, is_exact: bool) -> Bounds:
    """Bins of equal frequency, from all rows, so that their order makes no difference."""
    ordered = memory.empty(len(values), np.float64)
    ordered[:] = values
    ordered.sort()
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    if not len(ordered):
        return ordered, ordered
    changes = ordered[1:] != ordered[:-1]
    if is_exact or np.count_nonzero(changes) < _BINS:
        distinct = ordered[np.append(changes, True)]
        return distinct, distinct
    # A value that fills a bin gets it to itself, so both ends of each quantile's run are edges.
    quantiles = ordered[np.arange(1, _BINS) * len(ordered) // _BINS]
    frequent = quantiles[1:][quantiles[1:] == quantiles[:-1]]
    edges = [np.searchsorted(ordered, quantiles), np.searchsorted(ordered, frequent, "right")]
    rest = np.flatnonzero(changes) + 1 if len(frequent) else np.empty(0, np.int64)
    # The bins that those values save are spread over the distinct values, which keeps rare ones.
    edges.append(rest[np.arange(len(frequent)) * len(rest) // max(len(frequent), 1)])
    starts = np.unique(np.concatenate([[0, len(ordered)], *edges]))
    return ordered[starts[:-1]], ordered[starts[1:] - 1]


@kernel
def _encode(binned: Binned, begin: int, end: int, found: Array) -> None:
    for first in range(begin, end, _BLOCK):
        size = end - first if end - first < _BLOCK else _BLOCK
        for index in range(len(binned.columns)):
            column, values = binned.columns[index], binned.values[index, first : first + size]
            least = binned.least[column.start : column.start + column.bins]
            for at in range(size):
                is_coded = column.is_text and not np.isnan(values[at])
                found[at] = np.int64(values[at]) + 1 if is_coded else MISSING
            # A block's binary searches advance together, so that none waits for its last step.
            span = 1 if column.is_text else column.bins
            while span > 1:
                step = span >> 1
                for at in range(size):
                    found[at] += step * (least[np.uint64(found[at] + step)] <= values[at])
                span -= step
            for at in range(size):
                binned.codes[np.uint64(first + at), np.uint64(index)] = found[at]
