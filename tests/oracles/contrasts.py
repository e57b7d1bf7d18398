"""Contrasts, by trying every pattern that any basket holds."""

import math
from collections import Counter, defaultdict
from fractions import Fraction

from scipy.stats import chi2_contingency

from tests.oracles.itemsets import subsets


def contrasts(labelled, modifiers, options, patterns_in=subsets):
    """`labelled` are pairs of a class and a basket. `patterns_in` lists all that a basket holds."""
    sizes = Counter(label for label, _ in labelled)
    holders = defaultdict(Counter)
    for label, basket in labelled:
        for pattern in patterns_in(basket):
            holders[pattern][label] += 1
    rows = (
        _row(label, pattern, holders[pattern], sizes)
        for label in sorted(sizes)
        for pattern in sorted(holders)
        if holders[pattern][label]
    )
    return [row for row in rows if _qualifies(row, modifiers, options)]


def minimal(rows, is_within):
    return [
        row
        for row in rows
        if not any(
            other["class"] == row["class"]
            and other["length"] < row["length"]
            and is_within(other["items"], row["items"])
            for other in rows
        )
    ]


def _row(label, pattern, holders, sizes):
    count, others = holders[label], holders.total() - holders[label]
    support = Fraction(count, sizes[label])
    other_support = Fraction(others, sizes.total() - sizes[label])
    is_nested = isinstance(pattern[0], tuple)
    return {
        "class": label,
        "items": [list(element) for element in pattern] if is_nested else list(pattern),
        "length": sum(map(len, pattern)) if is_nested else len(pattern),
        "count": count,
        "support": support,
        "other_count": others,
        "other_support": other_support,
        "growth": support / other_support if others else math.inf,
        "difference": support - other_support,
    }


def p_value(count, size, other_count, other_size):
    table = [[count, size - count], [other_count, other_size - other_count]]
    return chi2_contingency(table, correction=False).pvalue


def _qualifies(row, modifiers, options):
    bounds = {
        name: options[name]
        for name in ("support", "count", "growth", "difference")
        if name in options
    }
    return (
        all(row[name] >= bound for name, bound in bounds.items())
        and (row["difference"] > 0 or "growth" in bounds or "difference" in bounds)
        and ("JUMPING" not in modifiers or not row["other_count"])
    )
