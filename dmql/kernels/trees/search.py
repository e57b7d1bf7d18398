"""The best way to split one node on one column, from the column's histogram."""

from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array, Record, inner
from dmql.kernels.trees.bins import MISSING, Binned
from dmql.kernels.trees.criteria import IMPOSSIBLE, beats, gain_of, information, sum_of, surprise
from dmql.kernels.trees.state import FEW_CATEGORIES, GAIN_RATIO, NOWHERE, SQUARES, Growth, Scratch

_RARE_MASS = 3
_MOST_ORDERS = 16


class Counted(NamedTuple):
    """One column of one node."""

    cells: Array  # By bin, then slot.
    slots: int
    bins: Array  # Those that have rows, in order.


@inner
def cut_numbers(
    growth: Growth,
    binned: Binned,
    rows: Array,
    counted: Counted,
    scratch: Scratch,
    node: Record,
    is_chosen: bool,
) -> tuple[float, float]:
    """Writes the cut and the branch of NaN to the node. Returns the gain and the spread."""
    has_missing = counted.bins[0] == MISSING
    bins = counted.bins[has_missing:]
    if not len(bins):
        return IMPOSSIBLE, 0.0
    loose = counted.bins[: has_missing and not growth.skips_missing]
    gain, last, missing_first = _best_prefix(growth, counted, bins, loose, scratch)
    column = binned.columns[node.column]
    low = column.start + bins[last]
    high = column.start + bins[last + 1] if last + 1 < len(bins) else low
    node.cut = binned.most[low] if high > low else np.inf
    node.next_value = binned.least[high] if high > low else np.inf
    node.missing = not missing_first
    below = counted.bins[has_missing - missing_first : has_missing + last + 1]
    spread = _spread(counted, below, scratch) if growth.criterion == GAIN_RATIO else 0.0
    is_coarse = binned.least[low] < binned.most[low] or binned.least[high] < binned.most[high]
    if growth.refines and is_coarse and (is_chosen or len(bins) == 1):
        _fill(scratch.left, counted, below[:-1])
        values = binned.values[node.column]
        size = _gather(rows, values, binned.least[low], binned.most[high], scratch)
        to_beat = gain if high == low else IMPOSSIBLE  # A cut between the bins is found again.
        gain = _refine(growth, rows, size, counted.slots, scratch, node, to_beat)
    return gain, spread


@inner
def _spread(counted: Counted, left_bins: Array, scratch: Scratch) -> float:
    _fill(scratch.left, counted, left_bins)
    left = sum_of(scratch.left, counted.slots).imag
    known = sum_of(scratch.known, counted.slots).imag
    return surprise(left, known) + surprise(known - left, known)


@inner
def _gather(rows: Array, values: Array, least: float, most: float, scratch: Scratch) -> int:
    """Sorts the rows that lie in a range into the keys and the order, and says how many."""
    size = 0
    for at in range(len(rows)):
        value = values[rows[at].index]
        if (value >= least) & (value <= most):
            scratch.keys[size], scratch.order[size] = value, at
            size += 1
    _sort(scratch.keys[:size], scratch.order)
    return size


@inner
def _refine(
    growth: Growth, rows: Array, size: int, slots: int, scratch: Scratch, node: Record, gain: float
) -> float:
    """Tries a cut after each gathered row, with the rows below them already on the left."""
    for at in range(size - 1):
        row = rows[scratch.order[at]]
        scratch.left[scratch.slot_of[row.slot]] += complex(row.mass, row.mass * row.value)
        if scratch.keys[at] < scratch.keys[at + 1]:
            found = gain_of(growth, scratch.left, scratch.known, slots)
            if beats(found, gain):
                gain, node.cut, node.next_value = found, scratch.keys[at], scratch.keys[at + 1]
    return gain


@inner
def group_categories(growth: Growth, counted: Counted, scratch: Scratch) -> float:
    """Writes each bin's side to `branch_of`, and returns the gain.

    For two classes or a number, the best subset is a prefix of the categories in the order of
    their means (Breiman et al. 1984). For more classes no one order holds it. So all subsets of a
    few categories are tried, and of many, the order by each class's share.
    """
    bins = counted.bins[growth.skips_missing and counted.bins[0] == MISSING :]
    if counted.slots > 2 and len(bins) <= FEW_CATEGORIES:
        return _best_subset(growth, counted, bins, scratch)
    order, rare = _set_rare_aside(growth, counted, bins, scratch)
    gain, orders = IMPOSSIBLE, counted.slots if counted.slots > 2 else 1
    for slot in range(orders if orders < _MOST_ORDERS else _MOST_ORDERS):
        for at in range(len(order)):
            cell = counted.cells[order[at] * counted.slots :]
            whole = sum_of(cell, counted.slots)
            size = whole.real if growth.criterion == SQUARES else whole.imag
            scratch.keys[at] = cell[slot].imag / size
        _sort(scratch.keys[: len(order)], order)
        found, last, rare_first = _best_prefix(growth, counted, order, rare, scratch)
        if beats(found, gain):
            gain = found
            for at in range(len(order)):
                scratch.branch_of[order[at]] = at > last
            for at in range(len(rare)):
                scratch.branch_of[rare[at]] = not rare_first
    return gain


