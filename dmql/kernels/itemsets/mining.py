"""Mines itemsets on all threads."""

from collections.abc import Iterator
from itertools import chain
from operator import itemgetter

import numpy as np

from dmql.kernels import memory
from dmql.kernels.itemsets.families import Records
from dmql.kernels.itemsets.projection import new_projection, words_needed
from dmql.kernels.itemsets.search import FINISHED, NEEDS_ROOM, search
from dmql.kernels.itemsets.state import Goal, new_stack, with_more_room
from dmql.kernels.jit import Array
from dmql.kernels.layout import Layout
from dmql.kernels.patterns import ALL, Allowance, TooManyPatternsError
from dmql.kernels.workers import Units, check_stop, parallel_map, thread_count

_RECORD_ROOM = 1 << 18
_BATCHES_PER_THREAD = 32
_FEW_PAIRS = 500


def mine_itemsets(
    layout: Layout, counts: Array, goal: Goal, allowance: Allowance, ranks: range
) -> list[Records]:
    """The records of the units with these ranks, in an order that does not depend on the threads.

    `counts`, by rank, is at least the number of baskets that hold each item.
    """
    threads = thread_count() if counts.sum() > _FEW_PAIRS else 1
    # Rare items go first: where there are too many patterns, theirs show it soonest.
    units = ranks.start + np.flatnonzero(counts[ranks.start : ranks.stop] >= goal.floor)[::-1]
    if not len(units):
        return []
    pairs = np.cumsum(counts[units])
    shares = pairs * (threads * _BATCHES_PER_THREAD if threads > 1 else 0) // pairs[-1]
    batches = Units(list(enumerate(np.split(units, np.flatnonzero(np.diff(shares)) + 1))))
    words = words_needed(layout, counts)
    by_thread = parallel_map(
        lambda _: list(_search_batches(layout, goal, words, batches, allowance)), range(threads)
    )
    return [records for _, records in sorted(chain(*by_thread), key=itemgetter(0))]


def _search_batches(
    layout: Layout,
    goal: Goal,
    words: int,
    batches: Iterator[tuple[int, Array]],
    allowance: Allowance,
) -> Iterator[tuple[int, Records]]:
    item_count = len(goal.tags)
    projection, stack = new_projection(layout, item_count), new_stack(item_count, words)
    records = memory.empty(_RECORD_ROOM + item_count, np.int32)
    state = stack.state[0]
    # Every subset of a frequent itemset is one too, so a long one proves that there are too many.
    # Each required tag fixes at most one of its items.
    has_all_subsets = (
        goal.kind == ALL and goal.min_length == 1 and (goal.thresholds == goal.floor).all()
    )
    too_long = (allowance.patterns + 1).bit_length() + goal.required_tags.bit_count()
    for batch, units in batches:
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
                yield batch, Records(records[: state["written"]].copy(), int(state["runs"]))
                state["written"] = state["shared"] = 0
                state["patterns"] = state["cells"] = state["runs"] = 0
