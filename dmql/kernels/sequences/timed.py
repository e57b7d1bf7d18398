"""The depth-first search for sequences under time limits (Srikant and Agrawal, 1996).

A *match* gives the run of elements that a pattern's last element lies in. Of two matches whose runs
start together, the one that is later everywhere else allows all that the other does, so there is
only one for each start.
"""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.contrasts.criteria import Criteria, is_significant, qualifies
from dmql.kernels.jit import Array, Record, inner, kernel, signed
from dmql.kernels.machine import least
from dmql.kernels.memory import whole_numbers
from dmql.kernels.patterns import ALL
from dmql.kernels.sequences.course import JOINS, Course, Limits, sort_few
from dmql.kernels.sequences.trail import (
    FINISHED,
    NEEDS_ROOM,
    PAUSED,
    Goal,
    Trail,
    advance,
    is_barred,
    item_of,
    must_pause,
    record,
)
from dmql.kernels.sequences.trie import Guide

_MATCH = np.dtype([(name, np.uint32) for name in ("first", "last", "limit", "span")])
"""The run so far, the last element that it may grow to, and the last for any later run."""
_NODE = whole_numbers("step", "own", "other", "begin", "end", "guide")
_LEVEL = whole_numbers("cursor", "stop", "free", "tagged")
_TALLY = whole_numbers("size", "own", "other", "first", "owner", "place")


class Index(NamedTuple):
    limits: Limits
    owners: Array  # By element, what it counts toward: its sequence, or itself.
    starts: Array
    elements: Array  # By item, from its start: the elements that hold it.
    has_windows: bool

    @staticmethod
    def of(course: Course, limits: Limits, *, counts_matches: bool = False) -> "Index":
        owners = np.arange(
            course.starts[-1] if counts_matches else len(course.starts) - 1, dtype=np.uint32
        )
        if not counts_matches:
            owners = np.repeat(owners, np.diff(course.starts))
        starts = np.zeros(course.item_count + 2, np.int64)
        elements = memory.empty(len(course.items), np.uint32)
        has_windows = _list_elements(course, limits, starts, elements)
        return Index(limits, owners, starts[:-1], elements, has_windows)


class Stack(NamedTuple):
    levels: Array
    nodes: Array
    matches: Array
    tallies: Array  # By token: an item that starts an element, and then each that joins one.
    touched: Array

    @staticmethod
    def new(course: Course, longest: int) -> "Stack":
        tokens = 2 * course.item_count
        tallies = np.zeros(tokens, _TALLY)
        tallies["first"] = tallies["owner"] = tallies["place"] = -1
        nodes, matches = (
            memory.empty(2 * tokens + 1, _NODE),
            memory.empty(2 * len(course.firsts), _MATCH),
        )
        return Stack(
            np.zeros(longest + 2, _LEVEL), nodes, matches, tallies, np.zeros(tokens + 1, np.uint32)
        )

    def with_more_room(self, depth: int) -> "Stack":
        top = self.levels[depth]
        return self._replace(
            nodes=memory.doubled(self.nodes, top["stop"]),
            matches=memory.doubled(self.matches, top["free"]),
        )


@kernel
def _list_elements(course: Course, limits: Limits, starts: Array, elements: Array) -> bool:
    for at in range(len(course.items)):
        starts[course.items[at] + 2] += 1
    for item in range(2, len(starts)):
        starts[item] += starts[item - 1]
    has_windows = False
    for element in range(len(course.firsts) - 1):
        has_windows |= limits.window[element] > element
        for at in range(course.firsts[element], course.firsts[element + 1]):
            elements[starts[course.items[at] + 1]] = element
            starts[course.items[at] + 1] += 1
    return has_windows


@inner
def _begin(index: Index, criteria: Criteria, stack: Stack, item: int) -> None:
    """Makes the node of a pattern of one item."""
    node, limits, earlier, owner = stack.nodes[0], index.limits, -1, -1
    node["step"], node["own"], node["other"], node["begin"], node["end"] = item, 0, 0, 0, 0
    for at in range(index.starts[item], index.starts[item + 1]):
        first = last = signed(index.elements[at])
        while (
            first - 1 > earlier and least(limits.window[first - 1], limits.span[first - 1]) >= last
        ):
            first -= 1
        for start in range(first, last + 1):
            match = stack.matches[node["end"]]
            match["first"], match["last"], match["span"] = start, last, limits.span[start]
            match["limit"] = least(limits.window[start], limits.span[start])
            node["end"] += 1
        is_new, owner, earlier = index.owners[last] != owner, signed(index.owners[last]), last
        node["own"] += is_new and owner < criteria.own
        node["other"] += is_new and owner >= criteria.own


@inner
def _next_run(limits: Limits, matches: Array, number: int) -> tuple[int, int, int]:
    """The first and last start of a run that follows this match and no later one; its last end."""
    match = matches[number]
    bound = least(limits.reach[match["first"]], match["span"])
    high = least(bound, match["limit"] + 1) if limits.is_contiguous else bound
    if number + 1 < len(matches):
        high = least(high, limits.after[matches[number + 1]["last"]] - 1)
    return signed(limits.after[match["last"]]), high, bound


