"""The mean of exponential smoothing and ARIMA, whose errors partly cancel."""

import numpy as np

from dmql.planner.method import Method
from dmql.tasks.forecast import arima, ets
from dmql.tasks.forecast.model import Forecast, Problem, objects


def _forecast(problem: Problem) -> Forecast:
    first, second = ets.automatic(problem), arima.automatic(problem)
    length = problem.values.shape[1]
    means = np.where(np.isnan(second.means), first.means, (first.means + second.means) / 2)
    # Each model's variance takes its parameters as known. For a random walk whose drift is
    # estimated, this factor is exact.
    doubt = 1 + np.arange(1, problem.horizon + 1) / length
    dispute = (first.means - second.means)[:, length:] ** 2 / 4
    return Forecast(
        means,
        (first.variances + second.variances) / 2 * doubt + dispute,
        np.minimum(first.freedom, second.freedom),
        "the mean of " + second.names + " and " + first.names,
        objects(
            [
                one | other | {"sigma": float(np.hypot(one["sigma"], other["sigma"])) / 2**0.5}
                for one, other in zip(first.parameters, second.parameters, strict=True)
            ]
        ),
    )


METHOD = Method(
    ("auto",), "The mean of the best exponential smoothing and the best ARIMA.", Forecast, _forecast
)
