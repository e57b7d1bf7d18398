"""Any table with a row for each thing: how its numbers are spread, alone and together."""

from functools import partial

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import Variable, numbers
from dmql.display.charts.picture import Figure, Fit, NoPictureError, Picture
from dmql.display.charts.plots.bars import MOST_BARS, bars
from dmql.display.charts.plots.distributions import (
    MOST_OUTLIERS,
    binned,
    box_of,
    box_plot,
    histogram,
)
from dmql.display.charts.plots.pies import pie
from dmql.display.charts.plots.points import (
    MOST_MATRIX_COLUMNS,
    MOST_MATRIX_POINTS,
    MOST_POINTS,
    scatter,
    scatter_matrix,
)
from dmql.display.charts.shape import Shape, shape_of
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of, left_out, sample_of

_MOST_BOXES, _MOST_SLICES = 20, 10_000
_JUDGED = 100_000
_FAR = 10  # Interquartile ranges.


def _histogram(subject: Subject) -> Figure:
    shape = shape_of(subject)
    values = shape.rows[shape.measures[0]]
    known = values.known
    notes = left_out(len(values) - len(known))
    # A few wild values would squeeze all the others into one bin.
    some = known.values
    some = some if len(some) <= _JUDGED else np.random.default_rng(0).choice(some, _JUDGED)
    least, first, third, most = np.quantile(some, [0.01, 0.25, 0.75, 0.99])
    reach = _FAR * (third - first) or np.inf
    low, high = min(least, first - reach), max(most, third + reach)
    is_far = (known.values < low) | (known.values > high)
    if len(far := known.values[is_far]):
        known = known[~is_far]
        ends = " to ".join(dict.fromkeys(known.like([far.min(), far.max()]).spelled().values))
        notes.append(f"Left out {len(far):,} of the values, which lie far off ({ends}).")
    return Figure(histogram(*binned(known)), f"The distribution of {values.name}", notes)


def _box_plot(subject: Subject) -> Figure:
    shape = shape_of(subject)
    values, by = shape.rows[shape.measures[0]], shape.groups[:1]
    codes = np.where(values.is_known, shape.codes(*by), -1)
    present = np.unique(codes[codes >= 0])
    boxes = []
    for code in present[:_MOST_BOXES]:
        own = np.flatnonzero(codes == code)
        name = shape.rows.take(own[:1]).text(by[0]).values[0] if by else values.name
        boxes.append(box_of(name, values.values[own]))
    is_thinned = any(len(box.outliers) == MOST_OUTLIERS for box in boxes)
    notes = [
        "A box holds the middle half, and whiskers reach up to 1.5 times its width.",
        *[f"At most {MOST_OUTLIERS} of the values beyond are drawn for each box."] * is_thinned,
        *first_of(len(boxes), len(present), "groups"),
        *left_out(int((codes < 0).sum())),
    ]
    plot = box_plot(sorted(boxes, key=lambda box: -box.median), values.name)
    return Figure(plot, " by ".join([values.name, *by]), notes)


def _colours(shape: Shape, shown: Subject) -> Variable | None:
    colours = shown.text(shape.groups[0]) if shape.groups else None
    if colours is None or len(colours.members) > style.MOST_COLOURS:
        return None
    return colours.using(scale={"domain": sorted(colours.members)})


def _scatter(subject: Subject) -> Figure:
    shape = shape_of(subject)
    across, up = shape.measures[:2]
    placed = shape.rows.take(shape.rows[across].is_known & shape.rows[up].is_known)
    if not len(shown := placed.sample(MOST_POINTS)):
        raise NoPictureError(f"No row has both {across} and {up}.")
    x, y, colours = shown[across], shown[up], _colours(shape, shown)
    tips = [*map(shown.text, shape.labels), x, y] if shape.labels else None
    notes = sample_of(len(shown), len(placed)) + left_out(len(shape.rows) - len(placed))
    return Figure(scatter(x, y, colours, tips=tips), f"{up} against {across}", notes)


def _matrix(subject: Subject) -> Figure:
    shape = shape_of(subject)
    shown = shape.rows.sample(MOST_MATRIX_POINTS)
    columns = [
        own for name in shape.measures[:MOST_MATRIX_COLUMNS] if (own := shown[name]).is_known.any()
    ]
    if len(columns) < 2:
        raise NoPictureError("Too few rows have these numbers.")
    notes = sample_of(len(shown), len(shape.rows))
    notes += first_of(len(columns), len(shape.measures), "columns of numbers")
    return Figure(scatter_matrix(columns, _colours(shape, shown)), "Each pair of columns", notes)


def _tally(shape: Shape, most: int) -> tuple[Variable, Variable, list[str]]:
    """The commonest members of a column, with their numbers of rows."""
    assert shape.repeating
    _, firsts, counts = np.unique(
        shape.codes(shape.repeating), return_index=True, return_counts=True
    )
    order = np.argsort(-counts, kind="stable")[:most]
    notes = [f"The {most:,} commonest of {len(counts):,} values."] * (len(counts) > most)
    return (
        shape.rows.take(firsts[order]).text(shape.repeating),
        numbers("rows", counts[order]),
        notes,
    )


def _bars(subject: Subject) -> Figure:
    labels, counts, notes = _tally(shape_of(subject), MOST_BARS)
    return Figure(bars(labels, counts), f"Rows by {labels.name}", notes)


def _pie(subject: Subject) -> Figure:
    labels, counts, notes = _tally(shape_of(subject), _MOST_SLICES)
    return Figure(pie(labels, counts), f"Rows by {labels.name}", notes)


def _fits(name: str, measures: int, subject: Subject) -> Fit:
    shape = shape_of(subject)
    if not measures:
        return Fit.POSSIBLE.when(not shape.labels and shape.repeating)
    return shape.fit(name, len(shape.measures) >= measures and len(shape.rows) > 1)


PICTURE = tuple(
    Picture(names, partial(_fits, names[0], measures), draw, is_by_partition=False, is_general=True)
    for names, measures, draw in (
        (("scatter",), 2, _scatter),
        (("histogram",), 1, _histogram),
        (("box plot",), 1, _box_plot),
        (("scatter matrix",), 3, _matrix),
        (("bar", "column"), 0, _bars),
        (("pie",), 0, _pie),
    )
)
