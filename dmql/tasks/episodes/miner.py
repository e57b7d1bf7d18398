"""Mines each partition's episodes."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from dmql.kernels.patterns import Allowance, ExcessError, Patterns
from dmql.kernels.sorting import order_by
from dmql.kernels.workers import parallel_map
from dmql.planner.arrays import Array
from dmql.planner.events import Sequences, read_events
from dmql.planner.results import is_ordered_by
from dmql.planner.task import Outcome, Request
from dmql.tasks.episodes.search import EpisodeSearch, Streams
from dmql.tasks.sequences.miner import describe_limits, rows_of
from dmql.tasks.sequences.search import has_any
from dmql.tasks.shared.patterns.descent import lowest_needed
from dmql.tasks.shared.patterns.limits import allowance_of, constraints_of
from dmql.tasks.shared.patterns.support import Support, probe_of

_EPISODES_PER_ROW = 10
"""How many more a trial count may give, where constraints keep only some."""


class EpisodeMiner:
    def __init__(self, request: Request) -> None:
        self._request, self.data = request, read_events(request, ["sequence"])
        self._wanted = constraints_of(request, self.data.vocabulary)
        self.data.exclude(self._wanted.allowed)
        self._streams = Streams(request, self.data, self._wanted)
        self._remaining = allowance_of(request, self.data.vocabulary)
        request.context.engine.note("Grow episodes from each first item, and sort them by count.")

    def mine(self, part: Sequences) -> Outcome:
        search = EpisodeSearch(self._streams, part.timeline)
        support = Support(self._request, search.total, "window")
        try:
            count = self._choose_count(search, support)
            found, rows = self._find(search, count, self._remaining.copy())
        except ExcessError as excess:
            ways_out = "narrow the window, take the best with LIMIT"
            raise support.too_large(excess, "episodes", ways_out) from None
        table = self._tabulate(found, rows, search.total)
        self._remaining.patterns -= len(table)
        self._remaining.memory -= table.get_total_buffer_size()
        limits, windows = describe_limits(self._request), {"windows": search.total}
        return support.outcome(
            table,
            support.given or count,
            lambda words: f"No episode reaches {words}{limits}.",
            windows,
        )

    def _choose_count(self, search: EpisodeSearch, support: Support) -> int:
        is_selective = self._wanted.min_length > 1 or bool(self._wanted.required)

        def counter(count: int, allowance: Callable[[int], Allowance]) -> Array:
            found, rows = self._find(
                search, count, allowance(_EPISODES_PER_ROW if is_selective else 1)
            )
            return found.counts[rows]

        clauses = self._request.clauses
        if clauses.limit and (not clauses.order_by or is_ordered_by(clauses, "count")):
            return lowest_needed(
                lambda most: probe_of(counter, self._remaining, most),
                clauses.limit,
                support.given or 1,
                search.ceiling,
                self._request.settings["max_patterns"],
            )
        return support.given or support.choose(
            counter, self._remaining, search.ceiling, floor=search.floor
        )

    def _find(
        self, search: EpisodeSearch, count: int, allowance: Allowance
    ) -> tuple[Patterns, Array]:
        """And the rows that the constraints keep."""
        found = search.run(count, allowance)
        is_kept = np.diff(found.offsets) >= self._wanted.min_length
        for flags in self._wanted.required:
            is_kept &= has_any(found, flags[self._streams.codes])
        return found, np.flatnonzero(is_kept).astype(np.uint32)

    def _tabulate(self, found: Patterns, rows: Array, total: int) -> pa.Table:
        rows = rows[order_by([-found.counts[rows]])][: self._request.kept_rows]
        speller = self._streams.speller
        pieces = speller.pieces(len(rows), found.longest())
        return pa.Table.from_batches(
            parallel_map(lambda piece: rows_of(found.take(rows[piece]), speller, total), pieces)
        )
