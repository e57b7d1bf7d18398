"""Which columns say where a row is, and whether that is on Earth or on a plane."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from dmql.errors import Error, Span
from dmql.kernels import memory
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.expression import Expression
from dmql.planner.spatial.earth import LATITUDE, LONGITUDE, Length, runs_north_first
from dmql.planner.spatial.places import Places
from dmql.planner.spatial.shapes import geos, in_parallel, parsed, without_empty_parts
from dmql.sql import quote_name
from dmql.wording import counted, some

if TYPE_CHECKING:
    from dmql.planner.source import Source

SHAPE_TEXT = re.compile(
    r"(?is)\s*(SRID=\d+;\s*)?((MULTI)?(POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION|\{)"
    r"\s*(Z?M?\s*(\(|EMPTY)|\"type\")(?!.*\.[a-z]\w*\Z).*"
)
"""What tells a shape that is written out from the name of a table or a file."""

_SHAPE_NAME = re.compile(r"(?i)(^|_)(shape|geom|geometry|geog|geography|wkt|wkb|geojson|location)$")
_GEOGRAPHIC = re.compile(r"CRS8[34]|EPSG:4326|GeographicCRS")
_SYSTEM = re.compile(r"EPSG:(\d+)")
_WGS_84 = 4326
_IN_DEGREES = range(4000, 5000)
"""Where EPSG keeps the usual systems of longitude and latitude."""
_LARGEST = 1e100


class Located(NamedTuple):
    places: Places
    rows: Array
    """Those that have a place."""
    name: str
    claims_earth: bool | None
    """None where neither names nor types tell."""
    systems: frozenset[int]
    """The EPSG numbers of the coordinate systems that its shapes or their type name."""


@dataclass(frozen=True)
class Location:
    columns: tuple[Expression, ...]
    """A shape, or x and then y."""

    @staticmethod
    def of(columns: Sequence[Expression]) -> "Location":
        """A latitude may come first, if it is named as one."""
        if len(columns) == 1 and _holds_shapes(columns[0]):
            return Location((columns[0],))
        if len(columns) != 2 or not all(c.is_numeric or c.type == '"NULL"' for c in columns):
            found = " and ".join(f"{column.name} is {column.type}" for column in columns)
            message = f"A location is one column of shapes or two of numbers, but {found}."
            raise Error(message, columns[0].span)
        first, second = columns
        is_swapped = runs_north_first(first.name, second.name)
        return Location((second, first) if is_swapped else (first, second))

    @staticmethod
    def named(names: Sequence[Span], source: "Source") -> "Location":
        return Location.of([source.expression(tree.Selection(name)) for name in names])

    @staticmethod
    def find(source: "Source", remedy: str) -> "Location":
        """By types and names. `remedy` says how to name it."""
        names = dict.fromkeys(column.name for column in source.columns)
        types = {column.name: column.type for column in source.columns}
        numbers = [n for n in names if Expression("", n, types[n], source.span).is_numeric]
        for parts in (
            [[n for n in names if types[n].startswith("GEOMETRY")]],
            [[n for n in numbers if own.search(n)] for own in (LONGITUDE, LATITUDE)],
            [[n for n in numbers if n.lower() == axis] for axis in "xy"],
            [[n for n in names if _SHAPE_NAME.search(n) and n not in numbers]],
            [[n for n in names if own.search(n)] for own in (LONGITUDE, LATITUDE)],
        ):
            if all(parts) and any(own[1:] for own in parts):
                listed = some([name for own in parts for name in own])
                raise Error(
                    f"Several columns could be the location: {listed}.", source.span, remedy
                )
            if all(parts):
                return Location.named([Span.of(quote_name(own[0])) for own in parts], source)
        raise Error("No column here is known to be a location.", source.span, remedy)

    @property
    def name(self) -> str:
        names = ", ".join(column.name for column in self.columns)
        return f"({names})" if self.columns[1:] else names

    @property
    def sql(self) -> list[str]:
        if self.columns[1:]:
            return [f"CAST({column.sql} AS DOUBLE)" for column in self.columns]
        [shape] = self.columns
        if shape.type.startswith("GEOMETRY"):
            return [f"st_aswkb({shape.sql})"]
        return [shape.sql if shape.type == "BLOB" else f"CAST({shape.sql} AS VARCHAR)"]

    def has(self, expression: Expression) -> bool:
        return expression.name.lower() in (column.name.lower() for column in self.columns)

    def read(self, columns: Sequence[pa.ChunkedArray], notices: list[str]) -> Located:
        """From the values of its SQL."""
        try:
            found = self._points(columns) if columns[1:] else self._shapes(columns[0], notices)
        except Error as error:
            error.span = error.span or self.columns[0].span
            raise
        places, rows = found.places, found.rows
        if np.abs(places.anchors if places.are_points else places.boxes).max(initial=0) > _LARGEST:
            raise Error(f"{self.name} has a coordinate beyond {_LARGEST:g}.")
        if missing := len(columns[0]) - len(rows):
            notices.append(f"Left out {counted(missing, 'row')} with no position in {self.name}.")
        return found

    def _points(self, columns: Sequence[pa.ChunkedArray]) -> Located:
        lines = memory.joined([arrays.with_nan(own)[None] for own in columns])
        lines += 0.0  # No negative zero is left.
        rows = np.flatnonzero(np.isfinite(lines).all(axis=0))
        x, y = (column.name for column in self.columns)
        is_on_earth = bool(LONGITUDE.search(x) and LATITUDE.search(y))
        places = Places(lines if len(rows) == lines.shape[1] else lines.take(rows, axis=1))
        return Located(places, rows, self.name, is_on_earth, frozenset())

    def _shapes(self, column: pa.ChunkedArray, notices: list[str]) -> Located:
        shapely, shapes = geos(), parsed(column)
        has_place = shapely.get_num_coordinates(shapes) > 0
        corners, owners = shapely.get_coordinates(shapes, return_index=True)
        has_place[owners[~np.isfinite(corners).all(axis=1)]] = False
        rows = np.flatnonzero(has_place)
        systems = set(np.unique(shapely.get_srid(shapes[rows])).tolist())
        shapes = without_empty_parts(shapes[rows])
        if len(invalid := np.flatnonzero(~in_parallel(shapely.is_valid, shapes))):
            notices.append(
                f"Mended {counted(len(invalid), 'invalid shape')} in {self.name}, "
                f"such as one with: {shapely.is_valid_reason(shapes[invalid[0]])}."
            )
            shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure")
        own_type = self.columns[0].type
        systems |= {_WGS_84} if is_geographic(own_type) else {*map(int, _SYSTEM.findall(own_type))}
        claim = True if _WGS_84 in systems else None
        return Located(Places.of(shapes), rows, self.name, claim, frozenset(systems - {0}))


def is_geographic(sql_type: str) -> bool:
    return _GEOGRAPHIC.search(sql_type) is not None


def _holds_shapes(column: Expression) -> bool:
    kinds = ("GEOMETRY", "VARCHAR", "BLOB", "JSON", "ENUM", '"NULL"')
    return column.type.startswith(kinds) and not column.element_type


class Surface(NamedTuple):
    layers: list[Places]
    doubt: Error | None
    """What to raise before measuring, if nothing says whether the coordinates are degrees."""


def on_one_surface(
    layers: Sequence[Located],
    lengths: Sequence[Length],
    notices: list[str],
    *,
    is_on_earth: bool | None = None,
) -> Surface:
    """`is_on_earth` is what the statement says, and `lengths` are those that it gives."""
    _check_systems(layers)
    claims = [layer.claims_earth for layer in layers]
    has_unit = any(length.is_kilometres for length in lengths)
    plain = [length.value for length in lengths if length.value and not length.is_kilometres]
    if has_unit and is_on_earth is False:
        raise Error("A length in km, m or mi needs great-circle distances.")
    if is_on_earth is None and (has_unit or any(claims)):
        if plain:
            hint = f"Write '{plain[0]:g} km', or m or mi."
            raise Error(f"A length on Earth needs a unit, and {plain[0]:g} has none.", hint=hint)
        is_on_earth = True
        if guessed := [own for own in layers if own.claims_earth is False or not any(claims)]:
            notices.append(f"Took {_names(guessed)} as longitudes and latitudes.")
    if is_on_earth:
        return Surface([layer.places.on_earth(layer.name) for layer in layers], None)
    doubt = None
    could_be_degrees = all(len(own.places) and not own.places.beyond_degrees() for own in layers)
    if is_on_earth is None and False not in claims and could_be_degrees:
        hint = "Add WITH distance = great_circle, or WITH distance = euclidean."
        doubt = Error(f"{_names(layers)} could be in degrees on Earth, or on a plane.", hint=hint)
        if plain:
            notices.append(
                f"Took {_names(layers)} as on a plane. On Earth, write '{plain[0]:g} km'."
            )
    return Surface([layer.places for layer in layers], None if plain else doubt)


def _check_systems(layers: Sequence[Located]) -> None:
    named = [own.systems or ({_WGS_84} if own.claims_earth else set()) for own in layers]
    systems = sorted({number for own in named for number in own})
    if systems[1:] and not all(number in _IN_DEGREES for number in systems):
        listed = some([f"EPSG:{number}" for number in systems])
        message = f"The coordinates of {_names(layers)} are in different systems: {listed}."
        raise Error(message, hint="Reproject them to one system first.")


def _names(layers: Sequence[Located]) -> str:
    return " and ".join(dict.fromkeys(layer.name for layer in layers))
