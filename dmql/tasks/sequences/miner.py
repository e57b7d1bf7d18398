"""Mines each partition's sequential patterns."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.patterns import MAXIMAL, Allowance, ExcessError, Patterns
from dmql.kernels.timeline import Timeline
from dmql.kernels.workers import parallel_map
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.events import EventData, Sequences, read_events
from dmql.planner.results import is_ordered_by
from dmql.planner.streamed import Streamed, StreamingEvents
from dmql.planner.task import Outcome, Request
from dmql.tasks.sequences.options import TIME_OPTIONS, Timing
from dmql.tasks.sequences.search import Found, SequenceSearch
from dmql.tasks.sequences.spelling import SequenceSpeller
from dmql.tasks.sequences.streamed import search_of
from dmql.tasks.shared.patterns.descent import descend
from dmql.tasks.shared.patterns.limits import allowance_of, constraints_of
from dmql.tasks.shared.patterns.support import Support, probe_of

COLUMNS = ("sequence", "length", "count", "support")


def require_keys(request: Request) -> None:
    if request.clauses.sequence_by and not request.source.keys:
        hint = "Add GROUP BY and a key such as the customer. For one long stream, mine EPISODES."
        raise Error(
            "This statement needs to tell its sequences apart.", request.statement.span, hint
        )


def timing_of(request: Request, data: EventData) -> Timing:
    """Saves with the data all that it takes to match a result's patterns again."""
    timing = Timing.of(request.settings, data)
    data.details["timing"] = timing.saved()
    return timing


def describe_limits(request: Request, *others: str) -> str:
    names = (
        *(own.name for own in TIME_OPTIONS),
        "min_length",
        "max_length",
        "containing",
        "excluding",
        "repeats",
        *others,
    )
    limits = [request.settings.describe(name) for name in names if name in request.settings]
    return f" with {' and '.join(limits)}" if limits else ""


def rows_of(patterns: Patterns, speller: SequenceSpeller, total: int) -> pa.RecordBatch:
    offsets, steps, counts = patterns
    numbers = map(to_arrow, (np.diff(offsets), counts, counts / max(total, 1)))
    return pa.RecordBatch.from_arrays([speller.lists(offsets, steps), *numbers], COLUMNS)


class SequenceMiner:
    noun = "sequences"
    events = EventData

    def __init__(self, request: Request) -> None:
        self.check(request)
        self.request, self.data = request, read_events(request, ["sequence"], kind=self.events)
        self.timing = timing_of(request, self.data)
        self._constraints = constraints_of(request, self.data.vocabulary)
        self.data.exclude(self._constraints.allowed)
        self._remaining = allowance_of(request, self.data.vocabulary)
        request.context.engine.note("Grow patterns from each first item, and sort them by count.")

    def check(self, request: Request) -> None:
        require_keys(request)

    def mine(self, part: Sequences) -> Outcome:
        return self.mine_timeline(part.timeline, Support(self.request, len(part), "sequence"))

    def mine_timeline(
        self, timeline: Timeline, support: Support, *, counts_matches: bool = False
    ) -> Outcome:
        search = SequenceSearch(
            timeline,
            self.timing,
            self._constraints,
            support.given or 1,
            counts_matches=counts_matches,
        )
        return self._mine(search, support)

    def _mine(self, search: SequenceSearch, support: Support) -> Outcome:
        try:
            count, found = self._find(search, support)
        except ExcessError as excess:
            ways_out = "limit the gaps, mine CLOSED or MAXIMAL ones, take the best with LIMIT"
            raise support.too_large(excess, self.noun, ways_out) from None
        table = pa.concat_tables(self._tabulate(own, search, support.total) for own in found)
        self._remaining.patterns -= len(table)
        self._remaining.memory -= table.get_total_buffer_size()
        limits = describe_limits(self.request)
        return support.outcome(
            table, count, lambda words: f"No pattern reaches {words}{limits}.", {}
        )

    def _find(self, search: SequenceSearch, support: Support) -> tuple[int, list[Found]]:
        """The count reached, and the rows in one or two lots."""

        def counter(count: int, allowance: Callable[[int], Allowance]) -> Array:
            return search.run(count, allowance(1)).counts

        clauses, is_nested = self.request.clauses, self._constraints.kind != MAXIMAL
        if (
            clauses.limit
            and is_nested
            and (not clauses.order_by or is_ordered_by(clauses, "count"))
        ):
            limit, floor = clauses.limit, support.given or 1
            probe = probe_of(counter, self._remaining, 4 * limit + 20_000)
            count, counts = descend(probe, limit, floor, search.ceiling // 2, search.ceiling)
            found = [search.run(count, self._remaining.copy())]
            if len(counts) < limit and count > floor:
                count -= 1
                found.append(self._shortest(search, count, limit - len(counts)))
            return support.given or count, found
        count = support.given or support.choose(
            counter, self._remaining, search.ceiling, is_nested=is_nested
        )
        return count, [search.run(count, self._remaining.copy())]

    def _shortest(self, search: SequenceSearch, count: int, size: int) -> Found:
        """Of a vast number of patterns with one count, enough of those that come first."""
        wanted = self._constraints
        length, longest = wanted.min_length, min(wanted.max_length, search.longest())
        while True:
            found = search.run(count, self._remaining.copy(), replace(wanted, max_length=length))
            ties = found.rows[found.counts == count]
            if len(ties) >= size or length >= longest:
                return found._replace(rows=ties)
            length += 1

    def _tabulate(self, found: Found, search: SequenceSearch, total: int) -> pa.Table:
        rows = found.trie.best_first(found.rows)[: self.request.kept_rows]

        def batch(piece: slice) -> pa.RecordBatch:
            return rows_of(found.trie.patterns(rows[piece]), search.speller, total)

        longest = int(found.trie.nodes["length"].max(initial=0))
        return pa.Table.from_batches(parallel_map(batch, search.speller.pieces(len(rows), longest)))


class StreamingSequenceMiner(SequenceMiner):
    events = StreamingEvents

    def mine(self, part: Sequences | Streamed) -> Outcome:
        support = Support(self.request, len(part), "sequence")
        return self._mine(
            search_of(part, self.timing, self._constraints, support.given or 1), support
        )
