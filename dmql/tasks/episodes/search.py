"""Mines one partition's episodes at any count, for as many counts as it takes to choose one."""

import numpy as np

from dmql.kernels.episodes.mining import mine_episodes
from dmql.kernels.episodes.search import Goal, count_items
from dmql.kernels.patterns import Allowance, Patterns
from dmql.kernels.sequences.course import JOINS
from dmql.kernels.timeline import Timeline
from dmql.planner.arrays import to_arrow
from dmql.planner.elements import ascending_codes
from dmql.planner.events import EventData
from dmql.planner.options import UNLIMITED
from dmql.planner.task import Request
from dmql.planner.vocabulary import ancestor_lists
from dmql.tasks.episodes.windows import Windows
from dmql.tasks.sequences.options import Timing
from dmql.tasks.sequences.search import without
from dmql.tasks.sequences.spelling import SequenceSpeller
from dmql.tasks.shared.patterns.search import Constraints


class Streams:
    """A statement's events, and the windows that it slides over them."""

    def __init__(self, request: Request, data: EventData, wanted: Constraints) -> None:
        self.wanted = wanted
        self.is_serial = "PARALLEL" not in request.modifiers
        self.windows = Windows(data, request.settings, request.statement.span)
        # As limits on a sequential pattern, with which APPLY matches the result.
        limits = ["max_span"] if self.is_serial else ["max_span", "window"]
        timing = Timing(data, dict.fromkeys(limits, request.settings["window"]), False)
        data.details |= {"timing": timing.saved(), "is_serial": self.is_serial}
        self.codes, self.numbers = ascending_codes(data.vocabulary)
        self.speller = SequenceSpeller(data.vocabulary.items.take(to_arrow(self.codes)))
        if "step" not in request.settings and self.windows.step_name != "1":
            request.context.notices.append(
                f"The window moves in steps of {self.windows.step_name}."
            )


class EpisodeSearch:
    def __init__(self, streams: Streams, timeline: Timeline) -> None:
        self._streams = streams
        self._stream, self.total = streams.windows.over(without(timeline, streams.wanted.allowed))
        self._counts = count_items(self._stream, len(streams.codes))
        self.ceiling = int(self._counts.max(initial=0))
        self.floor = streams.windows.per_event + 1
        """The least count that nothing seen once can have."""

    def ignore_events_rarer_than(self, times: int) -> None:
        seen = np.bincount(self._stream.items, minlength=len(self._counts))
        self._counts[seen < times] = 0

    def run(self, count: int, allowance: Allowance, max_length: int = UNLIMITED) -> Patterns:
        """Every episode up to a length, as steps. Shorter ones come first."""
        streams = self._streams
        frequent = streams.codes[self._counts[streams.codes] >= count]
        ranked = frequent[np.argsort(self._counts[frequent], kind="stable")]
        ranks = np.full(len(streams.codes), len(ranked), np.uint32)
        ranks[ranked] = np.arange(len(ranked))
        stream = self._stream._replace(items=ranks[self._stream.items])
        goal = Goal(
            streams.is_serial,
            count,
            min(max_length, streams.wanted.max_length, UNLIMITED),
            *ancestor_lists(streams.wanted.ancestry, ranks, len(ranked)),
        )
        stream = stream.keeping(stream.items < len(ranked))
        found = mine_episodes(stream, streams.numbers[ranked], goal, allowance)
        if not streams.is_serial:
            found.items[:] |= np.uint32(JOINS)
            found.items[found.offsets[:-1]] &= np.uint32(JOINS - 1)
        return found
