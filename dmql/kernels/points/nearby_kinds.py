"""Which kinds of point lie within a radius. One find of a kind is enough, so no pair is listed."""

import numpy as np

from dmql.kernels.jit import Array, kernel
from dmql.kernels.machine import bit, fill_reals, lowest_bit, reals_at_most, without_lowest_bit
from dmql.kernels.points.kdtree import STACK_ROOM, Tree, is_leaf, levels, to_box, to_point
from dmql.kernels.points.neighbours import squared_radius
from dmql.kernels.workers import parallel_map, slices

MOST_KINDS = 64

_LEAVES_A_CALL = 512


def nearby_kinds(tree: Tree, kinds: Array, queries: Tree, selves: Array, radius: float) -> Array:
    """For each query, a bit for each kind. `selves` has each query's own row in the tree, or -1."""
    by_slot = kinds[tree.rows].astype(np.int64)
    own_slots = np.full(len(kinds) + 1, -1)
    own_slots[selves[queries.rows]] = np.arange(len(selves))
    own_slots = own_slots[tree.rows]
    leaves, below = np.flatnonzero(tree.live), np.zeros(len(tree.live), np.uint64)
    leaves = leaves[np.argsort(tree.starts[leaves])]
    bits = np.uint64(1) << by_slot.astype(np.uint64)
    below[leaves] = np.bitwise_or.reduceat(bits, tree.starts[leaves])
    for level in reversed(list(levels(len(leaves)))):
        nodes = np.array(level)
        below[nodes] = below[2 * nodes] | below[2 * nodes + 1]

    found, asking = np.zeros(len(selves), np.uint64), np.flatnonzero(queries.live)

    def search(piece: slice) -> None:
        stack, lanes = np.empty(STACK_ROOM, np.int64), np.empty(MOST_KINDS, np.uint64)
        reach, own = squared_radius(radius), asking[piece]
        _search(tree, by_slot, below, own_slots, queries, own, reach, found, stack, lanes)

    parallel_map(search, slices(len(asking), _LEAVES_A_CALL))
    return found


@kernel
def _search(
    tree: Tree,
    kinds: Array,
    below: Array,
    own_slots: Array,
    queries: Tree,
    leaves: Array,
    reach: float,
    found: Array,
    stack: Array,
    lanes: Array,
) -> None:
    """`below` has each node's kinds, and `lanes` for each kind the queries that have found it."""
    limit = fill_reals(reach)
    for leaf in leaves:
        start, live = queries.starts[leaf], np.uint64(queries.live[leaf])
        for kind in range(MOST_KINDS):
            lanes[kind] = 0
        stack[0], pending = 1, 1
        while pending:
            pending -= 1
            node = stack[pending]
            near = live & reals_at_most(
                to_box(queries, leaf, tree.low[node], tree.high[node]), limit
            )
            wanted = below[node]
            while wanted and not near & ~lanes[lowest_bit(wanted)]:
                wanted = without_lowest_bit(wanted)
            if wanted and not is_leaf(tree, node):
                stack[pending], stack[pending + 1] = 2 * node, 2 * node + 1
                pending += 2
            elif wanted:
                for slot in range(tree.starts[node], tree.starts[node] + tree.sizes[node]):
                    hits = near & reals_at_most(to_point(queries, leaf, tree.points, slot), limit)
                    if 0 <= own_slots[slot] - start < queries.sizes[leaf]:
                        hits &= ~bit(own_slots[slot] - start)
                    lanes[kinds[slot]] |= hits
        for kind in range(MOST_KINDS):
            hits = lanes[kind]
            while hits:
                found[queries.rows[start + lowest_bit(hits)]] |= bit(kind)
                hits = without_lowest_bit(hits)
