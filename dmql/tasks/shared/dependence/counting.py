"""Reads baskets, and counts sets of items in them, whether or not those ever occur."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.kernels.codes import numbers_of
from dmql.kernels.itemsets.matching import count_holders
from dmql.kernels.layout import Pairs
from dmql.kernels.patterns import Patterns
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import choose_attributes, listed_attributes, view_of_attributes
from dmql.planner.baskets import BasketData
from dmql.planner.measures import is_count
from dmql.planner.source import Source
from dmql.planner.task import Request
from dmql.planner.vocabulary import Speller, Vocabulary


def read_baskets(request: Request, labels: list[str]) -> BasketData:
    source = request.source
    related = [own for own in request.clauses.attributes if not is_count(own, source)]
    listed = listed_attributes(related, source, across=True)
    attributes = choose_attributes(listed, source, request.settings)
    data = BasketData(source, attributes, {})
    analyzed = [selection.text for selection in request.clauses.analyze]
    data.view = view_of_attributes(listed, attributes, analyzed, labels)
    return data


def as_patterns(sets: Array) -> Patterns:
    """From a row of items for each set."""
    size, length = sets.shape
    offsets = np.arange(size + 1, dtype=np.int64) * length
    return Patterns(offsets, sets.astype(np.uint32).reshape(-1), np.zeros(size, np.int64))


@dataclass(frozen=True)
class Counter:
    """Over some of the vocabulary's items, which it numbers in ascending order."""

    pairs: Pairs
    codes: Array
    items: pa.Array
    families: Array
    """By item. A basket cannot hold two of one family."""
    kin: Array
    """An item's number times the number of items, plus that of its ancestor or descendant."""

    @staticmethod
    def of(pairs: Pairs, vocabulary: Vocabulary, wanted: Array, source: Source) -> "Counter":
        """`wanted` flags items by code."""
        codes = np.flatnonzero(wanted)
        items = vocabulary.items.take(arrays.to_arrow(codes))
        ascending = pc.sort_indices(items)
        codes = codes[arrays.to_numpy(ascending)]
        numbers = numbers_of(codes, len(vocabulary))
        own = pairs._replace(items=numbers.take(pairs.items))
        owners = np.searchsorted(vocabulary.starts, codes, "right") - 1
        families = np.where(_are_single(own, owners, vocabulary, source)[owners], ~owners, codes)
        related = numbers[vocabulary.ancestry].astype(np.int64)
        related = related[related.max(axis=1, initial=0) < len(codes)]
        kin = np.concatenate([related @ [len(codes), 1], related @ [1, len(codes)]])
        return Counter(own, codes, items.take(ascending), families, kin)

    def count(self, sets: Array) -> Array:
        if not sets.size:
            return np.full(len(sets), self.pairs.basket_count)
        return count_holders(as_patterns(sets), self.pairs, len(self.codes))

    def are_bound(self, first: Array, second: Array) -> Array:
        """Whether items depend on each other by definition: as an item and itself or its ancestor,
        or two values of a column."""
        is_bound = self.families[first] == self.families[second]
        if len(self.kin):
            is_bound |= np.isin(first.astype(np.int64) * len(self.codes) + second, self.kin)
        return is_bound

    def spell(self, patterns: Patterns) -> pa.ChunkedArray:
        return Speller(self.items).chunked(patterns.offsets, patterns.items)


def _are_single(pairs: Pairs, owners: Array, vocabulary: Vocabulary, source: Source) -> Array:
    """By attribute, whether it describes a whole basket, as a customer's plan does an order."""
    attributes = vocabulary.attributes
    flags = np.array([not own.expression.element_type for own in attributes])
    if source.keys and len(attributes) == 1:
        return flags & False
    for number in np.flatnonzero(flags).tolist():
        if source.keys or attributes[number].is_list:
            is_own = np.append(owners == number, False)[pairs.items]
            last = np.empty(pairs.basket_count, pairs.items.dtype)
            last[pairs.baskets[is_own]] = pairs.items[is_own]
            flags[number] = (last[pairs.baskets[is_own]] == pairs.items[is_own]).all()
    return flags
