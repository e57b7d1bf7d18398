"""The last value again, or the last cycle."""

import numpy as np

from dmql.planner.method import Method
from dmql.tasks.forecast.model import Forecast, Problem, objects
from dmql.tasks.shared.series.filters import repeated


def forecast(problem: Problem) -> Forecast:
    values, season = problem.values, problem.season
    rows, length = values.shape
    earlier = values[:, :-season]
    variance = ((values[:, season:] - earlier) ** 2).sum(axis=1) / (length - season)
    future = repeated(values[:, -season:], problem.horizon)
    return Forecast(
        np.hstack([np.full((rows, season), np.nan), earlier, future]),
        variance[:, None] * (np.arange(problem.horizon) // season + 1),
        np.full(rows, float(length - season)),
        objects([f"the last {'cycle' if season > 1 else 'value'}"] * rows),
        objects([{"sigma": sigma} for sigma in np.sqrt(variance).tolist()]),
    )


METHOD = Method(
    ("naive", "seasonal_naive"),
    "Repeats the last cycle, or with no season the last value.",
    Forecast,
    forecast,
)
