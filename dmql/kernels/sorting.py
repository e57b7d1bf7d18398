"""Puts patterns in an order that depends only on what they are.

NumPy's vectorized sort does the bulk, on each key's leading bits packed with its row number. Runs
of equal leading bits are then settled one 64-bit word at a time.
"""

from itertools import pairwise

import numpy as np

from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.patterns import Patterns, no_patterns
from dmql.kernels.search_state import least
from dmql.kernels.workers import parallel_map, slices, thread_count

_PIECE = 1 << 17


def order_patterns(patterns: Patterns, item_count: int, *, shorter_first: bool = False) -> Array:
    """Rows by falling count, rising length, then items; or with the length before the count."""
    if not patterns.size:
        return np.zeros(0, np.uint32)
    top = int(patterns.counts.max())
    count_bits = (top - int(patterns.counts.min()) | 1).bit_length()
    length_bits = patterns.longest().bit_length()
    item_bits = item_count.bit_length()
    spare = 64 - count_bits - length_bits
    shifts = (spare, spare + count_bits) if shorter_first else (spare + length_bits, spare)
    keys = np.empty(patterns.size, np.uint64)
    parallel_map(
        lambda rows: _leading_keys(patterns, rows.start, top, shifts, spare, item_bits, keys[rows]),
        slices(patterns.size, _PIECE),
    )
    return _order(keys, patterns, spare // item_bits, item_bits)


def order_descending(values: Array) -> Array:
    """Rows by falling value, for positive floats. Ties keep their order."""
    if not len(values):
        return np.zeros(0, np.uint32)
    return _order(~values.view(np.uint64) << np.uint64(1), no_patterns(), 0, 1)


def _order(keys: Array, patterns: Patterns, keyed_items: int, item_bits: int) -> Array:
    row_mask = np.uint64((1 << len(keys).bit_length()) - 1)
    packed, order = np.empty(len(keys), np.uint64), np.empty(len(keys), np.uint32)

    def pack(rows: slice) -> None:
        np.bitwise_and(keys[rows], ~row_mask, out=packed[rows])
        packed[rows] |= np.arange(rows.start, rows.stop, dtype=np.uint64)

    def settle(rows: slice) -> None:
        size = rows.stop - rows.start
        scratch, runs = np.empty((2, size, 2), np.uint64), np.empty((size + 1, 3), np.int64)
        rest = (keyed_items, item_bits)
        _settle(packed[rows], row_mask, keys, patterns, rest, scratch, runs, order[rows])

    pieces = slices(len(keys), _PIECE)
    parallel_map(pack, pieces)
    _sort_in_place(packed)
    # A piece starts where a run does.
    starts = np.searchsorted(packed, packed[[piece.start for piece in pieces]] & ~row_mask)
    bounds = sorted({*starts.tolist(), len(keys)})
    parallel_map(settle, [slice(start, stop) for start, stop in pairwise(bounds)])
    return order


def _sort_in_place(values: Array) -> None:
    def halve(part: Array) -> list[Array]:
        part.partition(len(part) // 2)
        return [part[: len(part) // 2], part[len(part) // 2 :]]

    parts = [values]
    while len(parts[0]) > _PIECE * (4 if len(parts) < thread_count() else 64):
        parts = [half for halves in parallel_map(halve, parts) for half in halves]
    parallel_map(np.ndarray.sort, parts)


@inner
def _pack_items(items: Array, start: int, end: int, width: int, item_bits: int) -> np.uint64:
    """As many items as fit in the low `width` bits, the first one highest."""
    word = np.uint64(0)
    while start < end and width >= item_bits:
        width -= item_bits
        word |= np.uint64(items[np.uint64(start)]) << np.uint64(width)
        start += 1
    return word


@kernel
def _leading_keys(
    patterns: Patterns,
    first: int,
    top: int,
    shifts: tuple[int, int],
    spare: int,
    item_bits: int,
    keys: Array,
) -> None:
    for at in range(len(keys)):
        start, end = patterns.offsets[first + at], patterns.offsets[first + at + 1]
        key = np.uint64(top - patterns.counts[first + at]) << np.uint64(shifts[0])
        key |= np.uint64(end - start) << np.uint64(shifts[1])
        keys[at] = key | _pack_items(patterns.items, start, end, spare, item_bits)


@kernel
def _settle(
    packed: Array,
    row_mask: np.uint64,
    keys: Array,
    patterns: Patterns,
    rest: tuple[int, int],
    scratch: Array,
    runs: Array,
    order: Array,
) -> None:
    """Orders each run by its whole keys, and what still ties by the items that the keys lack."""
    keyed_items, item_bits = rest
    for at in range(len(packed)):
        order[at] = packed[at] & row_mask
    done = 0
    while done < len(packed):
        runs[0, 0], runs[0, 2] = done, -1
        done += 1
        while done < len(packed) and (packed[done] ^ packed[done - 1]) <= row_mask:
            done += 1
        runs[0, 1] = done
        pending = int(done - runs[0, 0] > 1)
        while pending:
            pending -= 1
            begin, skipped = runs[pending, 0], runs[pending, 2]
            size = runs[pending, 1] - begin
            for at in range(size):
                row = order[begin + at]
                if skipped < 0:
                    key = keys[row]
                else:
                    start, end = patterns.offsets[row] + skipped, patterns.offsets[row + 1]
                    key = _pack_items(patterns.items, start, end, 64, item_bits)
                scratch[0, at, 0], scratch[0, at, 1] = key, row
            pairs = scratch[_merge_sort(scratch, size)]
            skipped = keyed_items if skipped < 0 else skipped + 64 // item_bits
            first = 0
            for at in range(size):
                order[begin + at] = pairs[at, 1]
                if at + 1 == size or pairs[at + 1, 0] != pairs[at, 0]:
                    if at > first and _is_longer(patterns, order[begin + at], skipped):
                        runs[pending, 0], runs[pending, 1] = begin + first, begin + at + 1
                        runs[pending, 2] = skipped
                        pending += 1
                    first = at + 1


@inner
def _is_longer(patterns: Patterns, row: int, length: int) -> bool:
    return row < len(patterns.counts) and patterns.offsets[row + 1] - patterns.offsets[row] > length


@inner
def _merge_sort(sides: Array, size: int) -> int:
    """Sorts the (key, row) pairs of side 0, stably. Returns the side that they end on."""
    side, width = 0, 1
    descents = 0
    for at in range(1, size):
        descents += sides[0, at, 0] < sides[0, at - 1, 0]
    while descents and width < size:
        source, target = sides[side], sides[1 - side]
        for begin in range(0, size, 2 * width):
            middle, end = least(begin + width, size), least(begin + 2 * width, size)
            left, right = begin, middle
            for at in range(begin, end):
                if left < middle and right < end:
                    from_right = source[np.uint64(right), 0] < source[np.uint64(left), 0]
                else:
                    from_right = right < end
                taken = np.uint64(left + (right - left) * from_right)
                target[np.uint64(at), 0] = source[taken, 0]
                target[np.uint64(at), 1] = source[taken, 1]
                right += from_right
                left += 1 - from_right
        side, width = 1 - side, 2 * width
    return side
