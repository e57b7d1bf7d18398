"""Dendrograms: building, cutting and showing them.

A dendrogram is SciPy's array of merges. Row i joins two nodes into node n + i, where the first n
nodes are the rows, and holds those two nodes, their distance and their total size.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from dmql.kernels.workers import check_stop
from dmql.planner import arrays
from dmql.planner.arrays import Array

COLUMNS = ("step", "distance", "k", "count", "first", "second", "first_step", "second_step")

_NAMED_MEMBERS = 5


def cut(merges: Array, k: int) -> Array:
    """Each row's label, from 0, once merging has left k clusters."""
    size = len(merges) + 1
    tops = np.arange(2 * size - k)
    tops[merges[: size - k, :2].astype(np.int64)] = np.arange(size, len(tops))[:, None]
    for _ in range(size.bit_length()):
        tops = tops[tops]
    return np.unique(tops[:size], return_inverse=True)[1]


def merges_along(ends: Array, lengths: Array) -> Array:
    """The dendrogram that joins along a tree's edges, in their order."""
    size = len(ends) + 1
    tops, sizes = list(range(2 * size - 1)), [1] * size
    merges = np.empty((size - 1, 4))

    def top(node: int) -> int:
        while tops[node] != node:
            tops[node] = tops[tops[node]]
            node = tops[node]
        return node

    for step, (one, other) in enumerate(ends.tolist()):
        one, other = sorted((top(one), top(other)))
        tops[one] = tops[other] = size + step
        sizes.append(sizes[one] + sizes[other])
        merges[step] = one, other, lengths[step], sizes[-1]
    return merges


def without_copies(points: Array) -> tuple[Array, Array]:
    """For points by row: the first of each that differs, and for every row which of those it is.

    Merged one at a time, copies would be slow, and rounding could part them.
    """
    _, firsts, copies = np.unique(points + 0.0, return_index=True, return_inverse=True, axis=0)
    return np.sort(firsts), firsts.argsort().argsort()[copies.ravel()]


class Agglomeration:
    """Merges the cheapest pair, for methods that work out a new cluster's costs themselves.

    A cluster has the label of its first row. An infinite cost forbids a merge.
    """

    def __init__(self, costs: Array, sizes: Array) -> None:
        np.fill_diagonal(costs, np.inf)
        self._costs, self._partners = costs, costs.argmin(axis=1)
        self.labels = np.arange(len(costs))
        self.sizes = sizes.copy()

    def __len__(self) -> int:
        return int(np.count_nonzero(self.sizes))

    def merge_down_to(self, k: int, costs_after: Callable[[int, int], Array]) -> None:
        """`costs_after` is told which cluster has just taken in which."""
        while len(self) > k:
            cost, kept, gone = self.cheapest()
            if cost == np.inf:
                return
            self.merge(kept, gone, costs_after)

    def cheapest(self) -> tuple[float, int, int]:
        """Its cost, the cluster that would be kept, and the one that would go."""
        check_stop()
        alive = np.flatnonzero(self.sizes)
        costs = self._costs[alive, self._partners[alive]]
        one = int(alive[costs.argmin()])
        return costs.min(), min(one, self._partners[one]), max(one, self._partners[one])

    def merge(self, kept: int, gone: int, costs_after: Callable[[int, int], Array]) -> None:
        self.labels[self.labels == gone] = kept
        self.sizes[kept] += self.sizes[gone]
        self.sizes[gone] = 0
        costs = np.where(self.sizes > 0, costs_after(kept, gone), np.inf)
        costs[kept] = np.inf
        self._costs[kept] = self._costs[:, kept] = costs
        self._costs[:, gone] = np.inf
        is_better = costs < self._costs[np.arange(len(costs)), self._partners]
        self._repair((self._partners == kept) | (self._partners == gone) | is_better, kept)

    def drop(self, clusters: Array) -> None:
        """Their rows get the label -1."""
        self.labels[np.isin(self.labels, clusters)] = -1
        self.sizes[clusters] = 0
        self._costs[:, clusters] = np.inf
        self._repair(np.isin(self._partners, clusters))

    def _repair(self, stale: Array, *also: int) -> None:
        stale[list(also)] = True
        rows = np.flatnonzero(stale & (self.sizes > 0))
        self._partners[rows] = self._costs[rows].argmin(axis=1)


def merge_table(merges: Array, names: list[str]) -> pa.Table:
    """A row for each merge. Each side is named by its first members and the step that made it."""
    size, sides = len(names), merges[:, :2].astype(np.int64)
    members, sizes = [[row] for row in range(size)], [1] * size + merges[:, 3].astype(int).tolist()
    for pair in sides:
        if members[pair[0]] > members[pair[1]]:
            pair[:] = pair[::-1].copy()
        members.append(sorted(members[pair[0]] + members[pair[1]])[:_NAMED_MEMBERS])

    def named(node: int) -> str:
        more = sizes[node] - len(members[node])
        return ", ".join(names[row] for row in members[node]) + f" and {more:,} more" * (more > 0)

    steps = np.arange(1, size)
    columns = [
        *map(arrays.to_arrow, (steps, merges[:, 2], size - steps, merges[:, 3].astype(np.int64))),
        *(arrays.strings(list(map(named, side))) for side in sides.T.tolist()),
        *(arrays.to_arrow(side - size + 1, nulls=side < size) for side in sides.T),
    ]
    return pa.Table.from_arrays(columns, COLUMNS)
