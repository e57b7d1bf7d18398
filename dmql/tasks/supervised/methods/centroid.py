"""Nearest centroid."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.features.matrix import Matrix
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.sql import literal
from dmql.tasks.models.exporting import best_sql, sum_sql
from dmql.tasks.models.options import SCALE
from dmql.tasks.supervised.model import Model, Training, Variables


@dataclass(frozen=True)
class Centroids(Model):
    matrix: Matrix
    centres: Array

    def predict(self, rows: Rows) -> Array:
        points = self.matrix.of(rows)
        distances = np.stack([((points - c) ** 2).sum(axis=1) for c in self.centres], axis=1)
        odds = np.exp((distances.min(axis=1, keepdims=True) - distances) / 2)
        return odds / odds.sum(axis=1, keepdims=True)

    def table(self, variables: Variables) -> pa.Table:
        return arrays.table_of({"class": variables.classes})

    def sql(self, variables: Variables) -> str:
        terms = self.matrix.sql(variables.features)
        distances = [
            sum_sql([f"power({t} - {literal(c)}, 2)" for t, c in zip(terms, centre, strict=True)])
            for centre in self.centres.tolist()
        ]
        return best_sql(distances, variables.literals, lowest=True)


def _fit(training: Training) -> Centroids:
    matrix = Matrix.for_distances(training.rows, training.notices, scale=training.settings["scale"])
    points = matrix.of(training.rows)
    centres = [points[training.target == c].mean(axis=0) for c in range(training.class_count)]
    return Centroids(matrix, np.array(centres))


CLASSIFIER = Method(
    names=("centroid", "nearest_centroid"),
    summary="The class whose mean lies nearest.",
    model=Centroids,
    fit=_fit,
    options=(SCALE,),
    columns=("class",),
)
