"""Runs the searches on all threads. A unit of work is the patterns with one first item."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from threading import Lock
from typing import Any

import numpy as np

from dmql.kernels.contrasts.criteria import Criteria
from dmql.kernels.jit import Array
from dmql.kernels.patterns import ALL, Allowance, Patterns, no_patterns
from dmql.kernels.sequences import timed, untimed
from dmql.kernels.sequences.course import JOINS, Course, Limits
from dmql.kernels.sequences.streams import Root
from dmql.kernels.sequences.trail import FINISHED, NEEDS_ROOM, UNWANTED, Goal, Trail
from dmql.kernels.sequences.trie import Guide, Trie
from dmql.kernels.workers import Units, check_stop, parallel_map, thread_count

_BATCHES_PER_THREAD = 32


def mine_untimed(course: Course, root: Root, goal: Goal, allowance: Allowance) -> Trie:
    longest = min(course.longest(), goal.max_length)
    counts = root.nodes["count"]
    return _gather(
        partial(untimed.search, course, root, goal),
        lambda: (Trail.new(longest, 0), untimed.Stack.new(course, root, longest)),
        counts * (counts >= goal.least_count),
        allowance,
    )


def mine_timed(
    course: Course,
    index: timed.Index,
    goal: Goal,
    allowance: Allowance,
    criteria: Criteria | None = None,
) -> Trie:
    longest = min(course.longest(), goal.max_length)
    criteria = criteria or _frequent(goal.least_count, longest)
    sizes = np.diff(index.starts)
    return _gather(
        partial(timed.search, course, index, goal, criteria, Guide.of(no_patterns())[0]),
        lambda: (Trail.new(longest, 0), timed.Stack.new(course, longest)),
        sizes * (sizes >= goal.least_count),
        allowance,
    )


def find_holders(
    course: Course, limits: Limits, guide: Guide, take: Callable[[Array, Array], None]
) -> None:
    """Calls `take`, from any thread, with nodes of the guide and a sequence that holds each."""
    index, longest, nothing = (
        timed.Index.of(course, limits),
        course.longest(),
        np.zeros(0, np.int64),
    )
    goal = Goal(ALL, 1, 1, longest, np.zeros(0, np.bool_), nothing, nothing)
    _run(
        partial(timed.search, course, index, goal, _frequent(1, 0), guide),
        lambda: (Trail.new(longest, len(course.starts)), timed.Stack.new(course, longest)),
        np.diff(index.starts)[guide.steps[: guide.children[1]]],
        lambda _, records: take(records["step"], records["count"]),
    )


def all_holders(patterns: Patterns, course: Course, limits: Limits) -> tuple[Array, Array]:
    """The rows of patterns, which may repeat, each with a sequence that holds it."""
    guide, nodes = Guide.of(patterns)
    found = [np.zeros((2, 0), np.int64)]
    find_holders(course, limits, guide, lambda own, holders: found.append(np.array([own, holders])))
    held, holders = np.hstack(found)
    order = np.argsort(nodes, kind="stable")
    firsts = np.searchsorted(nodes[order], np.arange(len(guide.steps) + 1))
    sizes = np.diff(firsts)[held]
    places = np.arange(sizes.sum()) + np.repeat(firsts[held] - np.cumsum(sizes) + sizes, sizes)
    return order[places], np.repeat(holders, sizes)


def count_holders(course: Course, limits: Limits, guide: Guide) -> Array:
    """By node of the guide, how many sequences hold it, if it is wanted."""
    counts, lock = np.zeros(len(guide.steps), np.int64), Lock()

    def add(nodes: Array, _: Array) -> None:
        with lock:
            np.add.at(counts, nodes, 1)

    find_holders(course, limits, guide, add)
    return counts


def compare(
    parts: Patterns, wholes: Patterns, take: Callable[[Array, Array], None], *, is_contiguous: bool
) -> None:
    """Calls `take` with rows of distinct `parts`, and for each a longer whole that contains it."""
    if not parts.size or not wholes.size:
        return
    firsts = np.flatnonzero(np.append(wholes.items < JOINS, True)).astype(np.uint32)
    starts = np.searchsorted(firsts, wholes.offsets).astype(np.uint32)
    items = wholes.items & np.uint32(JOINS - 1)
    item_count = int(max(items.max(), (parts.items & np.uint32(JOINS - 1)).max())) + 1
    course = Course(starts, firsts, items, item_count, len(firsts) > len(items))
    guide, nodes = Guide.of(parts)
    rows, lengths = (
        np.zeros(len(guide.steps), np.int64),
        [np.diff(own.offsets) for own in (parts, wholes)],
    )
    rows[nodes] = np.arange(parts.size)

    def take_longer(found: Array, holders: Array) -> None:
        is_longer = lengths[0][rows[found]] < lengths[1][holders]
        take(rows[found[is_longer]], holders[is_longer])

    find_holders(
        course, Limits.none(starts)._replace(is_contiguous=is_contiguous), guide, take_longer
    )


def _frequent(count: int, longest: int) -> Criteria:
    no_bars = np.zeros(longest + 2)
    return Criteria(2**31, 0, count, -(2**62), (0, 1), no_bars, no_bars, is_minimal=False)


def _gather(
    step: Callable[..., int], new: Callable[[], Any], weights: Array, allowance: Allowance
) -> Trie:
    found: dict[int, list[Array]] = {}

    def keep(batch: int, records: Array) -> None:
        lengths = records["length"][records["other"] != UNWANTED]
        allowance.spend(len(lengths), int(lengths.sum()))
        found.setdefault(batch, []).append(records.view(np.uint8).copy().view(records.dtype))

    _run(step, new, weights, keep)
    return Trie.of([records for batch in sorted(found) for records in found[batch]])


def _run(
    step: Callable[..., int],
    new: Callable[[], Any],
    weights: Array,
    take: Callable[[int, Array], None],
) -> None:
    """`take` gets a batch's first unit and some of its records, which it must not keep."""
    batches = _batches(weights)

    def work(_: int) -> None:
        trail = None
        for first, end in batches:
            if trail is None:
                trail, stack = new()
            state, status = trail.state[0], -1
            state["unit"], state["last_unit"] = first, end
            while status != FINISHED:
                check_stop()
                status = step(trail, stack)
                if status == NEEDS_ROOM:
                    stack = stack.with_more_room(state["depth"])
                if state["written"]:
                    take(first, trail.out[: state["written"]])
                state["written"] = state["effort"] = 0

    parallel_map(work, range(thread_count()))


def _batches(weights: Array) -> Iterator[tuple[int, int]]:
    """Runs of units, with the heaviest units first."""
    sums = np.cumsum(weights)
    if not len(sums) or not sums[-1]:
        return iter(())
    size = max(int(sums[-1]) // (_BATCHES_PER_THREAD * thread_count()), 64)
    is_cut = (np.diff(sums // size) > 0) | (weights[1:] >= size)
    bounds = [0, *(np.flatnonzero(is_cut) + 1).tolist(), len(weights)]
    return Units(sorted(pairwise(bounds), key=lambda run: -weights[run[0] : run[1]].max()))
