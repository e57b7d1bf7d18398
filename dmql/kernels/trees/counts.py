"""Sums rows into cells."""

import numpy as np

from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.machine import add_complex, bit, lowest_bit, prefetch, without_lowest_bit
from dmql.kernels.trees.bins import Binned
from dmql.kernels.trees.search import Counted
from dmql.kernels.trees.state import AHEAD, LEAST_MASS, NOWHERE, SQUARES, Growth, Level, Scratch


@kernel
def count_rows(rows: Array, codes: Array, starts: Array, slots: int, histogram: Array) -> None:
    """Fills the histogram of all columns, whose first cells are at `starts`."""
    for at in range(len(histogram)):
        histogram[at] = 0
    for at in range(len(rows)):
        if at + AHEAD < len(rows):
            prefetch(codes, rows[at + AHEAD].index * len(starts))
            prefetch(codes, (rows[at + AHEAD].index + 1) * len(starts) - 1)
        row = rows[at]
        amount, bins = complex(row.mass, row.mass * row.value), codes[row.index]
        cells = histogram[row.slot :]
        for column in range(len(starts)):
            add_complex(cells, starts[column] + bins[column] * slots, amount)


@inner
def sum_up(
    growth: Growth, level: Level, index: int, rows: Array, first_bins: int, scratch: Scratch
) -> int:
    """Writes a node's masses, outputs, loss and total. Returns how many slots its cells have."""
    total, tree = scratch.total, level.tree
    if growth.criterion == SQUARES:
        # Measured from one of the values, equal ones have exactly their mean and no loss.
        origin, mass, offset, square = rows[0].value, 0.0, 0.0, 0.0
        for at in range(len(rows)):
            gap = rows[at].value - origin
            mass += rows[at].mass
            offset += rows[at].mass * gap
            square += rows[at].mass * gap * gap
        tree.masses[index, 0], tree.outputs[index, 0] = mass, origin + offset / mass
        tree.losses[index] = square - offset * offset / mass
        total[0], scratch.slot_of[0] = complex(mass, mass * origin + offset), 0
        return 1
    for slot in range(len(total)):
        total[slot] = 0
    is_large = level.histogram_of[index] != NOWHERE
    if is_large:  # The bins of any one column hold every row.
        cells = level.histograms[level.histogram_of[index]]
        for at in range(first_bins * len(total)):
            total[at % len(total)] += cells[at] if cells[at].real > LEAST_MASS else 0j
    for at in range(0 if is_large else len(rows)):
        add_complex(total, rows[at].slot, complex(rows[at].mass, rows[at].mass * rows[at].value))
    weight, loss, slots = 0.0, 0.0, 0
    for slot in range(len(total)):
        weight += total[slot].imag
    for slot in range(len(total)):
        cell, share = total[slot], total[slot].imag / weight
        tree.masses[index, slot], tree.outputs[index, slot] = cell.real, share
        loss += cell.imag * (1 - share)
        scratch.slot_of[slot], total[slots] = slots, cell
        slots += cell.real > 0 or is_large
    tree.losses[index] = loss
    return slots


@inner
def count_column(binned: Binned, column: int, rows: Array, slots: int, scratch: Scratch) -> Counted:
    """The histogram of a small node, in time that follows its rows and not the column's bins."""
    for at in range(len(rows)):
        row = rows[at]
        code = np.int64(binned.codes[row.index, np.uint64(column)])
        amount = complex(row.mass, row.mass * row.value)
        add_complex(scratch.counts, code * slots + scratch.slot_of[row.slot], amount)
        scratch.seen[np.uint64(code >> 6)] |= bit(code)
    size = 0
    for word in range(binned.columns[column].bins // 64 + 1):
        bits, scratch.seen[word] = scratch.seen[word], 0
        while bits:
            scratch.present[size] = 64 * word + lowest_bit(bits)
            bits, size = without_lowest_bit(bits), size + 1
    return Counted(scratch.counts, slots, scratch.present[:size])


@inner
def forget_column(counted: Counted) -> None:
    for at in range(len(counted.bins)):
        for slot in range(counted.slots):
            counted.cells[np.uint64(counted.bins[at] * counted.slots + slot)] = 0


@inner
def read_column(
    binned: Binned, column: int, histogram: Array, slots: int, scratch: Scratch
) -> Counted:
    """One column's part of a large node's histogram."""
    cells, size = histogram[binned.columns[column].start * slots :], 0
    for code in range(binned.columns[column].bins):
        mass = 0.0
        for slot in range(slots):
            mass += cells[np.uint64(code * slots + slot)].real
        scratch.present[size] = code
        size += mass > LEAST_MASS
    return Counted(cells, slots, scratch.present[:size])
