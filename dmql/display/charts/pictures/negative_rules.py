"""Negative rules, as how often each fails beside how often it would by chance."""

from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.pictures.rules import spelled
from dmql.display.charts.plots.bars import MOST_BARS, paired_bars
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of


def _fits(subject: Subject) -> Fit:
    has_sides = subject.has_lists("antecedent", "consequent")
    return Fit.BEST.when(has_sides and subject.has_numbers("exceptions", "expected"))


def _draw(subject: Subject) -> Figure:
    shown = subject.head(MOST_BARS // 2)
    plot = paired_bars(spelled(shown, 60), shown["exceptions"], shown["expected"], "baskets")
    notes = first_of(len(shown), len(subject), "rules")
    return Figure(plot, "Baskets that break each rule", notes)


PICTURE = Picture(("bar",), _fits, _draw)
