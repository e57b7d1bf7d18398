"""Itemsets and sequences, as bars of their support."""

from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.bars import MOST_BARS, bars
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of


def _column(subject: Subject) -> str:
    return "sequence" if subject.has_lists("sequence") else "items"


def _fits(subject: Subject) -> Fit:
    is_plain = subject.has_numbers("count", "support") and not subject.has("other_support")
    is_plain = is_plain and not subject.has("expected")
    fit = Fit.ALSO if subject.task == "PATHS" else Fit.BEST
    return fit.when(is_plain and subject.has_lists(_column(subject)))


def _draw(subject: Subject) -> Figure:
    shown, column = subject.head(MOST_BARS), _column(subject)
    patterns, support = shown.text(column), shown["support"].as_share()
    things = "sequences" if column == "sequence" else "itemsets"
    plot = bars(patterns, support, tips=[patterns, shown["count"], support])
    return Figure(plot, f"Frequent {things}", first_of(len(shown), len(subject), things))


PICTURE = Picture(("bar",), _fits, _draw)
