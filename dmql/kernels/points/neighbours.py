"""Exact neighbour searches. The 32 queries of one leaf descend the other tree together."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.machine import (
    bit,
    count_bits,
    fill_reals,
    load_reals,
    lowest_bit,
    reals_at_most,
    store_reals,
    without_lowest_bit,
)
from dmql.kernels.points.kdtree import LEAF, STACK_ROOM, Tree, is_leaf, to_box, to_point
from dmql.kernels.workers import check_stop, parallel_map, slices

MOST_EFFORT = 2 * 10**10
"""In coordinates measured against a whole leaf; a minute or two of one core."""
EFFORT_PER_CALL = 1 << 22

_PROBED_LEAVES, _LEAVES_PER_TASK = 16, 64
_BOUNDS, _MEASURED = range(2)


class TooSlowError(Exception):
    """The points have too many dimensions for a tree to spare enough of the comparisons."""


class Neighbours(NamedTuple):
    """For each query, nearest first, and lower rows first among ties."""

    rows: Array
    """-1 where there are too few."""
    distances: Array

    @staticmethod
    def none(queries: int, k: int) -> "Neighbours":
        rows, distances = (memory.empty((queries, k), kind) for kind in (np.int32, np.float64))
        rows.fill(-1)
        distances.fill(np.inf)
        return Neighbours(rows, distances)


def squared_radius(radius: float) -> float:
    """A little more, so that 0.3 lies within 0.1 of 0.4 although their doubles do not."""
    return radius * radius * (1 + 1e-11)


def count_within(tree: Tree, queries: Tree, radius: float, enough: int) -> Array:
    """How many points lie within the radius of each query. Counting may stop at `enough`."""
    counts, reach = memory.zeros(len(queries.rows), np.int64), squared_radius(radius)

    def search(leaves: Array) -> tuple[int, int]:
        stack, tallies = np.empty((STACK_ROOM, 2), np.int64), np.empty(LEAF, np.int64)
        return _count(tree, queries, leaves, reach, enough, counts, stack, tallies)

    over_leaves(queries, search)
    return counts


def nearest(
    tree: Tree, queries: Tree, k: int, radius: float = math.inf, *, is_manhattan: bool = False
) -> Neighbours:
    """The k nearest points within the radius. Queries that do not count find none."""
    found = Neighbours.none(len(queries.rows), k)
    reach = radius if is_manhattan else squared_radius(radius)

    def search(leaves: Array) -> tuple[int, int]:
        heaps = Neighbours(np.empty((LEAF, k), np.int32), np.empty((LEAF, k)))
        stack, lanes = np.empty(STACK_ROOM, np.int64), np.zeros((2, LEAF))
        return _nearest(tree, queries, leaves, reach, is_manhattan, found, heaps, stack, lanes)

    over_leaves(queries, search)
    return found


def over_leaves(queries: Tree, search: Callable[[Array], tuple[int, int]]) -> None:
    """`search` does some of the leaves that it is given, and says how many and with what effort."""

    def finish(leaves: Array) -> int:
        total = 0
        while len(leaves):
            check_stop()
            done, effort = search(leaves)
            leaves, total = leaves[done:], total + effort
        return total

    def probe(leaf: Array) -> None:
        efforts.append(finish(leaf))
        if sum(efforts) * len(leaves) > MOST_EFFORT * _PROBED_LEAVES:
            raise TooSlowError

    leaves = np.flatnonzero(queries.live)
    efforts: list[int] = []
    if len(leaves) > _LEAVES_PER_TASK:
        probes = np.linspace(0, len(leaves) - 1, _PROBED_LEAVES).astype(np.int64)
        parallel_map(probe, list(leaves[probes, None]))
        leaves = np.delete(leaves, probes)
    parallel_map(finish, [leaves[piece] for piece in slices(len(leaves), _LEAVES_PER_TASK)])


@inner
def nearer_child(tree: Tree, node: int, queries: Tree, leaf: int) -> int:
    left = right = 0.0
    for line in range(len(tree.points)):
        middle = (queries.low[leaf, line] + queries.high[leaf, line]) / 2
        left += _gap(middle, tree.low[2 * node, line], tree.high[2 * node, line]) ** 2
        right += _gap(middle, tree.low[2 * node + 1, line], tree.high[2 * node + 1, line]) ** 2
    if left == right:
        return int(2 * node + (tree.first_rows[2 * node + 1] < tree.first_rows[2 * node]))
    return 2 * node + (right < left)


@inner
def _gap(value: float, low: float, high: float) -> float:
    gap = low - value if low - value > value - high else value - high
    return gap if gap > 0 else 0.0


@kernel
def _count(
    tree: Tree,
    queries: Tree,
    leaves: Array,
    reach: float,
    enough: int,
    counts: Array,
    stack: Array,
    tallies: Array,
) -> tuple[int, int]:
    effort, limit = 0, fill_reals(reach)
    for done in range(len(leaves)):
        if effort * len(tree.points) > EFFORT_PER_CALL:
            return done, effort * len(tree.points)
        leaf = leaves[done]
        start, undecided = queries.starts[leaf], queries.live[leaf]
        for lane in range(LEAF):
            tallies[lane] = 0
        stack[0, 0], stack[0, 1], pending = 1, undecided, 1
        while pending and undecided:
            pending -= 1
            node, lanes = stack[pending, 0], np.uint64(stack[pending, 1]) & undecided
            if not (lanes and tree.sizes[node]):
                continue
            low, high = tree.low[node], tree.high[node]
            lanes &= reals_at_most(to_box(queries, leaf, low, high), limit)
            effort += 4
            if not lanes:
                continue
            covering = lanes & reals_at_most(to_box(queries, leaf, high, low), limit)
            settled = lanes if is_leaf(tree, node) else covering
            if lanes != settled:
                child = nearer_child(tree, node, queries, leaf)
                stack[pending, 0], stack[pending + 1, 0] = child ^ 1, child
                stack[pending, 1] = stack[pending + 1, 1] = lanes ^ settled
                pending += 2
            effort += count_bits(settled)
            while settled:
                lane, settled = lowest_bit(settled), without_lowest_bit(settled)
                if covering & bit(lane):
                    tallies[lane] += tree.sizes[node]
                else:
                    near = reals_at_most(to_point(tree, node, queries.points, start + lane), limit)
                    tallies[lane] += count_bits(near & tree.live[node])
                undecided ^= bit(lane) * np.uint64(tallies[lane] >= enough)
        rows = queries.rows[start : start + LEAF]
        for lane in range(len(rows)):
            counts[rows[lane]] = tallies[lane]
    return len(leaves), effort * len(tree.points)


@kernel
def _nearest(
    tree: Tree,
    queries: Tree,
    leaves: Array,
    reach: float,
    is_manhattan: bool,
    found: Neighbours,
    heaps: Neighbours,
    stack: Array,
    scratch: Array,
) -> tuple[int, int]:
    effort, absent = 0, len(tree.rows)
    for done in range(len(leaves)):
        if effort * len(tree.points) > EFFORT_PER_CALL:
            return done, effort * len(tree.points)
        leaf = leaves[done]
        start = queries.starts[leaf]
        clear_heaps(heaps, scratch[_BOUNDS], absent, reach)
        stack[0], pending = 1, 1
        while pending:
            pending -= 1
            node = stack[pending]
            lanes = may_gain(tree, node, queries, leaf, scratch[_BOUNDS], heaps.rows, is_manhattan)
            effort += 4
            if lanes and not is_leaf(tree, node):
                child = nearer_child(tree, node, queries, leaf)
                stack[pending], stack[pending + 1] = child ^ 1, child
                pending += 2
                continue
            effort += count_bits(lanes)
            while lanes:
                lane, lanes = lowest_bit(lanes), without_lowest_bit(lanes)
                measured = to_point(tree, node, queries.points, start + lane, is_manhattan)
                near = reals_at_most(measured, fill_reals(scratch[_BOUNDS, lane])) & tree.live[node]
                if near:
                    store_reals(scratch[_MEASURED], 0, measured)
                    rows, distances = heaps.rows[lane], heaps.distances[lane]
                    _offer(
                        rows, distances, near, tree.rows[tree.starts[node] :], scratch[_MEASURED]
                    )
                    scratch[_BOUNDS, lane] = distances[0]
        drain_heaps(heaps, absent, found, queries, leaf, is_manhattan)
    return len(leaves), effort * len(tree.points)


@inner
def may_gain(
    tree: Tree, node: int, queries: Tree, leaf: int, bounds: Array, rows: Array, is_manhattan: bool
) -> np.uint64:
    """The queries for which a node may hold a better neighbour than their worst."""
    if not tree.sizes[node]:
        return np.uint64(0)
    gaps = to_box(queries, leaf, tree.low[node], tree.high[node], is_manhattan)
    worst = load_reals(bounds, 0)
    lanes = reals_at_most(gaps, worst) & queries.live[leaf]
    tied = lanes & reals_at_most(worst, gaps)
    while tied:  # Without this, every copy of a repeated point would visit every other.
        lane, tied = lowest_bit(tied), without_lowest_bit(tied)
        if tree.first_rows[node] >= rows[lane, 0]:
            lanes ^= bit(lane)
    return np.uint64(lanes)


@inner
def _offer(rows: Array, distances: Array, near: np.uint64, offered: Array, measured: Array) -> None:
    while near:
        lane, near = lowest_bit(near), without_lowest_bit(near)
        if is_worse(distances[0], rows[0], measured[lane], offered[lane]):
            replace_worst(rows, distances, len(rows), offered[lane], measured[lane])


@inner
def is_worse(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return (distance > other_distance) | ((distance == other_distance) & (row > other_row))


@inner
def replace_worst(rows: Array, distances: Array, size: int, row: int, distance: float) -> None:
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += is_worse(distances[child + 1], rows[child + 1], distances[child], rows[child])
        if not is_worse(distances[child], rows[child], distance, row):
            break
        rows[at], distances[at], at = rows[child], distances[child], child
    rows[at], distances[at] = row, distance


@inner
def clear_heaps(heaps: Neighbours, bounds: Array, absent: int, reach: float) -> None:
    """Each query of a leaf has a heap of its nearest so far, with the worst on top."""
    for lane in range(LEAF):
        bounds[lane] = reach
        for at in range(heaps.rows.shape[1]):
            heaps.rows[lane, at], heaps.distances[lane, at] = absent, reach


@inner
def drain_heaps(
    heaps: Neighbours, absent: int, found: Neighbours, queries: Tree, leaf: int, is_manhattan: bool
) -> None:
    lanes = queries.live[leaf]
    while lanes:
        lane, lanes = lowest_bit(lanes), without_lowest_bit(lanes)
        query = queries.rows[queries.starts[leaf] + lane]
        rows, held = heaps.rows[lane], heaps.distances[lane]
        for last in range(len(rows) - 1, -1, -1):
            if rows[0] != absent:
                found.rows[query, last] = rows[0]
                found.distances[query, last] = held[0] if is_manhattan else np.sqrt(held[0])
            replace_worst(rows, held, last, rows[last], held[last])
