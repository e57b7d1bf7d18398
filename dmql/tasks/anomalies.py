"""MINE SERIES ANOMALIES: values far from what their neighbours and their season suggest.

Medians find the suspects. With those replaced, each value is then estimated from the others alone,
so that it neither hides itself nor makes its neighbours look odd.
"""

from dataclasses import replace

import numpy as np

from dmql.planner.arrays import Array
from dmql.planner.options import Option, not_negative
from dmql.planner.task import Finished, Request, Task
from dmql.tasks.shared.series.behind import history, rows_at_time
from dmql.tasks.shared.series.blocks import Columns, by_block, finished
from dmql.tasks.shared.series.examples import POWER
from dmql.tasks.shared.series.filters import (
    filled,
    folded,
    local_line,
    phase_means,
    repeated,
    running_median,
    seasonal_indices,
)
from dmql.tasks.shared.series.reader import CLAUSES, GAPS, SeriesData
from dmql.tasks.shared.series.seasons import SEASON, TRANSFORM, Seasons, described

_FEWEST_VALUES = 8
_LONGEST_RUN = 3
"""Of anomalies. A longer one is taken for a new level."""
_REACHES = (2, 6, 20)
_SUSPECT = 3.5
_NORMAL_AT_90_PERCENT = 1.645
_SMALL_COUNT = 20
_LEAST_SPREAD = 0.3
"""Of the variance over the mean, which is 1 for independent events."""


