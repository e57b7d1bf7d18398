"""Maximal forward references: a page that is already on the path is a step back to it."""

from typing import NamedTuple

import numpy as np

from dmql.errors import Error
from dmql.kernels.clicks.visits import trace
from dmql.kernels.timeline import Timeline
from dmql.planner.arrays import Array
from dmql.planner.baskets import MOST_PAIRS
from dmql.planner.elements import ascending_codes, renumbered
from dmql.planner.events import EventData
from dmql.planner.source import Source
from dmql.tasks.paths import steps

_BYTES_PER_STEP = 48


class References(NamedTuple):
    timeline: Timeline
    """Has a sequence for each reference."""
    sessions: Array
    notices: list[str]


class Tracer:
    def __init__(self, data: EventData, source: Source) -> None:
        steps.require_one_attribute(data, "Forward references")
        self._data, self._source = data, source
        self._codes, self._numbers = ascending_codes(data.vocabulary)
        source.context.engine.note("Split each sequence where it turns back.")

    def references(self, timeline: Timeline) -> References:
        timeline = renumbered(timeline, self._numbers)
        starts = timeline.firsts[timeline.starts]
        pages = self._codes[timeline.items].astype(np.uint32)
        trails = trace(starts, pages)
        # A long path is repeated in every reference that branches off its end.
        size, memory = int(trails.lengths.sum()), self._source.context.engine.settings.memory
        if size > min(MOST_PAIRS, memory / _BYTES_PER_STEP):
            message = f"The forward references have {size:,} steps, too many for the memory limit."
            raise Error(
                message, self._source.span, "Cut the sequences up with MINE SESSIONS first."
            )
        offsets, clicks = trails.clicks()
        times = np.repeat(timeline.times, np.diff(timeline.firsts))[clicks]
        firsts = np.arange(size + 1, dtype=np.uint32)
        return References(
            Timeline(offsets.astype(np.uint32), firsts, pages[clicks], times),
            np.searchsorted(starts, trails.leaves, side="right") - 1,
            steps.tie_notices(self._data, timeline, "are taken in ascending order"),
        )
