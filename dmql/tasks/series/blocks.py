"""Works on many series at once: those of one length are the rows of a matrix."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import as_strided

from dmql.kernels import memory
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
        numbers[piece]
        for length, numbers in alike(series.lengths)
        for piece in slices(len(numbers), max(_VALUES_PER_BLOCK // length, 1))
    ]

    def run(numbers: Array) -> Columns:
        length = series.starts[numbers[0] + 1] - series.starts[numbers[0]]
        with np.errstate(all="ignore"):
            found = work(_stretches(series.values, length)[series.starts[numbers]])
        return {name: own.reshape(len(numbers), -1) for name, own in found.items()}

    results = parallel_map(run, blocks)
    names = list(results[0]) if results else []
    joined = parallel_map(lambda name: _in_order(blocks, [own[name] for own in results]), names)
    return defaultdict(lambda: np.zeros(0), zip(names, joined, strict=True))


def _stretches(values: Array, length: int) -> Array:
    """A view whose rows start at each place."""
    return as_strided(values, (len(values) - length + 1, length), values.strides * 2)


def _in_order(numbers: list[Array], pieces: list[Array]) -> Array:
    if len(pieces) == 1:
        return pieces[0].ravel()
    order = np.concatenate(numbers)
    widths = np.empty(len(order), np.int64)
    widths[order] = np.repeat([piece.shape[1] for piece in pieces], list(map(len, pieces)))
    starts = np.cumsum(widths) - widths
    size, kind = int(widths.sum()), np.result_type(*{piece.dtype for piece in pieces})
    flat = np.empty(size, kind) if kind.hasobject else memory.empty(size, kind)
    for own, piece in zip(numbers, pieces, strict=True):
        _stretches(flat, piece.shape[1])[starts[own]] = piece
    return flat


def by_key(keys: Array, work: Callable[[int, Array], Columns]) -> Columns:
    """Within a block: `work` takes each key with its rows, and the results are put together."""
    if len(keys) and not np.ptp(keys):
        return work(int(keys[0]), np.arange(len(keys)))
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
    keys = sizes.view(np.int64) + (1 << bits - 1)
    keys &= -1 << bits
    np.subtract(np.arange(sizes.shape[1]), keys, out=keys).sort()
    keys &= (1 << bits) - 1
    return keys


def reordered(values: Array, order: Array) -> Array:
    """Each row in its own order. This is several times as fast as `take_along_axis`."""
    starts = np.arange(len(values))[:, None] * values.shape[1]
    return values.ravel().take(order + starts if len(values) > 1 else order)