def _deviation(errors: Array, size: Array, tick: Array | float = 0) -> Array:
    """As a standard deviation, from the errors that are neither the largest nor mostly zero."""
    sizes = np.sort(np.abs(errors), axis=1)
    counts = np.count_nonzero(~np.isnan(sizes), axis=1, keepdims=True)
    usual = np.take_along_axis(sizes, (counts - 1) * 9 // 10, axis=1) / _NORMAL_AT_90_PERCENT
    rounding = 1e-9 * size
    overall = np.sqrt(np.nansum(errors**2, axis=1, keepdims=True) / counts)
    usual = np.maximum(usual, np.minimum(overall, tick / 2))
    return np.maximum(np.where(usual > rounding, usual, overall), rounding)


def _ticks(values: Array) -> Array:
    """The least step of each series that mostly stands still, where rounding hides the noise."""
    steps = np.abs(np.diff(values, axis=1))
    least = steps.min(axis=1, keepdims=True, where=steps > 0, initial=np.inf)
    return np.where((steps == 0).mean(axis=1, keepdims=True) > 0.5, least, 0)


def _by_medians(values: Array, season: int) -> Array:
    shape = np.zeros(values.shape)
    if season > 1:
        excess = values - running_median(values, season // 2, season // 2)
        cycles = np.sort(folded(excess, season), axis=1)
        counts = np.count_nonzero(~np.isnan(cycles), axis=1, keepdims=True)
        middles = (np.take_along_axis(cycles, own // 2, axis=1) for own in (counts - 1, counts))
        shape = repeated(np.add(*middles)[:, 0] / 2, values.shape[1])
    return shape + running_median(values - shape, _LONGEST_RUN, _LONGEST_RUN)


def _from_others(values: Array, season: int) -> tuple[Array, Array]:
    """Each value's estimate, and a factor for how much less sure that is near the ends."""
    length, shape = values.shape[1], np.zeros(values.shape)
    if season > 1:
        adjusted = values - repeated(seasonal_indices(values, season), length)
        excess = values - local_line(adjusted, season)[0]
        counts = np.bincount(np.arange(length) % season)[np.arange(length) % season]
        shape = (repeated(phase_means(excess, season), length) * counts - excess) / (counts - 1)
    adjusted = values - shape
    lines, weights = map(
        np.array, zip(*(local_line(adjusted, own) for own in _REACHES), strict=True)
    )
    errors = (adjusted - lines) / (1 - weights[:, None])
    best = (errors**2).sum(axis=2).argmin(axis=0)
    doubt = np.sqrt((1 - weights[:, length // 2, None]) / (1 - weights))
    return values - errors[best, np.arange(len(values))], doubt[best]


def _scored(values: Array, season: int, is_log: bool) -> Columns:
    if values.shape[1] < _FEWEST_VALUES:
        return dict.fromkeys(("expected", "score"), np.full(values.shape, np.nan))
    whole = filled(values)
    size = np.abs(whole).max(axis=1, keepdims=True) + 1e-290
    expected, ticks = _by_medians(whole, season), _ticks(whole)
    scores = np.abs(values - expected) / _deviation(values - expected, size, ticks)
    for _ in range(3):
        trusted = filled(np.where(scores > _SUSPECT, np.nan, values), season)
        expected, doubt = _from_others(trusted, season)
        errors = (values - expected) / doubt
        scores = np.abs(errors) / _deviation(errors, size, ticks)
    if is_log:
        return {"expected": np.exp(expected), "score": scores}
    return {"expected": expected, "score": _as_counts(values, expected, scores)}


def _as_counts(values: Array, expected: Array, scores: Array) -> Array:
    """Small counts are skewed, so a high one scores no more than its chance does.

    That is Poisson's, widened for a series that is noisier. One that is much steadier is no count.
    """
    from scipy.special import gammainc, ndtri

    whole, mean = np.nan_to_num(values), np.nanmean(values, axis=1, keepdims=True)
    are_counts = ((whole >= 0) & (whole == whole.round())).all(axis=1, keepdims=True)
    if not (are_counts := are_counts & (mean <= _SMALL_COUNT)).any():
        return scores
    # Without the highest error, since a lone spike would pass for noise.
    squares = np.sort(np.nan_to_num(values - expected) ** 2, axis=1)[:, :-1]
    usual = np.minimum(squares, np.maximum(_deviation(values - expected, mean) * 4, 2) ** 2)
    spread = usual.sum(axis=1, keepdims=True) / np.nansum(values, axis=1, keepdims=True)
    is_high = are_counts & (spread > _LEAST_SPREAD) & (values > expected)
    spread, rate = np.maximum(spread, 1), np.maximum(expected, np.minimum(mean, 1))
    chances = gammainc((values - 0.5) / spread + 0.5, rate / spread)
    return np.where(is_high, np.minimum(scores, np.maximum(-ndtri(chances), 0)), scores)


def _tamed(values: Array) -> Array:
    """With the highest spikes cut off, since one of those can drown a season."""
    middle = running_median(values, _LONGEST_RUN, _LONGEST_RUN)
    most = np.quantile(
        np.nan_to_num(np.abs(values - middle)), 0.97, axis=1, keepdims=True, method="lower"
    )
    return np.where(values > 0, values.clip(middle - most, middle + most), values)


def _mine(request: Request) -> Finished:
    data, least = SeriesData(request), request.settings["score"]
    # Of two cycles that differ, neither is the odd one.
    seasons, series = replace(Seasons.of(data, request.settings), cycles=3), data.series
    request.context.engine.note("Estimate each value from its neighbours and its season.")
    found = by_block(series, lambda own: seasons.each(own, _scored, _tamed(own)))
    if data.size:
        data.say(f"At a step of {data.step.name}: {described(found)}.")
    if short := int(np.count_nonzero(series.lengths < _FEWEST_VALUES)):
        data.say(f"Left out {short:,} series with under {_FEWEST_VALUES} values.")
    kept = np.flatnonzero(found["score"] >= least)
    owners = series.owners[kept]
    kept = kept[np.lexsort((-found["score"][kept].round(9), owners))]
    columns = {"value": series.values, "expected": found["expected"], "score": found["score"]}
    table = data.table(series.times[kept], {name: own[kept] for name, own in columns.items()})
    sizes = np.bincount(owners, minlength=data.size)
    return finished(data, table, sizes, {"score": least}, f"No value reaches score = {least:g}.")


TASK = Task(
    names=("SERIES ANOMALIES", "SERIES OUTLIERS"),
    summary="The values that lie far from what their neighbours in time and their season suggest. "
    "MINE ANOMALIES and MINE OUTLIERS mean this when they have SEQUENCE BY.",
    columns=("the time", "value", "expected", "score"),
    options=(
        Option(
            "score", not_negative, "The least distance from what is expected, in usual errors.", 4
        ),
        SEASON,
        TRANSFORM,
        GAPS,
    ),
    main_threshold="score",
    clauses=CLAUSES,
    miner=_mine,
    example=f"MINE ANOMALIES {POWER}",
    rows_behind=rows_at_time,
    backdrop=history,
)
