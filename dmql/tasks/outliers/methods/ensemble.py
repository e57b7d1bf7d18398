"""The distance to the nearest row of a small random sample, averaged over many samples.

A small sample seldom holds an outlier, so even a clump of them lies far from it (Sugiyama and
Borgwardt 2013). Samples of several sizes see both the whole table and its clusters.
"""

from dataclasses import dataclass, replace

import numpy as np

from dmql.kernels.centres import mean_nearest
from dmql.planner.arrays import Array
from dmql.planner.method import Method
from dmql.tasks.outliers.model import MEASURING, Remoteness, Training, space_and_points

_SIZES = np.repeat([2, 4, 8, 16, 32], [32, 32, 24, 16, 8])
_ROWS_A_SAMPLED = 4
_JUDGED_ROWS = 5_000


@dataclass(frozen=True)
class Ensemble(Remoteness):
    samples: Array
    """Their points, one sample after another."""
    sizes: Array
    typical: float = 1.0

    def measure(self, points: Array, *, explains: bool) -> tuple[Array, Array | None]:
        distances, peers = mean_nearest(points, self.samples, self.sizes, with_peers=explains)
        return distances / self.typical, peers


def _fit(training: Training) -> Ensemble:
    space, points = space_and_points(training)
    random, count = np.random.default_rng(training.settings["seed"]), points.shape[1]
    sizes = _SIZES.clip(max=max(1, count // _ROWS_A_SAMPLED))
    # Dealing from shuffled decks gives the rows of a small table equal shares.
    decks = -(-sizes.sum() // count)
    dealt = [random.choice(count, min(count, sizes.sum()), replace=False) for _ in range(decks)]
    rows = np.concatenate(dealt)[: sizes.sum()]
    model = Ensemble(space, np.ascontiguousarray(points[:, rows].T), sizes)
    judged = random.choice(count, min(count, _JUDGED_ROWS), replace=False)
    distances = model.measure(points.take(judged, axis=1), explains=False)[0]
    return replace(model, typical=float(np.median(distances)) or 1.0)


METHOD = Method(
    ("ensemble",),
    "How far a row is from the nearest of a few random rows, on average. A typical row scores 1.",
    Ensemble,
    _fit,
    MEASURING,
)
