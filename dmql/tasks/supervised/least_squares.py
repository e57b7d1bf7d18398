"""Least squares by QR, a batch of rows at a time, so the whole matrix is never in memory."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dmql.errors import Error
from dmql.kernels.workers import check_stop, parallel_map, slices
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.tasks.supervised.model import Training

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


def least_squares(
    training: Training, lines_of: Callable[[Rows], Array], width: int, penalty: float = 0
) -> Solution:
    """`lines_of` gives terms by row. Each class is an output of 0 or 1, or else the number is one.

    Where terms are collinear, the weights are the smallest that fit.
    """
    if width > MOST_TERMS:
        message = f"Least squares takes at most {MOST_TERMS:,} terms, and there are {width:,}."
        raise Error(message, hint="Name fewer columns after RELATED TO, or write USING tree.")
    target, classes = training.target, np.arange(training.class_count)[:, None]
    # A number is fitted as a share of its range: a large offset would swamp the intercept.
    low, span = (0.0, 1.0) if len(classes) else (target.min(), np.ptp(target / 2) or 1.0)
    size = max(_ROWS_A_BATCH, 4 * width)

    def triangle(task: slice) -> Array:
        upper = np.zeros((0, 1 + width + max(len(classes), 1)))
        for start in range(task.start, task.stop, size):
            check_stop()
            batch = slice(start, min(start + size, task.stop))
            own = target[batch]
            outputs = own == classes if len(classes) else own / span - low / span
            lines = np.vstack([np.ones(len(own)), lines_of(training.rows.between(batch)), outputs])
            if training.weights is not None:
                lines *= np.sqrt(training.weights[batch])
            upper = _triangle(np.hstack([upper.T, lines]).T)
        return upper

    triangles = parallel_map(triangle, slices(len(target), size * _BATCHES_A_TASK))
    if penalty:
        triangles.append(np.sqrt(penalty) * np.eye(1 + width, triangles[0].shape[1])[1:])
    terms, outputs = np.hsplit(_triangle(np.vstack(triangles)), [1 + width])
    left, values, basis = np.linalg.svd(terms, full_matrices=False)
    rank = np.count_nonzero(values > values[0] * _NEGLIGIBLE)
    left, values, basis = left[:, :rank], values[:rank], basis[:rank]
    weights = (outputs.T @ left / values) @ basis
    residual = float(np.linalg.norm(terms @ weights.T - outputs))
    weights *= span
    weights[:, 0] += low
    return Solution(weights, residual * span, basis, values)
