"""Association rules by their definitions: try every split, and measure it in exact fractions."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache

from tests.oracles.itemsets import count_subsets, subsets

STANDARD_MEASURES = ("count", "support", "confidence", "lift", "leverage", "conviction")
EXTRA_MEASURES = (
    *("chi_squared", "p_value", "kulczynski", "imbalance"),
    *("jaccard", "cosine", "odds_ratio", "coverage"),
)


@dataclass(frozen=True)
class RuleOptions:
    bounds: dict[str, Fraction] = field(default_factory=dict)  # thresholds, by measure
    nonredundant: bool = False
    max_antecedent: int | None = None
    max_consequent: int | None = None
    antecedent: tuple | None = None
    consequent: tuple | None = None
    analyze: tuple[str, ...] = ()


def rules(baskets, search, options):
    return rule_rows(count_subsets(baskets, search.excluding), len(baskets), search, options)


def rule_rows(counts, total, search, options):
    """The rules among the counted itemsets, best first."""
    ranked = []
    for items, count in counts.items():
        if not (search.is_frequent(items, count, total) and search.selects(items)):
            continue
        for left in subsets(items)[:-1]:
            right = tuple(item for item in items if item not in left)
            values = measures(count, counts[left], counts[right], total)
            if (
                _fits(left, options.max_antecedent, options.antecedent)
                and _fits(right, options.max_consequent, options.consequent)
                and _meets(values, {"confidence": Fraction(1, 2), **options.bounds})
                and not (options.nonredundant and _is_redundant(left, right, counts))
            ):
                row = {"antecedent": list(left), "consequent": list(right)}
                row |= {name: values[name] for name in STANDARD_MEASURES + options.analyze}
                ranked.append(((-values["lift"], len(items), -count, items, right), row))
    return [row for _, row in sorted(ranked)][: search.limit]


@cache
def measures(both, left, right, total):
    """Every measure of a rule, from the baskets that hold both sides and each side."""
    p_both, p_left, p_right = (Fraction(count, total) for count in (both, left, right))
    only_left, only_right, neither = left - both, right - both, total - left - right + both
    chi_squared = _chi_squared([[both, only_left], [only_right, neither]])
    return {
        "count": both,
        "support": p_both,
        "confidence": p_both / p_left,
        "lift": p_both / (p_left * p_right),
        "leverage": p_both - p_left * p_right,
        "conviction": _ratio(p_left * (1 - p_right), p_left - p_both),
        "chi_squared": chi_squared,
        "p_value": None if chi_squared is None else math.erfc(math.sqrt(chi_squared / 2)),
        "kulczynski": (p_both / p_left + p_both / p_right) / 2,
        "imbalance": Fraction(abs(left - right), left + right - both),
        "jaccard": Fraction(both, left + right - both),
        "cosine": _root(Fraction(both**2, left * right)),
        "odds_ratio": _ratio(both * neither, only_left * only_right),
        "coverage": p_left,
    }


def _ratio(numerator, denominator):
    if denominator:
        return Fraction(numerator, denominator)
    return math.inf if numerator else None


def _root(square):
    """Exact where the root is a fraction, which is where it can equal a threshold."""
    root = Fraction(math.isqrt(square.numerator), math.isqrt(square.denominator))
    return root if root**2 == square else math.sqrt(square)


def _chi_squared(table):
    rows = [sum(row) for row in table]
    columns = [sum(column) for column in zip(*table, strict=True)]
    if 0 in rows + columns:
        return None
    cells = [
        (table[i][j], Fraction(rows[i] * columns[j], sum(rows))) for i in (0, 1) for j in (0, 1)
    ]
    return sum((observed - expected) ** 2 / expected for observed, expected in cells)


def _fits(side, longest, allowed):
    return len(side) <= (longest or len(side)) and set(side) <= set(allowed or side)


def _meets(values, bounds):
    return all(
        values[name] is not None
        and (values[name] <= bound if name == "p_value" else values[name] >= bound)
        for name, bound in bounds.items()
    )


def _is_redundant(left, right, counts):
    def confidence(antecedent):
        return Fraction(counts[tuple(sorted(antecedent + right))], counts[antecedent])

    return any(confidence(smaller) >= confidence(left) for smaller in subsets(left)[:-1])
