"""The options of every search for sequences, and the time limits that they set."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from dmql.errors import Span
from dmql.kernels.sequences.course import Limits
from dmql.kernels.timeline import Timeline
from dmql.planner.arrays import Array
from dmql.planner.clock import Duration, duration
from dmql.planner.events import EventData
from dmql.planner.options import Option, Settings, boolean, positive_whole, share
from dmql.tasks.shared.patterns.options import SHAPE_OPTIONS

TIME_OPTIONS = (
    Option("min_gap", duration, "Elements must be more than this apart."),
    Option("max_gap", duration, "Elements may be at most this far apart."),
    Option("window", duration, "Items at most this far apart can count as one element."),
    Option("max_span", duration, "The last item may be at most this long after the first."),
    Option("contiguous", boolean, "Whether no element may lie between two matched ones."),
)
SEQUENCE_OPTIONS = (
    Option("support", share, "The share of sequences that must hold a pattern."),
    Option("count", positive_whole, "How many sequences must hold a pattern."),
    *TIME_OPTIONS,
    *SHAPE_OPTIONS,
    Option("repeats", boolean, "Whether a pattern may hold an item twice.", default=True),
)

_FIELDS = {"min_gap": "after", "max_gap": "reach", "window": "window", "max_span": "span"}


class Timing(NamedTuple):
    data: EventData
    durations: dict[str, Duration]
    is_contiguous: bool

    @staticmethod
    def of(settings: Settings, data: EventData) -> "Timing":
        durations = {name: settings[name] for name in _FIELDS if name in settings}
        for given in durations.values():
            data.check(given)
        return Timing(data, durations, "contiguous" in settings and settings["contiguous"])

    @staticmethod
    def restored(saved: dict[str, Any], data: EventData, place: Span) -> "Timing":
        durations = {
            name: Duration(value if isinstance(value, str) else Fraction(*value), place)
            for name, value in saved["durations"].items()
        }
        return Timing(data, durations, saved["is_contiguous"])

    def saved(self) -> dict[str, Any]:
        durations = {
            name: value if isinstance(value, str) else value.as_integer_ratio()
            for name, (value, _) in self.durations.items()
        }
        return {"durations": durations, "is_contiguous": self.is_contiguous}

    @property
    def is_limiting(self) -> bool:
        return self.is_contiguous or bool(self.durations)

    def deadlines(self) -> "Deadlines":
        adders = {_FIELDS[name]: self.data.adding(own) for name, own in self.durations.items()}
        return Deadlines(adders, self.is_contiguous)

    def limits(self, timeline: Timeline) -> Limits:
        return self.deadlines().limits(timeline)


class Deadlines(NamedTuple):
    """A timing that needs nothing of its statement."""

    adders: dict[str, Callable[[Array], Array]]
    is_contiguous: bool

    @property
    def is_limiting(self) -> bool:
        return self.is_contiguous or bool(self.adders)

    def limits(self, timeline: Timeline) -> Limits:
        fields: dict[str, Any] = {"is_contiguous": self.is_contiguous}
        for name, add in self.adders.items():
            fields[name] = timeline.last_until(add(timeline.times))
        if "after" in fields:
            fields["after"] += np.uint32(1)
        return Limits.none(timeline.starts)._replace(**fields)
