"""The depth-first search for episodes, which keeps its whole state in arrays."""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner, kernel

_RECORD_ROOM = 1 << 15

# An occurrence: the first event that may extend it, and the range of its windows.
_PLACE, _LOW, _HIGH = range(3)
# An episode: its last item, length and count; while it is pending, where its occurrences lie.
ITEM, LENGTH, COUNT, BEGIN, END = range(5)
# An item's tally: the windows so far, where the last of them ends, and its occurrences.
_WINDOWS, _COVERED, _SIZE, _CURSOR = range(4)


class Stream(NamedTuple):
    """By event, in order of time. No array but `items` ever falls."""

    items: Array
    elements: Array  # Events of one time share a number.
    enters: Array  # The first window that holds it.
    leaves: Array  # The first window after those.

    def keeping(self, is_kept: Array) -> "Stream":
        return self if is_kept.all() else Stream(*(column[is_kept] for column in self))


class Goal(NamedTuple):
    is_serial: bool
    least_count: int
    max_length: int
    ancestor_starts: Array
    ancestors: Array
    """No parallel episode holds an item and its ancestor."""
    is_diving: bool = False
    """Whether a parallel episode may grow by any item."""


class Work(NamedTuple):
    pending: Array
    occurrences: Array
    tallies: Array
    touched: Array
    path: Array
    records: Array

    @staticmethod
    def new(item_count: int, stream: Stream) -> "Work":
        event_count = len(stream.items)
        return Work(
            memory.empty((2 * item_count + 64, 5), np.int64),
            memory.empty((event_count + 1, 3), np.int64),
            memory.zeros((item_count, 4), np.int64),
            memory.empty(item_count + 1, np.int64),
            memory.empty(event_count + 1, np.int64),
            memory.empty((_RECORD_ROOM, 3), np.int64),
        )

    def begin(self, episode: Array, occurrences: Array) -> None:
        """Makes it the only one pending."""
        own = occurrences[episode[BEGIN] : episode[END]]
        self.pending[0], self.occurrences[: len(own)] = (*episode[:BEGIN], 0, len(own)), own


def count_items(stream: Stream, item_count: int) -> Array:
    """How many windows hold each item."""
    tallies = np.zeros((item_count, 2), np.int64)
    if len(stream.items):
        _count_items(stream, tallies)
    return tallies[:, _WINDOWS]


def with_room(rows: Array, size: int) -> Array:
    if size <= len(rows):
        return rows
    larger = memory.empty((2 * size, rows.shape[1]), rows.dtype)
    larger[: len(rows)] = rows
    return larger


@kernel
def _count_items(stream: Stream, tallies: Array) -> None:
    for at in range(len(stream.items)):
        tally = tallies[stream.items[at]]
        tally[_WINDOWS] += stream.leaves[at] - max(stream.enters[at], tally[_COVERED])
        tally[_COVERED] = stream.leaves[at]


@kernel
def search(
    stream: Stream, resumes: Array, goal: Goal, work: Work, pending: int, effort: int
) -> tuple[int, int, int]:
    """Returns how many episodes are pending and recorded, and the room that occurrences need."""
    written = 0
    while pending and effort > 0 and written < len(work.records):
        if pending + len(work.tallies) > len(work.pending):
            break
        top = work.pending[pending - 1]
        item, length, count = top[ITEM], top[LENGTH], top[COUNT]
        own = work.occurrences[top[BEGIN] : top[END]]
        # Those above it on the stack are done, so all room after its occurrences is free.
        free, children, touched = top[END], 0, 0
        if length:
            work.path[length - 1] = item
        is_ordered = not (goal.is_serial or goal.is_diving)
        least_item = item + 1 if is_ordered else 0
        if length < goal.max_length:
            touched, scanned = _scan(stream, resumes, goal.is_serial, work, own, least_item, False)
            effort -= scanned
        highest = -1
        for at in range(touched):
            if work.tallies[work.touched[at], _WINDOWS] >= goal.least_count:
                highest = max(highest, work.touched[at])
        for at in range(touched):
            tally = work.tallies[work.touched[at]]
            tally[_COVERED] = 0
            if tally[_WINDOWS] >= goal.least_count and _fits(
                goal, work.path[:length], work.touched[at]
            ):
                child = work.pending[pending + children]
                child[ITEM], child[LENGTH] = work.touched[at], length + 1
                child[COUNT], child[BEGIN] = tally[_WINDOWS], free
                # Whatever extends a child extends its parent too.
                is_last = is_ordered and length > 0 and child[ITEM] == highest
                if length + 1 < goal.max_length and not is_last:
                    tally[_CURSOR] = free
                    free += tally[_SIZE]
                child[END] = free
                children += 1
        if top[END] < free <= len(work.occurrences):
            _scan(stream, resumes, goal.is_serial, work, own, least_item, True)
        for at in range(touched):
            for field in range(4):
                work.tallies[work.touched[at], field] = 0
        if free > len(work.occurrences):
            return pending, written, free
        for at in range(pending, pending + children):
            for field in range(5):
                work.pending[at - 1, field] = work.pending[at, field]
        pending += children - 1
        record = work.records[written]
        record[ITEM], record[LENGTH], record[COUNT] = item, length, count
        written += 1
        effort -= 1
    return pending, written, 0


@inner
def _scan(
    stream: Stream,
    resumes: Array,
    is_serial: bool,
    work: Work,
    own: Array,
    least_item: int,
    delivers: bool,
) -> tuple[int, int]:
    """Tallies the extensions, or else writes the occurrences of those that have a cursor.

    Returns how many items it touched, and how many events it read.
    """
    touched = scanned = 0
    for index in range(len(own)):
        first, low, high = own[index, _PLACE], own[index, _LOW], own[index, _HIGH]
        # In a series, an event best extends the latest occurrence before it.
        low = 0 if is_serial else low
        is_followed = is_serial and index + 1 < len(own)
        stop = np.uint64(own[index + 1, _PLACE] if is_followed else len(stream.items))
        at = np.uint64(first)
        while at < stop and stream.enters[at] < high:
            item = stream.items[at]
            tally = work.tallies[item]
            covered = tally[_COVERED]
            start, end = max(stream.enters[at], covered, low), min(stream.leaves[at], high)
            is_new = is_serial or start > covered or covered == 0
            if not delivers:
                gains = (end > start) & (item >= least_item)
                work.touched[np.uint64(touched)] = item
                touched += gains & (covered == 0)
                tally[_WINDOWS] += (end - start) * gains
                tally[_SIZE] += gains & is_new
                tally[_COVERED] = end if gains else covered
            elif tally[_CURSOR] and end > start:
                tally[_CURSOR] += is_new
                occurrence = work.occurrences[np.uint64(tally[_CURSOR] - 1)]
                if is_new:
                    occurrence[_PLACE], occurrence[_LOW] = max(first, resumes[at]), start
                occurrence[_HIGH] = tally[_COVERED] = end
            at += np.uint64(1)
        scanned += np.int64(at) - first + 1
    return touched, scanned


@inner
def _fits(goal: Goal, path: Array, item: int) -> bool:
    for at in range(0 if goal.is_serial or not len(goal.ancestors) else len(path)):
        if _is_under(goal, item, path[at]) or _is_under(goal, path[at], item):
            return False
    return True


@inner
def _is_under(goal: Goal, item: int, other: int) -> bool:
    is_under = False
    for at in range(goal.ancestor_starts[item], goal.ancestor_starts[item + 1]):
        is_under |= goal.ancestors[at] == other
    return is_under
