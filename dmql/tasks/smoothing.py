"""MINE SMOOTHING: a series with its noise taken out, by a window, a curve or a filter."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dmql.errors import Error
from dmql.kernels.series.windows import sliding_sums
from dmql.planner.arrays import Array
from dmql.planner.method import Method
from dmql.planner.options import Option, Settings, at_most, boolean, one_of, positive_whole, share
from dmql.planner.task import Finished, Request, Task
from dmql.tasks.shared.series import haar
from dmql.tasks.shared.series.behind import rows_at_time
from dmql.tasks.shared.series.blocks import by_block, finished
from dmql.tasks.shared.series.examples import POWER
from dmql.tasks.shared.series.filters import filled, line_through, running_median
from dmql.tasks.shared.series.reader import CLAUSES, GAPS, Series, SeriesData

_MEDIAN_OF_NORMAL_SIZES = 0.6745
_LONGEST_USUAL_WINDOW = 60


class _Rough(NamedTuple):
    series: Series
    settings: Settings
    window: int

    @property
    def reach(self) -> tuple[int, int]:
        """Before and after. An even window has its extra value before."""
        after = 0 if self.settings["trailing"] else (self.window - 1) // 2
        return self.window - 1 - after, after


def _mean(rough: _Rough) -> Array:
    values, starts = rough.series.values, rough.series.starts
    if not (is_gap := np.isnan(values)).any():
        return sliding_sums(values, starts, *rough.reach, averaged=True)
    sums, counts = (
        sliding_sums(np.where(is_gap, 0.0, own), starts, *rough.reach) for own in (values, 1.0)
    )
    with np.errstate(invalid="ignore"):
        return np.divide(sums, counts, out=sums)


def _by_rows(smooth: Callable[[Array, _Rough], Array]) -> Callable[[_Rough], Array]:
    """For a method that takes series of one length as the rows of a matrix."""
    return lambda rough: by_block(rough.series, lambda own: {"": smooth(own, rough)})[""]


@_by_rows
def _median(values: Array, rough: _Rough) -> Array:
    return running_median(values, *rough.reach)


@_by_rows
def _exponential(values: Array, rough: _Rough) -> Array:
    from scipy.signal import lfilter

    given, values = rough.settings["alpha"], filled(values)
    alpha = 2 / (rough.window + 1) if given is None else float(given)
    return np.asarray(lfilter([alpha], [1, alpha - 1], values, zi=(1 - alpha) * values[:, :1])[0])


@_by_rows
def _curve(values: Array, rough: _Rough) -> Array:
    values, shape = filled(values), rough.settings["shape"]
    if shape == "logarithm":
        return line_through(values, np.log1p(np.arange(values.shape[1])))
    if shape == "exponential" and (values <= 0).any():
        raise Error("An exponential curve needs values above zero.")
    return line_through(values) if shape == "line" else np.exp(line_through(np.log(values)))


@_by_rows
def _fourier(values: Array, rough: _Rough) -> Array:
    values = filled(values)
    line, length = line_through(values), values.shape[1]
    waves = np.fft.rfft(values - line)
    power = np.abs(waves) ** 2
    if "window" in rough.settings:
        waves[:, length // rough.window + 1 :] = 0
        power = np.abs(waves) ** 2
    # The power of noise is exponential, so it seldom passes this anywhere.
    noise = np.median(power, axis=1, keepdims=True) * np.log2(10 * length)
    is_kept = _kept(power, noise * ("window" not in rough.settings), rough.settings["top"])
    return line + np.fft.irfft(waves * is_kept, length)


@_by_rows
def _wavelet(values: Array, rough: _Rough) -> Array:
    length, coefficients = values.shape[1], haar.transform(filled(values))
    sizes = np.abs(coefficients)
    finest = sizes[:, sizes.shape[1] // 2 :][:, : max(length // 2, 1)]
    # The universal threshold of Donoho and Johnstone.
    deviation = np.median(finest, axis=1, keepdims=True) / _MEDIAN_OF_NORMAL_SIZES
    noise = deviation * np.sqrt(2 * np.log(length))
    coefficients[:, 1:] *= _kept(sizes[:, 1:], noise, rough.settings["top"])
    return haar.inverse(coefficients)[:, :length]


def _kept(sizes: Array, noise: Array, top: int | None) -> Array:
    if top is None:
        return sizes >= noise
    is_kept = np.zeros(sizes.shape, np.bool_)
    np.put_along_axis(is_kept, np.argsort(-sizes, kind="stable")[:, :top], True, axis=1)
    return is_kept


def _usual_window(data: SeriesData) -> int:
    """One that is more than half of a series would leave only its mean."""
    most = min(data.series.lengths.max(initial=0) // 2, _LONGEST_USUAL_WINDOW)
    return next((own for own in (*(data.step.seasons or ()), 5) if own <= most), 3)


def _mine(request: Request) -> Finished:
    data, settings, method = SeriesData(request), request.settings, request.method
    assert method
    request.context.engine.note("Smooth each series.")
    window, thresholds = _usual_window(data), {}
    if _WINDOW in method.options and "alpha" not in settings:
        window = thresholds["window"] = settings["window"] or window
        if "window" not in settings:
            data.say(f"The window is {window} steps of {data.step.name}.")
    elif "window" in settings:
        window = settings["window"]
    series = data.series
    smoothed = method.fit(_Rough(series, settings, window))
    table = data.table(series.times, {"value": series.values, "smoothed": smoothed})
    return finished(data, table, series.lengths, thresholds)


_WINDOW = Option(
    "window",
    at_most(10_000),
    "How many values. By default a calendar's cycle or 5, if it fits twice; else 3.",
)
_TRAILING = Option("trailing", boolean, "Whether the window ends at each value, and sees no later.")
_ALPHA = Option("alpha", share, "The weight of the newest value. By default 2 / (window + 1).")
_SHAPES = one_of("line", "logarithm", "exponential")
_SHAPE = Option("shape", _SHAPES, "`line`, `logarithm` or `exponential`.", "line")
_TOP = Option("top", positive_whole, "How many to keep. By default those that stand out of noise.")
_SHORTEST = replace(_WINDOW, summary="Removes the waves that are shorter than so many steps.")

TASK = Task(
    names=("SMOOTHING", "SMOOTHED SERIES"),
    summary="A series with its noise taken out.",
    columns=("the time", "value", "smoothed"),
    options=(GAPS,),
    main_threshold=None,
    clauses=CLAUSES | {"method"},
    miner=_mine,
    example=f"MINE SMOOTHING {POWER}",
    rows_behind=rows_at_time,
    methods=tuple(
        Method(names, summary, _Rough, smooth, options)
        for names, summary, smooth, options in (
            (("mean", "moving_average"), "The mean of a window.", _mean, (_WINDOW, _TRAILING)),
            (("median",), "The median of a window.", _median, (_WINDOW, _TRAILING)),
            (("exponential",), "A mean in which the past fades.", _exponential, (_WINDOW, _ALPHA)),
            (("curve",), "One least-squares curve.", _curve, (_SHAPE,)),
            (("fourier",), "A line, and the strongest waves.", _fourier, (_TOP, _SHORTEST)),
            (("wavelet", "haar"), "The mean, and the largest Haar details.", _wavelet, (_TOP,)),
        )
    ),
)
