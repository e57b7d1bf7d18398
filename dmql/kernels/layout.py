"""Lays (basket, item) pairs out for the search.

Items are ranked from the most frequent. The common ones, the *head*, are bits in a mask for each
basket. The rest, the *tail*, are listed by basket and by item. Dense data is all head, very sparse
data all tail, and most real data some of each (Uno, Kiyomi and Arimura, "LCM ver.3", 2005).
"""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.codes import PIECE
from dmql.kernels.dictionary import mix
from dmql.kernels.jit import Array, kernel
from dmql.kernels.machine import bit, prefetch
from dmql.kernels.workers import check_stop, even_slices, parallel_map, shares, slices

_AHEAD = 24
_ZERO, _ONE = np.uint64(0), np.uint64(1)


class Pairs(NamedTuple):
    """Which basket holds which item, in any order and with repeats."""

    baskets: Array
    items: Array
    basket_count: int


class Layout(NamedTuple):
    """Baskets as rows. One last row is empty, for padding."""

    masks: Array  # [row, block]: the head items, 64 a block.
    weight_ends: Array  # Rows before entry k, and after entry k - 1, stand for 2**k baskets.
    spans: Array  # [row]: where its items start and end in `tails`.
    tails: Array
    holder_starts: Array  # [item]: where the rows that hold a tail item start in `holders`.
    holders: Array


def lay_out(pairs: Pairs, ranks: Array, counts: Array, *, use_up: bool) -> Layout:
    """Arranges the items that have a rank below `len(counts)`, and leaves the others out.

    `ranks` is by item, and `counts`, the number of pairs, by rank. With `use_up`, the layout
    takes the pairs' memory over.
    """
    item_count, rows = len(counts), pairs.basket_count + 1
    blocks = _head_blocks(counts, pairs.basket_count)
    has_tail = item_count > 64 * blocks
    parts = shares(len(pairs.items))

    def mark(part: slice) -> tuple[Array, Array]:
        masks = memory.zeros((rows, blocks), np.uint64)
        lengths = memory.zeros(rows if has_tail else 0, np.uint32)
        for piece in slices(part.stop - part.start, PIECE):
            check_stop()
            baskets, items = pairs.baskets[part][piece], pairs.items[part][piece]
            _mark(baskets, items, ranks, item_count, masks, lengths)
        return masks, lengths

    part_masks, part_lengths = zip(*parallel_map(mark, parts), strict=True)
    masks = part_masks[0]
    for other in part_masks[1:]:
        masks |= other
    del part_masks
    if not has_tail:
        return _all_head(*_merge_equal_rows(masks), item_count)

    bounds, cursors = _allot(list(part_lengths))
    tails = memory.empty(bounds[-1] + 16, np.uint32)  # The search reads whole cache lines.

    def list_tails(index: int) -> None:
        part = parts[index]
        for piece in slices(part.stop - part.start, PIECE):
            check_stop()
            baskets, items = pairs.baskets[part][piece], pairs.items[part][piece]
            _list_tails(baskets, items, ranks, 64 * blocks, item_count, cursors[index], tails)

    parallel_map(list_tails, range(len(parts)))
    spans = np.stack([bounds[:-1], bounds[1:]], axis=1, out=memory.empty((rows, 2), np.uint32))
    weight_ends = np.array([rows - 1], np.int64)
    del part_lengths, cursors[:], bounds
    holders = pairs.items if use_up else memory.empty(len(tails), np.uint32)
    return Layout(
        masks, weight_ends, spans, tails, _invert(spans, tails, item_count, holders), holders
    )


