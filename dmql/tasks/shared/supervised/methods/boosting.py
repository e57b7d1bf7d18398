"""Gradient boosting (Friedman 2001), with a Newton step in each leaf."""

from dataclasses import replace
from functools import partial

import numpy as np

from dmql.errors import Error
from dmql.kernels.jit import Array
from dmql.kernels.statistics import softmax
from dmql.kernels.trees.boosting import add_steps, draw_rows
from dmql.kernels.trees.growth import end_to_end, grow
from dmql.kernels.trees.state import SQUARES, Growth
from dmql.kernels.trees.walk import forest_of, voter
from dmql.kernels.workers import Units, parallel_map, slices
from dmql.language import tree as syntax
from dmql.planner.method import Method
from dmql.planner.options import Option, positive
from dmql.tasks.shared.supervised.model import WEIGHTS, Training
from dmql.tasks.shared.supervised.trees.cuts import centre_cuts
from dmql.tasks.shared.supervised.trees.ensemble import (
    COLUMNS,
    VOTE,
    Ensemble,
    gains_by_column,
)
from dmql.tasks.shared.supervised.trees.examples import Examples, examples_of
from dmql.tasks.shared.supervised.trees.options import MAX_DEPTH, TREES

_MOST_CLASSES = 100
_SAMPLE_ROWS, _SAMPLE_SHARE = 100_000, 0.15
_PIECE = 1 << 15
_LEAST_CURVATURE = 1e-6
_LONGEST_STEP = 4.0
"""In log odds. Where a model is sure and wrong, Newton's step would overshoot without end."""


def _fit(training: Training) -> Ensemble:
    """Each round fits a tree to the errors so far; with three classes or more, one for each."""
    class_count, size, settings = training.class_count, len(training.rows), training.settings
    if class_count > _MOST_CLASSES:
        message = f"Boosting grows trees for each class, so it takes at most {_MOST_CLASSES}"
        raise Error(f"{message}, and there are {class_count:,}.", hint="Try USING forest.")
    examples, rate = examples_of(training, exact_rows=0), settings["learning_rate"]
    growth = Growth(
        SQUARES,
        settings["max_depth"],
        min_leaf=min(size / 100, 1.0) if class_count else float(np.clip(size // 20, 1, 20)),
        refines=False,
        handicap=1.0,
        ridge=1.0,
    )
    starts, pieces = _starts(examples), slices(size, _PIECE)
    scores = np.repeat(starts[:, None], size, axis=1)
    voters, gains = [], np.zeros(len(examples.binned.columns))
    random = np.random.default_rng(settings["seed"])
    for round_ in Units(range(settings["trees"])):
        expected = softmax(scores) if class_count > 2 else scores
        for slot in range(len(starts)):
            draw = partial(_rows, examples, expected[slot], slot, int(random.integers(2**62)))
            tree = grow(examples.binned, end_to_end(parallel_map(draw, pieces)), 1, growth)
            centre_cuts(tree.nodes)
            masses = tree.masses[:, 0]
            steps = tree.outputs[:, 0] * masses / (masses + growth.ridge)
            steps = rate * (steps.clip(-_LONGEST_STEP, _LONGEST_STEP) if class_count else steps)
            add_steps(examples.binned, tree, steps, scores[slot])
            votes = steps if round_ else steps + starts[slot]
            voters.append(voter(tree, np.round(votes / VOTE) if class_count else votes, slot))
            gains += gains_by_column(tree, len(gains))
    unit = VOTE if class_count else examples.unit
    return Ensemble(forest_of(voters), unit, class_count, True, gains)


def _starts(examples: Examples) -> Array:
    """The best scores that are the same for all rows."""
    if not examples.class_count:
        return examples.target.mean(keepdims=True)
    weights = np.broadcast_to(examples.weights, len(examples.target))
    logs = np.log(np.bincount(examples.target, weights))
    return np.diff(logs) if examples.class_count == 2 else logs - logs.mean()


def _rows(examples: Examples, expected: Array, slot: int, seed: int, piece: slice) -> Array:
    """A row's mass is the curvature of its loss."""
    target, expected = examples.target[piece], expected[piece]
    if examples.class_count in (1, 2):
        expected, slot = 0.5 + 0.5 * np.tanh(expected / 2), 1
    if examples.class_count:
        errors, masses = (target == slot) - expected, expected * (1 - expected)
    else:
        errors, masses = target - expected, np.ones(len(target))
    if not isinstance(examples.weights, float):
        errors, masses = errors * examples.weights[piece], masses * examples.weights[piece]
    size = len(examples.target)
    share = max(_SAMPLE_ROWS / size, _SAMPLE_SHARE) if size > 2 * _SAMPLE_ROWS else 1.0
    return draw_rows(errors, np.maximum(masses, _LEAST_CURVATURE), piece.start, share, seed)


def _rate(name: str, value: syntax.Values) -> float:
    if (rate := positive(name, value)) > 1:
        raise Error(f"{name} is at most 1, not {value.span.text}.", value.span)
    return rate


REGRESSOR = Method(
    names=("boosting", "gradient_boosting"),
    summary="Many small trees, each of which corrects the errors of those before it.",
    model=Ensemble,
    fit=_fit,
    options=(
        replace(TREES, summary="How many trees to grow; with three classes or more, for each."),
        replace(MAX_DEPTH, default=6),
        Option("learning_rate", _rate, "The share of each tree's correction that is made.", 0.1),
    ),
    columns=COLUMNS,
)
CLASSIFIER = replace(REGRESSOR, options=(*REGRESSOR.options, WEIGHTS))
