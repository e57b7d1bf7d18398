"""Itemsets by their definitions: count every subset of every basket, then filter.

Baskets are frozensets, and an itemset is a sorted tuple.
"""

from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import combinations


@dataclass(frozen=True)
class Search:
    """What itemsets and rules can both be asked. A threshold is a count, or a Fraction's share."""

    thresholds: tuple[int | Fraction, ...] = ()
    own_thresholds: dict[object, int | Fraction] = field(default_factory=dict)
    min_length: int | None = None
    max_length: int | None = None
    containing: tuple | None = None
    excluding: tuple | None = None
    limit: int | None = None

    def is_frequent(self, items, count, total):
        return any(self._reaches(item, count, total) for item in items)

    def _reaches(self, item, count, total):
        own = self.own_thresholds.get(item)
        return all(
            count >= (least * total if isinstance(least, Fraction) else least)
            for least in (self.thresholds if own is None else [own])
        )

    def selects(self, items):
        return (self.min_length or 1) <= len(items) <= (self.max_length or len(items)) and (
            self.containing is None or any(item in self.containing for item in items)
        )


def subsets(items):
    """The non-empty subsets, the whole among them."""
    ordered = sorted(items)
    return [subset for size in range(len(ordered)) for subset in combinations(ordered, size + 1)]


def count_subsets(baskets, excluding=None):
    return Counter(s for basket in baskets for s in subsets(basket.difference(excluding or ())))


def itemsets(baskets, search, kind=""):
    counts, total = count_subsets(baskets, search.excluding), len(baskets)
    frequent = {s: n for s, n in counts.items() if search.is_frequent(s, n, total)}

    def supersets(items):
        return [other for other in frequent if set(other) > set(items)]

    qualifies = {
        "": lambda items: True,
        "CLOSED": lambda items: all(counts[other] < counts[items] for other in supersets(items)),
        "MAXIMAL": lambda items: not supersets(items),
    }[kind]
    found = {s: n for s, n in frequent.items() if qualifies(s) and search.selects(s)}
    return itemset_rows(found, total)[: search.limit]


def itemset_rows(counts, total):
    ranked = sorted(counts.items(), key=lambda entry: (-entry[1], len(entry[0]), entry[0]))
    return [
        {"items": list(items), "length": len(items), "count": n, "support": Fraction(n, total)}
        for items, n in ranked
    ]
