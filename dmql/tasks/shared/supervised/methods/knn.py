"""k nearest neighbours."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dmql.kernels.points import kdtree, neighbours
from dmql.planner import arrays
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.features.matrix import Matrix
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, at_most
from dmql.tasks.shared.distances.space import searching
from dmql.tasks.shared.models.options import SCALE
from dmql.tasks.shared.supervised.model import WEIGHTS, Model, Training, Variables

_MOST_NEIGHBOURS = 1_000
_COLUMNS = ("parameter", "value")
_USUAL_NEIGHBOURS = 10
_CELLS_A_BATCH = 1 << 25


@dataclass(frozen=True)
class Neighbours(Model):
    matrix: Matrix
    values: Array
    """The training rows as `Rows` holds them, which is smaller than their matrix."""
    target: Array
    k: int
    votes: Array
    """What a neighbour of each class counts for. Empty when the target is a number."""

    @cached_property
    def _tree(self) -> kdtree.Tree:
        return kdtree.build(self.matrix.of(Rows([], self.values), by_row=False))

    def batch_size(self) -> int:
        """A search judges its cost by the rows that it is given, and is faster on dense ones."""
        return _CELLS_A_BATCH // (self.k + len(self.matrix.terms) + len(self.votes))

    def targets_near(self, rows: Rows) -> Array:
        """By row, nearest first."""
        queries = kdtree.build(self.matrix.of(rows, by_row=False))
        with searching("knn", "forest"):
            return self.target[neighbours.nearest(self._tree, queries, self.k).rows]

    def predict(self, rows: Rows) -> Array:
        if len(self.votes):
            return self.classify(rows)[1]
        return (self.targets_near(rows) / self.k).sum(axis=1)

    def classify(self, rows: Rows) -> tuple[Array, Array]:
        """Among classes with equal votes, the nearest neighbour's wins."""
        near, size, numbers = self.targets_near(rows), len(self.votes), np.arange(len(rows))
        cells = near + numbers[:, None] * size
        votes = np.bincount(cells.reshape(-1), minlength=len(rows) * size).reshape(-1, size)
        votes = votes * self.votes
        chosen = near[numbers, votes.reshape(-1)[cells].argmax(axis=1)]
        return chosen, votes / votes.sum(axis=1, keepdims=True)

    def table(self, variables: Variables) -> pa.Table:
        sizes = {"k": self.k, "rows": len(self.target), "terms": len(self.matrix.terms)}
        columns = [arrays.strings(list(sizes)), to_arrow(np.array(list(sizes.values())))]
        return pa.Table.from_arrays(columns, _COLUMNS)


def _fit(training: Training) -> Neighbours:
    rows, k = training.rows, training.settings["k"]
    if k and k > len(rows):
        training.notices.append(f"There are fewer than {k:,} rows, so all are neighbours.")
    k = min(k or min(_USUAL_NEIGHBOURS, int(len(rows) ** 0.5)), len(rows))
    matrix = Matrix.for_distances(rows, training.notices, scale=training.settings["scale"])
    training.check_room(len(matrix.terms))
    weights = training.class_weights
    votes = np.ones(training.class_count) if weights is None else weights
    return Neighbours(matrix, rows.values, training.target, k, votes)


_OPTIONS = (
    Option(
        "k",
        at_most(_MOST_NEIGHBOURS),
        "How many neighbours. Else 10, or the root of the rows if less.",
    ),
    SCALE,
)
_NAMES = ("knn", "nearest_neighbours", "nearest_neighbors", "nearest_neighbour", "nearest_neighbor")

CLASSIFIER = Method(
    names=_NAMES,
    summary="The commonest class among the k nearest training rows, which are stored.",
    model=Neighbours,
    fit=_fit,
    options=(*_OPTIONS, WEIGHTS),
    columns=_COLUMNS,
)
REGRESSOR = Method(
    names=_NAMES,
    summary="The mean of the k nearest training rows, which are stored.",
    model=Neighbours,
    fit=_fit,
    options=_OPTIONS,
    columns=_COLUMNS,
)
