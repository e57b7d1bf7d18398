"""What must hold of every method of clustering and of finding outliers."""

import sqlite3
import subprocess
import sys
import threading
import time

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import dmql
from dmql.tasks import all_tasks

CLUSTERING = [method.name for method in all_tasks()["CLUSTERS"].methods]
SCORING = [method.name for method in all_tasks()["OUTLIERS"].methods]
BY_AREA = ("sting", "wavecluster", "bang", "dbclasd")
"""They take few dimensions, and leave noise out."""

MIXED = """
    CREATE TABLE t AS
    SELECT CASE WHEN range % 17 > 0 THEN range % 3 * 10 + hash(range) % 100 / 50 END AS size,
           exp(hash(range, 1) % 1000 / 100) AS "it's ""spend"" ",
           ['a', 'b''s', NULL, '茶'][(1 + hash(range, 2) % 4)::INT] AS kind,
           DATE '2024-01-01' + (range % 3 * 200 + range % 7)::INT AS day,
           range % 2 = 0 AS flag
    FROM range(300)
"""
AWKWARD = {
    "one row": "SELECT 1.5 AS x, 'a' AS y",
    "two rows": "FROM (VALUES (1, 'a'), (2, 'b')) AS t(x, y)",
    "equal rows": "SELECT 7 AS x, 'a' AS y FROM range(50)",
    "nothing but NULL": "SELECT NULL::DOUBLE AS x, NULL::TEXT AS y FROM range(5)",
    "NULL and constant columns": "SELECT range % 9 AS x, NULL::INT AS y, 3 AS z FROM range(40)",
    "two clumps": "SELECT range % 2 * 0.1 AS x FROM range(200)",
    "NaN and infinity": "SELECT unnest('[nan, inf, -inf, 1, 2, 9, 9.5]'::DOUBLE[]) AS x",
    "huge": "SELECT unnest([1e308, 1.7e308, 1.1e308, 1.6e308, 1.65e308]) AS x",
    "tiny": "SELECT unnest([1e-300, 2e-300, 8e-300, 9e-300, 9.5e-300]) AS x",
    "clashing names": "SELECT range % 5 AS cluster, range % 3 AS count, range % 4 AS description,"
    " range % 2 AS score, 'r' AS reason, 1 AS weight FROM range(30)",
    "odd types": "SELECT TIMESTAMPTZ '2024-01-01 00:00:00+00' + to_hours(range % 11) AS a,"
    " to_days(range % 4) AS b, TIME '08:00' + to_minutes(range % 7) AS c, range % 5 * 1.25 AS d,"
    " (range % 3)::HUGEINT AS e, ['p', 'q'][:range % 3] AS f, [range % 2, 0.5]::DOUBLE[] AS g,"
    " {'s': range % 2} AS h FROM range(40)",
}


def using(method, k=None):
    if method == "nearest_neighbour":
        return f"USING {method} WITH radius = 1.5, scale = true"
    if method in BY_AREA:
        return f"USING {method}" + " RELATED TO size, day" * bool(k)
    return f"USING {method}" + (f" WITH k = {k}" if k and method != "dbscan" else "")


def assert_apply_agrees(con, result):
    applied = con.execute("APPLY m TO t")["cluster"].drop_null().to_numpy()
    assert np.bincount(applied)[1:].tolist() == result["count"].to_pylist()
    assert result["cluster"].to_pylist() == list(range(1, len(result) + 1))
    assert result["count"].to_pylist() == sorted(result["count"].to_pylist(), reverse=True)


@pytest.mark.parametrize("method", CLUSTERING)
def test_clusters_are_kept_and_applied(tmp_path, method):
    with dmql.connect(tmp_path / "m.duckdb") as con:
        result = con.execute(f"{MIXED}; MINE CLUSTERS AS m FROM t {using(method, 3)}")
        applied = con.execute("APPLY m TO t")
    with dmql.connect(tmp_path / "m.duckdb", read_only=True) as con:
        assert con.execute("APPLY m TO t").equals(applied)
        assert_apply_agrees(con, result)
        assert len(con.execute("DRILL THROUGH m ROW 1")) == result["count"][0].as_py()
        assert con.execute("FROM (EVALUATE m)").equals(con.execute("FROM (EVALUATE m ON t)"))
        if method not in ("pam", "clara", "clarans"):
            means = "SELECT avg(size) FROM (APPLY m TO t) WHERE cluster > 0 GROUP BY cluster"
            expected = con.execute(f"{means} ORDER BY cluster")[0].to_pylist()
            assert result["size"].to_pylist() == pytest.approx(expected)


