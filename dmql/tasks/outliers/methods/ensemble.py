"""The default: three views of a row, of which the one that finds it most unusual counts.

Two take the distance to the nearest row of a small random sample, averaged over many samples. A
small sample seldom holds an outlier, so even a clump of them lies far from it (Sugiyama and
Borgwardt 2013). Pairs show the rows that are far from the whole table, and crowds those between
its clusters. The third shows the rows that go against its correlations. For the last two, skewed
columns are compressed, or else only the largest values would ever stand out.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from dmql.kernels.points.centres import mean_nearest
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.tasks.outliers.methods.mahalanobis import Ellipsoid
from dmql.tasks.outliers.model import (
    MEASURING,
    Detector,
    Remoteness,
    Training,
    Verdict,
    dealt,
    points_of,
    rows_and_space,
)
from dmql.tasks.outliers.reasons import Causes
from dmql.tasks.shared.distances.space import Space

_PAIRS, _CROWDS = (64, 2), (32, 16)
"""How many samples, of how many rows."""
_ROWS_A_SAMPLED, _ROWS_A_CORRELATED = 6, 20
_CROWD_SPREAD = 2
"""A distance to the nearest of many has a long tail even among ordinary rows, so it counts less."""
_JUDGED_ROWS = 5_000
_RIDGE = 0.05


@dataclass(frozen=True)
class Samples(Remoteness):
    points: Array
    """By sample, point and dimension."""

    @staticmethod
    def of(rows: Rows, space: Space, shape: tuple[int, int], random: Generator) -> "Samples":
        count, size = shape[0], min(shape[1], max(1, len(rows) // _ROWS_A_SAMPLED))
        points = points_of(space, rows.take(dealt(len(rows), count * size, random)))
        return Samples(space, np.ascontiguousarray(points.T).reshape(count, size, -1))

    def measure(self, points: Array, *, explains: bool) -> tuple[Array, Array | None]:
        return mean_nearest(points, self.points, with_peers=explains)


@dataclass(frozen=True)
class Ensemble(Detector):
    samples: list[Samples]
    ellipsoids: list[Ellipsoid]
    """None, or one."""
    medians: list[float]
    spreads: list[float]

    def judge(self, rows: Rows, *, explains: bool) -> Verdict:
        pieces = self.samples[0].space.pieces(rows)
        return Verdict.joined([self._judge(piece, explains) for piece in pieces])

    def _judge(self, rows: Rows, explains: bool) -> Verdict:
        views: list[Detector] = [*self.samples, *self.ellipsoids]
        scores = np.array([view.judge(rows, explains=False).scores for view in views])
        scores = ((scores.T - self.medians) / self.spreads).T
        if not explains:
            return Verdict(scores.max(axis=0))
        # Explaining costs more than scoring, so only the view that counts does it.
        winners, causes = scores.argmax(axis=0), Causes.blank(len(rows))
        for number, view in enumerate(views):
            if len(won := np.flatnonzero(winners == number)):
                own = view.judge(rows.take(won), explains=True).causes
                assert own
                causes.features[:, won], causes.expected[:, won] = own
        return Verdict(scores.max(axis=0), causes)


def _fit(training: Training) -> Ensemble:
    random = np.random.default_rng(training.settings["seed"])
    rows, local = rows_and_space(training)
    whole = local
    if any(term.stretch for term in local.matrix.terms):
        whole = rows_and_space(training._replace(notices=[]), compress=False)[1]
    rows = rows.take(random.choice(len(rows), min(len(rows), _JUDGED_ROWS), replace=False))
    samples = [Samples.of(rows, whole, _PAIRS, random), Samples.of(rows, local, _CROWDS, random)]
    numbers = sum(term.is_number for term in local.matrix.terms)
    is_correlated = local.is_scaled and 1 < numbers <= len(rows) / _ROWS_A_CORRELATED
    ellipsoids = [Ellipsoid.around(rows, local.matrix, _RIDGE)] if is_correlated else []
    views: list[Detector] = [*samples, *ellipsoids]
    scores = np.array([view.judge(rows, explains=False).scores for view in views])
    medians, high = np.quantile(scores, [0.5, 0.9], axis=1)
    # Among rows that are nearly all alike, those two differ only by the luck of the draw.
    spreads = np.maximum(high - medians, scores.mean(axis=1) / 10)
    spreads[1] *= _CROWD_SPREAD
    return Ensemble(
        samples, ellipsoids, medians.tolist(), np.where(spreads > 0, spreads, 1).tolist()
    )


METHOD = Method(
    ("ensemble",),
    "How far a row lies from the others. The median row scores about 0, and few rows reach 3.",
    Ensemble,
    _fit,
    MEASURING,
)
