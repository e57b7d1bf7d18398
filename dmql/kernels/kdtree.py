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
from dmql.kernels.workers import even_slices, parallel_map, slices

LEAF = REALS
STACK_ROOM = 128
"""A search keeps at most one node waiting for each level of the trees that it descends."""

_PROBES = 16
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
    lines, rows = memory.empty((width, leaves * LEAF), np.float64), np.arange(size, dtype=np.int32)
    lines[:, :size], lines[:, size:] = points, 0
    values, swaps = memory.empty(size, np.float64), memory.empty(size, np.int32)

    def split(nodes: slice) -> None:
        _split(lines, rows, starts, ends, nodes.start, nodes.stop, values, swaps)

    for level in levels(leaves):
        parallel_map(split, pieces(level, points.size // _VALUES_PER_CALL))
    return _bounded(lines, rows, starts, np.ones(size, np.bool_))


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
def to_point(tree: Tree, leaf: int, others: Array, slot: int) -> Reals:
    """The squared distances from a leaf's points to a point of other lines."""
    total, start = fill_reals(0.0), tree.starts[leaf]
    for line in range(len(others)):
        gap = load_reals(tree.points[line], start) - fill_reals(others[line, np.uint64(slot)])
        total = total + gap * gap
    return total


@inner
def to_box(tree: Tree, leaf: int, low: Array, high: Array) -> Reals:
    """The squared distances from a leaf's points to a box.

    With the corners exchanged, they are those to the box's farthest corner.
    """
    total, start = fill_reals(0.0), tree.starts[leaf]
    for line in range(len(low)):
        values = load_reals(tree.points[line], start)
        gap = greater_reals(fill_reals(low[line]) - values, values - fill_reals(high[line]))
        gap = greater_reals(gap, fill_reals(0.0))
        total = total + gap * gap
    return total


@kernel
def _split(
    lines: Array,
    rows: Array,
    starts: Array,
    ends: Array,
    first: int,
    last: int,
    values: Array,
    swaps: Array,
) -> None:
    for node in range(first, last):
        begin, end, cut = starts[node], ends[node], starts[2 * node + 1] - starts[node]
        line = lines[_most_spread(lines, begin, end), begin:end]
        pivot = _select(line, values[begin:end], cut)
        places = swaps[begin:end]
        count = _misplaced(line, cut, pivot, places)
        for other in range(len(lines)):
            _exchange(lines[other, begin:end], places[:count], places[cut:])
        _exchange(rows[begin:end], places[:count], places[cut:])


@inner
def _most_spread(lines: Array, begin: int, end: int) -> int:
    """Judged by a few points or, where those are all alike, by all."""
    for step in ((end - begin) // _PROBES, 1):
        best, widest = 0, 0.0
        for line in range(len(lines)):
            origin, total, squares, count = lines[line, begin], 0.0, 0.0, 0
            for slot in range(begin, end, step):
                gap = lines[line, np.uint64(slot)] - origin
                total, squares, count = total + gap, squares + gap * gap, count + 1
            if squares - total * total / count > widest:
                best, widest = line, squares - total * total / count
        if widest > 0:
            break
    return best


@inner
def _select(line: Array, values: Array, rank: int) -> float:
    """The value of a rank: a quickselect whose passes have no branch to mispredict."""
    for at in range(len(line)):
        values[at] = line[at]
    state = np.uint64(len(line))
    while True:
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        pivot = values[((state >> np.uint64(32)) * np.uint64(len(values))) >> np.uint64(32)]
        below = above = 0
        for at in range(len(values)):
            below += values[at] < pivot
            above += values[at] > pivot
        if below <= rank < len(values) - above:
            return float(pivot)
        sign = 1.0 if rank < below else -1.0
        rank -= 0 if rank < below else len(values) - above
        kept = np.uint64(0)
        for at in range(len(values)):
            value = values[at]
            values[kept] = value
            kept += np.uint64(sign * value < sign * pivot)
        values = values[: np.int64(kept)]


@inner
def _misplaced(line: Array, cut: int, pivot: float, places: Array) -> int:
    """Lists equally many places on each side of the cut, whose exchange parts the line there."""
    before, after = line[:cut], line[cut:]
    left, right = np.uint64(0), np.uint64(cut)
    for at in range(len(before)):
        places[left] = at
        left += np.uint64(before[at] > pivot)
    for at in range(len(after)):
        places[right] = cut + at
        right += np.uint64(after[at] < pivot)
    # The side with fewer strays gives up points that lie on the pivot.
    surplus = np.int64(left) - (np.int64(right) - cut)
    at, place = (cut, np.int64(right)) if surplus > 0 else (0, np.int64(left))
    stop = place + abs(surplus)
    while place < stop:
        places[np.uint64(place)] = at
        place += line[np.uint64(at)] == pivot
        at += 1
    return int(np.int64(left) if surplus > 0 else stop)


@inner
def _exchange(values: Array, left: Array, right: Array) -> None:
    for at in range(len(left)):
        one, other = np.uint32(left[at]), np.uint32(right[at])
        values[one], values[other] = values[other], values[one]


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
