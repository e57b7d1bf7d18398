"""Networks that are trained by batches, as they are on over 2,000 rows."""

import numpy as np
import pyarrow as pa
import pytest

import dmql
from dmql.kernels.backpropagation import ACTIVATIONS, Batch, Objective

ROWS = 5_000


def load(con, points, target):
    con.register("t", pa.table({"a": points[:, 0], "b": points[:, 1], "y": target}))


def predictions(con, kind, options):
    con.execute(f"MINE {kind} AS m ANALYZE y FROM t USING mlp WITH {options}")
    return con.execute("APPLY m TO t")["prediction"].to_numpy()


@pytest.mark.parametrize("class_count", [0, 2, 4])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradients_are_the_slopes_of_the_loss(activation, class_count):
    random, objective = np.random.default_rng(0), Objective(class_count, activation, 0.3)
    shapes = [(3, 3), (2, 4), (4 if class_count > 2 else 1, 3)]
    layers = [random.normal(size=shape) for shape in shapes]
    target = random.integers(class_count, size=9) if class_count else random.normal(size=9)
    batch = Batch(random.normal(size=(2, 9)), target, random.uniform(0.5, 2, 9))
    gradients = list(map(np.zeros, shapes))
    objective.write_gradients(layers, batch, gradients)

    def cost_after(layer, place, change):
        layer[place] += change
        return objective.loss(layers, batch) + 0.15 * sum((own[:, 1:] ** 2).sum() for own in layers)

    for layer, gradient in zip(layers, gradients, strict=True):
        for place in np.ndindex(layer.shape):
            slope = (cost_after(layer, place, 1e-7) - cost_after(layer, place, -1e-7)) / 1e-7
            assert gradient[place] == pytest.approx(slope, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("activation", ["tanh", "logistic", "relu"])
def test_rings_are_learned(con, activation, class_count):
    points = np.random.default_rng(0).uniform(-1, 1, (ROWS, 2))
    labels = np.searchsorted([0.6, 0.95][: class_count - 1], np.hypot(*points.T))
    load(con, points, labels)
    found = predictions(con, "CLASSIFICATION", f"activation = {activation}")
    assert np.mean(found == labels) > 0.96


def test_a_curve_is_learned_through_its_noise(con):
    random = np.random.default_rng(0)
    points = random.uniform(-2, 2, (ROWS, 2))
    curve = 1000 + 50 * np.sin(points[:, 0]) * points[:, 1]
    load(con, points, curve + random.normal(0, 10, ROWS))
    assert np.abs(predictions(con, "PREDICTION", "seed = 1") - curve).mean() < 3
    assert not con.notices


def test_balanced_weights_move_the_border_to_the_middle(con):
    labels = np.arange(ROWS) % 20 == 0
    points = np.random.default_rng(0).normal(size=(ROWS, 2)) + np.outer(labels, [2, 0])
    load(con, points, labels.astype(int))
    found = predictions(con, "CLASSIFICATION", "weights = balanced")
    assert np.mean(found == (points[:, 0] > 1)) > 0.95


def test_the_most_passes_and_a_huge_penalty_still_give_a_model(con):
    points = np.random.default_rng(0).normal(size=(ROWS, 2))
    load(con, points, points.sum(axis=1))
    con.execute("MINE PREDICTION ANALYZE y FROM t USING mlp WITH passes = 1")
    assert "had not settled" in con.notices[0]
    assert np.isfinite(predictions(con, "PREDICTION", "penalty = 1e29")).all()


def test_weights_beyond_the_largest_double_are_refused(con):
    points = np.random.default_rng(0).normal(size=(100, 2))
    load(con, points, points[:, 0].clip(-1, 1) * 1.79e308)
    with pytest.raises(dmql.Error, match="too large for a network"):
        con.execute(
            "MINE PREDICTION ANALYZE y FROM t USING mlp WITH hidden = 1, activation = logistic"
        )
