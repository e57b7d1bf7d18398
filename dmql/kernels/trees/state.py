"""What the kernels that grow a tree hand to one another.

A split depends only on *cells*, which add up however the rows are divided. A cell holds two sums
for each slot: of the rows' masses, and of their masses times their values. For classes the slot is
the class and the value is the row's weight. For numbers there is one slot, and the value is the
target. The two sums are the parts of a complex number, so that one instruction adds both.
"""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array

SQUARES, GINI, ENTROPY, GAIN_RATIO, PHI = range(5)
LEAF = NOWHERE = -1
FEW_CATEGORIES = 8
AHEAD = 32
"""How many rows before its turn a row's data is fetched."""
LEAST_MASS = 1e-9
"""Less than this is what rounding leaves of an empty bin."""

ROW = np.dtype(
    [("mass", np.float64), ("value", np.float64), ("index", np.uint32), ("slot", np.uint32)]
)
NODE = np.dtype(
    [
        ("cut", np.float64),  # Numbers up to this take the first branch.
        ("next_value", np.float64),  # The least number above the cut among the node's rows.
        ("column", np.int32),  # Or LEAF.
        ("branches", np.int32),
        ("first_child", np.int32),
        ("missing", np.int32),  # The branch of NaN. Rows that go NOWHERE end at this node.
        ("unseen", np.int32),  # The branch of a category that has no route.
        ("first_route", np.int32),
        ("routes", np.int32),
        ("has_missing", np.int32),  # Whether any of the node's rows had NaN there.
    ]
)
ROUTE = np.dtype([("category", np.int32), ("branch", np.int32)])


class Growth(NamedTuple):
    """How a tree grows."""

    criterion: int
    max_depth: int
    min_leaf: float = 1.0
    """The least mass of a branch."""
    is_multiway: bool = False
    """Whether each category gets a branch."""
    skips_missing: bool = False
    """Whether rows without a value are left out of a split's score, and follow the most rows."""
    refines: bool = True
    """Whether a cut is moved to the best place inside the bins next to it."""
    handicap: float = 0.0
    """How many times what chance would gain is taken from a split on many categories.

    With any, the rarest of many categories also stay together.
    """
    nearly_pure: float = 0.0
    """Below this Gini index PHI takes over, since the index would peel off a few rows at a time."""
    ridge: float = 0.0
    """Mass that is added to each branch, to shrink its mean."""
    columns_tried: int = 0
    """How many columns a node draws at random, or 0 for all."""


class Tree(NamedTuple):
    """Nodes by depth, with siblings side by side."""

    nodes: Array
    routes: Array  # Sorted by category within a node.
    masses: Array  # By node, then slot.
    outputs: Array  # Each class's share of the weight, or the mean.
    losses: Array  # The sum of squared errors, of the number or of the classes' shares.


def depth_of(tree: Tree) -> int:
    """A level's first node points to where the next level starts, even if it is a leaf."""
    depth, first = 0, 0
    while (first := tree.nodes["first_child"][first]) < len(tree.nodes):
        depth += 1
    return depth


class Level(NamedTuple):
    """The nodes of one depth. A node's rows, routes and branches' ends all start at `begins`."""

    rows: Array
    next_rows: Array
    branch_ends: Array
    begins: Array
    ends: Array
    tree: Tree  # Their part of it.
    histogram_of: Array  # A small node has NOWHERE, and counts one column at a time.
    histograms: Array  # Cells, by node and then by bin.
    first_node: int
    least_loss: float  # A node that has no more than this stays a leaf.
    seed: int


_TRIAL = np.dtype(
    [
        ("gain", np.float64),
        ("spread", np.float64),  # The entropy of the branches' sizes, times the weight.
        ("column", np.int32),
        ("is_possible", np.int32),
    ]
)


class Scratch(NamedTuple):
    """One thread's room for a node. Its cells have slots only for the classes that it holds."""

    slot_of: Array
    total: Array
    known: Array  # The total of the rows that a split is scored on.
    left: Array
    counts: Array  # One column's cells, which are zero between uses.
    seen: Array  # A bit for each of those in use.
    present: Array  # The bins that have rows.
    rare: Array
    branch_of: Array  # By bin.
    keys: Array
    order: Array
    trials: Array


def new_scratch(columns: Array, slots: int, rows: int) -> Scratch:
    bins = int(columns["bins"].max(initial=1))
    return Scratch(
        slot_of=np.empty(slots, np.int64),
        total=np.empty(slots, np.complex128),
        known=np.empty(slots, np.complex128),
        left=np.empty(slots, np.complex128),
        counts=np.zeros(bins * slots, np.complex128),
        seen=np.zeros(bins // 64 + 1, np.uint64),
        present=np.empty(bins, np.int64),
        rare=np.empty(bins, np.int64),
        branch_of=np.zeros(bins, np.int64),
        keys=memory.empty(max(bins, rows), np.float64),
        order=memory.empty(max(bins, rows), np.int64),
        trials=np.empty(len(columns), _TRIAL),
    )
