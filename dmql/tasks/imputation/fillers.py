"""The ways to guess a missing value. Each guesses for the first few features, its targets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np

from dmql.errors import Error
from dmql.kernels.matrix import MISSING, extent
from dmql.kernels.points import kdtree
from dmql.kernels.points.neighbours import nearest
from dmql.kernels.workers import check_stop, parallel_map
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.features.matrix import Matrix
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, Settings, at_most
from dmql.tasks.shared.distances.space import Space, searching
from dmql.tasks.shared.models.gaps import Gaps

MOST_TERMS = 500

_MOST_ROUNDS, _SETTLED = 200, 1e-4
_RIDGE = 1e-6
"""Keeps the covariances invertible. A category's indicators always follow from one another."""


class Training(NamedTuple):
    rows: Rows
    targets: int
    settings: Settings
    notices: list[str]


class Filler(Protocol):
    def guesses(self, rows: Rows, gaps: list[Array]) -> list[Array]:
        """For each target, a value for each of these rows that lack it. NaN is no guess."""

    @property
    def targets(self) -> int: ...


@dataclass(frozen=True)
class Constants:
    values: Array

    @property
    def targets(self) -> int:
        return len(self.values)

    def guesses(self, rows: Rows, gaps: list[Array]) -> list[Array]:
        return [np.full(len(own), value) for own, value in zip(gaps, self.values, strict=True)]


def _mode(values: Array) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])


def _mean(values: Array) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        mean = values.mean()
    return float(mean if np.isfinite(mean) else (values / len(values)).sum())


def _median(values: Array) -> float:
    values.sort()
    return float(values[(len(values) - 1) // 2] / 2 + values[len(values) // 2] / 2)


def _constants(typical: Callable[[Array], float], training: Training) -> Constants:
    def of(target: int) -> float:
        values = training.rows.values[target]
        if not len(present := values[~np.isnan(values)]):
            return np.nan
        if training.rows.features[target].is_category:
            return float(np.bincount(present.astype(np.int64)).argmax())
        return typical(present)

    return Constants(np.array(parallel_map(of, range(training.targets))))


@dataclass(frozen=True)
class Normal:
    """A joint normal distribution of the standardized numbers and the categories' indicators."""

    matrix: Matrix
    mean: Array
    precision: Array
    ends: Array
    """Each target's least and greatest known value, between which guesses stay."""

    @property
    def targets(self) -> int:
        return len(self.ends)

    def guesses(self, rows: Rows, gaps: list[Array]) -> list[Array]:
        needy = arrays.distinct(np.concatenate(gaps))
        rows = rows.take(needy)
        points = Space(self.matrix).points(rows) - self.mean[:, None]
        _gaps_of(rows, self.matrix).fill(points, self.precision)
        values = self.matrix.restore(points.T + self.mean, rows.features).values
        return [
            line[needy.searchsorted(own)].clip(*ends)
            for line, own, ends in zip(values, gaps, self.ends, strict=False)
        ]


def _gaps_of(rows: Rows, matrix: Matrix) -> Gaps:
    """A category that was never seen says as little as a missing one."""
    known = [len(own.categories) if own.is_category else np.inf for own in rows.features]
    is_missing = ~(rows.values < np.array(known)[:, None])
    return Gaps(is_missing[[term.feature for term in matrix.terms]])


def _normal(training: Training) -> Normal:
    """Dempster, Laird and Rubin (1977)."""
    rows = training.rows
    matrix = Matrix.for_distances(rows, training.notices, compress=False)
    matrix = Matrix([term for term in matrix.terms if term.code != MISSING] or matrix.terms)
    if len(matrix.terms) > MOST_TERMS:
        message = f"em takes at most {MOST_TERMS} numbers and values of categories together."
        raise Error(message, hint="Name fewer columns after RELATED TO.")
    points, gaps = Space(matrix).points(rows), _gaps_of(rows, matrix)
    mean, ridge = np.zeros(len(points)), _RIDGE * np.eye(len(points))
    covariance, precision = np.eye(len(points)), np.eye(len(points))
    for _ in range(_MOST_ROUNDS):
        check_stop()
        doubt = gaps.fill(points, precision)
        shift = points.mean(axis=1)
        points -= shift[:, None]
        mean, last = mean + shift, covariance
        covariance = (points @ points.T + doubt) / len(rows)
        precision = np.linalg.inv(covariance + ridge)
        if max(np.abs(shift).max(), np.abs(covariance - last).max()) < _SETTLED:
            break
    else:
        training.notices.append(f"The estimates were still moving after {_MOST_ROUNDS} rounds.")
    extents = map(extent, rows.values[: training.targets])
    ends = [(low, high) if count else (np.nan, np.nan) for count, low, high in extents]
    return Normal(matrix, mean, precision, np.array(ends))


@dataclass(frozen=True)
class Donors:
    matrix: Matrix
    values: Array
    """The training rows, as `Rows` holds them."""
    targets: int
    k: int

    @cached_property
    def _trees(self) -> dict[int, kdtree.Tree]:
        return {}

    def guesses(self, rows: Rows, gaps: list[Array]) -> list[Array]:
        return [self._guesses(target, rows.take(own)) for target, own in enumerate(gaps)]

    def _guesses(self, target: int, rows: Rows) -> Array:
        donors = np.flatnonzero(~np.isnan(self.values[target]))
        if not len(rows) or not len(donors):
            return np.full(len(rows), np.nan)
        space = Space(Matrix([term for term in self.matrix.terms if term.feature != target]))
        if target not in self._trees:
            known = Rows(rows.features, self.values).take(donors)
            self._trees[target] = kdtree.build(space.points(known))
        with searching("knn", "em"):
            queries = kdtree.build(space.points(rows))
            found = nearest(self._trees[target], queries, min(self.k, len(donors)))
        offers = self.values[target, donors[found.rows]]
        if not rows.features[target].is_category:
            return (offers / offers.shape[1]).sum(axis=1)
        votes = np.column_stack([(offers == own[:, None]).sum(axis=1) for own in offers.T])
        return offers[np.arange(len(offers)), votes.argmax(axis=1)]


def _donors(training: Training) -> Donors:
    if len(training.rows.features) < 2:
        raise Error("knn needs another column to go by.", hint="Name one after RELATED TO.")
    matrix = Matrix.for_distances(training.rows, training.notices)
    return Donors(matrix, training.rows.values, training.targets, training.settings["k"])


def _constant(name: str, typical: Callable[[Array], float]) -> Method:
    summary = f"A number's {name}, and a category's commonest value."
    return Method((name,), summary, Constants, partial(_constants, typical))


METHODS = (
    _constant("median", _median),
    _constant("mean", _mean),
    Method(("mode",), "The commonest value.", Constants, partial(_constants, _mode)),
    Method(
        ("em",),
        "What the row's other values imply, by a normal distribution that EM fits to all rows.",
        Normal,
        _normal,
    ),
    Method(
        ("knn", "model"),
        "The mean, or the commonest category, of the nearest rows that have the value.",
        Donors,
        _donors,
        (Option("k", at_most(100), "How many neighbours.", 10),),
    ),
)
