"""The functions of statistics that NumPy lacks."""

import math

import numpy as np

from dmql.kernels.jit import Array, kernel


def chi_squared_tail(statistics: Array) -> Array:
    """The p-value of each chi-squared statistic, at one degree of freedom."""
    values = np.sqrt(statistics / 2)
    _complementary_error(values)
    return values


@kernel
def _complementary_error(values: Array) -> None:
    for at in range(len(values)):
        values[at] = math.erfc(values[at])


def softmax(scores: Array) -> Array:
    """By class and then row."""
    odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)
