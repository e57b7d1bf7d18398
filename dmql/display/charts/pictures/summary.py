"""Summaries, as box plots."""

import numpy as np

from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.distributions import Box, box_plot
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of

_MOST_BOXES = 24
_QUARTILES = ("min", "q1", "median", "q3", "max")


def _fits(subject: Subject) -> Fit:
    is_summary = subject.has("attribute") and subject.has_numbers(*_QUARTILES)
    return Fit.BEST.when(is_summary and subject["median"].is_known.any())


def _draw(subject: Subject) -> Figure:
    """Each attribute has an axis of its own, which its partitions share."""
    measured = subject.take(subject["median"].is_known)
    shown = measured.take(measured.codes("attribute").argsort(kind="stable")[:_MOST_BOXES])
    has_whiskers = shown.has_numbers("lower_whisker", "upper_whisker")
    least, first, median, third, most = (shown[name].values for name in _QUARTILES)
    lows = shown["lower_whisker"].values if has_whiskers else least
    highs = shown["upper_whisker"].values if has_whiskers else most
    names = shown.text("attribute").values
    parts = [shown.text(column).values for column in shown.partitions] or [names]
    boxes = [
        Box(
            ", ".join(part[row] for part in parts),
            lows[row],
            first[row],
            median[row],
            third[row],
            highs[row],
            outliers=[end for end in (least[row], most[row]) if not lows[row] <= end <= highs[row]],
        )
        for row in range(len(shown))
    ]
    plots = [
        box_plot(
            [boxes[row] for row in np.flatnonzero(names == name)], name * bool(shown.partitions)
        )
        for name in dict.fromkeys(names)
    ]
    reading = "Whiskers reach the least and the greatest value."
    if has_whiskers:
        reading = "Of the values beyond the whiskers, dots mark the farthest."
    notes = [reading, *first_of(len(shown), len(measured), "boxes")]
    return Figure({"vconcat": plots, "spacing": 10}, "Quartiles", notes)


PICTURE = Picture(("box plot", "box"), _fits, _draw, is_by_partition=False)
