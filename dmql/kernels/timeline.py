"""Puts events in order: by sequence, and within one as elements of equal time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel
from dmql.kernels.layout import Pairs
from dmql.kernels.sorting import order_by
from dmql.kernels.workers import parallel_map


class Timeline(NamedTuple):
    """A sequence may be empty, and an element never is. Its items may repeat, in any order."""

    starts: Array  # By sequence, its first element; and then the number of elements.
    firsts: Array  # By element, its first item; and then the number of items.
    items: Array
    times: Array  # By element.

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def take(self, sequences: Array) -> "Timeline":
        starts, elements = _runs(self.starts, sequences)
        firsts, places = _runs(self.firsts, elements)
        return Timeline(starts, firsts, self.items[places], self.times[elements])

    def keeping(self, is_kept: Array) -> "Timeline":
        """With only the flagged places of `items`, and no element that had none of them."""
        firsts = np.append(0, np.cumsum(is_kept))[self.firsts].astype(np.uint32)
        is_filled = np.diff(firsts) > 0
        starts = np.append(0, np.cumsum(is_filled))[self.starts].astype(np.uint32)
        return Timeline(
            starts, firsts[np.append(is_filled, True)], self.items[is_kept], self.times[is_filled]
        )

    def ended_by(self, item: int) -> "Timeline":
        """With one more element in each sequence, at the time of its last."""
        ends = self.starts[1:].astype(np.int64)
        items = np.insert(self.items, self.firsts[ends].astype(np.int64), item)
        firsts = np.append(0, np.cumsum(np.insert(np.diff(self.firsts), ends, 1)))
        times = np.insert(self.times, ends, np.append(0, self.times)[ends])
        starts = self.starts + np.arange(len(self.starts), dtype=np.uint32)
        return Timeline(starts, firsts.astype(np.uint32), items, times)

    def last_until(self, deadlines: Array) -> Array:
        """For each element, the last of its sequence whose time is not after its deadline."""
        lasts = memory.empty(len(self.times), np.uint32)
        _find_lasts(self.starts, self.times, deadlines, lasts)
        return lasts


def _runs(starts: Array, chosen: Array) -> tuple[Array, Array]:
    """The starts of some runs once they are put end to end, and where each member came from."""
    sizes = np.diff(starts)[chosen].astype(np.int64)
    ends = np.cumsum(sizes)
    members = np.arange(sizes.sum()) + np.repeat(starts[chosen] - ends + sizes, sizes)
    return np.append(0, ends).astype(np.uint32), members


def arrange(pairs: Pairs, times: Array, ties: Sequence[Array]) -> Timeline:
    """`ties` order the events of one time, and tell their elements apart."""
    sequences, items, ranks = pairs.baskets, pairs.items, times
    if ties or not _is_in_order(sequences, times):
        order = order_by([sequences, times, *ties])
        sequences, items, times = parallel_map(
            lambda own: take(own, order), [sequences, items, times]
        )
        ranks = times
        if ties:
            changes = [
                np.diff(key, prepend=key[:1]) != 0 for key in (times, *(tie[order] for tie in ties))
            ]
            ranks = np.cumsum(np.any(changes, axis=0))
    starts = memory.empty(pairs.basket_count + 1, np.uint32)
    firsts = memory.empty(len(items) + 1, np.uint32)
    count = _find_elements(sequences, ranks, starts, firsts)
    return Timeline(
        starts,
        firsts[: count + 1],
        items,
        times if count == len(items) else take(times, firsts[:count]),
    )


def take(values: Array, places: Array) -> Array:
    taken = memory.empty(len(places), values.dtype)
    for start in range(0, len(places), 1 << 16):  # NumPy first copies the places to 64 bits.
        piece = slice(start, start + (1 << 16))
        values.take(places[piece], out=taken[piece], mode="wrap")
    return taken


@kernel
def _is_in_order(sequences: Array, times: Array) -> bool:
    faults = 0
    for at in range(1, len(times)):
        is_same = sequences[at] == sequences[at - 1]
        faults += (sequences[at] < sequences[at - 1]) | (is_same & (times[at] < times[at - 1]))
    return not faults


@kernel
def _find_elements(sequences: Array, ranks: Array, starts: Array, firsts: Array) -> int:
    count = begun = 0
    for at in range(len(sequences)):
        is_new = sequences[at] >= begun
        while begun <= sequences[at]:
            starts[begun] = count
            begun += 1
        firsts[np.uint64(count)] = at
        count += is_new or ranks[at] != ranks[at - 1]
    for sequence in range(begun, len(starts)):
        starts[sequence] = count
    firsts[count] = len(sequences)
    return count


@kernel
def _find_lasts(starts: Array, times: Array, deadlines: Array, lasts: Array) -> None:
    for sequence in range(len(starts) - 1):
        end, stop = np.int64(starts[sequence]), np.int64(starts[sequence + 1])
        for element in range(end, stop):
            while end < stop and (end <= element or times[end] <= deadlines[element]):
                end += 1
            lasts[element] = end - 1
