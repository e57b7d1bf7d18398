"""Rules from a network, by way of its hidden units (RX: Lu, Setiono and Liu, 1995)."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from dmql.errors import Error
from dmql.kernels.trees.state import Tree
from dmql.kernels.trees.walk import end_nodes
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, at_most, show_share
from dmql.tasks.shared.supervised.members import Recipe, classify
from dmql.tasks.shared.supervised.methods import mlp
from dmql.tasks.shared.supervised.model import WEIGHTS, Training
from dmql.tasks.shared.supervised.rules.rule_list import COLUMNS, RuleList
from dmql.tasks.shared.supervised.trees.rules import simplified, written_paths
from dmql.tasks.shared.supervised.trees.shape import columns_of

_MOST_CLASSES = 100
_LEAVES_A_CLASS = 2
_UNIT = Feature("unit", "number", "DOUBLE", {})


def _fit(training: Training) -> RuleList:
    settings, rows = training.settings, training.rows
    if training.class_count > _MOST_CLASSES:
        message = f"rx takes at most {_MOST_CLASSES} classes"
        raise Error(f"{message}, and there are {training.class_count:,}.", hint="Try USING rules.")
    if training.class_count == 1:
        return RuleList.of([], [], training)
    units = settings["hidden"] or min(training.class_count + 2, 20)
    network: mlp.Network = Recipe.of(f"mlp WITH hidden = {units}").fit(training).model
    outputs, activations = classify(network, rows)[0], network.activations(rows)
    leaves = _LEAVES_A_CLASS * training.class_count
    deciding, classes = _tree(Rows([_UNIT] * units, activations), outputs, leaves, training)

    # A unit's levels lie between the cuts that tell the network's classes apart.
    trees, ends = [], []
    for unit in columns_of(deciding.nodes):
        cuts = np.unique(deciding.nodes["cut"][deciding.nodes["column"] == unit])
        levels = np.searchsorted(cuts, activations[unit])
        grown, own = _tree(rows, levels, settings["max_leaves"], training)
        trees.append(dict(written_paths(grown)))
        ends.append(end_nodes(grown, rows.values))
        activations[unit] = np.append(cuts, 1)[own[ends[-1]]]
    predicted = classes[end_nodes(deciding, activations)]

    # Of all the ways to put the units' rules together, only those that some row takes matter.
    firsts = _firsts([predicted, *ends])
    rules = [
        ([c for own, at in zip(trees, ends, strict=True) for c in own[at[row]]], predicted[row])
        for row in firsts.tolist()
    ]
    listed = simplified(rules, predicted, training)
    listed.classes[-1] = np.bincount(predicted).argmax()
    agreement = Fraction(int((listed.classify(rows)[0] == outputs).sum()), len(rows))
    training.notices.append(f"The rules agree with the network on {show_share(agreement)} of rows.")
    return listed


def _firsts(columns: list[Array]) -> Array:
    """The first row of each combination of codes, in ascending order of those."""
    order = np.lexsort(columns[::-1])
    return order[np.any([np.diff(own[order], prepend=-1) for own in columns], axis=0)]


def _tree(rows: Rows, labels: Array, leaves: int, training: Training) -> tuple[Tree, Array]:
    """With each node's label."""
    distinct, target = np.unique(labels, return_inverse=True)
    own = replace(
        training, rows=rows, target=target.astype(np.int32), class_count=len(distinct), weights=None
    )
    grown: Tree = Recipe.of(f"tree WITH max_leaves = {leaves}").fit(own).model.tree
    return grown, distinct[grown.outputs.argmax(axis=1)]


CLASSIFIER = Method(
    names=("rx", "network_rules"),
    summary="Rules from a small network: from columns to its units' levels, and on to classes.",
    model=RuleList,
    fit=_fit,
    options=(
        Option("hidden", at_most(100), "The network's hidden units. Else two more than classes."),
        Option("max_leaves", at_most(1_000), "The most rules to describe one unit.", 24),
        WEIGHTS,
    ),
    columns=COLUMNS,
)
