"""Hebb's rule."""

import numpy as np

from dmql.planner.features.matrix import Matrix
from dmql.planner.method import Method
from dmql.tasks.shared.supervised.model import WEIGHTS, Training
from dmql.tasks.shared.supervised.sums import CLASS_COLUMNS, Hyperplanes, Sums, for_one_class


def _fit(training: Training) -> Hyperplanes:
    """One pass at the rate 1/n. An output is 1 for a row of its class, and -1 for any other."""
    matrix, count = Matrix.for_sums(training.rows, training.notices), training.class_count
    if count == 1:
        return for_one_class(matrix)
    training.check_room(len(matrix.terms))
    size = len(training.rows)
    rates = (np.ones(size) if training.weights is None else training.weights) / size
    inputs = (1.0, *matrix.of(training.rows, by_row=False))
    by_class = np.column_stack([np.bincount(training.target, rates * own) for own in inputs])
    weights = 2 * by_class - by_class.sum(axis=0)
    return Hyperplanes(Sums(matrix, weights[count == 2 :]), count).calibrated(training)


CLASSIFIER = Method(
    names=("hebb", "hebbian"),
    summary="A unit for each class, whose weights add up input times output over the rows.",
    model=Hyperplanes,
    fit=_fit,
    options=(WEIGHTS,),
    columns=CLASS_COLUMNS,
)
