"""Sequential patterns as results show them, which is as lists of lists of items; and back."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.kernels.patterns import Patterns
from dmql.kernels.sequences.course import JOINS
from dmql.planner.arrays import Array, to_arrow, to_numpy
from dmql.planner.vocabulary import Speller


class SequenceSpeller(Speller):
    def lists(self, offsets: Array, codes: Array) -> pa.Array:
        """`codes` are steps."""
        firsts: Array = np.arange(len(codes) + 1, dtype=np.int32)
        if codes.max(initial=0) >= JOINS:
            firsts = np.flatnonzero(np.append(codes < JOINS, True))
            offsets = np.append(0, np.cumsum(codes < JOINS))[offsets]
            codes = codes & np.uint32(JOINS - 1)
        return pa.ListArray.from_arrays(
            to_arrow(offsets.astype(np.int32)), super().lists(firsts, codes)
        )


def items_of(sequences: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.list_flatten(pc.list_flatten(sequences))


def as_patterns(sequences: pa.ChunkedArray, numbers: Array) -> Patterns:
    """`numbers` has one for each of `items_of`, and those must ascend with the items."""
    firsts, starts = (
        np.append(0, np.cumsum(to_numpy(pc.list_value_length(lists))))
        for lists in (pc.list_flatten(sequences), sequences)
    )
    steps = numbers.astype(np.uint32) | np.uint32(JOINS)
    steps[firsts[:-1]] &= np.uint32(JOINS - 1)
    return Patterns(firsts[starts], steps, np.zeros(len(sequences), np.int64))
