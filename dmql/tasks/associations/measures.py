"""Every measure of a rule, from its two-by-two table of counts."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from dmql.kernels.itemsets.rules import ANTECEDENT_COUNT, CONSEQUENT_COUNT, COUNT
from dmql.kernels.statistics import chi_squared_tail
from dmql.planner.arrays import Array
from dmql.planner.options import Option, number, share


class Counts(NamedTuple):
    """The baskets that hold the antecedent, the consequent and both; and all baskets."""

    a: Any
    b: Any
    ab: Any
    n: Any

    @staticmethod
    def of(rules: Array, baskets: int | Array, dtype: type = np.float64) -> "Counts":
        columns = (ANTECEDENT_COUNT, CONSEQUENT_COUNT, COUNT)
        total: Any = baskets.astype(dtype) if isinstance(baskets, np.ndarray) else baskets
        return Counts._make([*(rules[:, column].astype(dtype) for column in columns), total])


def totals_of(baskets: int | Array, rules: Array) -> int | Array:
    """The number of all baskets is the same for every rule, or is given for each."""
    return baskets[rules] if isinstance(baskets, np.ndarray) else baskets


@dataclass(frozen=True)
class Measure:
    """A ratio of whole numbers, so that it can be compared with a threshold exactly."""

    name: str
    summary: str
    ratio: Callable[..., tuple[Any, Any]]
    is_share: bool = False

    @property
    def option(self) -> Option:
        return Option(self.name, share if self.is_share else number, self.summary)

    def values(self, counts: Counts) -> Array:
        """Infinite where only the denominator is zero, and NaN where both terms are."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.divide(*self.ratio(*counts))

    def passes(self, rules: Array, baskets: int | Array, threshold: Fraction) -> Array:
        values = Measure.values(self, Counts.of(rules, baskets))
        bound = float(threshold)
        passed = values >= bound
        close = np.flatnonzero(np.abs(values - bound) <= 1e-9 * (abs(bound) + 1e-3))
        above, below = self.ratio(*Counts.of(rules[close], totals_of(baskets, close), object))
        passed[close] = above * threshold.denominator >= below * threshold.numerator
        return passed


class _Root(Measure):
    def values(self, counts: Counts) -> Array:
        return np.sqrt(super().values(counts))

    def passes(self, rules: Array, baskets: int | Array, threshold: Fraction) -> Array:
        return super().passes(rules, baskets, threshold**2)


class _Tail(Measure):
    def values(self, counts: Counts) -> Array:
        statistics = super().values(counts)
        return chi_squared_tail(statistics) if len(statistics) else statistics

    def passes(self, rules: Array, baskets: int | Array, threshold: Fraction) -> Array:
        return self.values(Counts.of(rules, baskets)) <= float(threshold)


def _chi_squared(a: Any, b: Any, ab: Any, n: Any) -> tuple[Any, Any]:
    return n * (ab * n - a * b) ** 2, a * b * (n - a) * (n - b)


_ALL = (
    Measure("confidence", "P(B given A).", lambda a, b, ab, n: (ab, a), is_share=True),
    Measure("lift", "P(A, B) / (P(A) P(B)).", lambda a, b, ab, n: (ab * n, a * b)),
    Measure("leverage", "P(A, B) - P(A) P(B).", lambda a, b, ab, n: (ab * n - a * b, n * n)),
    Measure(
        "conviction",
        "P(A) P(not B) / P(A, not B).",
        lambda a, b, ab, n: (a * (n - b), n * (a - ab)),
    ),
    Measure("chi_squared", "Pearson's statistic for the two-by-two table.", _chi_squared),
    _Tail(
        "p_value",
        "Of that statistic. As a threshold, the most allowed.",
        _chi_squared,
        is_share=True,
    ),
    Measure(
        "kulczynski",
        "The mean of P(B given A) and P(A given B).",
        lambda a, b, ab, n: (ab * (a + b), 2 * a * b),
        is_share=True,
    ),
    Measure(
        "imbalance",
        "abs(P(A) - P(B)) / P(A or B).",
        lambda a, b, ab, n: (abs(a - b), a + b - ab),
        is_share=True,
    ),
    Measure("jaccard", "P(A, B) / P(A or B).", lambda a, b, ab, n: (ab, a + b - ab), is_share=True),
    _Root(
        "cosine", "P(A, B) / sqrt(P(A) P(B)).", lambda a, b, ab, n: (ab * ab, a * b), is_share=True
    ),
    Measure(
        "odds_ratio",
        "The odds of B with A over its odds without A.",
        lambda a, b, ab, n: (ab * (n - a - b + ab), (a - ab) * (b - ab)),
    ),
    Measure("coverage", "P(A).", lambda a, b, ab, n: (a, n), is_share=True),
)
MEASURES = {measure.name: measure for measure in _ALL}
