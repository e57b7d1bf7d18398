"""The depth-first search for sets of items that are commoner in one class than in the rest."""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.contrasts.criteria import Criteria, is_significant, qualifies, score
from dmql.kernels.contrasts.incidence import Bitsets
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.machine import (
    LANES,
    count_lane_bits,
    fill_lanes,
    load_lanes,
    store_lanes,
    sum_lanes,
)

_EFFORT_PER_CALL = 1 << 24
_NODE = np.dtype([("item", np.int64), ("own", np.int64), ("other", np.int64)])
_LEVEL = np.dtype([(name, np.int64) for name in ("cursor", "stop", "end", "blocks", "tagged")])
FINISHED, PAUSED, NEEDS_ROOM = range(3)
_DEPTH, _EFFORT, WRITTEN, CUT_SHORT = range(4)


class Shape(NamedTuple):
    min_length: int
    max_length: int
    tags: Array  # By item. A pattern needs a tagged one.
    ancestor_starts: Array
    ancestors: Array


class Walk(NamedTuple):
    """The search keeps nothing elsewhere, so it can pause between any two patterns."""

    counters: Array
    levels: Array
    nodes: Array
    path: Array
    bits: Array  # [depth * words + word]: the baskets that hold the path so far.
    blocks: Array  # [depth, k]: where those bits are not all zero.


