"""Trees and k-means from sums over chunks, against the local run. No cluster is needed."""

import pickle
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

import dmql
from dmql.planner.context import Context
from dmql.tasks.clusters import spread as kmeans
from dmql.tasks.shared.supervised.trees.spread import bins, growth, splits

SIZE = 40_000


def result_of(connection, statement):
    return SimpleNamespace(table=connection.execute(statement), notices=list(connection.notices))


class Cluster:
    """Stands in for Spark. All that would cross between processes is pickled, and counted."""

    def __init__(self, batches, traffic):
        self._batches, self._traffic = batches, traffic

    def _run(self, function):
        self._traffic["passes"] += 1
        for number, batches in sorted(self._batches.items()):
            yield pickle.loads(pickle.dumps(function))(number, iter(batches))

    def map(self, function):
        for answer in map(pickle.dumps, self._run(function)):
            self._traffic["bytes"] += len(answer)
            yield pickle.loads(answer)

    def deal(self, function):
        dealt = defaultdict(list)
        for number, batch in (own for answer in self._run(function) for own in answer):
            dealt[number].insert(0, batch)  # A shuffle keeps no order.
        return Cluster(dealt, self._traffic)

    def chunks(self):
        return self

    def keep(self, function):
        batches = dict(zip(self._batches, map(list, self._run(function)), strict=True))
        return Cluster(batches, self._traffic)

    def close(self):
        self._batches = None


@pytest.fixture(scope="module")
def connection():
    random = np.random.default_rng(5)
    x, y, noise = random.normal(size=(3, SIZE))
    age, shop = random.integers(18, 90, SIZE), random.integers(0, 12, SIZE)
    plan = random.choice(["a", "b", "c"], SIZE, p=[0.6, 0.3, 0.1])
    level = (x > 0.3) * 2.0 + (shop % 3 == 0) + (age > 60) * (plan == "b") + (y < -1)
    group = random.integers(0, 4, SIZE)
    columns = {
        "x": pa.array(x, mask=random.random(SIZE) < 0.05),
        "y": y,
        "age": age,
        "shop": pa.array([f"s{own}" for own in shop]),
        "plan": pa.array(plan, mask=random.random(SIZE) < 0.02),
        "day": pa.array(random.integers(18_000, 19_000, SIZE).astype(np.int32), pa.date32()),
        "flag": random.random(SIZE) < 0.3,
        "sure": level >= 2,
        "noisy": pa.array(level + noise > 1.7, mask=random.random(SIZE) < 0.01),
        "three": np.digitize(level + noise / 3, [0.5, 2.5]),
        "amount": level * 100 + noise,
        "u": group * 10 + x,
        "v": (group % 2) * 10 + y,
        "kind": pa.array(np.array(["p", "q", "r", "r"])[group]),
        "spend": np.exp(2 * noise),
    }
    with dmql.connect() as own:
        own.register("frame", pa.table(columns))
        own.execute("CREATE TABLE t AS FROM frame")
        yield own


