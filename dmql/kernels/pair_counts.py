"""Counts pairs of items in sparse baskets, where bitsets would be mostly zeros."""

import numpy as np

from dmql.kernels.incidence import Lists
from dmql.kernels.jit import Array, kernel
from dmql.kernels.workers import check_stop, slices

_BASKETS_A_CALL = 1 << 14


def count_pairs(contents: Lists, ranks: Array, pairs: Array) -> Array:
    """`pairs` has rows of two ranks, in ascending order. By item, `ranks` is -1 for the others.

    It takes room for all the pairs of a rank up to its last one, so those should be most of them.
    """
    firsts, gaps = pairs[:, 0], pairs[:, 1] - pairs[:, 0] - 1
    reaches = np.zeros(len(ranks) + 1, np.int64)
    np.maximum.at(reaches, firsts, gaps + 1)
    starts = reaches.cumsum() - reaches
    counts = np.zeros(reaches.sum(), np.int64)
    for piece in slices(len(contents.starts) - 1, _BASKETS_A_CALL):
        check_stop()
        _count(contents, ranks, reaches, starts, piece.start, piece.stop, counts)
    return counts[starts[firsts] + gaps]


@kernel
def _count(
    contents: Lists,
    ranks: Array,
    reaches: Array,
    starts: Array,
    first: int,
    end: int,
    counts: Array,
) -> None:
    for basket in range(first, end):
        items = contents.members[contents.starts[basket] : contents.starts[basket + 1]]
        for item in items:
            rank = ranks[item]
            if reaches[rank]:
                for other in items:
                    gap = ranks[other] - rank - 1
                    if 0 <= gap < reaches[rank]:
                        counts[starts[rank] + gap] += 1
