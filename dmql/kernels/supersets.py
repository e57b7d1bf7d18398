"""Asks whether an item that the search has passed over could extend the current pattern.

With the same count, such an item shows that the pattern is not closed. With any count that is
frequent, it shows that the pattern is not maximal. Each level inherits the passed nodes that are
still frequent, in front of its own. Tail items that have no nodes are sought in the baskets.
"""

import numpy as np

from dmql.kernels.jit import Array, inner
from dmql.kernels.layout import Layout
from dmql.kernels.machine import (
    LANES,
    count_lane_bits,
    load_lanes,
    lowest_bit,
    sum_lanes,
    without_lowest_bit,
)
from dmql.kernels.projection import Projection, intersect
from dmql.kernels.search_state import Goal, Stack, least

_ON_PATH = 1 << 62
_FEW_WORDS = 16 * LANES
"""With longer bitsets, thinning the passed nodes out costs more than it spares."""


@inner
def passed_node_covers(stack: Stack, first_tallied: int) -> bool:
    """Whether one is in every basket of the current node."""
    state, nodes = stack.state[0], stack.nodes
    level, words = stack.levels[state["depth"]], state["words"]
    count, bits = nodes[level["cursor"] - 1]["count"], nodes[level["cursor"] - 1]["bits"]
    for at in range(level["cursor"] - 2, level["begin"] - 1, -1):
        other = nodes[np.uint64(at)]
        if other["item"] >= first_tallied:
            if stack.tallies[np.uint64(other["item"])] == count:
                return True
        elif other["count"] >= count:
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
    bits: int,
    threshold: int,
    first_tallied: int,
    just_one: bool,
) -> None:
    """Hands down the passed nodes that may be frequent within a bitset, or `just_one` that is.

    They keep their old bitsets, so their counts are upper bounds.
    """
    state, nodes = stack.state[0], stack.nodes
    level, child = stack.levels[state["depth"]], stack.levels[state["depth"] + 1]
    words, begin, floor = state["words"], child["first"], goal.floor
    for at in range(level["cursor"] - 2, level["begin"] - 1, -1):
        other = nodes[np.uint64(at)]
        item, count = other["item"], other["count"]
        if item >= first_tallied and stack.tallies[np.uint64(item)] < floor:
            continue
        if just_one or words <= _FEW_WORDS:
            count = intersect(stack.bits, bits, other["bits"], 0, shifts, words)
        heir = nodes[np.uint64(begin - 1)]
        heir["item"], heir["count"], heir["bits"] = item, count, other["bits"]
        begin -= count >= least(threshold, goal.thresholds[np.uint64(item)])
        if just_one and begin < child["first"]:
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
