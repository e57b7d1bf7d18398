"""Any table with a row for each combination of labels: a GROUP BY, a cuboid, a relation."""

from functools import partial

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import Spec, Variable, numbers, texts
from dmql.display.charts.ordering import in_order, ranks
from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.bars import MOST_BARS, bars
from dmql.display.charts.plots.grids import MOST_MEMBERS, heat_map
from dmql.display.charts.plots.lines import MOST_POINTS, lines, thinned
from dmql.display.charts.plots.pies import pie
from dmql.display.charts.shape import MOST_SERIES, Shape, shape_of
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of, listed, told_apart

_MOST_PANELS, _MOST_GROUPED, _MOST_SLICED = 3, 36, 10_000


def _title(measures: list[str], labels: list[str]) -> str:
    return f"{listed(measures)} by {listed(labels)}"


def _largest(shape: Shape, names: list[str], most: int) -> list[str]:
    total, measure = shape.members(*names), shape.measures[0]
    note = f"Of {total:,} values of {listed(names)}, the {most} with the most {measure}."
    return [note] * (total > most)


def _panels(shape: Shape, plots: list[Spec], direction: str) -> tuple[Spec, list[str]]:
    notes = first_of(len(plots), len(shape.measures), "measures")
    return plots[0] if len(plots) == 1 else {direction: plots, "spacing": 18}, notes


def _bars(subject: Subject) -> Figure:
    shape = shape_of(subject)
    names, across = shape.labels, None
    if len(names) > 1 and shape.members(fewest := min(names[::-1], key=shape.members)) <= 4:
        across = "class" if "class" in names and shape.members("class") <= 4 else fewest
        names = [name for name in names if name != across]
    most = _MOST_GROUPED // shape.members(across) if across else MOST_BARS
    shown, measures = shape.rows.take(shape.largest(names, most)), shape.measures[:_MOST_PANELS]
    shown = shown.take(np.argsort(ranks(shown, names, measures[0]), kind="stable"))
    labels, series = shape.joined(shown, names), None
    if across:
        series = in_order(shown.text(across), ranks(shown, [across], measures[0]))
    plots = [
        bars(
            labels.using(axis=None) if place else labels,
            shape.measure(shown, name),
            series=series,
            width=440 if len(measures) == 1 else 230,
        )
        for place, name in enumerate(measures)
    ]
    spec, notes = _panels(shape, plots, "hconcat")
    notes = [*_largest(shape, names, most), *notes, *shape.notes]
    return Figure(spec, _title(measures, shape.labels), notes)


def _lines(subject: Subject) -> Figure:
    shape = shape_of(subject)
    assert shape.axis
    others = [name for name in shape.labels if name != shape.axis]
    rows = shape.rows.take(shape.largest(others, MOST_SERIES))
    x, codes, plots, notes = _moments(rows, shape.axis), rows.codes(*others), [], []
    order = np.argsort(x.values, kind="stable")
    order = order[np.argsort(codes[order].astype(np.uint8), kind="stable")]
    runs = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
    measures = shape.measures[:_MOST_PANELS]
    for name in measures:
        y = shape.measure(rows, name)
        kept = np.concatenate(
            [run[thinned(y.values[run], MOST_POINTS // len(runs))] for run in runs]
        )
        series = shape.joined(rows.take(kept), others) if others else None
        series = series and in_order(series, ranks(rows.take(kept), others, measures[0]))
        along = x[kept]
        if x.kind == "text":
            along = along.using(scale={"domain": sorted(along.members)})
        plot = lines(along if name == measures[-1] else along.using(title=None), y[kept], series)
        plots.append(plot | {"height": style.HEIGHT if len(measures) == 1 else 150})
        if len(kept) < len(rows):
            notes = [f"Of {len(rows):,} points, each stretch's highest and lowest are drawn."]
    spec, more = _panels(shape, plots, "vconcat")
    notes = [*_largest(shape, others, MOST_SERIES), *notes, *more, *shape.notes]
    return Figure(spec, _title(measures, [shape.axis, *others]), notes)


def _moments(rows: Subject, name: str) -> Variable:
    """Days and months that are written as text get an axis of time too."""
    x = rows[name]
    if x.kind != "text":
        return x
    try:
        moments = np.where(x.values == "NULL", "NaT", x.values).astype(str).astype("datetime64[ms]")
    except ValueError:
        return x
    return Variable(x.name, "time", np.where(np.isnat(moments), np.nan, moments.astype(np.int64)))


def _heat_map(subject: Subject) -> Figure:
    shape = shape_of(subject)
    if len(shape.labels) == 1 or "pivot" in shape.rows.metadata:
        return _wide_heat_map(shape)
    across = shape.axis or min(shape.labels[::-1], key=shape.members)
    down = [name for name in shape.labels if name != across]
    is_kept = shape.largest(down, MOST_MEMBERS) & shape.largest([across], MOST_MEMBERS)
    shown = shape.rows.take(is_kept if is_kept.any() else shape.largest(shape.labels, 1))
    measure = shape.measures[0]
    rows, columns = (
        in_order(shape.joined(shown, names), ranks(shown, names, measure))
        for names in (down, [across])
    )
    plot = heat_map(rows, columns, shape.measure(shown, measure))
    notes = [*_largest(shape, down, MOST_MEMBERS), *_largest(shape, [across], MOST_MEMBERS)]
    return Figure(plot, _title(shape.measures[:1], shape.labels), notes + shape.notes)


def _wide_heat_map(shape: Shape) -> Figure:
    """A table that has been pivoted already."""
    shown, names = shape.rows.head(MOST_MEMBERS), shape.measures[:MOST_MEMBERS]
    labels, columns = shape.joined(shown, shape.labels), [shown[name] for name in names]
    across = shape.rows.metadata.get("pivot", "")
    plot = heat_map(
        labels.like(told_apart(labels.values) * len(names)),
        texts(across, (own.name for own in columns for _ in range(len(shown)))),
        numbers("", np.concatenate([own.values for own in columns])),
    )
    notes = first_of(len(shown), len(shape.rows), "rows")
    notes += first_of(len(names), len(shape.measures), "columns")
    measures = shape.rows.metadata.get("analyzed") or "Values"
    return Figure(plot, _title([measures], [*shape.labels, across]), notes + shape.notes)


def _pie(subject: Subject) -> Figure:
    shape = shape_of(subject)
    values = shape.measure(shape.rows, shape.measures[0])
    plot = pie(shape.joined(shape.rows, shape.labels)[values.is_known], values[values.is_known])
    return Figure(plot, _title(shape.measures[:1], shape.labels), shape.notes)


def _fits(name: str, subject: Subject) -> Fit:
    shape = shape_of(subject)
    if not (shape.measures and shape.labels):
        return Fit.NO
    match name:
        case "line":
            return shape.fit(name, shape.axis)
        case "heat map":
            return shape.fit(name, len(shape.labels) > 1 or len(shape.measures) > 1)
        case "pie":
            values = shape.rows.head(_MOST_SLICED)[shape.measures[0]]
            known = values.values[values.is_known]
            return shape.fit(
                name, len(values) == len(shape.rows) and known.min() >= 0 < known.max()
            )
    return shape.fit(name, True)


PICTURE = tuple(
    Picture(names, partial(_fits, names[0]), draw, is_by_partition=False, is_general=True)
    for names, draw in (
        (("bar", "column"), _bars),
        (("line",), _lines),
        (("heat map",), _heat_map),
        (("pie",), _pie),
    )
)
