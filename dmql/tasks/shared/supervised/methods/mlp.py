"""Multilayer perceptrons."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.features.matrix import Matrix
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, not_negative, one_of, positive_whole
from dmql.tasks.shared.supervised.library import fit_estimator, passes
from dmql.tasks.shared.supervised.model import WEIGHTS, Model, Training, Variables
from dmql.tasks.shared.supervised.scores import softmax

MOST_UNITS = 2_000

_COLUMNS = ("layer", "source", "target", "weight")
_USUAL_UNITS = (16, 64)
_FEW_ROWS = 2_000
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": np.tanh,
    "logistic": lambda sums: 0.5 + 0.5 * np.tanh(sums / 2),
    "relu": lambda sums: np.maximum(sums, 0),
    "linear": lambda sums: sums,
}


@dataclass(frozen=True)
class Network(Model):
    matrix: Matrix
    layers: list[Array]
    """By unit: its bias, and then its weight for each unit of the layer before."""
    class_count: int
    """Two classes share one output, which is the second one's log odds."""
    activation: str = "tanh"

    def activations(self, rows: Rows) -> Array:
        """By unit of the last layer before the outputs, and then row."""
        signals = self.matrix.of(rows, by_row=False)
        for layer in self.layers[:-1]:
            signals = _ACTIVATIONS[self.activation](layer[:, 1:] @ signals + layer[:, :1])
        return signals

    def predict(self, rows: Rows) -> Array:
        signals = self.layers[-1][:, 1:] @ self.activations(rows) + self.layers[-1][:, :1]
        if self.class_count == 2:
            signals = np.vstack([np.zeros(len(rows)), signals])
        return np.ascontiguousarray(softmax(signals).T) if self.class_count else signals[0]

    def table(self, variables: Variables) -> pa.Table:
        outputs = variables.names or ["prediction"]
        names = [
            self.matrix.names(variables.features),
            *(
                [f"hidden {number}.{unit + 1}" for unit in range(len(layer))]
                for number, layer in enumerate(self.layers[:-1], 1)
            ),
            outputs[self.class_count == 2 :],
        ]
        tables = []
        for number, layer in enumerate(self.layers):
            targets, sources = np.divmod(np.arange(layer.size), layer.shape[1])
            columns = (
                to_arrow(np.full(layer.size, number + 1)),
                arrays.strings(["(bias)", *names[number]]).take(to_arrow(sources)),
                arrays.strings(names[number + 1]).take(to_arrow(targets)),
                to_arrow(layer.reshape(-1)),
            )
            tables.append(pa.Table.from_arrays(columns, _COLUMNS))
        return pa.concat_tables(tables)


def _fit(training: Training) -> Network:
    matrix = Matrix.for_sums(training.rows, training.notices, compress=True)
    if training.class_count == 1:
        return Network(matrix, [np.zeros((1, len(matrix.terms) + 1))], 1)
    target, mean, deviation = training.target, 0.0, 1.0
    if not training.class_count:
        unit = np.abs(target).max() or 1.0
        mean, deviation = (target / unit).mean() * unit, (target / unit).std() * unit
        target = (target / 2 - mean / 2) / (deviation / 2 or 1)  # Halves cannot overflow.
    estimator = _estimator(training, len(matrix.terms))
    fit_estimator(estimator, matrix, training, target)
    layers = [
        np.column_stack([biases, weights.T])
        for biases, weights in zip(estimator.intercepts_, estimator.coefs_, strict=True)
    ]
    layers[-1] *= deviation
    layers[-1][:, 0] += mean
    return Network(matrix, layers, training.class_count, training.settings["activation"])


def _estimator(training: Training, width: int) -> Any:
    """Few rows are fitted exactly. On many, gradient descent stops when held-out rows say so."""
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    settings, size = training.settings, len(training.rows)
    is_small = size <= _FEW_ROWS
    can_hold_out = not training.class_count or (
        np.bincount(training.target).min() > 1 and size > 10 * training.class_count
    )
    return (MLPClassifier if training.class_count else MLPRegressor)(
        hidden_layer_sizes=settings["hidden"] or [int(np.clip(2 * width + 1, *_USUAL_UNITS))],
        activation="identity" if settings["activation"] == "linear" else settings["activation"],
        solver="lbfgs" if is_small else "adam",
        alpha=_penalty(training) if settings["penalty"] is None else settings["penalty"],
        batch_size=min(size, int(np.clip(size // 200, 200, 2_000))),
        learning_rate_init=0.005,
        early_stopping=not is_small and bool(can_hold_out),
        max_iter=settings["passes"],
        random_state=settings["seed"],
    )


def _penalty(training: Training) -> float:
    size = len(training.rows)
    return min(size / 200, 2) / (1 if training.class_count else 4) if size <= _FEW_ROWS else 1e-3


def _sizes(name: str, value: tree.Values) -> list[int]:
    sizes = [positive_whole(name, tree.Values((size,), size.span)) for size in value.elements]
    if not 0 < sum(sizes) <= MOST_UNITS:
        raise Error(f"A network has from 1 to {MOST_UNITS:,} hidden units.", value.span)
    return sizes


_OPTIONS = (
    Option("hidden", _sizes, "Units in each hidden layer, as in `(20, 10)`. Else 16 to 64 in one."),
    Option(
        "activation",
        one_of(*_ACTIVATIONS),
        "Of the hidden units: `tanh`, `logistic`, `relu` or `linear`.",
        "tanh",
    ),
    Option("penalty", not_negative, "The ridge penalty on weights. Else it follows the rows."),
    passes(500),
)
_NAMES = ("mlp", "neural_network", "network", "multilayer_perceptron", "backpropagation")
_SUMMARY = "A network over standardized columns, trained by backpropagation."

CLASSIFIER = Method(_NAMES, _SUMMARY, Network, _fit, (*_OPTIONS, WEIGHTS), _COLUMNS)
REGRESSOR = Method(_NAMES, _SUMMARY, Network, _fit, _OPTIONS, _COLUMNS)
