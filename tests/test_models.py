"""What must hold for every method of classification and of prediction."""

import sqlite3
import subprocess
import sys
import threading
from itertools import product

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import dmql
from dmql.kernels.points import neighbours
from dmql.tasks import classification, prediction
from tests.hostile.outcomes import IS_THOROUGH

WITHOUT_SQL = {"knn", "mlp", "rbf", "cpar", "pcl", "deeps", "vote", "weighted", "dcs", "acc"}

MIXED = """
CREATE TABLE everything AS
SELECT n, hash(n, 1) % 1000 / 10 AS "odd ""name", (hash(n, 2) % 7)::INT AS "order",
       ['it''s', 'b', '', NULL][(hash(n, 3) % 4)::INT + 1] AS text,
       DATE '2024-01-01' + (hash(n, 4) % 300)::INT AS day,
       TIMESTAMP '2024-01-01' + to_seconds(hash(n, 5) % 99999) AS moment,
       hash(n, 6) % 2 = 0 AS flag, (hash(n, 7) % 900 / 100)::DECIMAL(5, 2) AS money,
       CASE hash(n, 8) % 9 WHEN 0 THEN NULL WHEN 1 THEN 'nan' WHEN 2 THEN 'inf'
            ELSE hash(n, 9) % 50 / 7 END::FLOAT AS holes,
       NULL::DOUBLE AS nothing, 1 AS constant, ['x', if(hash(n, 10) % 2 = 0, 'y', 'z')] AS tags,
       ("odd ""name" / 20 + 3 * (text IS NOT DISTINCT FROM 'b')::INT + flag::INT)::DOUBLE AS amount,
       ['low', 'mid', 'high'][least(floor(amount / 2.5), 2)::INT + 1] AS label
FROM (SELECT range AS n FROM range(500));
CREATE TABLE train AS SELECT * EXCLUDE (n) FROM everything WHERE n < 300;
CREATE TABLE test AS
SELECT * REPLACE (if(n % 50 = 0, 'new', text) AS text, if(n % 40 > 0, day, NULL) AS day)
FROM everything WHERE n >= 300
"""


class Learner:
    def __init__(self, kind, method):
        self.kind, self.method = kind, method
        self.target, self.other = ("label", "amount")[:: 1 if kind == "CLASSIFICATION" else -1]

    def __str__(self):
        return f"{self.kind.lower()}-{self.method.name}"

    def statement(self, source, target=None, clauses=""):
        related = "" if target else f"RELATED TO * EXCLUDE ({self.other})"
        if any(option.name == "trees" for option in self.method.options):
            clauses += " WITH trees = 8"
        return (
            f"MINE {self.kind} AS m ANALYZE {target or self.target} {related} FROM {source} "
            f"USING {self.method.name} {clauses}"
        )


LEARNERS = [
    Learner(task.names[0], method)
    for task in (classification.TASK, prediction.TASK)
    for method in task.methods
]


def crossed(firsts, seconds, every):
    """Pairs in which each of both takes part. The thorough profile has all pairs."""
    places = product(enumerate(firsts), enumerate(seconds))
    return [(a, b) for (i, a), (j, b) in places if IS_THOROUGH or (i + j) % every == 0]


@pytest.fixture(params=LEARNERS, ids=str)
def learner(request):
    return request.param


@pytest.fixture(scope="module")
def borrowing():
    """Opening a database takes longer than learning from a few rows."""
    with duckdb.connect() as plain, dmql.connect(plain) as con:
        yield con, plain


def predictions(con, source):
    return con.execute(f"APPLY m TO {source}")["prediction"].to_pylist()


def assert_exports(con, plain, source, learner=None):
    try:
        [[sql]] = con.execute("EXPORT MODEL m AS SQL").to_pydict().values()
    except dmql.Error as error:
        assert learner and learner.method.name in WITHOUT_SQL, error
        return
    exported = [value for (value,) in plain.sql(f"SELECT {sql} FROM {source}").fetchall()]
    applied = predictions(con, source)
    assert exported == [pytest.approx(p, abs=1e-9) if isinstance(p, float) else p for p in applied]


def test_it_learns_reopens_and_exports(learner, tmp_path):
    path = tmp_path / "models.duckdb"
    with dmql.connect(path) as con:
        con.execute(MIXED)
        result = con.execute(learner.statement("train"))
        assert tuple(result.column_names[: len(learner.method.columns)]) == learner.method.columns
        before = con.execute("APPLY m TO test")
        metrics = {r["metric"]: r["value"] for r in con.execute("EVALUATE m ON test").to_pylist()}
    # Guessing is right about half of the time, and explains none of the variance.
    assert metrics.get("accuracy", 1) > 0.55 and metrics.get("r2", 1) > 0.5
    if learner.kind == "CLASSIFICATION":
        for row in before.select(["prediction", "probability", "probabilities"]).to_pylist():
            chances = dict(row["probabilities"])
            assert sum(chances.values()) == pytest.approx(1)
            assert row["probability"] == chances[row["prediction"]]
    with duckdb.connect(path, read_only=True) as plain, dmql.connect(plain) as con:
        added = before.column_names[before.column_names.index("prediction") :]
        assert con.execute("APPLY m TO test").select(added).equals(before.select(added))
        assert_exports(con, plain, "test", learner)