@pytest.fixture
def both(connection, monkeypatch):
    """Runs a statement locally and then over chunks, where most nodes of a tree are large."""
    traffic = defaultdict(int)

    def run(statement, chunks=3):
        def on_cluster(context, sql):
            table = context.read(sql)
            size = -(-len(table) // chunks) or 1
            parts = (table.slice(n * size, size).to_batches(3_000) for n in range(chunks))
            return Cluster(dict(enumerate(parts)), traffic)

        local = result_of(connection, statement)
        traffic.clear()
        with monkeypatch.context() as patch:
            patch.setattr(Context, "on_cluster", on_cluster)
            spread = result_of(connection, statement)
        assert traffic["passes"]
        return local, spread

    run.traffic = traffic
    monkeypatch.setattr(growth, "SMALL_CELLS", 100_000)
    return run


def assert_alike(one, other, tolerance=1e-9):
    assert one.table.schema == other.table.schema
    for name in one.table.column_names:
        expected, found = one.table[name].to_pylist(), other.table[name].to_pylist()
        is_float = pa.types.is_floating(one.table[name].type)
        assert found == (pytest.approx(expected, tolerance, tolerance) if is_float else expected)
    assert other.notices == one.notices


INPUTS = "RELATED TO x, y, age, shop, plan, day, flag FROM t"


@pytest.mark.parametrize(
    "statement",
    [
        f"CLASSIFICATION ANALYZE sure {INPUTS}",
        f"CLASSIFICATION ANALYZE noisy {INPUTS}",
        f"CLASSIFICATION ANALYZE noisy {INPUTS} WITH max_leaves = 5",
        f"CLASSIFICATION ANALYZE noisy {INPUTS} WITH prune = false, max_depth = 6, min_leaf = 20",
        f"CLASSIFICATION ANALYZE three {INPUTS} WITH weights = balanced",
        f"CLASSIFICATION ANALYZE three {INPUTS} USING id3 WITH max_depth = 4",
        f"CLASSIFICATION ANALYZE noisy {INPUTS} USING c4.5 WITH max_depth = 8",
        f"CLASSIFICATION ANALYZE three {INPUTS} USING cart WITH max_depth = 5",
        f"CLASSIFICATION ANALYZE three {INPUTS} WITH bins = (30, 60) FOR age",
        "CLASSIFICATION ANALYZE three RELATED TO shop, plan FROM t USING id3",
        f"CLASSIFICATION ANALYZE sure {INPUTS} WHERE sure",
        f"CLASSIFICATION ANALYZE noisy {INPUTS} WHERE age = 30",
        f"PREDICTION ANALYZE amount {INPUTS}",
        f"PREDICTION ANALYZE amount {INPUTS} WITH max_leaves = 6",
        f"PREDICTION ANALYZE (x > 0)::INTEGER * 0.1 {INPUTS}",
    ],
)
def test_a_tree_is_the_local_one(both, statement):
    assert_alike(*both(f"MINE {statement} ORDER BY conditions"))


def test_a_stored_tree_sends_new_values_the_same_way(both, connection):
    statement = f"MINE CLASSIFICATION AS m ANALYZE noisy {INPUTS} USING cart WITH max_depth = 4"
    result_of(connection, statement)
    local = result_of(connection, "EXPORT MODEL m AS SQL")
    both(statement)
    assert_alike(local, result_of(connection, "EXPORT MODEL m AS SQL"))
    assert (
        "equal rows that m was trained on" in result_of(connection, "EVALUATE m ON t").notices[-1]
    )


def test_many_chunks_add_up_among_themselves(both):
    statement = f"MINE PREDICTION ANALYZE amount {INPUTS} WITH max_depth = 2"
    both(statement, chunks=16)
    few = both.traffic["bytes"]
    assert_alike(*both(statement, chunks=50))
    assert both.traffic["bytes"] < 1.5 * few


def test_noise_is_given_up_after_a_few_passes(both):
    local, spread = both("MINE CLASSIFICATION ANALYZE flag RELATED TO x, y, day FROM t")
    assert_alike(local, spread)
    assert both.traffic["passes"] <= 9 + 2 * growth.PATIENCE


def test_a_tree_from_sampled_bins_and_stepped_cuts_is_as_good(both, connection, monkeypatch):
    monkeypatch.setattr(bins, "SORTED_ROWS", 2_000)
    monkeypatch.setattr(splits, "WINDOW_CELLS", 64)
    local, spread = both(f"MINE CLASSIFICATION AS m ANALYZE three {INPUTS}")
    shares = [np.average(r.table["confidence"], weights=r.table["count"]) for r in (local, spread)]
    assert shares[1] == pytest.approx(shares[0], abs=0.002)
    for leaf in spread.table.to_pylist():
        test = " AND ".join(f"({own})" for own in leaf["conditions"])
        counted = result_of(connection, f"SELECT count(*) AS n FROM t WHERE {test}")
        assert counted.table["n"][0].as_py() == leaf["count"]


MIXED = "MINE CLUSTERS RELATED TO u, v, kind, plan, day, spend FROM t"
PLACES = "(SELECT x / 9 + u AS lat, 175 + v AS lon FROM t)"


@pytest.mark.parametrize(
    "statement",
    [MIXED, f"{MIXED} WITH k = 7, seed = 3", f"MINE CLUSTERS FROM {PLACES} WITH k = 4"],
)
def test_kmeans_of_few_rows_is_the_local_one(both, statement):
    assert_alike(*both(statement))


@pytest.mark.parametrize(
    "statement",
    [
        "MINE CLUSTERS RELATED TO u, v, kind FROM t",
        "MINE CLUSTERS RELATED TO u + 1e12 AS u, v FROM t WITH k = 4, scale = false",
        f"MINE CLUSTERS FROM {PLACES} WITH k = 4",
        "MINE CLUSTERS RELATED TO u, v FROM t WITH k = 1",
    ],
)
def test_kmeans_from_a_sample_finds_the_same_clear_clusters(both, monkeypatch, statement):
    monkeypatch.setattr(kmeans, "SAMPLE_CELLS", 3_000)
    local, spread = both(statement)
    for result in (local, spread):
        result.notices[:] = [own.partition(", with a silhouette")[0] for own in result.notices]
    assert_alike(local, spread, 1e-6)
    assert both.traffic["bytes"] < 50_000


def test_kmeans_from_a_sample_is_as_tight(both, connection, monkeypatch):
    def error():
        metrics = result_of(connection, "EVALUATE m ON t").table.to_pylist()
        return next(own["value"] for own in metrics if own["metric"] == "squared_error")

    monkeypatch.setattr(kmeans, "SAMPLE_CELLS", 3_000)
    statement = "MINE CLUSTERS AS m RELATED TO x, y, age, plan FROM t WITH k = 12"
    result_of(connection, statement)
    local = error()
    both(statement)
    assert error() == pytest.approx(local, 0.01)


@pytest.mark.parametrize("usual", ["y", "0"])
def test_kmeans_finds_a_few_remote_rows_that_its_sample_lacks(both, monkeypatch, usual):
    monkeypatch.setattr(kmeans, "SAMPLE_CELLS", 300)
    source = f"(SELECT if(rowid % 15000 = 7, 1e4, {usual}) AS z FROM t)"
    _, spread = both(f"MINE CLUSTERS FROM {source} WITH k = 2, scale = false")
    assert spread.table["count"].to_pylist() == [SIZE - 3, 3]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("MINE CLUSTERS RELATED TO flag FROM t WITH k = 3", "only 2 distinct points"),
        ("MINE CLUSTERS RELATED TO x FROM t WHERE age < 0", "no rows to learn from"),
        (f"MINE CLASSIFICATION ANALYZE noisy {INPUTS} WHERE noisy IS NULL", "has no value in any"),
    ],
)
def test_bad_input_gets_the_local_error(connection, monkeypatch, statement, message):
    def on_cluster(context, sql):
        return Cluster({0: context.read(sql).to_batches()}, defaultdict(int))

    monkeypatch.setattr(Context, "on_cluster", on_cluster)
    with pytest.raises(dmql.Error, match=message):
        result_of(connection, statement)
