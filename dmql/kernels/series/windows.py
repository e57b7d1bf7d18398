"""Sums over a window that slides along each of many series.

Sums of 1, 2, 4, ... values make up the window. Unlike differences of a running total, they are not
spoilt by a huge value elsewhere.
"""

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.workers import parallel_map, slices

_PIECE = 1 << 17
_TILE = 1 << 10


def sliding_sums(
    values: Array, starts: Array, before: int, after: int, *, averaged: bool = False
) -> Array:
    """Of each value and so many around it, as far as its series has any."""
    sums, reach = memory.empty(len(values), np.float64), min(before + after, 2 * len(values))

    def run(piece: slice) -> None:
        first = np.searchsorted(starts, piece.start, "right") - 1
        room = np.empty((2, max(_TILE, 2 * reach) + reach))
        span = piece.start, piece.stop
        _slide(values, starts[first:], span, (before, after), averaged, room, sums)

    parallel_map(run, slices(len(values), max(_PIECE, 2 * reach)))
    return sums


@kernel
def _slide(
    values: Array,
    starts: Array,
    span: tuple[int, int],
    reach: tuple[int, int],
    averaged: bool,
    room: Array,
    sums: Array,
) -> None:
    """Takes as many values of one series at a time as fit the room, with those in their reach."""
    (begin, last), series = span, 0
    while begin < last:
        low, high = starts[series], starts[series + 1]
        before, after = min(reach[0], high - low - 1), min(reach[1], high - low - 1)
        end = min(last, high, begin + room.shape[1] - before - after)
        padded, tile = room[0, : end - begin + before + after], sums[begin:end]
        known = values[max(begin - before, low) : min(end + after, high)]
        _pad(known, max(low + before - begin, 0), padded)
        _add_up(padded, room[1], tile)
        if averaged:
            for at in range(len(tile)):
                tile[at] /= min(begin + at + after + 1, high) - max(begin + at - before, low)
        begin, series = end, series + (end == high)


@inner
def _pad(values: Array, lead: int, padded: Array) -> None:
    for at in range(len(padded)):
        padded[at] = 0
    inside = padded[lead:]
    for at in range(len(values)):
        inside[at] = values[at]


@inner
def _add_up(runs: Array, spare: Array, sums: Array) -> None:
    width, size = len(runs) - len(sums) + 1, 1
    for at in range(len(sums)):
        sums[at] = 0
    while size <= width:
        if width & size:
            part = runs[width % size :]
            for at in range(len(sums)):
                sums[at] += part[at]
        later = runs[size:]
        for at in range(len(later) * (2 * size <= width)):
            spare[at] = runs[at] + later[at]
        runs, spare, size = spare[: len(later)], runs, 2 * size
