"""Counts pairs of items in sparse baskets, where bitsets would be mostly zeros."""

from typing import NamedTuple

import numpy as np

from dmql.kernels.bags import Bags
from dmql.kernels.jit import Array, kernel
from dmql.kernels.layout import Pairs, drop_repeats, row_shares
from dmql.kernels.workers import check_stop, parallel_map

_BASKETS_A_CALL = 1 << 14


class Contents(NamedTuple):
    """The distinct items of each basket."""

    spans: Array  # [basket]: where its items start and end.
    items: Array
    counts: Array  # By item.

    @staticmethod
    def of(pairs: Pairs, item_count: int) -> "Contents":
        """Leaves out the items from `item_count` on."""
        starts, items = Bags.of(*pairs, item_count)
        spans = np.column_stack([starts[:-1], starts[1:]])
        counts = np.array(drop_repeats(spans, items, item_count), np.int64).sum(axis=0)
        return Contents(spans, items, counts)


def count_pairs(contents: Contents, ranks: Array, pairs: Array) -> Array:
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

    by_share = parallel_map(count, row_shares(contents.spans, contents.items))
    return np.array(by_share, np.int64).sum(axis=0)


@kernel
def _count(
    contents: Contents, ranks: Array, starts: Array, first: int, end: int, counts: Array
) -> None:
    """Each rank has one spare count, for the pairs that are not wanted, which saves a branch."""
    for basket in range(first, end):
        items = contents.items[contents.spans[basket, 0] : contents.spans[basket, 1]]
        for item in items:
            rank = ranks[item]
            start, spare = np.uint64(starts[rank]), np.uint64(starts[rank + 1] - starts[rank] - 1)
            if spare:
                for other in items:
                    counts[start + min(np.uint64(ranks[other] - rank - 1), spare)] += 1
