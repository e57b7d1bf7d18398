"""The distance to the nearest row of a small random sample, averaged over many samples.

A small sample seldom holds an outlier, so even a clump of them lies far from it (Sugiyama and
Borgwardt 2013). Pairs show the rows that are far from the whole table. Larger samples show those
that lie between its clusters or against its correlations, and for them skewed columns are
compressed, or else only the largest values would ever stand out.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from dmql.kernels.centres import mean_nearest
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.tasks.distances.space import Space
from dmql.tasks.outliers.model import (
    MEASURING,
    Detector,
    Remoteness,
    Training,
    Verdict,
    points_of,
    rows_and_space,
)
from dmql.tasks.outliers.reasons import Causes

_PAIRS, _CROWDS = (48, 2), (16, 32)
"""How many samples, of how many rows."""
_ROWS_A_SAMPLED = 6
_JUDGED_ROWS = 5_000


@dataclass(frozen=True)
class View(Remoteness):
    samples: Array
    """By sample, point and dimension."""
    median: float = 0.0
    spread: float = 1.0

    def measure(self, points: Array, *, explains: bool) -> tuple[Array, Array | None]:
        distances, peers = mean_nearest(points, self.samples, with_peers=explains)
        return (distances - self.median) / self.spread, peers


@dataclass(frozen=True)
class Ensemble(Detector):
    """A row scores by the view in which it stands out most."""

    whole: View
    local: View

    def judge(self, rows: Rows, *, explains: bool) -> Verdict:
        whole, local = (view.judge(rows, explains=explains) for view in (self.whole, self.local))
        scores, is_local = np.maximum(whole.scores, local.scores), local.scores > whole.scores
        if whole.causes is None or local.causes is None:
            return Verdict(scores)
        return Verdict(scores, Causes(*map(np.where, [is_local] * 2, local.causes, whole.causes)))


def _view(rows: Rows, space: Space, shape: tuple[int, int], random: Generator) -> View:
    count, size = shape[0], min(shape[1], max(1, len(rows) // _ROWS_A_SAMPLED))
    judged = random.choice(len(rows), min(len(rows), _JUDGED_ROWS), replace=False)
    points = points_of(space, rows.take(judged))
    # Dealing from shuffled decks gives the rows of a small table equal shares.
    decks = [random.permutation(len(judged)) for _ in range(-(-count * size // len(judged)))]
    dealt = np.concatenate(decks)[: count * size].reshape(count, size)
    view = View(space, np.ascontiguousarray(points.T[dealt]))
    distances = view.measure(points, explains=False)[0]
    low, median, high = np.quantile(distances, [0.25, 0.5, 0.75]).tolist()
    # Among rows that are nearly all alike, the quartiles differ only by the luck of the draw.
    return replace(view, median=median, spread=max(high - low, float(distances.mean()) / 10) or 1.0)


def _fit(training: Training) -> Ensemble:
    random = np.random.default_rng(training.settings["seed"])
    rows, local = rows_and_space(training)
    whole = local
    if any(term.stretch for term in local.matrix.terms):
        whole = rows_and_space(training._replace(notices=[]), compress=False)[1]
    return Ensemble(_view(rows, whole, _PAIRS, random), _view(rows, local, _CROWDS, random))


METHOD = Method(
    ("ensemble",),
    "How much farther from other rows a row lies than most do, in interquartile ranges.",
    Ensemble,
    _fit,
    MEASURING,
)
