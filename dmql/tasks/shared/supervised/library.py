"""Calls scikit-learn."""

import warnings
from typing import Any

from dmql.errors import Error
from dmql.kernels.blas import one_blas_thread
from dmql.kernels.workers import abandonable
from dmql.planner.arrays import Array
from dmql.planner.features.matrix import Matrix
from dmql.planner.options import Option, at_most
from dmql.tasks.shared.supervised.model import Training

UNSETTLED = "The fit had not settled when it stopped. Raise passes to go on."


def passes(default: int) -> Option:
    return Option("passes", at_most(1_000_000), "The most passes over the rows.", default)


def fit_estimator(estimator: Any, matrix: Matrix, training: Training, target: Array) -> None:
    import sklearn
    from sklearn.exceptions import ConvergenceWarning

    training.check_room(len(matrix.terms))
    points = matrix.of(training.rows)

    def work() -> None:
        with sklearn.config_context(assume_finite=True):
            estimator.fit(points, target, sample_weight=training.weights)

    with one_blas_thread(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            abandonable(work)
        except ValueError as failure:
            raise Error(f"The model cannot be fitted: {failure}") from None
    if any(issubclass(warning.category, ConvergenceWarning) for warning in caught):
        training.notices.append(UNSETTLED)
