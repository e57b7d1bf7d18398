"""Texts and lists as runs of numbers."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode


class Runs(NamedTuple):
    lengths: Array
    symbols: Array
    """Those of all rows, end to end."""

    @property
    def owners(self) -> Array:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)


def characters(texts: pa.ChunkedArray) -> Runs:
    """Unicode's code points. NULL has none."""
    present = [text or "" for text in texts.to_pylist()]
    points = np.frombuffer("".join(present).encode("utf-32-le"), np.uint32)
    return Runs(np.fromiter(map(len, present), np.int64, len(present)), points)


def elements(lists: pa.ChunkedArray) -> Runs:
    """Codes from zero. A NULL list has none."""
    lengths = np.zeros(len(lists), np.int64)
    lengths[arrays.to_flags(lists.is_valid())] = arrays.to_numpy(
        pc.list_value_length(lists).drop_null()
    )
    return Runs(lengths, encode(pc.list_flatten(lists)).codes)
