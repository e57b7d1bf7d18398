"""What a split gains, from the cells of its branches. Gains are per node and not per row."""

import math

from dmql.kernels.jit import Array, inner
from dmql.kernels.trees.state import GINI, LEAST_MASS, PHI, SQUARES, Growth

IMPOSSIBLE = -1.0
_ROUNDING = 1e-11


@inner
def beats(gain: float, best: float) -> bool:
    """Gains that differ by rounding tie, so that the order of the rows does not decide."""
    return gain > best + _ROUNDING * abs(best)


@inner
def gain_of(growth: Growth, left: Array, total: Array, slots: int) -> float:
    """Of the split into `left` and the rest of `total`."""
    first, both = sum_of(left, slots), sum_of(total, slots)
    second = both - first
    if first.real < growth.min_leaf - LEAST_MASS or second.real < growth.min_leaf - LEAST_MASS:
        return IMPOSSIBLE
    if growth.criterion == SQUARES:
        mass, other_mass = first.real + growth.ridge, second.real + growth.ridge
        gap = first.imag * other_mass - second.imag * mass
        return gap * gap / (mass * other_mass * (mass + other_mass))
    gain = 0.0
    if growth.criterion == GINI:
        for slot in range(slots):
            gap = left[slot].imag * both.imag - total[slot].imag * first.imag
            gain += gap * gap
        return gain / (first.imag * second.imag * both.imag)
    if growth.criterion == PHI:
        for slot in range(slots):
            gain += abs(left[slot].imag * both.imag - total[slot].imag * first.imag)
        return 2 * gain / both.imag
    for slot in range(slots):
        gain += information(left[slot].imag, first.imag, total[slot].imag, both.imag)
        rest = total[slot].imag - left[slot].imag
        gain += information(rest, second.imag, total[slot].imag, both.imag)
    return gain if gain > 0 else 0.0


@inner
def information(weight: float, of_branch: float, of_class: float, of_all: float) -> float:
    """One class in one branch's term of the mutual information between the two."""
    if weight <= LEAST_MASS * of_class:
        return 0.0
    return weight * math.log(weight * of_all / (of_branch * of_class))


@inner
def surprise(weight: float, of_all: float) -> float:
    """One branch's term of the entropy of the branches' sizes."""
    return weight * math.log(of_all / weight) if weight > 0 else 0.0


@inner
def sum_of(cell: Array, slots: int) -> complex:
    total = 0j
    for slot in range(slots):
        total += cell[slot]
    return total
