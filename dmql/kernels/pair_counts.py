"""Counts pairs of items in sparse baskets, where bitsets would be mostly zeros."""

import numpy as np

from dmql.kernels.incidence import Lists
from dmql.kernels.jit import Array, kernel
from dmql.kernels.workers import check_stop, parallel_map, shares

_BASKETS_A_CALL = 1 << 14


def count_pairs(contents: Lists, ranks: Array, pairs: Array) -> Array:
    """`pairs` has rows of two ranks, in ascending order. By item, the others rank last.

    It takes room for all the pairs of a rank up to its last one, so those should be most of them.
    """
    firsts, gaps = pairs[:, 0], pairs[:, 1] - pairs[:, 0] - 1
    reaches = np.zeros(len(ranks) + 1, np.int64)
    np.maximum.at(reaches, firsts, gaps + 1)
    starts = np.append(0, (reaches + 1).cumsum())

    def count(share: slice) -> Array:
        counts = np.zeros(starts[-1], np.uint32)
        for first in range(share.start, share.stop, _BASKETS_A_CALL):
            check_stop()
            _count(contents, ranks, starts, first, min(first + _BASKETS_A_CALL, share.stop), counts)
        return counts[starts[firsts] + gaps]

    return np.array(parallel_map(count, shares(len(contents.starts) - 1)), np.int64).sum(axis=0)


@kernel
def _count(
    contents: Lists, ranks: Array, starts: Array, first: int, end: int, counts: Array
) -> None:
    """Each rank has one spare count, for the pairs that are not wanted, which saves a branch."""
    for basket in range(first, end):
        items = contents.members[contents.starts[basket] : contents.starts[basket + 1]]
        for item in items:
            rank = ranks[item]
            start, spare = np.uint64(starts[rank]), np.uint64(starts[rank + 1] - starts[rank] - 1)
            if spare:
                for other in items:
                    counts[start + min(np.uint64(ranks[other] - rank - 1), spare)] += 1
