"""Projects the baskets on one item: a bitset for each other item, over just those baskets."""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.itemsets.state import SPARE_WORDS
from dmql.kernels.jit import Array, inner, signed
from dmql.kernels.layout import Layout
from dmql.kernels.machine import (
    LANES,
    bit,
    count_lane_bits,
    fill_lanes,
    load_lanes,
    prefetch,
    store_lanes,
    sum_lanes,
)

_TILE_ROWS = 64 * LANES
_WORDS_PER_CHECK = 8 * LANES
_LINE = 16  # Items in 64 bytes.
_AHEAD, _SIFTED_ROWS = 24, 32
_ZERO = np.uint64(0)


class Projection(NamedTuple):
    """One thread's working memory for the baskets of one item."""

    rows: Array  # [bit position]: the layout's row.
    shifts: Array  # [word]: each of its bits stands for 2**shift baskets.
    tile: Array
    tails: Array  # A copy of the rows' tail items.
    positions: Array  # The bit position that each of those came from.
    tallies: Array  # [item]: zero between uses.
    places: Array  # [item]: where its bitset starts, or zero.


def new_projection(layout: Layout, item_count: int) -> Projection:
    """Sized for the worst case; the pages that are never touched cost nothing."""
    positions = len(layout.masks) + 64 * len(layout.weight_ends) + _TILE_ROWS
    return Projection(
        rows=memory.empty(positions, np.uint32),
        shifts=memory.empty(positions // 64, np.uint64),
        tile=memory.empty(_TILE_ROWS, np.uint64),
        tails=memory.empty(len(layout.tails) + _LINE, np.uint32),
        positions=memory.empty(len(layout.tails) + _LINE, np.uint32),
        tallies=np.zeros(item_count, np.int64),
        places=np.zeros(item_count, np.int64),
    )


def words_needed(layout: Layout, counts: Array) -> int:
    """An upper bound on the bitset words of any one projection."""
    words = np.minimum(counts, len(layout.masks)) // 64 + len(layout.weight_ends) + LANES
    bitsets = np.maximum(np.arange(len(counts)), 64 * layout.masks.shape[1]) + 2
    return int((words * bitsets).max())


@inner
def count_baskets(bits: Array, start: int, shifts: Array, words: int) -> int:
    total, word = fill_lanes(0), 0
    while word < words:
        total = total + (
            count_lane_bits(load_lanes(bits, start + word)) << load_lanes(shifts, word)
        )
        word += LANES
    return sum_lanes(total)


@inner
def intersect(
    bits: Array, left: int, right: int, out: int, shifts: Array, words: int, count: int, floor: int
) -> int:
    """Writes the intersection of two bitsets, and returns how many baskets are in it.

    The left one has `count`. It gives up once that has lost too many to reach the floor.
    """
    word = 0
    while True:
        lost, stop = fill_lanes(0), word + _WORDS_PER_CHECK
        while True:
            own = load_lanes(bits, left + word)
            both = own & load_lanes(bits, right + word)
            store_lanes(bits, out + word, both)
            lost = lost + (count_lane_bits(own ^ both) << load_lanes(shifts, word))
            word += LANES
            if (word == words) | (word == stop):
                break
        count -= sum_lanes(lost)
        if word == words or count < floor:
            return count


@inner
def select_rows(layout: Layout, item: int, projection: Projection) -> int:
    """Lists the rows that hold an item, in whole words. Returns how many words."""
    rows, masks = projection.rows, layout.masks
    empty_row = len(masks) - 1
    used = start = 0
    for shift in range(len(layout.weight_ends)):
        first_word = used >> 6
        if item < 64 * masks.shape[1]:
            for row in range(start, layout.weight_ends[shift]):
                rows[np.uint64(used)] = row
                used += (masks[np.uint64(row), np.uint64(item >> 6)] & bit(item)) != 0
            start = layout.weight_ends[shift]
        else:
            for at in range(layout.holder_starts[item], layout.holder_starts[item + 1]):
                rows[np.uint64(used)] = layout.holders[at]
                used += 1
        while used & 63:  # One word holds one weight.
            rows[np.uint64(used)] = empty_row
            used += 1
        for word in range(first_word, used >> 6):
            projection.shifts[word] = shift
    store_lanes(projection.shifts, used >> 6, fill_lanes(0))
    return used >> 6


@inner
def project_head(
    masks: Array, blocks: int, projection: Projection, bits: Array, filled: int, words: int
) -> None:
    """Transposes the masks of the rows in `filled` words. Item i's bitset is at (i + 1) * words."""
    rows, tile = projection.rows, projection.tile
    for word in range(0, words, LANES):
        lanes = LANES if word + LANES < filled else filled - word
        for block in range(blocks):
            for at in range(64 if lanes < LANES else 0):
                store_lanes(tile, LANES * at, fill_lanes(0))
            for at in range(64 * lanes):
                row = rows[np.uint64(64 * word + at)]
                tile[np.uint64(LANES * (at & 63) + (at >> 6))] = masks[row, np.uint64(block)]
            # Eight 64 x 64 matrices at once, by swapping ever smaller corners.
            size, corner = 32, np.uint64(0xFFFFFFFF)
            while size:
                shift, keep = fill_lanes(size), fill_lanes(corner)
                upper = 0
                while upper < 64:
                    lower = upper + size
                    above, below = load_lanes(tile, LANES * upper), load_lanes(tile, LANES * lower)
                    swapped = ((above >> shift) ^ below) & keep
                    store_lanes(tile, LANES * upper, above ^ (swapped << shift))
                    store_lanes(tile, LANES * lower, below ^ swapped)
                    upper = (lower + 1) & ~size
                size >>= 1
                corner ^= corner << np.uint64(size)
            for item in range(64):
                place = (64 * block + item + 1) * words + word
                store_lanes(bits, place, load_lanes(tile, LANES * item))


@inner
def copy_tail(layout: Layout, row: int, tails: Array, end: int) -> int:
    """Appends a row's tail items, and returns the new end.

    Copying whole lines and overwriting the excess beats a loop of unpredictable length.
    """
    start = np.int64(layout.spans[row, 0])
    length, at = layout.spans[row, 1] - start, 0
    while True:
        store_lanes(tails, end + at, load_lanes(layout.tails, start + at))
        at += _LINE
        if at >= length:
            return int(end + length)


@inner
def _prefetch_tail(layout: Layout, row: int) -> None:
    """The cache lines that `copy_tail` reads, or the first and last two of many."""
    start = np.int64(layout.spans[row, 0])
    last = (layout.spans[row, 1] - start - 1) | (_LINE - 1)
    prefetch(layout.tails, start)
    prefetch(layout.tails, start + _LINE - 1)
    prefetch(layout.tails, start + last - (_LINE if last > _LINE else 0))
    prefetch(layout.tails, start + last)


@inner
def project_tail(
    layout: Layout,
    item: int,
    with_rarer: bool,
    floor: int,
    projection: Projection,
    bits: Array,
    words: int,
    nodes: Array,
    first_node: int,
) -> tuple[int, bool]:
    """Appends a node for each tail item ranked up to `item` that `floor` selected rows hold.

    Their bitsets follow the head's. `with_rarer` asks for the later ranks too, if they fit.
    Returns the end of the nodes, and whether those ranks are among them.
    """
    rows, tails, positions = projection.rows, projection.tails, projection.positions
    tallies, places = projection.tallies, projection.places
    row_count = signed(layout.holder_starts[item + 1] - layout.holder_starts[item])
    kept = copied = 0
    for position in range(-_AHEAD, row_count):
        if position + _AHEAD < row_count:
            prefetch(layout.spans, 2 * rows[position + 2 * _AHEAD])
            _prefetch_tail(layout, rows[position + _AHEAD])
        if position < 0:
            continue
        at, copied = copied, copy_tail(layout, rows[position], tails, copied)
        while at < copied:
            store_lanes(positions, at, fill_lanes(position << 32 | position))
            at += _LINE
        # Sifting a few rows at a time fills the wait for the next ones.
        if with_rarer:
            kept = copied
        elif not (row_count - 1 - position) & (_SIFTED_ROWS - 1):
            for at in range(kept, copied):
                other, own = tails[np.uint64(at)], positions[np.uint64(at)]
                tails[np.uint64(kept)], positions[np.uint64(kept)] = other, own
                kept += other <= item
            copied = kept

    listed = end = first_node
    for at in range(kept):
        other = tails[at]
        tallies[other] += 1
        if tallies[other] == floor:
            nodes[listed]["item"] = other
            listed += 1
    place = first_place = (64 * layout.masks.shape[1] + 1) * words
    has_rarer = with_rarer and (listed - first_node) * words <= SPARE_WORDS
    for at in range(first_node, listed):
        other, node = nodes[np.uint64(at)]["item"], nodes[np.uint64(end)]
        if has_rarer or other <= item:
            node["item"], node["count"] = other, tallies[other]
            node["bits"] = places[other] = place
            place += words
            end += 1
    for word in range(first_place, place, LANES):
        store_lanes(bits, word, fill_lanes(0))

    # Rare items write to the spare bitset, spread out so that no write waits for the last.
    for at in range(kept):
        other, position = tails[at], positions[at]
        word = places[other] + (position >> 6) if places[other] else other % LANES
        bits[np.uint64(word)] |= bit(position)
    ranks = len(tallies) if with_rarer else item + 1
    if ranks < kept:
        for other in range(ranks):
            tallies[other] = 0
    else:
        for at in range(kept):
            tallies[tails[at]] = 0
    for at in range(first_node, end):
        places[nodes[at]["item"]] = 0
    return end, has_rarer
