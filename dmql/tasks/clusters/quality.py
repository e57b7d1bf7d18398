"""Measures of how well rows are clustered."""

from collections.abc import Iterable

import numpy as np

from dmql.kernels.points.centres import add_points
from dmql.planner.arrays import Array


def sums_by_label(lines: Array, labels: Array, count: int) -> Array:
    """By line and then label."""
    sums, rows = np.zeros((len(lines), count)), np.flatnonzero(labels >= 0)
    add_points(sums, lines, rows, labels[rows].astype(np.int32), np.ones(len(rows)))
    return sums


def silhouettes(distances: Array, own: Array, labels: Array) -> Array:
    """For some rows, from their own labels and their distances to all. A row alone scores 0."""
    sizes, rows = np.bincount(labels), np.arange(len(own))
    totals = sums_by_label(distances, labels, len(sizes))
    inside = totals[rows, own] / np.maximum(sizes[own] - 1, 1)
    means = np.divide(totals, sizes, out=np.full(totals.shape, np.inf), where=sizes > 0)
    means[rows, own] = np.inf
    outside = means.min(axis=1)
    larger = np.maximum(inside, outside)
    is_defined = (sizes[own] > 1) & (larger > 0) & (larger < np.inf)
    gaps = np.subtract(outside, inside, out=np.zeros(len(own)), where=is_defined)
    return np.divide(gaps, larger, out=gaps, where=is_defined)


def squared_errors(lines: Iterable[Array], labels: Array, sizes: Array) -> Array:
    """By label, the sum of squared distances to the cluster's mean."""
    errors = np.zeros(len(sizes))
    with np.errstate(over="ignore", invalid="ignore"):
        for line in lines:
            means = np.bincount(labels, line) / sizes
            errors += np.bincount(labels, np.square(line - means[labels]))
    return errors
