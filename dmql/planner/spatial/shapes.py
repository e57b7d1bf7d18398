"""Reads, mends and takes apart geometry, with Shapely."""

import re
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.extras import library
from dmql.kernels.workers import parallel_map, slices
from dmql.planner.arrays import Array

_ROWS_A_CALL = 4_000
_SHOWN_CHARACTERS = 60
_SRID = re.compile(r"(?i)SRID=(\d{1,9});")
_FIRST_MULTIPART_TYPE = 4


def geos() -> ModuleType:
    return library("shapely", "spatial", "Geometry")


def in_parallel(function: Callable[[Array], Array], shapes: Array) -> Array:
    """For one of Shapely's functions, which let other threads run."""
    pieces = slices(len(shapes), _ROWS_A_CALL) or [slice(0)]
    return np.concatenate(parallel_map(lambda piece: function(shapes[piece]), pieces))


def parsed(column: pa.ChunkedArray) -> Array:
    """From WKB, or from text in WKT, hexadecimal WKB or GeoJSON. NULL and blank give None."""
    pieces = slices(len(column), _ROWS_A_CALL)
    shapes = parallel_map(lambda piece: _parsed(column[piece].to_pylist()), pieces)
    return np.concatenate([np.zeros(0, object), *shapes])


@np.errstate(all="ignore")  # Shapely would warn of NaN.
def _parsed(values: list[str | bytes | None]) -> Array:
    shapely = geos()
    shapes, texts = np.full(len(values), None, object), np.full(len(values), None, object)
    rows_by_form: dict[tuple[str, int], list[int]] = {}
    for row, value in enumerate(values):
        if text := value and (value if isinstance(value, bytes) else value.strip()):
            form, system, texts[row] = _form_of(text)
            rows_by_form.setdefault((form, system), []).append(row)
    for (form, system), rows in rows_by_form.items():
        read = getattr(shapely, f"from_{form}")
        try:
            shapes[rows] = (
                shapely.set_srid(read(texts[rows]), system) if system else read(texts[rows])
            )
        except (shapely.errors.ShapelyError, NotImplementedError, UnicodeError):
            shapes[rows] = [_checked(read, text) for text in texts[rows]]
    return shapes


def _form_of(value: str | bytes) -> tuple[str, int, str | bytes]:
    """Shapely's name for the form, any number of a coordinate system before it, and the rest."""
    if isinstance(value, bytes) or value[0] == "0":
        return "wkb", 0, value
    if value[0] in "Ss" and (system := _SRID.match(value)):
        return "wkt", int(system[1]), value[system.end() :]
    return "geojson" if value[0] == "{" else "wkt", 0, value


def _checked(read: Callable[[str | bytes], object], value: str | bytes) -> object:
    try:
        return read(value)
    except (geos().errors.ShapelyError, NotImplementedError, UnicodeError) as error:
        text = value.hex() if isinstance(value, bytes) else value
        shown = text[:_SHOWN_CHARACTERS] + "..." * (len(text) > _SHOWN_CHARACTERS)
        reason = re.sub(r"^\w+Exception: ", "", str(error)).strip().partition("\n")[0]
        hint = "A shape is written as in 'POINT (1 2)' or 'POLYGON ((0 0, 1 0, 1 1, 0 0))'."
        raise Error(f"'{shown}' is no shape: {reason[:120].rstrip('.')}.", hint=hint) from None


def simple_parts(shapes: Array) -> tuple[Array, Array]:
    """Points, lines and polygons, and the shape that each is part of, in the shapes' order."""
    shapely, owners = geos(), np.arange(len(shapes))
    while (shapely.get_type_id(shapes) >= _FIRST_MULTIPART_TYPE).any():
        shapes, wholes = shapely.get_parts(shapes, return_index=True)
        owners = owners[wholes]
    return shapes, owners


