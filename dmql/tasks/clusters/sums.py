"""What centres and descriptions are made from. It adds up however the rows are divided."""

from typing import NamedTuple

import numpy as np

from dmql.kernels.points.centres import add_moments
from dmql.kernels.workers import parallel_map
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.tasks.clusters.quality import sums_by_label
from dmql.tasks.shared.distances.space import Space


class Moments(NamedTuple):
    """Of a number. The origin and the ends are as distances measure it."""

    sums: Array
    """Those of `add_moments`, with noise in the last row."""
    origin: float
    low: float
    high: float

    def plus(self, other: "Moments") -> "Moments":
        counts, totals, firsts, seconds = other.sums.T
        shift = other.origin - self.origin
        moved = firsts + counts * shift
        sums = self.sums + np.array([counts, totals, moved, seconds + shift * (firsts + moved)]).T
        return Moments(sums, self.origin, min(self.low, other.low), max(self.high, other.high))


class Cells(NamedTuple):
    """Of a category."""

    keys: Array
    """Ascending: the label times the number of codes, plus the code. Noise has negative ones."""
    counts: Array

    def plus(self, other: "Cells") -> "Cells":
        keys, places = np.unique(np.append(self.keys, other.keys), return_inverse=True)
        counts = np.bincount(places, np.append(self.counts, other.counts))
        return Cells(keys, counts.astype(np.int64))


class Profile(NamedTuple):
    rows: int
    sizes: Array
    """By label."""
    columns: list[Moments | Cells]
    places: Array
    """On Earth, the sum of each label's points."""

    @staticmethod
    def of(
        rows: Rows, space: Space, labels: Array, sizes: Array, points: Array | None = None
    ) -> "Profile":
        """Of at least one row. Their points are given only if they are at hand."""
        if points is None:
            space = space.without_categories()
            points = space.points(rows)
        labels, terms = labels.astype(np.int32), [] if space.is_on_earth else space.matrix.terms
        lines = {term.feature: line for term, line in zip(terms, points, strict=False)}

        def summed(index: int) -> Moments | Cells:
            feature, values = rows.features[index], rows.values[index]
            if feature.is_category:
                keys = labels * np.int64(len(feature.categories) + 2) + rows.codes(index)
                return Cells(*np.unique(keys, return_counts=True))
            sums, measured = np.zeros((len(sizes) + 1, 4)), lines.get(index, values)
            return Moments(sums, measured[0], *add_moments(values, measured, labels, sums))

        places = sums_by_label(points, labels, len(sizes)) if space.is_on_earth else np.zeros(0)
        return Profile(len(rows), sizes, parallel_map(summed, range(len(rows.features))), places)

    def plus(self, other: "Profile") -> "Profile":
        pairs = zip(self.columns, other.columns, strict=True)
        columns = [own.plus(theirs) for own, theirs in pairs]  # type: ignore[arg-type]
        sizes, places = self.sizes + other.sizes, self.places + other.places
        return Profile(self.rows + other.rows, sizes, columns, places)
