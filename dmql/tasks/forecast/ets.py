"""Exponential smoothing: a level, a trend that may be damped, and a season."""

import numpy as np

from dmql.kernels.forecasting.fitting import Problems, fit
from dmql.kernels.forecasting.smoothing import ALPHA, BETA, GAMMA, PHI, SLOPE
from dmql.planner.arrays import Array
from dmql.planner.method import Method
from dmql.planner.options import Option, one_of, share
from dmql.tasks.forecast.model import Forecast, Problem, criterion, objects
from dmql.tasks.shared.series.filters import line_through, repeated, seasonal_indices

_RATES = {"alpha": ALPHA, "beta": BETA, "gamma": GAMMA, "phi": PHI}
_TRENDS = {"none": "no trend", "damped": "a damped trend", "linear": "a trend"}
_EARLY_CYCLES = 3


def smooth(problem: Problem, trends: list[str], given: dict[str, float]) -> Forecast:
    """Takes the best of some kinds of trend."""
    values, season = problem.values, problem.season
    rows, length = values.shape
    shape = (0, 0, 0, 0, season)
    cycles = np.hstack(
        [seasonal_indices(own, season) for own in (values, values[:, : _EARLY_CYCLES * season])]
    )
    start = _first_guess(values, cycles[:, season:])
    bounds = [_bounds(trend, season, given) for trend in trends]
    # The blend of two cycles stands for all but one of a cycle's values.
    counts = np.array([(low < high).sum() + max(season - 2, 0) for low, high in bounds])
    fits = [
        fit(Problems(values, cycles, *np.tile(own[:, None], (1, rows, 1))), start, shape)
        for own in bounds
    ]
    scores = [criterion(own.cost, length, n) for own, n in zip(fits, counts, strict=True)]
    choices = np.argmin(scores, axis=0)
    best = np.stack([own.parameters for own in fits])[choices, np.arange(rows)]
    final = fit(Problems(values, cycles, best, best), best, shape, problem.horizon)
    freedom = np.maximum(length - counts[choices], 1.0)
    variance = final.squares / freedom
    kinds = [trends[choice] for choice in choices]
    shown = {trend: _shown(trend, season) for trend in trends}
    return Forecast(
        final.means,
        variance[:, None] * np.cumsum(final.impulse**2, axis=1),
        freedom,
        objects([f"exponential smoothing with {_TRENDS[kind]}" for kind in kinds]),
        objects(
            [
                {name: own[_RATES[name]] for name in shown[kind]} | {"sigma": sigma}
                for own, kind, sigma in zip(
                    best.tolist(), kinds, np.sqrt(variance).tolist(), strict=True
                )
            ]
        ),
    )


def _shown(trend: str, season: int) -> list[str]:
    has = {"alpha": True, "beta": trend != "none", "gamma": season > 1, "phi": trend == "damped"}
    return [name for name in _RATES if has[name]]


def _first_guess(values: Array, cycle: Array) -> Array:
    early = values[:, : max(10, 2 * cycle.shape[1])]
    line = line_through(early - repeated(cycle, early.shape[1]))
    slope = line[:, 1] - line[:, 0]
    columns = np.broadcast_arrays(0.3, 0.05, 0.1, 0.95, line[:, 0] - slope, slope, 0.5)
    return np.column_stack(columns)


def _bounds(trend: str, season: int, given: dict[str, float]) -> Array:
    """The lower ones and the upper ones, in the kernel's order."""
    rate, any_size = (0, 1), (-np.inf, np.inf)
    seasonal, damping = (0, season > 1), (0.8, 0.98) if trend == "damped" else (1, 1)
    bounds = np.array([(1e-4, 1), rate, seasonal, damping, any_size, any_size, seasonal], float)
    if trend == "none":
        bounds[[BETA, SLOPE]] = 0
    for name in set(given).intersection(_shown(trend, season)):
        bounds[_RATES[name]] = given[name]
    return bounds.T


def automatic(problem: Problem) -> Forecast:
    """In logarithms a trend is growth at a fixed rate. That is trusted to last only in a series
    that is steady enough to have a season.
    """
    is_damped = problem.is_log and problem.season == 1
    return smooth(problem, [own for own in _TRENDS if own != "linear" or not is_damped], {})


def _forecast(problem: Problem) -> Forecast:
    settings = problem.settings
    if not any(name in settings for name in (*_RATES, "trend")):
        return automatic(problem)
    given = {name: float(settings[name]) for name in _RATES if name in settings}
    trends = [t for t in _TRENDS if given.keys() - {"gamma"} <= set(_shown(t, problem.season))]
    return smooth(problem, [settings["trend"]] if settings["trend"] else trends, given)


METHOD = Method(
    ("ets", "exponential", "exponential_smoothing", "holt_winters"),
    "Exponential smoothing. What is not given is fitted by least squares.",
    Forecast,
    _forecast,
    (
        Option("trend", one_of(*_TRENDS), "`none`, `damped` or `linear`. By default the best."),
        Option("alpha", share, "How fast the level follows the values."),
        Option("beta", share, "How fast the slope follows the level."),
        Option("gamma", share, "How fast the season follows the values."),
        Option("phi", share, "How much of a damped slope is left after a step."),
    ),
)
