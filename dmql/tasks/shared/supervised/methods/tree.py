"""The default method: a binary tree that is pruned until it can be read. Also its rules."""

from dataclasses import replace

from dmql.kernels.trees.state import GINI, SQUARES, Growth, Tree
from dmql.planner.method import Method
from dmql.planner.options import Option, boolean, positive_whole
from dmql.tasks.shared.supervised.model import WEIGHTS, SpreadTraining, Training
from dmql.tasks.shared.supervised.rules.rule_list import RuleList
from dmql.tasks.shared.supervised.trees.cuts import place_cuts
from dmql.tasks.shared.supervised.trees.options import MAX_DEPTH, MIN_LEAF, note_if_too_deep
from dmql.tasks.shared.supervised.trees.pruning import Pruner
from dmql.tasks.shared.supervised.trees.rules import rules_of
from dmql.tasks.shared.supervised.trees.spread.growth import examples_in
from dmql.tasks.shared.supervised.trees.tree import CLASS_COLUMNS, NUMBER_COLUMNS, DecisionTree

_READABLE_LEAVES, _LEAVES_A_CLASS = 50, 4
_ROWS_FOR_A_MEAN = 5
_HANDICAP, _NEARLY_PURE = 1.5, 0.03

_MAX_LEAVES = Option(
    "max_leaves",
    positive_whole,
    f"The most leaves. If no other option sets the size, {_READABLE_LEAVES}, "
    f"or {_LEAVES_A_CLASS} for each class.",
)
_PRUNE = Option("prune", boolean, "Whether to drop the splits that chance could explain.", True)
_MIN_LEAF_OF_NUMBERS = replace(
    MIN_LEAF,
    summary=f"{MIN_LEAF.summary} In a pruned tree 5% of all, up to {_ROWS_FOR_A_MEAN}.",
    default=None,
)


def _grow(training: Training | SpreadTraining) -> tuple[Tree, float]:
    settings, examples = training.settings, examples_in(training)
    prunes, most_leaves = settings["prune"], settings["max_leaves"]
    is_sized = most_leaves or not prunes or "max_depth" in settings or "min_leaf" in settings
    if not is_sized and training.is_shown:
        most_leaves = max(_READABLE_LEAVES, _LEAVES_A_CLASS * training.class_count)
    for_a_mean = min(len(training.rows) // 20, _ROWS_FOR_A_MEAN) * prunes
    growth = Growth(
        GINI if training.class_count else SQUARES,
        settings["max_depth"],
        min_leaf=float(settings["min_leaf"] or for_a_mean or 1),
        handicap=_HANDICAP * prunes,
        nearly_pure=_NEARLY_PURE * (prunes and training.class_count > 0),
    )
    pruner = Pruner(len(training.rows.features), training.class_count, prunes, most_leaves)
    tree, is_cut = pruner.finished(examples.grow(growth, pruner=pruner))
    if is_cut and not is_sized:
        training.notices.append(
            f"Kept the tree to {len(tree.nodes) // 2 + 1} leaves, to be readable. "
            "A higher max_leaves, or USING boosting, may predict better."
        )
    if len(tree.nodes) == 1 and tree.losses[0] > 0 and prunes and not is_sized:
        training.notices.append("No split does better than chance, so the tree is one leaf.")
    note_if_too_deep(tree, training)
    place_cuts(tree.nodes, training.rows.features, "middle")
    return tree, examples.unit


def _fit(training: Training | SpreadTraining) -> DecisionTree:
    tree, unit = _grow(training)
    return DecisionTree(tree, None if training.class_count else unit)


def _fit_rules(training: Training) -> RuleList:
    return rules_of(_grow(training)[0], training)


_TREE = Method(
    names=("tree", "decision_tree"),
    summary="A binary tree, pruned until it can be read.",
    model=DecisionTree,
    fit=_fit,
    options=(MAX_DEPTH, MIN_LEAF, _MAX_LEAVES, _PRUNE, WEIGHTS),
    columns=CLASS_COLUMNS,
    spreads=True,
)
CLASSIFIER = (
    _TREE,
    replace(
        _TREE,
        names=("rules", "tree_rules"),
        summary="That tree's paths, each cut to the conditions that it needs.",
        model=RuleList,
        fit=_fit_rules,
        spreads=False,
    ),
)
REGRESSOR = replace(
    _TREE,
    names=(*_TREE.names, "regression_tree", "cart"),
    options=(MAX_DEPTH, _MIN_LEAF_OF_NUMBERS, _MAX_LEAVES, _PRUNE),
    columns=NUMBER_COLUMNS,
)
