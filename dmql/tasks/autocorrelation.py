"""MINE AUTOCORRELATION: how a series agrees with itself some steps later."""

from functools import partial

import numpy as np

from dmql.kernels.workers import check_stop
from dmql.planner.arrays import Array
from dmql.planner.options import Option, at_most
from dmql.planner.task import Finished, Request, Task
from dmql.tasks.shared.series.behind import whole_series
from dmql.tasks.shared.series.blocks import Columns, by_block, finished
from dmql.tasks.shared.series.examples import POWER
from dmql.tasks.shared.series.filters import lagged_products
from dmql.tasks.shared.series.reader import CLAUSES, GAPS, SeriesData, table_from

_COLUMNS = ("lag", "autocorrelation", "pearson", "partial", "p_value")


def _correlogram(given: int | None, season: int, values: Array) -> Columns:
    from scipy.special import chdtrc

    rows, length = values.shape
    usual = min(max(int(10 * np.log10(length)), 2 * season), length // 2)
    lags = np.arange(1, min(given or usual, length - 1) + 1)
    values = (values - values[:, :1]) / (np.nanmax(values, 1) - np.nanmin(values, 1))[:, None]
    # Filled gaps would agree with their neighbours, so only pairs of known values count.
    is_known = ~np.isnan(values)
    known = is_known.sum(axis=1, keepdims=True)
    centred = np.where(is_known, values - np.nansum(values, axis=1, keepdims=True) / known, 0)
    products = lagged_products(centred, len(lags))
    pairs, sums, squares = _paired(centred, is_known, lags)
    sizes = np.where(pairs > 0, pairs + lags, np.nan)
    own = (products[:, 1:] / products[:, :1] * known / sizes).clip(-1, 1)
    ljung_box = np.nancumsum(own**2 * sizes * (sizes + 2) / pairs, axis=1)
    spreads = squares - sums**2 / pairs
    spreads[(spreads <= 1e-12 * squares) | (pairs < 2)] = np.nan
    pearson = (products[:, 1:] - sums.prod(axis=0) / pairs) / np.sqrt(spreads.prod(axis=0))
    return {
        "lag": np.tile(lags, (rows, 1)),
        "autocorrelation": own,
        "pearson": pearson.clip(-1, 1),
        "partial": _partials(own),
        "p_value": chdtrc(
            np.cumsum(~np.isnan(own), axis=1), np.where(np.isnan(own), np.nan, ljung_box)
        ),
        "count": np.full(rows, len(lags)),
    }


def _paired(values: Array, is_known: Array, lags: Array) -> tuple[Array, Array, Array]:
    """For each lag: the pairs, and the sums and squares of their earlier and later values."""
    length = values.shape[1]

    def sums(terms: Array) -> Array:
        if is_known.all():
            ends = (terms, terms[:, ::-1])
            return np.array([np.cumsum(own, axis=1)[:, length - lags - 1] for own in ends])
        spectra = np.fft.rfft([terms, is_known], 2 * length)
        crossed = np.fft.irfft(spectra[0].conj() * spectra[1], 2 * length)
        return np.array([crossed[:, lags], crossed[:, -lags]])

    pairs = length - lags if is_known.all() else sums(is_known)[0].round()
    return pairs, sums(values), sums(values**2)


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
    data = SeriesData(request, interpolates=False)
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