class Masks(NamedTuple):
    """Baskets that are all head, where a row may stand for several."""

    bits: Array  # [row, block]
    weights: Array

    @staticmethod
    def of(pairs: Pairs, ranks: Array, item_count: int) -> "Masks":
        bits = memory.zeros((pairs.basket_count, -(-item_count // 64)), np.uint64)
        _mark(pairs.baskets, pairs.items, ranks, item_count, bits, np.zeros(0, np.uint32))
        return Masks(bits, np.ones(len(bits), np.uint32))

    def merged(self) -> "Masks":
        """Uses the weights up."""
        distinct = _distinct_rows(*self)
        return Masks(self.bits.take(distinct, axis=0), self.weights[distinct])

    def lay_out(self, item_count: int) -> Layout:
        return _all_head(
            *_by_weight(self.bits, np.arange(len(self.bits)), self.weights), item_count
        )


def _all_head(masks: Array, weight_ends: Array, item_count: int) -> Layout:
    nothing, starts = np.zeros(0, np.uint32), np.zeros(item_count + 1, np.uint32)
    return Layout(masks, weight_ends, nothing.reshape(0, 2), nothing, starts, nothing)


def _head_blocks(counts: Array, basket_count: int) -> int:
    """A block of masks pays when baskets hold about two of its items."""
    per_block = np.add.reduceat(counts, np.arange(0, len(counts), 64), dtype=np.int64)
    if 2 * basket_count * len(per_block) <= per_block.sum():
        return len(per_block)
    return int(np.count_nonzero(per_block >= 2 * basket_count))


def _allot(counts: list[Array]) -> tuple[Array, list[Array]]:
    """Gives each list its place, and each thread a stretch of it. Overwrites the counts."""
    bounds = memory.zeros(len(counts[0]) + 1, np.uint32)
    for part in counts:
        bounds[1:] += part
    np.cumsum(bounds, out=bounds)
    cursors = [memory.joined([bounds[:-1]])]
    for part in counts[:-1]:
        cursors.append(np.add(cursors[-1], part, out=part))
    return bounds, cursors


def row_shares(spans: Array, items: Array) -> list[slice]:
    """A few long rows are worth as many threads as many short ones."""
    return even_slices(len(spans), len(shares(len(items))))


def drop_repeats(spans: Array, items: Array, item_count: int) -> list[Array]:
    """Shortens the spans in place. Returns each item's count in each of the `row_shares`."""

    def drop(part: slice) -> Array:
        counts, last_rows = np.zeros(item_count, np.uint32), np.full(item_count, -1, np.int32)
        _drop_repeats(spans[part], items, last_rows, counts)
        return counts

    return parallel_map(drop, row_shares(spans, items))


def _invert(spans: Array, tails: Array, item_count: int, holders: Array) -> Array:
    """Lists each item's rows in `holders`, and returns where each list starts."""
    parts = row_shares(spans, tails)
    starts, cursors = _allot(drop_repeats(spans, tails, item_count))
    parallel_map(
        lambda i: _list_holders(spans[parts[i]], parts[i].start, tails, cursors[i], holders),
        range(len(parts)),
    )
    return starts


def _merge_equal_rows(masks: Array) -> tuple[Array, Array]:
    rows = len(masks) - 1
    weights = memory.empty(rows, np.uint32)
    weights.fill(1)
    distinct = _distinct_rows(masks, weights)
    if len(distinct) > 0.9 * rows:
        return masks, np.array([rows], np.int64)
    return _by_weight(masks, distinct, weights[distinct])


def _distinct_rows(masks: Array, weights: Array) -> Array:
    _count_equal_rows(masks, memory.zeros(2 << len(weights).bit_length(), np.uint32), weights)
    return np.flatnonzero(weights)


def _by_weight(masks: Array, rows: Array, weights: Array) -> tuple[Array, Array]:
    """Keeps a row of weight n once for each bit of n, so that bitsets can weigh it."""
    groups = [rows[weights >> k & 1 == 1] for k in range(int(weights.max()).bit_length())]
    ends = np.cumsum([len(group) for group in groups], dtype=np.int64)
    weighed = masks[np.concatenate([*groups, [0]])]
    weighed[-1] = 0
    return weighed, ends


@kernel
def _mark(
    baskets: Array, items: Array, ranks: Array, item_count: int, masks: Array, lengths: Array
) -> None:
    """Sets head bits and counts tail items, without a branch that depends on the item."""
    blocks = masks.shape[1]
    head = 64 * blocks if 64 * blocks < item_count else item_count
    for pair in range(len(items)):
        if pair + _AHEAD < len(items):
            prefetch(masks, blocks * baskets[pair + _AHEAD])
            prefetch(lengths, baskets[pair + _AHEAD] if len(lengths) else 0)
        basket, rank = baskets[pair], ranks[items[pair]]
        if blocks:
            in_head = rank < head
            masks[basket, (rank >> 6) * in_head] |= bit(rank) if in_head else _ZERO
        if len(lengths):
            lengths[basket] += (rank >= head) & (rank < item_count)


@kernel
def _list_tails(
    baskets: Array,
    items: Array,
    ranks: Array,
    head: int,
    item_count: int,
    cursors: Array,
    tails: Array,
) -> None:
    for pair in range(len(items)):
        if pair + 2 * _AHEAD < len(items):
            prefetch(cursors, baskets[pair + 2 * _AHEAD])
            prefetch(tails, cursors[baskets[pair + _AHEAD]])
        basket, rank = baskets[pair], ranks[items[pair]]
        if (rank >= head) & (rank < item_count):
            tails[cursors[basket]] = rank
            cursors[basket] += 1


@kernel
def _drop_repeats(spans: Array, tails: Array, last_rows: Array, counts: Array) -> None:
    for row in range(len(spans)):
        end = np.int64(spans[row, 0])
        for at in range(spans[row, 0], spans[row, 1]):
            item = tails[at]
            is_new = last_rows[item] != row
            last_rows[item] = row
            tails[end] = item
            end += is_new
            counts[item] += is_new
        spans[row, 1] = end


@kernel
def _list_holders(spans: Array, first: int, tails: Array, cursors: Array, holders: Array) -> None:
    for row in range(len(spans)):
        for at in range(spans[row, 0], spans[row, 1]):
            item = tails[at]
            prefetch(holders, cursors[item] + 16)
            holders[cursors[item]] = first + row
            cursors[item] += 1


@kernel
def _count_equal_rows(masks: Array, slots: Array, weights: Array) -> None:
    """Moves each row's weight to the first one with the same mask."""
    last_slot = np.uint64(len(slots) - 1)
    for row in range(len(weights)):
        slot = _ZERO
        for block in range(masks.shape[1]):
            slot = mix(mix(slot ^ masks[row, block]))
        while True:
            slot &= last_slot
            if slots[slot] == 0:
                slots[slot] = row + 1
            first = slots[slot] - 1
            differences = _ZERO
            for block in range(masks.shape[1]):
                differences |= masks[row, block] ^ masks[first, block]
            if not differences:
                weight, weights[row] = weights[row], 0
                weights[first] += weight
                break
            slot += _ONE
