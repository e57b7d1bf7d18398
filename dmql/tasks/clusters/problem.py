"""What a clustering method declares, and what it is handed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from dmql.errors import Error
from dmql.kernels.hashing import hash_rows
from dmql.kernels.points.kmeans import Sample, improved, seeds
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, Settings, one_of, positive_whole
from dmql.tasks.clusters.choice import chosen_k, distinct_rows_by
from dmql.tasks.shared.distances.options import EUCLIDEAN, GIVEN, GREAT_CIRCLE
from dmql.tasks.shared.distances.pairs import Pairs
from dmql.tasks.shared.distances.space import Space
from dmql.wording import counted

K = Option("k", positive_whole, "How many clusters. If absent, it is chosen by the silhouette.")
START = Option(
    "start",
    one_of("best", "first"),
    "`first` starts from the first k rows, as textbook exercises do. `best` searches for a start.",
    "best",
)
MOST_CLUSTERS = 10_000

_JUDGED_ROWS = 2_000
_CELLS_A_SAMPLE = 1 << 26

Candidates = Callable[[Array, Array], Iterator[Array]]
"""From some rows and the matrix of their distances, their labels for k = 2, 3 and so on."""


@dataclass(frozen=True)
class ClusterMethod(Method):
    distances: tuple[str, ...] = ()
    """Those that it takes besides the straight line and the great circle."""
    most_rows: tuple[int, str] | None = None
    """If it compares all pairs, its limit and the method to use past that."""
    sample_rows: int | None = None
    """If it can learn from a sample, the most rows that it is handed."""
    measures: bool = True
    """Whether it goes by the space's distances."""
    avoids_known: bool = False
    """Whether it takes a clustering to differ from, after ANALYZE."""

    def check_distance(self, settings: Settings) -> None:
        given = settings.given("distance")
        if given and given.value not in (EUCLIDEAN, GREAT_CIRCLE, *self.distances):
            hint = "USING pam and USING average_link do."
            raise Error(f"{self.name} does not take distance = {given.value}.", given.span, hint)

    def sampled(self, rows: Rows, space: Space, settings: Settings, notices: list[str]) -> Rows:
        """The rows to learn from. They include k distinct ones, if there are so many."""
        if self.sample_rows is None or space.distance == GIVEN:
            return rows
        size = min(self.sample_rows, space.room(rows, _CELLS_A_SAMPLE))
        if len(rows) <= size:
            return rows
        drawn = np.random.default_rng(settings["seed"]).choice(len(rows), size, replace=False)
        if "k" in settings:
            drawn = np.union1d(drawn, distinct_rows(rows.values, min(settings["k"], MOST_CLUSTERS)))
        notices.append(f"Found the clusters in a sample of {size:,}, then placed all rows.")
        return rows.take(np.sort(drawn))


def distinct_rows(lines: Array, count: int) -> Array:
    """That many rows that differ, or all there are. A sample alone may have too few."""
    for step in (max(1, lines.shape[1] // (4 * count)), 1):
        firsts = np.unique(hash_rows(lines[:, ::step] + 0.0), return_index=True)[1]
        if len(firsts) >= count:
            break
    return np.sort(firsts * step)[:count]


@dataclass(frozen=True)
class Problem:
    method: str
    rows: Rows
    pairs: Pairs
    settings: Settings
    notices: list[str]
    radius: float | None = None
    is_partition: bool = False
    known: Array | None = None
    """Each row's cluster in the column after ANALYZE."""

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
        return arrays.sample(len(self), size, self.random)

    def k(self, candidates: Candidates | None = None) -> int:
        """As given, or else the best of the candidates, which by default are those of k-means."""
        given = self.settings.given("k")
        if given is None:
            return self._chosen_k(candidates)
        if given.value > MOST_CLUSTERS:
            raise Error(f"k is at most {MOST_CLUSTERS:,}.", given.span)
        distinct = len(self.distinct_rows(given.value))
        if distinct < given.value:
            verb, points = "is" if distinct == 1 else "are", counted(distinct, "distinct point")
            shortage = f"There {verb} only {points}, too few for {given.value:,} clusters."
            if not self.is_partition:  # One small partition should not stop all the others.
                raise Error(shortage, given.span)
            self.notices.append(shortage)
        return distinct

    def distinct_rows(self, count: int) -> Array:
        if self.pairs.given is None:
            return distinct_rows(self.points, count)
        return distinct_rows_by(self.pairs.given)[:count]

    def _chosen_k(self, candidates: Candidates | None) -> int:
        judged = self.sample(_JUDGED_ROWS)
        distances = self.pairs.take(judged).square()
        trials = enumerate((candidates or self._growing_kmeans)(judged, distances), 2)
        if (choice := chosen_k(distances, trials)) is None:
            return 1
        is_borrowed = candidates is None and self.method != "kmeans"
        self.notices.append(choice.notice("k-means" * is_borrowed))
        return choice.k

    def _growing_kmeans(self, rows: Array, _: Array) -> Iterator[Array]:
        sample = Sample.of(self.points.take(rows, axis=1))
        centres = seeds(sample, 1, self.random)
        while True:
            centres = seeds(sample, len(centres) + 1, self.random, centres)
            centres, found, _error = improved(sample, centres, self.random, depth=1)
            yield found.labels
