"""DBSCAN, in any number of dimensions, without ever listing a point's neighbours.

Core points are joined inside each leaf, and then across each inner node from the bottom up. A
node whose points are all joined is *whole*, and two whole nodes need only one link between them.
"""

import itertools
from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.machine import (
    count_bits,
    fill_reals,
    lowest_bit,
    reals_at_most,
    without_lowest_bit,
)
from dmql.kernels.points import kdtree
from dmql.kernels.points.kdtree import STACK_ROOM, Tree, is_leaf, to_box, to_point
from dmql.kernels.points.neighbours import (
    MOST_EFFORT,
    TooSlowError,
    count_within,
    nearest,
    squared_radius,
)
from dmql.kernels.union_find import root_of
from dmql.kernels.workers import check_stop, parallel_map

NOISE = -1

_EFFORT_PER_CALL = 1 << 22
_LEAVES_PER_TASK = 1024
_SPLIT = -1


class _Forest(NamedTuple):
    parents: Array
    """By slot. A subtree's slots point only at each other until its parent node is joined."""
    groups: Array
    """By slot, a bit for each point of its leaf that it is joined to within the leaf."""
    wholes: Array
    """By node, one of its slots if it is whole, or else _SPLIT."""


def dbscan(tree: Tree, radius: float, min_points: int) -> tuple[Array, Array]:
    """Each row's cluster or NOISE, and whether it is a core point.

    A border point goes with its nearest core point, and among equals with the first.
    """
    counts = count_within(tree, tree, radius, min_points)
    is_core = counts >= min_points
    cores = kdtree.restricted(tree, is_core)
    labels = components(cores, radius)
    is_near = ~is_core & (counts > 1)
    hosts = nearest(cores, kdtree.restricted(tree, is_near), 1, radius).rows[:, 0]
    borders = np.flatnonzero(hosts >= 0)
    labels[borders] = labels[hosts[borders]]
    return labels, is_core


def components(tree: Tree, radius: float) -> Array:
    """Numbers the sets of points that steps of at most the radius connect. Other rows are NOISE."""
    slots, leaves, reach = tree.points.shape[1], len(tree.starts) // 2, squared_radius(radius)
    forest = _Forest(
        memory.empty(slots, np.int32), memory.zeros(slots, np.uint32), np.full(2 * leaves, _SPLIT)
    )
    tasks, calls = leaves * len(tree.points) // _LEAVES_PER_TASK, itertools.count()

    def join_children(nodes: slice) -> None:
        pending = nodes.stop - nodes.start
        stack = np.empty((pending + STACK_ROOM, 2), np.int64)
        stack[:pending] = np.arange(2 * nodes.start, 2 * nodes.stop).reshape(-1, 2)
        while pending := _join_pairs(tree, forest, reach, stack, pending):
            check_stop()
            if next(calls) * _EFFORT_PER_CALL > MOST_EFFORT:
                raise TooSlowError
        _mark_wholes(tree, forest, nodes.start, nodes.stop)

    parallel_map(
        lambda nodes: _join_within_leaves(tree, forest, reach, nodes.start, nodes.stop),
        kdtree.pieces(range(leaves, 2 * leaves), tasks),
    )
    for level in reversed(list(kdtree.levels(leaves))):
        parallel_map(join_children, kdtree.pieces(level, tasks))
    labels = memory.empty(len(tree.rows), np.int32)
    _number(forest, tree.rows, labels)
    return labels


@inner
def _unite(parents: Array, one: int, other: int) -> None:
    """The lowest slot stays the root."""
    one, other = root_of(parents, one), root_of(parents, other)
    parents[one if one > other else other] = other if one > other else one


@kernel
def _join_within_leaves(tree: Tree, forest: _Forest, reach: float, first: int, last: int) -> None:
    for leaf in range(first, last):
        start, free = tree.starts[leaf], tree.live[leaf]
        while free:
            leader, before = start + lowest_bit(free), free
            free = without_lowest_bit(free)
            frontier = before ^ free
            while frontier and free:
                distances = to_point(tree, leaf, tree.points, start + lowest_bit(frontier))
                reached = reals_at_most(distances, fill_reals(reach)) & free
                frontier, free = without_lowest_bit(frontier) | reached, free ^ reached
            group = members = before ^ free
            while members:
                slot, members = start + lowest_bit(members), without_lowest_bit(members)
                forest.parents[slot], forest.groups[slot] = leader, group
            if group == tree.live[leaf]:
                forest.wholes[leaf] = leader


