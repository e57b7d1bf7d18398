"""Counts by bin, and how far they are from those that a test expects."""

import numpy as np

from dmql.display.charts.marks import Spec, Variable
from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.bars import MOST_BARS, bars
from dmql.display.charts.plots.distributions import histogram
from dmql.display.charts.plots.grids import MOST_MEMBERS, heat_map
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of, left_out


def _axes(subject: Subject) -> list[str]:
    """Of a histogram, or of a test's cells."""
    is_binned = subject.task in ("HISTOGRAM", "CHI SQUARED")
    return [name for name in subject.labels if name not in subject.partitions] * is_binned


def _measure(subject: Subject) -> Variable:
    return subject["residual" if subject.task == "CHI SQUARED" else "count"]


def _draw_one(subject: Subject) -> Figure:
    [axis] = _axes(subject)
    title = f"{_measure(subject).name.capitalize()} by {subject.text(axis).name}"
    if subject.has("lower", "upper") and subject.kind("lower") != "text":
        is_drawn = subject["lower"].is_known & subject["upper"].is_known
        shown = subject.take(is_drawn)
        widths = shown["upper"].values - shown["lower"].values
        # Bars of unequal widths would mislead by their areas. Periods differ only a little.
        if len(shown) > 1 and len(shown) >= len(subject) - 1 and widths.max() < 1.5 * widths.min():
            missing = int(subject["count"].values[~is_drawn].sum())
            return Figure(_columns(shown, axis), title, left_out(missing))
    shown = subject.head(2 * MOST_BARS)
    plot = bars(shown.text(axis), _measure(shown))
    return Figure(plot, title, first_of(len(shown), len(subject), "bins"))


def _columns(shown: Subject, axis: str) -> Spec:
    labels, counts = shown.text(axis), shown["count"]
    tips = [labels, counts, shown["share"].as_share()]
    return histogram(shown["lower"].named(labels.name), shown["upper"], counts, tips=tips)


def _draw_two(subject: Subject) -> Figure:
    axes = _axes(subject)
    shown = subject.take(np.maximum(*map(subject.codes, axes)) < MOST_MEMBERS)
    rows, columns = map(shown.text, axes)
    title = f"{_measure(shown).name.capitalize()} by {rows.name} and {columns.name}"
    plot = heat_map(rows, columns, _measure(shown))
    return Figure(plot, title, first_of(len(shown), len(subject), "cells"))


PICTURE = (
    Picture(("histogram", "bar"), lambda own: Fit.BEST.when(len(_axes(own)) == 1), _draw_one),
    Picture(("heat map", "histogram"), lambda own: Fit.BEST.when(len(_axes(own)) == 2), _draw_two),
)
