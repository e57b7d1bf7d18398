"""EVALUATE for a forecast: against the values that came later, or else as a back-test."""

from dataclasses import replace
from functools import partial
from operator import itemgetter

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.classes import statement_of
from dmql.planner.options import Option, Settings, at_most
from dmql.planner.results import led_by
from dmql.planner.task import Request, Use
from dmql.sql import quote_name
from dmql.tasks.forecast import naive
from dmql.tasks.forecast.forecaster import Forecaster
from dmql.tasks.forecast.miner import BAND
from dmql.tasks.shared.series.blocks import Columns
from dmql.tasks.shared.series.reader import GAPS, Series, SeriesData
from dmql.wording import counted


def _metrics(actual: Array, found: Columns, owners: Array, size: int) -> dict[str, Array]:
    """Each by series. The share of a value that is zero is undefined, and left out."""

    def mean(values: Array) -> Array:
        counts = np.isfinite(values)
        return np.bincount(owners[counts], values[counts], size) / np.bincount(
            owners[counts], minlength=size
        )

    errors = found["forecast"] - actual
    is_inside = (found["lower"] <= actual) & (actual <= found["upper"])
    with np.errstate(all="ignore"):
        return {
            "count": np.bincount(owners[np.isfinite(errors)], minlength=size) * 1.0,
            "mae": mean(np.abs(errors)),
            "rmse": np.sqrt(mean(errors**2)),
            "mape": mean(np.abs(errors / actual)),
            "bias": mean(errors),
            "coverage": mean(np.where(np.isnan(errors + found["lower"]), np.nan, is_inside)),
        }


def _table(request: Request, data: SeriesData, columns: dict[str, dict[str, Array]]) -> pa.Table:
    names = list(columns["value"])
    kept = np.flatnonzero(columns["value"]["count"])
    table = {"metric": arrays.strings(names * len(kept))}
    for name, metrics in columns.items():
        table[name] = arrays.floats(np.column_stack(list(metrics.values()))[kept].ravel())
    owners = arrays.to_arrow(np.repeat(kept, len(names)))
    keys = [column.take(owners) for column in data.partitions]
    return led_by(arrays.table_of(table), [own.name for own in request.source.partitions], keys)


def _back_test(request: Request, _: Entry, settings: Settings) -> pa.Table:
    """Hides the last horizon, then the last two, and so on, but never more than half a series."""
    data = SeriesData(request)
    series, own = data.series, Forecaster(request, data)
    rivals = {"value": own, "naive": Forecaster(replace(request, method=naive.METHOD), data)}
    folds = np.minimum(series.lengths // 2 // own.horizon, settings["folds"])
    if data.size and not folds.any():
        message = f"A back-test of {counted(own.horizon, 'step')} needs {2 * own.horizon:,} values."
        raise Error(message, hint="Mine the forecast with a shorter horizon.")
    if short := int(np.count_nonzero(folds == 0)):
        data.say(f"Left out {short:,} series with under {2 * own.horizon:,} values.")
    request.context.engine.note("Forecast again from earlier times, and compare.")
    if data.size:
        data.say(
            f"Forecast {counted(own.horizon, 'step')} from {'up to ' * (data.size > 1)}"
            f"{counted(folds.max(), 'earlier time')}. naive repeats the last cycle or value."
        )
    hidden = [own.horizon * (fold + 1) for fold in range(folds.max(initial=1))]
    tried = [np.flatnonzero(folds > fold) for fold in range(len(hidden))]
    owners = np.repeat(np.concatenate(tried), own.horizon)
    origins = np.concatenate([series.starts[1:][n] - h for n, h in zip(tried, hidden, strict=True)])
    actual = series.values[origins[:, None] + np.arange(own.horizon)].ravel()
    scored = {}
    for name, rival in rivals.items():
        runs = [
            itemgetter(*BAND)(rival.run(earlier))
            for earlier in map(partial(_cut, series), tried, hidden)
        ]
        found = dict(zip(BAND, np.hstack(runs), strict=True))
        scored[name] = _metrics(actual, found, owners, len(series))
    return _table(request, data, scored)


def _cut(series: Series, numbers: Array, hidden: int) -> Series:
    """Some of the series, without their last values."""
    lengths = series.lengths[numbers] - hidden
    starts = np.append(0, np.cumsum(lengths))
    places = np.arange(starts[-1]) + np.repeat(series.starts[numbers] - starts[:-1], lengths)
    return Series(series.values[places], series.times[places], starts)


def _against(request: Request, entry: Entry) -> pa.Table:
    stored, engine = statement_of(entry.details).clauses, request.context.engine
    if not (time := entry.details["time_column"]):
        raise Error(f"{entry.name} holds parameters, and no forecasts.", request.statement.span)
    times = request.clauses.sequence_by or stored.sequence_by
    clauses = replace(request.clauses, analyze=stored.analyze, sequence_by=times)
    gaps = [own for own in stored.options if own.name and own.name.text.lower() == "gaps"]
    statement = replace(request.statement, clauses=clauses)
    data = SeriesData(replace(request, statement=statement, settings=Settings([GAPS], gaps, None)))
    series, owners = data.series, arrays.to_arrow(data.series.owners)
    keys = [*(column.take(owners) for column in data.partitions), data.times.spell(series.times)]
    known = {f"key_{index}": key for index, key in enumerate(keys)}
    known["place"] = arrays.to_arrow(np.arange(len(owners)))
    same = " AND ".join(
        f"own.{quote_name(name)} IS NOT DISTINCT FROM known.key_{index}"
        for index, name in enumerate([*entry.details["partition_columns"], time])
    )
    band = ", ".join(f"coalesce(own.{name}, 'nan') AS {name}" for name in BAND)
    rows = f"FROM {quote_name(entry.name)}"
    if "value" in (column.name for column in engine.columns(rows)):
        rows += " WHERE lower NOTNULL"  # The past that `show = history` lists is no test.
    met = engine.query(
        f"SELECT known.place, {band} FROM ({rows}) AS own "
        f"JOIN {engine.expose(arrays.table_of(known))} AS known ON {same} ORDER BY known.place ASC"
    )
    if not len(met) and not engine.is_explaining:
        hint = f"Without ON, EVALUATE {entry.name} tests it on its own past."
        raise Error(
            f"This source has no time that {entry.name} forecasts.", request.source.span, hint
        )
    places = arrays.to_numpy(met["place"])
    found = {name: arrays.to_numpy(met[name], np.float64) for name in BAND}
    scored = _metrics(series.values[places], found, series.owners[places], len(series))
    return _table(request, data, {"value": scored})


EVALUATE = Use(
    _against,
    (Option("folds", at_most(100), "Without `ON`: from how many earlier times to forecast.", 3),),
    _back_test,
)
