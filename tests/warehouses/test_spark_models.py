"""Models on a Spark cluster, against the same statements over a local copy of the rows."""

import uuid

import pyarrow as pa
import pytest

import dmql
from dmql.tasks.clusters import spread as kmeans
from dmql.tasks.shared.supervised.trees.spread import growth

SIZE = 60_000
PEOPLE = f"""
SELECT id, x, y, age, plan, born, seen, price, x * 3 + age / 10 AS spend,
    (x > 0.3 AND age < 60 OR plan = 'c') <> (pmod(xxhash64(id, 5), 10) = 0) AS churned
FROM (
    SELECT id, CAST(pmod(xxhash64(id, 1), 1000003) AS DOUBLE) / 1000003 AS x,
        pmod(id, 3) * 10 + CAST(pmod(xxhash64(id, 2), 1009) AS DOUBLE) / 1009 AS y,
        CAST(18 + pmod(xxhash64(id, 3), 70) AS INT) AS age,
        get(array('a', 'A', 'c'), CAST(pmod(xxhash64(id, 4), 4) AS INT)) AS plan,
        date_add(DATE '1990-01-01', CAST(pmod(id * 7, 5000) AS INT)) AS born,
        timestamp_seconds(1700000000 + pmod(id * 13, 999)) AS seen,
        CAST(pmod(id, 97) / 4 AS DECIMAL(9, 2)) AS price
    FROM range(0, {SIZE}, 1, 2)
)"""
INPUTS = "RELATED TO x, y, age, plan, born, seen, price"
CHURN = f"CLASSIFICATION AS m ANALYZE churned {INPUTS}"