@kernel
def _join_pairs(tree: Tree, forest: _Forest, reach: float, stack: Array, pending: int) -> int:
    """Works a stack of pairs of nodes off for a while, and returns how many are left."""
    effort = 0
    while pending and effort * len(tree.points) < _EFFORT_PER_CALL:
        pending, effort = pending - 1, effort + 1
        larger, smaller = stack[pending, 0], stack[pending, 1]
        if larger > smaller:
            larger, smaller = smaller, larger
        if not (tree.sizes[larger] and tree.sizes[smaller]):
            continue
        if _are_one(forest, larger, smaller) or _between_boxes(tree, larger, smaller) > reach:
            continue
        if is_leaf(tree, larger):
            effort += _join_leaves(tree, forest, reach, larger, smaller)
        else:
            stack[pending, 0], stack[pending + 1, 0] = 2 * larger, 2 * larger + 1
            stack[pending, 1] = stack[pending + 1, 1] = smaller
            pending += 2
    return pending


@inner
def _are_one(forest: _Forest, node: int, other: int) -> bool:
    slot, other_slot = forest.wholes[node], forest.wholes[other]
    if slot == _SPLIT or other_slot == _SPLIT:
        return False
    return root_of(forest.parents, slot) == root_of(forest.parents, other_slot)


@inner
def _between_boxes(tree: Tree, node: int, other: int) -> float:
    total = 0.0
    for line in range(len(tree.points)):
        above = tree.low[node, line] - tree.high[other, line]
        below = tree.low[other, line] - tree.high[node, line]
        gap = above if above > below else below
        total += gap * gap if gap > 0 else 0.0
    return total


@inner
def _join_leaves(tree: Tree, forest: _Forest, reach: float, leaf: int, other: int) -> int:
    start, other_start, limit = tree.starts[leaf], tree.starts[other], fill_reals(reach)
    gaps = to_box(tree, leaf, tree.low[other], tree.high[other])
    lanes = tree.live[leaf] & reals_at_most(gaps, limit)
    effort = count_bits(lanes)
    while lanes:
        slot = start + lowest_bit(lanes)
        members = lanes & np.uint64(forest.groups[slot])
        lanes ^= members
        apart = _outside(forest, tree.live[other], other_start, slot)
        while members and apart:
            distances = to_point(tree, other, tree.points, start + lowest_bit(members))
            members, reached = without_lowest_bit(members), reals_at_most(distances, limit) & apart
            while reached:
                other_slot = other_start + lowest_bit(reached)
                _unite(forest.parents, slot, other_slot)
                apart &= ~np.uint64(forest.groups[other_slot])
                reached &= apart
    return int(effort)


@inner
def _outside(forest: _Forest, lanes: np.uint64, start: int, slot: int) -> np.uint64:
    """Those of a leaf's points that are not yet joined to a slot."""
    root, apart = root_of(forest.parents, slot), np.uint64(0)
    while lanes:
        leader = start + lowest_bit(lanes)
        group = np.uint64(forest.groups[leader])
        lanes ^= group
        if root_of(forest.parents, leader) != root:
            apart |= group
    return apart


@kernel
def _mark_wholes(tree: Tree, forest: _Forest, first: int, last: int) -> None:
    for node in range(first, last):
        left, right = 2 * node, 2 * node + 1
        if not tree.sizes[left]:
            forest.wholes[node] = forest.wholes[right]
        elif not tree.sizes[right] or _are_one(forest, left, right):
            forest.wholes[node] = forest.wholes[left]


@kernel
def _number(forest: _Forest, rows: Array, labels: Array) -> None:
    """A slot's parent comes before it, so one pass turns parents into cluster numbers."""
    clusters, parents = 0, forest.parents
    for slot in range(len(rows)):
        if not forest.groups[slot]:
            parents[slot] = NOISE
        elif parents[slot] == slot:
            parents[slot], clusters = clusters, clusters + 1
        else:
            parents[slot] = parents[parents[slot]]
        labels[rows[slot]] = parents[slot]
