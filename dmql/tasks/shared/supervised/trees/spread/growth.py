"""Splits large nodes from the sums that executors take, and has them finish the small ones."""

from functools import partial
from itertools import pairwise

import numpy as np

from dmql.kernels.jit import Array
from dmql.kernels.trees.state import Growth, Tree
from dmql.tasks.shared.supervised.model import SpreadTraining, Training
from dmql.tasks.shared.supervised.trees.examples import Examples, examples_of, growing, unit_for
from dmql.tasks.shared.supervised.trees.pruning import Pruner
from dmql.tasks.shared.supervised.trees.spread.bins import bins_of
from dmql.tasks.shared.supervised.trees.spread.draft import grafted, in_order, leaves, levels_of
from dmql.tasks.shared.supervised.trees.spread.splits import Split, Splitter
from dmql.tasks.shared.supervised.trees.spread.subtrees import Subtrees, whole_tree
from dmql.tasks.shared.supervised.trees.spread.sums import Near, Sums, Target, add_near

SMALL_CELLS = 1 << 24
"""A node is small if its rows, with what growing adds to each, take no more doubles than this."""
PATIENCE = 4
"""After so many splits in a row that chance could explain, a large node is given up."""
STEPS = (
    "For each level of large nodes, sum their rows by bin, and then next to each cut.",
    "Send each small node's rows to an executor, which grows its subtree.",
)

_ADDED_CELLS = 10
_CELLS_A_PASS = 1 << 20


def examples_in(training: Training | SpreadTraining) -> "Examples | SpreadExamples":
    return examples_of(training) if isinstance(training, Training) else SpreadExamples(training)


class SpreadExamples:
    def __init__(self, training: SpreadTraining) -> None:
        self._rows, self._seed = training.rows, training.settings["seed"]
        count, weights = training.class_count, training.class_weights
        self.unit = 1.0 if count else unit_for(max(-self._rows.lows[-1], self._rows.highs[-1]))
        self._target = Target(count, np.ones(count) if weights is None else weights, self.unit)
        self._most_small = SMALL_CELLS // (len(self._rows.features) + _ADDED_CELLS)

    def grow(self, growth: Growth, *, pruner: Pruner | None = None) -> Tree:
        self._growth, self._pruner = growth, pruner or Pruner()
        if len(self._rows) <= self._most_small:
            return whole_tree(self._rows, self._target, growth, self._pruner)
        self._bins = bins_of(self._rows, self._seed)
        self._tree = leaves(np.array([len(self._rows)]), self._target.slots)
        self._open, self._new = np.zeros(0, np.int64), np.zeros(1, np.int64)
        """The leaves that may yet be split, and those of which only the size is known."""
        with growing(self._target.class_count):
            while self._advance():
                pass
        return in_order(self._tree)

    def _advance(self) -> bool:
        """Takes a pass or two, if any node needs it."""
        depths, sizes = self._depths(), self._tree.masses.sum(axis=1)
        waiting = np.append(self._worth_splitting(), self._new)
        waiting = waiting[depths[waiting] < self._growth.max_depth]
        large = waiting[sizes[waiting] > self._most_small]
        if len(large) or len(self._new):
            room = _CELLS_A_PASS // (len(self._bins.least) * self._target.slots)
            self._split(large[: max(room, 1)])
        elif len(waiting):
            pruner = self._pruner.below(self._tree.masses[0])
            work = Subtrees(
                self._target, self._bins, self._growth, pruner, waiting, depths[waiting]
            )
            grown = dict(work.grown(self._rows, self._tree, self._most_small))
            self._tree, self._open = grafted(self._tree, grown), np.setdiff1d(self._open, waiting)
        else:
            return False
        return True

    def _depths(self) -> Array:
        depths = np.empty(len(self._tree.nodes), np.int64)
        for depth, level in enumerate(levels_of(self._tree)):
            depths[level] = depth
        return depths

    def _worth_splitting(self) -> Array:
        """Noise is split by peeling a few rows off at a time, which would take a pass for each.

        A node that was given up is taken up again if a subtree makes the splits above it pay.
        """
        tree, nodes = self._tree, self._open
        if len(self._new):  # The tree cannot be judged, so the others wait a pass.
            return nodes[:0]
        doubts, is_kept = np.zeros(len(tree.nodes), np.int64), self._pruner.beats_chance(tree)
        levels = levels_of(tree)
        for parents, children in pairwise(levels):
            inherited = doubts[parents].repeat(tree.nodes["branches"][parents])
            doubts[children] = np.where(is_kept[children], 0, inherited + 1)
        sizes = tree.masses[nodes].sum(axis=1)
        return nodes[
            (tree.losses[nodes] > self._pruner.least_loss([in_order(tree)]))
            & (sizes >= 2 * self._growth.min_leaf)
            & (doubts[nodes] < PATIENCE)
        ]

    def _split(self, large: Array) -> None:
        count = partial(Sums.of, self._target, self._bins, self._tree, self._new, large)
        sums = self._rows.total(count, Sums.plus)
        self._settle(sums)
        tree, is_worth = self._tree, np.isin(large, self._worth_splitting())
        splitters = {
            int(node): Splitter(self._growth, self._bins, histogram, tree.losses[node])
            for node, histogram in zip(large[is_worth], sums.histograms[is_worth], strict=True)
        }
        windows = {node: own.window for node, own in splitters.items() if own.window}
        near: dict[int, Near] = {}
        if windows:
            gather = partial(Near.of, self._target, self._bins, tree, windows)
            near = dict(zip(windows, self._rows.total(gather, add_near), strict=True))
        stumps = {node: self._stump(own.split(near.get(node))) for node, own in splitters.items()}
        self._tree, self._open = grafted(tree, stumps), np.setdiff1d(self._open, large[is_worth])
        self._new = np.arange(len(tree.nodes), len(self._tree.nodes))

    def _settle(self, sums: Sums) -> None:
        """Gives the new nodes their masses, outputs and losses."""
        tree, new = self._tree, self._new
        tree.masses[new] = sums.masses
        if self._target.class_count:
            weights = sums.masses * self._target.class_weights
            tree.outputs[new] = shares = weights / weights.sum(axis=1, keepdims=True)
            tree.losses[new] = (weights * (1 - shares)).sum(axis=1)
        else:
            tree.outputs[new, 0], tree.losses[new] = sums.means, sums.losses
        self._open, self._new = np.append(self._open, new), new[:0]

    def _stump(self, split: Split) -> Tree:
        stump = leaves(np.append(0, split.sizes), self._target.slots)
        stump.nodes[0] = split.node
        stump.nodes["first_child"][0] = 1
        return stump._replace(routes=split.routes)
