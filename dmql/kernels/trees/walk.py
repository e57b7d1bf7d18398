"""Follows rows down trees."""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, Record, inner, kernel
from dmql.kernels.trees.growth import end_to_end
from dmql.kernels.trees.state import LEAF, NOWHERE, Tree
from dmql.kernels.workers import parallel_map, slices

_BLOCK = 128
_STOPPED = np.uint64(2**63)
_WALKS_PER_CALL = 1 << 17


class Forest(NamedTuple):
    """Trees in one set of arrays. The node that a row ends in adds its vote to one slot."""

    nodes: Array
    routes: Array
    roots: Array
    votes: Array
    slots: Array


def voter(tree: Tree, votes: Array | float, slots: Array | int) -> Forest:
    size = len(tree.nodes)
    by_node = np.full(size, votes, np.float64), np.full(size, slots, np.int32)
    return Forest(tree.nodes, tree.routes, np.zeros(1, np.int64), *by_node)


def forest_of(voters: list[Forest]) -> Forest:
    forest = Forest(*map(end_to_end, zip(*voters, strict=True)))
    sizes = [len(tree.nodes) for tree in voters]
    forest.roots[1:] = np.cumsum(sizes[:-1])
    first_routes = np.cumsum([0, *(len(tree.routes) for tree in voters[:-1])])
    forest.nodes["first_child"] += np.repeat(forest.roots, sizes)
    forest.nodes["first_route"] += np.repeat(first_routes, sizes)
    return forest


def end_nodes(tree: Tree, values: Array) -> Array:
    """The node that each row ends in. `values` are by column, then row."""
    return _walk_all(voter(tree, tree.losses, 0), values, 0)[0]


def summed_votes(forest: Forest, values: Array, slots: int) -> Array:
    """By row, then slot."""
    return _walk_all(forest, values, slots)[1]


def _walk_all(forest: Forest, values: Array, slots: int) -> tuple[Array, Array]:
    if not _is_sound(forest, len(values), slots):
        raise ValueError("The arrays of a stored tree are damaged.")
    size = values.shape[1]
    ends, sums = memory.empty(size, np.int64), memory.zeros((size, slots), np.float64)

    def walk(rows: slice) -> None:
        _walk(forest, values, rows.start, rows.stop, ends, sums, np.empty(_BLOCK, np.uint64))

    parallel_map(walk, slices(size, max(_WALKS_PER_CALL // len(forest.roots), 8 * _BLOCK)))
    return ends, sums


@kernel
def _is_sound(forest: Forest, columns: int, slots: int) -> bool:
    """The walk trusts its indexes, and a stored model may come from anywhere."""
    size = len(forest.nodes)
    is_sound = size == len(forest.votes) == len(forest.slots)
    for tree in range(len(forest.roots)):
        is_sound &= 0 <= forest.roots[tree] < size
    for at in range(size * is_sound):
        node = forest.nodes[at]
        is_sound &= slots == 0 or 0 <= forest.slots[at] < slots
        if node.column == LEAF:
            continue
        if not 0 <= node.first_route <= node.first_route + node.routes <= len(forest.routes):
            return False
        is_sound &= 0 <= node.column < columns and node.branches >= 2
        is_sound &= at < node.first_child <= size - node.branches
        is_sound &= NOWHERE <= node.missing < node.branches
        is_sound &= NOWHERE <= node.unseen < node.branches
        for route in range(node.first_route, node.first_route + node.routes):
            is_sound &= 0 <= forest.routes[route].branch < node.branches
    return is_sound


@kernel
def _walk(
    forest: Forest, values: Array, begin: int, end: int, ends: Array, sums: Array, moving: Array
) -> None:
    """A block's rows take each step together, so that none waits for the memory of its last."""
    for tree in range(len(forest.roots)):
        root = forest.roots[tree]
        for first in range(begin, end, _BLOCK):
            size = end - first if end - first < _BLOCK else _BLOCK
            for at in range(size):
                moving[at], ends[np.uint64(first + at)] = first + at, root
            size *= forest.nodes[root].column != LEAF
            while size:
                size = _step(forest, values, moving[:size], ends)
        for row in range(begin, end if sums.shape[1] else begin):
            sums[row, forest.slots[ends[row]]] += forest.votes[ends[row]]


@inner
def _step(forest: Forest, values: Array, moving: Array, ends: Array) -> int:
    """Moves each row to a child, and keeps those that can go further."""
    for at in range(len(moving)):
        row = moving[at]
        node = forest.nodes[np.uint64(ends[row])]
        branch = branch_of(forest.routes, node, values[np.uint32(node.column), row])
        if branch == NOWHERE:
            moving[at] = _STOPPED
            continue
        ends[row] = node.first_child + branch
    size = 0  # In the loop above, each row would wait to learn where the last one is written.
    for at in range(len(moving)):
        moving[np.uint64(size)] = row = moving[at]
        if row != _STOPPED:
            size += forest.nodes[np.uint64(ends[row])].column != LEAF
    return size


@inner
def branch_of(routes: Array, node: Record, value: float) -> int:
    if np.isnan(value):
        return node.missing
    if not node.routes:
        return int(value > node.cut)
    found, span = np.int64(node.first_route), np.int64(node.routes)
    while span > 1:
        step = span >> 1
        found += step * (routes[np.uint64(found + step)].category <= value)
        span -= step
    return routes[found].branch if routes[found].category == value else node.unseen
