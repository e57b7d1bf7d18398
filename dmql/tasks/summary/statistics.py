"""The statistics of a column of numbers."""

import math
from typing import NamedTuple

import numpy as np

from dmql.planner.arrays import Array
from dmql.tasks.summary.frequencies import Numbers

_SAFE_EXPONENT = 100
_EXACT_BITS = 53
"""Longer whole numbers differ in digits that only their distances from the least keep."""


class Moments:
    def __init__(self, numbers: Numbers) -> None:
        values, self._counts, self._size = numbers.floats, numbers.counts, numbers.size
        exponent = math.frexp(max(-values[0], values[-1]))[1]
        # A power of two changes no digit, and keeps the cubes of extreme numbers finite.
        self._unit = math.ldexp(1, exponent - 1) if abs(exponent) > _SAFE_EXPONENT else 1.0
        values = values if self._unit == 1 else values / self._unit
        origin = 0.0
        if numbers.values.dtype.kind != "f" and exponent > _EXACT_BITS:
            origin = float(values[0])
            values = (numbers.values - numbers.values[0]).view(np.uint64).astype(np.float64)
        mean = min(max(self._sum(values) / self._size, float(values[0])), float(values[-1]))
        self.mean, self._offsets = origin + mean * self._unit, values - mean
        self._squares = self._sum(self._offsets**2)

    def _sum(self, terms: Array) -> float:
        return float((terms if self._size == len(terms) else terms * self._counts).sum())

    @property
    def deviation(self) -> float:
        if self._size < 2:
            return math.nan
        return math.sqrt(self._squares / (self._size - 1)) * self._unit

    @property
    def rms(self) -> float:
        return math.hypot(self.mean, math.sqrt(self._squares / self._size) * self._unit)

    @property
    def skewness(self) -> float:
        """Adjusted for the size of the sample, as in DuckDB."""
        size, variance = self._size, self._squares / self._size
        if size < 3 or not variance:
            return math.nan
        plain = self._sum(self._offsets**3) / size / variance**1.5
        return plain * math.sqrt(size * (size - 1)) / (size - 2)

    def jackknife(self) -> tuple[float, float, float]:
        """The mean's standard error, the deviation's estimate, and the deviation's error."""
        size = self._size
        mean_error = self.deviation / math.sqrt(size)  # What leaving each row out comes to.
        if size < 3:
            return mean_error, math.nan, math.nan
        left = self._squares - self._offsets**2 * (size / (size - 1))
        deviations = np.sqrt(left.clip(0) / (size - 2))
        estimate = self._sum(deviations) / size
        error = math.sqrt(self._sum((deviations - estimate) ** 2) * (size - 1) / size)
        return mean_error, estimate * self._unit, error * self._unit


class Reach(NamedTuple):
    """How far a box plot's whiskers go: so many box lengths, or to this quantile at each end."""

    value: float
    is_quantile: bool = False


class Box(NamedTuple):
    lower_fence: float
    lower_whisker: float
    upper_whisker: float
    upper_fence: float
    outliers: int


def box_of(numbers: Numbers, reach: Reach) -> Box:
    if reach.is_quantile:
        low, high = numbers.quantile(reach.value), numbers.quantile(1 - reach.value)
    else:
        first, third = numbers.quantile(0.25), numbers.quantile(0.75)
        margin = reach.value and reach.value * (third - first)
        low, high = first - margin, third + margin
    values = numbers.floats
    start, stop = int(values.searchsorted(low)), int(values.searchsorted(high, "right"))
    before, through = numbers.below([start, stop]).tolist()
    ends = (low, high) if reach.is_quantile or start == stop else (values[start], values[stop - 1])
    return Box(low, float(ends[0]), float(ends[1]), high, numbers.size - (through - before))
