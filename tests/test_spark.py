"""Spark, on a cluster with two executors, must give what DuckDB gives, and keep its rows."""

import socket
import threading
from contextlib import contextmanager

import pyarrow as pa
import pytest

import dmql
from tests.test_scale import events

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")

ROWS = 60_000
ITEMS = "RELATED TO item FROM e GROUP BY basket"
TIMED = f"{ITEMS} SEQUENCE BY time"
OWN = """
    SET TimeZone = 'America/New_York';
    CREATE OR REPLACE TEMP TABLE kinds AS
    SELECT 'i' || range AS item, 'k' || range % 3 AS kind FROM range(11);
    DEFINE HIERARCHY goods ON kinds AS [item, kind]"""


@pytest.fixture(scope="module")
def session(spark_uri):
    from pyspark.sql import SparkSession

    with SparkSession.builder.remote(spark_uri).create() as own:
        own.conf.set("spark.sql.ansi.enabled", "false")
        yield own


@pytest.fixture(scope="module")
def local():
    with dmql.connect(threads=2) as con:
        con.execute(events(ROWS).partition("CREATE OR REPLACE TABLE kinds")[0])
        con.execute(f"""
            ALTER TABLE e ALTER basket TYPE BIGINT;
            CREATE TABLE l AS SELECT list(item ORDER BY time, item) AS items,
                any_value(shop) AS shop FROM e GROUP BY basket;
            {OWN}""")
        yield con


@pytest.fixture(scope="module")
def remote(session, local, tmp_path_factory):
    """Each basket's rows are spread over three files."""
    folder = tmp_path_factory.mktemp("spark")
    for table in ("e", "l"):
        (folder / table).mkdir()
        for part in range(3):
            rows = f"FROM {table} WHERE rowid % 3 = {part}"
            local.execute(f"COPY ({rows}) TO '{folder / table / str(part)}.parquet'")
        session.read.parquet(str(folder / table)).createTempView(table)
    with dmql.connect(session) as con:
        con.execute(OWN)
        yield con


@pytest.fixture
def arrivals(remote, monkeypatch):
    """The size in bytes of each result that comes from the cluster."""
    from dmql.engines.spark.driver import SparkDriver

    sizes, stream = [], SparkDriver.stream

    def counted(driver, frame):
        batches = list(stream(driver, frame))
        sizes.append(sum(batch.nbytes for batch in batches))
        yield from batches

    monkeypatch.setattr(SparkDriver, "stream", counted)
    return sizes


def values(table):
    return [tuple(row.values()) for row in table.to_pylist()]


@pytest.mark.parametrize(
    "statement",
    [
        f"MINE ITEMSETS {ITEMS} WITH support 2%",
        f"USE HIERARCHY goods FOR item MINE CLOSED ITEMSETS {ITEMS} WITH support 20%",
        "MINE ASSOCIATIONS RELATED TO upper(kind), hour(to_timestamp(time * 3600)) > 20 "
        "FROM e LEFT JOIN kinds ON lower(e.item) = kinds.item GROUP BY basket "
        "PARTITION BY flag WITH support 5%",
        "MINE MAXIMAL ITEMSETS RELATED TO items, shop FROM l WITH support 5%",
        f"MINE SEQUENCES {TIMED} WITH max_gap = 3 WITH support 3%",
        f"MINE SEQUENCE RULES {TIMED} WITH support 8% WITH confidence 10%",
        f"MINE MINIMAL CONTRASTS ANALYZE shop {ITEMS} WITH support 3% WITH growth 1.1",
        "MINE CONTRASTS ANALYZE item > 'i5' RELATED TO time * 1.5 + length(item), flag FROM e "
        "LIMIT 5",
        f"MINE CONTRASTS FOR a WHERE shop = 'east' VERSUS b WHERE shop = 'west' {TIMED} "
        "WITH support 8%",
    ],
    ids=lambda statement: "-".join(statement.partition("MINE ")[2].split()[:2]),
)
def test_patterns_are_mined_on_the_executors(local, remote, arrivals, statement):
    expected = local.execute(statement)
    assert len(expected) > 4
    assert remote.execute(statement).equals(expected, check_metadata=True)
    assert remote.notices == local.notices
    assert 0 < sum(arrivals) < ROWS  # Less than a byte for each row.


