"""MINE DECOMPOSITION: a series as a trend, a season and a remainder (the classical method)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from dmql.planner.arrays import Array
from dmql.planner.options import Option
from dmql.planner.task import Finished, Request, Task
from dmql.tasks.models.options import at_most
from dmql.tasks.series.behind import rows_at_time
from dmql.tasks.series.blocks import Columns, by_block, finished
from dmql.tasks.series.examples import POWER
from dmql.tasks.series.filters import (
    centred_average,
    filled,
    local_line,
    repeated,
    seasonal_indices,
)
from dmql.tasks.series.reader import CLAUSES, GAPS, SeriesData
from dmql.tasks.series.seasons import SEASON, TRANSFORM, Seasons, described

_PARTS = ("trend", "seasonal", "remainder")


def _decomposed(window: int | None, values: Array, season: int, is_log: bool) -> Columns:
    length, whole = values.shape[1], filled(values, season)
    seasonal = repeated(seasonal_indices(whole, season, ~np.isnan(values)), length)
    width = window or (season if season > 1 else max(length // 10, 5))
    trend, _ = local_line(whole - seasonal, width // 2)
    if width == season > 1:
        inside = centred_average(whole, season)
        trend = np.where(np.isnan(inside), trend, inside)
    parts = zip(_PARTS, (trend, seasonal, values - trend - seasonal), strict=True)
    return {name: np.exp(own) if is_log else own for name, own in parts}


def _mine(request: Request) -> Finished:
    data, settings = SeriesData(request), request.settings
    seasons, series = Seasons.of(data, settings), data.series
    request.context.engine.note("Find each series' season, and take it and the trend out.")
    # Logarithms change what the columns mean, so they are only offered.
    chosen = replace(seasons, transform=seasons.transform or "none")
    found = by_block(series, lambda own: chosen.each(own, partial(_decomposed, settings["window"])))
    if data.size:
        data.say(f"At a step of {data.step.name}: {described(found)}.")
    if data.size == 1 and not seasons.transform and by_block(series, _log_test(seasons))["log"][0]:
        data.say("Its swings grow with its level. WITH transform = log gives parts that multiply.")
    columns = {"value": series.values} | {name: found[name] for name in _PARTS}
    return finished(data, data.table(series.times, columns), series.lengths)


def _log_test(seasons: Seasons) -> Callable[[Array], Columns]:
    return lambda values: {"log": seasons.choose(values)[1]}


TASK = Task(
    names=("DECOMPOSITION", "SEASONALITY"),
    summary="A series as the sum of a trend, a season and a remainder.",
    columns=("the time", "value", *_PARTS),
    options=(
        SEASON,
        replace(TRANSFORM, summary="With `log` the parts multiply; with `none` they add up."),
        Option(
            "window", at_most(10_000), "The steps that the trend averages. By default a season."
        ),
        GAPS,
    ),
    main_threshold=None,
    clauses=CLAUSES,
    miner=_mine,
    example=f"MINE DECOMPOSITION {POWER}",
    rows_behind=rows_at_time,
)
