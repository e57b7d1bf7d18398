"""What makes a pattern a contrast between a class and the rest.

A pattern's *score* is its difference in support, times both sizes to keep it whole. No extension
can do better than the pattern would with no holder in the rest, which prunes.
"""

import math
from typing import NamedTuple

from dmql.kernels.jit import Array, inner, kernel


class Criteria(NamedTuple):
    own: int
    other: int
    """The sizes of the class and of the rest."""
    least_count: int
    least_score: int
    growth: tuple[int, int]  # A pattern needs own * growth[1] >= other * growth[0].
    least_chi_squared: Array  # By length.
    least_likelihood: Array  # By length: half the likelihood-ratio statistic.
    is_minimal: bool


@inner
def score(criteria: Criteria, own: int, other: int) -> int:
    return own * criteria.other - other * criteria.own


@inner
def _term(count: float, expected: float) -> float:
    return count * math.log(count / expected) if count else 0.0


@inner
def is_significant(criteria: Criteria, own: int, other: int, length: int) -> bool:
    if not criteria.least_chi_squared[length]:
        return True
    total, held = float(criteria.own + criteria.other), float(own + other)
    excess, share = float(score(criteria, own, other)), criteria.own / total
    margins = held * (total - held) * criteria.own * criteria.other
    if excess <= 0 or total * excess * excess < criteria.least_chi_squared[length] * margins:
        return False
    likelihood = _term(own, held * share) + _term(other, held * (1 - share))
    likelihood += _term(criteria.own - own, (total - held) * share)
    likelihood += _term(criteria.other - other, (total - held) * (1 - share))
    return likelihood >= criteria.least_likelihood[length] - 1e-9 * total


@inner
def qualifies(criteria: Criteria, own: int, other: int, length: int) -> bool:
    return (
        own >= criteria.least_count
        and score(criteria, own, other) >= criteria.least_score
        and own * criteria.growth[1] >= other * criteria.growth[0]
        and is_significant(criteria, own, other, length)
    )


@kernel
def flag_qualifying(
    criteria: Criteria, own: Array, other: Array, lengths: Array, out: Array
) -> None:
    for row in range(len(out)):
        out[row] = qualifies(criteria, own[row], other[row], lengths[row])