def test_chunks_that_are_too_large_are_cut_again(local, remote, monkeypatch):
    monkeypatch.setattr("dmql.planner.budget._LARGEST_CHUNK", 300_000)
    statement = f"MINE ITEMSETS {ITEMS} WITH support 10%"
    assert remote.execute(statement).equals(local.execute(statement))


def test_no_rows(remote):
    statement = "MINE ITEMSETS RELATED TO item FROM e WHERE basket IS NULL GROUP BY basket"
    assert not len(remote.execute(statement))
    assert any("with a NULL basket" in notice for notice in remote.notices)


def test_explain_says_what_stays_there(remote, arrivals):
    steps = values(remote.execute(f"EXPLAIN MINE ITEMSETS {ITEMS}"))
    assert any("on the executors" in detail for *_, detail in steps)
    assert not arrivals


@pytest.mark.parametrize(
    ("query", "stays"),
    [
        ("SELECT unnest(items), upper(shop) FROM l", True),
        ("WITH b AS (SELECT lower(item) AS item FROM e) FROM kinds JOIN b USING (item)", True),
        ("FROM e ANTI JOIN kinds USING (item)", True),
        ("FROM kinds LEFT JOIN e USING (item)", False),
        ("FROM kinds SEMI JOIN e USING (item)", False),
        ("SELECT DISTINCT lower(item) FROM e", False),
        ("SELECT median(time) FROM e", False),
        ("SELECT rank() OVER (ORDER BY time) FROM e", False),
        ("SELECT lower(item) FROM e LIMIT 5", False),
        ("SELECT lower(item), now() FROM e", False),
        ("WITH b AS (SELECT lower(item) AS item FROM e) FROM b FULL JOIN b c USING (item)", False),
    ],
)
def test_only_what_takes_rows_one_by_one_is_divided(remote, query, stays):
    assert bool(remote._engine.on_cluster(query)) == stays
    remote.execute("SELECT 1")


def test_a_method_that_pulls_rows_says_so(local, remote, arrivals):
    statement = f"MINE TRANSITIONS {TIMED}"
    assert remote.execute(statement).equals(local.execute(statement))
    assert f"{ROWS:,} of its rows were read to here" in remote.notices[-1]
    assert sum(arrivals) > 10 * ROWS


def test_a_join_that_spark_is_not_sent_says_what_it_pulls(local, remote):
    statement = (
        "MINE ITEMSETS RELATED TO item FROM e JOIN (FROM e WHERE basket = 7) AS seven(b, i) "
        "ON upper(item) = upper(i) GROUP BY e.basket WITH support 20%"
    )
    [(count,)] = values(local.execute("SELECT count(*) FROM e WHERE basket = 7"))
    assert remote.execute(statement).equals(local.execute(statement))
    assert f"so {count} of its rows were read to here" in remote.notices[-1]


def test_too_many_rows_are_refused_and_a_sample_helps(session, arrivals):
    many = "SELECT id DIV 4 AS basket, id AS time, id % 5 AS item FROM range(2000000)"
    session.sql(many).createTempView("many")
    statement = "MINE TRANSITIONS RELATED TO item FROM many {} GROUP BY basket SEQUENCE BY time"
    with dmql.connect(session, memory_limit="32MB") as con:
        with pytest.raises(dmql.Error, match=r"(?s)exceed the memory limit.*TABLESAMPLE"):
            con.execute(statement.format(""))
        assert len(con.execute(statement.format("TABLESAMPLE 2%")))
        assert arrivals[-1] == pytest.approx(0.02 * 2_000_000 * 24, rel=0.1)
        assert values(con.execute("SELECT count(*) FROM many USING SAMPLE 77")) == [(77,)]
        assert arrivals[-1] < 100


def test_an_error_on_an_executor_is_the_statements_own(remote):
    with pytest.raises(dmql.Error, match=r"^Could not convert string 'i\d+' to INT32"):
        remote.execute("MINE ITEMSETS RELATED TO item::INT FROM e GROUP BY basket")


def test_executors_with_other_code_are_refused(remote, monkeypatch):
    monkeypatch.setattr("dmql.engines.spark.executors.fingerprint", lambda: "other")
    with pytest.raises(dmql.Error, match=r"failed: The executors have another version of dmql"):
        remote.execute(f"MINE ITEMSETS {ITEMS}")


