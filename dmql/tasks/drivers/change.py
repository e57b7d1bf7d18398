"""How a measure changed from the second group to the first, and each segment's part in that."""

import numpy as np

from dmql.planner.arrays import Array
from dmql.tasks.shared.segments.facts import Rows

_SUM, _GROSS, DIVISOR = range(3)


def totals_of(rows: Rows, chosen: Array | slice = slice(None)) -> Array:
    """[group, term]: the sum, the sum without regard to sign, and a ratio's divisor."""
    is_first, above, *below = (column[chosen] for column in rows.numbers)
    terms, sides = (above, np.abs(above), *below), (1.0 * is_first, 1.0 * ~is_first)
    return np.array([[term @ side for term in terms] for side in sides])


def is_ratio(totals: Array) -> bool:
    return totals.shape[-1] > DIVISOR


def relative_change(totals: Array) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        now, before = totals[:, _SUM] / (totals[:, DIVISOR] if is_ratio(totals) else 1)
        return float(np.nan_to_num(abs(now - before) / (abs(now) + abs(before)), nan=1))


def _growth(whole: Array) -> float:
    """A sum's change over its gross size, since gains and losses can cancel to any net one."""
    (now, _), (before, gross) = whole
    return float((now - before) / gross) if gross else 0.0


def sizes_and_surprises(rows: Rows, whole: Array) -> tuple[Array, Array]:
    """By row. The surprises add up to zero over any segment that moved like the whole."""
    is_first, above, *below = rows.numbers
    if not below:
        sizes = np.abs(above)
        return sizes, np.where(is_first, above, sizes * -_growth(whole) - above)
    # A segment's pull on a ratio is its weight times how far it lies from the whole.
    scales = 1 / np.where(whole[:, DIVISOR], whole[:, DIVISOR], 1)
    scale = np.where(is_first, scales[0], -scales[1])
    pulls = (above - below[0] * np.where(is_first, *(whole[:, _SUM] * scales))) * scale
    return np.maximum(np.abs(below[0] * scale), 1e-12 * (above != 0)), pulls


def describe(totals: Array, whole: Array) -> list[Array]:
    """The result's numbers, from the totals of each segment."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return (_of_ratios if is_ratio(whole) else _of_sums)(totals, whole)


def _share(parts: Array, now: float, before: float) -> Array:
    has_changed = abs(now - before) > 1e-12 * abs(before)
    return parts / (now - before) if has_changed else np.full(len(parts), np.nan)


def _of_sums(totals: Array, whole: Array) -> list[Array]:
    now, before = totals[:, :, _SUM].T
    unexpected = now - before - totals[:, 1, _GROSS] * _growth(whole)
    return [now, before, now - before, _share(now - before, *whole[:, _SUM]), unexpected]


def _of_ratios(totals: Array, whole: Array) -> list[Array]:
    """Mix and rate are taken at the midpoint, so over any partition they add up to the change."""
    above, below = totals[:, :, _SUM], totals[:, :, DIVISOR]
    now, before = np.where(below, above / below, np.nan).T
    weights, (all_now, all_before) = below / whole[:, DIVISOR], whole[:, _SUM] / whole[:, DIVISOR]
    is_gone, is_new = np.isnan(now), np.isnan(before)
    # A segment that appears or vanishes has one rate, and so only a mix.
    rates = np.nan_to_num([np.where(is_gone, before, now), np.where(is_new, now, before)])
    mix = (weights[:, 0] - weights[:, 1]) * (rates.mean(axis=0) - (all_now + all_before) / 2)
    # Orders without visits move the whole, though they have no weight.
    weightless = np.where(below, 0, above / whole[:, DIVISOR]) @ [1, -1]
    rate = weights.mean(axis=1) * (rates[0] - rates[1]) + weightless
    moved = now - before - (all_now - all_before)
    unexpected = np.select([is_new, is_gone], [now - all_now, all_before - before], moved)
    share = _share(mix + rate, all_now, all_before)
    return [now, before, now - before, share, unexpected, mix, rate]
