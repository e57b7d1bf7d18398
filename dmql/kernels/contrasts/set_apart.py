"""Finds a few of a row's items that no row of a sample holds together: a minimal jumping pattern.

The item that rules out the most rows is added until none is left, and then idle ones are dropped.
"""

from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.machine import LANES, bit, count_lane_bits, load_lanes, store_lanes, sum_lanes
from dmql.kernels.workers import check_stop, slices

_WORDS_A_CALL = 1 << 25


class Pool(NamedTuple):
    """Samples of rows, side by side, each padded to whole lanes."""

    holders: Array  # [item * words + word]
    present: Array  # [word]
    copies: int  # The most places that one row can have. So many twins may be the row itself.


class _Scratch(NamedTuple):
    rivals: Array  # [word]: the rows to rule out.
    left: Array  # [word]: those that the path has not ruled out yet.
    path: Array


def pattern_lengths(pool: Pool, items: Array, samples: int, selves: Array | None = None) -> Array:
    """By row and sample; 0 where it holds a twin of the row. `items` is by row and feature.

    `selves` has, by row, places of the pool to leave out, padded with -1.
    """
    return _search(pool, items, samples, 0, selves)[0]


def patterns_against_all(pool: Pool, items: Array, longest: int) -> Array:
    """By row, against all samples at once, padded with -1. A longer one is left out."""
    return _search(pool, items, 1, longest, None)[1]


def _search(
    pool: Pool, items: Array, samples: int, longest: int, selves: Array | None
) -> tuple[Array, Array]:
    lengths = np.zeros((len(items), samples), np.int32)
    paths = np.full((len(items), longest), -1, np.int32)
    selves = np.zeros((len(items), 0), np.int64) if selves is None else selves
    words, width = len(pool.present), items.shape[1]
    scratch = _Scratch(
        np.empty(words, np.uint64), np.empty(words, np.uint64), np.empty(width, np.int64)
    )
    for piece in slices(len(items), max(_WORDS_A_CALL // (words * width), 1)):
        check_stop()
        _set_apart(pool, items[piece], selves[piece], scratch, lengths[piece], paths[piece])
    return lengths, paths


@inner
def _count(pool: Pool, rows: Array, item: int, start: int, stop: int) -> int:
    count, first = 0, item * len(pool.present)
    for word in range(start, stop, LANES):
        held = load_lanes(rows, word) & load_lanes(pool.holders, first + word)
        count += sum_lanes(count_lane_bits(held))
    return count


@inner
def _narrow(
    pool: Pool, rows: Array, items: Array, skipped: int, start: int, stop: int, out: Array
) -> int:
    """Keeps the rows that hold all items but the one at `skipped`, and counts them."""
    count = 0
    for word in range(start, stop, LANES):
        held = load_lanes(rows, word)
        for at in range(len(items)):
            if at != skipped:
                held = held & load_lanes(pool.holders, items[at] * len(pool.present) + word)
        store_lanes(out, word, held)
        count += sum_lanes(count_lane_bits(held))
    return count


@inner
def _pattern(pool: Pool, items: Array, scratch: _Scratch, start: int, stop: int) -> int:
    """Fills the path, and returns its length."""
    rivals, left, path = scratch
    length, remaining = 0, _narrow(pool, rivals, path[:0], -1, start, stop, left)
    while remaining:
        before = remaining
        for item in items:
            count = _count(pool, left, item, start, stop)
            if count < remaining:
                remaining, path[length] = count, item
        if remaining == before:
            return 0
        length += 1
        _narrow(pool, left, path[length - 1 : length], -1, start, stop, left)
    for at in range(length - 2, -1, -1):
        if not _narrow(pool, rivals, path[:length], at, start, stop, left):
            length -= 1
            for later in range(at, length):
                path[later] = path[later + 1]
    return length


@kernel
def _set_apart(
    pool: Pool, items: Array, selves: Array, scratch: _Scratch, lengths: Array, paths: Array
) -> None:
    words, samples = len(pool.present), lengths.shape[1]
    step, rivals, twins = words // samples, scratch.rivals, scratch.left
    for row in range(len(items)):
        for word in range(words):
            rivals[word] = pool.present[word]
        for place in selves[row]:
            if place >= 0:
                rivals[place >> 6] ^= bit(place)
        if _narrow(pool, rivals, items[row], -1, 0, words, twins) <= pool.copies:
            for word in range(words):
                rivals[word] ^= twins[word]
        for sample in range(samples):
            length = _pattern(pool, items[row], scratch, sample * step, (sample + 1) * step)
            lengths[row, sample] = length
            for at in range(length if length <= paths.shape[1] else 0):
                paths[row, at] = scratch.path[at]
