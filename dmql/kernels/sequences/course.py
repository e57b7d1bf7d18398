"""Sequences as the searches read them."""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.timeline import Timeline

JOINS = 1 << 31


class Course(NamedTuple):
    """A timeline whose items ascend within an element, and never repeat. Elements may be empty."""

    starts: Array
    firsts: Array
    items: Array
    item_count: int
    is_simple: bool  # Whether no element has two items.

    @staticmethod
    def of(timeline: Timeline, numbers: Array, item_count: int) -> "Course":
        """`numbers` renames the items, and those from `item_count` on are left out."""
        firsts, items, widest = tidy(timeline.firsts, timeline.items, numbers, item_count)
        return Course(timeline.starts, firsts, items, item_count, widest < 2)

    def longest(self) -> int:
        return int(np.diff(self.firsts[self.starts]).max(initial=0))


class Limits(NamedTuple):
    """By element, other elements of its sequence. A pattern's element matches a run of them."""

    after: Array  # The first that the next run can start at, if this one ends a run.
    reach: Array  # The last that the next run can end at, if this one starts a run.
    window: Array  # The last of a run that starts here.
    span: Array  # The last of a whole match that starts here.
    is_contiguous: bool

    @staticmethod
    def none(starts: Array) -> "Limits":
        own = np.arange(starts[-1] + 1, dtype=np.uint32)
        lasts = np.repeat(starts[1:] - np.uint32(1), np.diff(starts))
        return Limits(own[1:], lasts, own[:-1], lasts, is_contiguous=False)


def tidy(firsts: Array, items: Array, numbers: Array, item_count: int) -> tuple[Array, Array, int]:
    """Lists renamed, in order and without repeats; and the length of the longest, if over one."""
    starts, tidied = (memory.empty(len(own), np.uint32) for own in (firsts, items))
    widest = _tidy(firsts, items, numbers.astype(np.uint32), item_count, starts, tidied)
    return starts, tidied[: starts[-1]], widest


@inner
def sort_few(values: Array, begin: int, end: int) -> None:
    """Shell's sort, which compiles in a fraction of the time that Numba's own takes."""
    gap = (end - begin) // 4 + 1
    while gap:
        for last in range(begin + gap, end):
            value, at = values[last], last
            while at - gap >= begin and values[at - gap] > value:
                values[at] = values[at - gap]
                at -= gap
            values[at] = value
        gap = (gap + 1) // 3


@kernel
def _tidy(
    old_firsts: Array,
    old_items: Array,
    numbers: Array,
    item_count: int,
    firsts: Array,
    items: Array,
) -> int:
    """Returns the most items in an element."""
    firsts[0] = end = widest = 0
    for element in range(1, len(firsts)):
        begin = end
        for at in range(old_firsts[element - 1], old_firsts[element]):
            items[np.uint64(end)] = item = numbers[old_items[np.uint64(at)]]
            end += item < item_count
        if end - begin > 1:
            sort_few(items, begin, end)
            stop, end = end, begin + 1
            for at in range(begin + 1, stop):
                items[end] = items[at]
                end += items[end] != items[end - 1]
            widest = end - begin if end - begin > widest else widest
        firsts[element] = end
    return widest
