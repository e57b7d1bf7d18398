"""Which baskets hold which items, as the bitsets that the search for contrasts intersects."""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.contrasts.holders import packed
from dmql.kernels.jit import Array, kernel
from dmql.kernels.layout import Pairs
from dmql.kernels.machine import LANES, bit
from dmql.kernels.workers import parallel_map, shares


class Bitsets(NamedTuple):
    bits: Array  # [row * words + word]
    rows: Array  # By item.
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
        rows, members = np.arange(self.item_count), packed(self._labels == label)
        return Bitsets(self._bits, rows, members, _words(len(self._labels)))

    def counts(self, label: int) -> tuple[Array, Array]:
        """For lists: by item, its baskets in a class and in the rest."""
        assert self.holders
        own = self._tally(np.flatnonzero(self._labels == label).astype(np.uint32))
        return own, np.diff(self.holders.starts) - own

    def within(self, items: Array, label: int, least: int) -> tuple[Bitsets, Array]:
        """For lists: bitsets over the first item's baskets, and the places of the items they have.

        Those are the first, and any that is beside it in `least` of the class's baskets.
        """
        assert self.holders
        starts, members = self.holders
        baskets = members[starts[items[0]] : starts[items[0] + 1]]
        is_own = self._labels[baskets] == label
        kept = np.append(0, 1 + np.flatnonzero(self._tally(baskets[is_own])[items[1:]] >= least))
        words, rows = _words(len(baskets)), np.full(self.item_count, len(kept))
        rows[items[kept]] = np.arange(len(kept))
        bits = memory.zeros((len(kept) + 1) * words, np.uint64)
        if len(kept) > 1:
            _mark_contents(self._contents, baskets, rows, words, bits)
        return Bitsets(bits, rows, packed(is_own), words), kept

    def _tally(self, baskets: Array) -> Array:
        counts = np.zeros(self.item_count, np.int64)
        _count_contents(self._contents, baskets, counts)
        return counts


def _words(basket_count: int) -> int:
    return -(-basket_count // (64 * LANES)) * LANES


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
def _count_contents(contents: Lists, baskets: Array, counts: Array) -> None:
    for basket in baskets:
        for at in range(contents.starts[basket], contents.starts[basket + 1]):
            counts[contents.members[at]] += 1


@kernel
def _mark_contents(contents: Lists, baskets: Array, rows: Array, words: int, bits: Array) -> None:
    for place in range(len(baskets)):
        for at in range(contents.starts[baskets[place]], contents.starts[baskets[place] + 1]):
            bits[np.uint64(rows[contents.members[at]] * words + (place >> 6))] |= bit(place)
