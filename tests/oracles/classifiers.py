"""The classifiers by patterns, straight from their definitions.

A row is a tuple of values, and a pattern a frozenset of (column, value).
"""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations


def items(row):
    return frozenset(enumerate(row))


def subsets(pattern):
    return [frozenset(s) for n in range(1, len(pattern) + 1) for s in combinations(pattern, n)]


def holders(pattern, rows, labels):
    """By class."""
    return Counter(label for row, label in zip(rows, labels, strict=True) if pattern <= items(row))


def all_patterns(rows):
    """A value that every row has tells nothing."""
    everywhere = frozenset.intersection(*map(items, rows))
    return {pattern for row in rows for pattern in subsets(items(row) - everywhere)}


def cmar_rules(rows, labels, least, coverage):
    """Each kept (pattern, class), with its weight."""
    size, sizes, rules = len(rows), Counter(labels), []
    for pattern in all_patterns(rows):
        held = holders(pattern, rows, labels)
        for label, right in held.items():
            if right >= least and 2 * right >= held.total():
                rank = (
                    -Fraction(right, held.total()),
                    -right,
                    len(pattern),
                    label,
                    sorted(pattern),
                )
                rules.append((rank, pattern, label, right, held.total()))
    rules.sort(key=lambda rule: rule[0])
    kept, times = {}, Counter()
    for place, (_, pattern, label, right, p) in enumerate(rules):
        c = sizes[label]
        if any(other[1] < pattern and other[2] == label for other in rules[:place]):
            continue
        if right * size <= p * c:
            continue
        e = 1 / (p * c) + 1 / (p * (size - c)) + 1 / ((size - p) * c) + 1 / (size - p) / (size - c)
        chi_squared, most = ((n - p * c / size) ** 2 * size * e for n in (right, min(p, c)))
        matched = [n for n, row in enumerate(rows) if pattern <= items(row) and times[n] < coverage]
        if chi_squared >= 3.8415 and any(labels[n] == label for n in matched):
            kept[pattern, label] = chi_squared**2 / most
            times.update(matched)
    return kept


def cpar_rules(rows, labels, label):
    """With all the branches of a round."""
    weights = {n: 1.0 for n, own in enumerate(labels) if own == label}

    def sums(pattern):
        matched = [n for n, row in enumerate(rows) if pattern <= items(row)]
        return sum(weights.get(n, 0) for n in matched), sum(n not in weights for n in matched)

    def grow(rule):
        p, n = sums(rule)
        gains = {}
        for item in set().union(*map(items, rows)):
            after, misses = sums(rule | {item})
            gains[item] = after and after * math.log(after / (after + misses) * (p + n) / p)
        best = [
            item for item, gain in gains.items() if gain >= max(0.7, 0.99 * max(gains.values()))
        ]
        return set().union(*(grow(rule | {item}) for item in best)) if best else {rule}

    found = set()
    while sum(weights.values()) > 0.05 * len(weights) and (grown := grow(frozenset())) != {
        frozenset()
    }:
        found |= grown
        for rule in grown:
            weights |= {n: w * 2 / 3 for n, w in weights.items() if rule <= items(rows[n])}
    return found


def cpar_score(case, rules, rows, labels, label, k):
    helds = (holders(rule, rows, labels) for rule in rules if rule <= items(case))
    best = sorted((held[label] + 1) / (held.total() + len(set(labels))) for held in helds)[-k:]
    return sum(best) / len(best) if best else 0


def pcl_score(case, rows, labels, label, k):
    jumping = {p for p in all_patterns(rows) if set(holders(p, rows, labels)) == {label}}
    counts = {
        p: holders(p, rows, labels)[label] for p in jumping if not any(q < p for q in jumping)
    }
    best = sorted(counts.values(), reverse=True)[:k]
    held = sorted((count for p, count in counts.items() if p <= items(case)), reverse=True)
    return sum(own / top for own, top in zip(held, best, strict=False)) / max(len(best), 1)


def deeps_score(case, rows, labels, label, match):
    reduced = [{n for n, value in enumerate(row) if match(n, value, case[n])} for row in rows]
    own, others = (
        [
            shared
            for shared, theirs in zip(reduced, labels, strict=True)
            if (theirs == label) == side
        ]
        for side in (True, False)
    )
    return sum(not any(shared <= other for other in others) for shared in own) / len(own)
