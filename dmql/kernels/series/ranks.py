"""Finds values in an ascending list, quickly where they follow one another as they do there."""

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel
from dmql.kernels.workers import parallel_map, slices

_PIECE = 1 << 19


def ranks_among(known: Array, values: Array) -> Array | None:
    """Each value's place, or None if some value is not known."""
    ranks = memory.empty(len(values), np.uint32)
    pieces = slices(len(values), _PIECE)
    found = parallel_map(lambda piece: _follow(known, values[piece], ranks[piece]), pieces)
    return ranks if all(found) else None


@kernel
def _follow(known: Array, values: Array, ranks: Array) -> bool:
    rank = 0
    for row in range(len(values)):
        if rank == len(known) or known[rank] != values[row]:
            rank, high = 0, len(known) - 1
            while rank < high:
                middle = (rank + high) // 2
                rank, high = (middle + 1, high) if known[middle] < values[row] else (rank, middle)
            if known[rank] != values[row]:
                return False
        ranks[row] = rank
        rank += 1
    return True
