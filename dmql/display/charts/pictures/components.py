"""Principal components: their loadings, their variances, and rows by their scores."""

import numpy as np

from dmql.display.charts.marks import numbers, texts
from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.bars import MOST_BARS, bars
from dmql.display.charts.plots.grids import heat_map
from dmql.display.charts.plots.points import MOST_POINTS, scatter
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of, label, sample_of

_MEASURES = ("component", "variance", "share", "cumulative")
_MOST_COMPONENTS, _MOST_ATTRIBUTES, _MOST_COLOURS = 8, 30, 10


def _attributes(subject: Subject) -> list[str]:
    if not subject.has_numbers(*_MEASURES):
        return []
    last = subject.columns.index(_MEASURES[-1])
    return [name for name in subject.columns[last + 1 :] if subject.has_numbers(name)]


def _draw_loadings(subject: Subject) -> Figure:
    shown, attributes = subject.head(_MOST_COMPONENTS), _attributes(subject)
    loadings = np.array([shown[name].values for name in attributes])
    kept = np.sort(np.argsort(-np.abs(loadings).max(axis=1), kind="stable")[:_MOST_ATTRIBUTES])
    shares = shown["share"].as_share().spelled().values
    heads = [
        f"pc{n} {share}" for n, share in zip(shown.text("component").values, shares, strict=True)
    ]
    values = numbers("loading", loadings[kept].reshape(-1))
    plot = heat_map(
        texts("", (label(attributes[row]) for row in kept for _ in heads)),
        texts("", heads * len(kept)),
        values,
        domain=(-1, 1) if len(attributes) <= _MOST_ATTRIBUTES else None,
        captions=texts("", (f"{value:z.2f}".replace("-", "−") for value in values.values)),
    )
    notes = first_of(len(shown), len(subject), "components")
    if len(kept) < len(attributes):
        notes.append(
            f"The {len(kept)} of {len(attributes):,} attributes with the largest loadings."
        )
    return Figure(plot, "Loadings, under each component's share of the variance", notes)


def _draw_variances(subject: Subject) -> Figure:
    shown = subject.head(MOST_BARS)
    names = texts("", (f"pc{number}" for number in shown.text("component").values))
    shares = shown["share"].as_share()
    plot = bars(names, shares, tips=[names, shares, shown["cumulative"].as_share()])
    return Figure(plot, "Variance explained", first_of(len(shown), len(subject), "components"))


def _draw_scores(subject: Subject) -> Figure:
    """Coloured by the last column of a few categories, which is most often the class."""
    shown = subject.sample(MOST_POINTS)
    categories = map(shown.text, reversed(shown.columns_of("text")))
    colours = next((own for own in categories if 1 < len(own.members) <= _MOST_COLOURS), None)
    plot = scatter(shown["pc1"], shown["pc2"], colours)
    return Figure(plot, "The first two components", sample_of(len(shown), len(subject)))


PICTURE = (
    Picture(("heat map",), lambda own: Fit.BEST.when(_attributes(own)), _draw_loadings),
    Picture(
        ("bar", "scree"), lambda own: Fit.ALSO.when(own.has_numbers(*_MEASURES)), _draw_variances
    ),
    Picture(("scatter",), lambda own: Fit.BEST.when(own.has_numbers("pc1", "pc2")), _draw_scores),
)
