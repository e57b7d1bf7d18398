"""The best split of some rows, by trying every one in exact arithmetic where that is possible.

A row is (values, target, weight), and None is a missing value. A split is a list of groups of rows.
"""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations, product


def weight(rows):
    return sum(Fraction(w) for _, _, w in rows)


def shares(rows):
    weights = Counter()
    for _, target, w in rows:
        weights[target] += Fraction(w) / weight(rows)
    return weights


def squares(rows):
    mean = sum(Fraction(target) for _, target, _ in rows) / len(rows)
    return sum((Fraction(target) - mean) ** 2 for _, target, _ in rows)


def gini(rows):
    return weight(rows) * (1 - sum(share**2 for share in shares(rows).values()))


def entropy(rows):
    return -weight(rows) * sum(share * math.log(share) for share in shares(rows).values())


def gain(impurity):
    return lambda groups: float(impurity(sum(groups, [])) - sum(map(impurity, groups)))


def phi(groups):
    left, right = groups
    first, second = shares(left), shares(right)
    gaps = sum(abs(first[target] - second[target]) for target in {*first, *second})
    return float(2 * weight(left) * weight(right) / weight(left + right) * gaps)


def spread(groups):
    whole = weight(sum(groups, []))
    return -sum(weight(group) * math.log(weight(group) / whole) for group in groups)


def splits(rows, column, *, is_text, is_multiway, skips_missing, min_leaf):
    if skips_missing:
        rows = [row for row in rows if row[0][column] is not None]
    values = sorted({row[0][column] for row in rows}, key=lambda v: (v is None, v))
    if is_text and is_multiway:
        groups = [[row for row in rows if row[0][column] == value] for value in values]
        if sum(len(group) >= min_leaf for group in groups) >= 2:
            yield groups
        return
    if is_text:
        sides = [side for size in range(1, len(values)) for side in combinations(values, size)]
    else:
        numbers = [value for value in values if value is not None]
        prefixes = [numbers[:size] for size in range(1, len(numbers) + 1)]
        sides = [*prefixes, *([*prefix, None] for prefix in prefixes if None in values)]
    for side in sides:
        left = [row for row in rows if row[0][column] in side]
        right = [row for row in rows if row[0][column] not in side]
        if min(len(left), len(right)) >= min_leaf:
            yield [left, right]


def subtrees(children, node=0):
    """Every way to prune, as its leaves and its splits. `children` lists each node's."""
    yield [node], []
    if children[node]:
        for parts in product(*(list(subtrees(children, child)) for child in children[node])):
            yield sum((p[0] for p in parts), []), sum((p[1] for p in parts), [node])
