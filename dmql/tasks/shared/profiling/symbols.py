"""Texts and lists as runs of numbers."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.kernels import memory
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode

_LAST_IN_ASCII = 127


class Runs(NamedTuple):
    lengths: Array
    symbols: Array
    """Those of all rows, end to end."""

    @property
    def owners(self) -> Array:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)


def characters(texts: pa.ChunkedArray) -> Runs:
    """Unicode's code points. NULL has none."""
    lengths = _lengths(pc.utf8_length(texts))
    points, done = memory.empty(lengths.sum(), np.uint32), 0
    for chunk in texts.drop_null().chunks:
        offsets, data = arrays.string_buffers(chunk)
        own = data[offsets[0] : offsets[-1]]
        if own.max(initial=0) > _LAST_IN_ASCII:
            own = np.frombuffer(own.tobytes().decode().encode("utf-32-le"), np.uint32)
        points[done : done + len(own)] = own
        done += len(own)
    return Runs(lengths, points)


def elements(lists: pa.ChunkedArray) -> Runs:
    """Codes from zero. A NULL list has none."""
    return Runs(_lengths(pc.list_value_length(lists)), encode(pc.list_flatten(lists)).codes)


def _lengths(counts: pa.ChunkedArray) -> Array:
    lengths = np.zeros(len(counts), np.int64)
    lengths[arrays.to_flags(counts.is_valid())] = arrays.to_numpy(counts.drop_null())
    return lengths