@pytest.mark.parametrize("method", SCORING)
def test_scores_are_kept_and_applied(tmp_path, method):
    with dmql.connect(tmp_path / "m.duckdb") as con:
        result = con.execute(f"{MIXED}; MINE OUTLIERS AS m FROM t USING {method}")
        assert con.execute(f"MINE OUTLIERS FROM t USING {method} LIMIT 7").equals(result[:7])
    with dmql.connect(tmp_path / "m.duckdb", read_only=True) as con:
        scores = con.execute("APPLY m TO t")["score"].to_pylist()
        assert sorted(scores, reverse=True) == pytest.approx(result["score"].to_pylist())
        assert con.execute("DRILL THROUGH m ROW 1").equals(result[:1].select(range(5)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("table", AWKWARD)
@pytest.mark.hostile
def test_awkward_tables(con, table):
    size = len(con.execute(f"CREATE TABLE t AS {AWKWARD[table]}; FROM t"))
    # The other links run the same code as average_link and mst.
    for method in (name for name in CLUSTERING if name == "average_link" or "_link" not in name):
        if method in BY_AREA and table in ("clashing names", "odd types"):
            continue
        result = con.execute(f"MINE CLUSTERS AS m FROM t {using(method)}")
        assert_apply_agrees(con, result)
        assert method in ("dbscan", "rock", *BY_AREA) or sum(result["count"].to_pylist()) == size
        assert not any("nan" in text for text in result["description"].to_pylist())
        assert con.execute("FROM (EVALUATE m) WHERE metric = 'rows'")["value"][0].as_py() == size
    for method in SCORING:
        result = con.execute(f"MINE OUTLIERS FROM t USING {method}")
        assert np.isfinite(result["score"].to_numpy()).sum() == size
        assert not any("nan" in text for text in result["reason"].to_pylist())


@pytest.mark.parametrize(
    "how",
    ["WITH k = 5", "WITH k = 1", "USING pam WITH k = 4, distance = manhattan", "USING som",
     "PARTITION BY flag WITH k = 3"],
)  # fmt: skip
def test_exported_sql_gives_the_same_clusters(how):
    database = duckdb.connect()
    with dmql.connect(database) as con:
        con.execute(f"{MIXED}; MINE CLUSTERS AS m FROM t {how}")
        con.execute("INSERT INTO t VALUES ('nan', -5, 'new', NULL, true)")
        [sql] = con.execute("EXPORT MODEL m AS SQL")["sql"].to_pylist()
        applied = con.execute("APPLY m TO t")["cluster"].to_pylist()
    assert [cluster for (cluster,) in database.sql(f"SELECT {sql} FROM t").fetchall()] == applied


def test_exported_sql_breaks_ties_alike(con):
    """Between categories, many rows are equally far from several medoids."""
    columns = ", ".join(f"'v' || hash(range * 12 + {n}) % 4 AS c{n}" for n in range(12))
    con.execute(f"CREATE TABLE t AS SELECT {columns} FROM range(400)")
    con.execute("MINE CLUSTERS AS m FROM t USING pam WITH k = 6")
    [sql] = con.execute("EXPORT MODEL m AS SQL")["sql"].to_pylist()
    assert not len(con.execute(f"FROM (APPLY m TO t) WHERE cluster IS DISTINCT FROM {sql}"))


def test_exported_sql_runs_elsewhere(con):
    points = np.random.default_rng(0).uniform(-80, 80, (200, 2))
    con.register("t", pa.table({"x": points[:, 0], "y": points[:, 1]}))
    other = sqlite3.connect(":memory:")
    other.execute("CREATE TABLE t (x REAL, y REAL)")
    other.executemany("INSERT INTO t VALUES (?, ?)", points.tolist())
    for distance in ("euclidean", "great_circle"):
        con.execute(f"MINE CLUSTERS AS m FROM t WITH k = 4, distance = {distance}")
        [sql] = con.execute("EXPORT MODEL m AS SQL FOR sqlite")["sql"].to_pylist()
        found = [cluster for (cluster,) in other.execute(f"SELECT {sql} FROM t")]
        assert found == con.execute("APPLY m TO t")["cluster"].to_pylist()
    other.close()


@pytest.mark.parametrize(
    "statement",
    ["CLUSTERS FROM t WITH k = 9", "CLUSTERS FROM t USING dbscan", "OUTLIERS FROM t LIMIT 50",
     "OUTLIERS FROM (FROM t LIMIT 30000) USING lof LIMIT 50",
     *(f"CLUSTERS FROM t USING {method} WITH k = 3" for method in ("clara", "cure", "som"))],
)  # fmt: skip
def test_threads_change_nothing(statement):
    points = pa.table(dict(zip("xyz", np.random.default_rng(0).random((3, 120_000)), strict=True)))
    results = []
    for threads in (1, 3):
        with dmql.connect(threads=threads) as con:
            con.register("t", points)
            results.append(con.execute(f"MINE {statement}"))
    assert results[0].equals(results[1])


@pytest.mark.parametrize(
    "statement",
    ["CLUSTERS FROM t USING pam WITH distance = given", "CLUSTERS FROM t", "OUTLIERS FROM t"],
)
def test_explain(con, statement):
    con.execute("CREATE TABLE t AS SELECT 'a' AS item, 'b' AS other, 1.5 AS distance")
    assert "by the method" in con.execute(f"EXPLAIN MINE {statement}")[-1][-1].as_py()


@pytest.mark.parametrize("method", ["kmeans", "birch", "clara", "cure", "em", "rock", "som"])
def test_one_odd_row_among_copies_gets_its_cluster(con, method):
    table = "(SELECT (range = 7777)::INT AS x FROM range(12000))"
    result = con.execute(f"MINE CLUSTERS FROM {table} USING {method} WITH k = 2")
    assert result["count"].to_pylist() == [11_999, 1]


def test_a_small_remote_cluster_is_not_lost_in_sampling(con):
    result = con.execute("""
        MINE CLUSTERS FROM (SELECT CASE WHEN range < 3 THEN 500 ELSE range % 2 * 10 END
                                   + hash(range) % 100 / 100 AS x FROM range(300003))
        WITH k = 3, scale = false""")
    assert result["count"].to_pylist() == [150_000, 150_000, 3]


def test_many_categories_are_learned_from_a_sample(con, monkeypatch):
    """Laid out at once, their points would take far more memory than the table."""
    monkeypatch.setattr("dmql.tasks.clusters.problem._CELLS_A_SAMPLE", 50_000)
    con.execute("CREATE TABLE t AS SELECT 'v' || range % 99 AS c, range % 2 AS x FROM range(30000)")
    for method in ("kmeans", "clara", "birch"):
        result = con.execute(f"MINE CLUSTERS AS m FROM t USING {method} WITH k = 2")
        assert con.notices == ["Found the clusters in a sample of 500, then placed all rows."]
        assert result["count"].to_pylist() == [15_000, 15_000]
        assert sorted(result["x"].to_pylist()) == [0, 1]
        assert_apply_agrees(con, result)
    # Unequal categories are 1 apart, and the variance is half the mean squared distance.
    assert con.execute("EVALUATE m")["value"][1].as_py() == pytest.approx(15_000 * 98 / 99)


def test_clustering_needs_no_library_that_is_slow_to_import():
    script = (
        "import dmql, sys; con = dmql.connect();"
        "con.execute('MINE CLUSTERS FROM range(9) AS t(x); MINE OUTLIERS FROM range(9) AS t(x)');"
        "assert not {'sklearn', 'scipy.spatial', 'scipy.cluster'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_search_that_would_compare_nearly_all_pairs_is_refused(con, monkeypatch):
    monkeypatch.setattr("dmql.kernels.points.neighbours.MOST_EFFORT", 10**8)
    lines = np.random.default_rng(0).normal(size=(40, 25_000))
    con.register("t", pa.table({f"x{n}": line for n, line in enumerate(lines)}))
    with pytest.raises(dmql.Error, match="would compare nearly every pair") as refusal:
        con.execute("MINE OUTLIERS FROM t USING knn")
    assert "USING ensemble" in refusal.value.hint


def test_a_long_clustering_can_be_interrupted(con):
    lines = np.random.default_rng(0).random((8, 400_000))
    con.register("t", pa.table({f"x{n}": line for n, line in enumerate(lines)}))
    stopper = threading.Thread(target=lambda: (time.sleep(0.3), con.interrupt()))
    stopper.start()
    with pytest.raises(dmql.Error, match="interrupted"):
        con.execute("MINE CLUSTERS FROM t WITH k = 5000")
    stopper.join()
    assert len(con.execute("MINE CLUSTERS FROM (FROM t LIMIT 10) WITH k = 2")) == 2