def test_executors_without_dmql_are_refused(spark_uri, tmp_path):
    from pyspark.sql.connect.session import SparkSession

    (hiding := tmp_path / "dmql.py").write_text("")
    with SparkSession(spark_uri) as own, dmql.connect(own) as con:
        own.addArtifacts(str(hiding), pyfile=True)
        own.range(9).createTempView("t")
        with pytest.raises(dmql.Error, match="failed: The executors cannot import dmql"):
            con.execute("MINE ITEMSETS RELATED TO id FROM t GROUP BY id % 2")


def test_values_are_duckdbs_whatever_the_sessions_settings(session, remote):
    session.sql(r"""
        SELECT id, 9223372036854775807 AS big, CAST(id / 4 AS DECIMAL(38, 10)) / 1 AS wide,
            CAST(0.0000000001 AS DECIMAL(38, 10)) AS tiny,
            CAST(if(id % 2 = 0, 'a', 'A') AS STRING COLLATE UTF8_LCASE) AS word,
            concat('it\'s \\ $', '{spark.master}') AS odd, TIMESTAMP '2025-01-01 05:30' AS moment,
            array('x', 'X' COLLATE UTF8_LCASE) AS list, named_struct('a b', id) AS `Odd Name`
        FROM range(4)""").createTempView("kinds_of_values")
    found = remote.execute(r"""
        SELECT word, sum(big)::VARCHAR, sum(tiny + tiny)::VARCHAR, min(moment)::VARCHAR,
            any_value(list), max("odd name"."a b")
        FROM kinds_of_values WHERE odd = 'it''s \ ${spark.master}'
            AND moment = TIMESTAMPTZ '2025-01-01 00:00+00' GROUP BY word ORDER BY word""")
    same = (str(2 * (2**63 - 1)), "0.0000000004", "2024-12-31 19:00:00-05", ["x", "X"])
    assert values(found) == [("A", *same, 3), ("a", *same, 2)]
    assert session.conf.get("spark.sql.ansi.enabled") == "false"


def test_a_write_is_whole_or_absent(session, remote):
    remote.execute("CREATE OR REPLACE TABLE saved AS SELECT 1 AS n, ['a'] AS items WHERE false")
    remote.execute("CREATE OR REPLACE TABLE saved AS SELECT 1 AS n, ['a', NULL] AS items")
    with pytest.raises(dmql.Error, match="cannot be cast"):
        remote.execute("INSERT INTO saved (n) VALUES ('2'), ('x')")
    with pytest.raises(dmql.Error, match="e is a temporary view"):
        remote.execute("CREATE OR REPLACE TABLE e AS SELECT 1 AS n")
    remote.execute("INSERT INTO saved SELECT 2, NULL")
    assert values(session.table("saved").orderBy("n").toArrow()) == [(1, ["a", None]), (2, None)]
    assert not [own for own in session.sql("SHOW TABLES").collect() if "dmql" in own.tableName]


@contextmanager
def interrupting(con, is_ready):
    is_over = threading.Event()

    def watch():
        while not is_over.wait(0.05):
            if is_ready():
                con.interrupt()

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def test_an_interrupt_stops_the_job(session, remote):
    """Were the endless job left running, no core would be free for the next."""
    session.sql("SELECT id % 7 AS item FROM range(1000000000000000)").createTempView("endless")
    running = []

    def handler(stages, inflight_tasks, **_):
        running.append(inflight_tasks)

    session.registerProgressHandler(handler)
    with interrupting(remote, lambda: 2 in running), pytest.raises(dmql.InterruptError):
        remote.execute("MINE ITEMSETS RELATED TO item FROM endless WHERE item = 9")
    session.removeProgressHandler(handler)
    assert values(remote.execute("SELECT count(*) FROM e")) == [(ROWS,)]


def test_a_definition_leaves_the_programs_session_alone(spark_uri, session, con):
    from pyspark.sql import SparkSession

    con.register("t", pa.table({"n": [7]}))
    con.execute(f"DEFINE WAREHOUSE wh AS '{spark_uri}'; CREATE OR REPLACE TABLE wh.seven AS FROM t")
    assert values(con.execute("FROM wh.default.seven")) == [(7,)]
    con.close()
    assert SparkSession.getActiveSession() is session
    assert session.table("seven").count() == 1


@pytest.mark.filterwarnings("ignore:.*RETRIES_EXCEEDED")
def test_a_server_that_is_gone(spark_uri):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(dmql.Error, match="Connection refused") as raised:
            dmql.connect(f"sc://127.0.0.1:{silent.getsockname()[1]}/;token=s3cret")
    assert "s3cret" not in str(raised.value)
