"""Adds weights up over every combination of some columns' values."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel
from dmql.kernels.workers import check_stop, parallel_map, slices

_PIECE = 1 << 13
_PIECES_PER_CALL = 128
_CACHED_CELLS = 1 << 16

Columns = tuple[int, ...]


class Cuboid(NamedTuple):
    """The cells whose first weight is above zero, in ascending order."""

    codes: Array  # [column, cell]
    totals: Array  # [cell, weight]


def tally(
    codes: Array, widths: Sequence[int], weights: Array, wanted: Sequence[Columns]
) -> dict[Columns, Cuboid]:
    """`codes` is [column, row], and `weights` [row, weight] with the first never negative.

    One pass over the rows serves all the cuboids within a block of columns that fits the cache.
    """
    blocks: dict[Columns, list[Columns]] = {}
    most = min(_CACHED_CELLS, len(weights) // 8)
    waiting = sorted(wanted, key=len, reverse=True)
    while waiting:
        block = _grown(waiting, widths, most)
        blocks[block] = [own for own in waiting if set(own) <= set(block)]
        waiting = [own for own in waiting if not set(own) <= set(block)]

    def within(block: Columns) -> dict[Columns, Cuboid]:
        cells, own_widths = group(codes, block, widths, weights), [widths[c] for c in block]
        places = {own: tuple(map(block.index, own)) for own in blocks[block]}
        return {
            own: cells if own == block else group(cells.codes, at, own_widths, cells.totals)
            for own, at in places.items()
        }

    found = {
        own: cuboid for part in parallel_map(within, list(blocks)) for own, cuboid in part.items()
    }
    return {own: found[own] for own in wanted}


def _grown(waiting: list[Columns], widths: Sequence[int], most: int) -> Columns:
    """The first cuboid, with the columns added that bring in the most others."""
    block = set(waiting[0])
    while True:
        room = most // math.prod(widths[column] for column in block)
        missing = [rest.pop() for own in waiting if len(rest := set(own) - block) == 1]
        if not (fitting := [column for column in missing if widths[column] <= room]):
            return tuple(sorted(block))
        block.add(max(sorted(set(fitting)), key=fitting.count))


def group(codes: Array, columns: Columns, widths: Sequence[int], weights: Array) -> Cuboid:
    shape = [widths[column] for column in columns]
    if math.prod(shape) > 2 * len(weights) + 1024:
        return _group_sparse(codes[list(columns)], shape, weights)
    totals = _dense(codes, columns, shape, weights)
    cells = np.flatnonzero(totals[:, 0])
    members = np.unravel_index(cells, shape) if shape else ()
    return Cuboid(np.array(members, codes.dtype).reshape(len(shape), len(cells)), totals[cells])


def _dense(codes: Array, columns: Columns, shape: list[int], weights: Array) -> Array:
    totals = np.zeros((math.prod(shape), weights.shape[1]))
    factors = np.array([columns, shape], np.int64).reshape(2, -1)
    keys = memory.empty(_PIECE, np.uint32)
    for rows in slices(len(weights), _PIECE * _PIECES_PER_CALL):
        check_stop()
        _add_up(codes, factors, weights, rows.start, rows.stop, keys, totals)
    return totals


def _group_sparse(codes: Array, shape: list[int], weights: Array) -> Cuboid:
    numbers = row_numbers(codes, shape)
    distinct, examples, places = np.unique(numbers, return_index=True, return_inverse=True)
    totals = _dense(places.astype(np.uint32)[None], (0,), [len(distinct)], weights)
    cells = np.flatnonzero(totals[:, 0])
    return Cuboid(np.ascontiguousarray(codes[:, examples[cells]]), totals[cells])


def row_numbers(codes: Array, shape: Sequence[int]) -> Array:
    """Numbers that are equal and ascend as the columns' codes do."""
    numbers, size = np.zeros(codes.shape[1], np.int64), 1
    for own, width in zip(codes, shape, strict=True):
        if size * width >= 2**62:
            numbers, size = np.unique(numbers, return_inverse=True)[1], len(numbers)
        numbers, size = numbers * width + own, size * width
    return numbers


def places_in(cuboid: Cuboid, codes: Array, shape: Sequence[int]) -> Array:
    """Where each of some cells, which the cuboid must have, stands in it."""
    numbers = row_numbers(np.hstack([cuboid.codes, codes]), shape)
    return np.searchsorted(numbers[: len(cuboid.totals)], numbers[len(cuboid.totals) :])


@kernel
def _add_up(
    codes: Array, factors: Array, weights: Array, first: int, end: int, keys: Array, totals: Array
) -> None:
    for start in range(first, end, _PIECE):
        size = _PIECE if start + _PIECE < end else end - start
        for at in range(size):
            keys[at] = 0
        for place in range(factors.shape[1]):
            own, width = codes[factors[0, place], start:], np.uint32(factors[1, place])
            for at in range(size):
                keys[at] = keys[at] * width + own[at]
        part = weights[start:]
        for at in range(size):
            for weight in range(3):  # Unrolled, which a loop of unknown length is not.
                if weight < weights.shape[1]:
                    totals[keys[at], weight] += part[at, weight]
            for weight in range(3, weights.shape[1]):
                totals[keys[at], weight] += part[at, weight]
