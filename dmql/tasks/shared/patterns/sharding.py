"""Chooses the shards of an itemset search, so that each fits in memory."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, groupby
from operator import itemgetter

import numpy as np

from dmql.kernels.itemsets.shards import Shard
from dmql.planner.arrays import Array
from dmql.planner.budget import Budget
from dmql.planner.streamed import BYTES_PER_BASKET, BYTES_PER_PAIR

_SHARDS_PER_WORKER = 2


def masked_bytes(rows: float, width: int, threads: int) -> float:
    """The masks, their copy while they are merged, and each thread's bitsets at a few depths."""
    return rows * (24 + 8 * -(-width // 64) * (2 + 2 * threads))


class Planner:
    """A unit reads the commoner items of its baskets, and for closed or maximal sets all."""

    def __init__(
        self,
        weights: Array,
        basket_count: int,
        floor: int,
        budget: Budget,
        *,
        may_mask: bool = True,
    ) -> None:
        """`weights` is as `weigh` gives it."""
        self._sums = np.vstack([np.zeros(3, np.int64), np.cumsum(weights, axis=0)]).tolist()
        self._basket_count, self._budget, self._width = basket_count, budget, len(weights)
        self._may_mask = may_mask
        # A unit has a bitset over its baskets for each commoner item that is frequent in them.
        partners = np.minimum(np.arange(len(weights)) + 1, weights[:, 1] // floor)
        self._bitsets = partners * weights[:, 0] / 8

    def shards(self, *, needs_all: bool) -> Iterator[Shard]:
        """Rarest first. Once a unit is too large with all items, shards keep just the commoner."""
        stop = self._width
        while stop:
            needs_all = needs_all and self._need(stop - 1, stop, needs_all) <= self._budget.shard
            count = bisect_right(
                range(1, stop + 1),
                self._budget.shard,
                key=lambda count: self._need(stop - count, stop, needs_all),
            )
            first = max(stop - count, self._fair_start(stop))
            shard = self._shard(min(first, stop - 1), stop, needs_all)[0]
            # Alone and too large, a unit still fits if few items are frequent beside it.
            yield shard if count else shard._replace(is_masked=True)
            stop = shard.first

    def _fair_start(self, stop: int) -> int:
        """Where a shard may start that leaves work for the other workers."""
        if self._budget.workers == 1:
            return 0
        share = self._sums[-1][1] / (_SHARDS_PER_WORKER * self._budget.workers)
        return max(bisect_right(self._sums, self._sums[stop][1] - share, key=itemgetter(1)) - 1, 0)

    def _need(self, first: int, stop: int, has_all: bool) -> float:
        return self._shard(first, stop, has_all)[1]

    def _shard(self, first: int, stop: int, has_all: bool) -> tuple[Shard, float]:
        """And at most how much memory it needs."""
        width, column = (self._width, 2) if has_all else (stop, 1)
        low, high = self._sums[first], self._sums[stop]
        rows = min(high[0] - low[0], self._basket_count)
        pairs = min(high[column] - low[column], self._sums[width][0])
        threads = min(self._budget.threads, stop - first)
        listed = BYTES_PER_BASKET * rows + BYTES_PER_PAIR * pairs
        listed += 2 * threads * self._bitsets[first:stop].max()
        distinct = min(rows, 2 ** min(width, 64))
        masked = masked_bytes(distinct, width, threads) if self._may_mask else np.inf
        return Shard(first, stop, width, bool(masked < listed), 4 * (rows + pairs)), min(
            masked, listed
        )


def waves(shards: list[Shard], size: float) -> list[list[Shard]]:
    """Shards that are dealt out together, which take about so many bytes on disk."""
    starts = accumulate((shard.size for shard in shards), initial=0.0)
    placed = groupby(zip(shards, starts, strict=False), lambda own: own[1] // size)
    return [[shard for shard, _ in wave] for _, wave in placed]
