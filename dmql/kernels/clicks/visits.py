"""Walks clicks in order: to cut them into sessions, or into the paths that lead forward."""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel


def number_sessions(
    visitors: Array, times: Array, timeouts: Array | None, closings: Array | None
) -> tuple[Array, Array]:
    """Each click's session and its position in that, both from 1.

    A session ends at its last click's timeout or its first click's closing, whichever comes first.
    """
    sessions, positions = (memory.empty(len(times), np.int64) for _ in range(2))
    never = np.zeros(0, np.int64)
    limits = (never if own is None else own for own in (timeouts, closings))
    _number_sessions(visitors, times, next(limits), next(limits), sessions, positions)
    return sessions, positions


@kernel
def _number_sessions(
    visitors: Array,
    times: Array,
    timeouts: Array,
    closings: Array,
    sessions: Array,
    positions: Array,
) -> None:
    session = first = 0
    for at in range(len(times)):
        if (
            at == 0
            or visitors[at] != visitors[at - 1]
            or (len(timeouts) > 0 and times[at] >= timeouts[at - 1])
            or (len(closings) > 0 and times[at] >= closings[first])
        ):
            session += 1
            first = at
        sessions[at], positions[at] = session, at - first + 1


class Trails(NamedTuple):
    """The tree that going forward and back traces. Each leaf ends a maximal forward reference."""

    parents: Array  # By click: the one that it went forward from.
    leaves: Array
    lengths: Array  # By leaf.

    def clicks(self) -> tuple[Array, Array]:
        """Where each reference starts, and their clicks end to end."""
        offsets = np.append(0, np.cumsum(self.lengths))
        clicks = memory.empty(offsets[-1], np.int64)
        _climb(self, offsets, clicks)
        return offsets, clicks


def trace(starts: Array, pages: Array) -> Trails:
    """`starts` has each session's first click, and then the number of clicks."""
    trails = Trails(*(memory.empty(len(pages), np.int64) for _ in range(3)))
    on_path = np.zeros(int(pages.max(initial=0)) + 1, np.bool_)
    count = _trace(starts, pages, on_path, trails)
    return Trails(trails.parents, trails.leaves[:count], trails.lengths[:count])


@kernel
def _trace(starts: Array, pages: Array, on_path: Array, trails: Trails) -> int:
    count = 0
    for session in range(len(starts) - 1):
        top, depth, has_gone_forward = -1, 0, False
        for at in range(np.int64(starts[session]), np.int64(starts[session + 1])):
            if on_path[pages[at]]:
                while pages[top] != pages[at]:
                    on_path[pages[top]] = has_gone_forward = False
                    top, depth = trails.parents[top], depth - 1
                continue
            count += not has_gone_forward
            trails.parents[at], top, depth = top, at, depth + 1
            trails.leaves[count - 1], trails.lengths[count - 1] = at, depth
            on_path[pages[at]] = has_gone_forward = True
        while top >= 0:
            on_path[pages[top]] = False
            top = trails.parents[top]
    return count


@kernel
def _climb(trails: Trails, offsets: Array, clicks: Array) -> None:
    for leaf in range(len(trails.leaves)):
        click = trails.leaves[leaf]
        for at in range(offsets[leaf + 1] - 1, offsets[leaf] - 1, -1):
            clicks[at] = click
            click = trails.parents[click]
