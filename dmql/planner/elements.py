"""Looks at the elements of a timeline, each of which holds the items of one time."""

import numpy as np
import pyarrow.compute as pc

from dmql.kernels.timeline import Timeline
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import inverse
from dmql.planner.vocabulary import Vocabulary


def ascending_codes(vocabulary: Vocabulary) -> tuple[Array, Array]:
    """The codes in the order of their items, and each code's place in that order."""
    order = arrays.to_numpy(pc.sort_indices(vocabulary.items))
    return order, inverse(order)


def is_plain(timeline: Timeline) -> bool:
    """Whether every element is one item."""
    return len(timeline.items) == len(timeline.times)


def owners(starts: Array) -> Array:
    """For each member of some runs, its run."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def renumbered(timeline: Timeline, numbers: Array) -> Timeline:
    """With other numbers for the items, which then ascend within an element and do not repeat."""
    items = numbers[timeline.items]
    if is_plain(timeline):
        return timeline._replace(items=items)
    keys = np.sort(owners(timeline.firsts) << 32 | items)
    return timeline._replace(items=keys.astype(np.uint32)).keeping(np.diff(keys, prepend=-1) > 0)


def holding(timeline: Timeline, flags: Array) -> Array:
    """The elements that hold a flagged item."""
    is_flagged = flags[timeline.items]
    if not is_plain(timeline):
        is_flagged = np.logical_or.reduceat(is_flagged, timeline.firsts[:-1])
    return np.flatnonzero(is_flagged)
