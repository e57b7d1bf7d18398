"""A balanced k-d tree whose leaves hold 32 points, which kernels measure all at once.

Node 1 is the root, node n has the children 2n and 2n + 1, and the upper half of the nodes are the
leaves. A point's *slot* is its place in the tree's order.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.machine import (
    REALS,
    Reals,
    bit,
    fill_reals,
    greater_reals,
    load_reals,
    lowest_bit,
    without_lowest_bit,
)
from dmql.kernels.points.kdtree_splits import flags_and_key, split_nodes
from dmql.kernels.workers import even_slices, parallel_map, slices

LEAF = REALS
STACK_ROOM = 128
"""A search keeps at most one node waiting for each level of the trees that it descends."""

_VALUES_PER_CALL = 1 << 18


class Tree(NamedTuple):
    points: Array
    """(width, slots), padded to whole leaves."""
    rows: Array
    """By slot, the row that the point came from."""
    starts: Array
    """By node, its first slot."""
    live: Array
    """By node, for a leaf, a bit for each slot that counts."""
    sizes: Array
    """By node, how many of its points count."""
    first_rows: Array
    low: Array
    high: Array


def build(points: Array) -> Tree:
    """The tree over a (width, rows) array of finite numbers."""
    width, size = points.shape
    leaves = max(1, -(-size // LEAF))
    starts, ends = _ranges(leaves, size)
    is_flag, key = flags_and_key(points)
    lines = memory.empty((width + len(key), leaves * LEAF), np.float64)
    lines[:width, :size], lines[width:, :size], lines[:, size:] = points, key, 0
    rows = np.arange(size, dtype=np.int32)
    values, swaps = memory.empty(size, np.float64), memory.empty(size, np.int32)

    def split(nodes: slice) -> None:
        split_nodes(lines, is_flag, rows, starts, ends, nodes.start, nodes.stop, values, swaps)

    for level in levels(leaves):
        parallel_map(split, pieces(level, points.size // _VALUES_PER_CALL))
    return _bounded(lines[:width], rows, starts, np.ones(size, np.bool_))


def restricted(tree: Tree, kept: Array) -> Tree:
    """The same tree, in which only some rows count."""
    return _bounded(tree.points, tree.rows, tree.starts, kept[tree.rows])


def levels(leaves: int) -> Iterator[range]:
    """The inner nodes at each depth, from the root down."""
    for depth in range((leaves - 1).bit_length()):
        yield range(1 << depth, min(2 << depth, leaves))


def pieces(nodes: range, count: int) -> list[slice]:
    cuts = even_slices(len(nodes), max(1, min(count, len(nodes))))
    return [slice(nodes.start + cut.start, nodes.start + cut.stop) for cut in cuts]


def _ranges(leaves: int, size: int) -> tuple[Array, Array]:
    lengths, starts = np.full(2 * leaves, LEAF), np.zeros(2 * leaves, np.int64)
    inner_nodes = [np.arange(level.start, level.stop) for level in levels(leaves)]
    for nodes in reversed(inner_nodes):
        lengths[nodes] = lengths[2 * nodes] + lengths[2 * nodes + 1]
    for nodes in inner_nodes:
        starts[2 * nodes], starts[2 * nodes + 1] = starts[nodes], starts[nodes] + lengths[2 * nodes]
    return starts, np.minimum(starts + lengths, size)


def _bounded(lines: Array, rows: Array, starts: Array, kept: Array) -> Tree:
    nodes, leaves = len(starts), len(starts) // 2
    live, sizes = np.zeros(nodes, np.uint64), np.zeros(nodes, np.int64)
    low, high = (memory.empty((nodes, len(lines)), np.float64) for _ in range(2))
    tree = Tree(lines, rows, starts, live, sizes, np.empty(nodes, np.int32), low, high)
    parallel_map(
        lambda piece: _bound_leaves(tree, kept, leaves + piece.start, leaves + piece.stop),
        slices(leaves, 1 + _VALUES_PER_CALL // (LEAF * len(lines))),
    )
    _bound_inner_nodes(tree)
    return tree


@inner
def is_leaf(tree: Tree, node: int) -> bool:
    return 2 * node >= len(tree.starts)


@inner
def to_point(tree: Tree, leaf: int, others: Array, slot: int, is_manhattan: bool = False) -> Reals:
    """The squared (or Manhattan) distances from a leaf's points to a point of other lines."""
    total, start = fill_reals(0.0), tree.starts[leaf]
    for line in range(len(others)):
        gap = load_reals(tree.points[line], start) - fill_reals(others[line, np.uint64(slot)])
        total = total + (greater_reals(gap, fill_reals(0.0) - gap) if is_manhattan else gap * gap)
    return total


@inner
def to_box(tree: Tree, leaf: int, low: Array, high: Array, is_manhattan: bool = False) -> Reals:
    """The squared (or Manhattan) distances from a leaf's points to a box.

    With the corners exchanged, they are those to the box's farthest corner.
    """
    total, start = fill_reals(0.0), tree.starts[leaf]
    for line in range(len(low)):
        values = load_reals(tree.points[line], start)
        gap = greater_reals(fill_reals(low[line]) - values, values - fill_reals(high[line]))
        gap = greater_reals(gap, fill_reals(0.0))
        total = total + (gap if is_manhattan else gap * gap)
    return total


@kernel
def _bound_leaves(tree: Tree, kept: Array, first: int, last: int) -> None:
    for leaf in range(first, last):
        start = tree.starts[leaf]
        flags, rows = kept[start : start + LEAF], tree.rows[start : start + LEAF]
        live, size, first_row = np.uint64(0), 0, len(tree.rows)
        for lane in range(len(flags)):
            if flags[lane]:
                live, size = live | bit(lane), size + 1
                first_row = rows[lane] if rows[lane] < first_row else first_row
        tree.live[leaf], tree.sizes[leaf], tree.first_rows[leaf] = live, size, first_row
        for line in range(len(tree.points)):
            low, high, lanes = np.inf, -np.inf, live
            while lanes:
                value = tree.points[line, np.uint64(start + lowest_bit(lanes))]
                low, high = value if value < low else low, value if value > high else high
                lanes = without_lowest_bit(lanes)
            tree.low[leaf, line], tree.high[leaf, line] = low, high


@kernel
def _bound_inner_nodes(tree: Tree) -> None:
    for node in range(len(tree.starts) // 2 - 1, 0, -1):
        left, right = 2 * node, 2 * node + 1
        tree.sizes[node] = tree.sizes[left] + tree.sizes[right]
        tree.first_rows[node] = np.minimum(tree.first_rows[left], tree.first_rows[right])
        for line in range(len(tree.points)):
            tree.low[node, line] = np.minimum(tree.low[left, line], tree.low[right, line])
            tree.high[node, line] = np.maximum(tree.high[left, line], tree.high[right, line])
