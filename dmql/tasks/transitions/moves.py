"""The moves from each element of a sequence to the next."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dmql.kernels.timeline import Timeline
from dmql.kernels.workers import check_stop
from dmql.planner.arrays import Array
from dmql.planner.elements import is_plain, owners

_MOVES_PER_BATCH = 1 << 22


class Moves(NamedTuple):
    sources: Array
    targets: Array
    sequences: Array


def moves_of(timeline: Timeline, outside: int, *, entries: bool, exits: bool) -> Iterator[Moves]:
    """In batches. Each item of an element moves to each of the next.

    `outside` is the state from which sequences enter, and to which they exit.
    """
    items, firsts = timeline.items, timeline.firsts
    sequences = np.repeat(np.arange(timeline.size, dtype=np.uint32), np.diff(timeline.starts))
    opens = np.ones(len(sequences) + 1, np.bool_)
    opens[1:-1] = sequences[1:] != sequences[:-1]
    element_of: Array | slice = slice(None) if is_plain(timeline) else owners(firsts)
    sequence_of, is_last = sequences[element_of], opens[1:][element_of]
    if entries:
        own = opens[:-1][element_of]
        yield Moves(np.full(own.sum(), outside, np.uint32), items[own], sequence_of[own])
    if exits:
        yield Moves(
            items[is_last], np.full(is_last.sum(), outside, np.uint32), sequence_of[is_last]
        )
    if isinstance(element_of, slice):
        goes_on = ~is_last[:-1]
        yield Moves(items[:-1][goes_on], items[1:][goes_on], sequence_of[:-1][goes_on])
        return
    places = np.flatnonzero(~is_last)
    nexts = element_of[places] + 1
    sizes = np.diff(firsts)[nexts].astype(np.int64)
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _MOVES_PER_BATCH)) + 1
    for start, stop in pairwise([0, *cuts, len(places)]):
        check_stop()
        fans = sizes[start:stop]
        sources = np.repeat(places[start:stop], fans)
        skips = np.repeat(firsts[nexts[start:stop]] - (np.cumsum(fans) - fans), fans)
        yield Moves(items[sources], items[np.arange(len(sources)) + skips], sequence_of[sources])
