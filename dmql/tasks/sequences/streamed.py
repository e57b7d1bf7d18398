"""Mines sequences that lie in chunks (Savasere, Omiecinski and Navathe, 1995).

A frequent pattern reaches its share of the count in at least one piece of the data. So each piece
is mined for candidates, and those whose counts that leaves open are counted in a second pass.
"""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from dmql.engines.chunks import Batches, Dealt
from dmql.errors import Error
from dmql.kernels.bags import Bags
from dmql.kernels.patterns import ALL, MAXIMAL, Allowance, ExcessError, Patterns
from dmql.kernels.sequences import searches
from dmql.kernels.sequences.course import Course
from dmql.kernels.sequences.streams import Root
from dmql.kernels.sequences.timed import Index
from dmql.kernels.sequences.trail import RECORD, UNWANTED, Goal
from dmql.kernels.sequences.trie import Guide, Trie, unite
from dmql.kernels.timeline import Timeline
from dmql.kernels.workers import even_slices
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.coding import bags_batch, timeline_in
from dmql.planner.events import Sequences
from dmql.planner.streamed import BYTES_PER_EVENT, Streamed
from dmql.tasks.sequences.options import Deadlines, Timing
from dmql.tasks.sequences.search import Found, SequenceSearch, loosened, without
from dmql.tasks.shared.patterns.search import Constraints
from dmql.tasks.shared.patterns.stores import Store
from dmql.tasks.shared.patterns.streamed import StreamedStore

_BYTES_PER_CANDIDATE = 400  # With room for the piece that is mined beside them.
_BYTES_PER_HOLDER = 100
_LOW_THRESHOLD, _SAFE_THRESHOLD = 16, 50
_TRIES_FOR_PROOF = 6


class _TooManyCandidatesError(Exception):
    pass


class _Reading(NamedTuple):
    """How a piece becomes a course."""

    allowed: Array
    numbers: Array
    item_count: int
    deadlines: Deadlines

    def of(self, timeline: Timeline) -> tuple[Timeline, Course]:
        timeline = without(timeline, self.allowed)
        return timeline, Course.of(timeline, self.numbers, self.item_count)


def search_of(
    part: Sequences | Streamed, timing: Timing, constraints: Constraints, floor: int
) -> SequenceSearch:
    if isinstance(part, Streamed):
        return StreamedSearch(part, timing, constraints, floor)
    return SequenceSearch(part.timeline, timing, constraints, floor)


