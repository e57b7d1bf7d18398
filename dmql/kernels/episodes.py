"""Finds the episodes that many windows hold, with the counts of WINEPI (Mannila et al., 1997).

No window is ever visited. Windows are numbered, each event lies in one range of those numbers, and
an episode's occurrences are ranges too. One pass over the events near them counts every extension,
so the work follows the events and not the width of a window.
"""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.patterns import Allowance, Patterns, no_patterns
from dmql.kernels.workers import check_stop, parallel_map, thread_count

_EFFORT_PER_CALL = 1 << 22
_RECORD_ROOM = 1 << 15
_LONGEST_SURVEYED = 64

# An occurrence: the first event that may extend it, and the range of its windows.
_PLACE, _LOW, _HIGH = range(3)
# An episode: its last item, length and count; while it is pending, where its occurrences lie.
_ITEM, _LENGTH, _COUNT, _BEGIN, _END = range(5)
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


class _Work(NamedTuple):
    pending: Array
    occurrences: Array
    tallies: Array
    touched: Array
    path: Array
    records: Array

    @staticmethod
    def new(item_count: int, event_count: int) -> "_Work":
        return _Work(
            memory.empty((2 * item_count + 64, 5), np.int64),
            memory.empty((event_count + 1, 3), np.int64),
            memory.zeros((item_count, 4), np.int64),
            memory.empty(item_count + 1, np.int64),
            memory.empty(event_count + 1, np.int64),
            memory.empty((_RECORD_ROOM, 3), np.int64),
        )


def count_items(stream: Stream, item_count: int) -> Array:
    """How many windows hold each item."""
    tallies = np.zeros((item_count, 2), np.int64)
    if len(stream.items):
        _count_items(stream, tallies)
    return tallies[:, _WINDOWS]


def mine_episodes(stream: Stream, item_count: int, goal: Goal, allowance: Allowance) -> Patterns:
    """Shortest first, and then in the order of their items."""
    if not len(stream.items):
        return no_patterns()
    # Where the search goes on after an event: at the next time, or at the first in its windows.
    resumes = (
        np.searchsorted(stream.elements, stream.elements, side="right")
        if goal.is_serial
        else np.searchsorted(stream.leaves, stream.enters, side="right")
    )
    root = _Work.new(item_count, len(stream.items))
    root.pending[0], root.occurrences[0] = (-1, 0, 0, 0, 1), (0, 0, stream.leaves[-1])
    firsts = root.pending[: _search(stream, resumes, goal, root, 1, 1)[0]]
    unclaimed = iter(list(firsts[np.argsort(-firsts[:, _COUNT])]))
    whole = allowance.copy()

    def search(_: int) -> list[Array]:
        work, found = _Work.new(item_count, len(stream.items)), []
        for first in unclaimed:
            own = root.occurrences[first[_BEGIN] : first[_END]]
            work.pending[0], work.occurrences[: len(own)] = (*first[:_BEGIN], 0, len(own)), own
            pending = 1
            while pending:
                check_stop()
                pending, written, room = _search(
                    stream, resumes, goal, work, pending, _EFFORT_PER_CALL
                )
                found.append(work.records[:written].copy())
                allowance.spend(written, int(found[-1][:, _LENGTH].sum()))
                if pending and written:
                    # Every part of an episode is one too, which gives an explosion away early.
                    last = work.path[: min(found[-1][-1, _LENGTH], _LONGEST_SURVEYED)]
                    whole.copy().spend(_parts(last.tolist(), goal.max_length), 0)
                work = work._replace(
                    pending=_with_room(work.pending, pending + item_count),
                    occurrences=_with_room(work.occurrences, room),
                )
        return found

    shares = parallel_map(search, range(thread_count() if len(stream.items) > 2000 else 1))
    records = [records for share in shares for records in share]
    return _as_patterns(np.concatenate(records), item_count) if records else no_patterns()


