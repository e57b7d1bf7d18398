"""Mines baskets that lie in chunks, a shard of the search at a time."""

from collections.abc import Iterator
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.engines.chunks import Batches, Chunks, Dealt
from dmql.errors import Error
from dmql.kernels import memory
from dmql.kernels.bags import Bags
from dmql.kernels.codes import histogram, numbers_of
from dmql.kernels.itemsets.families import Records
from dmql.kernels.itemsets.matching import count_holders
from dmql.kernels.itemsets.shards import (
    Shard,
    as_records,
    project,
    search_shard,
    unsurpassed,
    weigh,
)
from dmql.kernels.itemsets.state import Goal
from dmql.kernels.layout import Masks, lay_out
from dmql.kernels.patterns import ALL, CLOSED, Allowance, ExcessError, Patterns
from dmql.kernels.sequences.course import tidy
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.coding import bags_batch, bags_in
from dmql.planner.options import UNLIMITED
from dmql.planner.streamed import Streamed
from dmql.tasks.shared.patterns.sharding import Planner, masked_bytes, waves


class _UnitTooLargeError(Exception):
    pass


class _Wave(NamedTuple):
    shards: list[Shard]
    kept: dict[int, Array]
    """By the place of a masked shard, the ranks that are frequent in it."""
    counts: dict[int, Array]
    """And their counts there."""
    most_bytes: float


class StreamedStore:
    def __init__(self, part: Streamed) -> None:
        self._part, self.size = part, len(part)
        self._ranked: Chunks | None = None

    def item_counts(self, item_count: int) -> Array:
        return self._part.item_counts(item_count)

    def arrange(self, ranks: Array, counts: Array, *, use_up: bool) -> None:
        if self._ranked:
            self._ranked.close()
        self._ranked, self._counts = (
            self._part.chunks.deal(partial(_rank, ranks, len(counts))),
            counts,
        )

    def count_holders(self, patterns: Patterns, numbers: Array, item_count: int) -> Array:
        counts = self._part.chunks.map(partial(_count_holders, patterns, numbers, item_count))
        return sum(counts, np.zeros(patterns.size, np.int64))

    def mine(self, goal: Goal, allowance: Allowance) -> list[Records]:
        assert self._ranked
        width = int(np.count_nonzero(self._counts >= goal.floor))
        weights = reduce(np.add, self._ranked.map(partial(_weigh, width)))
        planner = Planner(weights, self.size, goal.floor, self._part.budget)
        shards = list(planner.shards(needs_all=goal.kind != ALL))
        if goal.kind == ALL or shards[-1].width == width:
            return list(self._search(shards, goal, allowance))
        # Some units see no rarer items. What one of those extends lies in a pattern found before.
        whole = [shard for shard in shards if shard.width == width]
        unlimited = goal._replace(max_length=UNLIMITED)
        room = Allowance(2**62, self._part.budget.most, allowance.bytes_per_item)
        sure = list(self._search(whole, goal, allowance.copy()))
        try:
            if goal.max_length < width:
                sure = list(self._search(whole, unlimited, room))
            unsure = list(self._search(shards[len(whole) :], unlimited, room))
        except ExcessError:
            raise self._refusal("candidates for the commonest items") from None
        patterns = unsurpassed(sure, unsure, width, by_count=goal.kind == CLOSED)
        rows = np.flatnonzero(np.diff(patterns.offsets) <= goal.max_length)
        patterns = patterns.take(rows.astype(np.uint32))
        allowance.spend(patterns.size, len(patterns.items))
        return [as_records(patterns)]

    def _search(self, shards: list[Shard], goal: Goal, allowance: Allowance) -> Iterator[Records]:
        assert self._ranked
        encoded = 4 * (int(self._counts.sum()) + self.size)
        for own in waves(shards, 2 * encoded * self._part.budget.workers):
            wave = self._wave(own, goal.floor)
            try:
                dealt = self._ranked.deal(partial(_project, wave))
                try:
                    for records, spent in dealt.map(partial(_mine, wave, goal, allowance)):
                        allowance.spend(*spent)
                        yield from records
                finally:
                    dealt.close()
            except _UnitTooLargeError:
                raise self._refusal("baskets of one item") from None

    def _refusal(self, what: str) -> Error:
        hint = "Raise the support or memory_limit, or mine fewer rows with USING SAMPLE."
        return Error(f"The {what} do not fit in the memory limit.", self._part.span, hint)

    def _wave(self, shards: list[Shard], floor: int) -> _Wave:
        assert self._ranked
        wave = _Wave(shards, {}, {}, self._part.budget.most)
        if places := [place for place, shard in enumerate(shards) if shard.is_masked]:
            by_chunk = self._ranked.map(partial(_count_partners, [shards[own] for own in places]))
            totals: Array = reduce(np.add, by_chunk)
            for place, counts in zip(places, totals, strict=True):
                wave.kept[place] = np.flatnonzero(counts >= floor)
                wave.counts[place] = counts[wave.kept[place]]
        return wave


