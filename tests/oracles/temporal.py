"""Episodes and rules about time, straight from their definitions."""

import math
import operator
from collections import Counter
from fractions import Fraction
from itertools import chain, combinations, pairwise, product

TRENDS = {
    "up": operator.lt,
    "same": operator.eq,
    "down": operator.gt,
    "not down": operator.le,
    "not up": operator.ge,
    "changed": operator.ne,
}


def subsets(items):
    return chain.from_iterable(combinations(sorted(items), n) for n in range(1, len(items) + 1))


def rules(baskets, count, confidence):
    """By (antecedent, consequent): the baskets with both, and those with the antecedent."""
    counts = Counter(subset for basket in baskets for subset in subsets(basket))
    return {
        (left, tuple(item for item in items if item not in left)): (both, counts[left])
        for items, both in counts.items()
        if both >= count
        for left in subsets(items)
        if left != items and both >= Fraction(confidence) * counts[left]
    }


def windows(sequences, width, step=1):
    """Every window that overlaps a sequence, as a list of its elements."""
    return [
        [items for time, items in own if start <= time <= start + width]
        for own in sequences
        if own
        for start in range(own[0][0] - width // step * step, own[-1][0] + 1, step)
    ]


def episodes(windows, is_serial):
    """How many windows hold each episode, as a tuple of items."""

    def serial(window):
        found = {()}
        for items in window:
            found |= {(*episode, item) for episode in found for item in items}
        return found - {()}

    held = (serial(own) if is_serial else subsets(set().union(*own)) for own in windows)
    return Counter(chain.from_iterable(held))


def enlarged_baskets(rows, width):
    """For each key and time that occurs, the (item, offset) within the width."""
    known = [row for row in rows if None not in row[:2]]
    return [
        {
            (i, t - time)
            for k, t, i in known
            if k == key and 0 <= t - time <= width and i is not None
        }
        for key, time in {row[:2] for row in known}
    ]


def misses(periods, support, count, confidence):
    """By rule: in how many periods, each a list of baskets, it falls short; if not in all."""
    held = Counter(
        rule
        for baskets in periods
        for rule in rules(
            baskets, max(count, math.ceil(Fraction(support) * len(baskets))), confidence
        )
    )
    return {rule: len(periods) - times for rule, times in held.items()}


def trend_baskets(rows, names, trends, by_key):
    """From rows of (key, time, *values): the trends of each pair of rows at successive times."""
    baskets = []
    for key in {row[0] for row in rows} if by_key else [None]:
        own = [row for row in rows if not by_key or row[0] == key]
        states = [[r[2:] for r in own if r[1] == time] for time in sorted({r[1] for r in own})]
        baskets += [
            {
                f"{name}={trend}"
                for name, old, new in zip(names, earlier, later, strict=True)
                for trend in trends
                if None not in (old, new) and TRENDS[trend](old, new)
            }
            for pair in pairwise(states)
            for earlier, later in product(*pair)
        ]
    return baskets
