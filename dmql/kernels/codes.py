"""Counts and renames codes: the small whole numbers that stand for values."""

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel
from dmql.kernels.workers import parallel_map, shares, slices

PIECE = 1 << 20
"""Rows that one kernel call takes, few enough to notice an interrupt."""


def histogram(codes: Array, size: int) -> Array:
    def count(share: slice) -> Array:
        counts = memory.zeros(size, np.uint32)
        _count(codes[share], counts)
        return counts

    counts, *others = parallel_map(count, shares(len(codes)))
    for other in others:
        counts += other
    return counts


def rename(codes: Array, new_codes: Array) -> None:
    """Replaces each code, in place, by its entry in `new_codes`."""
    parallel_map(lambda piece: _rename(codes[piece], new_codes), slices(len(codes), PIECE))


def numbers_of(kept: Array, size: int) -> Array:
    """For each code and one more, its place among those that are kept, or else their number."""
    numbers = np.full(size + 1, len(kept), np.uint32)
    numbers[kept] = np.arange(len(kept))
    return numbers


def close_gaps(codes: Array, size: int) -> Array:
    """Renames codes so that none is unused, and returns the old code of each new one."""
    used = histogram(codes, size) > 0
    if not used.all():
        rename(codes, np.cumsum(used, dtype=np.uint32) - np.uint32(1))
    return np.flatnonzero(used)


@kernel
def _count(codes: Array, counts: Array) -> None:
    for row in range(len(codes)):
        counts[codes[row]] += 1


@kernel
def _rename(codes: Array, new_codes: Array) -> None:
    for row in range(len(codes)):
        codes[row] = new_codes[codes[row]]


def sum_by(groups: Array, codes: Array, weights: Array, group_count: int) -> Array:
    """Each group's sum of its codes' weights."""
    sums = np.zeros(group_count, weights.dtype)
    _add_up(groups, codes, weights, sums)
    return sums


@kernel
def _add_up(groups: Array, codes: Array, weights: Array, sums: Array) -> None:
    for at in range(len(codes)):
        sums[groups[at]] += weights[codes[at]]