@inner
def _scan(
    course: Course, index: Index, stack: Stack, matches: Array, item: int, boundary: int
) -> int:
    """Tallies each next step's matches, or writes them once it has a place. Returns how many."""
    limits, touched, can_join = index.limits, 0, index.has_windows or not course.is_simple
    for number in range(len(matches)):
        match = matches[number]
        low, high, bound = _next_run(limits, matches, number)
        # One round more stands for the match's own run.
        for start in range(low - can_join, (high if high >= low else low - 1) + 1):
            joins = start < low
            if not joins and limits.is_contiguous and limits.after[start - 1] > start:
                continue
            first = signed(match["first"]) if joins else start
            limit = (
                signed(match["limit"]) if joins else least(limits.window[np.uint64(start)], bound)
            )
            owner = signed(index.owners[np.uint64(first)])
            for element in range(first, limit + 1):
                for at in range(
                    course.firsts[np.uint64(element)], course.firsts[np.uint64(element + 1)]
                ):
                    token = course.items[np.uint64(at)] + joins * course.item_count
                    tally = stack.tallies[np.uint64(token)]
                    if tally["first"] == first or (joins and course.items[at] <= item):
                        continue
                    tally["first"] = first
                    if boundary >= 0:
                        stack.touched[np.uint64(touched)] = token
                        touched += tally["size"] == 0
                        tally["size"] += 1
                        tally["own"] += (tally["owner"] != owner) & (owner < boundary)
                        tally["other"] += (tally["owner"] != owner) & (owner >= boundary)
                        tally["owner"] = owner
                    elif tally["place"] >= 0:
                        new = stack.matches[np.uint64(tally["place"])]
                        new["first"], new["limit"], new["span"] = first, limit, match["span"]
                        new["last"] = (
                            match["last"] if joins and match["last"] > element else element
                        )
                        tally["place"] += 1
    return touched


@inner
def _step(course: Course, token: int) -> int:
    return token if token < course.item_count else token - course.item_count + JOINS


@inner
def _offer(course: Course, stack: Stack, length: int, token: int, guide: int) -> None:
    level, tally = stack.levels[length], stack.tallies[token]
    node = stack.nodes[level["stop"]]
    node["step"] = _step(course, token)
    node["own"], node["other"], node["guide"] = tally["own"], tally["other"], guide
    node["begin"] = tally["place"] = level["free"]
    node["end"] = level["free"] = level["free"] + tally["size"]
    level["stop"] += 1


@inner
def _choose(
    course: Course,
    goal: Goal,
    guide: Guide,
    trail: Trail,
    stack: Stack,
    length: int,
    touched: int,
    own: int,
) -> None:
    """Makes a node of each next step that is frequent, or else that the guide's node `own` has."""
    if len(guide.steps):
        for child in range(guide.children[own + 1], guide.children[own + 2]):
            token = item_of(guide.steps[child]) + (guide.steps[child] >= JOINS) * course.item_count
            if stack.tallies[token]["size"]:
                _offer(course, stack, length, token, child)
        return
    frequent = 0
    for at in range(touched):
        if stack.tallies[stack.touched[at]]["own"] >= goal.least_count:
            stack.touched[frequent], stack.touched[at] = stack.touched[at], stack.touched[frequent]
            frequent += 1
    sort_few(stack.touched, 0, frequent)
    for at in range(frequent):
        if not is_barred(goal, trail.path, length, _step(course, stack.touched[at])):
            _offer(course, stack, length, stack.touched[at], 0)


@inner
def _leads_to(
    course: Course, limits: Limits, earlier: Array, item: int, joins: bool, matches: Array
) -> bool:
    """Whether an item takes some matches to exactly these others. There are no windows."""
    met = 0
    for number in range(len(earlier)):
        low, high, _ = _next_run(limits, earlier, number)
        if joins:
            low = high = signed(earlier[number]["first"])
        if met < len(matches) and matches[met]["first"] < low:
            return False
        for element in range(low, high + 1):
            for at in range(course.firsts[element], course.firsts[element + 1]):
                if course.items[at] != item:
                    continue
                if met == len(matches) or matches[met]["first"] != element:
                    return False
                if matches[met]["span"] != earlier[number]["span"]:
                    return False
                met += 1
    return met == len(matches)


@inner
def _is_always_led(course: Course, limits: Limits, matches: Array) -> bool:
    """Whether one item comes right before every match, and so can start a longer pattern."""
    if not len(matches) or not matches[0]["first"]:
        return False
    for lead in range(course.firsts[matches[0]["first"] - 1], course.firsts[matches[0]["first"]]):
        for number in range(len(matches)):
            own, found = signed(matches[number]["first"]), False
            for at in range(course.firsts[own - 1], course.firsts[own]):
                found |= course.items[at] == course.items[lead]
            can_follow = limits.after[own - 1] <= own <= limits.reach[own - 1]
            if not (found and can_follow and limits.span[own - 1] == limits.span[own]):
                break
        else:
            return True
    return False