def test_partitions_export(learner):
    with duckdb.connect() as plain, dmql.connect(plain) as con:
        con.execute(MIXED)
        clauses = 'RELATED TO "odd ""name", flag PARTITION BY text'
        con.execute(learner.statement("train", learner.target, clauses))
        assert None in predictions(con, "test")
        assert_exports(con, plain, "test", learner)


DEGENERATE = {
    "one row": "(1, 'a', 1)",
    "one class": "(1, 'a', 1), (2, 'b', 1), (3, 'c', 1)",
    "all NULL": "(NULL::INT, NULL::VARCHAR, 0), (NULL, NULL, 1), (NULL, NULL, 1)",
    "constant": "(5, 'a', 0), (5, 'a', 1), (5, 'a', 1)",
    "not finite": "('nan'::DOUBLE, 'a', 0), ('inf', 'b', 1), ('-inf', NULL, 1), (1, 'a', NULL)",
    "tiny": "(1e-300, 'a', 0), (2e-300, 'a', 1), (3e-300, 'b', 1)",
}


@pytest.mark.parametrize(("learner", "table"), crossed(LEARNERS, DEGENERATE, every=2), ids=str)
@pytest.mark.filterwarnings("error")
@pytest.mark.hostile
def test_degenerate_tables_give_a_model(borrowing, learner, table):
    con, plain = borrowing
    con.execute(f"CREATE OR REPLACE TABLE t AS FROM (VALUES {DEGENERATE[table]}) AS t(x, c, y)")
    con.execute(learner.statement("t", "y"))
    applied = con.execute("APPLY m TO t")
    assert all(-0.5 <= value <= 1.5 for value in applied["prediction"].to_pylist())
    if learner.kind == "CLASSIFICATION":
        assert all(0 <= chance <= 1 for chance in applied["probability"].to_pylist())
    assert_exports(con, plain, "t", learner)
    assert len(con.execute("APPLY m TO t WHERE false")) == 0
    if len(applied) > 1:
        assert len(con.execute("EVALUATE m WITH folds = 2"))


@pytest.mark.filterwarnings("error")
@pytest.mark.hostile
def test_huge_numbers_separate_or_are_refused(learner, con):
    con.execute("CREATE TABLE t AS FROM (VALUES (1e308, 0), (1.7e308, 1)) AS t(x, y), range(5)")
    try:
        con.execute(learner.statement("t", "y", "RELATED TO x"))
    except dmql.Error as error:
        assert learner.method.name == "bayes" and "too large" in error.message
        return
    [low, high] = predictions(con, "(VALUES (1e308), (1.7e308)) AS v(x)")
    assert low < high


def test_explain_reads_no_rows(learner, con):
    con.execute("CREATE VIEW t AS SELECT error('read')::INT AS x, 'a' AS c, 1 AS y FROM range(3)")
    steps = con.execute(f"EXPLAIN {learner.statement('t', 'y', 'PARTITION BY c')}")
    assert any(learner.method.name in step for step in steps["detail"].to_pylist())


@pytest.mark.parametrize("method", ["forest WITH trees = 3", "perceptron", "rbf WITH units = 8"])
def test_threads_and_the_order_of_joins_change_nothing(method):
    random, results = np.random.default_rng(0), []
    rows = pa.table({"k": random.integers(30_000, size=150_000), "x": random.normal(size=150_000)})
    source = "(SELECT k, max(x) AS x, min(x) AS z, count(*) > 5 AS y FROM t GROUP BY k)"
    for threads in (1, 4):
        with dmql.connect(threads=threads) as con:
            con.register("rows", rows)
            con.execute("CREATE TABLE t AS FROM rows")
            statement = f"MINE CLASSIFICATION AS m ANALYZE y RELATED TO x, z FROM {source}"
            con.execute(f"{statement} USING {method}")
            results.append(con.execute("APPLY m TO (SELECT x, -x AS z FROM t LIMIT 500)"))
    assert results[0].equals(results[1])


