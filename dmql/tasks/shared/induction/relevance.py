"""How well an attribute tells classes apart."""

from typing import NamedTuple

import numpy as np

from dmql.planner.arrays import Array


class Relevance(NamedTuple):
    gain: float
    gain_ratio: float
    chi_squared: float
    p_value: float


def relevance(values: Array, classes: Array, counts: Array) -> Relevance:
    """From the cells of a contingency table, each as two codes and a count above zero."""
    from scipy.special import chdtrc

    by_value, by_class = np.bincount(values, counts), np.bincount(classes, counts)
    total = counts.sum()
    expected = by_value[values] * by_class[classes] / total
    gain = max(0.0, float((counts * np.log2(counts / expected)).sum() / total))
    shares = by_value[by_value > 0] / total
    entropy = float(-(shares * np.log2(shares)).sum())
    # Each empty cell adds just what was expected in it.
    statistic = float(((counts - expected) ** 2 / expected).sum() + max(0, total - expected.sum()))
    freedom = (len(shares) - 1) * (np.count_nonzero(by_class) - 1)
    if not freedom:
        return Relevance(0.0, 0.0, 0.0, 1.0)
    return Relevance(gain, gain / entropy, statistic, float(chdtrc(freedom, statistic)))
