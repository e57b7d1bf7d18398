"""Logistic regression."""

import math

import numpy as np

from dmql.planner.features.matrix import Matrix
from dmql.planner.method import Method
from dmql.planner.options import Option, not_negative
from dmql.tasks.shared.supervised.library import fit_estimator, passes
from dmql.tasks.shared.supervised.model import WEIGHTS, Training
from dmql.tasks.shared.supervised.sums import CLASS_COLUMNS, Hyperplanes, Sums, for_one_class

# Newton's method needs few passes, but each takes the square of the coefficients for each row.
_MOST_FOR_NEWTON = 200
_MANY_ROWS, _SAMPLE_STEP = 90_000, 23


def _fit(training: Training) -> Hyperplanes:
    matrix, settings = Matrix.for_sums(training.rows, training.notices), training.settings
    if training.class_count == 1:
        return for_one_class(matrix)
    from sklearn.linear_model import LogisticRegression

    size = len(matrix.terms) * (training.class_count if training.class_count > 2 else 1)
    estimator = LogisticRegression(
        C=1 / settings["penalty"] if settings["penalty"] else math.inf,
        solver="newton-cholesky" if size <= _MOST_FOR_NEWTON else "lbfgs",
        tol=1e-7 if size <= _MOST_FOR_NEWTON else 1e-4,
        max_iter=settings["passes"],
        warm_start=True,
    )
    # A sample's solution is a start that saves about half of the passes over many rows.
    if len(training.rows) > _MANY_ROWS and (sample := training.sample(_SAMPLE_STEP)):
        fit_estimator(estimator, matrix, sample, sample.target)
    fit_estimator(estimator, matrix, training, training.target)
    weights = np.column_stack([estimator.intercept_, estimator.coef_])
    return Hyperplanes(Sums(matrix, weights), training.class_count)


CLASSIFIER = Method(
    names=("logistic", "logistic_regression", "logit"),
    summary="Log odds as a weighted sum. Of two classes, the coefficients are the second one's.",
    model=Hyperplanes,
    fit=_fit,
    options=(
        Option(
            "penalty",
            not_negative,
            "The ridge penalty on standardized coefficients. With 0, they are the likeliest.",
            0.1,
        ),
        passes(500),
        WEIGHTS,
    ),
    columns=CLASS_COLUMNS,
)
