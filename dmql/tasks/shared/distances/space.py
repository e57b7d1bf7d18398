"""Rows as points."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from dmql.errors import Error
from dmql.kernels.matrix import extent
from dmql.kernels.points.neighbours import TooSlowError
from dmql.kernels.workers import check_stop, slices
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature
from dmql.planner.features.matrix import Matrix, Term
from dmql.planner.features.rows import Rows
from dmql.planner.options import Settings
from dmql.planner.spatial import earth
from dmql.planner.spatial.earth import (
    EARTH_RADIUS,
    LATITUDE,
    LONGITUDE,
    RADIANS,
    Length,
    runs_north_first,
)
from dmql.sql import literal
from dmql.tasks.shared.distances.options import EUCLIDEAN, GIVEN, GREAT_CIRCLE, MANHATTAN
from dmql.tasks.shared.models.data import Part
from dmql.wording import counted

_CELLS_A_PIECE, _MOST_CELLS = 1 << 22, 1 << 28
_FAR_FROM_ZERO = 1e6


@dataclass(frozen=True)
class Space:
    """Places on Earth become points in three dimensions, whose chords rank as their arcs do."""

    matrix: Matrix
    """For places, the latitude's term and then the longitude's."""
    distance: str = EUCLIDEAN
    is_scaled: bool = False

    @staticmethod
    def of(
        rows: Rows,
        settings: Settings,
        notices: list[str],
        radius: Length | None,
        *,
        compress: bool = True,
        totals: Sequence[Array] = (),
    ) -> "Space":
        """A radius is in the columns' own units, unless the statement asks for scaling."""
        distance, names = settings["distance"], " and ".join(f.name for f in rows.features)
        if distance == GIVEN:
            return Space(Matrix([Term(0, fill=-1.0)]), GIVEN)
        if radius and radius.is_kilometres:
            if distance not in (None, GREAT_CIRCLE):
                raise Error(f"A radius in km, m or mi does not go with distance = {distance}.")
            distance = GREAT_CIRCLE
        elif distance is None and "scale" not in settings and _are_named_as_places(rows):
            distance = None if radius else GREAT_CIRCLE
            notices.append(
                f"Took the radius in degrees of {names}. For a distance on Earth, write '5 km'."
                if radius
                else f"Measured great-circle distances between {names}, in km."
            )
        if distance == GREAT_CIRCLE:
            return Space(Matrix(_place_terms(rows)), GREAT_CIRCLE)
        scale = settings["scale"] and (radius is None or "scale" in settings)
        matrix = Matrix.for_distances(rows, notices, scale=scale, compress=compress, totals=totals)
        if not scale:
            matrix = Matrix([_near_zero(term, rows) for term in matrix.terms])
        matrix = for_manhattan(matrix) if distance == MANHATTAN else matrix
        return Space(matrix, distance or EUCLIDEAN, scale)

    @property
    def is_on_earth(self) -> bool:
        return self.distance == GREAT_CIRCLE

    def room(self, rows: Rows, cells: int) -> int:
        """How many rows have points that fit so many cells, or take little more than the rows do.

        Each value of a category is a dimension, so points can be far larger than their rows.
        """
        width = len(self.matrix.terms)
        return len(rows) if width <= 2 * len(rows.features) else max(cells // width, 1)

    def pieces(self, rows: Rows) -> Iterator[Rows]:
        """The rows in order, so few at a time that their points take little memory."""
        for piece in slices(len(rows), self.room(rows, _CELLS_A_PIECE)):
            check_stop()
            yield rows.between(piece)

    def lines(self, rows: Rows) -> Iterator[Array]:
        """The points, one dimension at a time."""
        if self.is_on_earth:
            return iter(self.points(rows))
        return (Matrix([term]).of(rows, by_row=False)[0] for term in self.matrix.terms)

    def without_categories(self) -> "Space":
        return replace(self, matrix=Matrix([t for t in self.matrix.terms if t.is_number]))

    def points(self, rows: Rows) -> Array:
        """By dimension and then row."""
        if len(rows) > (most := self.room(rows, _MOST_CELLS)):
            message = f"With so many categories, this method takes at most {most:,} rows"
            hint = "Without USING, there is no limit. Or leave out the columns with many values."
            raise Error(f"{message}, and there are {len(rows):,}.", hint=hint)
        lines = self.matrix.of(rows, by_row=False)
        if not self.is_on_earth:
            return lines
        return earth.on_sphere(lines[1], lines[0])

    def sql(self, features: list[Feature]) -> list[str]:
        """An operand for each dimension."""
        lines = self.matrix.sql(features)
        if not self.is_on_earth:
            return lines
        latitude, longitude = (f"{line} * {literal(RADIANS)}" for line in lines)
        across, up = (f"({turn}({latitude}) * {literal(EARTH_RADIUS)})" for turn in ("cos", "sin"))
        return [f"({across} * cos({longitude}))", f"({across} * sin({longitude}))", up]

    def restore(self, points: Array, features: list[Feature]) -> Rows:
        """Points, by dimension, in the features' units."""
        if self.is_on_earth:
            points = np.array(earth.in_degrees(points)[::-1])
        return self.matrix.restore(points.T, features)

    def has_position(self, rows: Rows) -> Array | None:
        """None if all have. No average could stand in for a missing place."""
        if not self.is_on_earth:
            return None
        known = ~np.isnan(rows.values.sum(axis=0))
        return None if known.all() else known

    def straight(self, distance: float) -> float:
        """A distance as the user means it, as one between points."""
        return float(earth.chord(distance)) if self.is_on_earth else distance

    def travelled(self, straight: Array) -> Array:
        return earth.arcs(straight) if self.is_on_earth else straight

    def as_setting(self, name: str, distance: float) -> str:
        """What to write after WITH to ask for this distance."""
        if self.is_on_earth:
            return f"{name} = '{np.format_float_positional(distance, trim='-')} km'"
        return f"{name} = {distance:g}" + ", scale = true" * self.is_scaled


def for_manhattan(matrix: Matrix) -> Matrix:
    """Unequal categories differ in two indicators, and must be 1 apart."""
    return Matrix([term if term.is_number else term._replace(spread=2) for term in matrix.terms])


def _near_zero(term: Term, rows: Rows) -> Term:
    """Sums of huge numbers that lie close together would lose the digits in which they differ."""
    if not term.is_number:
        return term
    values = rows.values[term.feature]
    if abs(values[0] - term.fill) * _FAR_FROM_ZERO > abs(term.fill):  # Spares most a full pass.
        return term
    count, low, high = extent(values)
    return term._replace(centre=low) if count and abs(low) > _FAR_FROM_ZERO * (high - low) else term


def _are_named_as_places(rows: Rows) -> bool:
    names = [feature.name for feature in rows.features if feature.kind == "number"]
    if not len(names) == len(rows.features) == 2:
        return False
    return any(
        LATITUDE.search(names[first])
        and LONGITUDE.search(names[1 - first])
        and not (np.abs(rows.values[[first, 1 - first]]) > [[90], [360]]).any()
        for first in (0, 1)
    )


def _place_terms(rows: Rows) -> list[Term]:
    features = rows.features
    if [feature.kind for feature in features] != ["number", "number"]:
        hint = "Write RELATED TO latitude, longitude."
        raise Error("Great-circle distance takes exactly two numbers, in degrees.", hint=hint)
    is_swapped = runs_north_first(features[1].name, features[0].name)
    order = [1, 0] if is_swapped else [0, 1]
    for index, role, most in zip(order, ("latitude", "longitude"), (90, 360), strict=True):
        if len(beyond := rows.values[index, np.abs(rows.values[index]) > most]):
            message = f"{features[index].name} has the value {beyond[0]:g}, which is no {role}."
            raise Error(message, hint="Give the latitude first, and both in degrees.")
    return [Term(index) for index in order]


def with_position(part: Part, space: Space, notices: list[str]) -> Part:
    if (placed := space.has_position(part.rows)) is None:
        return part
    if not placed.any():
        raise Error("No row has both a latitude and a longitude.")
    notices.append(unplaced_notice(int((~placed).sum())))
    return part.take(np.flatnonzero(placed))


def unplaced_notice(rows: int) -> str:
    return f"Left out {counted(rows, 'row')} with no position."


@contextmanager
def searching(method: str, instead: str) -> Iterator[None]:
    """Around neighbour searches, which judge their own cost from a trial."""
    try:
        yield
    except TooSlowError:
        message = f"With so many rows and columns, {method} would compare nearly every pair."
        hint = f"USING {instead} scales to this many. Or mine a sample, or fewer columns."
        raise Error(message, hint=hint) from None
