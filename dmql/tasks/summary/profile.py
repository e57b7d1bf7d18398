"""All that is known of one attribute, and a few words that say it."""

from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property

import numpy as np

from dmql.planner.features.feature import Feature
from dmql.tasks.shared.profiling.words import spelled
from dmql.tasks.summary.frequencies import Labels, Numbers
from dmql.tasks.summary.statistics import Moments

_BARS = "▁▂▃▄▅▆▇█"
_MOST_BARS = 10
_MOST_NAMED = 4
_LONGEST_VALUE, _LONGEST_LIST = 20, 48
_SPIKE_SHARE, _SPIKE_RATIO = 0.02, 4


@dataclass(frozen=True)
class Profile:
    feature: Feature
    values: Labels | Numbers
    """What tells its values apart."""
    numbers: Numbers | None
    """Those of a number or a time that has any."""
    zone: tzinfo

    @cached_property
    def moments(self) -> Moments:
        assert self.numbers
        return Moments(self.numbers)

    @property
    def distinct(self) -> int:
        return len(self.values.counts)

    @cached_property
    def commonest(self) -> list[tuple[str, int]]:
        return [
            (value if isinstance(value, str) else spelled(self.feature, value, self.zone), count)
            for value, count in self.values.commonest(_MOST_NAMED)
        ]

    def description(self) -> str:
        size, numbers = self.values.size, self.numbers
        if not size:
            return "no values"
        if self.distinct == 1:
            return f"always {_brief(self.commonest[0][0])}"
        if numbers and self.feature.kind != "number":
            ends = numbers.floats[[0, -1]].tolist()
            return " to ".join(spelled(self.feature, end, self.zone) for end in ends)
        if self.distinct == size:
            is_measured = numbers and (numbers.values.dtype.kind == "f" or size < _MOST_BARS)
            return _bars(numbers) if numbers and is_measured else "all different"
        if numbers is None or self.distinct <= _MOST_NAMED:
            return self._shares()
        # One value far ahead of the next is often a default, or a code for a missing one.
        (value, count), (_, next_count), *_ = self.commonest
        is_spike = count >= max(_SPIKE_SHARE * size, _SPIKE_RATIO * next_count)
        return _bars(numbers) + f" {_percent(count / size)} are {_brief(value)}" * is_spike

    def _shares(self) -> str:
        named = [f"{_brief(v)} ({_percent(n / self.values.size)})" for v, n in self.commonest]
        while len(named) > 1 + (self.distinct == 2) and len(", ".join(named)) > _LONGEST_LIST:
            named.pop()
        return ", ".join(named + ["…"] * (len(named) < self.distinct))


def _brief(value: str) -> str:
    text = value if len(value) <= _LONGEST_VALUE else value[: _LONGEST_VALUE - 1] + "…"
    return text if text and text == text.strip() and "," not in text else f"'{text}'"


def _percent(share: float) -> str:
    return "<1%" if share < 0.005 else ">99%" if share >= 0.995 else f"{share:.0%}"


def _bars(numbers: Numbers) -> str:
    """A histogram from the least to the greatest. Each bar holds equally many whole numbers."""
    low, high = numbers.values[[0, -1]].tolist()
    if isinstance(low, int):
        width = (high - low) // _MOST_BARS + 1
        edges = np.array(range(low, high + 1, width), numbers.values.dtype)
    else:
        shares = np.linspace(0, 1, min(_MOST_BARS, len(numbers.values) // 2 + 1), endpoint=False)
        edges = np.sort(low * (1 - shares) + high * shares).astype(numbers.values.dtype)
    counts = np.diff(numbers.below(numbers.values.searchsorted(edges)), append=numbers.size)
    heights = np.round(counts / counts.max() * (len(_BARS) - 1)).astype(int)
    return "".join(_BARS[height] for height in heights)
