"""Matches given patterns against baskets: to count them, list their baskets or recommend items.

Baskets are taken a block at a time, as one short bitset for each item.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.layout import Pairs
from dmql.kernels.machine import (
    LANES,
    bit,
    count_lane_bits,
    fill_lanes,
    load_lanes,
    lowest_bit,
    store_lanes,
    sum_lanes,
    without_lowest_bit,
)
from dmql.kernels.patterns import Patterns
from dmql.kernels.workers import check_stop, even_slices, parallel_map, shares, slices

_WORDS = 64
_BLOCK = 64 * _WORDS
_PATTERNS_PER_CALL = 1 << 18
_EVERY_BIT = np.uint64(2**64 - 1)


class Matches(NamedTuple):
    patterns: Array
    baskets: Array


class Demand(NamedTuple):
    """What a rule must reach in each period."""

    last_words: Array
    counts: Array
    confidence: tuple[int, int]


class Trials(NamedTuple):
    """By rule, in the order of their words."""

    rules: Array  # The rows of its antecedent and of all its items.
    first_words: Array
    end_words: Array
    allowed_misses: Array


class _Blocks:
    def __init__(self, pairs: Pairs, item_count: int) -> None:
        kept = np.flatnonzero(pairs.items < item_count)
        keys = pairs.baskets[kept].astype(np.uint64) << np.uint64(32) | pairs.items[kept]
        keys.sort()
        self._keys, self._item_count = keys, item_count
        self.count = -(-pairs.basket_count // _BLOCK)

    def each(self, numbers: slice) -> Iterator[tuple[int, Array]]:
        """A block's first basket and its bitsets by item, with one spare at the end."""
        bits = np.zeros((self._item_count + 1, _WORDS), np.uint64)
        for number in range(numbers.start, numbers.stop):
            check_stop()
            limits = np.array([number, number + 1], np.uint64) * np.uint64(_BLOCK << 32)
            keys = self._keys[slice(*np.searchsorted(self._keys, limits))]
            _set_bits(keys, bits)
            yield number * _BLOCK, bits
            bits.fill(0)


def count_holders(patterns: Patterns, pairs: Pairs, item_count: int) -> Array:
    """How many baskets hold each pattern. Items from `item_count` on are in no pattern."""
    blocks = _Blocks(pairs, item_count)

    def count(numbers: slice) -> Array:
        counts = np.zeros(patterns.size, np.int64)
        for _, bits in blocks.each(numbers):
            for rows in slices(patterns.size, _PATTERNS_PER_CALL):
                check_stop()
                _count(patterns, rows.start, rows.stop, bits, counts)
        return counts

    parts = even_slices(blocks.count, len(shares(len(pairs.items))))
    return np.sum(parallel_map(count, parts), axis=0)


def find_holders(patterns: Patterns, pairs: Pairs, item_count: int) -> Matches:
    """Each pattern with each basket that holds it. The patterns' counts must be right."""
    blocks = _Blocks(pairs, item_count)
    total = int(patterns.counts.sum())
    matches, found = Matches(np.empty(total, np.uint32), np.empty(total, np.uint32)), 0
    for first, bits in blocks.each(slice(0, blocks.count)):
        found = _list_holders(patterns, first, bits, matches, found)
    return matches


def count_misses(
    patterns: Patterns, trials: Trials, pairs: Pairs, item_count: int, demand: Demand
) -> Array:
    """In how many of its periods each rule falls short, counted no further than is allowed.

    Each period starts a word of bits.
    """
    blocks = _Blocks(pairs, item_count)
    needed = np.zeros(blocks.count * _WORDS, np.int64)
    needed[demand.last_words] = demand.counts
    tallies, counts = np.zeros((len(trials.rules), 3), np.int64), np.zeros((2, _WORDS), np.uint64)
    for first, bits in blocks.each(slice(0, blocks.count)):
        word = first // 64
        own = demand._replace(counts=needed[word:])
        end = int(trials.first_words.searchsorted(word + _WORDS))
        for start in range(trials.end_words.searchsorted(word, "right"), end, _PATTERNS_PER_CALL):
            check_stop()
            rows = slice(start, min(start + _PATTERNS_PER_CALL, end))
            tried = Trials(*(column[rows] for column in trials))
            _count_misses(patterns, tried, word, bits, own, counts, tallies[rows])
    return tallies[:, 2]


