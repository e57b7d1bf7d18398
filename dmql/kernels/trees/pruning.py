"""Cuts a tree back to the subtree of least cost, where each leaf and each split has a cost."""

import numpy as np

from dmql.kernels.jit import Array, kernel
from dmql.kernels.trees.growth import runs
from dmql.kernels.trees.state import LEAF, Tree

_ROUNDING = 1e-12
_HALVINGS = 20


def pruned(tree: Tree, leaf_costs: Array, split_costs: Array | float) -> Tree:
    """A split stays only if its subtree costs less than a leaf in its place."""
    leaves, is_kept = _cheapest_subtree(tree, leaf_costs, split_costs)
    nodes = tree.nodes[is_kept]
    is_leaf = leaves[is_kept] == 1
    nodes["column"][is_leaf], nodes["branches"][is_leaf], nodes["routes"][is_leaf] = LEAF, 0, 0
    nodes["first_child"] = 1 + np.cumsum(nodes["branches"]) - nodes["branches"]
    routes, nodes["first_route"] = runs(nodes["first_route"], nodes["routes"])
    return Tree(nodes, tree.routes[routes], *(by_node[is_kept] for by_node in tree[2:]))


def kept_nodes(tree: Tree, leaf_costs: Array, split_costs: Array | float) -> Array:
    """Whether `pruned` would keep each."""
    return _cheapest_subtree(tree, leaf_costs, split_costs)[1]


def cut_to_size(tree: Tree, most_leaves: int) -> Tree:
    """For a binary tree with more leaves than that.

    One rise in cost may take a great many splits at once, so the highest of those are put back.
    """
    too_many, too_few = (_splits_worth(tree, cost) for cost in split_cost_for(tree, most_leaves))
    spared = np.flatnonzero(too_many & ~too_few)[: most_leaves - 1 - too_few.sum()]
    too_few[spared] = True
    return pruned(tree, tree.losses, np.where(too_few, 0, np.inf))


def split_cost_for(tree: Tree, most_leaves: int) -> tuple[float, float]:
    """A cost for every split that leaves too many leaves (or 0), and one just above that does not.

    Leaves cost their loss. This is the weakest-link pruning of Breiman et al. 1984.
    """

    def fits(cost: float) -> bool:
        return _cheapest_subtree(tree, tree.losses, cost)[0][0] <= most_leaves

    if fits(0.0):
        return 0.0, 0.0
    high = float(tree.losses[0])
    while fits(high / 2):
        high /= 2
    low = high / 2
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if fits(middle) else (middle, high)
    return low, high


def _splits_worth(tree: Tree, cost: float) -> Array:
    leaves, is_kept = _cheapest_subtree(tree, tree.losses, cost)
    return is_kept & (leaves > 1)


def _cheapest_subtree(
    tree: Tree, leaf_costs: Array, split_costs: Array | float
) -> tuple[Array, Array]:
    """How many leaves are left under each node, and which nodes are."""
    size = len(tree.nodes)
    leaves, is_kept = np.empty(size, np.int64), np.zeros(size, np.bool_)
    _prune(tree.nodes, leaf_costs.copy(), np.full(size, split_costs), leaves, is_kept)
    return leaves, is_kept


@kernel
def _prune(nodes: Array, costs: Array, split_costs: Array, leaves: Array, is_kept: Array) -> None:
    for at in range(len(nodes) - 1, -1, -1):
        first, cost, count = nodes[at].first_child, split_costs[at], 0
        is_grown = nodes[at].branches > 0 and first < len(nodes)
        for child in range(first, first + nodes[at].branches * is_grown):
            cost, count = cost + costs[child], count + leaves[child]
        leaves[at] = 1
        if is_grown and cost < costs[at] * (1 - _ROUNDING):
            costs[at], leaves[at] = cost, count
    is_kept[0] = True
    for at in range(len(nodes)):
        first = nodes[at].first_child
        for child in range(first, first + nodes[at].branches * (leaves[at] > 1)):
            is_kept[child] = is_kept[at]
