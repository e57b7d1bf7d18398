"""Concordance, as each figure beside that of random splits."""

from dmql.display.charts.marks import texts
from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.bars import MOST_BARS, paired_bars
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of

_LABELS = ("metric", "learned_from", "tested_on")


def _fits(subject: Subject) -> Fit:
    return Fit.BEST.when(subject.has(*_LABELS) and subject.has_numbers("value", "baseline"))


def _draw(subject: Subject) -> Figure:
    shown = subject.head(MOST_BARS)
    rows = zip(*(shown.text(name).values for name in _LABELS), strict=True)
    labels = texts("", (f"{metric}: {first} → {second}" for metric, first, second in rows))
    how = "The baseline is what random splits of the same rows give."
    plot = paired_bars(labels, shown["value"], shown["baseline"], "")
    return Figure(plot, "Concordance", [how, *first_of(len(shown), len(subject), "figures")])


PICTURE = Picture(("bar",), _fits, _draw)
