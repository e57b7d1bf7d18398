"""Finds what one sorted list has beyond another."""

import numpy as np

from dmql.kernels.jit import Array, kernel
from dmql.kernels.sorting import sort_keys


def beyond(hashes: Array, old: Array) -> Array | None:
    """Flags those that are left once each old one has found its like, if each does.

    The old ones are in ascending order.
    """
    ascending, is_new = hashes.copy(), np.zeros(len(hashes), np.bool_)
    order = sort_keys(ascending)
    return is_new if _match(ascending, order, old, is_new) == len(old) else None


@kernel
def _match(ascending: Array, order: Array, old: Array, is_new: Array) -> int:
    matched = 0
    for at in range(len(ascending)):
        if matched < len(old) and ascending[at] == old[matched]:
            matched += 1
        else:
            is_new[order[at]] = True
    return matched
