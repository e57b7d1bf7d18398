"""The rows of a forecast, and what is said about it."""

from fractions import Fraction

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.options import Option, at_most, one_of, share
from dmql.planner.task import Finished, Request
from dmql.tasks.forecast.forecaster import LONGEST_HISTORY, Forecaster
from dmql.tasks.shared.series.blocks import Columns, finished
from dmql.tasks.shared.series.reader import GAPS, SeriesData
from dmql.tasks.shared.series.seasons import SEASON, TRANSFORM, described
from dmql.wording import counted

BAND = ("forecast", "lower", "upper")


def _confidence(name: str, value: tree.Values) -> Fraction:
    if (parsed := share(name, value)) in (0, 1):
        raise Error(f"{name} lies between 0 and 100%, and is neither.", value.span)
    return parsed


OPTIONS = (
    Option("horizon", at_most(10_000), "Steps ahead. By default a calendar's cycle, or 10."),
    Option(
        "confidence", _confidence, "The chance that a value is within its bounds.", Fraction(19, 20)
    ),
    SEASON,
    TRANSFORM,
    GAPS,
    Option(
        "show",
        one_of("forecast", "history", "parameters"),
        "`history` adds the past and a column `value`. `parameters` lists the fitted model.",
        "forecast",
    ),
)


def mine_forecast(request: Request) -> Finished:
    data, settings = SeriesData(request), request.settings
    forecaster = Forecaster(request, data)
    request.context.engine.note("Fit models to each series, and run them on into the future.")
    found, horizon = forecaster.run(data.series), forecaster.horizon
    _report(data, found, horizon)
    if settings["show"] == "parameters":
        table, owners = _parameters(found)
        data.labels = ["model", "parameter"]
    else:
        series = data.series
        last = np.repeat(series.times[series.starts[1:] - 1], horizon)
        times = data.step.after(last, np.tile(np.arange(1, horizon + 1), len(series)))
        owners = np.repeat(np.arange(len(series)), horizon)
        columns = {name: found[name] for name in BAND}
        if settings["show"] == "history":
            past = {"value": series.values, "forecast": found["fitted"]}
            places = np.repeat(series.starts[1:], horizon)
            unknown = np.full(len(series.values), np.nan)
            columns = {
                name: np.insert(past.get(name, unknown), places, columns.get(name, np.nan))
                for name in ("value", *BAND)
            }
            times, owners = (
                np.insert(series.times, places, times),
                np.insert(series.owners, places, owners),
            )
        table = data.table(times, columns)
    thresholds = {"horizon": horizon, "confidence": float(settings["confidence"])}
    return finished(data, table, np.bincount(owners, minlength=data.size), thresholds)


def _parameters(found: Columns) -> tuple[pa.Table, Array]:
    listed = [
        {"season": season, "log": is_log} | own
        for own, season, is_log in zip(
            found["parameters"], found["season"], found["log"], strict=True
        )
    ]
    owners = np.repeat(np.arange(len(listed)), list(map(len, listed)))
    columns = {
        "model": arrays.strings(found["model"][owners].tolist()),
        "parameter": arrays.strings([name for own in listed for name in own]),
        "value": arrays.floats(
            np.array([value for own in listed for value in own.values()], float)
        ),
    }
    return arrays.table_of(columns), owners


def _report(data: SeriesData, found: Columns, horizon: int) -> None:
    if not data.size:
        return
    ahead = f"Forecast {counted(horizon, 'step')} of {data.step.name}"
    if data.size == 1:
        data.say(f"{ahead} by {found['model'][0]}: {described(found)}.")
    else:
        data.say(f"{ahead}, with {described(found)}. WITH show = parameters lists the models.")
    if short := int(found["is_short"].sum()):
        data.say(
            f"In {short:,} series there are too few values for a model, so the last are repeated."
        )
    if data.series.lengths.max() > LONGEST_HISTORY:
        data.say(f"A model learns from the latest {LONGEST_HISTORY:,} values of its series.")
