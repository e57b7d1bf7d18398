"""The perceptron."""

from dataclasses import replace

import numpy as np

from dmql.planner.features.matrix import Matrix
from dmql.planner.method import Method
from dmql.tasks.shared.supervised.library import fit_estimator, passes
from dmql.tasks.shared.supervised.model import WEIGHTS, Training
from dmql.tasks.shared.supervised.sums import CLASS_COLUMNS, Hyperplanes, Sums, for_one_class

_FEW_ROWS = 2_000
_UPDATES = 2_000_000


def _fit(training: Training) -> Hyperplanes:
    """The last weights if they separate the classes. Otherwise they wander, so their average."""
    matrix = Matrix.for_sums(training.rows, training.notices)
    if training.class_count == 1:
        return for_one_class(matrix)
    if len(training.rows) <= _FEW_ROWS:
        last = _train(training, matrix, is_averaged=False)
        if np.array_equal(last.classify(training.rows)[0], training.target):
            return last.calibrated(training)
    return _train(training, matrix, is_averaged=True).calibrated(training)


def _train(training: Training, matrix: Matrix, *, is_averaged: bool) -> Hyperplanes:
    from sklearn.linear_model import SGDClassifier

    enough = int(np.clip(_UPDATES // (len(training.rows) * len(matrix.terms)), 5, 1000))
    estimator = SGDClassifier(
        loss="perceptron",
        penalty=None,
        learning_rate="constant",
        eta0=1,
        average=is_averaged,
        max_iter=training.settings["passes"] or enough,
        tol=None,
        random_state=training.settings["seed"],
    )
    fit_estimator(estimator, matrix, training, training.target)
    weights = np.column_stack([estimator.intercept_, estimator.coef_])
    return Hyperplanes(Sums(matrix, weights), training.class_count)


CLASSIFIER = Method(
    names=("perceptron",),
    summary="A hyperplane, moved toward each row that it gets wrong.",
    model=Hyperplanes,
    fit=_fit,
    options=(
        replace(passes(0), default=None, summary="Passes over the rows: 5 to 1,000, by size."),
        WEIGHTS,
    ),
    columns=CLASS_COLUMNS,
)
