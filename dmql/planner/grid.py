"""Times as places on an even scale, for what counts windows or slots of time."""

import math
from fractions import Fraction

import numpy as np

from dmql.errors import Error
from dmql.planner.arrays import Array
from dmql.planner.clock import MICROSECONDS, MONTHS, Duration
from dmql.planner.events import EventData

_FINER = {"minute": 60_000_000, "second": 1_000_000, "millisecond": 1_000, "microsecond": 1}
LAST_PLACE = 2**62


class Grid:
    """A place is a tick; but a month where times are months, and a late digit for floats."""

    def __init__(self, data: EventData) -> None:
        self._data, self._clock = data, data.clock
        self._unit = self._clock.unit if self._clock else None
        self._scale = self._clock.scale if self._clock else 1
        if self._clock and self._clock.is_float:
            largest = float(np.abs(self._clock.floats(data.ticks)).max(initial=0)) or 1
            if largest >= LAST_PLACE:
                raise Error("These times are too large to count in steps.", self._clock.time.span)
            digits = min(6 if self._clock.time.type == "FLOAT" else 15, 9 + len(f"{largest:.0f}"))
            self._scale = 10 ** min(max(digits - math.ceil(math.log10(largest)), 0), 30)

    def places(self, ticks: Array) -> Array:
        if self._clock and self._clock.is_float:
            return np.rint(self._clock.floats(ticks) * float(self._scale)).astype(np.int64)
        if self._unit in MONTHS:
            return ticks.view("datetime64[us]").astype("datetime64[M]").view(np.int64)
        return ticks

    def length(self, given: Duration) -> int:
        """How many whole places it spans."""
        self._data.check(given)
        if self._clock is None or self._clock.is_float:
            places = Fraction(given.value) * self._scale
        else:
            months, ticks = self._clock.length(given)
            places, stray = (Fraction(months), ticks) if self._unit in MONTHS else (ticks, months)
            if stray:
                hint = "Count days between days, or months with SEQUENCE BY time AT month."
                message = f"Months differ in length, so {given.span.text} is no even step here."
                raise Error(message, given.span, hint)
        if places >= LAST_PLACE:
            raise Error(f"{given.span.text} is too long a time.", given.span)
        return math.floor(places)

    def natural_step(self, length: int) -> tuple[int, str]:
        """The times' unit, or the largest that divides the length and every gap; and its name."""
        if self._unit:
            return MONTHS.get(self._unit) or MICROSECONDS[self._unit], f"1 {self._unit}"
        if self._clock and self._clock.moment:
            sizes = {unit: MICROSECONDS[unit] for unit in ("day", "hour")} | _FINER
            units = {f"1 {unit}": size * self._scale for unit, size in sizes.items()}
            units["1 nanosecond"] = 1
        else:
            units = {f"{10**-n:g}": self._scale // 10**n for n in range(len(str(self._scale)))}
        places = self.places(self._data.ticks)
        return next(
            (size, name)
            for name, size in units.items()
            if size == 1 or not (length % size or ((places - places[:1]) % size).any())
        )
