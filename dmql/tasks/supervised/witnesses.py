"""Hashes of a few training rows, by which EVALUATE notices that it has been given those rows."""

import numpy as np

from dmql.planner.arrays import Array
from dmql.tasks.models.data import Part

WITNESSES = 200
_ODD = np.uint64(0x9E3779B97F4A7C15)


def choose_witnesses(part: Part) -> Array:
    chosen = np.linspace(0, len(part) - 1, min(len(part), WITNESSES)).astype(np.int64)
    return _hashes(part.take(chosen))


def count_found(witnesses: Array, part: Part) -> int:
    return int(np.isin(witnesses, _hashes(part)).sum())


def _hashes(part: Part) -> Array:
    hashes = np.zeros(len(part), np.uint64)
    for values in (*part.rows.values, part.target):
        hashes ^= np.where(np.isnan(values), np.inf, values).view(np.uint64)
        hashes *= _ODD
        hashes ^= hashes >> np.uint64(32)
    return hashes
