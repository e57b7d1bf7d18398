"""What the itemset search asks of its baskets, and how those in memory answer."""

from typing import Protocol

import numpy as np

from dmql.kernels import memory
from dmql.kernels.codes import histogram
from dmql.kernels.itemsets.families import Records
from dmql.kernels.itemsets.matching import count_holders
from dmql.kernels.itemsets.mining import mine_itemsets
from dmql.kernels.itemsets.state import Goal
from dmql.kernels.layout import Layout, Pairs, lay_out
from dmql.kernels.patterns import Allowance, Patterns
from dmql.planner.arrays import Array


class Store(Protocol):
    size: int
    """The number of baskets."""

    def item_counts(self, item_count: int) -> Array:
        """By code. Repeats count."""

    def arrange(self, ranks: Array, counts: Array, *, use_up: bool) -> None:
        """Prepares to mine, with the arguments of `lay_out`."""

    def mine(self, goal: Goal, allowance: Allowance) -> list[Records]: ...

    def count_holders(self, patterns: Patterns, numbers: Array, item_count: int) -> Array:
        """`numbers` turns codes into the patterns' items, or into `item_count`."""


class HeldStore:
    def __init__(self, pairs: Pairs) -> None:
        self._pairs, self.size = pairs, pairs.basket_count
        self._layout: Layout | None = None

    def item_counts(self, item_count: int) -> Array:
        if not len(self._pairs.items):
            return np.zeros(item_count, np.int64)
        return histogram(self._pairs.items, item_count + 1)[:-1].astype(np.int64)

    def arrange(self, ranks: Array, counts: Array, *, use_up: bool) -> None:
        self._layout, self._counts = None, counts  # The old one makes room first.
        self._layout = lay_out(self._pairs, ranks, counts, use_up=use_up)
        memory.release_after(len(self._pairs.items))

    def mine(self, goal: Goal, allowance: Allowance) -> list[Records]:
        assert self._layout
        return mine_itemsets(self._layout, self._counts, goal, allowance, range(len(self._counts)))

    def count_holders(self, patterns: Patterns, numbers: Array, item_count: int) -> Array:
        pairs = self._pairs._replace(items=numbers[self._pairs.items])
        return count_holders(patterns, pairs, item_count)
