"""Writes the search's records out as patterns, each straight into its place in the result.

A family's patterns of one length are a *run*. They share their count, so only the runs are sorted.
Runs that tie keep the order of the search, which depends on nothing but the items' frequencies.
"""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.itemsets.search import MOST_OPTIONAL
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.machine import least, lowest_bit, prefetch
from dmql.kernels.patterns import Patterns
from dmql.kernels.sorting import order_by, sort_keys
from dmql.kernels.workers import parallel_map, slices

FEW_TIES = 32
"""So many patterns of one count and length are put in the order of their items."""

_FIXED = 1 << MOST_OPTIONAL
_PIECE = 1 << 16
_AHEAD = 16
_RUN = np.dtype([("count", np.int32), ("length", np.int32), ("size", np.int32)])


class Records(NamedTuple):
    numbers: Array
    runs: int


def write_out(
    found: list[Records], names: Array, lengths: tuple[int, int], *, shorter_first: bool
) -> Patterns:
    """By falling count and then rising length, or with the length before the count."""
    firsts = np.cumsum([0] + [part.runs for part in found])
    runs, keys = memory.empty(firsts[-1], _RUN), memory.empty(firsts[-1], np.uint64)
    shifts = (0, 31) if shorter_first else (len(names).bit_length(), 0)

    def list_runs(index: int) -> None:
        optional = memory.zeros(len(names) + 1, np.int64)
        own = slice(firsts[index], firsts[index + 1])
        _list_runs(found[index].numbers, lengths, shifts, optional, runs[own], keys[own])

    parallel_map(list_runs, range(len(found)))
    order = sort_keys(keys)
    starts = keys.view(np.int64)
    patterns = _allot(runs, order, starts)

    def expand(index: int) -> None:
        path = memory.empty(len(names) + 1, np.int64)
        own = starts[firsts[index] : firsts[index + 1]]
        _expand(found[index].numbers, names, lengths, path, own, patterns.items)

    parallel_map(expand, range(len(found)))
    return _with_few_ties_ordered(patterns)


def in_order(patterns: Patterns, *, shorter_first: bool) -> Patterns:
    """As `write_out` has them, but with all ties in the order of their items."""
    if not patterns.size:
        return patterns
    keys = [np.diff(patterns.offsets), -patterns.counts][:: 1 if shorter_first else -1]
    return with_all_ties_ordered(_with_few_ties_ordered(patterns.take(order_by(keys))))


def with_all_ties_ordered(patterns: Patterns) -> Patterns:
    """Sorts, in place, the large groups of ties that `write_out` leaves in the search's order."""
    lengths = np.diff(patterns.offsets)
    firsts = np.flatnonzero(np.diff(lengths, prepend=-1) | np.diff(patterns.counts, prepend=-1))
    sizes = np.diff(firsts, append=patterns.size)
    firsts, sizes = firsts[sizes > FEW_TIES], sizes[sizes > FEW_TIES]

    def sort_length(length: int) -> None:
        own = lengths[firsts] == length
        groups = np.repeat(np.flatnonzero(own), sizes[own])
        skipped = patterns.offsets[firsts] - length * (np.cumsum(sizes * own) - sizes)
        cells = skipped[groups] + length * np.arange(len(groups))
        columns = [patterns.items[cells + at] for at in range(length)]
        order = order_by([groups, *columns])
        for at, column in enumerate(columns):
            patterns.items[cells + at] = column[order]

    parallel_map(sort_length, sorted(set(lengths[firsts].tolist())))
    return patterns


def _with_few_ties_ordered(patterns: Patterns) -> Patterns:
    pieces = slices(patterns.size, _PIECE)
    parallel_map(lambda rows: _order_few_ties(patterns, rows.start, rows.stop), pieces)
    return patterns


def _allot(runs: Array, order: Array, starts: Array) -> Patterns:
    """The patterns with their items still to be written, and in `starts` each run's first cell."""
    pieces = slices(len(order), _PIECE)
    sizes = parallel_map(lambda piece: _measure(runs, order[piece]), pieces)
    rows, cells = np.cumsum([(0, 0), *sizes], axis=0).T
    offsets, counts = memory.empty(rows[-1] + 1, np.int64), memory.empty(rows[-1], np.int64)
    offsets[0] = 0
    patterns = Patterns(offsets, memory.empty(cells[-1], np.uint32), counts)
    parallel_map(
        lambda i: _place(runs, order[pieces[i]], rows[i], cells[i], patterns, starts),
        range(len(pieces)),
    )
    return patterns


