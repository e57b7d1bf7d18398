"""A stable radix sort of 64-bit keys, from the highest digit.

Each run of rows that is left to sort is work of its own, for any thread.
"""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.machine import bit_length, least
from dmql.kernels.workers import parallel_map, slices, thread_count

_PIECE = 1 << 16
_SHORT_RUN = 16
_DIGIT_BITS = 11
_EFFORT_PER_CALL = 1 << 22
_STACK_ROOM = 1 << 15
_BEGIN, _END = range(2)


class _Rows(NamedTuple):
    keys: Array
    order: Array
    spare_keys: Array
    spare_order: Array


def order_descending(values: Array) -> Array:
    """Rows by falling value, for positive floats, which it overwrites. Ties keep their order."""
    keys = values.view(np.uint64)
    return sort_keys(np.invert(keys, out=keys))


def order_by(keys: list[Array]) -> Array:
    """Rows by whole-number keys, which it uses up. It sorts by as many at a time as fit a word."""
    order = None
    while keys:
        packed, used = memory.zeros(len(keys[0]), np.uint64), 0
        while keys:
            low = int(keys[-1].min()) if len(packed) else 0
            bits = (int(keys[-1].max(initial=low)) - low).bit_length()
            if used + bits > 64:
                break
            field = np.subtract(
                keys.pop(), np.uint64(low % 2**64), dtype=np.uint64, casting="unsafe"
            )
            packed |= np.left_shift(field, np.uint64(used % 64), out=field)
            used += bits
        order = sort_keys(packed) if order is None else order[sort_keys(packed[order])]
    assert order is not None
    return order


def sort_keys(keys: Array) -> Array:
    """Sorts in place, and returns the row that each key came from."""
    size = len(keys)
    rows = _Rows(keys, *(memory.empty(size, dtype) for dtype in (np.uint32, np.uint64, np.uint32)))
    for piece in slices(size, _PIECE):
        rows.order[piece] = np.arange(piece.start, piece.stop, dtype=np.uint32)
    largest = max(size // (4 * thread_count()), _PIECE) if thread_count() > 1 else size

    def sort(runs: Array) -> Array:
        stack = memory.empty((len(runs) + _STACK_ROOM, 2), np.int64)
        stack[: len(runs)] = runs
        buckets = np.empty((1 << _DIGIT_BITS) + 1, np.int64)
        return stack[: _sort_runs(rows, stack, len(runs), largest, buckets)].copy()

    runs = np.array([[0, size]] * (size > 1), np.int64)
    while len(runs):
        starts = np.cumsum(runs[:, _END] - runs[:, _BEGIN]) // (largest // 4 + 1)
        groups = np.split(runs, np.flatnonzero(np.diff(starts)) + 1)
        runs = np.concatenate(parallel_map(sort, groups))
    return rows.order


@kernel
def _sort_runs(rows: _Rows, stack: Array, pending: int, largest: int, buckets: Array) -> int:
    """Works the stack of runs off, and returns how many it leaves for later or other threads."""
    effort = 0
    while pending and effort < _EFFORT_PER_CALL and pending + len(buckets) <= len(stack):
        pending -= 1
        begin, end = stack[pending, _BEGIN], stack[pending, _END]
        keys, order = rows.keys[begin:end], rows.order[begin:end]
        effort += len(keys) if len(keys) <= largest else _EFFORT_PER_CALL
        if len(keys) <= _SHORT_RUN:
            _insertion_sort(keys, order)
            continue
        low = high = keys[0]
        for at in range(len(keys)):
            low, high = keys[at] if keys[at] < low else low, keys[at] if keys[at] > high else high
        if low == high:
            continue
        spare = rows.spare_keys[begin:end], rows.spare_order[begin:end]
        start = 0
        for part in range(_distribute(keys, order, spare[0], spare[1], low, high, buckets)):
            stack[pending, _BEGIN], stack[pending, _END] = begin + start, begin + buckets[part]
            pending += buckets[part] - start > 1
            start = buckets[part]
    return pending


@inner
def _insertion_sort(keys: Array, order: Array) -> None:
    for last in range(1, len(keys)):
        key, row, at = keys[last], order[last], last
        while at > 0 and keys[at - 1] > key:
            keys[at], order[at] = keys[at - 1], order[at - 1]
            at -= 1
        keys[at], order[at] = key, row


@inner
def _distribute(
    keys: Array,
    order: Array,
    spare_keys: Array,
    spare_order: Array,
    low: np.uint64,
    high: np.uint64,
    ends: Array,
) -> int:
    """Sorts by the highest digit that varies. Returns how many buckets, and writes their ends."""
    digit_bits = least(bit_length(len(keys)), _DIGIT_BITS)
    shift = np.uint64(-least(digit_bits - bit_length(high - low), 0))
    parts = np.int64((high - low) >> shift) + 1
    for part in range(parts):
        ends[part] = 0
    for at in range(len(keys)):
        spare_keys[at], spare_order[at] = keys[at], order[at]
        ends[(keys[at] - low) >> shift] += 1
    start = 0
    for part in range(parts):
        ends[part], start = start, start + ends[part]
    for at in range(len(keys)):
        digit = (spare_keys[at] - low) >> shift
        place = np.uint64(ends[digit])
        ends[digit] += 1
        keys[place], order[place] = spare_keys[at], spare_order[at]
    return int(parts)
