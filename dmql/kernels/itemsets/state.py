"""What the itemset search looks for, and where a thread stands in it."""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array

SPARE_WORDS = 1 << 17
"""A projection no larger than this may include the rarer tail items."""


class Goal(NamedTuple):
    """The arrays are by item."""

    kind: int
    min_length: int
    max_length: int
    thresholds: Array  # A pattern must reach the least of its items' counts.
    floor: int  # The least of all thresholds.
    tags: Array  # A pattern's items must cover all of `required_tags` between them.
    required_tags: int
    priorities: Array  # Trying tagged and lenient items first lets the rest be pruned.
    selective: bool  # Whether tags or thresholds differ between items.
    ancestor_starts: Array
    ancestors: Array  # No pattern holds an item with one of these.


_NODE = memory.whole_numbers("item", "count", "bits", "order")
"""An item that may extend a pattern, and where the bitset of baskets that hold both starts."""
_LEVEL = memory.whole_numbers(
    *("length", "optional", "missing_tags", "threshold"),  # A pattern,
    *("begin", "first", "cursor", "stop", "end"),  # its nodes, visited from `first` to `stop`,
    "free_bits",  # and the end of their bitsets.
)
_STATE = memory.whole_numbers(
    *("depth", "next_unit", "unit", "words", "tail_nodes", "lacks_nodes", "tallied"),
    *("effort", "epoch"),
    *("written", "shared", "patterns", "cells", "runs", "longest"),  # About the records so far.
)


class Stack(NamedTuple):
    """The search keeps nothing elsewhere, so it can pause between any two nodes."""

    state: Array
    levels: Array
    nodes: Array
    bits: Array
    path: Array
    tallies: Array
    sightings: Array


def new_stack(item_count: int, words: int) -> Stack:
    state = np.zeros(1, _STATE)
    state["depth"] = -1
    return Stack(
        state=state,
        levels=memory.empty(item_count + 2, _LEVEL),
        nodes=memory.empty(4 * item_count, _NODE),
        bits=memory.empty(4 * words + SPARE_WORDS, np.uint64),
        path=memory.empty(item_count, np.int32),
        tallies=np.zeros(item_count, np.uint32),
        sightings=np.zeros(item_count, np.int64),
    )


def with_more_room(stack: Stack) -> Stack:
    top = stack.levels[stack.state["depth"][0]]
    nodes = memory.doubled(stack.nodes, top["end"])
    return stack._replace(nodes=nodes, bits=memory.doubled(stack.bits, top["free_bits"]))
