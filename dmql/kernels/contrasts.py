"""The depth-first search for patterns that are commoner in one class than in the rest.

A pattern's *score* is its difference in support, times both classes' sizes to keep it whole. No
extension can score more than the pattern would with no holder in the rest, which prunes.
"""

import math
from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.layout import Pairs
from dmql.kernels.machine import (
    LANES,
    bit,
    count_lane_bits,
    fill_lanes,
    load_lanes,
    store_lanes,
    sum_lanes,
)
from dmql.kernels.workers import parallel_map, shares

_EFFORT_PER_CALL = 1 << 24
_NODE = np.dtype([("item", np.int64), ("own", np.int64), ("other", np.int64)])
_LEVEL = np.dtype([(name, np.int64) for name in ("cursor", "stop", "end", "blocks", "tagged")])
FINISHED, PAUSED, NEEDS_ROOM = range(3)


class Bitsets(NamedTuple):
    bits: Array  # [item * words + word]
    members: Array  # The class's baskets.
    words: int
    own: int
    other: int
    """The sizes of the class and of the rest."""


class Wanted(NamedTuple):
    least_count: int
    least_score: int
    growth: tuple[int, int]  # A pattern needs own * growth[1] >= other * growth[0].
    least_chi_squared: Array  # By length.
    least_likelihood: Array  # By length: half the likelihood-ratio statistic.
    min_length: int
    max_length: int
    is_minimal: bool
    tags: Array  # By item. A pattern needs a tagged one.
    ancestor_starts: Array
    ancestors: Array


class Walk(NamedTuple):
    """The search keeps nothing elsewhere, so it can pause between any two patterns."""

    counters: Array  # The depth, the cells written, and the effort.
    levels: Array
    nodes: Array
    path: Array
    bits: Array  # [depth * words + word]: the baskets that hold the path so far.
    blocks: Array  # [depth, k]: where those bits are not all zero.


