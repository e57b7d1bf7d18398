"""The options that several kinds of tree have."""

from dmql.kernels.trees.state import Tree, depth_of
from dmql.planner.options import Option, at_most, positive_whole
from dmql.tasks.shared.supervised.model import SpreadTraining, Training

DEEPEST = 100
_MOST_TREES = 10_000


MAX_DEPTH = Option("max_depth", at_most(DEEPEST), "The most splits on the way to a leaf.", DEEPEST)
MIN_LEAF = Option("min_leaf", positive_whole, "The fewest rows in a leaf.", 1)
TREES = Option("trees", at_most(_MOST_TREES), "How many trees to grow.", 100)


def note_if_too_deep(grown: Tree, training: Training | SpreadTraining) -> None:
    if depth_of(grown) == DEEPEST and "max_depth" not in training.settings:
        training.notices.append(f"The tree stops at a depth of {DEEPEST}, which is the limit.")
