"""How far a tree is cut back."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from dmql.kernels.jit import Array
from dmql.kernels.trees.growth import joined
from dmql.kernels.trees.pruning import cut_to_size, kept_nodes, pruned, split_cost_for
from dmql.kernels.trees.state import Tree

_CUTS_TOLD_APART = 256
_MOST_OF_THE_ROOT = 0.1
"""No split costs more of the root's length, or a textbook's dozen rows would never earn one."""
_CONFIDENCE = 0.25


@dataclass
class Pruner:
    """Follows one tree as it grows, and then cuts it back. By default it does neither."""

    columns: int = 1
    class_count: int = 0
    drops_chance: bool = False
    most_leaves: int | None = None
    floor: float = 0.0
    root_masses: Array | None = None
    """Those of the whole tree, if this one is to be a part of it."""
    _last_size: int = field(default=0, init=False)

    def least_loss(self, levels: list[Tree]) -> float:
        """The cost of a split only rises as the tree grows, so a node below it is finished."""
        if self.most_leaves:
            size = sum(len(level.nodes) for level in levels)
            if size >= (self._last_size * 3 // 2 or 2 * self.most_leaves):
                cost = split_cost_for(self.without_chance(joined(levels)), self.most_leaves)[0]
                self.floor = cost if self.root_masses is None else max(cost, self.floor)
                self._last_size = size
        return self.floor

    def below(self, root_masses: Array) -> "Pruner":
        """For a subtree that grows by itself."""
        return replace(self, root_masses=root_masses)

    def finished(self, tree: Tree) -> tuple[Tree, bool]:
        """The tree, and whether it was cut back to have at most so many leaves."""
        tree = self.without_chance(tree)
        if self.most_leaves and len(tree.nodes) >= 2 * self.most_leaves:
            return cut_to_size(tree, self.most_leaves), True
        return tree, False

    def without_chance(self, tree: Tree) -> Tree:
        return pruned(tree, *self._description_lengths(tree)) if self.drops_chance else tree

    def beats_chance(self, tree: Tree) -> Array:
        """By node, whether `without_chance` would keep it."""
        if not self.drops_chance:
            return np.ones(len(tree.nodes), np.bool_)
        return kept_nodes(tree, *self._description_lengths(tree))

    def _description_lengths(self, tree: Tree) -> tuple[Array, Array]:
        """What it takes to write down each node's targets, and its split (Rissanen's principle).

        A split that fits only by chance saves less than it takes to tell it from the others tried.
        """
        nodes, sizes = tree.nodes, tree.masses.sum(axis=1)
        root = tree.masses[0] if self.root_masses is None else self.root_masses
        cuts = np.log(np.minimum(sizes, _CUTS_TOLD_APART))
        subsets = (nodes["routes"] + nodes["has_missing"] - 1) * math.log(2)
        choices = math.log(self.columns) + np.where(nodes["routes"], subsets, cuts)
        if not self.class_count:  # A normal target's unit of length is twice its variance.
            lengths = np.minimum(choices + 1, _MOST_OF_THE_ROOT * root.sum() / 2)
            return tree.losses, lengths * 2 * tree.losses / sizes
        deviances, present = _deviances(tree.masses, sizes)
        lengths = deviances + present - 1 + _naming_lengths(self.class_count)[present]
        [of_root], _ = _deviances(root[None], root.sum(keepdims=True))
        return lengths, np.minimum(choices, _MOST_OF_THE_ROOT * of_root)


def _deviances(masses: Array, sizes: Array) -> tuple[Array, Array]:
    """By node, and with them how many classes each has."""
    node_of, class_of = np.nonzero(masses)
    counts = masses[node_of, class_of]
    return np.bincount(node_of, counts * np.log(sizes[node_of] / counts)), np.bincount(node_of)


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
