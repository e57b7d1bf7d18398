"""Clusters: their rows in two dimensions, their centres side by side, and their sizes."""

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import Array, Spec, Variable, marks, numbers, over, texts
from dmql.display.charts.picture import Figure, Fit, NoPictureError, Picture
from dmql.display.charts.plots.bars import MOST_BARS, bars
from dmql.display.charts.plots.distributions import box_of, box_plot
from dmql.display.charts.plots.grids import heat_map
from dmql.display.charts.plots.pies import pie
from dmql.display.charts.plots.points import scatter
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of, sample_of, shortened
from dmql.wording import counted

_MOST_FEATURES, _MOST_CLUSTERS = 10, 15


def _are_clusters(subject: Subject) -> bool:
    return subject.has("description") and subject.has_numbers("cluster", "count")


def _described(subject: Subject) -> Variable:
    pairs = zip(subject.text("cluster").values, subject.text("description").values, strict=True)
    return texts("", (f"{number}: {text}" for number, text in pairs))


def _scatter(subject: Subject) -> Figure:
    points, shown = subject.backdrop, subject.head(style.MOST_COLOURS)
    axes = [points[name] for name in points.columns[1:]]
    if not axes or not np.logical_and.reduce([axis.is_known for axis in axes]).any():
        raise NoPictureError("These clusters have no positions to draw.")
    columns = (
        shown.text("cluster").values,
        shown["count"].values,
        shown.text("description").values,
    )
    names = [
        f"{number} ({counted(int(size), 'row')}): {shortened(text, 80)}"
        for number, size, text in zip(*columns, strict=True)
    ]
    by_number = dict(zip(shown["cluster"].values, names, strict=True))
    owners = points["cluster"].values
    members = texts("", (by_number.get(n, "noise" if n != n else "others") for n in owners))
    greys = {
        k: v for k, v in (("others", style.GREY), ("noise", "#cfd4db")) if k in members.members
    }
    notes = sample_of(len(points), int(points.metadata["rows"]))
    title = counted(len(subject), "cluster")
    if len(axes) == 1:
        own = (
            (n, axes[0].values[(members.values == n) & axes[0].is_known]) for n in [*names, *greys]
        )
        boxes = [box_of(name, values) for name, values in own if len(values)]
        return Figure(box_plot(boxes, axes[0].name), title, notes)
    if not subject.has(points.columns[1]):
        notes.insert(0, "The axes are principal components, with their shares of the variance.")
    scale = {"domain": [*names, *greys], "range": [*style.palette(len(names)), *greys.values()]}
    legend = {"title": None, "labelLimit": 600, "orient": "bottom", "columns": 1}
    colours = members.using(scale=scale, legend=legend)
    plot = scatter(axes[0], axes[1], colours, tips=[members, *axes])
    plot = over(plot, *_numbered(shown, axes, owners))
    return Figure(plot, title, notes)


def _numbered(shown: Subject, axes: list[Variable], owners: Array) -> list[Spec]:
    """Each cluster's number, on the row that lies nearest its middle."""
    points = np.array([axis.values for axis in axes])
    is_placed = np.isfinite(points).all(axis=0)
    spans, middles = np.ptp(points[:, is_placed], axis=1, keepdims=True), []
    for number in shown["cluster"].values:
        if len(own := np.flatnonzero((owners == number) & is_placed)):
            gaps = points[:, own] - np.median(points[:, own], axis=1, keepdims=True)
            middles.append(own[np.square(gaps / np.where(spans, spans, 1)).sum(axis=0).argmin()])
    rows = np.array(middles, np.int64)
    x, y, numerals = axes[0][rows], axes[1][rows], numbers("", owners[rows]).spelled()
    disc = {"type": "circle", "size": 330, "color": "white", "stroke": style.INK, "opacity": 0.9}
    return [
        marks(disc | {"strokeWidth": 1}, (), x=x, y=y),
        marks({"type": "text", "fontWeight": 600}, (), x=x, y=y, text=numerals),
    ]


def _centres(subject: Subject) -> list[str]:
    return [name for name in subject.columns if name not in ("cluster", "count", "description")]


def _heat_map(subject: Subject) -> Figure:
    shown, names = subject.head(_MOST_CLUSTERS), _centres(subject)
    weights = shown["count"].values / shown["count"].values.sum()
    columns = [shown[name] for name in names[:_MOST_FEATURES]]
    captions = [shortened(text, 14) for own in columns for text in own.spelled().values]
    standings = np.concatenate([_standing(own, weights) for own in columns])
    sizes = zip(shown.text("cluster").values, shown["count"].spelled().values, strict=True)
    rows = texts("cluster (rows)", [f"{number} ({size})" for number, size in sizes] * len(columns))
    across = texts("", (own.name for own in columns for _ in range(len(shown))))
    plot = heat_map(
        rows,
        across,
        numbers("", standings).using(legend=None),
        domain=(-1.5, 1.5),
        captions=texts("", captions),
        tips=[rows, across, texts("", captions)],
    )
    notes = [
        "Blue is above the mean of all rows, and red below.",
        *first_of(len(shown), len(subject), "clusters"),
        *first_of(len(columns), len(names), "columns"),
    ]
    return Figure(plot, "The centre of each cluster", notes)


def _standing(centres: Variable, weights: Array) -> Array:
    """From -1 to 1, by the centre that lies farthest from the mean."""
    if centres.kind == "text" or not centres.is_known.all():
        return np.zeros(len(centres))
    gaps = centres.values - centres.values @ weights
    return gaps / (np.abs(gaps).max() or 1)


def _bars(subject: Subject) -> Figure:
    shown = subject.head(MOST_BARS)
    plot = bars(_described(shown), shown["count"].named("rows"))
    return Figure(plot, "The size of each cluster", first_of(len(shown), len(subject), "clusters"))


def _pie(subject: Subject) -> Figure:
    return Figure(pie(_described(subject), subject["count"]), "The size of each cluster")


def _has_centres(subject: Subject) -> bool:
    return _are_clusters(subject) and "number" in map(subject.kind, _centres(subject))


PICTURE = (
    Picture(
        ("scatter", "projection"),
        lambda subject: Fit.BEST.when(_are_clusters(subject) and subject.has_backdrop),
        _scatter,
    ),
    Picture(("heat map",), lambda subject: Fit.ALSO.when(_has_centres(subject)), _heat_map),
    Picture(("bar",), lambda subject: Fit.ALSO.when(_are_clusters(subject)), _bars),
    Picture(("pie",), lambda subject: Fit.ALSO.when(_are_clusters(subject)), _pie),
)
