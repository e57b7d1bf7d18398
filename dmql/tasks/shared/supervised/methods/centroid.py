"""Nearest centroid."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dmql.kernels.points.centres import add_points
from dmql.kernels.workers import parallel_map, slices
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.features.matrix import Matrix
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.sql import named_apart
from dmql.tasks.shared.models.options import SCALE
from dmql.tasks.shared.supervised.model import Training, Variables
from dmql.tasks.shared.supervised.scores import Scorer, calibration_rows, sharpness
from dmql.tasks.shared.supervised.sums import Sums

_COLUMNS = ("class", "count")
_ROWS_A_BATCH = 16_384


@dataclass(frozen=True)
class Centroids(Scorer):
    matrix: Matrix
    centres: Array
    counts: Array
    sharpness: float = 1.0

    @property
    def _sums(self) -> Sums:
        """Squared distances differ between classes only by a linear function of the row."""
        middle = self.centres.mean(axis=0)
        offsets = self.centres - middle
        intercepts = -np.einsum("ct,ct->c", offsets, middle + offsets / 2)
        return Sums(self.matrix, np.column_stack([intercepts, offsets]) * self.sharpness)

    def scores(self, rows: Rows) -> Array:
        return self._sums.of(rows)

    def scores_sql(self, variables: Variables) -> list[str]:
        return self._sums.sql(variables.features)

    def table(self, variables: Variables) -> pa.Table:
        features = variables.features
        centres = self.matrix.restore(self.centres, features).values
        columns = (
            f.in_own_units(c, variables.engine) for f, c in zip(features, centres, strict=True)
        )
        names = [*_COLUMNS, *named_apart((feature.name for feature in features), _COLUMNS)]
        return pa.Table.from_arrays([variables.classes, to_arrow(self.counts), *columns], names)


def _means(matrix: Matrix, rows: Rows, target: Array, counts: Array) -> Array:
    def totals(piece: slice) -> Array:
        lines, labels = matrix.of(rows.between(piece), by_row=False), target[piece]
        sums = np.zeros((len(lines), len(counts)))
        add_points(sums, lines, np.arange(len(labels)), labels, np.ones(len(labels)))
        return sums

    return (
        np.sum(parallel_map(totals, slices(len(rows), _ROWS_A_BATCH)), axis=0).T / counts[:, None]
    )


def _fit(training: Training) -> Centroids:
    rows, target = training.rows, training.target
    matrix = Matrix.for_distances(rows, training.notices, scale=training.settings["scale"])
    counts = np.bincount(target)
    model = Centroids(matrix, _means(matrix, rows, target, counts), counts)
    sample = calibration_rows(len(rows), len(counts))
    return replace(model, sharpness=sharpness(model.scores(rows.take(sample)), target[sample]))


CLASSIFIER = Method(
    names=("centroid", "nearest_centroid"),
    summary="The class whose mean lies nearest. The result goes on with each column's mean.",
    model=Centroids,
    fit=_fit,
    options=(SCALE,),
    columns=_COLUMNS,
)
