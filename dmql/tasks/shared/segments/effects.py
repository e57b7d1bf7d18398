"""Predicts a cuboid's cells from the effects of their coarser cells, and judges the misses."""

import math
from typing import NamedTuple

import numpy as np

from dmql.kernels.workers import check_stop
from dmql.planner.arrays import Array

_LEAST_FREEDOM = 2.5
_MOST_REFITS = 4
_MUCH, _FEW = 0.1, 16
_MOST_STEPS = 100
_IGNORED = 1e-9  # The weight of an outlier, which leaves it a prediction but no say.


class Fit(NamedTuple):
    expected: Array
    surprises: Array


def comparable(margins: list[Array]) -> Array:
    """The cells that have company in every margin. A margin would fit any other exactly."""
    cells = np.arange(len(margins[0]))
    while True:
        before = len(cells)
        for margin in margins:
            own = margin[cells]
            cells = cells[np.bincount(own)[own] > 1]
        if len(cells) >= 0.99 * before:
            return cells


def fit(values: Array, weights: Array, margins: list[Array]) -> Fit | None:
    """`margins` give each cell's coarser cells. None if they leave too little to judge by."""
    is_out, surprises, found = np.zeros(len(values), np.bool_), np.zeros(len(values)), None
    beyond_chance = math.sqrt(2 * math.log(len(values) + 20))
    # A lone attribute's members differ by nature, so there the outliers count toward the spread.
    for _ in range(1 + _MOST_REFITS * (len(margins) > 1)):
        own = np.where(is_out, weights * _IGNORED, weights)
        totals = [np.maximum(np.bincount(margin, own), 1e-300) for margin in margins]
        free = _freedoms(own, margins, totals)
        is_judged = (free > 1e-6) & ~is_out
        freedom = float(free[is_judged].sum())
        if freedom < _LEAST_FREEDOM and not found:
            break
        if (residuals := _residuals(values, own, margins, totals)) is None:
            break
        total = float(own * is_judged @ residuals**2)
        # A cell with much of the total needs its exact freedom, which its own pull on the fit is.
        for cell in np.flatnonzero(is_judged & (own * residuals**2 > _MUCH * total * free))[:_FEW]:
            pulled = _residuals(1.0 * (np.arange(len(own)) == cell), own, margins, totals)
            if pulled is not None:
                free[cell], is_judged[cell] = pulled[cell], pulled[cell] > 1e-6
        misses = residuals / np.where(is_judged, free, 1)
        squares = own * residuals * misses * is_judged
        is_exact = (
            total <= 1e-18 * float(own @ values**2) + 1e-6 * own[is_out] @ misses[is_out] ** 2
        )
        scores = np.zeros(len(values))
        if freedom >= _LEAST_FREEDOM and not is_exact:
            scores = _normal_scores(squares / total, freedom)
        surprises = np.where(is_out, surprises, scores)
        expected = np.where(
            np.abs(values - misses) > 10 * _IGNORED * np.abs(values), values - misses, 0
        )
        found = Fit(expected, surprises * np.sign(misses))
        if not (is_new := _culprits(own * residuals**2, scores >= beyond_chance, margins)).any():
            break
        surprises[is_new] = np.maximum(surprises[is_new], beyond_chance)
        is_out |= is_new
    return found


def _normal_scores(shares: Array, freedom: float) -> Array:
    """From each cell's share of the squared misses, Student's t as a normal score as rare."""
    return np.sqrt(-(freedom - 1.5) * np.log(np.maximum(1 - shares, 1e-6)))


def _freedoms(weights: Array, margins: list[Array], totals: list[Array]) -> Array:
    """The share of each cell's miss that the fit leaves: exact for an even grid, and else near."""
    left = np.array([1 - weights / total[m] for m, total in zip(margins, totals, strict=True)])
    product, most = left.prod(axis=0), left.min(axis=0)
    # The product is far too low for a cell that outweighs its neighbours in every margin.
    return np.maximum(product, most * product.sum() / (most.sum() or 1))


def _culprits(sizes: Array, is_far: Array, margins: list[Array]) -> Array:
    """An outlier drags the fit of the cells in line with it, so only the greatest is one.

    But of two that are alone in a margin and of like weight, nothing tells which is off.
    """
    cells = np.flatnonzero(is_far)
    if not len(cells):
        return is_far
    is_peak = is_far.copy()
    for margin in margins:
        is_peak[cells] &= sizes[cells] >= _greatest(sizes, cells, margin)[cells] * (1 - 1e-4)
    peaks = np.flatnonzero(is_peak)
    for margin in margins:
        peak = _greatest(sizes, peaks, margin)
        is_peak |= (np.bincount(margin)[margin] == 2) & (peak > 0) & (sizes >= peak / 8)
    return is_peak


def _greatest(sizes: Array, cells: Array, margin: Array) -> Array:
    """For every cell, the greatest size among those `cells` that share its margin."""
    greatest = np.zeros(margin.max() + 1)
    np.maximum.at(greatest, margin[cells], sizes[cells])
    return greatest[margin]


def _residuals(
    values: Array, weights: Array, margins: list[Array], totals: list[Array]
) -> Array | None:
    """Least squares by conjugate gradients. None if it does not settle."""
    residuals = values - weights @ values / weights.sum()
    rounding = 1e-26 * float(weights @ values**2)
    tolerance = min(1e-14 * len(values) ** 2, 1e-5)
    direction, last = np.zeros(len(values)), math.inf
    for _ in range(_MOST_STEPS):
        check_stop()
        weighted, means, size = weights * residuals, np.zeros(len(values)), 0.0
        for margin, total in zip(margins, totals, strict=True):
            sums = np.bincount(margin, weighted)
            means += (sums / total)[margin]
            size += float(sums @ (sums / total))
        if size <= tolerance * float(weighted @ residuals) + rounding:
            return residuals
        direction, last = means + size / last * direction, size
        residuals = residuals - size / float(weights @ direction**2) * direction
    return None