def new_walk(bitsets: Bitsets, items: Array, depth: int) -> Walk:
    """`items` are those to try, in that order."""
    words = bitsets.words
    walk = Walk(
        np.zeros(4, np.int64),
        np.zeros(depth + 1, _LEVEL),
        memory.empty((depth + 1) * len(items), _NODE),
        np.zeros(depth + 1, np.int64),
        memory.empty((depth + 1) * words, np.uint64),
        memory.empty((depth + 1, words // LANES), np.int64),
    )
    walk.nodes["item"][: len(items)] = items
    walk.blocks[0], walk.levels[0]["end"] = np.arange(0, words, LANES), len(items)
    begin(walk, bitsets, 0)
    return walk


def begin(walk: Walk, bitsets: Bitsets, unit: int) -> None:
    """Sets a walk to search the patterns whose first item is its nth."""
    walk.bits[: bitsets.words] = ~np.uint64(0)
    walk.levels[0] = (unit, unit + 1, walk.levels[0]["end"], bitsets.words // LANES, 0)


@inner
def _count(bitsets: Bitsets, walk: Walk, depth: int, item: int) -> tuple[int, int]:
    """The baskets of the class and of the rest that hold the path so far and an item."""
    both = own = fill_lanes(0)
    first = bitsets.rows[item] * bitsets.words
    for at in range(walk.levels[depth]["blocks"]):
        word = walk.blocks[depth, at]
        held = load_lanes(walk.bits, depth * bitsets.words + word)
        held = held & load_lanes(bitsets.bits, first + word)
        both = both + count_lane_bits(held)
        own = own + count_lane_bits(held & load_lanes(bitsets.members, word))
    return sum_lanes(own), sum_lanes(both) - sum_lanes(own)


@inner
def _has_qualifying_subset(bitsets: Bitsets, criteria: Criteria, walk: Walk, length: int) -> bool:
    # A jumping pattern's supersets jump too, so the largest subsets tell.
    is_nested = not criteria.growth[1] and not criteria.least_chi_squared[length]
    is_nested = is_nested and criteria.least_score <= criteria.other
    everything = (1 << length) - 1
    for choice in range(length if is_nested else everything - 1):
        mask = everything ^ 1 << choice if is_nested else everything - 1 - choice
        both = own = fill_lanes(0)
        size = 0
        for word in range(0, bitsets.words, LANES):
            held, size = fill_lanes(0xFFFFFFFFFFFFFFFF), 0
            for at in range(length):
                if mask >> at & 1:
                    first = bitsets.rows[walk.path[at]] * bitsets.words
                    held = held & load_lanes(bitsets.bits, first + word)
                    size += 1
            both = both + count_lane_bits(held)
            own = own + count_lane_bits(held & load_lanes(bitsets.members, word))
        walk.counters[_EFFORT] += bitsets.words // LANES * length
        count = sum_lanes(own)
        if size and qualifies(criteria, count, sum_lanes(both) - count, size):
            return True
    return False


@inner
def _is_ancestor(shape: Shape, item: int, other: int) -> bool:
    found = False
    for at in range(shape.ancestor_starts[item], shape.ancestor_starts[item + 1]):
        found |= shape.ancestors[at] == other
    return found


@inner
def _extend(bitsets: Bitsets, walk: Walk, depth: int, item: int) -> None:
    """Fills the next depth's bits, for the path with an item added."""
    words, first, kept = bitsets.words, bitsets.rows[item] * bitsets.words, 0
    for at in range(walk.levels[depth]["blocks"]):
        word = walk.blocks[depth, at]
        held = load_lanes(walk.bits, depth * words + word)
        held = held & load_lanes(bitsets.bits, first + word)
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
def search(
    bitsets: Bitsets,
    whole: Bitsets,
    criteria: Criteria,
    shape: Shape,
    bar: tuple[int, int],
    walk: Walk,
    out: Array,
) -> int:
    """Continues from the first level's cursor to its stop. Writes own, other, length and items.

    `bar` is the score and the length that a pattern must match or beat to be among the best.
    Only minimal patterns need the `whole` bitsets, for their subsets.
    """
    counters, levels, nodes = walk.counters, walk.levels, walk.nodes
    counters[_EFFORT] = 0
    while True:
        depth = counters[_DEPTH]
        level, length = levels[depth], depth + 1
        if level["cursor"] == level["stop"]:
            if not depth:
                return FINISHED
            counters[_DEPTH] -= 1
            continue
        if counters[_EFFORT] > _EFFORT_PER_CALL or counters[WRITTEN] + length + 3 > len(out):
            return PAUSED
        if length == len(levels):
            return NEEDS_ROOM
        node = nodes[level["cursor"]]
        item, own, other = node["item"], node["own"], node["other"]
        level["cursor"] += 1
        walk.path[depth] = item
        is_tagged = level["tagged"] or shape.tags[item]
        counters[_EFFORT] += 4

        if qualifies(criteria, own, other, length):
            is_best = score(criteria, own, other) + (length <= bar[1]) > bar[0]
            is_wanted = is_best and is_tagged and length >= shape.min_length
            if is_wanted and criteria.is_minimal:
                is_wanted = not _has_qualifying_subset(whole, criteria, walk, length)
            if is_wanted:
                at = counters[WRITTEN]
                out[at], out[at + 1], out[at + 2] = own, other, length
                for place in range(length):
                    out[at + 3 + place] = walk.path[place]
                counters[WRITTEN] += 3 + length
            if criteria.is_minimal:
                continue
        if own * criteria.other + (length < bar[1]) <= bar[0]:
            continue
        if own < criteria.least_count or not is_significant(criteria, own, 0, length + 1):
            continue
        if length == shape.max_length:
            counters[CUT_SHORT] = 1
            continue

        _extend(bitsets, walk, depth, item)
        child, end = levels[length], level["end"]
        for at in range(level["cursor"], level["end"]):
            sibling = nodes[at]
            if sibling["own"] * criteria.other < bar[0]:
                continue
            counters[_EFFORT] += child["blocks"] + 2
            both, others = _count(bitsets, walk, length, sibling["item"])
            if both < criteria.least_count or both * criteria.other < bar[0]:
                continue
            # An item that rules nothing out belongs to no minimal pattern.
            is_idle = others == other and (both == own or not criteria.growth[1])
            is_idle |= others == sibling["other"] and (
                both == sibling["own"] or not criteria.growth[1]
            )
            if criteria.is_minimal and is_idle:
                continue
            if _is_ancestor(shape, item, sibling["item"]) or _is_ancestor(
                shape, sibling["item"], item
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
        counters[_DEPTH] += 1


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
