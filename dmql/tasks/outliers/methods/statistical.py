"""Outliers in single columns: by standard deviations, and by the box-plot rule."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from dmql.kernels.workers import parallel_map
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.tasks.outliers.model import Detector, Training, Verdict, check_numbers
from dmql.tasks.outliers.reasons import Causes

_NORMAL_IQR = 1.349

Range = tuple[float, float, float, float]
"""The low end, the usual value, the high end, and the unit in which excesses are counted."""


@dataclass(frozen=True)
class Ranges(Detector):
    """A row scores its greatest excess over a feature's range."""

    ranges: Array
    """By feature, a `Range`. All NaN for a feature that is not judged."""

    def judge(self, rows: Rows, *, explains: bool) -> Verdict:
        low, usual, high, unit = self.ranges.T[:, :, None]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            excesses = np.fmax(np.maximum(low - rows.values, rows.values - high) / unit, 0)
        scores = excesses.max(axis=0)
        if not explains:
            return Verdict(scores)
        expected = np.broadcast_to(usual, excesses.shape)
        return Verdict(scores, Causes.of(rows, excesses.clip(max=1e300), expected))


def _around_mean(values: Array) -> Range:
    mean = float(values.mean()) if values.min() < values.max() else float(values[0])
    return (
        mean,
        mean,
        mean,
        float(np.sqrt(np.square(values - mean).sum() / max(len(values) - 1, 1))),
    )


def _box(values: Array) -> Range:
    """Where the box is flat, the width that a normal curve's would have is the unit."""
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75]).tolist()
    return low, median, high, high - low or _NORMAL_IQR * _around_mean(values)[-1]


def _fit(range_of: Callable[[Array], Range], training: Training) -> Ranges:
    features, lines = training.rows.features, training.rows.values
    check_numbers(training)

    def own_range(index: int) -> Array:
        values = lines[index, ~np.isnan(lines[index])]
        if features[index].is_category or not len(values):
            return np.full(4, np.nan)
        exponent = np.frexp(np.abs(values).max())[1]  # Scaled exactly, so that no square overflows.
        with np.errstate(over="ignore"):  # A unit can exceed the largest double, and becomes that.
            return np.nan_to_num(np.ldexp(range_of(np.ldexp(values, -exponent)), exponent))

    return Ranges(np.array(parallel_map(own_range, range(len(features)))))


METHOD = (
    Method(
        ("zscore", "statistical"),
        "The most standard deviations that any of a row's numbers lies from its column's mean.",
        Ranges,
        partial(_fit, _around_mean),
    ),
    Method(
        ("iqr", "boxplot"),
        "The most interquartile ranges that any of a row's numbers lies beyond the quartiles.",
        Ranges,
        partial(_fit, _box),
    ),
)
