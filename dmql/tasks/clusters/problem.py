"""What a clustering method is handed, and how the number of clusters is chosen."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from dmql.errors import Error
from dmql.kernels.centres import nearest_centres
from dmql.kernels.kmeans import Sample, improved, seeds
from dmql.planner.arrays import Array
from dmql.planner.context import counted
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, Settings, positive_whole
from dmql.tasks.clusters.quality import silhouettes
from dmql.tasks.distances.options import EUCLIDEAN, GREAT_CIRCLE, one_of
from dmql.tasks.distances.pairs import Pairs
from dmql.tasks.distances.space import Space

K = Option("k", positive_whole, "How many clusters. If absent, it is chosen by the silhouette.")
START = Option(
    "start",
    one_of("best", "first"),
    "`first` starts from the first k rows, as textbook exercises do. `best` searches for a start.",
    "best",
)
MOST_CLUSTERS = 10_000

_JUDGED_ROWS = 2_000
_ALWAYS_TRIED, _MOST_TRIED, _MOST_IF_BLURRED = 20, 64, 8
_BLURRED, _SHAPELESS = 0.5, 0.25
"""Kaufman and Rousseeuw's marks for a silhouette that shows weak structure, and none."""

Candidates = Callable[[Array, Array], Iterator[Array]]
"""From some rows and the matrix of their distances, their labels for k = 2, 3 and so on."""


@dataclass(frozen=True)
class ClusterMethod(Method):
    distances: tuple[str, ...] = ()
    """Those that it takes besides the straight line and the great circle."""

    def check_distance(self, settings: Settings) -> None:
        given = settings.given("distance")
        if given and given.value not in (EUCLIDEAN, GREAT_CIRCLE, *self.distances):
            hint = "USING pam and USING average_link do."
            raise Error(f"{self.name} does not take distance = {given.value}.", given.span, hint)


@dataclass(frozen=True)
class Problem:
    method: str
    rows: Rows
    pairs: Pairs
    settings: Settings
    notices: list[str]
    radius: float | None = None

    def __len__(self) -> int:
        return len(self.pairs)

    @property
    def space(self) -> Space:
        return self.pairs.space

    @property
    def points(self) -> Array:
        return self.pairs.points

    @cached_property
    def random(self) -> Generator:
        return np.random.default_rng(self.settings["seed"])

    def sample(self, size: int) -> Array:
        """That many rows, or all, in their order."""
        if len(self) <= size:
            return np.arange(len(self))
        return np.sort(self.random.choice(len(self), size, replace=False))

    def training_sample(self, size: int) -> Array:
        if len(self) > size:
            self.notices.append(
                f"Found the clusters in a sample of {size:,}, then placed all rows."
            )
        return self.sample(size)

    def k(self, candidates: Candidates | None = None) -> int:
        """As given, or else the best of the candidates, which by default are those of k-means."""
        given = self.settings.given("k")
        if given is None:
            return self._chosen_k(candidates or self._growing_kmeans)
        if given.value > MOST_CLUSTERS:
            raise Error(f"k is at most {MOST_CLUSTERS:,}.", given.span)
        if (distinct := len(self.distinct_rows(given.value))) < given.value:
            points = (
                f"{'is' if distinct == 1 else 'are'} only {counted(distinct, 'distinct point')}"
            )
            raise Error(f"There {points}, too few for {given.value:,} clusters.", given.span)
        return int(given.value)

    def distinct_rows(self, count: int) -> Array:
        """That many rows whose points differ, or all there are. A sample alone may have too few."""
        rows = np.arange(0, len(self), max(1, len(self) // (4 * count)))
        firsts = {(self.points[:, row] + 0.0).tobytes(): row for row in rows[::-1]}
        if len(firsts) >= count or len(rows) == len(self):
            return np.sort(list(firsts.values()))[:count]
        points = seeds(Sample.of(self.points), count, np.random.default_rng(0))
        found = nearest_centres(self.points, points)
        copies = np.flatnonzero(found.best == 0)
        return np.sort(copies[np.unique(found.labels[copies], return_index=True)[1]])

    def _chosen_k(self, candidates: Candidates) -> int:
        judged = self.sample(_JUDGED_ROWS)
        distances = self.pairs.take(judged).square()
        distinct = len(np.unique((distances == 0).argmax(axis=1)))
        scores: dict[int, float] = {}
        tried = range(2, min(distinct, len(judged) - 1, _MOST_TRIED) + 1)
        for k, labels in zip(tried, candidates(judged, distances), strict=False):
            scores[k] = round(float(silhouettes(distances, labels, labels).mean()), 9)
            best = max(scores, key=scores.__getitem__)
            if k >= max(_ALWAYS_TRIED, best + 6) or (k >= _ALWAYS_TRIED and scores[best] < 0.3):
                break
        if not scores:
            return 1
        if scores[best] < _BLURRED:  # Many vague clusters tell a reader less than a few.
            best = max((k for k in scores if k <= _MOST_IF_BLURRED), key=scores.__getitem__)
        verdict = " That is low: the rows have no clear clusters." * (scores[best] < _SHAPELESS)
        self.notices.append(f"Chose k = {best}, with a silhouette of {scores[best]:.2f}.{verdict}")
        return best

    def _growing_kmeans(self, rows: Array, _: Array) -> Iterator[Array]:
        sample = Sample.of(self.points.take(rows, axis=1))
        centres = seeds(sample, 1, self.random)
        while True:
            centres = seeds(sample, len(centres) + 1, self.random, centres)
            centres, found, _error = improved(sample, centres, self.random, depth=1)
            yield found.labels
