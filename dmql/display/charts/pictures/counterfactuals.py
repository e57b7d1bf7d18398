"""Counterfactuals, as the number of rows that need each set of changes."""

from collections import Counter

from dmql.display.charts.marks import numbers, texts
from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.bars import MOST_BARS, bars
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of


def _fits(subject: Subject) -> Fit:
    return Fit.BEST.when(subject.has_lists("changes") and subject.has_numbers("distance"))


def _draw(subject: Subject) -> Figure:
    counts = Counter(", ".join(own) or "none found" for own in subject.lists("changes"))
    labels, sizes = zip(*counts.most_common(MOST_BARS), strict=True)
    notes = first_of(len(labels), len(counts), "sets of changes")
    return Figure(bars(texts("", labels), numbers("rows", sizes)), "The least changes", notes)


PICTURE = Picture(("bar",), _fits, _draw)
