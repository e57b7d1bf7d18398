"""What a pattern's statistics must reach, given how many patterns could have been tested."""

import math
from fractions import Fraction

import numpy as np

from dmql.planner.arrays import Array

_LONGEST_COUNTED = 64


def log_sets(choices: list[int], free_items: int, longest: int) -> Array:
    """By length, the log of the number of patterns, whether or not the search visits them.

    A pattern takes at most one of each attribute's `choices`, and any of the `free_items`.
    """
    counted = min(longest, _LONGEST_COUNTED)
    ways = np.full(counted + 1, -np.inf)
    for length in range(min(counted, free_items) + 1):
        ways[length] = math.log(math.comb(free_items, length))
    for choice in filter(None, choices):
        ways[1:] = np.logaddexp(ways[1:], ways[:-1] + math.log(choice))
    every = free_items * math.log(2) + sum(math.log1p(choice) for choice in choices)
    # Never falling with the length lets the search rule a pattern's extensions out.
    return np.maximum.accumulate(np.append(ways, [every] * (longest - counted)))


def bars(
    significance: Fraction | None, p_value: Fraction | None, log_tests: Array
) -> tuple[Array, Array]:
    """By length, the least chi-squared and the least half of the likelihood-ratio statistic.

    Length n gets one part in 2**n of the significance, shared among its tests (Bay and Pazzani,
    2001). Chi-squared alone is too generous far out in the tail, so the likelihood ratio, which
    bounds the exact test's p-value, must pass too.
    """
    chi_squared, likelihood = np.zeros((2, len(log_tests)))
    if significance is None and p_value is None:
        return chi_squared, likelihood
    from scipy.special import chdtri, ndtri_exp

    if p_value is not None:
        chi_squared += chdtri(1, float(p_value))
    if significance is not None:
        halvings = np.arange(len(log_tests)) * math.log(2)
        likelihood = log_tests + halvings - math.log(significance or 1e-300)
        chi_squared = np.maximum(chi_squared, ndtri_exp(-likelihood - math.log(2)) ** 2)
    return chi_squared, likelihood
