"""Lines, moving averages and seasonal indices. Each takes series as the rows of a matrix."""

from functools import partial

import numpy as np

from dmql.kernels.series.medians import slide_median
from dmql.kernels.series.windows import sliding_sums
from dmql.kernels.workers import abandonable
from dmql.planner.arrays import Array

_BRIEF_WORK = 10**7


def line_through(values: Array, times: Array | None = None) -> Array:
    """The least-squares line's value at each place."""
    times = np.arange(values.shape[1]) if times is None else times
    centred = times - times.mean()
    means = values.mean(axis=1, keepdims=True)
    slopes = ((values - means) * centred).sum(axis=1, keepdims=True) / ((centred**2).sum() or 1)
    return means + slopes * centred


def window_sums(values: Array, before: int, after: int) -> Array:
    """Of each value and so many around it, as far as there are any."""
    starts = np.arange(len(values) + 1) * values.shape[1]
    return sliding_sums(values.ravel(), starts, before, after).reshape(values.shape)


def running_median(values: Array, before: int, after: int) -> Array:
    """Of the known values among each and so many around it."""
    medians, window = np.empty(values.shape), np.empty(min(before + after + 2, values.shape[1]))
    slide = partial(slide_median, np.array(values, order="C"), before, after, window, medians)
    if values.size * len(window) > _BRIEF_WORK:
        abandonable(slide)
    else:
        slide()
    return medians


def local_line(values: Array, reach: int) -> tuple[Array, Array]:
    """A line through the values within reach of each, and the weight that it gives to that one.

    Away from the ends that is their mean.
    """
    length = values.shape[1]
    width = min(2 * reach + 1, length)
    half = width // 2
    fitted, weights = window_sums(values, reach, reach) / width, np.full(length, 1 / width)
    offsets = np.arange(width) - (width - 1) / 2
    leverage = 1 / width + offsets**2 / ((offsets**2).sum() or 1)
    head, tail = slice(0, half), slice(half - width, None)
    fitted[:, head], weights[head] = line_through(values[:, :width])[:, head], leverage[head]
    fitted[:, tail], weights[tail] = line_through(values[:, -width:])[:, tail], leverage[tail]
    return fitted, weights


def centred_average(values: Array, season: int) -> Array:
    """Over one season. NaN where that would reach past an end."""
    half = season // 2
    sums = window_sums(values, half, season - 1 - half)
    if season % 2 == 0:
        flat = sums.ravel()  # What runs over into the next series is at an end.
        np.divide(flat[:-1] + flat[1:], 2, out=flat[:-1])
    sums[:, :half] = sums[:, values.shape[1] - half :] = np.nan
    return np.divide(sums, season, out=sums)


def folded(values: Array, season: int) -> Array:
    """By series, cycle and place in the cycle. NaN completes the last."""
    rows, length = values.shape
    cycles = np.full((rows, -(-length // season) * season), np.nan)
    cycles[:, :length] = values
    return cycles.reshape(rows, -1, season)


def repeated(cycle: Array, length: int) -> Array:
    return np.tile(cycle, -(-length // cycle.shape[1]))[:, :length]


def phase_means(values: Array, season: int) -> Array:
    """The mean of the known values at each place in the cycle, or else zero."""
    cycles = folded(values, season)
    is_unknown = np.isnan(cycles)
    cycles[is_unknown] = 0
    counts = cycles.shape[1] - np.einsum("ijk->ik", is_unknown.astype(np.int32))
    return cycles.sum(axis=1) / np.maximum(counts, 1)


def seasonal_indices(values: Array, season: int, known: Array | None = None) -> Array:
    """How far each place in the cycle lies above the trend, centred on zero."""
    excess = values - centred_average(values, season)
    return centred_means(excess if known is None else np.where(known, excess, np.nan), season)


def centred_means(excess: Array, season: int) -> Array:
    indices = phase_means(excess, season)
    return indices - indices.mean(axis=1, keepdims=True)


def filled(values: Array, season: int = 1) -> Array:
    """Bridges each gap with a straight line, and with the season's shape."""
    known = ~np.isnan(values)
    if known.all():
        return values
    bridged = _bridged(values, known)
    for _ in range(3 * (season > 1)):  # The first trend is bent by the straight bridges.
        shape = repeated(seasonal_indices(bridged, season, known), values.shape[1])
        bridged = np.where(known, values, _bridged(values - shape, known) + shape)
    return bridged


def _bridged(values: Array, known: Array) -> Array:
    """A gap at an end takes the nearest known value."""
    length, places = values.shape[1], np.arange(values.shape[1])
    before = np.maximum.accumulate(np.where(known, places, -1), axis=1)
    after = np.minimum.accumulate(np.where(known, places, length)[:, ::-1], axis=1)[:, ::-1]
    before, after = np.where(before < 0, after, before), np.where(after == length, before, after)
    left, right = (np.take_along_axis(values, own % length, axis=1) for own in (before, after))
    return left + (right - left) * (places - before) / np.maximum(after - before, 1)


def autocorrelations(values: Array, most: int) -> Array:
    """At lags from 0 up: the usual estimator, with one mean and one denominator."""
    products = lagged_products(values - values.mean(axis=1, keepdims=True), most)
    return products / products[:, :1]


def lagged_products(values: Array, most: int) -> Array:
    """For each lag from 0 up, the sum of each value times the one so much later."""
    size = 1 << (values.shape[1] + most - 1).bit_length()
    spectrum = np.fft.rfft(values, size)
    return np.fft.irfft(spectrum.real**2 + spectrum.imag**2, size)[:, : most + 1]
