"""Which baskets hold which items, as the bitsets that the search for contrasts intersects."""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel
from dmql.kernels.layout import Pairs
from dmql.kernels.machine import LANES, bit
from dmql.kernels.workers import parallel_map, shares


class Bitsets(NamedTuple):
    bits: Array  # [item * words + word]
    members: Array  # The class's baskets.
    words: int


class Lists(NamedTuple):
    starts: Array
    members: Array

    @staticmethod
    def of(owners: Array, members: Array, owner_count: int) -> "Lists":
        keys = owners.astype(np.uint64) << np.uint64(32) | members
        keys.sort()
        keys = keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]
        starts = np.searchsorted(keys, np.arange(owner_count + 1, dtype=np.uint64) << np.uint64(32))
        return Lists(starts, keys.astype(np.uint32))


def is_sparse(item_count: int, pair_count: int, basket_count: int) -> bool:
    """Whether most words of the bitsets would be zero."""
    return item_count * basket_count > 64 * pair_count and basket_count > 64 * LANES


class Incidence:
    """Sparse baskets are kept as lists, and give bitsets over one item's baskets at a time."""

    def __init__(
        self,
        pairs: Pairs,
        numbers: Array,
        item_count: int,
        labels: Array,
        *,
        is_listed: bool,
        needs_whole: bool,
    ) -> None:
        """`numbers` renames the items, and those from `item_count` on are left out."""
        self.item_count, self._labels = item_count, labels
        self._bits = (
            _bitsets(pairs, numbers, item_count)
            if needs_whole or not is_listed
            else np.zeros(0, np.uint64)
        )
        self.holders: Lists | None = None
        if is_listed:
            items = numbers.astype(np.uint32)[pairs.items]
            baskets, items = pairs.baskets[items < item_count], items[items < item_count]
            sides = [(items, baskets, item_count), (baskets, items, pairs.basket_count)]
            self.holders, self._contents = parallel_map(lambda side: Lists.of(*side), sides)

    def whole(self, label: int) -> Bitsets:
        return Bitsets(self._bits, _packed(self._labels == label), _words(len(self._labels)))

    def counts(self, label: int) -> tuple[Array, Array]:
        """For lists: by item, its baskets in a class and in the rest."""
        assert self.holders
        own = np.diff(
            np.append(0, np.cumsum(self._labels[self.holders.members] == label))[
                self.holders.starts
            ]
        )
        return own, np.diff(self.holders.starts) - own

    def within(self, item: int, label: int, whole: Bitsets) -> Bitsets:
        """Bitsets that cover at least the baskets that hold an item."""
        if self.holders is None:
            return whole
        baskets = self.holders.members[self.holders.starts[item] : self.holders.starts[item + 1]]
        words = _words(len(baskets))
        bits = memory.zeros(self.item_count * words, np.uint64)
        _mark_contents(self._contents, baskets, words, bits)
        return Bitsets(bits, _packed(self._labels[baskets] == label), words)


def _words(basket_count: int) -> int:
    return -(-basket_count // (64 * LANES)) * LANES


def _packed(flags: Array) -> Array:
    words = np.zeros(_words(len(flags)), np.uint64)
    words.view(np.uint8)[: -(-len(flags) // 8)] = np.packbits(flags, bitorder="little")
    return words


def _bitsets(pairs: Pairs, numbers: Array, item_count: int) -> Array:
    words = _words(pairs.basket_count)

    def mark(part: slice) -> Array:
        bits = memory.zeros((item_count + 1) * words, np.uint64)
        _mark(pairs.baskets[part], pairs.items[part], numbers, words, bits)
        return bits

    is_small = item_count * words < len(pairs.items)
    bits, *others = parallel_map(mark, shares(len(pairs.items)) if is_small else [slice(None)])
    for other in others:
        bits |= other
    return bits


@kernel
def _mark(baskets: Array, items: Array, numbers: Array, words: int, bits: Array) -> None:
    for pair in range(len(items)):
        basket = baskets[pair]
        bits[np.uint64(numbers[items[pair]] * words + (basket >> 6))] |= bit(basket)


@kernel
def _mark_contents(contents: Lists, baskets: Array, words: int, bits: Array) -> None:
    for place in range(len(baskets)):
        for at in range(contents.starts[baskets[place]], contents.starts[baskets[place] + 1]):
            bits[np.uint64(contents.members[at] * words + (place >> 6))] |= bit(place)
