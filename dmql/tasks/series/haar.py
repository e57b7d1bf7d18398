"""The Haar wavelet transform, of each row of a matrix."""

import numpy as np

from dmql.planner.arrays import Array


def transform(values: Array) -> Array:
    """The scaled mean, and then the details from the coarsest to the finest.

    The last value is repeated up to a power of two.
    """
    length = values.shape[1]
    sums = np.pad(values, ((0, 0), (0, (1 << (length - 1).bit_length()) - length)), "edge")
    details = []
    while sums.shape[1] > 1:
        details.append((sums[:, ::2] - sums[:, 1::2]) / np.sqrt(2))
        sums = (sums[:, ::2] + sums[:, 1::2]) / np.sqrt(2)
    return np.hstack([sums, *reversed(details)])


def inverse(coefficients: Array) -> Array:
    sums = coefficients[:, :1]
    while (width := sums.shape[1]) < coefficients.shape[1]:
        details = coefficients[:, width : 2 * width]
        sums = np.dstack([sums + details, sums - details]).reshape(len(sums), -1) / np.sqrt(2)
    return sums
