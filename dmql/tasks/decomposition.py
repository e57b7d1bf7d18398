"""MINE DECOMPOSITION: a series as a trend, a season and a remainder (the classical method)."""

from dataclasses import replace
from functools import partial

import numpy as np

from dmql.planner.arrays import Array
from dmql.planner.options import Option, Settings, at_most
from dmql.planner.task import Finished, Request, Task
from dmql.tasks.shared.series.behind import rows_at_time
from dmql.tasks.shared.series.blocks import Columns, by_block, finished
from dmql.tasks.shared.series.examples import POWER
from dmql.tasks.shared.series.filters import (
    centred_average,
    centred_means,
    filled,
    line_through,
    local_line,
    repeated,
)
from dmql.tasks.shared.series.reader import CLAUSES, GAPS, SeriesData
from dmql.tasks.shared.series.seasons import SEASON, TRANSFORM, Seasons, described

_PARTS = ("trend", "seasonal", "remainder")


def _decomposed(settings: Settings, values: Array, season: int, is_log: bool) -> Columns:
    length, whole = values.shape[1], filled(values, season)
    trend = centred_average(whole, season)
    seasonal = repeated(centred_means(values - trend, season), length)
    width = settings["window"] or (season if season > 1 else max(length // 10, 5))
    reach = width // 2
    if width == season > 1:  # The average leaves only the ends to a line.
        span = 2 * reach + 1
        for end, near in (
            (np.s_[:, :reach], np.s_[:, :span]),
            (np.s_[:, -reach:], np.s_[:, -span:]),
        ):
            trend[end] = line_through(whole[near] - seasonal[near])[end]
    else:
        trend, _ = local_line(whole - seasonal, reach)
    parts = [trend, seasonal, values - trend - seasonal]
    if is_log:
        parts = list(map(np.exp, parts))
    if is_log and not settings["transform"]:  # Unasked, the columns must keep their meaning.
        trend, expected = parts[0], parts[0] * parts[1]
        parts = [trend, expected - trend, np.exp(values) - expected]
    return dict(zip(_PARTS, parts, strict=True))


def _mine(request: Request) -> Finished:
    data, settings = SeriesData(request), request.settings
    seasons, series = Seasons.of(data, settings), data.series
    request.context.engine.note("Find each series' season, and take it and the trend out.")
    decompose = partial(_decomposed, settings)
    found = by_block(series, lambda own: seasons.each(own, decompose), is_light=True)
    if data.size:
        data.say(f"At a step of {data.step.name}: {described(found)}.")
    columns = {"value": series.values} | {name: found[name] for name in _PARTS}
    return finished(data, data.table(series.times, columns), series.lengths)


TASK = Task(
    names=("DECOMPOSITION", "SEASONALITY"),
    summary="A series as the sum of a trend, a season and a remainder.",
    columns=("the time", "value", *_PARTS),
    options=(
        SEASON,
        replace(
            TRANSFORM,
            summary="With `log` the parts multiply; with `none` the season keeps one size.",
        ),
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
