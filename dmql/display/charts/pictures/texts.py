"""Terms, topics and descriptions, as bars."""

from collections.abc import Callable

import numpy as np

from dmql.display.charts.marks import texts
from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.bars import MOST_BARS, bars
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of


def _terms(subject: Subject) -> Figure:
    shown = subject.head(MOST_BARS)
    terms, support = shown.text("term"), shown["support"].as_share()
    plot = bars(terms, support.named("share of documents"), tips=[terms, shown["count"], support])
    return Figure(plot, "The commonest terms", first_of(len(shown), len(subject), "terms"))


def _keywords(subject: Subject) -> Figure:
    shown = subject.head(MOST_BARS)
    keys = [shown.text(name).values for name in shown.columns[: shown.columns.index("term")]]
    documents = texts("", (", ".join(own) for own in zip(*keys, strict=True))) if keys else None
    terms = shown.text("term")
    if documents:
        terms = terms.like(list(map("{}: {}".format, documents.values, terms.values)))
    plot = bars(terms, shown["weight"], colours=documents and documents.using(legend=None))
    return Figure(plot, "Keywords", first_of(len(shown), len(subject), "keywords"))


def _topics(subject: Subject) -> Figure:
    shown = subject.head(MOST_BARS)
    keywords, counts = shown.text("keywords"), shown["count"].named("documents")
    plot = bars(keywords, counts, tips=[shown["cluster"], keywords, counts])
    return Figure(plot, "Topics", first_of(len(shown), len(subject), "topics"))


def _descriptions(subject: Subject) -> Figure:
    shown = subject.head(MOST_BARS)
    is_shared, classes = shown.table["class"].is_null().to_numpy(), shown.classes()
    classes = classes.like(np.where(is_shared, "(shared)", classes.values))
    terms, support = shown.text("term"), shown["support"].as_share()
    tips = [classes, terms, support, shown["other_support"].as_share()]
    plot = bars(terms, support.named("share of the class"), colours=classes, tips=tips)
    notes = first_of(len(shown), len(subject), "terms")
    return Figure(plot, "The terms that describe each class", notes)


def _fitting(labels: tuple[str, ...], values: tuple[str, ...]) -> Callable[[Subject], Fit]:
    return lambda subject: Fit.BEST.when(subject.has(*labels) and subject.has_numbers(*values))


PICTURE = (
    Picture(("bar",), _fitting(("term", "idf"), ("count", "support")), _terms),
    Picture(("bar",), _fitting(("term", "rank"), ("weight",)), _keywords),
    Picture(("bar",), _fitting(("keywords",), ("cluster", "count")), _topics),
    Picture(("bar",), _fitting(("class", "term"), ("support", "other_support")), _descriptions),
)
