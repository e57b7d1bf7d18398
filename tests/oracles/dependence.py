"""Correlated itemsets and negative rules, by counting every table from the baskets."""

from collections import Counter
from itertools import combinations, product
from math import prod

from scipy.stats import chi2, chi2_contingency


def correlated(baskets, p_value, least_expected):
    """Each minimal set, with its count and its statistic."""
    size, found = len(baskets), {}
    shares = {item: n / size for item, n in Counter(i for b in baskets for i in b).items()}
    for length in range(2, len(shares) + 1):
        for items in combinations(sorted(shares), length):
            observed = Counter(tuple(item in basket for item in items) for basket in baskets)
            expected = {
                cell: size
                * prod(
                    shares[i] if on else 1 - shares[i] for i, on in zip(items, cell, strict=True)
                )
                for cell in product((True, False), repeat=length)
            }
            if min(expected.values()) < least_expected - 1e-9 or any(
                {*s} < {*items} for s in found
            ):
                continue
            statistic = sum((observed[cell] - e) ** 2 / e for cell, e in expected.items())
            if chi2.sf(statistic, 2**length - length - 1) <= p_value:
                found[items] = observed[(True,) * length], statistic
    return found


def negative_rules(baskets, least, confidence, p_value):
    """Each (antecedent, consequent), with its count and its confidence."""
    items = sorted(set().union(*baskets))
    full = [basket | {f"not {item}" for item in items if item not in basket} for basket in baskets]

    def count(literals):
        return sum(literals <= basket for basket in full)

    def attracts(literal, consequent, given):
        n, a, b, ab = (
            count(given | s) for s in (set(), {literal}, {consequent}, {literal, consequent})
        )
        table = [[ab, a - ab], [b - ab, n - a - b + ab]]
        return ab * n > a * b and chi2_contingency(table, correction=False).pvalue <= p_value

    found = {}
    for held in (set(s) for n in range(1, len(items)) for s in combinations(items, n)):
        for absent in set(items) - held:
            whole = held | {f"not {absent}"}
            if min(count(whole), count({absent})) < least:
                continue
            for consequent in whole:
                left = whole - {consequent}
                is_sure = count(whole) >= confidence * count(left)
                if is_sure and all(attracts(own, consequent, left - {own}) for own in left):
                    found[frozenset(left), consequent] = count(whole), count(whole) / count(left)
    return found
