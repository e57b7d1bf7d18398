"""Finds the episodes that many windows hold, with the counts of WINEPI (Mannila et al., 1997).

No window is ever visited. Windows are numbered, each event lies in one range of those numbers, and
an episode's occurrences are ranges too. One pass over the events near them counts every extension,
so the work follows the events and not the width of a window.
"""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.patterns import Allowance, Patterns, TooManyPatternsError, no_patterns
from dmql.kernels.sorting import order_by
from dmql.kernels.workers import check_stop, parallel_map, thread_count

_EFFORT = 1 << 22
_WORTH_THREADS = 2_000
_RECORD_ROOM = 1 << 15
_LONGEST_DIVE = 64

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
    is_diving: bool = False
    """Whether a parallel episode may grow by any item."""


class _Work(NamedTuple):
    pending: Array
    occurrences: Array
    tallies: Array
    touched: Array
    path: Array
    records: Array

    @staticmethod
    def new(item_count: int, stream: Stream) -> "_Work":
        event_count = len(stream.items)
        return _Work(
            memory.empty((2 * item_count + 64, 5), np.int64),
            memory.empty((event_count + 1, 3), np.int64),
            memory.zeros((item_count, 4), np.int64),
            memory.empty(item_count + 1, np.int64),
            memory.empty(event_count + 1, np.int64),
            memory.empty((_RECORD_ROOM, 3), np.int64),
        )

    def begin(self, episode: Array, occurrences: Array) -> None:
        """Makes it the only one pending."""
        own = occurrences[episode[_BEGIN] : episode[_END]]
        self.pending[0], self.occurrences[: len(own)] = (*episode[:_BEGIN], 0, len(own)), own


def count_items(stream: Stream, item_count: int) -> Array:
    """How many windows hold each item."""
    tallies = np.zeros((item_count, 2), np.int64)
    if len(stream.items):
        _count_items(stream, tallies)
    return tallies[:, _WINDOWS]


def mine_episodes(stream: Stream, names: Array, goal: Goal, allowance: Allowance) -> Patterns:
    """In terms of `names`, shortest first, and then in ascending order.

    A parallel episode grows by higher items, which is quickest if those are the commoner.
    """
    if not len(stream.items):
        return no_patterns()
    # Where the search goes on after an event: at the next time, or at the first in its windows.
    resumes = (
        np.searchsorted(stream.elements, stream.elements, side="right")
        if goal.is_serial
        else np.searchsorted(stream.leaves, stream.enters, side="right")
    )
    root = _Work.new(len(names), stream)
    root.pending[0], root.occurrences[0] = (-1, 0, 0, 0, 1), (0, 0, stream.leaves[-1])
    firsts = root.pending[: _search(stream, resumes, goal, root, 1, 1)[0]].copy()
    for variety in (1, 4) if goal.is_serial else (_LONGEST_DIVE,):
        if goal.max_length > 1:
            _dive(stream, resumes, goal, root, firsts, variety, allowance.patterns)
    unclaimed = iter(list(firsts[np.argsort(-firsts[:, _COUNT])]))

    def search(_: int) -> list[Array]:
        work, found = _Work.new(len(names), stream), []
        for first in unclaimed:
            work.begin(first, root.occurrences)
            pending = 1
            while pending:
                check_stop()
                pending, written, room = _search(stream, resumes, goal, work, pending, _EFFORT)
                found.append(work.records[:written].copy())
                allowance.spend(written, int(found[-1][:, _LENGTH].sum()))
                work = work._replace(
                    pending=_with_room(work.pending, pending + len(names)),
                    occurrences=_with_room(work.occurrences, room),
                )
        return found

    shares = parallel_map(
        search, range(thread_count() if len(stream.items) > _WORTH_THREADS else 1)
    )
    records = [records for share in shares for records in share]
    return _as_patterns(np.concatenate(records), names, goal) if records else no_patterns()


def _dive(
    stream: Stream, resumes: Array, goal: Goal, root: _Work, nexts: Array, variety: int, most: int
) -> None:
    """Grows one episode greedily. All its parts are frequent too, so an explosion shows at once.

    No item comes twice among `variety` and one, since a varied episode has more parts.
    """
    path: list[int] = []
    work, occurrences = _Work.new(len(root.tallies), stream), root.occurrences
    unbounded = goal._replace(max_length=_LONGEST_DIVE, is_diving=True)
    while len(path) < _LONGEST_DIVE:
        check_stop()
        nexts = nexts[~np.isin(nexts[:, _ITEM], path[-variety:])]
        if not len(nexts):
            return
        best = nexts[np.argmax(nexts[:, _COUNT])].copy()
        path.append(int(best[_ITEM]))
        if _parts(path, goal.max_length) > most:
            raise TooManyPatternsError
        work.begin(best, occurrences)
        work.path[: len(path)], work.pending[0, _LENGTH] = path, len(path)
        while (step := _search(stream, resumes, unbounded, work, 1, 1))[2]:
            work = work._replace(occurrences=_with_room(work.occurrences, step[2]))
        nexts, occurrences = work.pending[: step[0]], work.occurrences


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


def _as_patterns(records: Array, names: Array, goal: Goal) -> Patterns:
    """Records come depth first, so each extends the last one before it that is an item shorter."""
    lengths = records[:, _LENGTH]
    levels = np.split(np.argsort(lengths, kind="stable"), np.cumsum(np.bincount(lengths))[1:-1])
    shorter, table = np.array([-1]), np.zeros((1, 0), np.uint32)
    items, counts = [], []
    for rows in levels:
        check_stop()
        prefixes = table[np.searchsorted(shorter, rows) - 1]
        shorter, table = rows, np.column_stack([prefixes, names[records[rows, _ITEM]]])
        if not goal.is_serial:
            table.sort(axis=1)
        order = order_by(list(table.T))
        items.append(table[order].ravel())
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
                child[_ITEM], child[_LENGTH] = work.touched[at], length + 1
                child[_COUNT], child[_BEGIN] = tally[_WINDOWS], free
                # Whatever extends a child extends its parent too.
                is_last = is_ordered and length > 0 and child[_ITEM] == highest
                if length + 1 < goal.max_length and not is_last:
                    tally[_CURSOR] = free
                    free += tally[_SIZE]
                child[_END] = free
                children += 1
        if top[_END] < free <= len(work.occurrences):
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
