"""Hashes of a few training rows, by which EVALUATE notices that it has been given those rows."""

import numpy as np

from dmql.kernels.hashing import hash_rows
from dmql.planner.arrays import Array
from dmql.tasks.models.data import Part

WITNESSES = 200


def choose_witnesses(part: Part) -> Array:
    chosen = np.linspace(0, len(part) - 1, min(len(part), WITNESSES)).astype(np.int64)
    return _hashes(part.take(chosen))


def count_found(witnesses: Array, part: Part) -> int:
    return int(np.isin(witnesses, _hashes(part)).sum())


def _hashes(part: Part) -> Array:
    return hash_rows([*part.rows.values, part.target])
