"""A tree whose leaves are split, or replaced by subtrees, in any order."""

import numpy as np

from dmql.kernels.jit import Array
from dmql.kernels.trees.growth import check_size, end_to_end, joined, runs
from dmql.kernels.trees.state import LEAF, NODE, ROUTE, Tree


def leaves(sizes: Array, slots: int) -> Tree:
    """Until they are summed, the first slot has all their mass."""
    nodes, (masses, outputs) = np.zeros(len(sizes), NODE), np.zeros((2, len(sizes), slots))
    nodes["column"], masses[:, 0] = LEAF, sizes
    return Tree(nodes, np.zeros(0, ROUTE), masses, outputs, np.zeros(len(sizes)))


def grafted(tree: Tree, subtrees: dict[int, Tree]) -> Tree:
    """Each leaf takes its subtree's split. The nodes below follow all that there were."""
    parts, size, routes = (
        [tree._replace(nodes=tree.nodes.copy())],
        len(tree.nodes),
        len(tree.routes),
    )
    for leaf, subtree in subtrees.items():
        nodes = subtree.nodes.copy()
        nodes["first_child"] += size - 1
        nodes["first_route"] += routes
        parts[0].nodes[leaf] = nodes[0]
        parts.append(Tree(nodes[1:], subtree.routes, *(own[1:] for own in subtree[2:])))
        size, routes = size + len(nodes) - 1, routes + len(subtree.routes)
    check_size(size, tree.masses.shape[1])
    return joined(parts)


def levels_of(tree: Tree) -> list[Array]:
    """The nodes of each depth."""
    levels = [np.zeros(1, np.int64)]
    while (nodes := tree.nodes[levels[-1]])["branches"].any():
        levels.append(runs(nodes["first_child"], nodes["branches"])[0])
    return levels


def in_order(tree: Tree) -> Tree:
    """By depth, as every other tree is."""
    order = end_to_end(levels_of(tree))
    nodes = tree.nodes[order]
    nodes["first_child"] = 1 + np.cumsum(nodes["branches"]) - nodes["branches"]
    routes, nodes["first_route"] = runs(nodes["first_route"], nodes["routes"])
    return Tree(nodes, tree.routes[routes], *(by_node[order] for by_node in tree[2:]))
