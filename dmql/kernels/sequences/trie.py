"""Patterns as a tree of their prefixes: the one that a search finds, and one that guides it."""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel, signed
from dmql.kernels.patterns import Patterns
from dmql.kernels.sequences.course import JOINS
from dmql.kernels.sequences.trail import RECORD, UNWANTED
from dmql.kernels.sorting import order_by

_MISSING = -2


class Trie(NamedTuple):
    """Nodes come depth first, with lower steps before higher."""

    nodes: Array
    parents: Array

    @staticmethod
    def of(records: list[Array]) -> "Trie":
        nodes = memory.joined([np.zeros(0, RECORD), *records])
        parents = memory.empty(len(nodes), np.int32)
        if len(nodes):
            _link(nodes, np.full(int(nodes["length"].max()) + 1, -1), parents)
        return Trie(nodes, parents)

    def wanted(self) -> Array:
        return np.flatnonzero(self.nodes["other"] != UNWANTED).astype(np.uint32)

    def item_count(self) -> int:
        return int((self.nodes["step"] & np.uint32(JOINS - 1)).max(initial=0)) + 1

    def best_first(self, rows: Array) -> Array:
        """By falling count, and then by rising length."""
        return rows[order_by([~self.nodes["count"][rows], self.nodes["length"][rows]])]

    def patterns(self, rows: Array) -> Patterns:
        offsets, counts = np.zeros(len(rows) + 1, np.int64), self.nodes["count"][rows]
        np.cumsum(self.nodes["length"][rows], out=offsets[1:])
        steps = memory.empty(offsets[-1], np.uint32)
        if len(rows):
            _write(self, rows.astype(np.uint32, copy=False), offsets, steps)
        return Patterns(offsets, steps, counts.astype(np.int64))

    def rests(self) -> Array:
        """Each node's pattern without its first element, or -1 if no node has that."""
        steps, lengths = self.nodes["step"], self.nodes["length"]
        keys = (self.parents + np.int64(1)) << 32 | steps
        order, rests = np.argsort(keys), np.full(len(keys), -1)
        keys, by_length = keys[order], np.argsort(lengths, kind="stable")
        for rows in np.split(by_length, np.flatnonzero(np.diff(lengths[by_length])) + 1)[1:]:
            above = rests[self.parents[rows]]
            has_rest = (above != -1) | (steps[rows] < JOINS)
            rows, wanted = rows[has_rest], ((above + 1) << 32 | steps[rows])[has_rest]
            places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            rests[rows] = np.where(keys[places] == wanted, order[places], _MISSING)
        return rests.clip(min=-1)


def unite(left: Array, right: Array) -> tuple[Array, Array, Array]:
    """The nodes of either of two tries, with no counts, and the places of each one's among them."""
    places = [np.zeros(len(own), np.int64) for own in (left, right)]
    nodes = np.zeros(_interleave(left, right, *places), RECORD)
    for own, where in zip((left, right), places, strict=True):
        nodes[where] = own
    nodes["count"] = 0
    return nodes, places[0], places[1]


class Guide(NamedTuple):
    """Nodes come by length."""

    steps: Array
    children: Array  # Those of node n are from children[n + 1], and the first steps from zero.
    is_wanted: Array

    @staticmethod
    def of(patterns: Patterns) -> tuple["Guide", Array]:
        """And each pattern's node."""
        offsets, lengths = patterns.offsets, np.diff(patterns.offsets)
        nodes, rows = np.full(patterns.size, -1), np.arange(patterns.size)
        levels, size = [np.zeros(0, np.int64)], 0
        for depth in range(patterns.longest()):
            rows = rows[lengths[rows] > depth]
            keys = (nodes[rows] + 1) << 32 | patterns.items[offsets[rows] + depth]
            distinct, places = np.unique(keys, return_inverse=True)
            nodes[rows], size = size + places, size + len(distinct)
            levels.append(distinct)
        keys, is_wanted = np.concatenate(levels), np.zeros(size, np.bool_)
        is_wanted[nodes] = True
        return Guide(
            keys.astype(np.uint32), np.searchsorted(keys >> 32, np.arange(size + 2)), is_wanted
        ), nodes


@kernel
def _interleave(left: Array, right: Array, left_places: Array, right_places: Array) -> int:
    """Both next nodes hang from the path so far, so the deeper comes first, or the lower step."""
    one = other = size = 0
    while one < len(left) or other < len(right):
        own, others = 1, 1
        if one < len(left):
            own = signed(left[one]["step"]) - (signed(left[one]["length"]) << 32)
        if other < len(right):
            others = signed(right[other]["step"]) - (signed(right[other]["length"]) << 32)
        if own <= others:
            left_places[one] = size
            one += 1
        if others <= own:
            right_places[other] = size
            other += 1
        size += 1
    return size


@kernel
def _link(nodes: Array, latest: Array, parents: Array) -> None:
    for row in range(len(nodes)):
        parents[row] = latest[nodes[row]["length"] - 1]
        latest[nodes[row]["length"]] = row


@kernel
def _write(trie: Trie, rows: Array, offsets: Array, steps: Array) -> None:
    for at in range(len(rows)):
        row = np.uint32(rows[at])
        for place in range(offsets[at + 1] - 1, offsets[at] - 1, -1):
            steps[np.uint64(place)] = trie.nodes[row]["step"]
            row = np.uint32(trie.parents[row])
