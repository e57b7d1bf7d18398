"""Scores rows by the first few patterns that they hold, from a line of bits for each item."""

import numpy as np

from dmql.kernels.jit import Array, kernel
from dmql.kernels.machine import bit, lowest_bit, without_lowest_bit
from dmql.kernels.patterns import Patterns
from dmql.kernels.workers import check_stop, slices

_WORDS_A_CALL = 1 << 22


def sum_first_held(
    bits: Array, patterns: Patterns, amounts: Array, factors: Array, size: int
) -> tuple[Array, Array]:
    """By row: the sum over its first patterns, of the nth one's amount times the nth factor; and
    how many patterns those were."""
    words = bits.shape[1]
    totals, taken = np.zeros(64 * words), np.zeros(64 * words, np.int64)
    if patterns.size:
        for piece in slices(words, max(_WORDS_A_CALL // patterns.size, 1)):
            check_stop()
            _sum(bits, patterns, amounts, factors, piece.start, piece.stop, totals, taken)
    return totals[:size], taken[:size]


@kernel
def _sum(
    bits: Array,
    patterns: Patterns,
    amounts: Array,
    factors: Array,
    start: int,
    stop: int,
    totals: Array,
    taken: Array,
) -> None:
    for word in range(start, stop):
        wanting = ~np.uint64(0)
        for pattern in range(len(amounts)):
            held = wanting
            for at in range(patterns.offsets[pattern], patterns.offsets[pattern + 1]):
                held &= bits[patterns.items[at], word]
            while held:
                row = word * 64 + lowest_bit(held)
                totals[row] += amounts[pattern] * factors[taken[row]]
                taken[row] += 1
                if taken[row] == len(factors):
                    wanting ^= bit(row)
                held = without_lowest_bit(held)