@inner
def _is_shortcut(course: Course, limits: Limits, stack: Stack, depth: int, node: Record) -> bool:
    """Whether a sibling and then the node's item match just as the node does.

    Every pattern that starts with the node then lies in a longer one of the same count.
    """
    step, matches = node["step"], stack.matches[node["begin"] : node["end"]]
    if not depth:
        return _is_always_led(course, limits, matches)
    for at in range(stack.levels[depth - 1]["stop"], stack.levels[depth]["stop"]):
        sibling = stack.nodes[at]
        if sibling["own"] < node["own"]:
            continue
        earlier = stack.matches[sibling["begin"] : sibling["end"]]
        can_follow = step < JOINS and not limits.is_contiguous
        can_join = step & JOINS <= sibling["step"] < step and not course.is_simple
        for joins in range(1 - can_follow, 1 + can_join):
            if _leads_to(course, limits, earlier, item_of(step), joins > 0, matches):
                return True
    return False


@inner
def _list_holders(index: Index, trail: Trail, matches: Array, node: int) -> None:
    """A record for each: the guide's node as its step, and the sequence as its count."""
    state, owner = trail.state[0], -1
    for at in range(len(matches)):
        if index.owners[matches[at]["first"]] != owner:
            owner, own = signed(index.owners[matches[at]["first"]]), trail.out[state["written"]]
            own["step"], own["count"] = node, owner
            state["written"] += 1


@kernel
def search(
    course: Course,
    index: Index,
    goal: Goal,
    criteria: Criteria,
    guide: Guide,
    trail: Trail,
    stack: Stack,
) -> int:
    """The first `criteria.own` sequences are the class. With a guide, units are its first steps.

    For closed or maximal patterns, it finds all of those and some others.
    """
    state, levels, is_guided = trail.state[0], stack.levels, len(guide.steps) > 0
    is_plain = goal.may_repeat and not len(goal.ancestors) and not index.has_windows
    skips_shortcuts = goal.kind != ALL and is_plain
    while True:
        depth = state["depth"]
        above, level, length = levels[depth], levels[depth + 1], depth + 1
        if above["cursor"] == above["stop"]:
            if depth:
                state["depth"] -= 1
                continue
            if state["unit"] == state["last_unit"]:
                return FINISHED
            unit = stack.nodes[0]["guide"] = state["unit"]
            _begin(index, criteria, stack, signed(guide.steps[unit]) if is_guided else unit)
            above["cursor"], above["stop"], above["free"] = 0, 1, stack.nodes[0]["end"]
            state["unit"] += 1
        node = stack.nodes[above["cursor"]]
        own, other, item = node["own"], node["other"], item_of(node["step"])
        matches = stack.matches[node["begin"] : node["end"]]
        if must_pause(trail, own if is_guided else length):
            return PAUSED
        if above["stop"] + len(stack.tallies) > len(stack.nodes):
            return NEEDS_ROOM
        if skips_shortcuts and _is_shortcut(course, index.limits, stack, depth, node):
            above["cursor"] += 1
            continue
        advance(trail, depth, node["step"], own)
        if is_guided:
            is_wanted = guide.is_wanted[node["guide"]]
            goes_on = guide.children[node["guide"] + 1] < guide.children[node["guide"] + 2]
        else:
            level["tagged"] = above["tagged"] | goal.tags[item]
            is_wanted = qualifies(criteria, own, other, length)
            goes_on = own >= goal.least_count and length < goal.max_length
            goes_on = (
                goes_on
                and not (is_wanted and criteria.is_minimal)
                and is_significant(criteria, own, 0, length + 1)
            )
            is_wanted = is_wanted and level["tagged"] and length >= goal.min_length

        level["cursor"] = level["stop"] = above["stop"]
        level["free"], touched = above["free"], 0
        for is_writing in range(2 * goes_on):
            if not is_writing or (
                level["cursor"] < level["stop"] and level["free"] <= len(stack.matches)
            ):
                touched += _scan(
                    course, index, stack, matches, item, -1 if is_writing else criteria.own
                )
            if not is_writing:
                _choose(course, goal, guide, trail, stack, length, touched, node["guide"])
            for at in range(touched):
                tally = stack.tallies[stack.touched[at]]
                state["effort"] += 2 * tally["size"]
                tally["size"] = tally["own"] = tally["other"] = 0
                tally["first"] = tally["owner"] = -1
                tally["place"] = -1 if is_writing else tally["place"]
        if level["free"] > len(stack.matches):
            return NEEDS_ROOM
        if is_wanted and is_guided:
            _list_holders(index, trail, matches, node["guide"])
        elif is_wanted:
            record(trail, length, other)
        above["cursor"] += 1
        state["effort"] += len(matches) + 8
        state["depth"] += level["stop"] > level["cursor"]