@pytest.fixture(scope="module")
def shop(spark_uri):
    """A connection, and the name of a schema in the cluster. `copy` is its `people`, locally."""
    schema = f"models_{uuid.uuid4().hex}"
    with dmql.connect() as connection:
        connection.execute(f"DEFINE WAREHOUSE wh AS '{spark_uri}'")
        warehouse = connection._engine.federation.get("wh")
        warehouse.rows(f"CREATE SCHEMA {schema}")
        warehouse.rows(f"CREATE TABLE {schema}.people USING parquet AS {PEOPLE}")
        warehouse.finish()
        connection.execute(f"CREATE TABLE copy AS FROM wh.{schema}.people")
        yield connection, f"wh.{schema}"
        warehouse.rows(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture
def crossed(monkeypatch):
    """The bytes of all rows and answers that reach the driver, or that it writes to the cluster."""
    from dmql.engines.spark.driver import SparkDriver

    sizes, stream, insert = [], SparkDriver.stream, SparkDriver.insert

    def counted_stream(self, frame):
        for batch in stream(self, frame):
            sizes.append(batch.nbytes)
            yield batch

    def counted_insert(self, head, values, rows):
        sizes.append(rows.nbytes)
        insert(self, head, values, rows)

    monkeypatch.setattr(SparkDriver, "stream", counted_stream)
    monkeypatch.setattr(SparkDriver, "insert", counted_insert)
    return sizes


def assert_alike(found, expected):
    assert found.schema == expected.schema
    for name in expected.column_names:
        own = expected[name].to_pylist()
        is_float = pa.types.is_floating(expected[name].type)
        assert found[name].to_pylist() == (pytest.approx(own) if is_float else own)


@pytest.mark.parametrize(
    ("head", "tail"),
    [
        (CHURN, "ORDER BY conditions"),
        (f"PREDICTION ANALYZE spend {INPUTS}", "WITH max_depth = 3 ORDER BY conditions"),
        (
            "CLASSIFICATION ANALYZE churned RELATED TO *, [plan, 'z'] AS tags",
            "WHERE sqrt(age) < 5 USING c4.5 WITH max_depth = 3",
        ),
        ("CLUSTERS RELATED TO y, 'g' || id % 3 AS name, y > 5 AS far", "WITH k = 3"),
    ],
)
def test_models_are_the_local_ones_and_the_rows_stay(shop, crossed, monkeypatch, head, tail):
    connection, place = shop
    monkeypatch.setattr(growth, "SMALL_CELLS", 17 * SIZE // 2)
    monkeypatch.setattr(kmeans, "SAMPLE_CELLS", 9_000)
    expected = connection.execute(f"MINE {head} FROM copy {tail}")
    notices = list(connection.notices)
    assert_alike(connection.execute(f"MINE {head} FROM {place}.people {tail}"), expected)
    assert connection.notices == notices
    assert 0 < sum(crossed) < connection.execute("FROM copy").nbytes / 4


@pytest.mark.parametrize(
    "model",
    [
        f"{CHURN} FROM copy",
        "CLASSIFICATION AS m ANALYZE plan RELATED TO x, age FROM copy WHERE id < 500 USING knn",
        "PREDICTION AS m ANALYZE spend RELATED TO x FROM copy WHERE plan <> 'c' PARTITION BY plan",
        "CLUSTERS AS m RELATED TO x, y, plan FROM copy WITH k = 4",
        "OUTLIERS AS m RELATED TO x, spend FROM copy WHERE id < 2000",
    ],
)
def test_apply_gives_the_local_rows(shop, crossed, model):
    connection, place = shop
    connection.execute(f"MINE {model}")
    statement = "APPLY m TO {} WHERE id % 20 = 0 ORDER BY id"
    expected, notices = connection.execute(statement.format("copy")), list(connection.notices)
    assert_alike(connection.execute(statement.format(f"{place}.people")), expected)
    assert connection.notices == notices
    crossed.clear()
    last = [name for name in expected.column_names if name != "probabilities"][-1]
    summary = f"SELECT count({last}), max({last}) FROM (APPLY m TO {{}})"
    expected = connection.execute(summary.format("copy"))
    assert_alike(connection.execute(summary.format(f"{place}.people")), expected)
    assert 0 < sum(crossed) < 1_000


def test_scored_rows_are_written_without_passing_the_driver(shop, crossed):
    connection, place = shop
    connection.execute(f"MINE {CHURN} FROM copy")
    picked = (
        "SELECT id, prediction, round(probability, 2) AS probability, seen, price "
        "FROM (APPLY m TO {}) WHERE sqrt(probability) > $least"
    )
    people = f"{place}.people"
    connection.execute(f"CREATE TABLE {place}.scored AS APPLY m TO {people}")
    connection.execute(
        f"INSERT INTO {place}.scored BY NAME {picked.format(people)}", {"least": 0.948}
    )
    assert sum(crossed) < 1_000
    shown = "SELECT id, prediction, probability, seen, price FROM"
    expected = connection.execute(
        f"{shown} (APPLY m TO copy) UNION ALL {picked.format('copy')} ORDER BY ALL",
        {"least": 0.948},
    )
    assert SIZE < len(expected) < 2 * SIZE
    assert connection.execute(f"{shown} {place}.scored ORDER BY ALL") == expected
    views = connection._engine.federation.get("wh").rows("SHOW VIEWS")
    assert not [name for _, name, is_temporary in views if is_temporary]


def test_the_top_scores_are_chosen_on_the_executors(shop, crossed):
    connection, place = shop
    connection.execute(f"MINE {CHURN} FROM copy")
    statement = "APPLY m TO {} ORDER BY probability DESC, plan NULLS FIRST, id DESC LIMIT 7"
    expected = connection.execute(statement.format("copy"))
    assert_alike(connection.execute(statement.format(f"{place}.people")), expected)
    assert 0 < sum(crossed) < 5_000


def test_a_model_is_applied_where_bare_names_lead(shop, spark_uri, crossed):
    schema = shop[1].removeprefix("wh.")
    with dmql.connect(spark_uri) as connection:
        connection.execute(f"MINE CLUSTERS AS m RELATED TO y FROM {schema}.people WITH k = 3")
        counted = connection.execute(
            f"SELECT count(*) AS n FROM (APPLY m TO {schema}.people) GROUP BY cluster"
        )
    assert counted["n"].to_pylist() == [SIZE // 3] * 3
    assert sum(crossed) < 10_000


def test_a_failure_while_scoring_writes_nothing(shop):
    connection, place = shop
    connection.execute("MINE CLUSTERS AS m RELATED TO x FROM copy WITH k = 2")
    source = f"(SELECT if(id = 777, 'no number', '1') AS x FROM {place}.people)"
    with pytest.raises(dmql.Error, match="no number"):
        connection.execute(f"CREATE TABLE {place}.failed AS APPLY m TO {source}")
    with pytest.raises(dmql.Error, match="has no table"):
        connection.execute(f"FROM {place}.failed")


def test_a_type_that_spark_lacks_is_scored_on_the_driver(shop):
    connection, place = shop
    connection.execute("MINE CLASSIFICATION AS m ANALYZE churned::UTINYINT RELATED TO x FROM copy")
    statement = "APPLY m TO {} WHERE id < 50 ORDER BY id"
    expected = connection.execute(statement.format("copy"))
    assert_alike(connection.execute(statement.format(f"{place}.people")), expected)


@pytest.mark.parametrize(
    ("statement", "step", "engine"),
    [
        (f"MINE {CHURN} FROM {{}}", "sum their rows by bin", "wh"),
        ("MINE CLUSTERS RELATED TO x FROM {}", "Sum each centre's rows", "wh"),
        ("APPLY m TO {}", "Apply the model", "wh"),
        (f"MINE {CHURN} FROM {{}} USING forest", "Number the categories", "Python"),
        ("MINE CLUSTERS RELATED TO x FROM {} PARTITION BY plan", "Number the categories", "Python"),
    ],
)
def test_explain_says_what_runs_on_the_cluster(shop, crossed, statement, step, engine):
    connection, place = shop
    connection.execute("MINE CLUSTERS AS m RELATED TO x FROM copy WITH k = 2")
    steps = connection.execute(f"EXPLAIN {statement.format(f'{place}.people')}").to_pylist()
    assert [own["engine"] for own in steps if step in own["detail"]] == [engine]
    assert sum(crossed) < 1_000
