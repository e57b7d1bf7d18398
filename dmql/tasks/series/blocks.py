"""Works on many series at once: those of one length are the rows of a matrix."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.kernels.workers import parallel_map, slices
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.task import Finished, Outcome
from dmql.tasks.series.reader import Series, SeriesData

Columns = dict[str, Array]

_VALUES_PER_BLOCK = 1 << 16


def alike(keys: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct whole number, and the places that have it."""
    order = np.argsort(keys, kind="stable")
    distinct, firsts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False)


def by_block(series: Series, work: Callable[[Array], Columns]) -> Columns:
    """`work` gives arrays with a row for each series. Each comes back flat, series after series."""
    blocks = [
        (length, numbers[piece])
        for length, numbers in alike(series.lengths)
        for piece in slices(len(numbers), max(_VALUES_PER_BLOCK // length, 1))
    ]

    def run(block: tuple[int, Array]) -> Columns:
        length, numbers = block
        with np.errstate(all="ignore"):
            return work(series.values[series.starts[numbers, None] + np.arange(length)])

    results = parallel_map(run, blocks)
    columns: Columns = defaultdict(lambda: np.zeros(0))
    for name in results[0] if results else ():
        pieces = [
            result[name].reshape(len(own), -1)
            for (_, own), result in zip(blocks, results, strict=True)
        ]
        columns[name] = _in_order([numbers for _, numbers in blocks], pieces)
    return columns


def _in_order(numbers: list[Array], pieces: list[Array]) -> Array:
    order = np.concatenate(numbers)
    if (order[1:] > order[:-1]).all():
        return np.concatenate([piece.ravel() for piece in pieces])
    widths = np.empty(len(order), np.int64)
    widths[order] = np.repeat([piece.shape[1] for piece in pieces], list(map(len, pieces)))
    starts = np.cumsum(widths) - widths
    flat = np.empty(widths.sum(), pieces[0].dtype)
    for own, piece in zip(numbers, pieces, strict=True):
        flat[starts[own, None] + np.arange(piece.shape[1])] = piece
    return flat


def by_key(keys: Array, work: Callable[[int, Array], Columns]) -> Columns:
    """Within a block: `work` takes each key with its rows, and the results are put together."""
    columns: Columns = {}
    for key, rows in alike(keys):
        for name, own in work(key, rows).items():
            if name not in columns:
                columns[name] = np.empty((len(keys), *own.shape[1:]), own.dtype)
            columns[name][rows] = own
    return columns


def finished(
    data: SeriesData,
    table: pa.Table,
    sizes: Array,
    thresholds: dict[str, Any] | None = None,
    why_empty: str | None = None,
) -> Finished:
    """From the rows of one series after another, and how many each has."""
    if (kept := data.are_real) is not None:
        table = table.filter(arrays.to_arrow(kept))
        owners = np.repeat(np.arange(len(sizes)), sizes.astype(np.int64))
        sizes = np.bincount(owners[kept], minlength=len(sizes))
    why_empty = why_empty if data.size else "There are no values."
    outcome = Outcome(table, thresholds or {}, why_empty=why_empty)
    return Finished(data, outcome, sizes.astype(np.int64) if data.size else np.zeros(1, np.int64))


def largest_first(sizes: Array) -> Array:
    """The order within each row. Sizes that differ only by rounding keep their order.

    Sizes are not negative, so their bits sort as they do. The last bits give way to the place.
    """
    bits = max(sizes.shape[1].bit_length(), 16)
    keys = (sizes.view(np.int64) + (1 << bits - 1)) >> bits
    return np.sort((-keys << bits) + np.arange(sizes.shape[1])) & (1 << bits) - 1
