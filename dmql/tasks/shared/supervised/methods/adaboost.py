"""AdaBoost.M1 (Freund and Schapire 1997), and for more classes SAMME (Zhu et al. 2009)."""

import math
from dataclasses import replace

import numpy as np

from dmql.kernels.trees.state import GINI, Growth
from dmql.kernels.trees.walk import Forest, end_nodes, forest_of, voter
from dmql.kernels.workers import Units
from dmql.planner.method import Method
from dmql.tasks.shared.supervised.model import WEIGHTS, Training
from dmql.tasks.shared.supervised.trees.cuts import centre_cuts
from dmql.tasks.shared.supervised.trees.ensemble import COLUMNS, VOTE, Ensemble, gains_by_column
from dmql.tasks.shared.supervised.trees.examples import examples_of
from dmql.tasks.shared.supervised.trees.options import MAX_DEPTH, TREES

_LEAST_ERROR = 1e-9
"""Keeps the vote of a faultless tree finite."""
_USUAL_DEPTH = 2


def _fit(training: Training) -> Ensemble:
    """Each tree learns from rows that weigh more if the one before got them wrong."""
    examples, settings, count = examples_of(training), training.settings, training.class_count
    depth = settings["max_depth"] or max(_USUAL_DEPTH, count.bit_length())
    growth = Growth(GINI, depth, handicap=1.0)
    weights = np.ones(len(training.rows)) * examples.weights
    voters: list[Forest] = []
    gains = np.zeros(len(training.rows.features))
    for _ in Units(range(settings["trees"])):
        tree = examples._replace(weights=weights).grow(growth)
        centre_cuts(tree.nodes)
        classes = tree.outputs.argmax(axis=1)
        is_wrong = classes[end_nodes(tree, training.rows.values)] != training.target
        error = max(weights[is_wrong].sum() / weights.sum(), _LEAST_ERROR)
        say = math.log((1 - error) / error * max(count - 1, 1))
        if say < VOTE and voters:  # No better than a guess.
            break
        votes = round(say / VOTE)
        voters.append(
            voter(tree, votes * (2 * classes - 1), 0) if count == 2 else voter(tree, votes, classes)
        )
        gains += say * gains_by_column(tree, len(gains))
        if not is_wrong.any():
            break
        weights = weights * np.where(is_wrong, math.exp(say), 1)
        weights /= weights.mean()
    return Ensemble(forest_of(voters), VOTE, count, True, gains)


CLASSIFIER = Method(
    names=("adaboost", "adaboost.m1"),
    summary="Small trees that vote, each grown with more weight on the rows that the last missed.",
    model=Ensemble,
    fit=_fit,
    options=(
        TREES,
        replace(
            MAX_DEPTH,
            summary=f"{MAX_DEPTH.summary} Else {_USUAL_DEPTH}, or enough for a leaf a class.",
            default=None,
        ),
        WEIGHTS,
    ),
    columns=COLUMNS,
)
