"""A k-d tree of bounding boxes, and the pairs of boxes that lie near each other."""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.machine import (
    Reals,
    count_bits,
    fill_reals,
    greater_reals,
    load_reals,
    lowest_bit,
    reals_at_most,
    without_lowest_bit,
)
from dmql.kernels.points import kdtree
from dmql.kernels.points.kdtree import LEAF, STACK_ROOM, Tree, is_leaf
from dmql.kernels.points.neighbours import EFFORT_PER_CALL, TooSlowError, over_leaves


class Boxes(NamedTuple):
    tree: Tree
    """It is split by the boxes' centres, but its nodes hold the whole boxes."""
    lows: Array
    """By dimension and then slot, as the tree's points are."""
    highs: Array

    @staticmethod
    def of(lows: Array, highs: Array) -> "Boxes":
        """From the corners, by dimension and then row."""
        tree = kdtree.build((lows + highs) / 2)
        lows, highs, every = _by_slot(tree, lows), _by_slot(tree, highs), tree.rows >= 0
        below = kdtree.restricted(tree._replace(points=lows), every)
        above = kdtree.restricted(tree._replace(points=highs), every)
        return Boxes(tree._replace(low=below.low, high=above.high), lows, highs)

    @staticmethod
    def of_points(tree: Tree) -> "Boxes":
        return Boxes(tree, tree.points, tree.points)


def near_pairs(boxes: Boxes, queries: Boxes, reach: Array, most: int) -> tuple[Array, Array]:
    """The rows of queries, and of the boxes within reach (each one's, or one for all).

    They are counted first, and more than `most` are refused.
    """
    limits = memory.empty(queries.lows.shape[1], np.float64)
    limits[:] = np.square(_by_slot(queries.tree, reach[None])[0] if reach.ndim else reach)
    places, total = np.zeros(len(queries.tree.live), np.int64), 0
    pairs = np.empty((2, 0), np.int64)

    def search(leaves: Array) -> tuple[int, int]:
        stack = np.empty(STACK_ROOM, np.int64)
        return _list_pairs(boxes, queries, leaves, limits, places, pairs, stack)

    def count(leaves: Array) -> tuple[int, int]:
        nonlocal total
        done, effort = search(leaves)
        total += int(places[leaves[:done]].sum())
        if total > most:
            raise TooSlowError
        return done, effort

    over_leaves(queries.tree, count)
    pairs = memory.empty((2, int(places.sum())), np.int64)
    places = np.cumsum(places) - places
    over_leaves(queries.tree, search)
    return pairs[0], pairs[1]


def _by_slot(tree: Tree, lines: Array) -> Array:
    return lines.take(np.resize(tree.rows, tree.points.shape[1]), axis=1)


@inner
def between_boxes(boxes: Boxes, leaf: int, low: Array, high: Array) -> Reals:
    """The squared distances from a leaf's boxes to another."""
    total, start = fill_reals(0.0), boxes.tree.starts[leaf]
    for line in range(len(low)):
        below = fill_reals(low[line]) - load_reals(boxes.highs[line], start)
        above = load_reals(boxes.lows[line], start) - fill_reals(high[line])
        gap = greater_reals(greater_reals(below, above), fill_reals(0.0))
        total = total + gap * gap
    return total


@kernel
def _list_pairs(
    boxes: Boxes,
    queries: Boxes,
    leaves: Array,
    limits: Array,
    places: Array,
    pairs: Array,
    stack: Array,
) -> tuple[int, int]:
    """Moves each leaf's place on past its pairs, and writes them there if there is room."""
    tree, effort = boxes.tree, 0
    for done in range(len(leaves)):
        if effort > EFFORT_PER_CALL:
            return done, effort
        leaf = leaves[done]
        start, place = queries.tree.starts[leaf], places[leaf]
        limit, live = load_reals(limits, start), queries.tree.live[leaf]
        stack[0], pending = 1, 1
        while pending:
            pending -= 1
            node, effort = stack[pending], effort + 4
            gaps = between_boxes(queries, leaf, tree.low[node], tree.high[node])
            if not live & reals_at_most(gaps, limit):
                continue
            if not is_leaf(tree, node):
                stack[pending], stack[pending + 1] = 2 * node, 2 * node + 1
                pending += 2
                continue
            effort += 4 * LEAF
            for slot in range(tree.starts[node], tree.starts[node] + tree.sizes[node]):
                gaps = between_boxes(queries, leaf, boxes.lows[:, slot], boxes.highs[:, slot])
                lanes = live & reals_at_most(gaps, limit)
                while lanes and pairs.size:
                    pairs[0, place] = queries.tree.rows[start + lowest_bit(lanes)]
                    pairs[1, place] = tree.rows[slot]
                    place, lanes = place + 1, without_lowest_bit(lanes)
                place += count_bits(lanes)
        places[leaf] = place
    return len(leaves), effort
