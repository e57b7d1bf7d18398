"""Edit distances, 64 cells of the table at a time (Myers, 1999; Hyyrö, 2004)."""

from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array, inner, kernel, signed
from dmql.kernels.machine import bit, count_bits

_WORD = 64
_ONE, _NONE, _ALL = np.uint64(1), np.uint64(0), np.uint64(2**64 - 1)


class Strings(NamedTuple):
    starts: Array
    symbols: Array
    """Codes below `alphabet`."""
    alphabet: int


def edit_distances(strings: Strings, queries: Array, others: Array, substitutes: bool) -> Array:
    """By query and then other. Without `substitutes`, a change is a deletion and an insertion."""
    distances = np.empty((len(queries), len(others)))
    longest = int((strings.starts[others + 1] - strings.starts[others]).max(initial=0))
    longest_query = int((strings.starts[queries + 1] - strings.starts[queries]).max(initial=0))
    masks = np.zeros((longest_query // _WORD + 1, strings.alphabet), np.uint64)
    _measure(strings, queries, others, substitutes, masks, np.empty(longest, np.uint64), distances)
    return distances


@inner
def _levenshtein(masks: Array, size: int, text: Array, carries: Array) -> int:
    """Words of rises and falls down a column. A carry is the rise and fall along a word's edge."""
    distance = len(text)
    for word in range(-(-size // _WORD)):
        rises, falls, own, has_next = _ALL, _NONE, masks[word], size > (word + 1) * _WORD
        for at in range(len(text)):
            carry = carries[at] if word else _ONE
            rise, fall = carry & _ONE, carry >> _ONE
            matches = own[text[at]]
            down, across = matches | falls, matches | fall
            across |= ((across & rises) + rises) ^ rises
            gains, losses = falls | ~(across | rises), rises & across
            if has_next:
                carries[at] = gains >> np.uint64(63) | losses >> np.uint64(63) << _ONE
            gains, losses = gains << _ONE | rise, losses << _ONE | fall
            rises, falls = losses | ~(down | gains), gains & down
        used = _ALL >> np.uint64(max((word + 1) * _WORD - size, 0))
        distance += signed(count_bits(rises & used)) - signed(count_bits(falls & used))
    return distance


@inner
def _common_length(masks: Array, size: int, text: Array, carries: Array) -> int:
    """Of the longest common subsequence. Each cleared bit is a step up in it."""
    length = 0
    for word in range(-(-size // _WORD)):
        level, own, has_next = _ALL, masks[word], size > (word + 1) * _WORD
        for at in range(len(text)):
            matched = level & own[text[at]]
            total = level + matched + (carries[at] if word else _NONE)
            if has_next:
                carries[at] = (matched | (level & ~total)) >> np.uint64(63)
            level = total | (level - matched)
        length += signed(count_bits(~level))
    return length


@kernel
def _measure(
    strings: Strings,
    queries: Array,
    others: Array,
    substitutes: bool,
    masks: Array,
    carries: Array,
    distances: Array,
) -> None:
    for line in range(len(queries)):
        own = strings.symbols[strings.starts[queries[line]] : strings.starts[queries[line] + 1]]
        for at in range(len(own)):
            masks[at // _WORD, own[at]] |= bit(at % _WORD)
        for place in range(len(others)):
            text = strings.symbols[
                strings.starts[others[place]] : strings.starts[others[place] + 1]
            ]
            if substitutes:
                distances[line, place] = _levenshtein(masks, len(own), text, carries)
            else:
                shared = _common_length(masks, len(own), text, carries)
                distances[line, place] = len(own) + len(text) - 2 * shared
        for at in range(len(own)):
            masks[at // _WORD, own[at]] = 0