def _with_room(rows: Array, size: int) -> Array:
    if size <= len(rows):
        return rows
    larger = memory.empty((2 * size, rows.shape[1]), rows.dtype)
    larger[: len(rows)] = rows
    return larger


def _parts(items: list[int], max_length: int) -> int:
    """How many distinct subsequences there are, up to a length."""
    by_length = [1] + [0] * min(len(items), max_length)
    ending_in: dict[int, list[int]] = {}
    for item in items:
        before, ending_in[item] = ending_in.get(item, [0] * len(by_length)), [0, *by_length[:-1]]
        changes = zip(by_length, ending_in[item], before, strict=True)
        by_length = [count + new - old for count, new, old in changes]
    return sum(by_length[1:])


def _as_patterns(records: Array, item_count: int) -> Patterns:
    """Records come depth first, so each extends the last one before it that is an item shorter."""
    lengths = records[:, _LENGTH]
    levels = np.split(np.argsort(lengths, kind="stable"), np.cumsum(np.bincount(lengths))[1:-1])
    shorter, ranks, table = np.array([-1]), np.zeros(1, np.int64), np.zeros((1, 0), np.uint32)
    items, counts = [], []
    for rows in levels:
        check_stop()
        prefixes, lasts = ranks[np.searchsorted(shorter, rows) - 1], records[rows, _ITEM]
        order = np.argsort(prefixes * item_count + lasts)
        shorter, ranks = rows, np.empty_like(order)
        ranks[order] = np.arange(len(order))
        table = np.column_stack([table[prefixes[order]], lasts[order].astype(np.uint32)])
        items.append(table.ravel())
        counts.append(records[rows[order], _COUNT])
    offsets = np.append(0, np.cumsum(np.sort(lengths)))
    return Patterns(offsets, np.concatenate(items), np.concatenate(counts))


@kernel
def _count_items(stream: Stream, tallies: Array) -> None:
    for at in range(len(stream.items)):
        tally = tallies[stream.items[at]]
        tally[_WINDOWS] += stream.leaves[at] - max(stream.enters[at], tally[_COVERED])
        tally[_COVERED] = stream.leaves[at]


@kernel
def _search(
    stream: Stream, resumes: Array, goal: Goal, work: _Work, pending: int, effort: int
) -> tuple[int, int, int]:
    """Returns how many episodes are pending and recorded, and the room that occurrences need."""
    written = 0
    while pending and effort > 0 and written < len(work.records):
        if pending + len(work.tallies) > len(work.pending):
            break
        top = work.pending[pending - 1]
        item, length, count = top[_ITEM], top[_LENGTH], top[_COUNT]
        own = work.occurrences[top[_BEGIN] : top[_END]]
        # Those above it on the stack are done, so all room after its occurrences is free.
        free, children, touched = top[_END], 0, 0
        if length:
            work.path[length - 1] = item
        least_item = 0 if goal.is_serial else item + 1
        if length < goal.max_length:
            touched, scanned = _scan(stream, resumes, goal.is_serial, work, own, least_item, False)
            effort -= scanned
        has_lists = length + 1 < goal.max_length
        for at in range(touched):
            tally = work.tallies[work.touched[at]]
            tally[_COVERED] = 0
            if tally[_WINDOWS] >= goal.least_count and _fits(
                goal, work.path[:length], work.touched[at]
            ):
                child = work.pending[pending + children]
                child[_ITEM], child[_LENGTH] = work.touched[at], length + 1
                child[_COUNT], child[_BEGIN] = tally[_WINDOWS], free
                tally[_CURSOR] = free
                free += tally[_SIZE] * has_lists
                child[_END] = free
                children += 1
        if children and has_lists and free <= len(work.occurrences):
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
        record[_ITEM], record[_LENGTH], record[_COUNT] = item, length, count
        written += 1
        effort -= 1
    return pending, written, 0


@inner
def _scan(
    stream: Stream,
    resumes: Array,
    is_serial: bool,
    work: _Work,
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