@kernel
def _list_runs(
    records: Array,
    lengths: tuple[int, int],
    shifts: tuple[int, int],
    optional: Array,
    runs: Array,
    keys: Array,
) -> None:
    """`optional` counts the optional items before each place on the path."""
    read = written = 0
    while read < len(records):
        count, shared, length = (
            records[read],
            records[read + 1],
            records[read + 1] + records[read + 2],
        )
        read += 3
        for position in range(shared, length):
            optional[position + 1] = optional[position] + (records[read] < 0)
            read += 1
        fixed, ways = length - optional[length], 1
        for size in range(fixed, least(length, lengths[1]) + 1):
            if size >= lengths[0]:
                run = runs[written]
                run["count"], run["length"], run["size"] = count, size, ways
                keys[written] = (0x7FFFFFFF - count) << shifts[0] | size << shifts[1]
                written += 1
            ways = ways * (length - size) // (size - fixed + 1) if size < length else 0


@kernel
def _measure(runs: Array, order: Array) -> tuple[int, int]:
    rows = cells = 0
    for at in range(len(order)):
        if at + 2 * _AHEAD < len(order):
            prefetch(runs, order[at + 2 * _AHEAD])
        run = runs[order[at]]
        rows += run["size"]
        cells += run["size"] * run["length"]
    return rows, cells


@kernel
def _place(runs: Array, order: Array, row: int, cell: int, out: Patterns, starts: Array) -> None:
    for at in range(len(order)):
        if at + _AHEAD < len(order):
            prefetch(runs, order[at + _AHEAD])
            prefetch(starts, order[at + _AHEAD])
        run = runs[order[at]]
        starts[order[at]] = cell
        for _ in range(run["size"]):
            out.counts[np.uint64(row)] = run["count"]
            row += 1
            cell += run["length"]
            out.offsets[np.uint64(row)] = cell


@kernel
def _expand(
    records: Array,
    names: Array,
    lengths: tuple[int, int],
    path: Array,
    starts: Array,
    items: Array,
) -> None:
    """`path` stays sorted. An entry packs a name, its depth, and the bit that selects it."""
    read = length = run = 0
    while read < len(records):
        shared, added = records[read + 1], records[read + 2]
        read += 3
        kept = optional = 0
        for at in range(length):
            path[np.uint64(kept)] = entry = path[np.uint64(at)]
            stays = entry & 0xFFFFFFFF < shared << 4
            optional += stays & (entry & 15 != MOST_OPTIONAL)
            kept += stays
        length = shared + added
        for depth in range(shared, length):
            item = records[read]
            read += 1
            entry = names[np.uint64(item if item >= 0 else ~item)] << 32 | depth << 4
            entry |= MOST_OPTIONAL if item >= 0 else optional
            optional += item < 0
            # An insertion with no branch to mispredict.
            for at in range(depth):
                other = path[np.uint64(at)]
                path[np.uint64(at)], entry = least(other, entry), -least(-other, -entry)
            path[np.uint64(depth)] = entry

        fixed = length - optional
        for size in range(-least(-fixed, -lengths[0]), least(length, lengths[1]) + 1):
            if run + _AHEAD < len(starts):
                prefetch(items, starts[run + _AHEAD])
                prefetch(items, starts[run + _AHEAD] + 16)
            choice, cell = (1 << (size - fixed)) - 1, starts[run]
            run += 1
            while choice < 1 << optional:
                prefetch(items, cell + 128)
                end, at = cell + size, 0
                while cell < end:
                    entry = path[np.uint64(at)]
                    items[np.uint64(cell)] = entry >> 32
                    cell += (choice | _FIXED) >> (entry & 15) & 1
                    at += 1
                if not choice:
                    break
                # The next number with as many bits (Gosper).
                carried = choice + (choice & -choice)
                choice = carried | (choice ^ carried) >> (lowest_bit(choice) + 2)


@inner
def _ties(patterns: Patterns, row: int, other: int) -> bool:
    """Whether there is such another row, with the same count and length."""
    offsets, counts = patterns.offsets, patterns.counts
    if not 0 <= other < len(counts) or counts[row] != counts[other]:
        return False
    return bool(offsets[row + 1] - offsets[row] == offsets[other + 1] - offsets[other])


@kernel
def _order_few_ties(patterns: Patterns, first: int, stop: int) -> None:
    """Sorts, by insertion, each small group of ties that starts in these rows."""
    items, end = patterns.items, first
    while end < stop:
        begin, end = end, end + 1
        while end < stop and _ties(patterns, begin, end + 8 * FEW_TIES):
            end += 8 * FEW_TIES
        while _ties(patterns, begin, end) and (end < stop or end - begin <= FEW_TIES):
            end += 1
        if end - begin > FEW_TIES or _ties(patterns, begin, begin - 1):
            continue
        length = patterns.offsets[begin + 1] - patterns.offsets[begin]
        for row in range(begin + 1, end):
            for later in range(patterns.offsets[row], patterns.offsets[begin], -length):
                at = later
                while items[at] == items[at - length]:
                    at += 1
                if items[at] > items[at - length]:
                    break
                for cell in range(at, later + length):
                    items[cell], items[cell - length] = items[cell - length], items[cell]
