"""Results that rank things by one number, or set one number beside another."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dmql.display.charts.marks import texts
from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.bars import MOST_BARS, bars, paired_bars, signs
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of, label


class _Ranking(NamedTuple):
    label: str
    values: tuple[str, ...]
    title: str
    things: str
    other_label: str = ""


_RANKINGS = (
    _Ranking("attribute", ("gain",), "Information gain", "attributes"),
    _Ranking("attribute", ("importance",), "Importance of each attribute", "attributes"),
    _Ranking("items", ("slope",), "The steepest trends", "trends"),
    _Ranking("items", ("value", "expected"), "Exceptions", "exceptions"),
    _Ranking("items", ("value", "other_value"), "Gradients", "pairs", "other_items"),
    _Ranking("items", ("count", "expected"), "Baskets that hold correlated items", "itemsets"),
    _Ranking("changes", ("share",), "Share of rows that a change converts", "sets of changes"),
    _Ranking("member", ("weight",), "Weight of each member", "members"),
)


def _fits(ranking: _Ranking, subject: Subject) -> Fit:
    labels = filter(None, (ranking.label, ranking.other_label))
    return Fit.BEST.when(subject.has(*labels) and subject.has_numbers(*ranking.values))


def _draw(ranking: _Ranking, subject: Subject) -> Figure:
    shown = subject.head(MOST_BARS // len(ranking.values))
    labels, values = shown.text(ranking.label), [shown[name] for name in ranking.values]
    if ranking.other_label:
        pairs = zip(shown.lists(ranking.label), shown.lists(ranking.other_label), strict=True)
        labels = texts("", (_versus(*pair) for pair in pairs))
    labels = labels.like([text or "all rows" for text in labels.values])
    if len(values) == 1:
        plot = bars(labels, values[0], colours=signs(values[0]))
    else:
        plot = paired_bars(
            labels, values[0], values[1], label(subject.metadata.get("analyzed", ""))
        )
    return Figure(
        plot, subject.titled(ranking.title), first_of(len(shown), len(subject), ranking.things)
    )


def _versus(items: list[str], others: list[str]) -> str:
    """What both cells share is said once."""
    differences = [item for item in others if item not in items] or others
    return f"{', '.join(items) or 'all'} vs {', '.join(differences) or 'all'}"


def _coefficients(subject: Subject) -> Figure:
    terms = subject.take(subject.text("term").values != "(intercept)")
    terms = terms if len(terms) else subject
    sizes = np.nan_to_num(np.abs(terms["coefficient"].values))
    shown = terms.take(np.argsort(-sizes, kind="stable")[:MOST_BARS])
    labels, values, title = shown.text("term"), shown["coefficient"], "Coefficients"
    if shown.has("class") and len((classes := shown.classes()).members) > 1:
        labels = texts("", map("{}: {}".format, classes.values, labels.values))
    elif shown.has("class"):
        title += f" for {classes.values[0]}"
    else:
        title = subject.titled(title)
    notes = ["Each is for one unit of its term, so their sizes depend on the units."]
    notes += [f"The {len(shown)} largest of {len(terms):,}."] * (len(shown) < len(terms))
    return Figure(bars(labels, values, colours=signs(values)), title, notes)


def _has_coefficients(subject: Subject) -> Fit:
    return Fit.BEST.when(subject.has("term") and subject.has_numbers("coefficient"))


PICTURE = (
    *(Picture(("bar",), partial(_fits, own), partial(_draw, own)) for own in _RANKINGS),
    Picture(("bar",), _has_coefficients, _coefficients),
)