def _rank(ranks: Array, item_count: int, number: int, batches: Batches) -> Dealt:
    starts, members, _ = tidy(*bags_in(batches), ranks, item_count)
    yield number, bags_batch(Bags(starts, members))


def _weigh(width: int, _: int, batches: Batches) -> Array:
    return weigh(bags_in(batches), width)


def _count_holders(
    patterns: Patterns, numbers: Array, item_count: int, _: int, batches: Batches
) -> Array:
    pairs = bags_in(batches).pairs()
    return count_holders(patterns, pairs._replace(items=numbers[pairs.items]), item_count)


def _count_partners(shards: list[Shard], _: int, batches: Batches) -> Array:
    counts = np.zeros((len(shards), shards[0].width), np.int64)
    for place, baskets in project(bags_in(batches), shards):
        counts[place] = histogram(baskets.members, shards[0].width)
    return counts


def _project(wave: _Wave, _: int, batches: Batches) -> Dealt:
    for place, baskets in project(bags_in(batches), wave.shards):
        if place not in wave.kept:
            yield place, bags_batch(baskets)
        elif len(kept := wave.kept[place]):
            _check_room(wave, place, baskets.size)
            numbers = numbers_of(kept, wave.shards[place].width)
            bits, weights = Masks.of(baskets.pairs(), numbers, len(kept)).merged()
            lists = pa.FixedSizeListArray.from_arrays(arrays.to_arrow(bits.ravel()), bits.shape[1])
            yield (
                place,
                pa.RecordBatch.from_arrays([lists, arrays.to_arrow(weights)], Masks._fields),
            )


def _check_room(wave: _Wave, place: int, rows: int) -> None:
    if masked_bytes(rows, len(wave.kept[place]), 1) > wave.most_bytes:
        raise _UnitTooLargeError


def _mine(
    wave: _Wave, goal: Goal, allowance: Allowance, place: int, batches: Batches
) -> tuple[list[Records], tuple[int, int]]:
    shard, allowance = wave.shards[place], allowance.copy()
    if shard.is_masked:
        kept = wave.kept[place]
        layout, counts = _merged(wave, place, batches).lay_out(len(kept)), wave.counts[place]
    else:
        pairs = bags_in(batches).pairs()
        counts = histogram(pairs.items, shard.width).astype(np.int64)
        kept = np.flatnonzero(counts >= goal.floor)
        if not len(kept):
            return [], allowance.spent
        counts = counts[kept]
        layout = lay_out(pairs, numbers_of(kept, shard.width), counts, use_up=True)
        del pairs
    return search_shard(layout, shard, kept, counts, goal, allowance), allowance.spent


def _merged(wave: _Wave, place: int, batches: Batches) -> Masks:
    def merge(parts: list[Masks]) -> Masks:
        whole = Masks(*map(memory.joined, zip(*parts, strict=True)))
        parts.clear()
        whole = whole.merged()
        _check_room(wave, place, len(whole.bits))
        return whole

    parts, rows, merged_rows = [], 0, 0
    for batch in batches:
        bits = arrays.view(batch.column(0).flatten(), np.uint64).reshape(len(batch), -1)
        parts.append(Masks(bits, arrays.view(batch.column(1), np.uint32)))
        rows += len(batch)
        if masked_bytes(rows - merged_rows, len(wave.kept[place]), 1) > wave.most_bytes / 4:
            parts = [merge(parts)]
            rows = merged_rows = len(parts[0].bits)
    return merge(parts)
