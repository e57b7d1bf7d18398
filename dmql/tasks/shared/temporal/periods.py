"""The time after SEQUENCE BY as whole periods, and what rules over those have in common."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.clock import MICROSECONDS, MONTHS, Clock, Duration
from dmql.planner.events import times_of
from dmql.planner.expression import Expression
from dmql.planner.measures import is_aggregate, is_count
from dmql.planner.source import Source
from dmql.planner.task import Request
from dmql.tasks.associations import miner

RULE_OPTIONS = tuple(
    replace(option, takes_for=False) if option.name in ("support", "count") else option
    for option in miner.OPTIONS
)
_FIRST_MONDAY = 4


class Periods:
    """A period is the time's level, or else a day. A number is rounded down."""

    def __init__(self, time: Expression, source: Source) -> None:
        self.time, self._clock = time, Clock(time, source)
        self.unit = self._clock.unit or ("day" if self._clock.moment else None)
        self.is_assumed = self.unit != self._clock.unit
        if self.is_assumed and time.type == "TIMESTAMP WITH TIME ZONE":  # Days start at midnight.
            self._clock = Clock(replace(time, sql=f"{time.sql}::DATE", type="DATE"), source)
        is_whole = "INT" in time.type and not self.unit
        self.sql = self._clock.sql if is_whole else f"floor({self._clock.periods})::BIGINT"

    @staticmethod
    def of(request: Request) -> "Periods":
        times = times_of(request.clauses, request.source)
        if len(times) != 1:
            hint = "Write SEQUENCE BY and a date, a time AT a level such as hour, or a number."
            place = times[1].span if times else request.statement.span
            raise Error("These rules need one time.", place, hint)
        periods = Periods(times[0], request.source)
        if periods.is_assumed:
            request.context.notices.append(
                f"A period is a day. For another, add a level, as in {times[0].text} AT hour."
            )
        return periods

    def within(self, given: Duration) -> int:
        """How many whole periods a duration holds."""
        if not isinstance(given.value, str):
            return math.floor(given.value)
        months, ticks = self._clock.length(given)
        if ticks if self.unit in MONTHS else months:
            raise Error(f"{given.span.text} is no fixed number of {self.unit}s.", given.span)
        if self.unit in MONTHS:
            return months // MONTHS[self.unit]
        return int(ticks // (MICROSECONDS[self.unit or ""] * self._clock.scale))

    @property
    def start_sql(self) -> str:
        """SQL for a time in the period that is as good as its start, if it has a unit."""
        return self._clock.moment or self.sql

    def spell(self, numbers: Array) -> pa.Array:
        """When each of these periods starts."""
        if self.unit is None:
            return arrays.to_arrow(numbers)
        if self.unit == "hour":
            return arrays.to_arrow(numbers * MICROSECONDS["hour"]).view(pa.timestamp("us"))
        days = numbers * 7 + _FIRST_MONDAY if self.unit == "week" else numbers
        if self.unit in MONTHS:
            months = (numbers * MONTHS[self.unit] - 1970 * 12).astype("datetime64[M]")
            days = months.astype("datetime64[D]")
        return arrays.to_arrow(days.astype(np.int32)).view(pa.date32())

    def number_of(self, starts: pa.ChunkedArray) -> int:
        """The way back from `spell`, for the first. Python's dates lack some of SQL's years."""
        start = int(starts[0].as_py() if self.unit is None else starts[0].value)
        if self.unit in MONTHS:
            month = int(np.datetime64(start, "D").astype("datetime64[M]").astype(np.int64))
            return (month + 1970 * 12) // MONTHS[self.unit]
        return start // {"hour": MICROSECONDS["hour"], "week": 7}.get(self.unit or "", 1)


def refuse_aggregates(request: Request) -> None:
    source, clauses = request.source, request.clauses
    for selection in (*clauses.attributes, *clauses.analyze):
        is_listed = selection in clauses.attributes
        if is_aggregate(selection.expression, source, columns_first=is_listed) and not is_count(
            selection, source
        ):
            raise Error("Rules about time take no aggregates.", selection.expression)
