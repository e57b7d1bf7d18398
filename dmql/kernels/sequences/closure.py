"""Whether an item fits into a pattern in enough of its sequences (Wang and Han, 2004).

This judges a pattern against the sequences alone, so units of work stay independent.
"""

from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array, inner, signed
from dmql.kernels.sequences.course import JOINS, Course
from dmql.kernels.sequences.trail import Goal, Trail, clashes, element_start, item_of


class Ballot(NamedTuple):
    """By item: its votes, and the last that it was counted in."""

    votes: Array
    stamps: Array

    @staticmethod
    def new(item_count: int) -> "Ballot":
        return Ballot(np.zeros(item_count, np.int64), np.zeros(item_count, np.int64))


@inner
def _holds(course: Course, element: int, path: Array, begin: int, end: int) -> bool:
    for at in range(course.firsts[element], course.firsts[element + 1]):
        begin += begin < end and course.items[np.uint64(at)] == item_of(path[begin]["step"])
    return begin == end


@inner
def _match_early(course: Course, element: int, path: Array, begin: int, stop: int) -> int:
    """The element after the earliest match of some steps, from one element on."""
    while begin < stop:
        end = begin + 1
        while end < stop and path[end]["step"] >= JOINS:
            end += 1
        while not _holds(course, element, path, begin, end):
            element += 1
        element, begin = element + 1, end
    return element


@inner
def _match_late(course: Course, element: int, path: Array, stop: int, end: int) -> int:
    """The first element of the latest match of some steps, before one element."""
    while end > stop:
        begin, element = element_start(path, end - 1), element - 1
        while not _holds(course, element, path, begin, end):
            element -= 1
        end = begin
    return element


@inner
def has_insertion(
    course: Course,
    goal: Goal,
    trail: Trail,
    ballot: Ballot,
    holders: Array,
    length: int,
    slack: int,
    is_lasting: bool,
) -> bool:
    """An item may be missing from `slack` holders. A lasting one fits every extension too."""
    path, state, end = trail.path, trail.state[0], length
    while end:
        begin = element_start(path, end - 1)
        for stop in range(begin, begin + 1 if course.is_simple else end + 1, end - begin):
            # The item is an element before this one, if stop is begin, and else joins it.
            is_open = is_lasting and stop == length
            if is_open and len(goal.ancestors):
                continue
            opened, best = state["epoch"], 0
            for holder in range(len(holders)):
                first, last = (
                    signed(course.starts[holders[holder]]),
                    signed(course.starts[holders[holder] + 1]),
                )
                state["effort"] += last - first
                first = _match_early(course, first, path, 0, begin)
                if is_lasting and not is_open:
                    last = _match_early(course, first, path, begin, length)
                state["epoch"] += not is_open
                for element in range(first, _match_late(course, last, path, stop, length)):
                    if stop > begin and not _holds(course, element, path, begin, end):
                        continue
                    state["epoch"] += is_open  # An extension may match any of these.
                    for at in range(course.firsts[element], course.firsts[element + 1]):
                        item = signed(course.items[at])
                        if ballot.stamps[item] == state["epoch"] or (
                            is_open and item > item_of(path[end - 1]["step"])
                        ):
                            continue
                        if stop == begin or not clashes(goal, path, end - 1, item):
                            votes = 1 + ballot.votes[item] * (ballot.stamps[item] > opened)
                            ballot.votes[item], ballot.stamps[item] = votes, state["epoch"]
                            best = votes if votes > best else best
                if state["epoch"] - opened - best > slack:
                    break
            else:
                return True
        end = begin
    return False
