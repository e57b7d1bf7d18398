"""Trains a network on many rows by Adam (Kingma and Ba, 2015), in single precision.

Signals are by unit and then row. A layer is by unit: its bias, and then its weights.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array
from dmql.kernels.statistics import softmax
from dmql.kernels.workers import check_stop, slices


class Activation(NamedTuple):
    of: Callable[[Array], Array]
    slope: Callable[[Array], Array | int]
    """From the unit's output."""


ACTIVATIONS = {
    "tanh": Activation(np.tanh, lambda outputs: 1 - outputs * outputs),
    "logistic": Activation(
        lambda sums: 0.5 + 0.5 * np.tanh(sums / 2), lambda outputs: outputs * (1 - outputs)
    ),
    "relu": Activation(lambda sums: np.maximum(sums, 0), lambda outputs: outputs > 0),
    "linear": Activation(lambda sums: sums, lambda _: 1),
}

_BATCH_ROWS, _BATCHES_A_ROUND, _MOST_HELD_OUT = (200, 1_000), 200, 20_000
_RATE, _MEMORIES = 0.01, (0.9, 0.999)
_LEAST_SHARE, _LEAST_GAIN = 0.001, 2e-5
"""A round is stale unless it cuts the held-out loss by this share, and by this much a row."""
_PATIENCE, _SLOWINGS = 5, 3
"""After so many stale rounds the rate falls to a quarter, and the last time training ends."""
_PLATEAU = 2_000
"""For so many steps no round is stale, since learning may not have begun."""


class Batch(NamedTuple):
    inputs: Array
    target: Array
    weights: Array
    """About 1 on average."""


def sums_of(layer: Array, signals: Array) -> Array:
    sums = layer[:, 1:] @ signals
    sums += layer[:, :1]
    return sums


def forward(layers: list[Array], inputs: Array, activation: str) -> list[Array]:
    """The inputs, and the outputs of each hidden layer."""
    signals = [inputs]
    for layer in layers[:-1]:
        signals.append(ACTIVATIONS[activation].of(sums_of(layer, signals[-1])))
    return signals


@dataclass(frozen=True)
class Objective:
    class_count: int
    """0 for a number. Two classes share one output."""
    activation: str
    penalty: float

    def loss(self, layers: list[Array], batch: Batch) -> float:
        """Log loss or half the squared error, summed over the rows."""
        sums = sums_of(layers[-1], forward(layers, batch.inputs, self.activation)[-1])
        if self.class_count > 2:
            losses = np.logaddexp.reduce(sums) - sums[batch.target, np.arange(sums.shape[1])]
        elif self.class_count:
            losses = np.logaddexp(0, sums[0]) - sums[0] * batch.target
        else:
            losses = (sums[0] - batch.target) ** 2 / 2
        return float(losses @ batch.weights)

    def write_gradients(self, layers: list[Array], batch: Batch, gradients: list[Array]) -> None:
        """Of that loss and the ridge penalty, which spares the biases."""
        signals = forward(layers, batch.inputs, self.activation)
        errors = self._errors(sums_of(layers[-1], signals[-1]), batch.target) * batch.weights
        for number in reversed(range(len(layers))):
            weights = layers[number][:, 1:]
            gradients[number][:, 0] = errors.sum(axis=1)
            gradients[number][:, 1:] = errors @ signals[number].T + self.penalty * weights
            if number:
                errors = np.dot(weights.T, errors)
                errors *= ACTIVATIONS[self.activation].slope(signals[number])

    def _errors(self, sums: Array, target: Array) -> Array:
        if self.class_count <= 2:
            outputs = ACTIVATIONS["logistic"].of(sums) if self.class_count else sums
            return np.subtract(outputs, target, dtype=sums.dtype)
        chances = softmax(sums)
        chances[target, np.arange(len(target))] -= 1
        return chances


def train(
    rows: Batch, hidden: list[int], objective: Objective, passes: int, seed: int
) -> tuple[list[Array], bool]:
    """The layers that did best on held-out rows, and whether they had settled."""
    random = np.random.default_rng(seed)
    held_out, batches = _shuffled(rows, random)
    held_rows = sum(len(batch.target) for batch in held_out)
    outputs = objective.class_count if objective.class_count > 2 else 1
    adam = _Adam([len(rows.inputs), *hidden, outputs], random)
    best, least, stale, slowings = adam.layers, np.inf, 0, 0
    for own in _rounds(batches, passes, random):
        for batch in own:
            check_stop()
            objective.write_gradients(adam.layers, batch, adam.gradients)
            adam.step(_RATE / 4**slowings)
        loss = sum(objective.loss(adam.layers, batch) for batch in held_out) / held_rows
        has_gained = loss < min(least * (1 - _LEAST_SHARE), least - _LEAST_GAIN)
        stale = 0 if has_gained or adam.steps < _PLATEAU else stale + 1
        if loss < least:
            best, least = [layer.astype(np.float64) for layer in adam.layers], loss
        if stale == _PATIENCE:
            stale, slowings = 0, slowings + 1
        if slowings == _SLOWINGS:
            return best, True
    return best, False


def _shuffled(rows: Batch, random: "np.random.Generator") -> tuple[list[Batch], list[Batch]]:
    """Those that are held out, and the others. Only the batches' order changes later."""
    order = random.permutation(len(rows.target))
    size = int(np.clip(len(order) // _BATCHES_A_ROUND, *_BATCH_ROWS))

    def batches(places: Array) -> list[Batch]:
        return [
            Batch(
                rows.inputs.T[own].T.astype(np.float32, order="C"),
                rows.target[own],
                rows.weights[own].astype(np.float32),
            )
            for own in (places[piece] for piece in slices(len(places), size))
        ]

    held_out = min(len(order) // 10, _MOST_HELD_OUT)
    return batches(order[:held_out]), batches(order[held_out:])


def _rounds(
    batches: list[Batch], passes: int, random: "np.random.Generator"
) -> Iterator[list[Batch]]:
    for _ in range(passes):
        order = random.permutation(len(batches))
        for piece in slices(len(order), _BATCHES_A_ROUND):
            yield [batches[place] for place in order[piece]]


class _Adam:
    """The layers and their gradients are views of one array each."""

    def __init__(self, sizes: list[int], random: "np.random.Generator") -> None:
        shapes = [(units, inputs + 1) for inputs, units in pairwise(sizes)]
        ends = np.cumsum([units * width for units, width in shapes])
        self._values, self._slopes, self._mean, self._square = np.zeros((4, ends[-1]), np.float32)
        self.layers, self.gradients = (
            list(map(np.reshape, np.split(whole, ends[:-1]), shapes))
            for whole in (self._values, self._slopes)
        )
        for layer in self.layers:  # Glorot and Bengio, 2010.
            layer[:] = random.uniform(-1, 1, layer.shape) * np.sqrt(6 / sum(layer.shape))
        self.steps = 0

    def step(self, rate: float) -> None:
        self.steps += 1
        short, long = _MEMORIES
        self._mean += (1 - short) * (self._slopes - self._mean)
        self._square += (1 - long) * (self._slopes * self._slopes - self._square)
        rate *= (1 - long**self.steps) ** 0.5 / (1 - short**self.steps)
        self._values -= rate * self._mean / (np.sqrt(self._square) + 1e-6)
