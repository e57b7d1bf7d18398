"""What a clustering remembers, so as to place further rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dmql.kernels.points import kdtree
from dmql.kernels.points.centres import nearest_centres
from dmql.kernels.points.density import NOISE
from dmql.kernels.points.neighbours import nearest
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature
from dmql.planner.features.rows import Rows
from dmql.sql import literal
from dmql.tasks.shared.distances.options import GIVEN, MANHATTAN
from dmql.tasks.shared.distances.pairs import blocks, distances
from dmql.tasks.shared.distances.space import Space
from dmql.tasks.shared.models.exporting import best_sql, sum_sql

_FEW_PROTOTYPES = 512
_DEEPEST_SUM = 200


@dataclass(frozen=True)
class Clustering(ABC):
    """A *label* is a method's own name for a cluster, from 0, or else NOISE."""

    space: Space
    numbers: Array = field(default_factory=lambda: np.zeros(0, np.int64), kw_only=True)
    """By label, the cluster's number in the result, or 0 if it has no rows. Then 0 for NOISE."""

    @property
    @abstractmethod
    def label_count(self) -> int: ...

    @abstractmethod
    def labels(self, rows: Rows) -> Array: ...

    def all_labels(self, rows: Rows) -> Array:
        """For any number of rows."""
        return np.concatenate([self.labels(piece) for piece in self.space.pieces(rows)])

    def clusters(self, rows: Rows) -> Array:
        """0 stands for none."""
        clusters = self.numbers[self.all_labels(rows)]
        placed = self.space.has_position(rows)
        return clusters if placed is None else clusters * placed

    def sql(self, features: list[Feature]) -> str | None:
        return None


@dataclass(frozen=True)
class Prototypes(Clustering):
    """A row goes with the nearest of some points, and among equals with the first."""

    points: Array
    owners: Array
    """Each point's label."""
    radius: float | None = None
    """A row that is farther from all of them is noise."""

    @property
    def label_count(self) -> int:
        return int(self.owners.max(initial=-1)) + 1

    def labels(self, rows: Rows) -> Array:
        return self.labels_of(self.space.points(rows))

    def labels_of(self, points: Array) -> Array:
        count, owners = len(self.owners), np.append(self.owners, NOISE)
        if self.space.distance == MANHATTAN:
            pieces = (points[:, block] for block in blocks(points.shape[1], count))
            measured = (distances(self.space, self.points, piece) for piece in pieces)
            return owners[np.concatenate([piece.argmin(axis=1) for piece in measured])]
        radius = 0.0 if self.space.distance == GIVEN else self.radius
        if radius is None and count <= _FEW_PROTOTYPES:
            return owners[nearest_centres(points, self.points.T).labels]
        reach = np.inf if radius is None else radius
        return owners[nearest(self._tree, kdtree.build(points), 1, reach).rows[:, 0]]

    @cached_property
    def _tree(self) -> kdtree.Tree:
        return kdtree.build(self.points)


@dataclass(frozen=True)
class Centres(Prototypes):
    """One prototype a cluster, which is few enough to write out."""

    @staticmethod
    def at(space: Space, points: Array) -> "Centres":
        return Centres(space, np.ascontiguousarray(points), np.arange(points.shape[1]))

    def sql(self, features: list[Feature]) -> str | None:
        if self.space.distance == GIVEN:
            return None
        lines, scores = self.space.sql(features), []
        for centre in self.points.T.tolist():
            gaps = [f"({line} - {literal(at)})" for line, at in zip(lines, centre, strict=True)]
            is_manhattan = self.space.distance == MANHATTAN
            terms = [f"abs{gap}" if is_manhattan else f"{gap} * {gap}" for gap in gaps]
            # Added in the kernel's order, the terms round alike and ties fall alike.
            scores.append(
                f"({' + '.join(terms)})" if len(terms) <= _DEEPEST_SUM else sum_sql(terms)
            )
        numbers = [str(number or "NULL") for number in self.numbers[self.owners].tolist()]
        sql = best_sql(scores, numbers, lowest=True)
        if not self.space.is_on_earth:
            return sql
        return f"CASE WHEN {' + '.join(f.sql for f in features)} IS NOT NULL THEN {sql} END"


class Fit(NamedTuple):
    """What a method returns."""

    model: Clustering
    labels: Array
    medoids: Array | None = None
    """By label, which of the problem's rows to show as the centre."""
    columns: tuple[tuple[str, Array], ...] = ()
    """Further ones for the result, each by label."""
    merges: Array | None = None
    """The dendrogram, as `hierarchy.py` has it."""
