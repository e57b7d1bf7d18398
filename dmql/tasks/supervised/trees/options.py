"""The options that several kinds of tree have."""

from functools import partial

from dmql.errors import Error
from dmql.kernels.tree_state import Tree, depth_of
from dmql.language import tree
from dmql.planner.options import Option, positive_whole
from dmql.tasks.supervised.model import Training

DEEPEST = 100
_MOST_TREES = 10_000


def _at_most(most: int, name: str, value: tree.Values) -> int:
    if (number := positive_whole(name, value)) > most:
        raise Error(f"{name} is at most {most:,}, not {value.span.text}.", value.span)
    return number


MAX_DEPTH = Option(
    "max_depth", partial(_at_most, DEEPEST), "The most splits on the way to a leaf.", DEEPEST
)
MIN_LEAF = Option("min_leaf", positive_whole, "The fewest rows in a leaf.", 1)
TREES = Option("trees", partial(_at_most, _MOST_TREES), "How many trees to grow.", 100)


def note_if_too_deep(grown: Tree, training: Training) -> None:
    if depth_of(grown) == DEEPEST and "max_depth" not in training.settings:
        training.notices.append(f"The tree stops at a depth of {DEEPEST}, which is the limit.")