@pytest.mark.parametrize(
    "kind",
    ["BOOLEAN", "TINYINT", "HUGEINT", "DOUBLE", "DECIMAL(4, 1)", "VARCHAR", "ENUM('1', '0')"],
)
def test_classes_keep_their_type(borrowing, kind):
    con, plain = borrowing
    con.execute(
        f"CREATE OR REPLACE TABLE t AS FROM range(4) v(x) SELECT x, (x // 2)::VARCHAR::{kind} AS y"
    )
    con.execute("MINE CLASSIFICATION AS m ANALYZE y FROM t USING bayes")
    assert predictions(con, "t") == con.execute("SELECT y FROM t")["y"].to_pylist()
    [[sql]] = con.execute("EXPORT MODEL m AS SQL").to_pydict().values()
    assert plain.sql(f"SELECT bool_and(y = {sql}) FROM t").fetchall() == [(True,)]


@pytest.mark.parametrize(
    "value",
    [
        "DATE '2020-01-01' + x", "TIMESTAMP '2020-01-01' + to_milliseconds(x)",
        "TIMESTAMPTZ '2020-01-01 00:00+00' + to_hours(x)", "TIME '10:00' + to_minutes(x)",
        "(TIMESTAMP '2020-01-01' + to_hours(x))::TIMESTAMP_NS", "to_days(x)", "x::HUGEINT",
        "x::UHUGEINT", "x::UBIGINT", "x::BIGNUM", "(x // 2)::VARCHAR::BLOB", "{'a': x // 2}",
        "MAP {'a': x // 2}", "to_json(x // 2)", "[x // 2]", "[[x // 2]]", "[x, 1]::FLOAT[2]",
        "md5((x // 2)::VARCHAR)::UUID", "(x // 2)::VARCHAR::BIT",
        "(x // 2)::VARCHAR::ENUM('0', '1')",
    ],
)  # fmt: skip
@pytest.mark.parametrize("method", ["centroid", "1r", "bayes"])
@pytest.mark.hostile
def test_a_column_of_any_type_is_a_feature(borrowing, value, method):
    con, plain = borrowing
    rows = "(VALUES (0), (1), (2), (3)) AS v(x)"
    con.execute(f"CREATE OR REPLACE TABLE t AS SELECT {value} AS v, x > 1 AS y FROM {rows}")
    con.execute(f"MINE CLASSIFICATION AS m ANALYZE y FROM t USING {method}")
    assert predictions(con, "t") == [False, False, True, True]
    assert_exports(con, plain, "t")


@pytest.mark.parametrize("method", ["tree", "bayes", "logistic", "cba"])
def test_exported_sql_runs_in_another_dialect(method, con):
    con.execute(MIXED)
    columns = '"odd ""name", "order", text, flag'
    con.execute(
        f"MINE CLASSIFICATION AS m ANALYZE label RELATED TO {columns} FROM train USING {method}"
    )
    [[sql]] = con.execute("EXPORT MODEL m AS SQL FOR sqlite").to_pydict().values()
    other = sqlite3.connect(":memory:")
    other.execute(f"CREATE TABLE test ({columns})")
    rows = con.execute(f"SELECT {columns} FROM test").to_pylist()
    other.executemany("INSERT INTO test VALUES (?, ?, ?, ?)", [tuple(r.values()) for r in rows])
    assert [label for (label,) in other.execute(f"SELECT {sql} FROM test")] == predictions(
        con, "test"
    )
    other.close()


def test_a_model_on_a_read_only_database_lasts_as_long_as_the_connection(tmp_path):
    path, mine = tmp_path / "shop.duckdb", "MINE PREDICTION AS m ANALYZE {} FROM t USING linear"
    with dmql.connect(path) as con:
        con.execute("CREATE TABLE t AS SELECT range AS x, 2 * x AS y FROM range(3)")
        con.execute(mine.format("y"))
    with dmql.connect(path, read_only=True) as con:
        con.execute(mine.format("-y"))
        assert predictions(con, "t") == pytest.approx([0, -2, -4])
    with dmql.connect(path, read_only=True) as con:
        assert predictions(con, "t") == pytest.approx([0, 2, 4])


def test_a_rollback_restores_the_earlier_model(con):
    con.execute("CREATE TABLE t AS SELECT range AS x, 2 * x AS y FROM range(3)")
    con.execute("MINE PREDICTION AS m ANALYZE y FROM t USING linear")
    con.execute("BEGIN; MINE PREDICTION AS m ANALYZE -y FROM t USING knn; ROLLBACK")
    assert predictions(con, "t") == pytest.approx([0, 2, 4])


