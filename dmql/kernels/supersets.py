"""Asks whether an item that the search has passed over could extend the current pattern.

With the same count, such an item shows that the pattern is not closed. With any count that is
frequent, it shows that the pattern is not maximal.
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


@inner
def head_item_covers(head: int, stack: Stack, bits: int, count: int) -> bool:
    """Whether an earlier head item is in every basket of a bitset."""
    state, nodes = stack.state[0], stack.nodes
    for depth in range(state["depth"], -1, -1):
        level = stack.levels[depth]
        for at in range(level["begin"], level["cursor"] - 1):
            if nodes[at]["count"] < count or nodes[at]["item"] >= head:
                continue
            word = 0
            while word < state["words"]:
                own = load_lanes(stack.bits, bits + word)
                uncovered = own ^ (own & load_lanes(stack.bits, nodes[at]["bits"] + word))
                if sum_lanes(count_lane_bits(uncovered)):
                    break
                word += LANES
            if word == state["words"]:
                return True
    return False


@inner
def head_item_extends(
    head: int, goal: Goal, shifts: Array, stack: Stack, bits: int, threshold: int
) -> bool:
    """Whether an earlier head item is frequent within a bitset."""
    state, nodes = stack.state[0], stack.nodes
    for depth in range(state["depth"], -1, -1):
        level = stack.levels[depth]
        for at in range(level["cursor"] - 2, level["begin"] - 1, -1):
            item = nodes[at]["item"]
            if item < head:
                both = intersect(stack.bits, bits, nodes[at]["bits"], 0, shifts, state["words"])
                if both >= least(threshold, goal.thresholds[item]):
                    return True
    return False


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
    if not len(layout.tails):
        return False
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
