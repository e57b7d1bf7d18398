"""Spells codes out as strings, in Arrow's layout."""

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel
from dmql.kernels.machine import load_lanes, prefetch, store_lanes

PADDING = 64
"""Strings are copied in whole vectors, so their buffers need this many bytes to spare."""

_BYTES_AHEAD = 2048


def spell(codes: Array, offsets: Array, lengths: Array, text: Array) -> tuple[Array, Array]:
    """The offsets and bytes of each code's string. `text` must end in `PADDING`."""
    ends = memory.empty(len(codes) + 1, np.int32)
    spelled = memory.empty(_total_length(codes, lengths) + PADDING, np.uint8)
    _copy_text(codes, offsets, lengths, text, ends, spelled)
    return ends, spelled


@kernel
def _total_length(codes: Array, lengths: Array) -> int:
    total = 0
    for at in range(len(codes)):
        total += lengths[codes[at]]
    return total


@kernel
def _copy_text(
    codes: Array, offsets: Array, lengths: Array, text: Array, ends: Array, spelled: Array
) -> None:
    ends[0] = end = 0
    for at in range(len(codes)):
        source, length = offsets[codes[at]], lengths[codes[at]]
        prefetch(spelled, end + _BYTES_AHEAD)
        store_lanes(spelled, end, load_lanes(text, source))
        done = PADDING
        while done < length:
            store_lanes(spelled, end + done, load_lanes(text, source + done))
            done += PADDING
        end += length
        ends[at + 1] = end
