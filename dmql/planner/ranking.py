"""Orders things by scores that carry rounding errors."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.kernels.sorting import sort_keys
from dmql.planner import arrays
from dmql.planner.arrays import Array

_NOISY_BITS = np.uint64(16)


def coarse(scores: Array) -> Array:
    """Whole numbers that rise with scores from 0 up, and are equal if 11 digits of those are."""
    half = np.uint64(1) << (_NOISY_BITS - np.uint64(1))
    return ((scores + 0.0).view(np.uint64) + half) >> _NOISY_BITS


def best_first(scores: Array, names: pa.Array) -> Array:
    """Ties go by the names, so that the order in which terms were added up decides nothing."""
    keys = np.invert(coarse(scores))
    order = sort_keys(keys)
    repeats = np.zeros(len(keys) + 1, np.bool_)
    repeats[1:-1] = keys[1:] == keys[:-1]
    tied = np.flatnonzero(repeats[1:] | repeats[:-1])
    ties = {"key": arrays.to_arrow(keys[tied]), "name": names.take(arrays.to_arrow(order[tied]))}
    settled = pc.sort_indices(arrays.table_of(ties), [(name, "ascending") for name in ties])
    order[tied] = order[tied[arrays.to_numpy(settled)]]
    return order
