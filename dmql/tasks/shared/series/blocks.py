"""Works on many series at once: those of one length are the rows of a matrix."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.kernels import memory
from dmql.kernels.workers import check_stop, parallel_map, slices
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.task import Finished, Outcome
from dmql.tasks.shared.series.reader import Series, SeriesData

Columns = dict[str, Array]

_VALUES_PER_BLOCK, _WORTH_THREADS = 1 << 16, 1 << 13


def alike(keys: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct whole number, and the places that have it."""
    order = np.argsort(keys, kind="stable")
    distinct, firsts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False)


def by_block(
    series: Series, work: Callable[[Array], Columns], *, is_light: bool = False
) -> Columns:
    """`work` gives arrays with a row for each series. Each comes back flat, series after series.

    Light work is a few NumPy passes. On small blocks, threads would only fight for Python's lock.
    """
    blocks = [
        numbers[piece]
        for length, numbers in alike(series.lengths)
        for piece in slices(len(numbers), max(_VALUES_PER_BLOCK // length, 1))
    ]

    def run(numbers: Array) -> Columns:
        check_stop()
        length = series.starts[numbers[0] + 1] - series.starts[numbers[0]]
        with np.errstate(all="ignore"):
            return work(_from_each_place(series.values, length)[series.starts[numbers]])

    are_small = len(series.values) < _WORTH_THREADS * len(blocks)
    results = list(map(run, blocks)) if are_small and is_light else parallel_map(run, blocks)
    return defaultdict(lambda: np.zeros(0), _joined(blocks, results, are_small=are_small))


def _from_each_place(values: Array, length: int) -> Array:
    """A view with a row that starts at each place."""
    return np.ndarray(
        (len(values) - length + 1, length), values.dtype, values, 0, values.strides * 2
    )


def _joined(blocks: list[Array], results: list[Columns], *, are_small: bool) -> Columns:
    if len(results) < 2:
        return {name: own.ravel() for result in results for name, own in result.items()}
    order, counts = np.concatenate(blocks), np.array([len(block) for block in blocks])

    def join(name: str) -> Array:
        pieces = [result[name] for result in results]
        widths = np.array([piece.size for piece in pieces]) // counts
        starts = np.zeros(len(order) + 1, np.int64)
        starts[order + 1] = widths.repeat(counts)
        starts, kind = starts.cumsum(), np.result_type(*{piece.dtype for piece in pieces})
        flat = (np.empty if kind.hasobject else memory.empty)(starts[-1], kind)
        for block, piece, width in zip(blocks, pieces, widths.tolist(), strict=True):
            _from_each_place(flat, width)[starts[block]] = piece.reshape(len(block), width)
        return flat

    names = list(results[0])
    return dict(
        zip(names, map(join, names) if are_small else parallel_map(join, names), strict=True)
    )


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


def reordered(order: Array, *matrices: Array) -> list[Array]:
    """Each row in its own order. This is several times as fast as `take_along_axis`."""
    if len(order) > 1:
        order = order + np.arange(len(order))[:, None] * order.shape[1]
    return [values.take(order) for values in matrices]