@inner
def _set_rare_aside(
    growth: Growth, counted: Counted, bins: Array, scratch: Scratch
) -> tuple[Array, Array]:
    """The common bins and the rare ones, for which a side of their own would only memorize."""
    common, rare, rare_mass = 0, 0, 0.0
    for at in range(len(bins)):
        mass = sum_of(counted.cells[bins[at] * counted.slots :], counted.slots).real
        if growth.handicap and len(bins) > FEW_CATEGORIES and mass < _RARE_MASS:
            scratch.rare[rare], rare, rare_mass = bins[at], rare + 1, rare_mass + mass
        else:
            scratch.order[common], common = bins[at], common + 1
    if 2 * rare_mass > sum_of(scratch.known, counted.slots).real:  # Then they are all there is.
        for at in range(rare):
            scratch.order[common + at] = scratch.rare[at]
        common, rare = len(bins), 0
    return scratch.order[:common], scratch.rare[:rare]


@inner
def _best_subset(growth: Growth, counted: Counted, bins: Array, scratch: Scratch) -> float:
    gain, best = IMPOSSIBLE, 0
    for subset in range(1, (1 << len(bins)) >> 1):
        size = 0
        for at in range(len(bins)):
            scratch.order[size] = bins[at]
            size += subset >> at & 1
        _fill(scratch.left, counted, scratch.order[:size])
        found = gain_of(growth, scratch.left, scratch.known, counted.slots)
        if beats(found, gain):
            gain, best = found, subset
    for at in range(len(bins)):
        scratch.branch_of[bins[at]] = 1 - (best >> at & 1)
    return gain


@inner
def separate_categories(
    growth: Growth, counted: Counted, scratch: Scratch, node: Record
) -> tuple[float, float]:
    """Gives each bin a branch, NaN the last. Returns the gain in entropy, and the spread."""
    has_missing = counted.bins[0] == MISSING
    bins = counted.bins[growth.skips_missing and has_missing :]
    known = sum_of(scratch.known, counted.slots).imag
    gain, spread, large_enough = 0.0, 0.0, 0
    for at in range(len(bins)):
        cell = counted.cells[bins[at] * counted.slots :]
        branch = sum_of(cell, counted.slots)
        large_enough += branch.real >= growth.min_leaf
        spread += surprise(branch.imag, known)
        for slot in range(counted.slots):
            gain += information(cell[slot].imag, branch.imag, scratch.known[slot].imag, known)
        scratch.branch_of[bins[at]] = (at - (bins[0] == MISSING)) % len(bins)
    node.branches, node.unseen = len(bins), NOWHERE
    return IMPOSSIBLE if large_enough < 2 else gain if gain > 0 else 0.0, spread


@inner
def _best_prefix(
    growth: Growth, counted: Counted, bins: Array, loose: Array, scratch: Scratch
) -> tuple[float, int, bool]:
    """Moves the bins to the left in turn, with the loose ones together on either side.

    Returns the best gain, the last bin moved for it, and whether the loose ones were on the left.
    """
    gain, last, loose_first = IMPOSSIBLE, 0, False
    slots, left = counted.slots, scratch.left
    for side in range(2 if len(loose) else 1):
        _fill(left, counted, loose[: side * len(loose)])
        for at in range(len(bins)):
            for slot in range(slots):
                left[slot] += counted.cells[np.uint64(bins[at] * slots + slot)]
            found = gain_of(growth, left, scratch.known, slots)
            # Of equal cuts the middlemost wins, or a row of classes would give a tree as deep.
            is_level = side == 0 and 2 * at < len(bins) and not beats(gain, found)
            if beats(found, gain) or is_level:
                gain, last, loose_first = found, at, side == 1
    return gain, last, loose_first


@inner
def _fill(cell: Array, counted: Counted, bins: Array) -> None:
    for slot in range(counted.slots):
        total = 0j
        for at in range(len(bins)):
            total += counted.cells[np.uint64(bins[at] * counted.slots + slot)]
        cell[slot] = total


@inner
def _sort(keys: Array, order: Array) -> None:
    """Shell's sort, which needs no room."""
    gap = len(keys)
    while gap > 1:
        gap = gap * 5 // 13 | 1
        for last in range(gap, len(keys)):
            key, item, at = keys[last], order[last], last
            while at >= gap and keys[at - gap] > key:
                keys[at], order[at] = keys[at - gap], order[at - gap]
                at -= gap
            keys[at], order[at] = key, item