def recommend(
    antecedents: Patterns, consequents: Array, pairs: Pairs, item_count: int, top: int
) -> Matches:
    """Fires rules in order, each for the baskets that have neither its item nor `top` others.

    A rule is an antecedent with one consequent item. Matches come by basket, then by rule.
    """
    blocks = _Blocks(pairs, item_count)
    most = min(top, len(np.unique(consequents)))

    def fire(numbers: slice) -> list[Array]:
        found = []
        keys = np.empty(_BLOCK * most, np.uint64)
        for first, bits in blocks.each(numbers):
            wanted = np.zeros(_BLOCK, np.int64)
            wanted[: pairs.basket_count - first] = most
            size = _recommend(antecedents, consequents, first, bits, bits.copy(), wanted, keys)
            found.append(np.sort(keys[:size]))
        return found

    parts = parallel_map(fire, slices(blocks.count, 8))
    keys = np.concatenate([np.empty(0, np.uint64), *(keys for part in parts for keys in part)])
    return Matches(keys.astype(np.uint32), (keys >> np.uint64(32)).astype(np.uint32))


@kernel
def _set_bits(keys: Array, bits: Array) -> None:
    for at in range(len(keys)):
        basket, item = np.int64(keys[at] >> np.uint64(32)), np.uint32(keys[at])
        bits[item, basket % _BLOCK >> 6] |= bit(basket)


@inner
def _intersect(patterns: Patterns, row: int, bits: Array) -> int:
    """Leaves a pattern's baskets in the spare bitset, and returns their number."""
    total = fill_lanes(0)
    for word in range(0, _WORDS, LANES):
        common = fill_lanes(_EVERY_BIT)
        for at in range(patterns.offsets[row], patterns.offsets[row + 1]):
            common = common & load_lanes(bits, _WORDS * patterns.items[np.uint64(at)] + word)
        store_lanes(bits, _WORDS * (len(bits) - 1) + word, common)
        total = total + count_lane_bits(common)
    return sum_lanes(total)


@kernel
def _count(patterns: Patterns, first: int, end: int, bits: Array, counts: Array) -> None:
    for row in range(first, end):
        counts[row] += _intersect(patterns, row, bits)


@kernel
def _count_misses(
    patterns: Patterns,
    trials: Trials,
    first_word: int,
    bits: Array,
    demand: Demand,
    counts: Array,
    tallies: Array,
) -> None:
    """Here the demand's counts are by word of the block, and 0 where no period ends."""
    for rule in range(len(tallies)):
        part, whole, misses = tallies[rule, 0], tallies[rule, 1], tallies[rule, 2]
        if misses > trials.allowed_misses[rule]:
            continue
        for side in range(2):
            _intersect(patterns, trials.rules[rule, side], bits)
            for word in range(0, _WORDS, LANES):
                held = load_lanes(bits, _WORDS * (len(bits) - 1) + word)
                store_lanes(counts, _WORDS * side + word, count_lane_bits(held))
        start, end = trials.first_words[rule] - first_word, trials.end_words[rule] - first_word
        for word in range(start if start > 0 else 0, end if end < _WORDS else _WORDS):
            part, whole = part + np.int64(counts[0, word]), whole + np.int64(counts[1, word])
            if demand.counts[word]:
                is_unsure = whole * demand.confidence[1] < part * demand.confidence[0]
                misses += is_unsure or whole < demand.counts[word]
                part = whole = 0
        tallies[rule, 0], tallies[rule, 1], tallies[rule, 2] = part, whole, misses


@kernel
def _list_holders(patterns: Patterns, first: int, bits: Array, matches: Matches, found: int) -> int:
    for row in range(len(patterns.counts)):
        for word in range(_WORDS if _intersect(patterns, row, bits) else 0):
            rest = bits[len(bits) - 1, word]
            while rest:
                matches.patterns[found] = row
                matches.baskets[found] = first + 64 * word + lowest_bit(rest)
                rest = without_lowest_bit(rest)
                found += 1
    return found


@kernel
def _recommend(
    antecedents: Patterns,
    consequents: Array,
    first: int,
    bits: Array,
    settled: Array,
    wanted: Array,
    keys: Array,
) -> int:
    """`settled` marks, by item, the baskets that hold it or have been offered it."""
    found = 0
    for rule in range(len(consequents)):
        item = consequents[rule]
        for word in range(_WORDS if _intersect(antecedents, rule, bits) else 0):
            rest = bits[len(bits) - 1, word] & ~settled[item, word]
            settled[item, word] |= rest
            while rest:
                basket = 64 * word + lowest_bit(rest)
                rest = without_lowest_bit(rest)
                if wanted[basket]:
                    wanted[basket] -= 1
                    keys[found] = (first + basket) << 32 | rule
                    found += 1
    return found
