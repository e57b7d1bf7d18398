"""Maps of rows that have a shape or a position, and spatial trends."""

import math
import re
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.display.charts import style
from dmql.display.charts.marks import Array, Spec, Variable, layers, marks, over
from dmql.display.charts.picture import Figure, Fit, NoPictureError, Picture
from dmql.display.charts.plots.canvas import pixels, written
from dmql.display.charts.plots.points import MOST_POINTS, scatter
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import number_text, sample_of
from dmql.planner.spatial.earth import LATITUDE, LONGITUDE
from dmql.planner.spatial.location import SHAPE_TEXT
from dmql.planner.spatial.shapes import geos, parsed, simple_parts
from dmql.wording import counted

_HEIGHT, _MOST_TIPS, _MOST_NAMED = 440, 6, 20
_KEY = re.compile(r"(?i)(^|_)(id|region)$")


def _shape_column(subject: Subject) -> str | None:
    for name, column in zip(subject.columns, subject.table.columns, strict=True):
        first = column.drop_null()[:1].to_pylist() if column.type == pa.string() else []
        if first and SHAPE_TEXT.fullmatch(first[0]):
            return name
    return None


def _axes(subject: Subject) -> list[str]:
    numbers = subject.columns_of("number")
    found = [next(filter(own.search, numbers), None) for own in (LONGITUDE, LATITUDE)]
    axes = [name for name in found if name]
    return axes if axes[1:] else ["x", "y"] * subject.has_numbers("x", "y")


def _fits(subject: Subject) -> Fit:
    if _shape_column(subject):
        return Fit.BEST if subject.task == "REGIONS" else Fit.ALSO
    return (Fit.BEST if subject.task == "SURROUNDINGS" else Fit.POSSIBLE).when(_axes(subject))


def _colours(subject: Subject, others: list[str]) -> Variable | None:
    """By the cluster, or else by the first column that is a quantity or has few values."""
    for name in sorted(others, key=lambda name: name != "cluster"):
        is_quantity = subject.kind(name) == "number" and name != "cluster"
        own = subject[name] if is_quantity else subject.text(name)
        if not _KEY.search(name) and len(own.members) > 1:
            if is_quantity:
                return own.using(scale={"range": style.HEAT})
            if len(own.members) <= min(style.MOST_COLOURS, len(subject) - 1):
                return own
    return None


class _Frame:
    """Turns coordinates into pixels, at one scale in both directions."""

    def __init__(self, corners: Array, *, may_be_degrees: bool, may_turn: bool = True) -> None:
        """If it may turn, the map is cut at Greenwich where that makes it narrower."""
        if not len(corners):
            raise NoPictureError("No row has a position.")
        is_on_earth = may_be_degrees and (np.abs(corners) <= [360, 90]).all()
        x = corners[:, 0]
        self._turns = is_on_earth and may_turn and np.ptp(x - 360 * (x > 0)) < np.ptp(x) - 1
        corners = self._side_by_side(corners)
        self._low, high = corners.min(axis=0), corners.max(axis=0)
        across = (
            math.cos(math.radians(min(abs(self._low[1] + high[1]) / 2, 80))) if is_on_earth else 1
        )
        spans = (high - self._low) * [across, 1]
        scale = 1 / (float(max(spans[0] / style.WIDTH, spans[1] / _HEIGHT)) or 1)
        self._scales = np.array([across * scale, -scale])
        self.width, self.height = (spans * scale).tolist()
        ends = [f"{start:,.6g} to {end:,.6g}" for start, end in zip(self._low, high, strict=True)]
        self.note = f"From {ends[0]} across, and {ends[1]} up."

    def _side_by_side(self, corners: Array) -> Array:
        return corners - np.outer(corners[:, 0] > 0, [360, 0]) if self._turns else corners

    def placed(self, corners: Array) -> Array:
        return ((self._side_by_side(corners) - self._low) * self._scales + [0, self.height]).round(
            1
        )


