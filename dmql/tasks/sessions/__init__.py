"""MINE SESSIONS: cuts each visitor's clicks into visits."""

from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.clicks.visits import number_sessions
from dmql.planner import arrays
from dmql.planner.classes import saved_settings, statement_of
from dmql.planner.clock import MICROSECONDS, Clock, Duration, Length, duration
from dmql.planner.options import Option
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request, Task
from dmql.sql import named_apart
from dmql.tasks.sessions.clicks import ADDED, Clicks

_LIMITS = ("timeout", "duration")
_USUAL_MINUTES = 30


class SessionMiner:
    def __init__(self, request: Request) -> None:
        self.data = data = Clicks(request)
        given: dict[str, Duration] = {
            name: request.settings[name] for name in _LIMITS if name in request.settings
        }
        lengths = {name: self._length(name, own) for name, own in given.items()}
        self._ends = {
            name: data.clock.after(data.ticks, length, at_least=True)
            for name, length in (lengths or {"timeout": usual_timeout(data.clock)}).items()
        }
        self._thresholds = {
            name: float(value) if isinstance(value, Fraction) else value
            for name, (value, _) in given.items()
        } or {"timeout": f"{_USUAL_MINUTES} minutes"}
        # A partition's column leads the result, so it need not stand among the others too.
        leading = {
            p.bare_sql.replace('"', "").lower() for p in request.source.partitions if not p.alias
        }
        names = data.rows.column_names
        kept = [place for place, name in enumerate(names) if name.lower() not in leading]
        self._rows = data.rows.select(kept)
        request.context.engine.note("Number the sessions, and the rows of each.")

    def _length(self, name: str, given: Duration) -> Length:
        length = self.data.clock.length(given)
        if not any(length):
            raise Error(f"{name} must be longer than this.", given.span)
        return length

    def mine(self, part: range) -> Outcome:
        rows = slice(part.start, part.stop)
        ends = {name: own[rows] for name, own in self._ends.items()}
        added = number_sessions(
            self.data.visitors[rows],
            self.data.ticks[rows],
            ends.get("timeout"),
            ends.get("duration"),
        )
        table = pa.Table.from_arrays(
            [*self._rows[rows].columns, *map(arrays.to_arrow, added)],
            [*named_apart(self._rows.column_names, ADDED), *ADDED],
        )
        return Outcome(table, self._thresholds, why_empty="There are no rows to cut into sessions.")


def usual_timeout(clock: Clock) -> Length:
    if not clock.moment:
        usual = f"the usual timeout of {_USUAL_MINUTES} minutes"
        message = f"{clock.time.name} is a number, so {usual} has no meaning."
        raise Error(message, clock.time.span, "Give one in its unit, as in WITH timeout = 1800.")
    return Length(0, Fraction(_USUAL_MINUTES, 60) * MICROSECONDS["hour"] * clock.scale)


def _session_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    settings = saved_settings(details, TASK.options, TASK.main_threshold)
    miner = SessionMiner(Request(statement_of(details), source, settings))
    sessions = pa.concat_tables(miner.mine(part).table for part in miner.data.parts())["session"]
    return miner.data.condition(
        np.flatnonzero(arrays.to_numpy(sessions) == row["session"][0].as_py())
    )


TASK = Task(
    names=("SESSIONS",),
    summary="Each group's rows in order, cut into visits.",
    example="MINE SESSIONS FROM clicks GROUP BY visitor SEQUENCE BY time LIMIT 10;",
    columns=("the source's columns", *ADDED),
    options=(
        Option(
            "timeout",
            duration,
            f"The least pause that ends a session: {_USUAL_MINUTES} minutes without `duration`.",
        ),
        Option("duration", duration, "A session ends this long after its first row."),
    ),
    main_threshold="timeout",
    clauses=frozenset({"sequence_by"}),
    miner=SessionMiner,
    rows_behind=_session_behind,
)
