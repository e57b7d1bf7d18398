"""MINE AUTOCORRELATION: how a series agrees with itself some steps later."""

from functools import partial

import numpy as np

from dmql.kernels.workers import check_stop
from dmql.planner.arrays import Array
from dmql.planner.options import Option
from dmql.planner.task import Finished, Request, Task
from dmql.tasks.models.options import at_most
from dmql.tasks.series.behind import whole_series
from dmql.tasks.series.blocks import Columns, by_block, finished
from dmql.tasks.series.examples import POWER
from dmql.tasks.series.filters import filled, lagged_products
from dmql.tasks.series.reader import CLAUSES, GAPS, SeriesData, table_from

_COLUMNS = ("lag", "autocorrelation", "pearson", "partial", "p_value")


def _correlogram(given: int | None, season: int, values: Array) -> Columns:
    from scipy.special import chdtrc

    rows, length = values.shape
    usual = min(max(int(10 * np.log10(length)), 2 * season), length // 2)
    lags = np.arange(1, min(given or usual, length - 1) + 1)
    values = filled(values)
    values = (values - values[:, :1]) / np.ptp(values, axis=1, keepdims=True)
    centred = values - values.mean(axis=1, keepdims=True)
    products = lagged_products(centred, len(lags))
    own = products[:, 1:] / products[:, :1]
    ljung_box = length * (length + 2) * np.cumsum(own**2 / (length - lags), axis=1)
    return {
        "lag": np.tile(lags, (rows, 1)),
        "autocorrelation": own,
        "pearson": _pearson(centred, products[:, 1:], length - lags),
        "partial": _partials(own),
        "p_value": chdtrc(lags, ljung_box),
        "count": np.full(rows, len(lags)),
    }


def _pearson(values: Array, products: Array, counts: Array) -> Array:
    """Between the first and the last so many values, each part about its own mean."""
    ends = (values, values[:, ::-1])
    first, last = (np.cumsum(own, axis=1)[:, counts - 1] for own in ends)
    squares = [np.cumsum(own**2, axis=1)[:, counts - 1] for own in ends]
    spreads = np.array([squares[0] - first**2 / counts, squares[1] - last**2 / counts])
    spreads[spreads <= 1e-12 * np.array(squares)] = np.nan
    return ((products - first * last / counts) / np.sqrt(spreads.prod(axis=0))).clip(-1, 1)


def _partials(correlations: Array) -> Array:
    """By the recursion of Durbin and Levinson."""
    partials, weights = np.zeros((2, *correlations.shape))
    variance = np.ones(len(correlations))
    for lag in range(correlations.shape[1]):
        check_stop()
        explained = (weights[:, :lag] * correlations[:, :lag][:, ::-1]).sum(axis=1)
        own = partials[:, lag] = weights[:, lag] = (correlations[:, lag] - explained) / variance
        weights[:, :lag] -= own[:, None] * weights[:, :lag][:, ::-1]
        variance *= 1 - own**2
    return partials


def _mine(request: Request) -> Finished:
    data = SeriesData(request)
    request.context.engine.note("Correlate each series with itself, by the Fourier transform.")
    season = next(iter(data.step.seasons or ()), 1)
    found = by_block(data.series, partial(_correlogram, request.settings["max_lag"], season))
    if data.size:
        data.say(f"Lags are in steps of {data.step.name}.")
    data.labels, found["lag"] = ["lag"], found["lag"].astype(np.int64)
    table = table_from({name: found[name] for name in _COLUMNS})
    return finished(data, table, found["count"], why_empty="No series has two values.")


TASK = Task(
    names=("AUTOCORRELATION", "CORRELOGRAM"),
    summary="The correlation of a series with itself, at each lag.",
    columns=_COLUMNS,
    options=(
        Option(
            "max_lag", at_most(10_000), "The longest lag. By default two calendar cycles or more."
        ),
        GAPS,
    ),
    main_threshold=None,
    clauses=CLAUSES,
    miner=_mine,
    example=f"MINE AUTOCORRELATION {POWER}",
    rows_behind=whole_series,
)
