"""Radial basis function networks."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dmql.kernels.points.centres import squared_distances
from dmql.kernels.points.kmeans import Sample, lloyd, seeds
from dmql.kernels.statistics import softmax
from dmql.planner import arrays
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.features.matrix import Matrix
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, at_most, positive
from dmql.sql import named_apart
from dmql.tasks.shared.models.options import SCALE
from dmql.tasks.shared.supervised.least_squares import ridge_weights
from dmql.tasks.shared.supervised.model import WEIGHTS, Model, Training, Variables
from dmql.tasks.shared.supervised.scores import calibration_rows, sharpness

_MOST_UNITS = 2_000
_COLUMNS = ("unit", "output", "weight")
_USUAL_UNITS = (10, 200)
_SAMPLE_ROWS_PER_UNIT = 50
_PENALTY = 1e-4


@dataclass(frozen=True)
class RadialNetwork(Model):
    matrix: Matrix
    centres: Array
    width: float
    class_count: int
    weights: Array
    """By output: the bias, and then each unit's."""
    sharpness: float = 1.0

    def responses(self, rows: Rows) -> Array:
        distances = squared_distances(self.matrix.of(rows, by_row=False), self.centres)
        distances *= -1 / self.width**2
        return np.exp(distances, out=distances)

    def outputs(self, rows: Rows) -> Array:
        return self.weights[:, 1:] @ self.responses(rows) + self.weights[:, :1]

    def predict(self, rows: Rows) -> Array:
        if not self.class_count:
            return self.outputs(rows)[0]
        return np.ascontiguousarray(softmax(self.outputs(rows) * self.sharpness).T)

    def table(self, variables: Variables) -> pa.Table:
        """Unit 0 is the bias, which has no centre."""
        features = variables.features
        outputs, units = np.divmod(np.arange(self.weights.size), self.weights.shape[1])
        labels = variables.names or ["prediction"]
        centres = np.insert(self.matrix.restore(self.centres, features).values, 0, np.nan, axis=1)
        columns = [
            to_arrow(units),
            arrays.strings(labels).take(to_arrow(outputs)),
            to_arrow(self.weights.reshape(-1)),
            *(
                f.in_own_units(c[units], variables.engine)
                for f, c in zip(features, centres, strict=True)
            ),
        ]
        names = [*_COLUMNS, *named_apart((feature.name for feature in features), _COLUMNS)]
        return pa.Table.from_arrays(columns, names)


def _fit(training: Training) -> RadialNetwork:
    rows, settings = training.rows, training.settings
    matrix = Matrix.for_distances(rows, training.notices, scale=settings["scale"])
    count = settings["units"] or int(np.clip(1.5 * len(rows) ** 0.5, *_USUAL_UNITS))
    random = np.random.default_rng(settings["seed"])
    chosen = random.choice(len(rows), min(len(rows), count * _SAMPLE_ROWS_PER_UNIT), replace=False)
    sample = Sample.of(matrix.of(rows.take(np.sort(chosen)), by_row=False))
    centres, _ = lloyd(sample, seeds(sample, count, random), 1e-2)
    width = settings["width"] or _width(centres)
    model = RadialNetwork(matrix, centres, width, training.class_count, np.zeros(0))
    weights = ridge_weights(training, model.responses, len(centres), _PENALTY)
    model = replace(model, weights=weights)
    if not training.class_count:
        return model
    tried = calibration_rows(len(rows), training.class_count)
    factor = sharpness(model.outputs(rows.take(tried)), training.target[tried])
    return replace(model, sharpness=factor)


def _width(centres: Array) -> float:
    """Wide enough for neighbouring units to overlap well: three times their usual spacing."""
    distances = squared_distances(np.ascontiguousarray(centres.T), centres)
    spacings = np.sqrt(np.where(distances > 0, distances, np.inf).min(axis=1))
    return 3 * float(np.median(spacings)) if np.isfinite(spacings).all() else 1.0


_OPTIONS = (
    Option("units", at_most(_MOST_UNITS), "How many centres. Else 10 to 200, by size."),
    Option("width", positive, "The distance at which a unit's response falls to 1/e."),
    SCALE,
)
_NAMES = ("rbf", "rbf_network")
_SUMMARY = (
    "Gaussian units at centres found by k-means, weighted by least squares. "
    "The result goes on with each unit's centre."
)

CLASSIFIER = Method(_NAMES, _SUMMARY, RadialNetwork, _fit, (*_OPTIONS, WEIGHTS), _COLUMNS)
REGRESSOR = Method(_NAMES, _SUMMARY, RadialNetwork, _fit, _OPTIONS, _COLUMNS)
