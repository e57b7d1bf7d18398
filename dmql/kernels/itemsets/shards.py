"""Cuts the itemset search into shards: runs of units, each with just the baskets that it reads.

Here a basket is a bag of ranks in ascending order. A shard's search gives the very records that a
search of all baskets gives for its units, since neither depends on the layout.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.bags import Bags
from dmql.kernels.codes import numbers_of
from dmql.kernels.itemsets.families import Records
from dmql.kernels.itemsets.matching import count_holders
from dmql.kernels.itemsets.mining import mine_itemsets
from dmql.kernels.itemsets.state import Goal
from dmql.kernels.jit import Array, kernel
from dmql.kernels.layout import Layout
from dmql.kernels.machine import prefetch
from dmql.kernels.patterns import Allowance, Patterns, concatenate, no_patterns

_AHEAD = 8
_MATCHED_TOGETHER = 2048


class Shard(NamedTuple):
    first: int
    stop: int
    width: int  # Its baskets keep the ranks below this.
    is_masked: bool  # Whether they travel as bits, with equal ones merged.
    size: float  # At most so many bytes of them.


def weigh(baskets: Bags, width: int) -> Array:
    """By rank below `width`: its baskets, their ranks up to it, and all their ranks."""
    weights = np.zeros((width, 3), np.int64)
    _weigh(baskets, weights)
    return weights


def project(baskets: Bags, shards: Sequence[Shard]) -> Iterator[tuple[int, Bags]]:
    """Each shard's place in the list, and its baskets, if it has any."""
    places = np.full(max(shard.stop for shard in shards), -1, np.int64)
    for place, shard in enumerate(shards):
        places[shard.first : shard.stop] = place
    takers, taken = (memory.empty(len(baskets.members) + 1, np.uint32) for _ in range(2))
    size = _list_takers(baskets, places, takers, taken)
    starts, rows = Bags.of(takers[:size], taken[:size], len(shards))
    for place in np.flatnonzero(np.diff(starts)).tolist():
        own = rows[starts[place] : starts[place + 1]]
        projected = Bags(memory.empty(len(own) + 1, np.uint32), takers)
        size = _copy(baskets, own, shards[place].width, projected)
        yield place, projected._replace(members=memory.joined([takers[:size]]))


def search_shard(
    layout: Layout, shard: Shard, kept: Array, counts: Array, goal: Goal, allowance: Allowance
) -> list[Records]:
    """The layout has only the `kept` ranks, which have these counts in it."""
    numbers = numbers_of(kept, len(goal.tags)).astype(np.int64)
    descendants = np.repeat(numbers[:-1], np.diff(goal.ancestor_starts))
    is_kept = descendants < len(kept)
    # The search takes another course if there are any ancestors, so one is added for no item.
    ancestors = np.append(numbers[goal.ancestors[is_kept]], len(kept))
    narrowed = goal._replace(
        thresholds=goal.thresholds[kept],
        tags=goal.tags[kept],
        priorities=goal.priorities[kept],
        ancestor_starts=np.searchsorted(descendants[is_kept], np.arange(len(kept) + 1)),
        ancestors=ancestors if len(goal.ancestors) else goal.ancestors,
    )
    units = range(*np.searchsorted(kept, [shard.first, shard.stop]))
    found = mine_itemsets(layout, counts, narrowed, allowance, units)
    for records in found:
        _rename(records.numbers, kept)
    return found


