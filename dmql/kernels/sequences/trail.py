"""What both searches look for, the pattern that a thread stands at, and how it is recorded."""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner
from dmql.kernels.memory import whole_numbers
from dmql.kernels.sequences.course import JOINS

FINISHED, PAUSED, NEEDS_ROOM = range(3)
EFFORT_PER_CALL = 1 << 23

RECORD = np.dtype([(name, np.uint32) for name in ("length", "step", "count", "other")])
"""A node of the tree of patterns, in depth-first order."""
UNWANTED = 2**32 - 1
"""In `other`, marks a node that only leads to wanted ones."""


_STATE = whole_numbers("depth", "unit", "last_unit", "effort", "epoch", "written", "recorded")


class Goal(NamedTuple):
    kind: int
    least_count: int
    min_length: int
    max_length: int
    tags: Array  # By item. A pattern needs a tagged one.
    ancestor_starts: Array
    ancestors: Array  # No element holds an item with one of these.
    may_repeat: bool = True


class Trail(NamedTuple):
    state: Array
    path: Array  # A record for each step so far.
    out: Array

    @staticmethod
    def new(longest: int, room: int) -> "Trail":
        out = memory.empty(room + longest + (1 << 16), RECORD)
        return Trail(np.zeros(1, _STATE), memory.empty(longest + 1, RECORD), out)


@inner
def advance(trail: Trail, depth: int, step: int, count: int) -> None:
    own = trail.path[depth]
    own["length"], own["step"], own["count"], own["other"] = depth + 1, step, count, UNWANTED
    if trail.state[0]["recorded"] > depth:
        trail.state[0]["recorded"] = depth


@inner
def record(trail: Trail, length: int, other: int) -> None:
    """Writes the pattern, after those of its prefixes that are not written yet."""
    state = trail.state[0]
    trail.path[length - 1]["other"] = other
    for depth in range(state["recorded"], length):
        trail.out[state["written"]] = trail.path[depth]
        state["written"] += 1
    state["recorded"] = length


@inner
def must_pause(trail: Trail, room: int) -> bool:
    state = trail.state[0]
    return state["effort"] > EFFORT_PER_CALL or state["written"] + room > len(trail.out)


@inner
def item_of(step: int) -> int:
    return step & JOINS - 1


@inner
def element_start(path: Array, last: int) -> int:
    while path[last]["step"] >= JOINS:
        last -= 1
    return last


@inner
def clashes(goal: Goal, path: Array, last: int, item: int) -> bool:
    """Whether the element that ends at a step has an item, an ancestor of it or a descendant."""
    found = False
    for at in range(element_start(path, last), last + 1):
        other = item_of(path[at]["step"])
        found |= other == item
        for place in range(goal.ancestor_starts[item], goal.ancestor_starts[item + 1]):
            found |= goal.ancestors[place] == other
        for place in range(goal.ancestor_starts[other], goal.ancestor_starts[other + 1]):
            found |= goal.ancestors[place] == item
    return found


@inner
def is_barred(goal: Goal, path: Array, length: int, step: int) -> bool:
    """Whether a pattern may not take this step, however often it occurs."""
    found = False
    for at in range(0 if goal.may_repeat else length):
        found |= item_of(path[at]["step"]) == item_of(step)
    has_levels = step >= JOINS and len(goal.ancestors) > 0
    return found or (has_levels and clashes(goal, path, length - 1, item_of(step)))
