"""The depth-first search for sequences with no time limits: in streams, and then in a table."""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, Record, inner, kernel, signed
from dmql.kernels.machine import bit, lowest_bit, without_lowest_bit
from dmql.kernels.memory import whole_numbers
from dmql.kernels.patterns import ALL, CLOSED
from dmql.kernels.sequences import streams
from dmql.kernels.sequences import table as tables
from dmql.kernels.sequences.closure import Ballot, has_insertion
from dmql.kernels.sequences.course import JOINS, Course, sort_few
from dmql.kernels.sequences.streams import END, NODE, Root, Tally
from dmql.kernels.sequences.table import Table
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

_TABLE_BYTES = 1 << 25
_LONG_SEQUENCE = 64
_LEVEL = whole_numbers(
    *("first", "cursor", "stop"),  # A pattern's next steps, among the nodes,
    *("begin", "size", "free", "tagged"),  # and its cells: a stream, or places in the table.
    "tokens",  # Those of the table, or zero for a stream.
    "starting",  # For a stream, how many tokens start an element. In the table, which do,
    *("joining", "element"),  # which join the last one, and which that has.
)


class Stack(NamedTuple):
    """The search keeps nothing elsewhere, so it can pause between any two patterns."""

    levels: Array
    nodes: Array
    cells: Array
    holders: Array
    tally: Tally
    table: Table
    ballot: Ballot

    @staticmethod
    def new(course: Course, root: Root, longest: int) -> "Stack":
        # Long sequences shrink slowly as patterns grow, so they need the table from the start.
        is_long = root.size > _LONG_SEQUENCE * len(course.starts)
        room = min(max(_TABLE_BYTES, 16 * root.size * is_long), 272 * root.size)
        levels = np.zeros(longest + 2, _LEVEL)
        levels[0]["size"], levels[0]["starting"] = root.size, course.item_count
        return Stack(
            levels,
            memory.empty(8 * course.item_count + 256, NODE),
            memory.empty(5 * root.size + 16, np.uint32),
            memory.empty(len(course.starts), np.uint32),
            Tally.new(course.item_count),
            Table.new(room * (int(np.diff(course.starts).max()) <= tables.MOST_ELEMENTS)),
            Ballot.new(course.item_count),
        )

    def with_more_room(self, depth: int) -> "Stack":
        top = self.levels[depth]
        return self._replace(
            nodes=memory.doubled(self.nodes, top["stop"]),
            cells=memory.doubled(self.cells, top["free"]),
        )


@inner
def _offer(
    goal: Goal, trail: Trail, stack: Stack, length: int, token: int, step: int, count: int
) -> bool:
    """Adds a next step, if it is one."""
    if count < goal.least_count or is_barred(goal, trail.path, length, step):
        return False
    level = stack.levels[length]
    node = stack.nodes[level["stop"]]
    node["token"], node["step"], node["count"] = token, step, count
    level["stop"] += 1
    return True


@inner
def _grow_stream(
    course: Course,
    goal: Goal,
    trail: Trail,
    stack: Stack,
    length: int,
    source: Array,
    siblings: Array,
    matches: Array,
) -> None:
    state, tally, cells = trail.state[0], stack.tally, stack.cells
    level, begin, stamp = stack.levels[length], stack.levels[length]["begin"], state["epoch"] + 1
    if course.is_simple:
        end, touched = streams.follow_simple(source, matches, cells, begin, tally, stamp)
    else:
        sizes = (stack.levels[length - 1]["starting"], len(siblings))
        end, touched = streams.follow(source, matches, cells, begin, tally, stamp, sizes)
    state["epoch"] += 2 * len(matches) + 1
    state["effort"] += 2 * (end - begin)

    frequent = 0
    for at in range(touched):
        tally.touched[frequent] = token = tally.touched[at]
        frequent += tally.counts[token] >= goal.least_count
        tally.counts[token] *= tally.counts[token] >= goal.least_count
    sort_few(tally.touched, 0, frequent)
    for at in range(frequent):
        token, number = tally.touched[at], level["stop"] - level["first"] + 1
        joins = token > len(siblings)
        step = siblings[token - 1 - joins * len(siblings)]["step"] | joins * JOINS
        if _offer(goal, trail, stack, length, number, step, tally.counts[token]):
            tally.numbers[token] = number
            level["starting"] += not joins
        tally.counts[token] = 0
    nodes = stack.nodes[level["first"] : level["stop"]]
    if len(nodes):
        end = streams.renumber(cells, begin, end, tally.numbers, course.is_simple)
    for at in range(frequent):
        tally.numbers[tally.touched[at]] = 0
    if not len(nodes) or length + (goal.kind == ALL) >= goal.max_length:
        return

    if not tables.fits(stack.table, end - begin, len(nodes)):
        level["size"] = end - begin
        level["free"] = streams.list_matches(cells, begin, end, nodes, tally, stamp + len(matches))
        return
    size = tables.fill(stack.table, cells, begin, end, len(nodes), course.is_simple)
    level["begin"], level["size"], level["free"] = end, size, end + size
    level["tokens"], level["starting"] = len(nodes), 0
    for token in range(len(nodes)):
        nodes[token]["token"], stack.table.steps[token] = token, nodes[token]["step"]
        level["starting"] |= signed(bit(token)) * (nodes[token]["step"] < JOINS)
        level["joining"] |= signed(bit(token)) * (nodes[token]["step"] >= JOINS)