def _map(subject: Subject) -> Figure:
    shown, column = subject.sample(MOST_POINTS), _shape_column(subject)
    located = [column] if column else _axes(subject)
    others = [name for name in subject.columns if name not in located]
    colours, tips = _colours(shown, others), [shown[name] for name in others[:_MOST_TIPS]]
    if column:
        shapes = parsed(shown.table[column])
        frame, drawn = _shapes(shapes, colours, tips)
        if subject.task == "REGIONS" and len(subject) <= _MOST_NAMED:
            x, y = frame.placed(geos().get_coordinates(geos().point_on_surface(shapes))).T
            drawn += filter(None, [written(x, y, shown.text("region"), align="center")])
    else:
        points = np.column_stack([shown[name].values for name in located])
        rows = np.flatnonzero(np.isfinite(points).all(axis=1))
        frame = _Frame(points[rows], may_be_degrees=located != ["x", "y"])
        drawn = [_dots(frame.placed(points[rows]), rows, colours, tips)]
    title = counted(len(subject), "region" if subject.task == "REGIONS" else "place")
    title += f", by {colours.name}" if colours else ""
    plot = layers(*drawn, width=max(frame.width, 20), height=max(frame.height, 20))
    return Figure(plot, title, [frame.note, *sample_of(len(shown), len(subject))])


def _dots(points: Array, rows: Array, colours: Variable | None, tips: list[Variable]) -> Spec:
    dot = {"type": "circle", "size": 70 if len(rows) <= 200 else 20, "opacity": 0.85}
    x, y = map(pixels, points.T)
    return marks(dot, [own[rows] for own in tips], x=x, y=y, color=_of_rows(colours, rows))


def _of_rows(colours: Variable | None, rows: Array) -> Variable | None:
    """All layers have the scale of the whole."""
    if colours is not None and colours.kind == "text":
        members = colours.members
        colours = colours.using(scale={"domain": members, "range": style.palette(len(members))})
    return None if colours is None else colours[rows]


def _shapes(
    shapes: Array, colours: Variable | None, tips: list[Variable]
) -> tuple[_Frame, list[Spec]]:
    shapely = geos()
    parts, rows = simple_parts(shapes)
    is_drawn = np.isfinite(shapely.bounds(parts)).all(axis=1) & np.isfinite(shapely.length(parts))
    west, _, east, _ = shapely.bounds(parts).T
    corners, may_turn = (
        shapely.get_coordinates(parts[is_drawn]),
        not ((west <= 0) & (east > 0)).any(),
    )
    frame = _Frame(corners, may_be_degrees=True, may_turn=may_turn)
    parts = shapely.normalize(
        shapely.simplify(shapely.transform(parts[is_drawn], frame.placed), 0.3)
    )
    order = np.argsort(-shapely.area(parts), kind="stable")  # Small ones are not to be hidden.
    parts, rows = parts[order], rows[is_drawn][order]
    dimensions, drawn = shapely.get_dimensions(parts), []
    looks: dict[int, dict[str, Any]] = {
        2: {"stroke": "white", "strokeWidth": 1, "fillOpacity": 0.65},
        1: {"filled": False, "strokeWidth": 2.5},
    }
    for dimension, look in looks.items():
        if len(own := rows[dimensions == dimension]):
            mark = {"type": "geoshape", **look}
            layer = marks(mark, [tip[own] for tip in tips], color=_of_rows(colours, own))
            values = layer["data"]["values"] if tips else [{}] * len(own)
            outlines = (part.__geo_interface__ for part in parts[dimensions == dimension])
            layer["data"]["values"] = [
                v | {"outline": o} for v, o in zip(values, outlines, strict=True)
            ]
            layer["encoding"]["shape"] = {"field": "outline", "type": "geojson"}
            drawn.append(
                layer | {"projection": {"type": "identity", "scale": 1, "translate": [0, 0]}}
            )
    if len(own := rows[dimensions == 0]):
        drawn.append(_dots(shapely.get_coordinates(parts[dimensions == 0]), own, colours, tips))
    return frame, drawn


def _trend(subject: Subject) -> Figure:
    points, attribute, feature = (
        subject.backdrop,
        *(subject.text(n).values[0] for n in ("attribute", "feature")),
    )
    x, y = points["distance"].named(f"distance to {feature}"), points["value"].named(attribute)
    ends = np.array([x.values.min(), x.values.max()])
    fitted = subject["intercept"].values[0] + subject["slope"].values[0] * ends
    line = marks({"type": "line", "color": style.RED}, (), x=x.like(ends), y=y.like(fitted))
    notes = [
        f"The first trend. Its correlation is {number_text(subject['correlation'].values[0])}."
    ]
    notes += sample_of(len(points), int(subject["count"].values[0]))
    return Figure(over(scatter(x, y), line), f"{attribute} by the {x.name}", notes)


PICTURE = (
    Picture(("map",), _fits, _map),
    Picture(
        ("scatter",),
        lambda subject: Fit.BEST.when(subject.task == "SPATIAL TRENDS" and subject.has_backdrop),
        _trend,
    ),
)
