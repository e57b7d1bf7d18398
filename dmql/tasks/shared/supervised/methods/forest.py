"""Random forests (Breiman 2001)."""

import math
from dataclasses import replace

import numpy as np

from dmql.kernels.jit import Array
from dmql.kernels.trees.state import GINI, SQUARES, Growth
from dmql.kernels.trees.walk import Forest, forest_of, voter
from dmql.kernels.workers import parallel_map
from dmql.planner.method import Method
from dmql.planner.options import Option, positive_whole
from dmql.tasks.shared.supervised.model import WEIGHTS, Training
from dmql.tasks.shared.supervised.trees.cuts import centre_cuts
from dmql.tasks.shared.supervised.trees.ensemble import COLUMNS, VOTE, Ensemble, gains_by_column
from dmql.tasks.shared.supervised.trees.examples import examples_of
from dmql.tasks.shared.supervised.trees.options import MAX_DEPTH, MIN_LEAF, TREES

_MOST_LEAVES = 10_000
_EXACT_ROWS = 2_000
_ENOUGH_DRAWS, _DRAWS_A_ROW = 250_000, 10
"""So many leaves gain nothing from more rows, if the trees between them draw each row often."""


def _fit(training: Training) -> Ensemble:
    examples, settings = examples_of(training, exact_rows=_EXACT_ROWS), training.settings
    (width, size), class_count = training.rows.values.shape, training.class_count
    tried = settings["max_features"] or (math.isqrt(width) if class_count else -(-width // 3))
    enough = max(_ENOUGH_DRAWS, _DRAWS_A_ROW * size // settings["trees"])
    drawn = size if settings["min_leaf"] else min(size, enough)
    growth = Growth(
        GINI if class_count else SQUARES,
        settings["max_depth"],
        min_leaf=float(settings["min_leaf"] or -(-drawn // _MOST_LEAVES)),
        refines=False,
        handicap=1.0,
        columns_tried=tried if tried < width else 0,
    )

    def grow_one(number: int) -> tuple[Forest, Array]:
        random = np.random.default_rng([settings["seed"], number])
        draws = np.bincount(random.integers(size, size=drawn), minlength=size)
        tree = examples.grow(growth, draws=draws, seed=int(random.integers(2**62)))
        centre_cuts(tree.nodes)
        if not class_count:
            votes = voter(tree, tree.outputs[:, 0] / settings["trees"], 0)
        elif class_count == 2:
            votes = voter(tree, np.round((tree.outputs[:, 1] - tree.outputs[:, 0]) / VOTE), 0)
        else:
            votes = voter(tree, round(1 / VOTE), tree.outputs.argmax(axis=1))
        return votes, gains_by_column(tree, width)

    voters, gains = zip(*parallel_map(grow_one, range(settings["trees"])), strict=True)
    unit = VOTE / settings["trees"] if class_count else examples.unit
    return Ensemble(forest_of(list(voters)), unit, class_count, False, np.sum(gains, axis=0))


REGRESSOR = Method(
    names=("forest", "random_forest"),
    summary="Many deep trees, each from a random sample of the rows and the columns.",
    model=Ensemble,
    fit=_fit,
    options=(
        TREES,
        MAX_DEPTH,
        replace(
            MIN_LEAF,
            summary=f"{MIN_LEAF.summary} One for each {_MOST_LEAVES:,} drawn.",
            default=None,
        ),
        Option(
            "max_features",
            positive_whole,
            "The columns that a split draws: the root of their number for classes, else a third.",
        ),
    ),
    columns=COLUMNS,
)
CLASSIFIER = replace(REGRESSOR, options=(*REGRESSOR.options, WEIGHTS))