def without_empty_parts(shapes: Array) -> Array:
    """GEOS ends the process on some of those, and on an empty hole. Changes the array."""
    shapely = geos()
    parts, owners = simple_parts(shapes)
    has_holes = shapely.get_num_interior_rings(parts) > 0
    rings, polygons = shapely.get_rings(parts[has_holes], return_index=True)
    with_empty_hole = owners[has_holes][polygons[shapely.is_empty(rings)]]
    for row in np.union1d(owners[shapely.is_empty(parts)], with_empty_hole):
        shapes[row] = _pruned(shapes[row])
    return shapes


def _pruned(shape: Any) -> Any:
    if shape.geom_type == "Polygon":
        return type(shape)(shape.exterior, [ring for ring in shape.interiors if not ring.is_empty])
    if hasattr(shape, "geoms"):
        return type(shape)([_pruned(part) for part in shape.geoms if not part.is_empty])
    return shape


class Segments(NamedTuple):
    """All the edges of some shapes, in the shapes' order. A point is an edge too."""

    corners: Array
    """By dimension and then number."""
    starts: Array
    ends: Array
    sides: Array
    """1 or -1 if an area is on the edge's left or right, or else 0."""
    owners: Array

    @property
    def ways(self) -> Array:
        return self.corners[:, self.ends] - self.corners[:, self.starts]


def segments(shapes: Array) -> Segments:
    shapely = geos()
    parts, owners = simple_parts(shapes)
    is_area, has_holes = (
        shapely.get_dimensions(parts) == 2,
        shapely.get_num_interior_rings(parts) > 0,
    )
    rings, polygons = shapely.get_rings(parts[has_holes], return_index=True)
    owners = np.concatenate([owners[~has_holes], owners[has_holes][polygons]])
    roles = np.append(is_area[~has_holes], np.where(np.diff(polygons, prepend=-1), 1, -1))
    order = np.argsort(owners, kind="stable")
    lines = np.concatenate([parts[~has_holes], rings])[order]
    corners, sizes = shapely.get_coordinates(lines), shapely.get_num_coordinates(lines)
    line = np.arange(len(lines)).repeat(sizes)
    goes_on = np.append(line[1:] == line[:-1], False)[: len(line)]
    starts = np.flatnonzero(goes_on | (sizes == 1).repeat(sizes))
    ends, line, (x, y) = starts + goes_on[starts], line[starts], np.ascontiguousarray(corners.T)
    heights = y - y[np.cumsum(sizes)[sizes > 0] - 1].repeat(sizes[sizes > 0])
    areas = np.bincount(line, (x[starts] - x[ends]) * (heights[starts] + heights[ends]), len(lines))
    sides = np.sign(areas) * roles[order]
    return Segments(np.array([x, y]), starts, ends, sides[line], owners[order][line])


def within_longitudes(shapes: Array) -> Array:
    """Moves what lies past the 180th meridian round to the other side."""
    shapely, shapes = geos(), shapes.copy()
    for row in np.flatnonzero((np.abs(shapely.bounds(shapes)[:, ::2]) > 180).any(axis=1)):
        pieces = [
            shapely.intersection(_shifted(shapes[row], turn), shapely.box(-180, -90, 180, 90))
            for turn in (-360, 0, 360)
        ]
        shapes[row] = shapely.union_all([piece for piece in pieces if not piece.is_empty])
    return shapes


def _shifted(shape: object, turn: float) -> object:
    return geos().transform(shape, lambda corners: corners + np.array([turn, 0]))


def in_one_piece(shapes: Array) -> Array:
    """Longitudes run on past 180 for shapes that have parts on both sides of that meridian."""
    shapely, shapes = geos(), shapes.copy()
    west, _, east, _ = shapely.bounds(shapes).T
    for row in np.flatnonzero(east - west > 180):
        parts = simple_parts(shapes[row : row + 1])[0]
        is_western = shapely.bounds(parts)[:, 2] < 0
        parts[is_western] = _shifted(parts[is_western], 360)
        left, _, right, _ = shapely.total_bounds(parts)
        if right - left < east[row] - west[row]:
            shapes[row] = shapely.union_all(parts)
    return shapes
