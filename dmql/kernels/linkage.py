"""Merges clusters by following a chain of nearest neighbours until two are each other's.

That is right for the linkages under which no merge brings a cluster nearer to a third (Murtagh
1983). A cluster goes by the number of its last row.
"""

from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.workers import Units, check_stop, slices

LINKAGES = ("complete", "average", "ward")

_COMPLETE, _AVERAGE = 0, 1
_DISTANCES_A_CALL = 1 << 20


class _Clusters(NamedTuple):
    triangle: Array
    starts: Array
    """Added to a later cluster's number, these give the place of the distance to it."""
    sizes: Array
    left: Array
    """Those that have not been merged away, in ascending order."""
    chain: Array


def merged_pairs(triangle: Array, size: int, linkage: str) -> tuple[Array, Array]:
    """A row from each side of every merge, and their distance, which ascends.

    `triangle` has the distances above the diagonal, row after row. It is used up.
    """
    rows = np.arange(size)
    starts = rows * (2 * size - rows - 3) // 2 - 1
    clusters = _Clusters(triangle, starts, np.ones(size), rows, np.empty(size, np.int64))
    ends, heights, depth = np.empty((size - 1, 2), np.int64), np.empty(size - 1), 0
    for steps in Units(slices(size - 1, 1 + _DISTANCES_A_CALL // size)):
        check_stop()
        count = size - steps.start
        depth = _merge(clusters, LINKAGES.index(linkage), count, depth, ends[steps], heights[steps])
    order = np.argsort(heights, kind="stable")
    return ends[order], heights[order]


@inner
def _place(starts: Array, one: int, other: int) -> np.uint64:
    return np.uint64(starts[one] + other if one < other else starts[other] + one)


@inner
def _nearest(clusters: _Clusters, count: int, own: int, favoured: int) -> int:
    triangle, starts, _, left, _ = clusters
    found, least = favoured, triangle[_place(starts, own, favoured)]
    for at in range(count):
        distance = np.inf if left[at] == own else triangle[_place(starts, own, left[at])]
        if distance < least:
            found, least = left[at], distance
    return found


@inner
def _join(clusters: _Clusters, linkage: int, count: int, gone: int, kept: int) -> None:
    """Works out the new distances from the old (Lance and Williams 1967)."""
    triangle, starts, sizes, left, _ = clusters
    ones, others, apart = sizes[gone], sizes[kept], triangle[_place(starts, gone, kept)]
    for at in range(count - 1):
        third = left[at] = left[at + (left[at] >= gone)]
        if third == kept:
            continue
        place = _place(starts, kept, third)
        one, other, thirds = triangle[_place(starts, gone, third)], triangle[place], sizes[third]
        if linkage == _COMPLETE:
            triangle[place] = one if one > other else other
        elif linkage == _AVERAGE:
            triangle[place] = (ones * one + others * other) / (ones + others)
        else:
            share = 1 / (ones + others + thirds)
            squares = (thirds + ones) * share * one * one + (
                thirds + others
            ) * share * other * other
            triangle[place] = np.sqrt(squares - thirds * share * apart * apart)
    sizes[kept] += ones


@kernel
def _merge(
    clusters: _Clusters, linkage: int, count: int, depth: int, ends: Array, heights: Array
) -> int:
    """Fills `ends` and `heights`, from `count` clusters. Returns the chain's new depth."""
    chain, left = clusters.chain, clusters.left
    for step in range(len(heights)):
        if not depth:
            chain[0], depth = left[0], 1
        while True:
            own = chain[depth - 1]
            # A tie goes to the one before, so that the chain never loops.
            before = chain[depth - 2] if depth > 1 else left[1 if own == left[0] else 0]
            other = _nearest(clusters, count - step, own, before)
            if depth > 1 and other == before:
                break
            chain[depth], depth = other, depth + 1
        gone, kept = (own, other) if own < other else (other, own)
        ends[step, 0], ends[step, 1], depth = gone, kept, depth - 2
        heights[step] = clusters.triangle[_place(clusters.starts, gone, kept)]
        _join(clusters, linkage, count - step, gone, kept)
    return depth
