"""Least squares, a batch of rows at a time, so the whole matrix is never in memory."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from dmql.errors import Error
from dmql.kernels.workers import check_stop, parallel_map, slices
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.tasks.shared.supervised.model import Training

MOST_TERMS = 5_000

_ROWS_A_BATCH, _BATCHES_A_TASK = 4_096, 16
_NEGLIGIBLE = 1e-11


class Solution(NamedTuple):
    weights: Array
    """By output: the intercept, and then each term's."""
    residual: float
    """The root of the sum of all squared errors."""
    basis: Array
    """Orthonormal rows that span the combinations of weights which the data determine."""
    singular_values: Array
    """By row of the basis."""


def _triangle(matrix: Array) -> Array:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


class _Problem:
    """`lines_of` gives terms by row. Each class is an output of 0 or 1, or else the number is."""

    def __init__(self, training: Training, lines_of: Callable[[Rows], Array], width: int) -> None:
        if width > MOST_TERMS:
            message = f"Least squares takes at most {MOST_TERMS:,} terms, and there are {width:,}."
            raise Error(message, hint="Name fewer columns after RELATED TO, or write USING tree.")
        self._training, self._lines_of, target = training, lines_of, training.target
        # A number is fitted as a share of its range: a large offset would swamp the intercept.
        self._low: float
        self._low, self.span = (
            (0.0, 1.0) if training.class_count else (target.min(), np.ptp(target / 2) or 1.0)
        )
        self._size = max(_ROWS_A_BATCH, 4 * width)
        self.tasks = slices(len(target), self._size * _BATCHES_A_TASK)

    def batches(self, task: slice) -> Iterator[Array]:
        """A line of ones, then one for each term and each output."""
        training, classes = self._training, np.arange(self._training.class_count)[:, None]
        for start in range(task.start, task.stop, self._size):
            check_stop()
            batch = slice(start, min(start + self._size, task.stop))
            own, terms = training.target[batch], self._lines_of(training.rows.between(batch))
            outputs = own == classes if len(classes) else own / self.span - self._low / self.span
            lines = np.vstack([np.ones(len(own)), terms, outputs])
            if training.weights is not None:
                lines *= np.sqrt(training.weights[batch])
            yield lines

    def in_own_units(self, weights: Array) -> Array:
        weights = weights * self.span
        weights[:, 0] += self._low
        return weights


def least_squares(
    training: Training, lines_of: Callable[[Rows], Array], width: int, penalty: float = 0
) -> Solution:
    """By QR. Where terms are collinear, the weights are the smallest that fit."""
    problem = _Problem(training, lines_of, width)

    def triangle(task: slice) -> Array:
        upper = np.zeros((0, 1 + width + max(training.class_count, 1)))
        for lines in problem.batches(task):
            upper = _triangle(np.hstack([upper.T, lines]).T)
        return upper

    triangles = parallel_map(triangle, problem.tasks)
    if penalty:
        triangles.append(np.sqrt(penalty) * np.eye(1 + width, triangles[0].shape[1])[1:])
    terms, outputs = np.hsplit(_triangle(np.vstack(triangles)), [1 + width])
    left, values, basis = np.linalg.svd(terms, full_matrices=False)
    rank = np.count_nonzero(values > values[0] * _NEGLIGIBLE)
    left, values, basis = left[:, :rank], values[:rank], basis[:rank]
    weights = (outputs.T @ left / values) @ basis
    residual = float(np.linalg.norm(terms @ weights.T - outputs))
    return Solution(problem.in_own_units(weights), residual * problem.span, basis, values)


def ridge_weights(
    training: Training, lines_of: Callable[[Rows], Array], width: int, penalty: float
) -> Array:
    """By the normal equations: quicker than QR, but the penalty must outweigh their rounding."""
    problem, size = _Problem(training, lines_of, width), 1 + width

    def products(task: slice) -> Array:
        return reduce(np.add, ((lines @ lines.T)[:size] for lines in problem.batches(task)))

    terms, outputs = np.hsplit(reduce(np.add, parallel_map(products, problem.tasks)), [size])
    terms[1:, 1:] += penalty * np.eye(width)
    return problem.in_own_units(np.ascontiguousarray(np.linalg.solve(terms, outputs).T))
