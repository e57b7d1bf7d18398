"""Series through time: a forecast after its history, smoothing, parts, anomalies and cycles."""

from datetime import date

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import Spec, Variable, layers, marks
from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.lines import MOST_POINTS, band, lines, thinned
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of, label

_HORIZONS_OF_HISTORY = 12
_LEAST_HISTORY = 120
_PARTS = ("value", "trend", "seasonal", "remainder")
_THINNED = "Only the highest and lowest values of each stretch are drawn."


def _moment(text: str) -> np.datetime64:
    """From a label of AT, such as 2024-03, 2024-Q1 or 2024-W09."""
    year, _, period = text.partition("-")
    if period.startswith("W"):
        return np.datetime64(date.fromisocalendar(int(year), int(period[1:]), 1))
    return np.datetime64(f"{year}-{int(period[1:]) * 3 - 2:02}" if period[:1] == "Q" else text)


def _times(subject: Subject) -> Variable:
    """The first column."""
    times = subject[subject.columns[0]]
    if times.kind != "text":
        return times
    try:
        moments = np.array([_moment(text) for text in times.values], "datetime64[ms]")
    except ValueError:
        return times
    return Variable(times.name, "time", moments.astype(np.float64))


def _in_order(subject: Subject) -> Subject:
    times = _times(subject)
    return subject if times.kind == "text" else subject.take(np.argsort(times.values))


def _line(subject: Subject, column: str, title: str, color: str) -> Spec:
    subject = _in_order(subject)
    shown = subject.take(thinned(subject[column].values))
    return lines(_times(shown), shown[column].named(title), color=color)


def _notes(subject: Subject, *notes: str) -> list[str]:
    return [*notes, *[_THINNED] * (len(subject) > MOST_POINTS)]


def _has_series(subject: Subject, *columns: str) -> bool:
    return subject.has_numbers(*columns) and subject.columns[0] not in columns


def _forecast(subject: Subject) -> Figure:
    subject, past = _in_order(subject), None
    if subject.has_numbers("value"):
        past = subject.take(subject["value"].is_known)
        subject = subject.take(
            np.arange(len(subject)) > np.flatnonzero(subject["value"].is_known).max(initial=-1)
        )
    elif subject.has_backdrop:
        past = subject.backdrop
    shown = subject.take(thinned(subject["forecast"].values))
    times, title = _times(shown), label(subject.metadata.get("analyzed", "value"))
    notes = ["The band is where a value is expected to fall."]
    most = max(_HORIZONS_OF_HISTORY * len(subject), _LEAST_HISTORY)
    if past and len(past) > most:
        notes.append(f"The last {most:,} of {len(past):,} past values.")
        past = past.take(np.arange(len(past) - most, len(past)))
    lower, upper = shown["lower"], shown["upper"]
    bounds = band(times, lower.named(title), upper, style.ORANGE)
    if len(shown) == 1:  # An area needs two times.
        bounds = marks(
            {"type": "rule", "color": style.ORANGE}, x=times, y=lower.named(title), y2=upper
        )
    history = _line(past, "value", title, style.BLUE) if past else None
    return Figure(
        layers(bounds, history, _line(shown, "forecast", title, style.ORANGE)),
        subject.titled("Forecast", "of"),
        notes,
    )


def _smoothing(subject: Subject) -> Figure:
    rough, smooth = (
        _line(subject, "value", "value", style.GREY),
        _line(subject, "smoothed", "value", style.BLUE),
    )
    return Figure(layers(rough, smooth), "Smoothed series", _notes(subject, "The values are grey."))


def _decomposition(subject: Subject) -> Figure:
    panels = [layers(_line(subject, part, part, style.BLUE), height=100) for part in _PARTS]
    return Figure({"vconcat": panels}, "Trend, season and remainder", _notes(subject))


def _anomalies(subject: Subject) -> Figure:
    shown, past = subject.head(MOST_POINTS), subject.backdrop
    times, values, expected = _times(shown), shown["value"], shown["expected"]
    plot = layers(
        _line(past, "value", "value", style.GREY),
        marks({"type": "rule", "color": style.RED}, (), x=times, y=values, y2=expected),
        marks(
            {"type": "circle", "color": style.RED, "size": 60, "opacity": 1},
            [times, values, expected, shown["score"]],
            x=times,
            y=values,
        ),
    )
    notes = _notes(past, "A red line leads from each to what was expected.")
    return Figure(
        plot,
        subject.titled("Anomalies", "in"),
        notes + first_of(len(shown), len(subject), "anomalies"),
    )


def _spikes(subject: Subject, along: Variable, column: str) -> Spec:
    order = np.argsort(along.values)
    rows = order[thinned(subject[column].values[order])]
    x, y = along[rows], subject[column][rows]
    spike = {"type": "rule", "color": style.BLUE, "strokeWidth": 3 if len(rows) < 100 else 1.5}
    return layers(marks(spike, x=x, y=y, y2=y.like(np.zeros(len(rows))).named("")))


def _correlogram(subject: Subject) -> Figure:
    return Figure(
        _spikes(subject, subject["lag"], "autocorrelation"),
        subject.titled("Autocorrelation", "of"),
        _notes(subject),
    )


def _spectrum(subject: Subject) -> Figure:
    waves = subject.take(subject["period"].is_known)
    periods = waves["period"].using(scale={"type": "log", "nice": False})
    return Figure(
        _spikes(waves, periods, "amplitude"), "Waves, by their period in steps", _notes(waves)
    )


PICTURE = (
    Picture(
        ("line", "forecast"),
        lambda s: Fit.BEST.when(_has_series(s, "forecast", "lower", "upper")),
        _forecast,
    ),
    Picture(("line",), lambda s: Fit.BEST.when(_has_series(s, "value", "smoothed")), _smoothing),
    Picture(("line",), lambda s: Fit.BEST.when(_has_series(s, *_PARTS)), _decomposition),
    Picture(
        ("line",),
        lambda s: Fit.BEST.when(s.task == "SERIES ANOMALIES" and s.has_backdrop),
        _anomalies,
    ),
    Picture(
        ("bar", "correlogram"),
        lambda s: Fit.BEST.when(s.has_numbers("lag", "autocorrelation")),
        _correlogram,
    ),
    Picture(
        ("bar", "spectrum"),
        lambda s: Fit.BEST.when(s.has_numbers("period", "amplitude")),
        _spectrum,
    ),
)
