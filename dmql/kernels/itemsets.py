"""Mines itemsets on all threads, and writes the search's records out as patterns."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel
from dmql.kernels.layout import Layout
from dmql.kernels.machine import lowest_bit
from dmql.kernels.patterns import Allowance, Patterns, TooManyPatternsError
from dmql.kernels.projection import new_projection, words_needed
from dmql.kernels.search import FINISHED, MOST_OPTIONAL, NEEDS_ROOM, search
from dmql.kernels.search_state import ALL, Goal, least, new_stack, with_more_room
from dmql.kernels.workers import check_stop, parallel_map, thread_count

_RECORD_ROOM = 1 << 18
_BATCHES_PER_THREAD = 24
_FEW_PAIRS = 500
_FIXED = 1 << MOST_OPTIONAL


class _Records(NamedTuple):
    records: Array
    patterns: int
    cells: int


def mine_itemsets(
    layout: Layout, counts: Array, goal: Goal, names: Array, allowance: Allowance
) -> Patterns:
    """The patterns in no particular order, with each item's rank replaced by its entry in `names`.

    `counts`, by rank, is at least the number of baskets that hold each item.
    """
    threads = thread_count() if counts.sum() > _FEW_PAIRS else 1
    # Rare items go first: where there are too many patterns, theirs show it soonest.
    units = np.flatnonzero(counts >= goal.floor)[::-1]
    stride = min(len(units), threads * _BATCHES_PER_THREAD if threads > 1 else 1)
    batches = iter([units[first::stride].copy() for first in range(stride)])
    words = words_needed(layout, counts)
    by_thread = parallel_map(
        lambda _: list(_search_batches(layout, goal, words, batches, allowance)), range(threads)
    )
    return _write_out([records for found in by_thread for records in found], goal, names)


def _search_batches(
    layout: Layout, goal: Goal, words: int, batches: Iterator[Array], allowance: Allowance
) -> Iterator[_Records]:
    item_count = len(goal.tags)
    projection, stack = new_projection(layout, item_count), new_stack(item_count, words)
    records = memory.empty(_RECORD_ROOM + item_count, np.int32)
    state = stack.state[0]
    # Every subset of a frequent itemset is one too, so a long one proves that there are too many.
    has_all_subsets = goal.kind == ALL and goal.min_length == 1 and not goal.selective
    too_long = (allowance.patterns + 1).bit_length()
    for units in batches:
        state["next_unit"], status = 0, -1
        while status != FINISHED:
            check_stop()
            status = search(layout, goal, projection, stack, units, records)
            if status == NEEDS_ROOM:
                stack = with_more_room(stack)
            if patterns := int(state["patterns"]):
                if has_all_subsets and state["longest"] >= too_long:
                    raise TooManyPatternsError
                allowance.spend(patterns, int(state["cells"]))
                yield _Records(records[: state["written"]].copy(), patterns, int(state["cells"]))
                state["written"] = state["shared"] = state["patterns"] = state["cells"] = 0


def _write_out(found: list[_Records], goal: Goal, names: Array) -> Patterns:
    rows = np.cumsum([0] + [part.patterns for part in found])
    cells = np.cumsum([0] + [part.cells for part in found])
    offsets, counts = memory.empty(rows[-1] + 1, np.int64), memory.empty(rows[-1], np.int64)
    offsets[0] = 0
    patterns = Patterns(offsets, memory.empty(cells[-1], np.uint32), counts)

    def expand(index: int) -> None:
        scratch = memory.empty((len(names) + 1, 4), np.int64)
        lengths = (goal.min_length, goal.max_length)
        _expand(found[index].records, names, lengths, scratch, patterns, rows[index], cells[index])

    parallel_map(expand, range(len(found)))
    return patterns


@kernel
def _expand(
    records: Array,
    names: Array,
    lengths: tuple[int, int],
    scratch: Array,
    out: Patterns,
    row: int,
    cell: int,
) -> None:
    """Writes each family's patterns, from the given row and cell on."""
    # The current path by name: each entry's name, place on the path, and the bit that selects it.
    name, place, selector = 0, 1, 2
    read = length = 0
    while read < len(records):
        count, shared, added = records[read], records[read + 1], records[read + 2]
        read += 3
        kept = optional = 0
        for at in range(length):
            for column in range(3):
                scratch[kept, column] = scratch[at, column]
            stays = scratch[at, place] < shared
            optional += stays & (scratch[at, selector] != _FIXED)
            kept += stays
        length = shared + added
        for position in range(shared, length):
            item = records[read]
            read += 1
            item_name = np.int64(names[item if item >= 0 else ~item])
            at = position
            while at and scratch[at - 1, name] > item_name:
                for column in range(3):
                    scratch[at, column] = scratch[at - 1, column]
                at -= 1
            scratch[at, name], scratch[at, place] = item_name, position
            scratch[at, selector] = _FIXED if item >= 0 else 1 << optional
            optional += item < 0

        fixed = length - optional
        for size in range(fixed, least(length, lengths[1]) + 1):
            choice = (1 << (size - fixed)) - 1
            while size >= lengths[0] and choice < 1 << optional:
                end, at = cell + size, 0
                while cell < end:
                    out.items[np.uint64(cell)] = scratch[np.uint64(at), name]
                    cell += (scratch[np.uint64(at), selector] & (choice | _FIXED)) != 0
                    at += 1
                out.counts[row] = count
                row += 1
                out.offsets[row] = cell
                if not choice:
                    break
                # The next number with as many bits (Gosper).
                carried = choice + (choice & -choice)
                choice = carried | (choice ^ carried) >> (lowest_bit(choice) + 2)
