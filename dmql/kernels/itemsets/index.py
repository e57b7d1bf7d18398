"""Finds an itemset's row from a hash that is cheap to update when an item leaves the set.

The hash is the exclusive or of a random word for each item (Zobrist). It is exact: building the
index fails if two itemsets share a hash, and only itemsets known to be present are looked up.
"""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, Record, inner, kernel
from dmql.kernels.machine import prefetch
from dmql.kernels.patterns import Allowance, Patterns
from dmql.kernels.workers import check_stop, parallel_map, slices

_SLOT = np.dtype([("hash", np.int64), ("row", np.uint32), ("count", np.uint32)])
_PIECE = 1 << 16
_COLLISION = -1


class Index(NamedTuple):
    slots: Array  # A slot with a count of zero is free.
    words: Array  # By item.
    hashes: Array  # By row.


def index_patterns(patterns: Patterns, item_count: int, seed: int = 0, room: int = 0) -> Index:
    """Leaves space for `room` rows in all."""
    room = max(room, patterns.size)
    slots = memory.zeros(1 << (3 * room // 2).bit_length(), _SLOT)
    index = Index(slots, _random_words(item_count, seed), memory.empty(room, np.int64))
    return index if _fill(index, patterns) else index_patterns(patterns, item_count, seed + 1, room)


def _random_words(size: int, seed: int) -> Array:
    """SplitMix64, which spares importing NumPy's generators."""
    words = np.arange(seed * size + 1, (seed + 1) * size + 1, dtype=np.uint64)
    for factor, shift in (
        (0x9E3779B97F4A7C15, 30),
        (0xBF58476D1CE4E5B9, 27),
        (0x94D049BB133111EB, 31),
    ):
        words *= np.uint64(factor)
        words ^= words >> np.uint64(shift)
    return words.view(np.int64)


def _fill(index: Index, patterns: Patterns) -> bool:
    pieces = slices(patterns.size, _PIECE)
    parallel_map(lambda rows: _hash_rows(index, patterns, rows.start, rows.stop), pieces)
    for rows in pieces:
        check_stop()
        if not _insert_rows(index, patterns.counts, rows.start, rows.stop):
            return False
    return True


def with_all_subsets(patterns: Patterns, item_count: int, allowance: Allowance) -> Patterns:
    """Appends every subset that is missing. The counts of those are left for the caller to fill."""
    scanned, seed = 0, 0
    while scanned < patterns.size:
        size, cells = patterns.size, len(patterns.items)
        longest = patterns.longest()
        room = 3 * size + longest
        index = index_patterns(patterns, item_count, seed, room)
        grown = Patterns(
            _extended(patterns.offsets, room + 1),
            _extended(patterns.items, cells + (room - size) * longest),
            _extended(patterns.counts, room),
        )
        end = size
        while scanned < end and end + longest <= room:
            check_stop()
            reached, end = _add_subsets(index, grown, scanned, end, longest)
            if reached == _COLLISION:
                seed += 1
                break
            scanned = reached
        patterns = Patterns(
            grown.offsets[: end + 1], grown.items[: grown.offsets[end]], grown.counts[:end]
        )
        allowance.spend(end - size, len(patterns.items) - cells)
    return patterns


def _extended(values: Array, size: int) -> Array:
    extended = memory.empty(size, values.dtype)
    extended[: len(values)] = values
    return extended


@inner
def find(slots: Array, wanted: int) -> Record:
    """The slot with this hash, or else the free one where it belongs."""
    at = wanted & (len(slots) - 1)
    while slots[np.uint64(at)]["hash"] != wanted and slots[np.uint64(at)]["count"]:
        at = (at + 1) & (len(slots) - 1)
    return slots[np.uint64(at)]


@kernel
def _hash_rows(index: Index, patterns: Patterns, first: int, end: int) -> None:
    for row in range(first, end):
        total = 0
        for at in range(patterns.offsets[row], patterns.offsets[row + 1]):
            total ^= index.words[patterns.items[np.uint64(at)]]
        index.hashes[row] = total


@kernel
def _insert_rows(index: Index, counts: Array, first: int, end: int) -> bool:
    for row in range(first, end):
        if row + 16 < end:
            prefetch(index.slots, index.hashes[row + 16] & (len(index.slots) - 1))
        slot = find(index.slots, index.hashes[row])
        if slot["count"]:
            return False
        slot["hash"], slot["row"], slot["count"] = index.hashes[row], row, counts[row]
    return True


@kernel
def _add_subsets(
    index: Index, patterns: Patterns, first: int, end: int, longest: int
) -> tuple[int, int]:
    """Appends what rows lack one item down. Returns the next row to scan, and the new end."""
    offsets, items = patterns.offsets, patterns.items
    row = first
    while row < end and row < first + _PIECE and end + longest <= len(patterns.counts):
        start, length = offsets[row], offsets[row + 1] - offsets[row]
        for dropped in range(length if length > 1 else 0):
            subset_hash = index.hashes[row] ^ index.words[items[start + dropped]]
            slot = find(index.slots, subset_hash)
            if not slot["count"]:
                slot["hash"], slot["row"], slot["count"] = subset_hash, end, 1
                index.hashes[end], patterns.counts[end] = subset_hash, 1
                offsets[end + 1] = offsets[end] + length - 1
                for at in range(length - 1):
                    items[offsets[end] + at] = items[start + at + (at >= dropped)]
                end += 1
            found = offsets[slot["row"]]
            if offsets[slot["row"] + 1] - found != length - 1:
                return _COLLISION, end
            for at in range(length - 1):
                if items[found + at] != items[start + at + (at >= dropped)]:
                    return _COLLISION, end
        row += 1
    return row, end
