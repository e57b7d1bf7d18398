"""Picks the closed or the maximal itemsets out of all of them.

The search finds those directly, but not where some items may not stand together.
"""

import numpy as np

from dmql.kernels.itemsets.index import Index, find, index_patterns
from dmql.kernels.jit import Array, kernel
from dmql.kernels.patterns import Patterns
from dmql.kernels.workers import parallel_map, slices


def without_supersets(patterns: Patterns, item_count: int, *, of_equal_count: bool) -> Array:
    """Flags the rows that no other row extends by an item."""
    index, kept = index_patterns(patterns, item_count), np.ones(patterns.size, np.bool_)
    parallel_map(
        lambda rows: _strike_subsets(patterns, index, rows.start, rows.stop, of_equal_count, kept),
        slices(patterns.size, 1 << 16),
    )
    return kept


@kernel
def _strike_subsets(
    patterns: Patterns, index: Index, first: int, end: int, of_equal_count: bool, kept: Array
) -> None:
    for row in range(first, end):
        for at in range(patterns.offsets[row], patterns.offsets[row + 1]):
            subset = find(index.slots, index.hashes[row] ^ index.words[patterns.items[at]])
            if subset["count"] and (not of_equal_count or subset["count"] == patterns.counts[row]):
                kept[subset["row"]] = False
