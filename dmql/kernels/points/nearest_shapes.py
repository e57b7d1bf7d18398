"""The shapes nearest to points. The 32 points of a leaf descend the shapes' tree together."""

import numpy as np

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
from dmql.kernels.points.boxes import Boxes, between_boxes
from dmql.kernels.points.kdtree import LEAF, STACK_ROOM, Tree, is_leaf, to_box, to_point
from dmql.kernels.points.neighbours import (
    EFFORT_PER_CALL,
    Neighbours,
    clear_heaps,
    drain_heaps,
    is_worse,
    may_gain,
    nearer_child,
    over_leaves,
    replace_worst,
    squared_radius,
)
from dmql.kernels.points.outlines import Edges, Spots, to_shape

_BOUNDS, _GAPS = range(2)
_EFFORT_OF_A_RUN = 4


def nearest_shapes(
    boxes: Boxes, edges: Edges, queries: Tree, spots: Spots, k: int, radius: float
) -> Neighbours:
    """The k nearest within the radius. `queries` is the tree of the `spots`."""
    found, reach = Neighbours.none(len(queries.rows), k), squared_radius(radius)

    def search(leaves: Array) -> tuple[int, int]:
        heaps = Neighbours(np.empty((LEAF, k), np.int32), np.empty((LEAF, k)))
        stack, scratch = np.empty(STACK_ROOM, np.int64), np.zeros((2, LEAF))
        return _nearest(boxes, edges, queries, spots, leaves, reach, found, heaps, stack, scratch)

    over_leaves(queries, search)
    return found


@kernel
def _nearest(
    boxes: Boxes,
    edges: Edges,
    queries: Tree,
    spots: Spots,
    leaves: Array,
    reach: float,
    found: Neighbours,
    heaps: Neighbours,
    stack: Array,
    scratch: Array,
) -> tuple[int, int]:
    tree, bounds, gaps, effort = boxes.tree, scratch[_BOUNDS], scratch[_GAPS], 0
    for done in range(len(leaves)):
        if effort > EFFORT_PER_CALL:
            return done, effort
        leaf = leaves[done]
        clear_heaps(heaps, bounds, len(tree.rows), reach)
        stack[0], pending = 1, 1
        while pending:
            pending -= 1
            node, effort = stack[pending], effort + 4
            asking = may_gain(tree, node, queries, leaf, bounds, heaps.rows, False)
            if asking and not is_leaf(tree, node):
                child = nearer_child(tree, node, queries, leaf)
                stack[pending], stack[pending + 1] = child ^ 1, child
                pending += 2
            elif asking:
                # The shapes go nearest first, as each that is measured rules others out.
                apart = between_boxes(boxes, node, queries.low[leaf], queries.high[leaf])
                store_reals(gaps, 0, to_point(tree, node, queries.points, queries.starts[leaf]))
                left = tree.live[node]
                while True:
                    left &= reals_at_most(apart, fill_reals(_greatest(bounds, asking)))
                    if not left:
                        break
                    lane = _least(gaps, left)
                    left ^= bit(lane)
                    slot = tree.starts[node] + lane
                    near = to_box(queries, leaf, boxes.lows[:, slot], boxes.highs[:, slot])
                    lanes = asking & reals_at_most(near, load_reals(bounds, 0))
                    shape, rows = tree.rows[slot], queries.rows[queries.starts[leaf] :]
                    _offer(edges, shape, spots, rows, lanes, heaps, bounds)
                    runs = edges.first_runs[shape + 1] - edges.first_runs[shape]
                    effort += 4 + count_bits(lanes) * (_EFFORT_OF_A_RUN + runs // LEAF)
        drain_heaps(heaps, len(tree.rows), found, queries, leaf, False)
    return len(leaves), effort


@inner
def _offer(
    edges: Edges,
    shape: int,
    spots: Spots,
    rows: Array,
    lanes: np.uint64,
    heaps: Neighbours,
    bounds: Array,
) -> None:
    while lanes:
        lane, lanes = lowest_bit(lanes), without_lowest_bit(lanes)
        square, held = to_shape(spots, rows[lane], edges, shape), heaps.rows[lane]
        if is_worse(bounds[lane], held[0], square, shape):
            replace_worst(held, heaps.distances[lane], len(held), shape, square)
            bounds[lane] = heaps.distances[lane, 0]


@inner
def _greatest(values: Array, lanes: np.uint64) -> float:
    most = 0.0
    while lanes:
        most = max(most, values[lowest_bit(lanes)])
        lanes &= ~reals_at_most(load_reals(values, 0), fill_reals(most))
    return most


@inner
def _least(values: Array, lanes: np.uint64) -> int:
    """The lane that has it."""
    lane = 0
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= ~reals_at_most(fill_reals(values[lane]), load_reals(values, 0))
    return lane
