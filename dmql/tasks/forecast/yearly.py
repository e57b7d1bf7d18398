"""The slow wave of the year, in series whose step is too short for it to be their season."""

import numpy as np

from dmql.planner.arrays import Array
from dmql.planner.clock import MICROSECONDS
from dmql.tasks.shared.series.steps import Step

_MOST_HARMONICS = 3
_SIGNIFICANCE = 0.01
_YEARS, _DAYS = 400, 146_097  # The calendar repeats after so many.
_FEWEST_STEPS = 50


def steps_in_year(step: Step) -> float | None:
    if not step.seasons:
        return None
    times = np.array([0, _DAYS * MICROSECONDS["day"]])
    steps = int(step.between(times[:1], times[1:])[0]) / _YEARS
    return steps if steps >= _FEWEST_STEPS else None


def yearly_wave(values: Array, year: float, horizon: int) -> Array:
    """At each step of the past and the horizon. It is zero for a row that shows none.

    It is fitted to the changes between four-week means, which a wandering level does not fool.
    """
    from scipy.special import fdtrc

    rows, length = values.shape
    wave, width = np.zeros((rows, length + horizon)), round(28 * year * _YEARS / _DAYS)
    if length < 26 * width:
        return wave
    angles = 2 * np.pi / year * np.arange(length + horizon)
    terms = np.array(
        [f(k * angles) for k in range(1, _MOST_HARMONICS + 1) for f in (np.cos, np.sin)]
    )
    changes, causes = (_changes(own, width) for own in (values, terms[:, :length]))
    count, plain = changes.shape[1], (changes**2).sum(axis=1)
    best = np.full(rows, _SIGNIFICANCE)
    for size in range(2, len(terms) + 1, 2):
        weights = changes @ np.linalg.pinv(causes[:size])
        left, freedom = ((changes - weights @ causes[:size]) ** 2).sum(axis=1), count - size - 1
        chance = fdtrc(size, freedom, (plain / left - 1) * freedom / size)
        is_better = (chance < best) & (plain > 1e-18)
        best[is_better], wave[is_better] = chance[is_better], weights[is_better] @ terms[:size]
    return wave


def _changes(values: Array, width: int) -> Array:
    """About their mean, which is the trend's."""
    recent = values[:, values.shape[1] % width :]
    changes = np.diff(recent.reshape(len(values), -1, width).mean(axis=2))
    return changes - changes.mean(axis=1, keepdims=True)
