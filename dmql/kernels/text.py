"""Spells codes out as strings, in Arrow's layout."""

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel
from dmql.kernels.machine import load_word, store_word

PADDING = 24
"""Strings are copied in whole words, so their buffers need this many bytes to spare."""


def spell(codes: Array, offsets: Array, text: Array) -> tuple[Array, Array]:
    """The offsets and bytes of each code's string. `text` must end in `PADDING`."""
    ends = memory.empty(len(codes) + 1, np.int32)
    _add_lengths(codes, offsets, ends)
    spelled = memory.empty(int(ends[-1]) + PADDING, np.uint8)
    _copy_text(codes, offsets, text, ends, spelled)
    return ends, spelled


@kernel
def _add_lengths(codes: Array, offsets: Array, ends: Array) -> None:
    ends[0] = end = 0
    for at in range(len(codes)):
        end += offsets[codes[at] + np.uint32(1)] - offsets[codes[at]]
        ends[at + 1] = end


@kernel
def _copy_text(codes: Array, offsets: Array, text: Array, ends: Array, spelled: Array) -> None:
    for at in range(len(codes)):
        source, target = offsets[codes[at]], np.int64(ends[at])
        while True:
            for word in range(0, PADDING, 8):
                store_word(spelled, target + word, load_word(text, source + word))
            source += PADDING
            target += PADDING
            if target >= ends[at + 1]:
                break
