"""How far a tree is cut back."""

import math

import numpy as np

from dmql.kernels.jit import Array
from dmql.kernels.tree_growth import joined
from dmql.kernels.tree_pruning import cut_to_size, pruned, split_cost_for
from dmql.kernels.tree_state import Growth, Tree
from dmql.tasks.supervised.trees.examples import Examples

_CUTS_TOLD_APART = 256
_MOST_OF_THE_ROOT = 0.1
"""No split costs more of the root's length, or a textbook's dozen rows would never earn one."""
_CONFIDENCE = 0.25


def grow_pruned(
    examples: Examples, growth: Growth, *, drops_chance: bool, most_leaves: int | None
) -> tuple[Tree, bool]:
    """The tree, and whether it was cut back to have at most so many leaves."""

    def without_chance(tree: Tree) -> Tree:
        return pruned(tree, *_description_lengths(tree, examples)) if drops_chance else tree

    floor, next_size = 0.0, 2 * (most_leaves or 0)

    def least_loss(levels: list[Tree]) -> float:
        """The cost of a split only rises as the tree grows, so a node below it is finished."""
        nonlocal floor, next_size
        size = sum(len(level.nodes) for level in levels)
        if most_leaves and size >= next_size:
            floor = split_cost_for(without_chance(joined(levels)), most_leaves)[0]
            next_size = size * 3 // 2
        return floor

    tree = without_chance(examples.grow(growth, least_loss=least_loss))
    if most_leaves and len(tree.nodes) >= 2 * most_leaves:
        return cut_to_size(tree, most_leaves), True
    return tree, False


def _description_lengths(tree: Tree, examples: Examples) -> tuple[Array, Array]:
    """What it takes to write down each node's targets, and its split (Rissanen's principle).

    A split that fits only by chance saves less than it takes to tell it from the others tried.
    """
    nodes, sizes = tree.nodes, tree.masses.sum(axis=1)
    cuts = np.log(np.minimum(sizes, _CUTS_TOLD_APART))
    subsets = (nodes["routes"] + nodes["has_missing"] - 1) * math.log(2)
    choices = math.log(len(examples.binned.columns)) + np.where(nodes["routes"], subsets, cuts)
    if not examples.class_count:  # A normal target's unit of length is twice its variance.
        lengths = np.minimum(choices + 1, _MOST_OF_THE_ROOT * sizes[0] / 2)
        return tree.losses, lengths * 2 * tree.losses / sizes
    node_of, class_of = np.nonzero(tree.masses)
    counts = tree.masses[node_of, class_of]
    deviances = np.bincount(node_of, counts * np.log(sizes[node_of] / counts))
    present = np.bincount(node_of)
    lengths = deviances + present - 1 + _naming_lengths(examples.class_count)[present]
    return lengths, np.minimum(choices, _MOST_OF_THE_ROOT * deviances[0])


def _naming_lengths(class_count: int) -> Array:
    """By their number, what it takes to say which classes a node has, beyond one bit.

    Without it, among many classes a leaf for each row would be the shortest description.
    """
    factorials = np.log(np.arange(class_count + 1).clip(1)).cumsum()
    return (factorials[-1] - factorials - factorials[::-1] - math.log(2)).clip(0)


def pruned_pessimistically(tree: Tree) -> Tree:
    """C4.5's: a leaf costs the highest rate of errors that gives so few one time in four."""
    from scipy.special import betaincinv

    class_weights = tree.outputs[0] * tree.masses[0].sum() / tree.masses[0]
    weights = tree.masses @ class_weights
    errors = weights * (1 - tree.outputs.max(axis=1))
    return pruned(tree, weights * betaincinv(errors + 1, weights - errors, 1 - _CONFIDENCE), 0.0)
