"""Fills a row's missing numbers with what its others imply, if all are jointly normal."""

from typing import NamedTuple

import numpy as np

from dmql.kernels.workers import check_stop, slices
from dmql.planner.arrays import Array
from dmql.planner.encoding import group_rows

_CELLS_A_BATCH = 1 << 20


class _Batch(NamedTuple):
    """Rows that lack equally many numbers."""

    rows: Array
    patterns: Array
    """The distinct sets of dimensions that they lack."""
    picks: Array
    """Each row's pattern."""


class Gaps:
    def __init__(self, is_missing: Array) -> None:
        """By dimension and then row."""
        self._batches: list[_Batch] = []
        width = len(is_missing)
        for lost, alike in enumerate(group_rows(is_missing.sum(axis=0), width + 1)[1:], 1):
            for piece in slices(len(alike), 1 + _CELLS_A_BATCH // (lost * lost + width)):
                flags = np.ascontiguousarray(is_missing[:, alike[piece]].T)
                packed = np.packbits(flags, axis=1)
                keys = packed.view(f"V{packed.shape[1]}").reshape(-1)
                _, firsts, picks = np.unique(keys, return_index=True, return_inverse=True)
                patterns = np.nonzero(flags[firsts])[1].reshape(-1, lost)
                self._batches.append(_Batch(alike[piece], patterns, picks))

    def fill(self, points: Array, precision: Array) -> Array:
        """In place, for points whose mean is zero. Returns the sum of the guesses' covariances."""
        doubt = np.zeros(precision.shape)
        for rows, patterns, picks in self._batches:
            check_stop()
            blocks = patterns[:, :, None], patterns[:, None, :]
            covariances, lost = np.linalg.inv(precision[blocks]), patterns[picks]
            pulls = np.take_along_axis(points.take(rows, axis=1).T @ precision, lost, axis=1)
            points[lost, rows[:, None]] -= np.einsum("rij,rj->ri", covariances[picks], pulls)
            np.add.at(doubt, blocks, covariances * np.bincount(picks)[:, None, None])
        return doubt
