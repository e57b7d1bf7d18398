"""Least squares within bounds, by Levenberg and Marquardt, for one model of each of many series."""

from typing import NamedTuple

import numpy as np

from dmql.kernels.forecasting import arima, smoothing
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.workers import check_stop, slices

_ROUNDS = 60
_NUDGE = 1e-7
_TOLERANCE = 2e-3
"""The gain in twice the log-likelihood at which the search ends."""
_LONGEST_STEP = 0.3
"""For a bounded parameter. A leap into a corner, where terms cancel, seldom finds its way back."""
_WORK_PER_CALL = 200_000


class Problems(NamedTuple):
    """A row for each series, whose values are about 1 in size. Equal bounds fix a parameter."""

    values: Array
    cycles: Array
    """For smoothing, two guesses at the first cycle. For ARIMA it has no columns."""
    lower: Array
    upper: Array


class Fits(NamedTuple):
    parameters: Array
    cost: Array
    """The sum of squares that was minimized."""
    squares: Array
    """That of the shocks."""
    means: Array
    impulse: Array


class _Scratch(NamedTuple):
    model: Array
    errors: Array  # At the best point, and at a trial.
    slopes: Array  # By free parameter.
    normal: Array  # The normal equations, with their right side as the last column.
    solved: Array
    trial: Array
    free: Array


def fit(problems: Problems, start: Array, shape: tuple[int, ...], horizon: int = 0) -> Fits:
    """`shape` is ARIMA's. Without a horizon, `means` is of no use."""
    (rows, length), count = problems.values.shape, start.shape[1]
    problems = Problems(*(np.array(own, np.float64, order="C") for own in problems))
    p, q, seasonal_p, seasonal_q, season = shape
    size = max(p + season * seasonal_p, q + season * seasonal_q) + 1
    scratch = _Scratch(
        np.zeros((arima.SCRATCH_ROWS, length + horizon + 2 * size + season + count)),
        np.zeros((2, length)),
        np.zeros((count, length)),
        np.zeros((count, count + 1)),
        np.zeros((count, count + 1)),
        np.zeros(count),
        np.zeros(count, np.int64),
    )
    fits = Fits(
        np.ascontiguousarray(np.clip(start, problems.lower, problems.upper)),
        *np.zeros((2, rows)),
        *(np.zeros((rows, own)) for own in (length + horizon, horizon)),
    )
    for piece in slices(rows, max(_WORK_PER_CALL // (length * size), 1)):
        check_stop()
        _fit_rows(problems, np.array(shape, np.int64), fits, scratch, piece.start, piece.stop)
    return fits


@kernel
def _fit_rows(
    problems: Problems, shape: Array, fits: Fits, scratch: _Scratch, start: int, stop: int
) -> None:
    for row in range(start, stop):
        best, trial, errors = fits.parameters[row], scratch.trial, scratch.errors
        lower, upper, length = problems.lower[row], problems.upper[row], errors.shape[1]
        free = 0
        for index in range(len(best)):
            trial[index] = best[index]
            if lower[index] < upper[index]:
                scratch.free[free] = index
                free += 1
        # The model is run in one place, since each such place is compiled anew. `probed` counts
        # the slopes that have been measured at the best point, and is -1 for a trial step.
        cost, hoped, damping, probed, rounds = np.inf, 0.0, 1e-3, -1, 0
        is_over = free == 0
        while True:
            squares = _run(problems, shape, fits, scratch, row, is_over)
            if probed >= 0:
                for time in range(length):
                    scratch.slopes[probed, time] = (errors[1, time] - errors[0, time]) / _NUDGE
                probed += 1
            else:
                reached = _dot(errors[1], errors[1])
                if is_over:
                    fits.cost[row], fits.squares[row] = reached, squares
                    break
                rounds += 1
                if reached < cost:
                    gain = cost - reached
                    is_over = max(gain, hoped) * length < _TOLERANCE * reached and damping < 3
                    # A step that gains far less than was hoped has crossed the valley.
                    damping = damping / 5 if gain > hoped / 3 else max(damping * 3, 0.1)
                    cost, probed = reached, 0
                    for index in range(len(best)):
                        best[index] = trial[index]
                    for time in range(length):
                        errors[0, time] = errors[1, time]
                else:
                    damping = max(damping * 10, 0.01)
                    is_over = damping > 1e4 or cost == np.inf
                is_over = is_over or rounds >= _ROUNDS or cost < 1e-24
            for index in range(len(best)):
                trial[index] = best[index]
            if is_over:
                probed = -1
            elif 0 <= probed < free:
                trial[scratch.free[probed]] += _NUDGE
            else:
                if probed == free:
                    _set_equations(scratch, free, lower, upper)
                hoped = _step(scratch, free, damping, lower, upper)
                probed = -1


@inner
def _run(
    problems: Problems, shape: Array, fits: Fits, scratch: _Scratch, row: int, is_last: bool
) -> float:
    values, means, errors = problems.values[row], fits.means[row], scratch.errors[1]
    impulse = fits.impulse[row][: fits.impulse.shape[1] * is_last]
    if problems.cycles.shape[1]:
        cycles = problems.cycles[row]
        return smoothing.run(values, cycles, scratch.trial, errors, means, impulse, scratch.model)
    return arima.run(values, shape, scratch.trial, errors, means, impulse, scratch.model)


@inner
def _dot(first: Array, second: Array) -> float:
    even = odd = 0.0  # Two sums, so that an addition need not wait for the last.
    for pair in range(len(first) // 2):
        even += first[2 * pair] * second[2 * pair]
        odd += first[2 * pair + 1] * second[2 * pair + 1]
    return even + odd + (first[-1] * second[-1] if len(first) % 2 else 0.0)


@inner
def _set_equations(scratch: _Scratch, free: int, lower: Array, upper: Array) -> None:
    """A parameter that presses against its bound is left out of them."""
    normal, slopes = scratch.normal, scratch.slopes
    for one in range(free):
        normal[one, free] = -_dot(slopes[one], scratch.errors[0])
        for other in range(one + 1):
            normal[one, other] = normal[other, one] = _dot(slopes[one], slopes[other])
    for one in range(free):
        index = scratch.free[one]
        if scratch.trial[index] == (upper[index] if normal[one, free] > 0 else lower[index]):
            for other in range(free):
                normal[one, other] = normal[other, one] = 0
            normal[one, free] = 0


@inner
def _step(scratch: _Scratch, free: int, damping: float, lower: Array, upper: Array) -> float:
    """Moves the trial by the damped equations' solution, and gives the gain that they foresee."""
    solved = scratch.solved
    for one in range(free):
        for other in range(free + 1):
            solved[one, other] = scratch.normal[one, other]
        solved[one, one] = solved[one, one] * (1 + damping) + 1e-12
    for pivot in range(free):
        for one in range(free):
            if one != pivot:
                factor = solved[one, pivot] / solved[pivot, pivot]
                for other in range(pivot, free + 1):
                    solved[one, other] -= factor * solved[pivot, other]
    longest = _LONGEST_STEP
    for one in range(free):
        solved[one, free] /= solved[one, one]
        if upper[scratch.free[one]] < np.inf:
            longest = max(longest, abs(solved[one, free]))
    hoped = 0.0
    for one in range(free):
        index, before = scratch.free[one], scratch.trial[scratch.free[one]]
        moved = before + solved[one, free] * _LONGEST_STEP / longest
        scratch.trial[index] = min(max(moved, lower[index]), upper[index])
        hoped += (scratch.trial[index] - before) * scratch.normal[one, free]
    return hoped
