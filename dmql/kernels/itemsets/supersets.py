"""Asks whether an item that the search has passed over could extend the current pattern.

With the same count, such an item shows that the pattern is not closed. With any count that is
frequent, it shows that the pattern is not maximal. Each level inherits the passed nodes that are
still frequent, in front of its own. Tail items that have no nodes are sought in the baskets.
"""

from typing import TypeAlias

import numpy as np

from dmql.kernels.itemsets.projection import Projection, intersect
from dmql.kernels.itemsets.state import Goal, Stack
from dmql.kernels.jit import Array, inner, signed
from dmql.kernels.layout import Layout
from dmql.kernels.machine import (
    LANES,
    count_lane_bits,
    least,
    load_lanes,
    lowest_bit,
    sum_lanes,
    without_lowest_bit,
)

Passed: TypeAlias = tuple[int, int]
"""Where some nodes begin and end. The last are the commonest, so they are tried first."""

_ON_PATH = 1 << 62
_FEW_WORDS = 16 * LANES
"""With longer bitsets, thinning the passed nodes out costs more than it spares."""


@inner
def sift_tallied(stack: Stack, passed: Passed, first_tallied: int, floor: int) -> Passed:
    """Copies the nodes that their tallies do not rule out to the front of the next level."""
    begin = end = stack.levels[stack.state[0]["depth"] + 1]["first"]
    for at in range(passed[1] - 1, passed[0] - 1, -1):
        other = stack.nodes[np.uint64(at)]
        item = other["item"]
        count = signed(stack.tallies[np.uint64(item)]) if item >= first_tallied else other["count"]
        if count >= floor:
            begin -= 1
            heir = stack.nodes[np.uint64(begin)]
            heir["item"], heir["count"], heir["bits"] = item, count, other["bits"]
    return begin, end


@inner
def any_covers(stack: Stack, passed: Passed, bits: int, count: int) -> bool:
    """Whether one of the nodes is in every basket of a bitset."""
    words = stack.state[0]["words"]
    for at in range(passed[1] - 1, passed[0] - 1, -1):
        other = stack.nodes[np.uint64(at)]
        if other["count"] >= count:
            word = 0
            while word < words:
                own = load_lanes(stack.bits, bits + word)
                uncovered = own ^ (own & load_lanes(stack.bits, other["bits"] + word))
                if sum_lanes(count_lane_bits(uncovered)):
                    break
                word += LANES
            if word == words:
                return True
    return False


@inner
def inherit(
    goal: Goal,
    shifts: Array,
    stack: Stack,
    passed: Passed,
    bits: int,
    count: int,
    threshold: int,
    just_one: bool,
) -> None:
    """Hands down the nodes that may be frequent within a bitset, or `just_one` that is.

    They keep their old bitsets, so their counts are upper bounds.
    """
    state = stack.state[0]
    child = stack.levels[state["depth"] + 1]
    words, begin = state["words"], child["first"]
    for at in range(passed[1] - 1, passed[0] - 1, -1):
        other = stack.nodes[np.uint64(at)]
        item, both, own = other["item"], other["count"], other["bits"]
        floor = least(threshold, goal.thresholds[np.uint64(item)])
        if just_one or words <= _FEW_WORDS:
            both = intersect(stack.bits, bits, own, 0, shifts, words, count, floor)
        heir = stack.nodes[np.uint64(begin - 1)]
        heir["item"], heir["count"], heir["bits"] = item, both, own
        begin -= both >= floor
        if just_one and both >= floor:
            break
    child["begin"] = begin


@inner
def tail_item_extends(
    layout: Layout,
    goal: Goal,
    projection: Projection,
    stack: Stack,
    bits: int,
    count: int,
    must_cover: bool,
) -> bool:
    """Whether a tail item outside the pattern is in all of a bitset's baskets, or frequent there.

    It reads baskets only until the answer is settled, which for `must_cover` is two or three.
    """
    state, sightings = stack.state[0], stack.sightings
    pattern = stack.levels[state["depth"] + 1]
    needed = count if must_cover else pattern["threshold"]
    by_item = goal.selective and not must_cover
    # Counting up from a new epoch spares clearing the counts.
    epoch = state["epoch"]
    state["epoch"] += count
    for at in range(pattern["length"]):
        sightings[stack.path[at]] = _ON_PATH
    shortfall = goal.floor if by_item else needed
    unread = count
    word, rest = -1, np.uint64(0)
    while 0 < shortfall <= unread:
        while not rest:
            word += 1
            rest = stack.bits[bits + word]
        row = projection.rows[64 * word + lowest_bit(rest)]
        rest = without_lowest_bit(rest)
        unread -= 1
        for at in range(layout.spans[row, 0], layout.spans[row, 1]):
            item = layout.tails[at]
            seen = sightings[item]
            sightings[item] = seen = (seen if seen > epoch else epoch) + 1
            target = least(needed, goal.thresholds[item]) if by_item else needed
            shortfall = least(shortfall, target - (seen - epoch) if seen < _ON_PATH else shortfall)
    for at in range(pattern["length"]):
        sightings[stack.path[at]] = 0
    state["effort"] += 16 * (count - unread)
    return shortfall <= 0