def unsurpassed(
    sure: list[Records], unsure: list[Records], item_count: int, *, by_count: bool
) -> Patterns:
    """The sure patterns, and the others that lie in no other, or in none of their count."""
    patterns = concatenate(no_patterns(), *map(_read_records, sure + unsure))
    first = sum(records.runs for records in sure)
    is_kept = np.ones(patterns.size, np.bool_)
    # Only patterns of near counts are matched with each other, each count being an item too.
    order = np.argsort(patterns.counts * by_count, kind="stable").astype(np.uint32)
    counts = patterns.counts[order] * by_count
    bounds = np.unique(np.searchsorted(counts, counts[::_MATCHED_TOGETHER]))
    for rows in np.split(order, bounds)[1:]:
        own, is_unsure = patterns.take(rows), rows >= first
        if not is_unsure.any():
            continue
        marks = np.unique(own.counts * by_count, return_inverse=True)[1] + item_count
        items = np.insert(own.items, own.offsets[1:], marks)
        marked = Patterns(own.offsets + np.arange(own.size + 1), items, own.counts)
        pairs = Bags(marked.offsets.astype(np.uint32), items).pairs()
        asked = marked.take(np.flatnonzero(is_unsure).astype(np.uint32))
        is_kept[rows[is_unsure]] = count_holders(asked, pairs, int(marks.max()) + 1) == 1
    return patterns.take(np.flatnonzero(is_kept).astype(np.uint32))


def _read_records(records: Records) -> Patterns:
    """For records with no optional items. The items of a pattern are in the search's order."""
    offsets, counts = np.zeros(records.runs + 1, np.int64), np.zeros(records.runs, np.int64)
    _read(records.numbers, Patterns(offsets, np.zeros(0, np.uint32), counts))
    patterns = Patterns(offsets, memory.empty(offsets[-1], np.uint32), counts)
    _read(records.numbers, patterns)
    return patterns


def as_records(patterns: Patterns) -> Records:
    heads = np.column_stack([patterns.counts, 0 * patterns.counts, np.diff(patterns.offsets)])
    places = np.repeat(patterns.offsets[:-1], 3)
    return Records(np.insert(patterns.items.astype(np.int32), places, heads.ravel()), patterns.size)


@kernel
def _weigh(baskets: Bags, weights: Array) -> None:
    for basket in range(len(baskets.starts) - 1):
        start, end = np.int64(baskets.starts[basket]), np.int64(baskets.starts[basket + 1])
        while end > start and baskets.members[end - 1] >= len(weights):
            end -= 1
        for at in range(start, end):
            rank = baskets.members[np.uint64(at)]
            weights[rank, 0] += 1
            weights[rank, 1] += at - start + 1
            weights[rank, 2] += end - start


@kernel
def _list_takers(baskets: Bags, places: Array, takers: Array, taken: Array) -> int:
    size = 0
    for basket in range(len(baskets.starts) - 1):
        last = -1
        for at in range(baskets.starts[basket], baskets.starts[basket + 1]):
            rank = baskets.members[at]
            place = places[rank] if rank < len(places) else -1
            takers[np.uint64(size)], taken[np.uint64(size)] = place, basket
            size += (place >= 0) & (place != last)
            last = place
    return size


@kernel
def _copy(baskets: Bags, rows: Array, width: int, out: Bags) -> int:
    out.starts[0] = end = 0
    for row in range(len(rows)):
        if row + 2 * _AHEAD < len(rows):
            prefetch(baskets.starts, rows[row + 2 * _AHEAD])
            prefetch(baskets.members, baskets.starts[rows[row + _AHEAD]])
        at, stop = np.uint64(baskets.starts[rows[row]]), baskets.starts[rows[row] + 1]
        while at < stop and baskets.members[at] < width:
            out.members[np.uint64(end)] = baskets.members[at]
            at, end = at + np.uint64(1), end + 1
        out.starts[row + 1] = end
    return end


@kernel
def _rename(records: Array, ranks: Array) -> None:
    read = 0
    while read < len(records):
        end = read + 3 + records[read + 2]
        for at in range(read + 3, end):
            records[at] = ranks[records[at]] if records[at] >= 0 else ~ranks[~records[at]]
        read = end


@kernel
def _read(records: Array, out: Patterns) -> None:
    """Writes the items only if there is room for them."""
    read = 0
    for row in range(len(out.counts)):
        start, shared, added = out.offsets[row], records[read + 1], records[read + 2]
        out.counts[row], out.offsets[row + 1] = records[read], start + shared + added
        for at in range(shared + added if len(out.items) else 0):
            out.items[start + at] = (
                out.items[out.offsets[row - 1] + at]
                if at < shared
                else np.uint32(records[read + 3 + at - shared])
            )
        read += 3 + added
