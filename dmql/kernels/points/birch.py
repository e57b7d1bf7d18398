"""BIRCH's tree of subclusters (Zhang, Ramakrishnan and Livny 1996).

An entry keeps its count, mean and squared error. Sums of squares would lose their digits far from
the origin.
"""

from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.workers import Units, check_stop, slices

_BRANCHES = 50
_ROOM = 56
"""For one entry too many, in whole vectors."""
_CELLS_A_CALL = 1 << 17
_ROOT, _NODES = range(2)
_NO_CHILD = 0


class _Tree(NamedTuple):
    """By node and then entry."""

    sizes: Array
    counts: Array
    errors: Array  # Those of leaves' entries alone are kept up.
    children: Array  # Counted from 1.
    means: Array  # [node, dimension, entry]


def subclusters(points: Array, radius: float) -> Array:
    """Their means. In each, the root of the mean squared distance to it is within the radius."""
    width, size = points.shape
    shapes = [(), (_ROOM,), (_ROOM,), (_ROOM,), (width, _ROOM)]
    kinds = [np.int64, np.float64, np.float64, np.int64, np.float64]
    tree = _Tree(*(np.zeros((8, *own), kind) for own, kind in zip(shapes, kinds, strict=True)))
    state, point, distances = np.array([0, 1]), np.empty(width), np.empty((2, _ROOM))
    for piece in Units(slices(size, 1 + _CELLS_A_CALL // width)):
        row = piece.start
        while row < piece.stop:
            check_stop()
            path = np.empty((len(tree.sizes), 2), np.int64)  # Nodes, each with the entry taken.
            row = _insert(tree, state, points, row, piece.stop, radius**2, path, point, distances)
            if row < piece.stop:
                tree = _Tree(*(np.concatenate([own, np.zeros_like(own)]) for own in tree))
    is_kept = (np.arange(_ROOM) < tree.sizes[:, None]) & (tree.children == _NO_CHILD)
    return np.ascontiguousarray(tree.means.transpose(1, 0, 2)[:, is_kept])


@kernel
def _insert(
    tree: _Tree,
    state: Array,
    points: Array,
    begin: int,
    end: int,
    most_error: float,
    path: Array,
    point: Array,
    distances: Array,
) -> int:
    """Returns the next row, which is before the end if the tree needs more room."""
    for row in range(begin, end):
        for line in range(len(point)):
            point[line] = points[line, row]
        node, depth = state[_ROOT], 0
        while True:
            entry = _nearest(tree, node, point, distances[0])
            path[depth, 0], path[depth, 1] = node, entry
            if tree.children[node, entry] == _NO_CHILD:
                break
            node, depth = tree.children[node, entry] - 1, depth + 1
        if state[_NODES] + depth + 2 > len(tree.sizes):
            return row
        count = tree.counts[node, entry]
        error = tree.errors[node, entry] + distances[0, entry] * count / (count + 1)
        if not count or error > most_error * (count + 1):
            entry, error = tree.sizes[node], 0.0
            path[depth, 1], tree.counts[node, entry] = entry, 0
            tree.sizes[node] += 1
        tree.errors[node, entry] = error
        for level in range(depth + 1):
            _add(tree, path[level, 0], path[level, 1], point, 1.0)
        while depth >= 0 and tree.sizes[path[depth, 0]] > _BRANCHES:
            node, sibling = path[depth, 0], state[_NODES]
            _split(tree, node, sibling, distances)
            state[_NODES] += 1 if depth else 2
            parent, entry = (path[depth - 1, 0], path[depth - 1, 1]) if depth else (sibling + 1, 0)
            if not depth:
                state[_ROOT], tree.sizes[parent] = parent, 1
            _sum_up(tree, parent, entry, node)
            _sum_up(tree, parent, tree.sizes[parent], sibling)
            tree.sizes[parent] += 1
            depth -= 1
    return end


@inner
def _measure(tree: _Tree, node: int, point: Array, distances: Array) -> None:
    for entry in range(_ROOM):
        distances[entry] = 0
    for line in range(len(point)):
        means, value = tree.means[node, line], point[line]
        for entry in range(_ROOM):
            distances[entry] += (means[entry] - value) ** 2


@inner
def _nearest(tree: _Tree, node: int, point: Array, distances: Array) -> int:
    _measure(tree, node, point, distances)
    found, least = 0, distances[0]
    for entry in range(tree.sizes[node]):
        if distances[entry] < least:
            found, least = entry, distances[entry]
    return found


@inner
def _add(tree: _Tree, node: int, entry: int, mean: Array, count: float) -> None:
    share = count / (tree.counts[node, entry] + count)
    tree.counts[node, entry] += count
    for line in range(len(mean)):
        old = tree.means[node, line, entry] if share < 1 else 0.0
        tree.means[node, line, entry] = old + (mean[line] - old) * share


@inner
def _sum_up(tree: _Tree, parent: int, entry: int, child: int) -> None:
    tree.counts[parent, entry], tree.children[parent, entry] = 0, child + 1
    for own in range(tree.sizes[child]):
        _add(tree, parent, entry, tree.means[child, :, own], tree.counts[child, own])


@inner
def _split(tree: _Tree, node: int, sibling: int, distances: Array) -> None:
    """Each entry goes with the nearer of the two that are farthest apart."""
    size, first, second, widest = tree.sizes[node], 0, 1, 0.0
    for one in range(size):
        _measure(tree, node, tree.means[node, :, one], distances[0])
        for other in range(size):
            if distances[0, other] > widest:
                first, second, widest = one, other, distances[0, other]
    for side in range(2):
        _measure(tree, node, tree.means[node, :, second if side else first], distances[side])
    tree.sizes[node] = 0
    for entry in range(size):
        to_first, to_second = distances[0, entry], distances[1, entry]
        is_nearer = to_first < to_second if to_first != to_second else entry % 2 == 0
        # Whatever the distances, neither side may take all the entries.
        home = node if entry == first or (is_nearer and entry != second) else sibling
        place = tree.sizes[home]
        tree.sizes[home] += 1
        tree.counts[home, place] = tree.counts[node, entry]
        tree.errors[home, place] = tree.errors[node, entry]
        tree.children[home, place] = tree.children[node, entry]
        for line in range(tree.means.shape[1]):
            tree.means[home, line, place] = tree.means[node, line, entry]
