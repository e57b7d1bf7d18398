"""Affinities in the order of bond energy, where clusters show as blocks on the diagonal."""

import numpy as np

from dmql.display.charts.marks import numbers
from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.grids import heat_map
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of, told_apart

_MOST_ITEMS = 50


def _fits(subject: Subject) -> Fit:
    return Fit.BEST.when(subject.task == "FRAGMENTS")


def _draw(subject: Subject) -> Figure:
    shown = subject.head(_MOST_ITEMS)
    places, items = shown["position"].values.astype(np.int64) - 1, shown.text("item")
    matrix = np.array(shown.table["affinities"].to_pylist())[:, places]
    np.fill_diagonal(matrix, np.nan)  # An item's own uses would outshine the rest.
    names = told_apart(map("{} ({:.0f})".format, items.values, shown["cluster"].values))
    axis = items.like(names).using(scale={"domain": names}, title=None)
    rows, columns = np.indices(matrix.shape).reshape(2, -1)
    plot = heat_map(axis[rows], axis[columns], numbers("affinity", matrix.ravel()))
    notes = ["Each item's cluster is in brackets.", *first_of(len(shown), len(subject), "items")]
    return Figure(plot, "Items that are used together", notes)


PICTURE = Picture(("heat map",), _fits, _draw)
