"""A table of patterns, and the allowance that keeps it from outgrowing the machine."""

from dataclasses import dataclass, field
from itertools import accumulate
from threading import Lock
from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel
from dmql.kernels.machine import load_lanes, prefetch, store_lanes

_BYTES_PER_PATTERN = 96
_AHEAD = 32


ALL, CLOSED, MAXIMAL = range(3)


class Patterns(NamedTuple):
    """Sets of items, each in ascending order, with how many baskets hold them."""

    offsets: Array
    items: Array
    counts: Array

    @property
    def size(self) -> int:
        return len(self.counts)

    def longest(self) -> int:
        return int(np.diff(self.offsets).max(initial=0))

    def between(self, rows: slice) -> "Patterns":
        offsets = self.offsets[rows.start : rows.stop + 1]
        items = self.items[offsets[0] : offsets[-1]]
        return Patterns(offsets - offsets[0], items, self.counts[rows])

    def take(self, rows: Array) -> "Patterns":
        if not len(rows):
            return no_patterns()
        offsets = memory.empty(len(rows) + 1, np.int64)
        counts = memory.empty(len(rows), np.int64)
        starts = memory.empty(len(rows), np.int64)
        _measure(self, rows, starts, offsets, counts)
        items = memory.empty(offsets[-1], np.uint32)
        _copy_items(self.items, starts, offsets, items)
        return Patterns(offsets, items, counts)


def no_patterns() -> Patterns:
    return Patterns(np.zeros(1, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.int64))


def concatenate(first: Patterns, *others: Patterns) -> Patterns:
    ends = accumulate(own.offsets[-1] for own in (first, *others))
    later = [own._replace(offsets=own.offsets[1:] + next(ends)) for own in others]
    return Patterns(*map(np.concatenate, zip(first, *later, strict=True)))


class ExcessError(Exception):
    """A result has outgrown its allowance."""


class TooManyPatternsError(ExcessError):
    pass


class TooMuchMemoryError(ExcessError):
    pass


@dataclass
class Allowance:
    """How large a result may grow. Threads spend it as they find patterns."""

    patterns: int
    memory: float
    bytes_per_item: float
    spent: tuple[int, int] = field(default=(0, 0), init=False)
    """Patterns and items."""
    _lock: Lock = field(default_factory=Lock, init=False)

    def __reduce__(self) -> tuple[type, tuple[int, float, float]]:
        return Allowance, (self.patterns, self.memory, self.bytes_per_item)

    def copy(self, most: int = 2**62) -> "Allowance":
        return Allowance(min(self.patterns, most), self.memory, self.bytes_per_item)

    def bytes_for(self, patterns: float, items: float) -> float:
        return patterns * _BYTES_PER_PATTERN + items * self.bytes_per_item

    def spend(self, patterns: int, items: int) -> None:
        with self._lock:
            self.spent = (self.spent[0] + patterns, self.spent[1] + items)
            self.patterns -= patterns
            self.memory -= self.bytes_for(patterns, items)
        if self.patterns < 0:
            raise TooManyPatternsError
        if self.memory < 0:
            raise TooMuchMemoryError


@kernel
def _measure(patterns: Patterns, rows: Array, starts: Array, offsets: Array, counts: Array) -> None:
    offsets[0] = end = 0
    for at in range(len(rows)):
        if at + _AHEAD < len(rows):
            prefetch(patterns.offsets, rows[at + _AHEAD])
            prefetch(patterns.counts, rows[at + _AHEAD])
        row = rows[at]
        starts[at] = patterns.offsets[row]
        end += patterns.offsets[row + 1] - starts[at]
        offsets[at + 1] = end
        counts[at] = patterns.counts[row]


@kernel
def _copy_items(source: Array, starts: Array, offsets: Array, items: Array) -> None:
    for at in range(len(starts)):
        if at + _AHEAD < len(starts):
            prefetch(source, starts[at + _AHEAD])
            prefetch(source, starts[at + _AHEAD] + 15)
        start, end = starts[at], offsets[at]
        length = offsets[at + 1] - end
        if length <= 16 and start + 16 <= len(source) and end + 16 <= len(items):
            store_lanes(items, end, load_lanes(source, start))
        else:
            for position in range(length):
                items[end + position] = source[start + position]
