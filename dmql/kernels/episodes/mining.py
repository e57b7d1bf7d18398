"""Finds the episodes that many windows hold, with the counts of WINEPI (Mannila et al., 1997).

No window is ever visited. Windows are numbered, each event lies in one range of those numbers, and
an episode's occurrences are ranges too. One pass over the events near them counts every extension,
so the work follows the events and not the width of a window.
"""

from threading import Lock
from time import monotonic

import numpy as np

from dmql.kernels.episodes.search import COUNT, ITEM, LENGTH, Goal, Stream, Work, search, with_room
from dmql.kernels.episodes.size import Survey
from dmql.kernels.jit import Array
from dmql.kernels.patterns import Allowance, Patterns, no_patterns
from dmql.kernels.sorting import order_by
from dmql.kernels.workers import Units, check_stop, parallel_map, thread_count

_EFFORT = 1 << 22
_WORTH_THREADS = 2_000
_MANY_EPISODES = 50_000
_SLOW_EPISODES, _SLOW_SECONDS = 1_000, 1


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
    root = Work.new(len(names), stream)
    root.pending[0], root.occurrences[0] = (-1, 0, 0, 0, 1), (0, 0, stream.leaves[-1])
    firsts = root.pending[: search(stream, resumes, goal, root, 1, 1)[0]].copy()
    survey = Survey(stream, resumes, goal, firsts, root, allowance.copy())
    survey.dive()
    unclaimed = Units(list(firsts[np.argsort(-firsts[:, COUNT])]))
    start, unsampled = monotonic(), Lock()

    def mine_share(_: int) -> list[Array]:
        work, found, size = Work.new(len(names), stream), [], 0
        for first in unclaimed:
            work.begin(first, root.occurrences)
            pending = 1
            while pending:
                check_stop()
                pending, written, room = search(stream, resumes, goal, work, pending, _EFFORT)
                found.append(work.records[:written].copy())
                allowance.spend(written, int(found[-1][:, LENGTH].sum()))
                size += written
                if _is_long(size, monotonic() - start) and unsampled.acquire(blocking=False):
                    survey.sample()
                work = work._replace(
                    pending=with_room(work.pending, pending + len(names)),
                    occurrences=with_room(work.occurrences, room),
                )
        return found

    shares = parallel_map(
        mine_share, range(thread_count() if len(stream.items) > _WORTH_THREADS else 1)
    )
    records = [records for share in shares for records in share]
    return _as_patterns(np.concatenate(records), names, goal) if records else no_patterns()


def _is_long(episodes: int, seconds: float) -> bool:
    """Whether a search has run so far that estimating its size costs little more."""
    return episodes >= (_SLOW_EPISODES if seconds > _SLOW_SECONDS else _MANY_EPISODES)


def _as_patterns(records: Array, names: Array, goal: Goal) -> Patterns:
    """Records come depth first, so each extends the last one before it that is an item shorter."""
    lengths = records[:, LENGTH]
    levels = np.split(np.argsort(lengths, kind="stable"), np.cumsum(np.bincount(lengths))[1:-1])
    shorter, table = np.array([-1]), np.zeros((1, 0), np.uint32)
    items, counts = [], []
    for rows in levels:
        check_stop()
        prefixes = table[np.searchsorted(shorter, rows) - 1]
        shorter, table = rows, np.column_stack([prefixes, names[records[rows, ITEM]]])
        if not goal.is_serial:
            table.sort(axis=1)
        order = order_by(list(table.T))
        items.append(table[order].ravel())
        counts.append(records[rows[order], COUNT])
    offsets = np.append(0, np.cumsum(np.sort(lengths)))
    return Patterns(offsets, np.concatenate(items), np.concatenate(counts))
