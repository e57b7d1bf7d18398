"""The Haar wavelet transform, of each row of a matrix."""

import numpy as np

from dmql.planner.arrays import Array

_ROOT = np.sqrt(2)


def by_level(values: Array) -> list[Array]:
    """The scaled mean, and then the details from the coarsest to the finest.

    The last value counts as repeated up to a power of two. Details that lie wholly in that padding
    are zero, and are left out.
    """
    sums, padding, details = values, values[:, -1:], []
    while sums.shape[1] > 1:
        sums = np.hstack([sums, padding]) if sums.shape[1] % 2 else sums
        pairs = sums.ravel()[::2], sums.ravel()[1::2]
        differences, sums = (own(*pairs).reshape(len(values), -1) for own in (np.subtract, np.add))
        differences /= _ROOT
        sums /= _ROOT
        padding = 2 * padding / _ROOT
        details.append(differences)
    return [sums, *reversed(details)]


def transform(values: Array) -> Array:
    """The same in one row, with the zeros."""
    mean, *details = by_level(values)
    coefficients = np.zeros((len(values), 1 << len(details)))
    coefficients[:, :1] = mean
    for depth, own in enumerate(details):
        coefficients[:, 1 << depth :][:, : own.shape[1]] = own
    return coefficients


def inverse(coefficients: Array) -> Array:
    sums = coefficients[:, :1]
    while (width := sums.shape[1]) < coefficients.shape[1]:
        details = coefficients[:, width : 2 * width]
        sums = np.dstack([sums + details, sums - details]).reshape(len(sums), -1) / _ROOT
    return sums
