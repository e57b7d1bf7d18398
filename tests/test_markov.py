"""Hidden Markov models against hmmlearn, and a chain's states against powers of its matrix."""

import numpy as np
import pyarrow as pa
import pytest
from hmmlearn.hmm import CategoricalHMM

from tests.series import load

EVENTS = "RELATED TO x::INT FROM s GROUP BY id SEQUENCE BY t WITH bins = none"


def peer(start, moves, emissions, **settings):
    model = CategoricalHMM(len(start), init_params="", n_features=len(emissions[0]), **settings)
    model.startprob_, model.transmat_, model.emissionprob_ = map(
        np.array, (start, moves, emissions)
    )
    return model


def rows_of(model):
    rows = [("start", state, None, own) for state, own in enumerate(model.startprob_)]
    for kind, matrix in (("transition", model.transmat_), ("emission", model.emissionprob_)):
        rows += [(kind, *place, own) for place, own in np.ndenumerate(matrix)]
    names = ["kind", "state", "target", "probability"]
    return pa.table(list(map(list, zip(*rows, strict=True))), names)


def chances(table):
    rows = zip(*table.to_pydict().values(), strict=True)
    return {(kind, str(state), str(target)): own for kind, state, target, own in rows}


@pytest.fixture
def case(con):
    random = np.random.default_rng(0)
    shapes = [random.dirichlet(np.ones(width), size) for width, size in ((3, None), (3, 3), (4, 3))]
    sequences = [random.integers(4, size=length) for length in (1, 7, 30, 3000)]
    load(con, *sequences)
    con.register("guess", rows_of(peer(*shapes)))
    return shapes, sequences


def test_decoding_agrees_with_hmmlearn(con, case):
    shapes, sequences = case
    theirs = peer(*shapes)
    con.execute(f"MINE HIDDEN STATES AS m {EVENTS}, given = guess")
    for row, own in zip(con.execute("APPLY m TO s").to_pylist(), sequences, strict=True):
        best, _ = theirs.decode(own[:, None])
        path = np.array(row["states"], int)
        steps = [shapes[0][path[:1]], shapes[1][path[:-1], path[1:]], shapes[2][path, own]]
        assert row["log_likelihood"] == pytest.approx(theirs.score(own[:, None]))
        assert [row["path_log_probability"], np.log(np.concatenate(steps)).sum()] == pytest.approx(
            [best] * 2
        )
    found = con.execute("SELECT map_values(probabilities) FROM (APPLY m TO s WITH by_step = true)")
    expected = np.vstack([theirs.predict_proba(own[:, None]) for own in sequences])
    assert np.array(found[0].to_pylist()) == pytest.approx(expected)


def test_training_agrees_with_hmmlearn(con, case):
    shapes, sequences = case
    theirs = peer(*shapes, n_iter=4, tol=0)
    theirs.fit(np.concatenate(sequences)[:, None], list(map(len, sequences)))
    found = con.execute(f"MINE HIDDEN STATES {EVENTS}, given = guess, passes = 4")
    assert chances(found) == pytest.approx(chances(rows_of(theirs)))


@pytest.mark.parametrize("pieces", [1, 3_000])
def test_starts_on_a_sample_lead_to_a_model_of_all_the_data(con, pieces):
    """The last symbols come once each, so the sample lacks most of them."""
    random = np.random.default_rng(0)
    is_loaded = np.repeat(np.arange(20_000) % 2, random.geometric(np.tile([0.03, 0.1], 10_000)))
    throws = random.integers(6, size=150_000)
    throws[(random.random(150_000) < 0.64) & (is_loaded[:150_000] == 1)] = 5
    throws[::15_000] = np.arange(6, 16)
    load(con, *np.split(throws, pieces))
    found = chances(con.execute(f"MINE HMM {EVENTS}"))
    assert found["emission", "2", "5"] == pytest.approx(0.7, abs=0.02)
    assert found["transition", "1", "1"] == pytest.approx(0.97, abs=0.005)
    for rare in map(str, range(6, 16)):
        assert found["emission", "1", rare] + found["emission", "2", rare] > 5e-6


def test_a_loaded_die_is_found_in_each_partition(con):
    truth = peer([0.5, 0.5], [[0.97, 0.03], [0.1, 0.9]], [[1 / 6] * 6, [0.06] * 5 + [0.7]])
    load(con, *(truth.sample(2000, random_state=seed)[0].ravel() for seed in range(6)))
    table = con.execute(f"MINE HMM AS m PARTITION BY id % 2 AS half {EVENTS}")
    for half in (table.slice(0, 18), table.slice(18)):
        found = chances(half.drop_columns("half"))
        assert found["emission", "2", "5"] == pytest.approx(0.7, abs=0.05)
        assert found["transition", "1", "1"] == pytest.approx(0.97, abs=0.02)
    applied = con.execute("APPLY m TO s WITH by_step = true").to_pydict()
    assert applied["id"][::2000] == [0, 2, 4, 1, 3, 5]
    states = truth.sample(2000, random_state=0)[1] + 1
    assert np.mean(np.array(applied["state"][:2000], int) == states) > 0.85


@pytest.mark.parametrize("seed", range(8))
def test_state_probabilities_agree_with_powers_of_the_matrix(con, seed):
    """So few pairs make chains with cycles, dead ends and sets that are never left."""
    pairs = np.random.default_rng(seed).integers(6, size=(4 + 2 * seed, 2))
    load(con, *pairs)
    counts = np.zeros((6, 6))
    np.add.at(counts, tuple(pairs.T), 1)
    start = counts.sum(axis=1) / len(pairs)
    counts += np.diag(counts.sum(axis=1) == 0)
    moves = counts / counts.sum(axis=1, keepdims=True)
    lazy = np.linalg.matrix_power((moves + np.eye(6)) / 2, 10_000)
    for rest, matrix in {", steps = 3": moves @ moves @ moves, "": lazy}.items():
        found = con.execute(f"MINE STATE PROBABILITIES {EVENTS}{rest}").to_pydict()
        spread = np.bincount(found["state"], found["probability"], 6)
        assert spread == pytest.approx(start @ matrix, abs=1e-9)
