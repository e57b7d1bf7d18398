"""How a measure changed from the second group to the first, and each segment's part in that."""

import numpy as np

from dmql.planner.arrays import Array
from dmql.tasks.segments.facts import Rows


def totals_of(rows: Rows, chosen: Array | slice = slice(None)) -> Array:
    """[group, term]"""
    is_first, *terms = (column[chosen] for column in rows.numbers)
    return np.array([[term @ side for term in terms] for side in (is_first, ~is_first)], np.float64)


def relative_change(totals: Array) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        now, before = totals[:, 0] / totals[:, 1] if totals.shape[1] == 2 else totals[:, 0]
        return float(np.nan_to_num(abs(now - before) / (abs(now) + abs(before)), nan=1))


def _growth(now: float, before: float) -> float:
    return now / before if before else 1.0


def sizes_and_surprises(rows: Rows, whole: Array) -> tuple[Array, Array]:
    """By row. The surprises add up to zero over any segment that moved like the whole."""
    is_first, above, *below = rows.numbers
    if not below:
        return np.abs(above), above * np.where(is_first, 1, -_growth(*whole[:, 0]))
    # A segment's pull on a ratio is its weight times how far it lies from the whole.
    scales = 1 / np.where(whole[:, 1], whole[:, 1], 1)
    scale = np.where(is_first, scales[0], -scales[1])
    pulls = (above - below[0] * np.where(is_first, *(whole[:, 0] * scales))) * scale
    return np.maximum(np.abs(below[0] * scale), 1e-12 * (above != 0)), pulls


def describe(totals: Array, whole: Array) -> list[Array]:
    """The result's numbers, from the totals of each segment."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return (_of_ratios if whole.shape[1] == 2 else _of_sums)(totals, whole)


def _share(parts: Array, now: float, before: float) -> Array:
    has_changed = abs(now - before) > 1e-12 * abs(before)
    return parts / (now - before) if has_changed else np.full(len(parts), np.nan)


def _of_sums(totals: Array, whole: Array) -> list[Array]:
    now, before = totals[:, :, 0].T
    unexpected = now - before * _growth(*whole[:, 0])
    return [now, before, now - before, _share(now - before, *whole[:, 0]), unexpected]


def _of_ratios(totals: Array, whole: Array) -> list[Array]:
    """Mix and rate are taken at the midpoint, so over any partition they add up to the change."""
    now, before = np.where(totals[:, :, 1], totals[:, :, 0] / totals[:, :, 1], np.nan).T
    weights, (all_now, all_before) = totals[:, :, 1] / whole[:, 1], whole[:, 0] / whole[:, 1]
    is_gone, is_new = np.isnan(now), np.isnan(before)
    # A segment that appears or vanishes has one rate, and so only a mix.
    rates = np.array([np.where(is_gone, before, now), np.where(is_new, now, before)])
    mix = (weights[:, 0] - weights[:, 1]) * (rates.mean(axis=0) - (all_now + all_before) / 2)
    rate = weights.mean(axis=1) * (rates[0] - rates[1])
    moved = now - before * _growth(all_now, all_before)
    unexpected = np.select([is_new, is_gone], [now - all_now, all_before - before], moved)
    share = _share(mix + rate, all_now, all_before)
    return [now, before, now - before, share, unexpected, mix, rate]
