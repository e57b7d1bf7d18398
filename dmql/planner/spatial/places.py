"""The points or shapes of some rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dmql.errors import Error
from dmql.kernels.points import kdtree
from dmql.kernels.points.boxes import Boxes
from dmql.kernels.points.outlines import Edges, Spots
from dmql.planner.arrays import Array
from dmql.planner.spatial import earth
from dmql.planner.spatial.shapes import geos, in_one_piece, in_parallel, segments, within_longitudes

MOST_EDGES = 20_000_000

_LONGEST_EDGE = 0.1
"""An edge on Earth is straight in degrees. Cut to so many, its pieces are arcs to a few metres."""
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Places:
    """Tables of points alone never touch Shapely."""

    anchors: Array
    """By dimension and then row, a point of each: x and y, or the longitude and the latitude."""
    outlines: Array | None = None
    """The shapes, unless all are points."""
    is_on_earth: bool = False

    @staticmethod
    def of(shapes: Array) -> "Places":
        """None of them is empty."""
        shapely = geos()
        corners, sizes = shapely.get_coordinates(shapes), shapely.get_num_coordinates(shapes)
        anchors = np.ascontiguousarray(corners[np.cumsum(sizes) - sizes].T)
        return Places(anchors, shapes if len(corners) > len(shapes) else None)

    @staticmethod
    def joined(parts: Sequence["Places"]) -> "Places":
        if not parts[1:]:
            return parts[0]
        are_points = all(part.are_points for part in parts)
        outlines = None if are_points else np.concatenate([part.shapes for part in parts])
        return Places(np.hstack([part.anchors for part in parts]), outlines, parts[0].is_on_earth)

    def __len__(self) -> int:
        return self.anchors.shape[1]

    def take(self, rows: Array) -> "Places":
        is_plain = self.outlines is None or (self.sizes[rows] == 1).all()
        outlines = None if is_plain else self.shapes[rows]
        return Places(self.anchors.take(rows, axis=1), outlines, self.is_on_earth)

    @property
    def are_points(self) -> bool:
        return self.outlines is None

    @cached_property
    def shapes(self) -> Array:
        return geos().points(*self.anchors) if self.outlines is None else self.outlines

    @cached_property
    def sizes(self) -> Array:
        """How many corners each has."""
        if self.outlines is None:
            return np.ones(len(self), np.int32)
        return geos().get_num_coordinates(self.outlines)

    @cached_property
    def boxes(self) -> Array:
        """The least x, the least y, the greatest x and the greatest y, each by row."""
        if self.outlines is None:
            return np.vstack([self.anchors, self.anchors])
        return np.ascontiguousarray(geos().bounds(self.outlines).T)

    def spans(self, axis: int, rows: Array) -> tuple[Array, Array]:
        """Where some of the boxes start and end."""
        if self.outlines is None:
            values = self.anchors[axis].take(rows)
            return values, values
        return self.boxes[axis].take(rows), self.boxes[axis + 2].take(rows)

    @cached_property
    def areas(self) -> Array:
        """On Earth, only in proportion to the true ones."""
        if self.outlines is None:
            return np.zeros(len(self))
        shrinkage = np.cos(self.centres.anchors[1] * earth.RADIANS) if self.is_on_earth else 1
        return geos().area(self.outlines) * shrinkage

    @cached_property
    def centres(self) -> "Places":
        if self.outlines is None:
            return self
        shapes = in_one_piece(self.outlines) if self.is_on_earth else self.outlines
        x, y = geos().get_coordinates(in_parallel(geos().centroid, shapes)).T
        anchors = np.array([earth.wrapped(x) if self.is_on_earth else x, y])
        return Places(anchors, None, self.is_on_earth)

    @cached_property
    def points(self) -> Array:
        """The anchors, where distances between them are straight."""
        return self.in_space(self.anchors)

    @cached_property
    def tree(self) -> kdtree.Tree:
        return kdtree.build(self.points)

    @cached_property
    def index(self) -> Boxes:
        """Of the bounding boxes, in that same space."""
        if self.outlines is None:
            return Boxes.of_points(self.tree)
        lows, highs = self.boxes[:2], self.boxes[2:]
        if self.is_on_earth:
            lows, highs = earth.boxes_in_space(self.boxes, _LONGEST_EDGE)
        margin = _ROUNDING * np.maximum(-lows, highs).max(axis=0)
        return Boxes.of(lows - margin, highs + margin)

    @cached_property
    def on_map(self) -> "Places":
        """Degrees as a plane, which is enough to tell what meets."""
        return replace(self, is_on_earth=False) if self.is_on_earth else self

    @property
    def sphere(self) -> float:
        return earth.EARTH_RADIUS * self.is_on_earth

    @property
    def spots(self) -> Spots:
        """The anchors."""
        return Spots(self.points, self.anchors, self.sphere)

    @cached_property
    def edges(self) -> Edges:
        if self.outlines is None:
            every = np.arange(len(self))
            return Edges.of(self.spots, every, every, np.zeros(len(self)), every)
        corners, *rest = segments(self.short_edged())
        return Edges.of(Spots(self.in_space(corners), corners, self.sphere), *rest)

    def short_edged(self) -> Array:
        if not self.is_on_earth:
            return self.shapes
        if geos().length(self.shapes).sum() > (most := MOST_EDGES * _LONGEST_EDGE):
            hint = "Measure fewer shapes at once."
            raise Error(f"These outlines are over {most:,.0f} degrees long in all.", hint=hint)
        return geos().segmentize(self.shapes, _LONGEST_EDGE)

    def in_space(self, coordinates: Array) -> Array:
        return earth.on_sphere(*coordinates) if self.is_on_earth else coordinates

    def straight(self, distance: earth.Lengths) -> earth.Lengths:
        """A distance as the user means it, as one in that space."""
        return earth.chord(distance) if self.is_on_earth else distance

    def travelled(self, straight: Array) -> Array:
        return earth.arcs(straight) if self.is_on_earth else straight

    def beyond_degrees(self) -> str | None:
        """A coordinate that cannot be on Earth, in words."""
        corners = self.anchors if self.are_points else self.boxes
        for role, most, values in (
            ("latitude", 90, corners[1::2]),
            ("longitude", 360, corners[::2]),
        ):
            if (is_beyond := (values > most) | (values < -most)).any():
                return f"{values.flat[is_beyond.argmax()]:g}, which is no {role}"
        return None

    def on_earth(self, name: str) -> "Places":
        if beyond := self.beyond_degrees():
            hint = (
                "A place on Earth is a longitude and then a latitude, in degrees. "
                "On a plane, give lengths as plain numbers."
            )
            raise Error(f"{name} has the coordinate {beyond}.", hint=hint)
        if self.outlines is None:
            return Places(np.array([earth.wrapped(self.anchors[0]), self.anchors[1]]), None, True)
        wide = segments(self.outlines[self.boxes[2] - self.boxes[0] > 180])
        starts, ends = wide.corners[0, wide.starts], wide.corners[0, wide.ends]
        spans = np.abs(ends - starts)
        if len(long := np.flatnonzero((spans > 180) & (spans < 360))):
            edge = f"from longitude {starts[long[0]]:g} to {ends[long[0]]:g}"
            hint = "Add a corner on the way. To cross the 180th meridian, count on past 180."
            raise Error(f"{name} has an edge {edge}, which could run either way round.", hint=hint)
        is_within = (np.abs(self.boxes[::2]) <= 180).all()
        places = self if is_within else Places.of(within_longitudes(self.outlines))
        return replace(places, is_on_earth=True)
