"""DBCLASD (Xu, Ester, Kriegel and Sander 1998)."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from dmql.kernels.points import kdtree
from dmql.kernels.points.density import NOISE
from dmql.kernels.points.neighbours import nearest
from dmql.kernels.workers import check_stop
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.planner.options import Option, share
from dmql.tasks.clusters.flat import Flat, distinct
from dmql.tasks.clusters.model import Clustering, Fit
from dmql.tasks.clusters.problem import ClusterMethod, Problem

_SEED_ROWS, _SAMPLE_ROWS = 30, 50_000
_BINS = 6
_ECHO = 1.62
"""In the plane, 62% of points are their nearest neighbour's, so those distances count twice."""
_REACH, _BORDER = 1.05, 4
"""In widest gaps that chance leaves in a cluster: how far it grows, and how wide its border is."""
_ONE_HOST = 0.85
"""The share of a fringe's contacts that its host has."""
_LONG_BORDER, _FRINGE = 0.08, 0.25
"""Shares of a cluster's members that have another's among their neighbours."""


class _Growth:
    """Where points lie uniformly, the ball out to one's nearest neighbour has an exponential
    volume. A cluster grows while its members' volumes pass for that.

    Their mean stands for the area a point, which spares the paper's grid and its bias.
    """

    def __init__(self, points: Array, significance: float) -> None:
        from scipy.special import chdtri

        tree = kdtree.build(points)
        found = nearest(tree, tree, min(_SEED_ROWS, points.shape[1]))
        self._near, self._unit = found.rows, float(found.distances.max()) or 1.0
        self._width = len(points)
        self._volumes = (found.distances / self._unit) ** self._width
        self._own = self._volumes[:, min(1, len(found.rows) - 1)]
        self._critical = _ECHO * chdtri(_BINS - 2, significance)
        self.labels = np.full(points.shape[1], NOISE)
        for seed in np.argsort(self._volumes[:, -1], kind="stable").tolist():
            if self.labels[seed] == NOISE and (self.labels[self._near[seed]] == NOISE).all():
                self._grow(self._near[seed], seed)
        self._rejoin()
        self._settle_fringes()

    def _rejoin(self) -> None:
        """Growth can stall at a chance gap, which leaves two parts with a long common border."""
        for label in np.unique(self.labels[self.labels != NOISE]).tolist():
            members = np.flatnonzero(self.labels == label)
            around = self.labels[self._near[members]]
            others = [
                other
                for other in np.setdiff1d(around, [NOISE, label])
                if (around == other).any(axis=1).mean() > _LONG_BORDER
            ]
            self.labels[self._whole_that_fits(members, others)] = label

    def _whole_that_fits(self, members: Array, others: Iterable[int]) -> Array:
        """The members of another cluster, if with these they are still uniform."""
        for other in others:
            if self._is_uniform(np.append(members, whole := np.flatnonzero(self.labels == other))):
                return whole
        return members[:0]

    def _rooms(self) -> tuple[Array, Array]:
        """By label, the members and their mean volume. NOISE has the last place."""
        members, count = np.flatnonzero(self.labels != NOISE), len(self.labels) + 1
        sizes = np.bincount(self.labels[members], minlength=count)
        totals = np.bincount(self.labels[members], self._own[members], count)
        return sizes, np.where(sizes, totals / np.maximum(sizes, 1), np.inf)

    def _settle_fringes(self) -> None:
        """The thinning edge of a cluster can pass for a uniform one, but lies much beside it.

        It joins that cluster. What lies so between several is noise.
        """
        sizes, rooms = self._rooms()
        for label in np.argsort(rooms, kind="stable")[: np.count_nonzero(sizes)].tolist():
            members = np.flatnonzero(self.labels == label)
            around = self.labels[self._near[members]]
            is_denser = rooms[around] < rooms[label]
            if is_denser.any(axis=1).mean() > _FRINGE:
                hosts, contacts = np.unique(around[is_denser], return_counts=True)
                has_one = contacts.max() >= _ONE_HOST * contacts.sum()
                self.labels[members] = hosts[contacts.argmax()] if has_one else NOISE

    def borders(self) -> Array:
        """By label, how far beyond its members a cluster takes rows in."""
        sizes, rooms = self._rooms()
        widest = np.where(sizes, rooms, 0) * np.log(np.maximum(sizes, 2))
        return _BORDER * self._unit * widest ** (1 / self._width)

    def _is_uniform(self, members: Array) -> bool:
        """By a chi-squared test, on bins that should be equally full."""
        volumes = self._own[members]
        shares = -np.expm1(-volumes / (volumes.mean() or 1))
        counts = np.bincount(
            np.minimum(shares * _BINS, _BINS - 1).astype(np.int64), minlength=_BINS
        )
        return bool(
            np.square(counts - len(members) / _BINS).sum() <= self._critical * len(members) / _BINS
        )

    def _grow(self, members: Array, label: int) -> None:
        check_stop()
        if not self._is_uniform(members):
            return
        new, rim, gaps = members, members[:0], np.full(len(self.labels), np.inf)
        while len(new):
            self.labels[new] = label
            np.minimum.at(gaps, self._near[new].ravel(), self._volumes[new].ravel())
            rim = np.union1d(rim, self._near[new])
            rim = rim[self.labels[rim] != label]
            # The largest of so many exponential volumes is about their mean times their log.
            reach = _REACH**self._width * self._own[members].mean() * math.log(len(members))
            new = self._accepted(members, rim[gaps[rim] <= reach], gaps)
            members = np.append(members, new)

    def _accepted(self, members: Array, candidates: Array, gaps: Array) -> Array:
        """As many as pass, the nearest first. The rest are tried again after it has grown."""
        if len(
            whole := self._whole_that_fits(members, np.setdiff1d(self.labels[candidates], NOISE))
        ):
            return whole
        free = candidates[self.labels[candidates] == NOISE]
        free = free[np.argsort(gaps[free], kind="stable")]
        while len(free) and not self._is_uniform(np.append(members, free)):
            free = free[: len(free) // 2]
        return free


@dataclass(frozen=True)
class Bordered(Clustering):
    """A row goes with the nearest member, if it is within the border of that one's cluster."""

    members: Array
    owners: Array
    borders: Array
    """By label."""

    @property
    def label_count(self) -> int:
        return len(self.borders)

    def labels(self, rows: Rows) -> Array:
        return self.labels_of(self.space.points(rows))

    def labels_of(self, points: Array) -> Array:
        found = nearest(self._tree, kdtree.build(points), 1, self.borders.max(initial=0))
        labels = np.append(self.owners, NOISE)[found.rows[:, 0]]
        return np.where(found.distances[:, 0] <= np.append(self.borders, 0)[labels], labels, NOISE)

    @cached_property
    def _tree(self) -> kdtree.Tree:
        return kdtree.build(self.members)


def _fit(problem: Problem) -> Fit:
    points = problem.points.take(distinct(problem.points), axis=1)
    growth = _Growth(Flat.of(problem).points(points), float(problem.settings["significance"]))
    is_member = growth.labels != NOISE
    seeds, owners = np.unique(growth.labels[is_member], return_inverse=True)
    members = points.compress(is_member, axis=1)
    model = Bordered(problem.space, members, owners, growth.borders()[seeds])
    return Fit(model, model.labels_of(problem.points))


METHOD = ClusterMethod(
    ("dbclasd",),
    "Regions in which the rows lie uniformly, each at its own density. It needs no radius.",
    Bordered,
    _fit,
    (Option("significance", share, "At which a region is judged not uniform.", Fraction(1, 1000)),),
    sample_rows=_SAMPLE_ROWS,
)