def bitsets_of(pairs: Pairs, numbers: Array, item_count: int) -> tuple[Array, int]:
    """A bitset for each item whose number is below `item_count`, and the words in each."""
    words = -(-pairs.basket_count // (64 * LANES)) * LANES

    def mark(part: slice) -> Array:
        bits = memory.zeros((item_count + 1) * words, np.uint64)
        _mark(pairs.baskets[part], pairs.items[part], numbers, words, bits)
        return bits

    is_small = item_count * words < len(pairs.items)
    bits, *others = parallel_map(mark, shares(len(pairs.items)) if is_small else [slice(None)])
    for other in others:
        bits |= other
    return bits, words


@kernel
def _mark(baskets: Array, items: Array, numbers: Array, words: int, bits: Array) -> None:
    for pair in range(len(items)):
        basket = baskets[pair]
        bits[np.uint64(numbers[items[pair]] * words + (basket >> 6))] |= bit(basket)


def new_walk(bitsets: Bitsets, items: Array, depth: int) -> Walk:
    """`items` are those to try, in that order."""
    words = bitsets.words
    walk = Walk(
        np.zeros(3, np.int64),
        np.zeros(depth + 1, _LEVEL),
        memory.empty((depth + 1) * len(items), _NODE),
        np.zeros(depth + 1, np.int64),
        memory.empty((depth + 1) * words, np.uint64),
        memory.empty((depth + 1, words // LANES), np.int64),
    )
    walk.nodes["item"][: len(items)] = items
    walk.bits[:words], walk.blocks[0] = ~np.uint64(0), np.arange(0, words, LANES)
    walk.levels[0] = (0, 0, len(items), words // LANES, 0)
    return walk


@inner
def _count(bitsets: Bitsets, walk: Walk, depth: int, item: int) -> tuple[int, int]:
    """The baskets of the class and of the rest that hold the path so far and an item."""
    both = own = fill_lanes(0)
    for at in range(walk.levels[depth]["blocks"]):
        word = walk.blocks[depth, at]
        held = load_lanes(walk.bits, depth * bitsets.words + word)
        held = held & load_lanes(bitsets.bits, item * bitsets.words + word)
        both = both + count_lane_bits(held)
        own = own + count_lane_bits(held & load_lanes(bitsets.members, word))
    return sum_lanes(own), sum_lanes(both) - sum_lanes(own)


@inner
def _term(count: float, expected: float) -> float:
    return count * math.log(count / expected) if count else 0.0


@inner
def _is_significant(bitsets: Bitsets, wanted: Wanted, own: int, other: int, length: int) -> bool:
    if not wanted.least_chi_squared[length]:
        return True
    total, held = float(bitsets.own + bitsets.other), float(own + other)
    score, share = float(own * bitsets.other - other * bitsets.own), bitsets.own / total
    margins = held * (total - held) * bitsets.own * bitsets.other
    if score <= 0 or total * score * score < wanted.least_chi_squared[length] * margins:
        return False
    likelihood = _term(own, held * share) + _term(other, held * (1 - share))
    likelihood += _term(bitsets.own - own, (total - held) * share)
    likelihood += _term(bitsets.other - other, (total - held) * (1 - share))
    return likelihood >= wanted.least_likelihood[length]


@inner
def _qualifies(bitsets: Bitsets, wanted: Wanted, own: int, other: int, length: int) -> bool:
    return (
        own * bitsets.other - other * bitsets.own >= wanted.least_score
        and own * wanted.growth[1] >= other * wanted.growth[0]
        and _is_significant(bitsets, wanted, own, other, length)
    )


@inner
def _has_qualifying_subset(bitsets: Bitsets, wanted: Wanted, walk: Walk, length: int) -> bool:
    # A jumping pattern's supersets jump too, so the largest subsets tell.
    is_nested = not wanted.growth[1] and not wanted.least_chi_squared[length]
    is_nested = is_nested and wanted.least_score <= bitsets.other
    everything = (1 << length) - 1
    for choice in range(length if is_nested else everything - 1):
        mask = everything ^ 1 << choice if is_nested else everything - 1 - choice
        both = own = fill_lanes(0)
        size = 0
        for word in range(0, bitsets.words, LANES):
            held, size = fill_lanes(0xFFFFFFFFFFFFFFFF), 0
            for at in range(length):
                if mask >> at & 1:
                    held = held & load_lanes(bitsets.bits, walk.path[at] * bitsets.words + word)
                    size += 1
            both = both + count_lane_bits(held)
            own = own + count_lane_bits(held & load_lanes(bitsets.members, word))
        walk.counters[2] += bitsets.words // LANES * length
        count = sum_lanes(own)
        if size and _qualifies(bitsets, wanted, count, sum_lanes(both) - count, size):
            return True
    return False


@inner
def _is_ancestor(wanted: Wanted, item: int, other: int) -> bool:
    found = False
    for at in range(wanted.ancestor_starts[item], wanted.ancestor_starts[item + 1]):
        found |= wanted.ancestors[at] == other
    return found


@inner
def _extend(bitsets: Bitsets, walk: Walk, depth: int, item: int) -> None:
    """Fills the next depth's bits, for the path with an item added."""
    words, kept = bitsets.words, 0
    for at in range(walk.levels[depth]["blocks"]):
        word = walk.blocks[depth, at]
        held = load_lanes(walk.bits, depth * words + word)
        held = held & load_lanes(bitsets.bits, item * words + word)
        store_lanes(walk.bits, (depth + 1) * words + word, held)
        walk.blocks[depth + 1, kept] = word
        kept += sum_lanes(count_lane_bits(held)) > 0
    walk.levels[depth + 1]["blocks"] = kept


@kernel
def count_items(bitsets: Bitsets, walk: Walk) -> None:
    for at in range(walk.levels[0]["end"]):
        node = walk.nodes[at]
        node["own"], node["other"] = _count(bitsets, walk, 0, node["item"])


@kernel
def search(bitsets: Bitsets, wanted: Wanted, bar: tuple[int, int], walk: Walk, out: Array) -> int:
    """Continues from the first level's cursor to its stop. Writes own, other, length and items.

    `bar` is the score and the length that a pattern must match or beat to be among the best.
    """
    counters, levels, nodes = walk.counters, walk.levels, walk.nodes
    counters[2] = 0
    while True:
        depth = counters[0]
        level, length = levels[depth], depth + 1
        if level["cursor"] == level["stop"]:
            if not depth:
                return FINISHED
            counters[0] -= 1
            continue
        if counters[2] > _EFFORT_PER_CALL or counters[1] + length + 3 > len(out):
            return PAUSED
        if length == len(levels):
            return NEEDS_ROOM
        node = nodes[level["cursor"]]
        item, own, other = node["item"], node["own"], node["other"]
        level["cursor"] += 1
        walk.path[depth] = item
        is_tagged = level["tagged"] or wanted.tags[item]
        counters[2] += 4

        if own >= wanted.least_count and _qualifies(bitsets, wanted, own, other, length):
            score = own * bitsets.other - other * bitsets.own
            is_best = score > bar[0] or (score == bar[0] and length <= bar[1])
            is_wanted = is_best and is_tagged and length >= wanted.min_length
            if is_wanted and wanted.is_minimal:
                is_wanted = not _has_qualifying_subset(bitsets, wanted, walk, length)
            if is_wanted:
                at = counters[1]
                out[at], out[at + 1], out[at + 2] = own, other, length
                for place in range(length):
                    out[at + 3 + place] = walk.path[place]
                counters[1] += 3 + length
            if wanted.is_minimal:
                continue
        if length == wanted.max_length or own * bitsets.other + (length < bar[1]) <= bar[0]:
            continue
        if own < wanted.least_count or not _is_significant(bitsets, wanted, own, 0, length + 1):
            continue

        _extend(bitsets, walk, depth, item)
        child, end = levels[length], level["end"]
        for at in range(level["cursor"], level["end"]):
            sibling = nodes[at]
            if sibling["own"] * bitsets.other < bar[0]:
                continue
            counters[2] += child["blocks"] + 2
            both, others = _count(bitsets, walk, length, sibling["item"])
            if both < wanted.least_count or both * bitsets.other < bar[0]:
                continue
            # An item that rules nothing out belongs to no minimal pattern.
            is_idle = others == other and (both == own or not wanted.growth[1])
            is_idle |= others == sibling["other"] and (
                both == sibling["own"] or not wanted.growth[1]
            )
            if wanted.is_minimal and is_idle:
                continue
            if _is_ancestor(wanted, item, sibling["item"]) or _is_ancestor(
                wanted, sibling["item"], item
            ):
                continue
            nodes[end]["item"], nodes[end]["own"], nodes[end]["other"] = (
                sibling["item"],
                both,
                others,
            )
            end += 1
        child["cursor"], child["stop"], child["end"] = level["end"], end, end
        child["tagged"] = is_tagged
        counters[0] += 1


@kernel
def unpack(records: Array, offsets: Array, items: Array, counts: Array) -> int:
    """Puts each record's items in ascending order, and returns how many records."""
    read = row = offsets[0] = 0
    while read < len(records):
        counts[row, 0], counts[row, 1] = records[read], records[read + 1]
        start, length = offsets[row], records[read + 2]
        for place in range(length):
            name, at = records[read + 3 + place], start + place
            while at > start and items[at - 1] > name:
                items[at] = items[at - 1]
                at -= 1
            items[at] = name
        row += 1
        offsets[row] = start + length
        read += 3 + length
    return row
