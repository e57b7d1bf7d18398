"""Models that add up weighted terms."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.features.feature import Feature
from dmql.planner.features.matrix import Matrix
from dmql.planner.features.rows import Rows
from dmql.sql import literal
from dmql.tasks.shared.models.exporting import sum_sql
from dmql.tasks.shared.supervised.model import Training, Variables
from dmql.tasks.shared.supervised.scores import Scorer, calibration_rows, sharpness

CLASS_COLUMNS = ("class", "term", "coefficient")


@dataclass(frozen=True)
class Sums:
    matrix: Matrix
    """With no compressed term."""
    weights: Array
    """By sum: the intercept, and then each term's."""

    def of(self, rows: Rows) -> Array:
        """By sum and then row."""
        with np.errstate(over="ignore", invalid="ignore"):  # Huge values give infinite sums.
            return self.weights[:, 1:] @ self.matrix.of(rows, by_row=False) + self.weights[:, :1]

    def sql(self, features: list[Feature]) -> list[str]:
        terms = self.matrix.sql(features)
        return [
            sum_sql(
                [literal(intercept)]
                + [f"{literal(w)} * {term}" for w, term in zip(own, terms, strict=True) if w]
            )
            for intercept, *own in self.weights.tolist()
        ]

    def names(self, features: list[Feature]) -> pa.Array:
        return arrays.strings(["(intercept)", *self.matrix.names(features)])


def in_own_units(matrix: Matrix, weights: Array) -> Array:
    """Weights for the columns as they are, from those for the standardized terms."""
    centres, spreads = np.array([(term.centre, term.spread) for term in matrix.terms]).T
    slopes = weights[:, 1:] / spreads
    return np.column_stack([weights[:, 0] - slopes @ centres, slopes])


@dataclass(frozen=True)
class Hyperplanes(Scorer):
    sums: Sums
    """One for each class. Of just two classes, the first scores zero and the second has the sum."""
    class_count: int
    sharpness: float = 1.0
    threshold: float = 0.0
    """What the second of two classes' sum must exceed."""

    def calibrated(self, training: Training) -> "Hyperplanes":
        sample = calibration_rows(len(training.rows), training.class_count)
        scores = self.scores(training.rows.take(sample))
        return replace(self, sharpness=sharpness(scores, training.target[sample]))

    def scores(self, rows: Rows) -> Array:
        sums = self.sums.of(rows)
        if self._is_binary:
            sums = np.vstack([np.full(len(rows), self.threshold), sums])
        return sums * self.sharpness

    @property
    def _is_binary(self) -> bool:
        return self.class_count == 2

    def scores_sql(self, variables: Variables) -> list[str]:
        sums = [literal(self.threshold)] * self._is_binary + self.sums.sql(variables.features)
        return sums if self.sharpness == 1 else [f"{s} * {literal(self.sharpness)}" for s in sums]

    def table(self, variables: Variables) -> pa.Table:
        coefficients = in_own_units(self.sums.matrix, self.sums.weights)
        owners, terms = np.divmod(np.arange(coefficients.size), coefficients.shape[1])
        columns = (
            variables.classes.take(to_arrow(owners + self._is_binary)),
            self.sums.names(variables.features).take(to_arrow(terms)),
            to_arrow(coefficients.reshape(-1)),
        )
        return pa.Table.from_arrays(columns, CLASS_COLUMNS)


def for_one_class(matrix: Matrix) -> Hyperplanes:
    return Hyperplanes(Sums(matrix, np.zeros((1, len(matrix.terms) + 1))), 1)
