"""MINE SESSIONS: cuts each visitor's clicks into visits."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.errors import Error, Span
from dmql.kernels.visits import number_sessions
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import listed_attributes
from dmql.planner.classes import statement_of
from dmql.planner.clock import Clock, Duration, Length, duration
from dmql.planner.encoding import encode_rows
from dmql.planner.event_rows import grouping_of, is_among
from dmql.planner.events import times_of
from dmql.planner.expression import Expression
from dmql.planner.options import Option, Settings
from dmql.planner.results import named_apart
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request, Task, view_of
from dmql.sql import quote_name

_ADDED = ["session", "position"]
_USUAL_TIMEOUT = "30 minutes"


class Clicks:
    """The source's rows by partition, visitor and time.

    Equal times go by their tie-breaks and then by all other columns, so row order decides nothing.
    """

    unit = "rows"

    def __init__(self, request: Request) -> None:
        source = request.source
        times = times_of(request.clauses, source)
        if not times:
            hint = "Add SEQUENCE BY and a time, and GROUP BY and the visitor."
            raise Error("Sessions need the time of each row.", request.statement.span, hint)
        self.clock = Clock(times[0], source)
        self.terms = [*grouping_of(source), self.clock.sql]
        # Under a collation, keys that differ in case would be shuffled together.
        leading = [
            f"{sql} COLLATE C" if key.type == "VARCHAR" else sql
            for sql, key in zip(self.terms, source.partitions + source.keys, strict=False)
        ]
        leading += [self.clock.sql, *(tie.sql for tie in times[1:])]
        query = source.select([*leading, *self._choose_columns(request, times)])
        table = source.context.read(f"{query}\nORDER BY ALL ASC NULLS LAST")
        table = self._complete(table, source)
        self.size, self._split = len(table), len(source.partitions)
        self.values = table.columns[: len(self.terms)]
        """Those of the terms."""
        self.rows = table.select(range(len(leading), table.num_columns))
        firsts = self._partition_firsts()
        self._bounds = [*firsts.tolist(), self.size] if len(firsts) else [0, self.size]
        self.partitions = [
            arrays.whole(column.take(arrays.to_arrow(firsts)))
            for column in self.values[: self._split]
        ]

    def _choose_columns(self, request: Request, times: list[Expression]) -> list[str]:
        """RELATED TO narrows the rows to the keys, the time and what it names."""
        source, selections = request.source, request.clauses.attributes
        if not selections:
            columns = (
                source.tables.lone_column(c.name.lower(), source.span) for c in source.columns
            )
            self._shown = list(filter(None, columns))
            return [source.tables.every_column()]
        self._shown = listed_attributes(selections, source)
        kept = {(e.name.lower(), e.bare_sql): e for e in [*source.keys, *times, *self._shown]}
        return [f"{e.sql} AS {quote_name(e.name)}" for e in kept.values()]

    def _complete(self, table: pa.Table, source: Source) -> pa.Table:
        for place, expression in enumerate([*source.keys, self.clock.time], len(source.partitions)):
            if missing := table.column(place).null_count:
                source.note_left_out(missing, expression.name)
                table = table.filter(table.column(place).is_valid())
        return table

    def _partition_firsts(self) -> Array:
        if not self._split or not self.size:
            return np.zeros(0, np.int64)
        codes, _ = encode_rows(self.values[: self._split])
        return np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)

    def parts(self) -> Iterator[range]:
        return (range(start, stop) for start, stop in pairwise(self._bounds))

    def saved(self) -> dict[str, Any]:
        return {"view": view_of("RELATED TO", self._shown, [], _ADDED)}


class SessionMiner:
    def __init__(self, request: Request) -> None:
        self.data = data = Clicks(request)
        self._given: dict[str, Duration] = {
            name: request.settings[name]
            for name in ("timeout", "duration")
            if name in request.settings
        } or {"timeout": self._usual_timeout()}
        self._ticks = data.clock.ticks(data.values[-1])
        self._ends = {
            name: data.clock.after(self._ticks, self._length(name), at_least=True)
            for name in self._given
        }
        keys = data.values[len(data.partitions) : -1]
        self._visitors = encode_rows(keys)[0] if keys else np.zeros(data.size, np.uint32)
        # A partition's column leads the result, so it need not stand among the others too.
        leading = {
            p.bare_sql.replace('"', "").lower() for p in request.source.partitions if not p.alias
        }
        names = data.rows.column_names
        kept = [place for place, name in enumerate(names) if name.lower() not in leading]
        self._rows = data.rows.select(kept)
        request.context.engine.note("Number the sessions, and the rows of each.")

    def _usual_timeout(self) -> Duration:
        time = self.data.clock.time
        if not self.data.clock.moment:
            message = f"{time.name} is a number, so the usual timeout of 30 minutes has no meaning."
            raise Error(message, time.span, "Give one in its unit, as in WITH timeout = 1800.")
        return Duration(_USUAL_TIMEOUT, Span.of(_USUAL_TIMEOUT))

    def _length(self, name: str) -> Length:
        length = self.data.clock.length(self._given[name])
        if not any(length):
            raise Error(f"{name} must be longer than this.", self._given[name].span)
        return length

    def mine(self, part: range) -> Outcome:
        rows = slice(part.start, part.stop)
        ends = {name: own[rows] for name, own in self._ends.items()}
        added = number_sessions(
            self._visitors[rows], self._ticks[rows], ends.get("timeout"), ends.get("duration")
        )
        table = pa.Table.from_arrays(
            [*self._rows[rows].columns, *map(arrays.to_arrow, added)],
            [*named_apart(self._rows.column_names, _ADDED), *_ADDED],
        )
        thresholds = {
            name: float(value) if isinstance(value, Fraction) else value
            for name, (value, _) in self._given.items()
        }
        return Outcome(table, thresholds, why_empty="There are no rows to cut into sessions.")


def _session_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    statement = statement_of(details)
    settings = Settings(TASK.options, statement.clauses.options, TASK.main_threshold)
    miner = SessionMiner(Request(statement, source, settings))
    sessions = pa.concat_tables(miner.mine(part).table for part in miner.data.parts())["session"]
    is_own = pc.equal(sessions, row["session"][0])
    return is_among(source, miner.data.terms, [own.filter(is_own) for own in miner.data.values])


TASK = Task(
    names=("SESSIONS",),
    summary="Each group's rows in order, cut into visits.",
    columns=("the source's columns", *_ADDED),
    options=(
        Option(
            "timeout",
            duration,
            f"The least pause that ends a session: {_USUAL_TIMEOUT}, unless `duration` is given.",
        ),
        Option("duration", duration, "A session ends this long after its first row."),
    ),
    main_threshold="timeout",
    clauses=frozenset({"sequence_by"}),
    miner=SessionMiner,
    rows_behind=_session_behind,
)
