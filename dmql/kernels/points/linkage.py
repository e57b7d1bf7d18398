"""Merges the two nearest clusters, again and again. A cluster goes by the number of its last row.

Where no merge can bring a cluster nearer to a third, a chain of nearest neighbours is followed
until two are each other's (Murtagh 1983). Under centroid linkage one can, so each cluster keeps a
lower bound on its distance to the later ones (Müllner 2011).
"""

from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.workers import Units, check_stop, slices

LINKAGES = ("complete", "average", "ward", "centroid")

_COMPLETE, _AVERAGE, _WARD, _CENTROID = range(4)
_DISTANCES_A_CALL = 1 << 20


class _Clusters(NamedTuple):
    triangle: Array
    starts: Array
    """Added to a later cluster's number, these give the place of the distance to it."""
    sizes: Array
    left: Array
    """Those that have not been merged away, in ascending order."""


def merged_pairs(triangle: Array, size: int, linkage: str) -> tuple[Array, Array]:
    """A row from each side of every merge, and their distance, in the order of merging.

    `triangle` has the distances above the diagonal, row after row. It is used up.
    """
    rows, kind = np.arange(size), LINKAGES.index(linkage)
    clusters = _Clusters(triangle, rows * (2 * size - rows - 3) // 2 - 1, np.ones(size), rows)
    ends, heights = np.empty((size - 1, 2), np.int64), np.empty(size - 1)
    chain, depth, bounds = np.empty(size, np.int64), 0, np.zeros(size)
    for row in range(size - 1 if kind == _CENTROID else 0):
        check_stop()
        bounds[row] = triangle[clusters.starts[row] + row + 1 :][: size - row - 1].min()
    for steps in Units(slices(size - 1, 1 + _DISTANCES_A_CALL // size)):
        check_stop()
        count = size - steps.start
        if kind == _CENTROID:
            _merge_by_bounds(clusters, count, bounds, ends[steps], heights[steps])
        else:
            depth = _merge_by_chain(
                clusters, kind, count, chain, depth, ends[steps], heights[steps]
            )
    order = slice(None) if kind == _CENTROID else np.argsort(heights, kind="stable")
    return ends[order], heights[order]


@inner
def _place(starts: Array, one: int, other: int) -> np.uint64:
    return np.uint64(starts[one] + other if one < other else starts[other] + one)


@inner
def _nearest(clusters: _Clusters, count: int, own: int, favoured: int) -> int:
    triangle, starts, _, left = clusters
    found, least = favoured, triangle[_place(starts, own, favoured)]
    for at in range(count):
        distance = np.inf if left[at] == own else triangle[_place(starts, own, left[at])]
        if distance < least:
            found, least = left[at], distance
    return found


@inner
def _join(clusters: _Clusters, linkage: int, count: int, gone: int, kept: int) -> None:
    """Works out the new distances from the old (Lance and Williams 1967)."""
    triangle, starts, sizes, left = clusters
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
        elif linkage == _CENTROID:
            squares = ones * one * one + others * other * other
            squares -= ones * others * apart * apart / (ones + others)
            triangle[place] = np.sqrt(squares / (ones + others)) if squares > 0 else 0.0
        else:
            share = 1 / (ones + others + thirds)
            squares = (thirds + ones) * share * one * one + (
                thirds + others
            ) * share * other * other
            triangle[place] = np.sqrt(squares - thirds * share * apart * apart)
    sizes[kept] += ones


@kernel
def _merge_by_chain(
    clusters: _Clusters,
    linkage: int,
    count: int,
    chain: Array,
    depth: int,
    ends: Array,
    heights: Array,
) -> int:
    """Fills `ends` and `heights`, from `count` clusters. Returns the chain's new depth."""
    left = clusters.left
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


@kernel
def _merge_by_bounds(
    clusters: _Clusters, count: int, bounds: Array, ends: Array, heights: Array
) -> None:
    """Fills `ends` and `heights`, from `count` clusters. A bound is made exact once it is least."""
    triangle, starts, _, left = clusters
    for step in range(len(heights)):
        while True:
            first, bound = 0, np.inf
            for at in range(count - step - 1):
                if bounds[left[at]] < bound:
                    first, bound = at, bounds[left[at]]
            gone, kept = left[first], left[first + 1]
            bounds[gone] = np.inf
            for at in range(first + 1, count - step):
                if triangle[starts[gone] + left[at]] < bounds[gone]:
                    kept, bounds[gone] = left[at], triangle[starts[gone] + left[at]]
            if bounds[gone] <= bound:
                break
        ends[step, 0], ends[step, 1], heights[step] = gone, kept, bounds[gone]
        _join(clusters, _CENTROID, count - step, gone, kept)
        bounds[kept] = np.inf
        for at in range(count - step - 1):
            earlier = left[at] if left[at] < kept else kept
            if left[at] != kept and triangle[_place(starts, left[at], kept)] < bounds[earlier]:
                bounds[earlier] = triangle[_place(starts, left[at], kept)]
