"""Hashes of rows of numbers. Stored models hold some, so the function must not change."""

from collections.abc import Sequence

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array

_ODD = np.uint64(0x9E3779B97F4A7C15)


def hash_rows(lines: Sequence[Array] | Array) -> Array:
    """From a line of doubles for each column. All NaNs are alike."""
    hashes = memory.zeros(len(lines[0]), np.uint64)
    for values in lines:
        hashes ^= np.where(np.isnan(values), np.inf, values).view(np.uint64)
        hashes *= _ODD
        hashes ^= hashes >> np.uint64(32)
    return hashes
