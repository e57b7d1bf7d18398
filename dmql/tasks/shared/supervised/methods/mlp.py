"""Multilayer perceptrons."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.backpropagation import ACTIVATIONS, Batch, Objective, forward, sums_of, train
from dmql.kernels.blas import one_blas_thread
from dmql.kernels.statistics import softmax
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.features.matrix import Matrix
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, not_negative, one_of, positive_whole
from dmql.tasks.shared.supervised.library import UNSETTLED, fit_estimator, passes
from dmql.tasks.shared.supervised.model import WEIGHTS, Model, Training, Variables

MOST_UNITS = 2_000

_COLUMNS = ("layer", "source", "target", "weight")
_USUAL_UNITS = (16, 64)
_FEW_ROWS = 2_000
_MOST_PENALTY = 1e12
"""More would change nothing, and overflow single precision."""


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
        return forward(self.layers, self.matrix.of(rows, by_row=False), self.activation)[-1]

    def predict(self, rows: Rows) -> Array:
        signals = sums_of(self.layers[-1], self.activations(rows))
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
    hidden = training.settings["hidden"] or [int(np.clip(2 * len(matrix.terms) + 1, *_USUAL_UNITS))]
    fit = _fit_exactly if len(target) <= _FEW_ROWS else _fit_by_batches
    layers = fit(training, matrix, target, hidden)
    with np.errstate(over="ignore"):
        layers[-1] *= deviation
        layers[-1][:, 0] += mean
    if np.isinf(layers[-1]).any():
        raise Error("The numbers to predict are too large for a network.", hint="Scale them down.")
    return Network(matrix, layers, training.class_count, training.settings["activation"])


def _fit_exactly(
    training: Training, matrix: Matrix, target: Array, hidden: list[int]
) -> list[Array]:
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    settings = training.settings
    usual_penalty = min(len(target) / 200, 2) / (1 if training.class_count else 4)
    estimator = (MLPClassifier if training.class_count else MLPRegressor)(
        hidden_layer_sizes=hidden,
        activation="identity" if settings["activation"] == "linear" else settings["activation"],
        solver="lbfgs",
        alpha=usual_penalty if settings["penalty"] is None else settings["penalty"],
        max_iter=settings["passes"],
        random_state=settings["seed"],
    )
    fit_estimator(estimator, matrix, training, target)
    return [
        np.column_stack([biases, weights.T])
        for biases, weights in zip(estimator.intercepts_, estimator.coefs_, strict=True)
    ]


@one_blas_thread()
def _fit_by_batches(
    training: Training, matrix: Matrix, target: Array, hidden: list[int]
) -> list[Array]:
    settings = training.settings
    training.check_room(len(matrix.terms))
    weights = np.ones(len(target)) if training.weights is None else training.weights
    penalty = 1e-3 if settings["penalty"] is None else min(settings["penalty"], _MOST_PENALTY)
    layers, is_settled = train(
        Batch(matrix.of(training.rows).T, target, weights / weights.mean()),
        hidden,
        Objective(training.class_count, settings["activation"], penalty),
        settings["passes"],
        settings["seed"],
    )
    if not is_settled:
        training.notices.append(UNSETTLED)
    return layers


def _sizes(name: str, value: tree.Values) -> list[int]:
    sizes = [positive_whole(name, tree.Values((size,), size.span)) for size in value.elements]
    if not 0 < sum(sizes) <= MOST_UNITS:
        raise Error(f"A network has from 1 to {MOST_UNITS:,} hidden units.", value.span)
    return sizes


_OPTIONS = (
    Option("hidden", _sizes, "Units in each hidden layer, as in `(20, 10)`. Else 16 to 64 in one."),
    Option(
        "activation",
        one_of(*ACTIVATIONS),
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
