"""ID3, C4.5 and CART, as section 4.4 of Dunham's book defines them."""

from dataclasses import replace
from functools import partial

from dmql.kernels.trees.state import ENTROPY, GAIN_RATIO, PHI, Growth
from dmql.planner.method import Method
from dmql.planner.options import Option, boolean
from dmql.tasks.shared.supervised.model import WEIGHTS, SpreadTraining, Training
from dmql.tasks.shared.supervised.trees.cuts import Place, place_cuts
from dmql.tasks.shared.supervised.trees.options import (
    DEEPEST,
    MAX_DEPTH,
    MIN_LEAF,
    note_if_too_deep,
)
from dmql.tasks.shared.supervised.trees.pruning import pruned_pessimistically
from dmql.tasks.shared.supervised.trees.spread.growth import examples_in
from dmql.tasks.shared.supervised.trees.tree import CLASS_COLUMNS, DecisionTree

_PRUNE = Option("prune", boolean, "Whether to prune by C4.5's pessimistic count of errors.", False)
_MIN_BRANCH = replace(MIN_LEAF, summary="The fewest rows in the two largest branches of a split.")


def _fit(growth: Growth, place: Place, training: Training | SpreadTraining) -> DecisionTree:
    settings = training.settings
    growth = growth._replace(max_depth=settings["max_depth"], min_leaf=float(settings["min_leaf"]))
    tree = examples_in(training).grow(growth)
    tree = pruned_pessimistically(tree) if settings["prune"] else tree
    note_if_too_deep(tree, training)
    place_cuts(tree.nodes, training.rows.features, place)
    return DecisionTree(tree, None, is_strict=place == "high")


_method = partial(Method, model=DecisionTree, columns=CLASS_COLUMNS, spreads=True)

CLASSIFIER = (
    _method(
        names=("id3",),
        summary="A tree by information gain, with a branch for each value.",
        fit=partial(_fit, Growth(ENTROPY, DEEPEST, is_multiway=True), "middle"),
        options=(MAX_DEPTH, _MIN_BRANCH, _PRUNE, WEIGHTS),
    ),
    _method(
        names=("c4.5",),
        summary="A pruned tree by gain ratio, with a branch for each value.",
        fit=partial(_fit, Growth(GAIN_RATIO, DEEPEST, is_multiway=True, skips_missing=True), "low"),
        options=(
            MAX_DEPTH,
            replace(_MIN_BRANCH, default=2),
            replace(_PRUNE, default=True),
            WEIGHTS,
        ),
    ),
    _method(
        names=("cart",),
        summary="A binary tree by the measure Φ.",
        fit=partial(_fit, Growth(PHI, DEEPEST, skips_missing=True), "high"),
        options=(MAX_DEPTH, MIN_LEAF, _PRUNE, WEIGHTS),
    ),
)