class StreamedSearch(SequenceSearch):
    """It has no timeline and no course."""

    def __init__(
        self,
        part: Streamed,
        timing: Timing,
        constraints: Constraints,
        floor: int,
        *,
        will_mine: bool = True,
    ) -> None:
        self.timing, self.constraints, self._part = timing, constraints, part
        counts = part.item_counts(len(timing.data.vocabulary)) * constraints.allowed
        numbers = self._number(counts, floor, len(part))
        self._reading = _Reading(constraints.allowed, numbers, len(self.codes), timing.deadlines())
        largest = max(part.needs(BYTES_PER_EVENT))
        if largest > part.budget.most:
            hint = "Group by a key that gives shorter sequences, or raise memory_limit."
            raise Error("The longest sequences do not fit in the memory limit.", part.span, hint)
        # Fewer pieces have higher thresholds, and so give fewer chance candidates.
        count = math.ceil(len(part.sizes) / max(part.budget.shard // largest, 1))
        count = max(count, min(part.budget.workers, len(part.sizes), floor // _SAFE_THRESHOLD))
        piece_of = {number: place % count for place, number in enumerate(part.sizes)}
        self._pieces = part.chunks.deal(partial(_gather, piece_of)) if will_mine else part.chunks
        sizes = [sequences for sequences, _ in part.sizes.values()]
        self._sizes = [sum(sizes[piece::count]) for piece in range(count)]
        self._most_candidates = int(part.budget.most // _BYTES_PER_CANDIDATE)

    def longest(self) -> int:
        return max(self._pieces.map(partial(_longest, self._reading)))

    def is_simple(self) -> bool:
        return all(self._pieces.map(partial(_is_simple, self._reading)))

    def count_holders(self, patterns: Patterns) -> Array:
        if not patterns.size:
            return np.zeros(0, np.int64)
        guide, nodes = Guide.of(patterns)
        totals: Array = reduce(np.add, self._pieces.map(partial(_count, self._reading, guide)))
        return totals[nodes]

    def close(self) -> None:
        self._pieces.close()

    def run(self, count: int, allowance: Allowance, wanted: Constraints | None = None) -> Found:
        wanted = wanted or self.constraints
        with suppress(_TooManyCandidatesError):
            return self._run(count, allowance, wanted)
        # If a higher count gives too many rows, so does this one, and the caller can act on that.
        low, high = count, self.ceiling + 1
        can_prove = wanted.kind != MAXIMAL and allowance.patterns < self._most_candidates
        for _ in range(_TRIES_FOR_PROOF * can_prove):
            if (middle := math.isqrt(low * min(high, 4 * low))) == low:
                break
            try:
                self._run(middle, allowance.copy(), wanted)
                high = middle
            except _TooManyCandidatesError:
                low = middle
        raise Error(
            f"The sequences exceed the memory limit, and at a count of {count:,} so do the "
            f"candidates from their {len(self._sizes):,} pieces.",
            self._part.span,
            "Raise the support or memory_limit, set max_length, or mine fewer with USING SAMPLE.",
        )

    def _run(self, count: int, allowance: Allowance, wanted: Constraints) -> Found:
        if count > self.ceiling or not len(self.codes):
            trie = Trie.of([])
            return Found(trie, trie.wanted())
        if wanted.kind == ALL:
            trie = self._frequent(count, wanted)
            found = Found(trie, trie.wanted())
        else:
            # With no limits on time, a pattern that lies in another lies in one an item longer.
            candidates = loosened(wanted)
            if not self.timing.is_limiting:
                candidates = replace(candidates, max_length=wanted.max_length + 1)
            found = self._condensed(self._frequent(count, candidates), wanted)
        allowance.spend(len(found.rows), int(found.trie.nodes["length"][found.rows].sum()))
        return found

    def _frequent(self, count: int, wanted: Constraints) -> Trie:
        trie, counts, unseen = self._candidates(count, wanted)
        is_wanted = trie.nodes["other"] != UNWANTED
        is_open = is_wanted & (unseen > 0) & (counts + unseen >= count)
        if len(rows := np.flatnonzero(is_open)):
            counts[rows] = self.count_holders(trie.patterns(rows))
        is_wanted &= counts >= count
        is_kept, rows = is_wanted.copy(), np.flatnonzero(is_wanted)
        while len(rows := trie.parents[rows]):  # Prefixes stay, as they lead to the others.
            rows = arrays.distinct(rows[(rows >= 0) & ~is_kept[rows]])
            is_kept[rows] = True
        trie.nodes["count"], trie.nodes["other"] = counts, np.where(is_wanted, 0, UNWANTED)
        return Trie.of([trie.nodes[is_kept]])

    def _candidates(self, count: int, wanted: Constraints) -> tuple[Trie, Array, Array]:
        """With their counts in the pieces that gave them, and the most that the rest could add."""
        thresholds = _thresholds(count, self._sizes)
        mine = partial(
            _mine, self._reading, self._goal(count, wanted), thresholds, self._most_candidates
        )
        nodes, sums = np.zeros(0, RECORD), np.zeros((0, 2), np.int64)
        for threshold, own in zip(thresholds, self._pieces.map(mine), strict=True):
            nodes, old, new = unite(nodes, own)
            if len(nodes) > self._most_candidates:
                raise _TooManyCandidatesError
            earlier, sums = sums, np.zeros((len(nodes), 2), np.int64)
            sums[old] = earlier
            sums[new, 0] += own["count"]
            sums[new, 1] += threshold - 1
        return Trie.of([nodes]), sums[:, 0], sum(thresholds) - len(thresholds) - sums[:, 1]

    def holders(self, patterns: Patterns, allowance: Allowance) -> Store:
        chunks = self._part.chunks.deal(
            partial(
                _list_holders, self._reading, patterns, len(self._part), self._part.budget.chunk
            )
        )
        return StreamedStore(self._part.with_chunks(chunks))


def _thresholds(count: int, sizes: list[int]) -> list[int]:
    """By piece. A pattern that misses them all falls short of the count."""
    if count < _LOW_THRESHOLD * len(sizes):  # Here each step down multiplies the candidates.
        return [(count - 1) // len(sizes) + 1] * len(sizes)
    # A little below their shares, most frequent patterns show in every piece.
    shares = count * np.array(sizes) / sum(sizes)
    lowered = np.maximum(0.9 * shares, shares - 3 * np.sqrt(shares))
    return [math.ceil(own) for own in lowered]


def _gather(piece_of: dict[int, int], number: int, batches: Batches) -> Dealt:
    return ((piece_of[number], batch) for batch in batches)


def _longest(reading: _Reading, _: int, batches: Batches) -> int:
    return reading.of(timeline_in(batches))[1].longest()


def _is_simple(reading: _Reading, _: int, batches: Batches) -> bool:
    return reading.of(timeline_in(batches))[1].is_simple


def _mine(
    reading: _Reading, goal: Goal, thresholds: list[int], most: int, piece: int, batches: Batches
) -> Array:
    timeline, course = reading.of(timeline_in(batches))
    goal, room = goal._replace(least_count=thresholds[piece]), Allowance(most, math.inf, 0)
    limits = reading.deadlines.limits(timeline) if reading.deadlines.is_limiting else None
    del timeline
    try:
        if not len(course.items):
            return np.zeros(0, RECORD)
        if limits:
            return searches.mine_timed(course, Index.of(course, limits), goal, room).nodes
        return searches.mine_untimed(course, Root.of(course), goal, room).nodes
    except ExcessError:
        raise _TooManyCandidatesError from None


def _count(reading: _Reading, guide: Guide, _: int, batches: Batches) -> Array:
    timeline, course = reading.of(timeline_in(batches))
    return searches.count_holders(course, reading.deadlines.limits(timeline), guide)


def _list_holders(
    reading: _Reading, patterns: Patterns, total: int, room: float, number: int, batches: Batches
) -> Dealt:
    """Each sequence as a basket of the patterns that it holds."""
    whole = timeline_in(batches)
    needed = _BYTES_PER_HOLDER * int(patterns.counts.sum()) * whole.size / total
    pieces = even_slices(whole.size, min(int(needed // room) + 1, whole.size))
    for place, piece in enumerate(pieces):
        timeline, course = reading.of(whole.take(np.arange(piece.start, piece.stop)))
        held, holders = searches.all_holders(patterns, course, reading.deadlines.limits(timeline))
        bags = Bags.of(holders.astype(np.uint32), held.astype(np.uint32), timeline.size)
        yield number << 24 | place, bags_batch(bags)
