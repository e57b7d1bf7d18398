"""Puts patterns in an order that depends only on what they are.

A stable radix sort from the highest digit, on 64-bit keys. Rows whose keys tie get new keys from
their next items. Each run of rows that is left to sort is work of its own, for any thread.
"""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.machine import bit, bit_length, prefetch
from dmql.kernels.patterns import Patterns, no_patterns
from dmql.kernels.search_state import least
from dmql.kernels.workers import parallel_map, slices, thread_count

_PIECE = 1 << 16
_SHORT_RUN = 16
_DIGIT_BITS = 11
_EFFORT_PER_CALL = 1 << 22
_STACK_ROOM = 1 << 15
_MOST_AS_MASKS = 192
_BEGIN, _END, _SKIPPED = range(3)


class _Items(NamedTuple):
    """How items go into keys: as numbers of `bits` each, or with 0 as one bit for each item."""

    patterns: Patterns
    bits: int
    end: int  # The items, or the bits of the mask, after which nothing is left to compare.


class _Rows(NamedTuple):
    keys: Array
    order: Array
    spare_keys: Array
    spare_order: Array


def order_patterns(patterns: Patterns, item_count: int, *, shorter_first: bool = False) -> Array:
    """Rows by falling count, rising length, then items; or with the length before the count."""
    if not patterns.size:
        return np.zeros(0, np.uint32)
    top = int(patterns.counts.max())
    count_bits = (top - int(patterns.counts.min()) | 1).bit_length()
    spare = 64 - count_bits - item_count.bit_length()
    shifts = (spare, spare + count_bits) if shorter_first else (64 - count_bits, spare)
    as_masks = item_count <= _MOST_AS_MASKS
    items = _Items(patterns, 0 if as_masks else item_count.bit_length(), item_count)
    keys = memory.empty(patterns.size, np.uint64)
    parallel_map(
        lambda rows: _leading_keys(items, rows.start, top, shifts, spare, keys[rows]),
        slices(patterns.size, _PIECE),
    )
    return _order(keys, items, spare // (items.bits or 1))


def order_descending(values: Array) -> Array:
    """Rows by falling value, for positive floats, which it overwrites. Ties keep their order."""
    keys = values.view(np.uint64)
    return _order(np.invert(keys, out=keys), _Items(no_patterns(), 0, 0), 0)


def _order(keys: Array, items: _Items, skipped: int) -> Array:
    size = len(keys)
    rows = _Rows(keys, *(memory.empty(size, dtype) for dtype in (np.uint32, np.uint64, np.uint32)))
    for piece in slices(size, _PIECE):
        rows.order[piece] = np.arange(piece.start, piece.stop, dtype=np.uint32)
    largest = max(size // (4 * thread_count()), _PIECE) if thread_count() > 1 else size

    def sort(runs: Array) -> Array:
        stack = memory.empty((len(runs) + _STACK_ROOM, 3), np.int64)
        stack[: len(runs)] = runs
        buckets = np.empty((1 << _DIGIT_BITS) + 1, np.int64)
        return stack[: _sort_runs(rows, items, stack, len(runs), largest, buckets)].copy()

    runs = np.array([[0, size, skipped]] * (size > 1), np.int64)
    while len(runs):
        starts = np.cumsum(runs[:, _END] - runs[:, _BEGIN]) // (largest // 4 + 1)
        groups = np.split(runs, np.flatnonzero(np.diff(starts)) + 1)
        runs = np.concatenate(parallel_map(sort, groups))
    return rows.order


@inner
def _item_key(items: _Items, row: int, skipped: int, width: int) -> np.uint64:
    """What fits in `width` bits of a row's items, after those that earlier keys held."""
    start, end = items.patterns.offsets[row], items.patterns.offsets[row + 1]
    key = np.uint64(0)
    if items.bits:
        start += skipped
        while start < end and width >= items.bits:
            width -= items.bits
            key |= np.uint64(items.patterns.items[np.uint64(start)]) << np.uint64(width)
            start += 1
        return key
    while start < end:
        place = items.patterns.items[np.uint64(start)] - skipped
        key |= bit(width - 1 - place) * np.uint64(np.uint64(place) < np.uint64(width))
        start += 1
    # Of two patterns of one length, the one that has the first item they differ in comes first.
    return ~key << np.uint64(64 - width) >> np.uint64(64 - width)


@kernel
def _leading_keys(
    items: _Items, first: int, top: int, shifts: tuple[int, int], spare: int, keys: Array
) -> None:
    offsets, counts = items.patterns.offsets, items.patterns.counts
    for at in range(len(keys)):
        row = first + at
        key = np.uint64(top - counts[row]) << np.uint64(shifts[0])
        key |= np.uint64(offsets[row + 1] - offsets[row]) << np.uint64(shifts[1])
        keys[at] = key | _item_key(items, row, 0, spare)


@kernel
def _sort_runs(
    rows: _Rows, items: _Items, stack: Array, pending: int, largest: int, buckets: Array
) -> int:
    """Works the stack of runs off, and returns how many it leaves for later or other threads."""
    effort = 0
    while pending and effort < _EFFORT_PER_CALL and pending + len(buckets) <= len(stack):
        pending -= 1
        begin, end, skipped = stack[pending, _BEGIN], stack[pending, _END], stack[pending, _SKIPPED]
        keys, order = rows.keys[begin:end], rows.order[begin:end]
        effort += len(keys) if len(keys) <= largest else _EFFORT_PER_CALL
        low = high = keys[0]
        for at in range(len(keys)):
            low, high = keys[at] if keys[at] < low else low, keys[at] if keys[at] > high else high
        parts = 0
        if low == high:
            if skipped >= items.end:
                continue
            for at in range(len(keys)):
                if at + 16 < len(keys):
                    prefetch(items.patterns.offsets, order[at + 16])
                    prefetch(items.patterns.items, items.patterns.offsets[order[at + 8]])
                keys[at] = _item_key(items, order[at], skipped, 64)
            skipped += 64 // items.bits if items.bits else 64
            buckets[0], parts = len(keys), 1
        elif len(keys) <= _SHORT_RUN:
            parts = _insertion_sort(keys, order, buckets)
        else:
            spare = rows.spare_keys[begin:end], rows.spare_order[begin:end]
            parts = _distribute(keys, order, spare[0], spare[1], low, high, buckets)
        start = 0
        for part in range(parts):
            stack[pending, _BEGIN], stack[pending, _END] = begin + start, begin + buckets[part]
            stack[pending, _SKIPPED] = skipped
            pending += buckets[part] - start > 1
            start = buckets[part]
    return pending


@inner
def _insertion_sort(keys: Array, order: Array, ends: Array) -> int:
    """Returns the number of stretches of equal keys, and writes where each ends."""
    for last in range(1, len(keys)):
        key, row, at = keys[last], order[last], last
        while at > 0 and keys[at - 1] > key:
            keys[at], order[at] = keys[at - 1], order[at - 1]
            at -= 1
        keys[at], order[at] = key, row
    parts = 0
    for at in range(1, len(keys)):
        ends[parts] = at
        parts += keys[at] != keys[at - 1]
    ends[parts] = len(keys)
    return parts + 1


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
