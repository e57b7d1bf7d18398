"""MINE COMPLETE PATHS: a log with the steps back that it has missed."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.clicks.backtracks import UNKNOWN, Log, completed
from dmql.kernels.workers import parallel_map
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import listed_attributes
from dmql.planner.clock import duration
from dmql.planner.encoding import encode, places_among
from dmql.planner.event_rows import grouping_of, is_among
from dmql.planner.options import Option, listed
from dmql.planner.results import led_by
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.sessions import usual_timeout
from dmql.tasks.sessions.clicks import Clicks

_ADDED = ["position", "inserted"]
_PAGE_TYPE = re.compile(r"VARCHAR|ENUM\(.*\)|U?(TINY|SMALL|BIG)INT|U?INTEGER", re.DOTALL)


class PathCompleter:
    def __init__(self, request: Request) -> None:
        source, selections = request.source, request.clauses.attributes
        named = listed_attributes(selections, source) if selections else []
        if len(named) not in (1, 2) or not (named[1:] or "links" in request.settings):
            hint = "Write RELATED TO page, referrer, or else RELATED TO page WITH links = a table."
            message = (
                "Completing paths needs the page, and a way to tell where it was reached from."
            )
            raise Error(message, request.statement.span, hint)
        for column in named:
            if not _PAGE_TYPE.fullmatch(column.type):
                message = f"A page is a text or a whole number, and {column.name} is {column.type}."
                raise Error(message, column.span)
        self.data, self._split = Clicks(request, _ADDED), len(source.keys)
        rows = self.data.rows.combine_chunks()
        self._rows = rows.select([*range(self._split + 1), rows.num_columns - len(named)])
        columns = [column.cast(pa.string()) for column in rows.columns[-len(named) :]]
        self._log, self._links = self._coded(columns, _links(request), self._visits(request))
        self._is_click = arrays.to_flags(columns[0].is_valid())
        source.note_left_out(columns[0].null_count, named[0].name)
        request.context.engine.note("Step back to the page that each click was reached from.")

    def _visits(self, request: Request) -> Array:
        """A number for each click, which changes with the visitor and after a long pause."""
        clock, visitors, ticks = self.data.clock, self.data.visitors, self.data.ticks
        is_new = visitors[1:] != visitors[:-1]
        if (given := request.settings["timeout"]) or clock.moment:
            pause = clock.length(given) if given else usual_timeout(clock)
            is_new |= ticks[1:] >= clock.after(ticks, pause, at_least=True)[:-1]
        return np.append(0, np.cumsum(is_new))[: len(ticks)]

    def _coded(
        self, own: list[pa.ChunkedArray], ends: list[pa.ChunkedArray], visits: Array
    ) -> tuple[Log, Array]:
        """All pages that are in no click share one number in the links."""
        codes, pages = encode(pa.chunked_array([c for one in own for c in one.chunks], pa.string()))
        numbers = np.where(codes < len(pages), codes.astype(np.int64), UNKNOWN)
        shown, referrers = np.split(numbers, [len(visits)])
        links = np.zeros(0, np.int64)
        if ends:
            sources, targets = parallel_map(lambda end: places_among(end, pages), ends)
            links = arrays.distinct(sources.astype(np.int64) << 32 | targets)
        return Log(visits, shown, referrers if own[1:] else np.full(len(shown), UNKNOWN)), links

    def mine(self, part: range) -> Outcome:
        clicks = part.start + np.flatnonzero(self._is_click[part.start : part.stop])
        log = Log(*(column[clicks] for column in self._log))
        shown, following = completed(log, self._links)
        steps, visitors = np.arange(len(shown)), self.data.visitors[clicks[shown]]
        is_inserted = shown != following
        logged = np.flatnonzero(~is_inserted)
        before = following - is_inserted
        shares = (steps - logged[before]) / (logged[following] - logged[before]).clip(1)
        rows = self._rows.take(arrays.to_arrow(clicks[shown]))
        times = self._rows.column(self._split).take(arrays.to_arrow(clicks))
        columns = rows.columns
        columns[self._split] = _between(arrays.whole(times), before, following, shares)
        added = (steps + 1 - np.searchsorted(visitors, visitors), is_inserted)
        table = pa.Table.from_arrays(list(map(arrays.to_arrow, added)), _ADDED)
        return Outcome(led_by(table, rows.column_names, columns), why_empty="There are no clicks.")


def _links(request: Request) -> list[pa.ChunkedArray]:
    """The sources and the targets, if there is a table of them."""
    if not (given := request.settings.given("links")):
        return []
    source = Source.of(given.span, None, request.context)
    ends = source.other_columns()[:2]
    if len(ends) < 2:
        raise Error("A table of links has a page, and then one that it links to.", given.span)
    texts, known = (
        (f"CAST({e.sql} AS VARCHAR)" for e in ends),
        (f"{e.sql} IS NOT NULL" for e in ends),
    )
    return list(request.context.read(source.select(texts, *known)).columns)


def _between(times: pa.Array, before: Array, after: Array, shares: Array) -> pa.Array:
    """So far from one time to another. Where there is no arithmetic, as on text, the later."""
    kind = times.type
    if not pa.types.is_primitive(kind) or pa.types.is_interval(kind):
        return times.take(arrays.to_arrow(after))
    letter = (
        "f" if pa.types.is_floating(kind) else "u" if pa.types.is_unsigned_integer(kind) else "i"
    )
    values = arrays.view(times, f"{letter}{kind.byte_width}")
    first, last = values[before], values[after]
    if letter == "f":
        return arrays.to_arrow((first * (1 - shares) + last * shares).astype(values.dtype))
    unsigned = f"u{kind.byte_width}"  # So that the widest gap fits too.
    gaps = ((last - first).view(unsigned) * shares).astype(unsigned)
    return arrays.to_arrow(first + gaps.view(values.dtype)).view(kind)


def _visitor_behind(source: Source, _: dict[str, Any], row: pa.Table) -> str:
    terms = grouping_of(source)
    return is_among(source, terms, row.columns[: len(terms)]) if terms else "true"


TASK = Task(
    names=("COMPLETE PATHS", "PATH COMPLETION"),
    summary="Each group's clicks in order, with the steps back that a cache kept out of the log.",
    columns=("the keys", "the time", "the page", *_ADDED),
    options=(
        Option("links", listed, "A table whose first two columns are the site's links."),
        Option(
            "timeout",
            duration,
            "After a pause this long, nobody steps back: 30 minutes, unless the time is a number.",
        ),
    ),
    main_threshold=None,
    clauses=frozenset({"sequence_by"}),
    miner=PathCompleter,
    example="MINE COMPLETE PATHS RELATED TO page FROM clicks GROUP BY visitor SEQUENCE BY time "
    "WITH links = links LIMIT 10",
    rows_behind=_visitor_behind,
)
