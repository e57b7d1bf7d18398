"""Contrasts, by trying every pattern that any basket holds."""

import math
from fractions import Fraction
from itertools import combinations

from scipy.stats import chi2_contingency


def subsets(items):
    ordered = sorted(items)
    return [own for size in range(1, len(ordered) + 1) for own in combinations(ordered, size)]


def contrasts(labelled, modifiers, options, holds=None, candidates=None):
    """`labelled` are pairs of a class and a basket. `holds(a, b)` says that a has all of b."""
    holds = holds or (lambda basket, pattern: set(pattern) <= set(basket))
    candidates = candidates or {own for _, basket in labelled for own in subsets(basket)}
    rows = []
    for label in sorted({label for label, _ in labelled}):
        own = [basket for name, basket in labelled if name == label]
        rest = [basket for name, basket in labelled if name != label]
        found = [_row(label, pattern, own, rest, holds) for pattern in sorted(candidates)]
        rows += [row for row in found if _qualifies(row, modifiers, options)]
    return rows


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


def _row(label, pattern, own, rest, holds):
    count, others = (sum(holds(basket, pattern) for basket in side) for side in (own, rest))
    support, other_support = Fraction(count, len(own)), Fraction(others, len(rest))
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
        row["count"] > 0
        and all(row[name] >= bound for name, bound in bounds.items())
        and (row["difference"] > 0 or "growth" in bounds or "difference" in bounds)
        and ("JUMPING" not in modifiers or not row["other_count"])
    )
