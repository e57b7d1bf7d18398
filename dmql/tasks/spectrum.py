"""MINE SPECTRUM: the waves that add up to a series, by the Fourier transform."""

from functools import partial

import numpy as np

from dmql.planner.arrays import Array
from dmql.planner.options import Option, boolean
from dmql.planner.task import Finished, Request, Task
from dmql.tasks.shared.series.behind import whole_series
from dmql.tasks.shared.series.blocks import Columns, by_block, finished, largest_first, reordered
from dmql.tasks.shared.series.examples import POWER
from dmql.tasks.shared.series.filters import filled, line_through
from dmql.tasks.shared.series.reader import CLAUSES, GAPS, SeriesData, table_from

_COLUMNS = ("frequency", "period", "amplitude", "phase", "share")


def _waves(detrend: bool, values: Array) -> Columns:
    length, values, first = values.shape[1], filled(values), int(detrend)
    rest = values - line_through(values) if detrend else values
    waves = np.fft.rfft(rest, norm="forward")[:, first:]
    amplitudes = np.abs(waves)
    is_rounding = amplitudes < 1e-14 * np.abs(values).max(axis=1, keepdims=True)
    waves[is_rounding] = amplitudes[is_rounding] = 0
    variance = np.square(amplitudes)
    # All waves but the constant and the fastest stand for a mirror image too.
    mirrored = np.s_[:, 1 - first : (length + 1) // 2 - first]
    amplitudes[mirrored] *= 2
    variance[mirrored] *= 2
    variance[:, : 1 - first] = np.nan
    variance /= variance[:, 1 - first :].sum(axis=1, keepdims=True)
    order, cycles = largest_first(amplitudes), np.arange(first, length // 2 + 1.0)
    periods = length / cycles
    periods[: 1 - first] = np.nan
    columns = reordered(order, amplitudes, np.arctan2(waves.imag, waves.real), variance)
    return dict(zip(_COLUMNS, [(cycles / length)[order], periods[order], *columns], strict=True))


def _mine(request: Request) -> Finished:
    data, detrend = SeriesData(request), request.settings["detrend"]
    request.context.engine.note("Take each series' Fourier transform.")
    found = by_block(data.series, partial(_waves, detrend), is_light=True)
    if data.size:
        data.say(f"Periods are in steps of {data.step.name}.")
    sizes = data.series.lengths // 2 + 1 - detrend
    data.labels = ["frequency", "period"]
    table = table_from({name: found[name] for name in _COLUMNS})
    return finished(data, table, sizes, why_empty="No series has two values.")


TASK = Task(
    names=("SPECTRUM", "FOURIER TRANSFORM", "PERIODOGRAM"),
    summary="The waves that add up to a series, the strongest first.",
    columns=_COLUMNS,
    options=(Option("detrend", boolean, "Whether to take out a straight line first.", True), GAPS),
    main_threshold=None,
    clauses=CLAUSES,
    miner=_mine,
    example=f"MINE SPECTRUM {POWER} LIMIT 5",
    rows_behind=whole_series,
)
