"""Outliers against the correlations between numbers."""

from dataclasses import dataclass, replace

import numpy as np

from dmql.errors import Error
from dmql.planner.arrays import Array
from dmql.planner.features.matrix import Matrix
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.tasks.outliers.model import Detector, Training, Verdict, check_numbers
from dmql.tasks.outliers.reasons import Causes
from dmql.tasks.shared.models.gaps import Gaps

MOST_NUMBERS = 1_000

_RIDGE = 1e-9
"""Keeps the correlations invertible when one column follows from the others."""


@dataclass(frozen=True)
class Ellipsoid(Detector):
    matrix: Matrix
    """Standardized numbers only."""
    precision: Array

    @staticmethod
    def around(rows: Rows, matrix: Matrix, ridge: float) -> "Ellipsoid":
        numbers = replace(matrix, terms=[term for term in matrix.terms if term.is_number])
        points = numbers.of(rows, by_row=False)
        correlations = points @ points.T / max(len(rows) - 1, 1)
        return Ellipsoid(numbers, np.linalg.inv(correlations + ridge * np.eye(len(points))))

    def judge(self, rows: Rows, *, explains: bool) -> Verdict:
        """A number is expected to be what a regression on the others makes it."""
        points, own = self.matrix.of(rows, by_row=False), [t.feature for t in self.matrix.terms]
        is_missing = np.isnan(rows.values[own])
        Gaps(is_missing).fill(points, self.precision)  # A column's mean may be far from the row.
        pulls = self.precision @ points
        scores = np.sqrt(np.einsum("dr,dr->r", points, pulls).clip(0))
        if not explains:
            return Verdict(scores)
        residuals, blame = pulls / self.precision.diagonal()[:, None], np.zeros(rows.values.shape)
        blame[own] = residuals * pulls * ~is_missing
        expected = self.matrix.restore((points - residuals).T, rows.features).values
        return Verdict(scores, Causes.of(rows, blame, expected))


def _fit(training: Training) -> Ellipsoid:
    check_numbers(training)
    if sum(not feature.is_category for feature in training.rows.features) > MOST_NUMBERS:
        raise Error(f"This method takes at most {MOST_NUMBERS:,} columns of numbers.")
    matrix = Matrix.for_distances(training.rows, [], compress=False)
    return Ellipsoid.around(training.rows, matrix, _RIDGE)


METHOD = Method(
    ("mahalanobis",),
    "The distance from the mean in standard deviations, allowing for correlations.",
    Ellipsoid,
    _fit,
)
