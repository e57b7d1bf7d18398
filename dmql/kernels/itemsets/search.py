"""The depth-first search for frequent, closed and maximal itemsets, over bitsets.

One unit of work finds the patterns whose rarest item is a given one. A unit needs nothing from any
other, since closed and maximal patterns are checked against the baskets, not against past finds.

A pattern is extended by intersecting bitsets (Zaki's Eclat). An item in all of a pattern's baskets
is a *perfect extension*: it is not searched, but recorded as optional, so that one record stands
for a whole family of patterns with the same count. A record is the numbers

    count, items shared with the previous record, number of new items, the new items

with an optional item written as its complement.
"""

import numpy as np

from dmql.kernels.itemsets.projection import (
    Projection,
    copy_tail,
    count_baskets,
    intersect,
    project_head,
    project_tail,
    select_rows,
)
from dmql.kernels.itemsets.state import Goal, Stack
from dmql.kernels.itemsets.supersets import any_covers, inherit, sift_tallied, tail_item_extends
from dmql.kernels.jit import Array, Record, inner, kernel
from dmql.kernels.layout import Layout
from dmql.kernels.machine import LANES, least, lowest_bit, without_lowest_bit
from dmql.kernels.patterns import ALL, MAXIMAL

FINISHED, PAUSED, NEEDS_ROOM = range(3)

MOST_OPTIONAL = 12
"""Keeps a family small enough to be written out between two checks for an interrupt."""

_PATTERNS_PER_CALL = 1 << 16
_EFFORT_PER_CALL = 1 << 24
_NEVER = 1 << 40


