"""The rows that hold patterns, from a line of bits for each item."""

import numpy as np

from dmql.kernels.jit import Array, kernel
from dmql.kernels.machine import (
    LANES,
    count_lane_bits,
    load_lanes,
    lowest_bit,
    sum_lanes,
    without_lowest_bit,
)
from dmql.kernels.patterns import Patterns
from dmql.kernels.workers import check_stop, slices

_WORDS_A_CALL = 1 << 24


def packed(flags: Array) -> Array:
    """Padded to whole lanes."""
    words = np.zeros(-(-len(flags) // (64 * LANES)) * LANES, np.uint64)
    words.view(np.uint8)[: -(-len(flags) // 8)] = np.packbits(flags, bitorder="little")
    return words


def unpacked(words: Array, count: int) -> Array:
    return np.unpackbits(words.view(np.uint8), count=count, bitorder="little").view(np.bool_)


def first_holding(bits: Array, patterns: Patterns, sets: Array, wanted: Array, start: int) -> int:
    """From `start` on, the first pattern that some row of `wanted[sets[pattern]]` holds, or -1."""
    words = bits.shape[1]
    step = max(_WORDS_A_CALL // words, 1)
    for first in range(start, patterns.size, step):
        check_stop()
        stop = min(first + step, patterns.size)
        found = _first_holding(
            bits.reshape(-1), words, patterns, sets, wanted.reshape(-1), first, stop
        )
        if found < stop:
            return found
    return -1


def add_to_holders(
    bits: Array, patterns: Patterns, sets: Array, amounts: Array, totals: Array
) -> None:
    """Adds each pattern's amount to `totals[sets[pattern], row]` for the rows that hold it."""
    for piece in slices(patterns.size, max(_WORDS_A_CALL // 8 // bits.shape[1], 1)):
        check_stop()
        _add(bits, patterns, sets, amounts, totals, piece.start, piece.stop)


@kernel
def _first_holding(
    bits: Array, words: int, patterns: Patterns, sets: Array, wanted: Array, start: int, stop: int
) -> int:
    for pattern in range(start, stop):
        for word in range(0, words, LANES):
            held = load_lanes(wanted, sets[pattern] * words + word)
            for at in range(patterns.offsets[pattern], patterns.offsets[pattern + 1]):
                held = held & load_lanes(bits, np.int64(patterns.items[at]) * words + word)
            if sum_lanes(count_lane_bits(held)):
                return pattern
    return stop


@kernel
def _add(
    bits: Array,
    patterns: Patterns,
    sets: Array,
    amounts: Array,
    totals: Array,
    start: int,
    stop: int,
) -> None:
    for word in range(bits.shape[1]):
        for pattern in range(start, stop):
            held = ~np.uint64(0)
            for at in range(patterns.offsets[pattern], patterns.offsets[pattern + 1]):
                held &= bits[patterns.items[at], word]
            line, amount = sets[pattern], amounts[pattern]
            while held:
                totals[line, word * 64 + lowest_bit(held)] += amount
                held = without_lowest_bit(held)
