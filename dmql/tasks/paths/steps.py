"""What the statements about clicks share: reading them, and finding the steps that hold an item."""

import numpy as np
import pyarrow.compute as pc

from dmql.errors import Error
from dmql.kernels.timeline import Timeline
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.context import counted
from dmql.planner.encoding import inverse
from dmql.planner.events import EventData
from dmql.planner.vocabulary import Vocabulary


def require_one_attribute(data: EventData, subject: str) -> None:
    if others := data.vocabulary.attributes[1:]:
        hint = "Name one after RELATED TO, with AT and a level if it has a hierarchy."
        raise Error(
            f"{subject} follow one attribute, at one level.", others[0].expression.span, hint
        )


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


def tie_notices(timeline: Timeline, treatment: str) -> list[str]:
    """Logs round their times, which hides the order of quick clicks."""
    if is_plain(timeline):
        return []
    shared = counted(int(np.count_nonzero(np.diff(timeline.firsts) > 1)), "time")
    return [
        f"Several items share a time ({shared}), and {treatment}. "
        "To order them, add a tie-break to SEQUENCE BY."
    ]
