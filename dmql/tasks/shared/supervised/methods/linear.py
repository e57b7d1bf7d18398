"""Linear regression, for numbers and as a classifier."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from dmql.planner.arrays import Array, to_arrow
from dmql.planner.features.matrix import Matrix
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, not_negative
from dmql.tasks.shared.supervised.least_squares import Solution, least_squares
from dmql.tasks.shared.supervised.model import WEIGHTS, Model, Training, Variables
from dmql.tasks.shared.supervised.sums import CLASS_COLUMNS, Hyperplanes, Sums, in_own_units

_NAMES = ("linear", "linear_regression", "regression", "least_squares")
_COLUMNS = ("term", "coefficient", "std_error", "p_value")
_PENALTY = Option("penalty", not_negative, "The ridge penalty on standardized coefficients.", 0)


@dataclass(frozen=True)
class Line(Model):
    sums: Sums
    errors: Array
    """The coefficients' standard errors, or NaN."""
    freedom: int

    def predict(self, rows: Rows) -> Array:
        return self.sums.of(rows)[0]

    def sql(self, variables: Variables) -> str:
        return self.sums.sql(variables.features)[0]

    def table(self, variables: Variables) -> pa.Table:
        from scipy.special import stdtr

        [coefficients] = in_own_units(self.sums.matrix, self.sums.weights)
        with np.errstate(divide="ignore", invalid="ignore"):
            p_values = 2 * stdtr(self.freedom, -np.abs(coefficients / self.errors))
        numbers = (to_arrow(n, nulls=np.isnan(n)) for n in (coefficients, self.errors, p_values))
        return pa.Table.from_arrays([self.sums.names(variables.features), *numbers], _COLUMNS)


def _solve(training: Training) -> tuple[Matrix, Solution]:
    matrix = Matrix.for_sums(training.rows, training.notices)
    lines_of, width = partial(matrix.of, by_row=False), len(matrix.terms)
    return matrix, least_squares(training, lines_of, width, training.settings["penalty"])


def _fit_line(training: Training) -> Line:
    matrix, solution = _solve(training)
    rank, size = solution.basis.shape
    freedom, errors = len(training.rows) - rank, np.full(size, np.nan)
    # Each coefficient is a combination of the standardized ones, which the data may not determine.
    combinations = in_own_units(matrix, np.eye(size))
    units = np.abs(combinations).max(axis=0)
    combinations /= units
    along = solution.basis @ combinations
    is_known = np.linalg.norm(combinations - solution.basis.T @ along, axis=0) < 1e-7
    if freedom and not training.settings["penalty"]:
        spreads = np.linalg.norm(along / solution.singular_values[:, None], axis=0) * units
        errors[is_known] = (spreads * solution.residual / np.sqrt(freedom))[is_known]
    if rank < size:
        training.notices.append(
            "Some terms are constant or follow from others, so other coefficients fit as well."
        )
    return Line(Sums(matrix, solution.weights), errors, freedom)


def _fit_classes(training: Training) -> Hyperplanes:
    matrix, solution = _solve(training)
    weights = solution.weights[1:] if training.class_count == 2 else solution.weights
    model = Hyperplanes(Sums(matrix, weights), training.class_count, threshold=0.5)
    return model.calibrated(training)


REGRESSOR = Method(
    names=_NAMES,
    summary="Least squares, with each coefficient's standard error and p-value.",
    model=Line,
    fit=_fit_line,
    options=(_PENALTY,),
    columns=_COLUMNS,
)
CLASSIFIER = Method(
    names=_NAMES,
    summary="Least squares on each class coded as 0 or 1. The highest fit wins.",
    model=Hyperplanes,
    fit=_fit_classes,
    options=(_PENALTY, WEIGHTS),
    columns=CLASS_COLUMNS,
)