@pytest.mark.parametrize("method", ["tree", "bayes", "logistic", "1r"])
def test_text_is_compared_exactly_under_a_collation(method):
    with duckdb.connect() as plain, dmql.connect(plain) as con:
        con.execute("""
            CREATE TABLE t (c VARCHAR COLLATE NOCASE, y BOOLEAN);
            INSERT INTO t SELECT c, c = 'A' FROM unnest(['A', 'a', 'b', 'B']) AS v(c), range(9)
        """)
        result = con.execute(f"MINE CLASSIFICATION AS m ANALYZE y FROM t USING {method}")
        assert method != "bayes" or set(result["value"].to_pylist()) == {None, *"AaBb"}
        assert predictions(con, "t") == con.execute("SELECT y FROM t")["y"].to_pylist()
        assert_exports(con, plain, "t")


def test_a_table_alias_is_kept_only_where_it_tells_columns_apart():
    with duckdb.connect() as plain, dmql.connect(plain) as con:
        con.execute("""
            CREATE TABLE l AS SELECT range AS id, id % 3 AS x, {'w': id % 2} AS s, id % 7 AS w
            FROM range(40);
            CREATE TABLE r AS SELECT id, id % 5 AS x, x * 10 + id % 5 + s.w + w AS y FROM l;
            MINE PREDICTION AS m ANALYZE a.x + a.w RELATED TO a.x * 2, a.w FROM l AS a USING linear
        """)
        expected = con.execute("SELECT x + w FROM l")[0].to_pylist()
        assert predictions(con, "l") == pytest.approx(expected)
        assert_exports(con, plain, "l")

        both = "l AS a POSITIONAL JOIN r AS b"
        related = "a.x, b.x, s.w AS nested, a.w"
        con.execute(f"MINE PREDICTION AS m ANALYZE y RELATED TO {related} FROM {both} USING linear")
        assert predictions(con, both) == pytest.approx(con.execute("FROM r")["y"].to_pylist())
        assert_exports(con, plain, both)


def test_neighbours_are_refused_by_the_cost_of_all_rows(con, monkeypatch):
    columns = ", ".join(f"hash(range, {n}) % 1000 AS x{n}" for n in range(8))
    con.execute(f"""
        CREATE TABLE t AS SELECT {columns}, range % 2 AS y FROM range(400000);
        MINE CLASSIFICATION AS m ANALYZE y FROM (FROM t LIMIT 32) USING knn
    """)
    # One leaf of points costs each query its 8 coordinates, or little more.
    monkeypatch.setattr(neighbours, "MOST_EFFORT", 8 * 300_000)
    assert len(con.execute("APPLY m TO (FROM t LIMIT 65536)")) == 65_536
    for statement in ("APPLY m TO t", "EVALUATE m ON t"):
        with pytest.raises(dmql.Error, match="nearly every pair") as caught:
            con.execute(statement)
        assert "USING forest" in caught.value.hint


def test_an_interrupt_ends_the_library_too(con):
    noise = "sin(range) AS x, cos(3 * range) AS z, hash(range) % 2 AS y"
    con.execute(f"CREATE TABLE t AS SELECT {noise} FROM range(2000)")
    started, done = [], threading.Event()

    def interrupt_when_fitting():
        while not started and not done.wait(0.01):
            started.extend(own for own in threading.enumerate() if own.name == "dmql-library")
        con.interrupt()

    watcher = threading.Thread(target=interrupt_when_fitting)
    watcher.start()
    try:
        with pytest.raises(dmql.InterruptError):
            con.execute(
                "MINE CLASSIFICATION AS m ANALYZE y FROM t USING mlp "
                "WITH hidden = (300, 300), passes = 1000000, penalty = 0"
            )
    finally:
        done.set()
        watcher.join()
    started[0].join(20)
    assert not started[0].is_alive()
    assert len(con.execute("SHOW MODELS")) == 0


@pytest.mark.parametrize(
    ("old", "new"), [('"<f8"', '"|O"'), ('"freedom"', '"__class__"'), ('"models"', '"other"')]
)
def test_a_stored_model_is_only_data(con, old, new):
    con.execute("CREATE TABLE t AS SELECT range AS x, 2 * x AS y FROM range(3)")
    con.execute("MINE PREDICTION AS m ANALYZE y FROM t USING linear")
    con.execute(
        "UPDATE _dmql.parameters SET bytes = encode(replace(decode(bytes), ?, ?)) "
        "WHERE part = 'document'",
        [old, new],
    )
    with pytest.raises(dmql.Error, match="What m learned is damaged"):
        con.execute("APPLY m TO t")


def test_only_methods_that_wrap_a_library_load_it():
    script = """if True:
        import sys, dmql
        dmql.connect().execute(
            "CREATE TABLE t AS SELECT range % 9 AS x, x > 3 AS y FROM range(30);"
            "MINE CLASSIFICATION AS m ANALYZE y FROM t USING bayes; APPLY m TO t; EVALUATE m"
        )
        print(sorted({"sklearn", "scipy.special", "scipy.stats"} & set(sys.modules)))
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
