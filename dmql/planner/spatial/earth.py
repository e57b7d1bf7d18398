"""The Earth as a sphere, and lengths on it."""

import math
import re
from typing import NamedTuple, TypeVar, cast

import numpy as np

from dmql.kernels import memory
from dmql.kernels.workers import parallel_map, slices
from dmql.planner.arrays import Array

EARTH_RADIUS = 6371.0088
RADIANS = math.pi / 180

Lengths = TypeVar("Lengths", float, Array)

_POINTS_A_CALL = 1 << 16
_OPENS = r"(?:(?<![^\W\d_])|(?<=[a-z])(?=[A-Z]))"
_CLOSES = r"(?![^\W\d_])"
LATITUDE = re.compile(rf"(?:(?i:(?<!p)latitude)|{_OPENS}(?i:lat)){_CLOSES}")
LONGITUDE = re.compile(rf"(?:(?i:longitude)|{_OPENS}(?i:long?|lng)){_CLOSES}")
"""As a word of a name such as `pickup_lon`, `lon2` or `decimalLongitude`."""

_ACROSS, _UP = ("x", "east", "easting"), ("y", "north", "northing")
_KILOMETRES = {
    **dict.fromkeys(("km", "kilometre", "kilometer"), 1.0),
    **dict.fromkeys(("m", "metre", "meter"), 0.001),
    **dict.fromkeys(("mi", "mile"), 1.609344),
}
_WITH_UNIT = re.compile(rf"(?i)\s*(\d+\.?\d*|\.\d+)\s*({'|'.join(_KILOMETRES)})(?:(?<=[er])s)?\s*")


def runs_north_first(first: str, second: str) -> bool:
    """Whether the names of two coordinates say that they come as latitude and longitude do."""
    is_named = LATITUDE.search(first) or LONGITUDE.search(second)
    return bool(is_named) or (first.lower() in _UP and second.lower() in _ACROSS)


class Length(NamedTuple):
    value: float
    is_kilometres: bool = False


def length_on_earth(text: str) -> Length | None:
    """For text such as `5 km`."""
    found = _WITH_UNIT.fullmatch(text)
    return found and Length(float(found[1]) * _KILOMETRES[found[2].lower()], is_kilometres=True)


def on_sphere(longitudes: Array, latitudes: Array) -> Array:
    """Points in three dimensions, whose chords rank as their arcs do."""
    points = memory.empty((3, len(longitudes)), np.float64)

    def place(piece: slice) -> None:
        longitude, latitude = longitudes[piece] * RADIANS, latitudes[piece] * RADIANS
        across, up = np.cos(latitude) * EARTH_RADIUS, np.sin(latitude) * EARTH_RADIUS
        points[:, piece] = across * np.cos(longitude), across * np.sin(longitude), up

    parallel_map(place, slices(len(longitudes), _POINTS_A_CALL))
    return points


def in_degrees(points: Array) -> tuple[Array, Array]:
    """The longitudes and latitudes of directions from the Earth's centre."""
    x, y, z = points
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def chord(distance: Lengths) -> Lengths:
    angle = np.minimum(distance / (2 * EARTH_RADIUS), math.pi / 2)
    return cast("Lengths", 2 * EARTH_RADIUS * np.sin(angle))


def arcs(chords: Array) -> Array:
    return 2 * EARTH_RADIUS * np.arcsin(np.minimum(chords / (2 * EARTH_RADIUS), 1))


def wrapped(longitudes: Array) -> Array:
    """From -180 to 180. Those that are so already keep every digit."""
    if longitudes.min(initial=0) >= -180 and longitudes.max(initial=0) <= 180:
        return longitudes
    return np.where(np.abs(longitudes) > 180, (longitudes + 180) % 360 - 180, longitudes)


def boxes_in_space(boxes: Array, longest_edge: float) -> tuple[Array, Array]:
    """The lowest and highest corners of boxes that hold these, which are in degrees.

    They also hold the arcs between points within them that are at most `longest_edge` apart.
    """
    west, south, east, north = boxes
    across = _cosines(south, north)
    x, y = (
        (across[:, None] * _cosines(west - turn, east - turn)).reshape(4, -1) for turn in (0, 90)
    )
    lows = np.array([x.min(axis=0), y.min(axis=0), np.sin(south * RADIANS)])
    highs = np.array([x.max(axis=0), y.max(axis=0), np.sin(north * RADIANS)])
    bulge = (np.minimum(np.maximum(east - west, north - south), longest_edge) * RADIANS) ** 2 / 2
    return (lows - bulge) * EARTH_RADIUS, (highs + bulge) * EARTH_RADIUS


def _cosines(low: Array, high: Array) -> Array:
    """The least and the greatest over ranges of degrees, from -270 to 180."""
    ends = np.cos(np.array([low, high]) * RADIANS)
    is_opposite = (low <= -180) & (high >= -180)
    is_ahead = (low <= 0) & (high >= 0)
    return np.array(
        [np.where(is_opposite, -1, ends.min(axis=0)), np.where(is_ahead, 1, ends.max(axis=0))]
    )