@kernel
def search(
    layout: Layout, goal: Goal, projection: Projection, stack: Stack, units: Array, records: Array
) -> int:
    """Continues the search of the units, and appends to `records`."""
    state, levels = stack.state[0], stack.levels
    state["effort"] = 0
    while True:
        if state["effort"] > _EFFORT_PER_CALL or state["patterns"] > _PATTERNS_PER_CALL:
            return PAUSED
        if state["depth"] < 0:
            if state["next_unit"] == len(units):
                return FINISHED
            _start_unit(layout, goal, projection, stack, units[state["next_unit"]])
            state["next_unit"] += 1
            state["depth"] = 0
        level = levels[state["depth"]]
        if level["cursor"] == level["stop"]:
            state["depth"] -= 1
            continue
        if level["cursor"] == level["first"]:
            _sort_nodes(stack.nodes, level["cursor"] + (not state["depth"]), level["end"])
        siblings, node_count = level["end"] - level["cursor"], level["end"] - level["begin"]
        if state["written"] + level["length"] + siblings + 3 > len(records):
            return PAUSED
        bits_needed = level["free_bits"] + (siblings + 2) * state["words"]
        if bits_needed > len(stack.bits) or level["end"] + node_count > len(stack.nodes):
            return NEEDS_ROOM
        state["effort"] += node_count * (state["words"] // LANES + 4)
        level["cursor"] += 1
        if _visit(layout, goal, projection, stack, records):
            state["depth"] += 1
        for at in range(state["tallied"]):
            stack.tallies[projection.tails[at]] = 0
        state["tallied"] = 0


@inner
def _start_unit(
    layout: Layout, goal: Goal, projection: Projection, stack: Stack, unit: int
) -> None:
    """Fills the first level: rarer items, then the unit's item, then commoner items."""
    state, level, nodes = stack.state[0], stack.levels[0], stack.nodes
    filled = select_rows(layout, unit, projection)
    words = (filled + LANES - 1) & -LANES
    blocks = layout.masks.shape[1]
    head = least(64 * blocks, unit + 1 if goal.kind == ALL else len(goal.tags))
    project_head(layout.masks, (head + 63) >> 6, projection, stack.bits, filled, words)
    end = 0
    for item in range(head - 1, -1, -1):
        place = (item + 1) * words
        count = count_baskets(stack.bits, place, projection.shifts, words)
        if count >= goal.floor:
            nodes[end]["item"], nodes[end]["count"], nodes[end]["bits"] = item, count, place
            end += 1
    head_nodes, has_rarer = end, not len(layout.tails)
    if unit >= head:
        end, has_rarer = project_tail(
            layout, unit, goal.kind != ALL, goal.floor, projection, stack.bits, words, nodes, end
        )
    first = has_unit = 0
    for at in range(end):
        if nodes[at]["item"] > unit:
            _swap(nodes[first], nodes[at])
            first += 1
    for at in range(first, end):
        if nodes[at]["item"] == unit:
            _swap(nodes[first], nodes[at])
            has_unit = 1
    level["begin"] = level["length"] = level["optional"] = 0
    level["first"], level["cursor"], level["stop"] = first, first, first + has_unit
    for at in range(level["stop"], end):
        nodes[at]["order"] = goal.priorities[nodes[at]["item"]] + nodes[at]["count"]
    level["end"] = end
    level["free_bits"] = (64 * blocks + 1 + end - head_nodes) * words
    level["missing_tags"], level["threshold"] = goal.required_tags, _NEVER
    state["unit"], state["words"], state["tail_nodes"] = unit, words, end - head_nodes
    state["lacks_nodes"] = not has_rarer
    state["effort"] += 64 * words * (blocks + 8) + (len(layout.masks) if unit < head else 0)


@inner
def _visit(
    layout: Layout, goal: Goal, projection: Projection, stack: Stack, records: Array
) -> bool:
    """Adds the level's current item to the pattern. Returns whether to go deeper."""
    state, nodes = stack.state[0], stack.nodes
    level, child = stack.levels[state["depth"]], stack.levels[state["depth"] + 1]
    node = nodes[level["cursor"] - 1]
    count, bits = node["count"], node["bits"]
    state["shared"] = least(state["shared"], level["length"])
    child["length"], child["optional"] = level["length"], level["optional"]
    child["missing_tags"], child["threshold"] = level["missing_tags"], level["threshold"]
    room = level["cursor"] - 1 - level["begin"] if goal.kind != ALL else 0
    passed = level["begin"], level["begin"] + room
    child["begin"] = child["first"] = child["cursor"] = child["end"] = level["end"] + room
    child["free_bits"] = level["free_bits"]
    _take(goal, stack.path, child, node["item"])

    # The best that any pattern below could do.
    floor, missing_tags = child["threshold"], child["missing_tags"]
    if goal.selective:
        for at in range(level["cursor"], level["end"]):
            floor = least(floor, goal.thresholds[nodes[at]["item"]])
            missing_tags &= ~goal.tags[nodes[at]["item"]]
    longest = child["length"] + level["end"] - level["cursor"]
    if count < floor or missing_tags or longest < goal.min_length:
        return False

    if goal.kind != ALL or child["length"] - child["optional"] < goal.max_length:
        first_tallied = _tally(layout, projection, stack, room + level["end"] - level["cursor"])
        if first_tallied != _NEVER:
            passed = sift_tallied(stack, passed, first_tallied, goal.floor)
        if any_covers(stack, passed, bits, count):
            return False
        _find_children(goal, projection.shifts, stack, floor, first_tallied)
    if goal.kind == MAXIMAL and child["end"] > child["first"]:
        bits, count = _look_ahead(goal, projection.shifts, stack, bits, count)
    is_leaf = child["end"] == child["first"]

    wanted = count >= child["threshold"] and not child["missing_tags"]
    if goal.kind != ALL:
        is_last = goal.kind == MAXIMAL and is_leaf
        if is_last or not is_leaf:  # A maximal pattern is a leaf with nothing to inherit.
            needed = child["threshold"] if is_last else floor
            inherit(goal, projection.shifts, stack, passed, bits, count, needed, is_last)
        if goal.kind == MAXIMAL:
            wanted = wanted and is_leaf and child["begin"] == child["first"]
        if (
            state["lacks_nodes"]
            and (wanted or not is_leaf)
            and tail_item_extends(layout, goal, projection, stack, bits, count, not is_last)
        ):
            return False
    if wanted:
        _record(goal, stack, count, records)

    if is_leaf or child["length"] - child["optional"] >= goal.max_length:
        return False
    child["stop"] = child["end"]
    return True


@inner
def _take(goal: Goal, path: Array, level: Record, item: int) -> None:
    path[level["length"]] = item
    level["length"] += 1
    level["missing_tags"] &= ~goal.tags[item]
    level["threshold"] = least(level["threshold"], goal.thresholds[item])


@inner
def _tally(layout: Layout, projection: Projection, stack: Stack, node_count: int) -> int:
    """Counts the tail items of the current node's baskets, if that pays.

    In sparse data, reading a few baskets rules most nodes out for less than intersecting.
    Returns the first item that has a tally.
    """
    state = stack.state[0]
    node, words = stack.nodes[stack.levels[state["depth"]]["cursor"] - 1], state["words"]
    cost = node["count"] * (len(layout.tails) // len(layout.masks) + 8) + words
    if not state["depth"] or least(state["tail_nodes"], node_count) * (words // LANES + 4) <= cost:
        return _NEVER
    copied = 0
    for word in range(words):
        rest = stack.bits[np.uint64(node["bits"] + word)]
        while rest:
            row = projection.rows[np.uint64(64 * word + lowest_bit(rest))]
            rest = without_lowest_bit(rest)
            copied = copy_tail(layout, row, projection.tails, copied)
    for at in range(copied):
        stack.tallies[projection.tails[at]] += 1
    state["tallied"] = copied
    return int(64 * layout.masks.shape[1])


@inner
def _find_children(goal: Goal, shifts: Array, stack: Stack, floor: int, first_tallied: int) -> None:
    """Intersects the current node with its later siblings."""
    state, nodes, tallies = stack.state[0], stack.nodes, stack.tallies
    level, child = stack.levels[state["depth"]], stack.levels[state["depth"] + 1]
    node, words = nodes[level["cursor"] - 1], state["words"]
    count, bits = node["count"], node["bits"]
    end, free = child["end"], child["free_bits"]
    for at in range(level["cursor"], level["end"]):
        sibling = nodes[np.uint64(at)]
        item = sibling["item"]
        if item >= first_tallied and tallies[np.uint64(item)] < floor:
            continue
        both = intersect(stack.bits, bits, sibling["bits"], free, shifts, words, count, floor)
        if both < floor:
            continue
        # An ancestor is in all of its descendant's baskets.
        is_nested = both == count or both == sibling["count"]
        if is_nested and len(goal.ancestors) and _are_related(goal, node["item"], item):
            continue
        if both == count:
            if goal.kind != ALL:
                _take(goal, stack.path, child, item)
                continue
            brings_tag = goal.tags[item] & child["missing_tags"]
            is_neutral = not brings_tag and goal.thresholds[item] >= child["threshold"]
            if is_neutral and child["optional"] < MOST_OPTIONAL and not len(goal.ancestors):
                stack.path[child["length"]] = ~item
                child["length"] += 1
                child["optional"] += 1
                continue
        found = nodes[np.uint64(end)]
        found["item"], found["count"], found["bits"] = item, both, free
        found["order"] = goal.priorities[np.uint64(item)] + both
        end += 1
        free += words
    child["end"], child["free_bits"] = end, free


@inner
def _are_related(goal: Goal, one: int, other: int) -> bool:
    found = False
    for at in range(goal.ancestor_starts[one], goal.ancestor_starts[one + 1]):
        found |= goal.ancestors[at] == other
    for at in range(goal.ancestor_starts[other], goal.ancestor_starts[other + 1]):
        found |= goal.ancestors[at] == one
    return found


@inner
def _look_ahead(goal: Goal, shifts: Array, stack: Stack, bits: int, count: int) -> tuple[int, int]:
    """Makes the pattern a leaf if all its children are frequent together, or none is by itself.

    Returns the pattern's bitset and count, which change if it takes the children in.
    """
    state, nodes = stack.state[0], stack.nodes
    child = stack.levels[state["depth"] + 1]
    threshold, any_frequent = child["threshold"], False
    for at in range(child["first"], child["end"]):
        own = least(child["threshold"], goal.thresholds[nodes[at]["item"]])
        any_frequent |= nodes[at]["count"] >= own
        threshold = least(threshold, own)
    if any_frequent:
        together, shared, out, words = count, bits, child["free_bits"], state["words"]
        for at in range(child["first"], child["end"]):
            other = nodes[at]["bits"]
            together = intersect(stack.bits, shared, other, out, shifts, words, together, threshold)
            if together < threshold:
                return bits, count
            shared = out
        for at in range(child["first"], child["end"]):
            _take(goal, stack.path, child, nodes[at]["item"])
        bits, count = shared, together
    child["end"] = child["first"]
    return bits, count


@inner
def _record(goal: Goal, stack: Stack, count: int, records: Array) -> None:
    state = stack.state[0]
    pattern = stack.levels[state["depth"] + 1]
    length, optional = pattern["length"], pattern["optional"]
    fixed = length - optional
    if fixed > goal.max_length or length < goal.min_length:
        return
    longest = least(length, goal.max_length)
    ways = 1
    for size in range(fixed, longest + 1):
        if size >= goal.min_length:
            state["runs"] += 1
            state["patterns"] += ways
            state["cells"] += ways * size
        ways = ways * (length - size) // (size - fixed + 1) if size < length else 0
    if longest > state["longest"]:
        state["longest"] = longest
    at, shared = state["written"], state["shared"]
    records[at], records[at + 1], records[at + 2] = count, shared, length - shared
    for position in range(shared, length):
        records[at + 3 + position - shared] = stack.path[position]
    state["written"], state["shared"] = at + 3 + length - shared, length


@inner
def _sort_nodes(nodes: Array, begin: int, end: int) -> None:
    """Rarest first, so that large sets of siblings meet small bitsets. A Shell sort."""
    gap = (end - begin) // 4 + 1
    while gap:
        for last in range(begin + gap, end):
            node, at = nodes[np.uint64(last)], last
            item, count, bits, order = node["item"], node["count"], node["bits"], node["order"]
            while at >= begin + gap:
                other = nodes[np.uint64(at - gap)]
                # Ties go by item, since the result's order follows from the search's.
                if other["order"] + (other["item"] < item) <= order:
                    break
                nodes[np.uint64(at)] = other
                at -= gap
            node = nodes[np.uint64(at)]
            node["item"], node["count"], node["bits"], node["order"] = item, count, bits, order
        gap = gap // 3 + 1 if gap > 1 else 0


@inner
def _swap(a: Record, b: Record) -> None:
    a["item"], b["item"] = b["item"], a["item"]
    a["count"], b["count"] = b["count"], a["count"]
    a["bits"], b["bits"] = b["bits"], a["bits"]
    a["order"], b["order"] = b["order"], a["order"]
