"""Numbers the windows that slide over each stream."""

import numpy as np

from dmql.errors import Error, Span
from dmql.kernels.episodes.search import Stream
from dmql.kernels.timeline import Timeline
from dmql.planner import arrays
from dmql.planner.clock import duration
from dmql.planner.elements import is_plain, owners
from dmql.planner.events import EventData
from dmql.planner.grid import LAST_PLACE, Grid
from dmql.planner.options import Option, Settings, positive_whole, share
from dmql.tasks.shared.patterns.options import SHAPE_OPTIONS

OPTIONS = (
    Option("window", duration, "The most time from an episode's first event to its last."),
    Option("step", duration, "How far the window moves at a time."),
    Option("support", share, "The share of windows that must hold an episode."),
    Option("count", positive_whole, "How many windows must hold an episode."),
    *SHAPE_OPTIONS,
)


class Windows:
    """Those that touch a stream and start a whole number of steps from its first event."""

    def __init__(self, data: EventData, settings: Settings, statement: Span) -> None:
        self._window, step = settings["window"], settings["step"]
        if self._window is None:
            hint = "Add WITH window = 10, or for times WITH window = INTERVAL 10 MINUTE."
            raise Error("Episodes need a window.", statement, hint)
        self._grid = Grid(data)
        self._width = self._grid.length(self._window)
        if step:
            self._step, self.step_name = self._grid.length(step), str(step.span.text)
        else:
            self._step, self.step_name = self._grid.natural_step(self._width)
        if not self._step:
            raise Error("The step is shorter than these times can tell.", step.span)
        self.per_event = self._width // self._step + 1
        """The most windows that hold one event."""

    def over(self, timeline: Timeline) -> tuple[Stream, int]:
        """The events, and how many windows there are. Each stream's follow the last one's."""
        starts = arrays.distinct(timeline.starts)
        places, sizes = self._grid.places(timeline.times), np.diff(starts)
        firsts, lasts = places[starts[:-1]], places[starts[1:] - 1]
        spans = lasts.astype(np.float64) - firsts
        if max(spans.max(initial=0), (spans / self._step + self.per_event).sum()) >= LAST_PLACE:
            hint = "Take longer steps, as in WITH step = INTERVAL 1 SECOND."
            raise Error("There are too many windows to count.", self._window.span, hint)
        counts = (lasts - firsts) // self._step + self.per_event
        elapsed = places - np.repeat(firsts, sizes)
        origins = np.repeat(np.cumsum(counts) - counts + self.per_event - 1, sizes)
        enters = origins - (self._width - elapsed) // self._step
        leaves = origins + elapsed // self._step + 1
        elements = owners(timeline.firsts)
        if not is_plain(timeline):
            enters, leaves = enters[elements], leaves[elements]
        return Stream(timeline.items, elements, enters, leaves), int(counts.sum())
