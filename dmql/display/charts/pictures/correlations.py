"""Correlations, as a matrix, as bars, or as the points behind them."""

import numpy as np

from dmql.display.charts.marks import texts
from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.bars import MOST_BARS, bars
from dmql.display.charts.plots.grids import heat_map
from dmql.display.charts.plots.points import MOST_MATRIX_POINTS, scatter_matrix
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of
from dmql.errors import Error

_MOST_ATTRIBUTES = 25
_MOST_READ = 20_000


def _is_correlations(subject: Subject) -> bool:
    return subject.has("attribute", "other", "measure") and subject.has_numbers("correlation")


def _fits_matrix(subject: Subject) -> Fit:
    return Fit.BEST.when(_is_correlations(subject) and subject.codes("attribute").any())


def _draw_matrix(subject: Subject) -> Figure:
    """The attributes of the first pairs, so that those which go together lie together."""
    read = subject.head(_MOST_READ)
    firsts, seconds = read.text("attribute").values, read.text("other").values
    names = list(dict.fromkeys(np.column_stack([firsts, seconds]).reshape(-1)))[:_MOST_ATTRIBUTES]
    kept = np.flatnonzero(np.isin(firsts, names) & np.isin(seconds, names))
    both = read.take(np.tile(kept, 2))
    rows, columns = (
        texts("", [*own[kept], *other[kept]]).using(scale={"domain": names})
        for own, other in ((firsts, seconds), (seconds, firsts))
    )
    values = both["correlation"]
    captions = texts("", (f"{value:z.2f}".replace("-", "−") for value in values.values))
    tips = [rows, columns, values, both.text("measure")]
    plot = heat_map(rows, columns, values, domain=(-1, 1), captions=captions, tips=tips)
    notes = first_of(len(kept), len(subject), "pairs")
    return Figure(plot, "Correlations", [*notes, *_unsigned(both)])


def _unsigned(subject: Subject) -> list[str]:
    has_category = set(subject.text("measure").members) - {"pearson", "spearman"}
    return ["A pair with a category has no sign."] * bool(has_category)


def _draw_bars(subject: Subject) -> Figure:
    shown = subject.head(MOST_BARS)
    firsts, labels, title = shown.text("attribute"), shown.text("other"), "Correlations"
    if firsts.members[1:]:
        labels = labels.like(
            [f"{a}, {b}" for a, b in zip(firsts.values, labels.values, strict=True)]
        )
    else:
        title += f" with {firsts.members[0]}"
    notes = [*first_of(len(shown), len(subject), "pairs"), *_unsigned(shown)]
    return Figure(bars(labels, shown["correlation"]), title, notes)


def _draw_points(subject: Subject) -> Figure:
    sample = subject.backdrop
    columns = [sample[name] for name in sample.columns if sample[name].is_known.any()]
    if len(columns) < 2:
        raise Error("A scatter matrix needs two attributes that are numbers.")
    notes = [f"A sample of {len(sample):,} rows."] * (len(sample) >= MOST_MATRIX_POINTS)
    return Figure(scatter_matrix(columns), "The numbers of the first pairs", notes)


PICTURE = (
    Picture(("heat map",), _fits_matrix, _draw_matrix),
    Picture(("bar",), lambda own: Fit.ALSO.when(_is_correlations(own)), _draw_bars),
    Picture(
        ("scatter matrix", "scatter"),
        lambda own: Fit.GENERAL.when(own.task == "CORRELATIONS" and own.has_backdrop),
        _draw_points,
    ),
)
