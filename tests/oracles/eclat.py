"""Frequent itemsets by intersecting sets of basket keys (Zaki's Eclat), for inputs too large for
brute force."""

from collections import defaultdict


def frequent_itemsets(rows, min_count):
    """The count of each frequent itemset, a sorted tuple, among (basket, item) rows."""
    holders, contents = defaultdict(set), defaultdict(set)
    for basket, item in rows:
        holders[item].add(basket)
        contents[basket].add(item)
    counts = {}

    def extend(prefix, candidates):
        frequent = {item: keys for item, keys in candidates.items() if len(keys) >= min_count}
        for item, keys in frequent.items():
            counts[*prefix, item] = len(keys)
            neighbours = set().union(*(contents[key] for key in keys)) & frequent.keys()
            later = {other: keys & frequent[other] for other in neighbours if other > item}
            extend((*prefix, item), later)

    extend((), holders)
    return counts


def closed(counts):
    absorbed = {part for part, whole in _one_item_apart(counts) if counts[part] == counts[whole]}
    return {items: count for items, count in counts.items() if items not in absorbed}


def maximal(counts):
    extended = {part for part, _ in _one_item_apart(counts)}
    return {items: count for items, count in counts.items() if items not in extended}


def _one_item_apart(counts):
    for whole in counts:
        if len(whole) > 1:
            yield from ((whole[:i] + whole[i + 1 :], whole) for i in range(len(whole)))