@inner
def _place(stack: Stack, length: int, node: Record) -> None:
    """Lists a pattern's earliest matches, from those of its prefix."""
    above, level = stack.levels[length - 1], stack.levels[length]
    places, found = stack.cells[above["begin"] : above["free"]], stack.cells[above["free"] :]
    level["element"] = signed(bit(node["token"]))
    if node["step"] < JOINS:
        tables.step_on(stack.table, above["tokens"], places, node["token"], found)
    else:
        level["element"] |= above["element"]
        tables.join(
            stack.table, above["tokens"], places, node["token"], np.uint64(level["element"]), found
        )
    level["size"], level["free"] = node["count"], above["free"] + node["count"]


@inner
def _grow_in_table(
    course: Course, goal: Goal, trail: Trail, stack: Stack, length: int, node: Record
) -> None:
    """Only what could follow the prefix can follow the pattern."""
    above, level, counts = stack.levels[length - 1], stack.levels[length], stack.tally.counts
    places = stack.cells[level["begin"] : level["free"]]
    trail.state[0]["effort"] += above["size"]
    for joins in range(1 if course.is_simple else 2):
        rest = np.uint64(above["joining"] if joins and node["step"] >= JOINS else above["starting"])
        rest &= np.uint64(-2 << node["token"] if joins else -1)
        last, kept = (node["token"], np.uint64(level["element"] * joins)), 0
        if rest:
            tables.count(stack.table, level["tokens"], places, rest, last, counts)
        while rest:
            token, rest = lowest_bit(rest), without_lowest_bit(rest)
            step = stack.table.steps[token] | joins * JOINS
            kept |= signed(_offer(goal, trail, stack, length, token, step, counts[token])) << token
            counts[token] = 0
        level["joining"] = kept * joins
        level["starting"] |= kept * (1 - joins)


@inner
def _list_holders(stack: Stack, source: Array, matches: Array, is_placed: bool) -> None:
    for match in range(len(matches)):
        at = signed(matches[match])
        while not is_placed and source[at] < END:
            at += 1
        stack.holders[match] = stack.table.owners[at] if is_placed else source[at] - END


@kernel
def search(course: Course, root: Root, goal: Goal, trail: Trail, stack: Stack) -> int:
    state, levels = trail.state[0], stack.levels
    while True:
        depth = state["depth"]
        above, level, length = levels[depth], levels[depth + 1], depth + 1
        if not depth and state["unit"] == state["last_unit"]:
            return FINISHED
        if depth and above["cursor"] == above["stop"]:
            state["depth"] -= 1
            continue
        if must_pause(trail, length):
            return PAUSED
        siblings = stack.nodes[above["first"] : above["stop"]] if depth else root.nodes
        has_room = above["free"] + 4 * above["size"] + 2 <= len(stack.cells)
        if not has_room or above["stop"] + 2 * len(siblings) > len(stack.nodes):
            return NEEDS_ROOM
        node = stack.nodes[above["cursor"]] if depth else root.nodes[state["unit"]]
        above["cursor"] += 1
        state["unit"] += not depth
        state["effort"] += 8
        if node["count"] < goal.least_count:
            continue
        advance(trail, depth, node["step"], node["count"])
        level["tagged"] = above["tagged"] | goal.tags[item_of(node["step"])]
        is_wanted = level["tagged"] and length >= goal.min_length
        if goal.kind == ALL and is_wanted:
            record(trail, length, 0)
        if goal.kind == ALL and length == goal.max_length:
            continue

        level["first"] = level["cursor"] = level["stop"] = above["stop"]
        level["begin"], level["tokens"] = above["free"], above["tokens"]
        level["starting"] = level["joining"] = level["element"] = 0
        source, is_placed = stack.cells if depth else root.cells, above["tokens"] > 0
        if is_placed:
            _place(stack, length, node)
        begin = level["begin"] if is_placed else node["begin"]
        matches = source[begin : begin + node["count"]]
        holders = stack.holders[: node["count"]]
        if goal.kind != ALL:
            _list_holders(stack, source, matches, is_placed)
            if has_insertion(course, goal, trail, stack.ballot, holders, length, 0, True):
                continue
        if is_placed:
            _grow_in_table(course, goal, trail, stack, length, node)
        else:
            _grow_stream(course, goal, trail, stack, length, source, siblings, matches)

        needed, has_tag = (
            node["count"] if goal.kind == CLOSED else goal.least_count,
            level["tagged"],
        )
        for at in range(level["first"], level["stop"]):
            is_wanted = is_wanted and stack.nodes[at]["count"] < needed
            has_tag |= goal.tags[item_of(stack.nodes[at]["step"])]
        if goal.kind != ALL and is_wanted:
            slack = node["count"] - needed
            if not has_insertion(course, goal, trail, stack.ballot, holders, length, slack, False):
                record(trail, length, 0)
        state["depth"] += has_tag and length < goal.max_length and level["stop"] > level["first"]
