"""The Python API: connections, parameters, transactions, interrupts and table functions."""

import datetime
import json
import signal
import threading
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dmql

LINES = {"basket": [1, 1, 2, 2, 3], "item": ["a", "b", "a", "b", "a"]}
CREATE = (
    "CREATE TABLE t AS FROM (VALUES (1,'a'), (1,'b'), (2,'a'), (2,'b'), (3,'a')) v(basket, item)"
)
MINE = "MINE ITEMSETS RELATED TO item FROM t GROUP BY basket"
COUNTS = {("a",): 3, ("b",): 2, ("a", "b"): 2}
ENDLESS_SQL = "SELECT count(*) FROM range(1000000) a, range(1000000) b WHERE a.range + b.range = -1"
# Half of 200 items in each basket: countless closed itemsets, none of them long enough to keep.
ENDLESS_SEARCH = """
    MINE CLOSED ITEMSETS RELATED TO item
    FROM (SELECT range // 200 AS basket, range % 200 AS item FROM range(800000)
          WHERE hash(range) % 2)
    GROUP BY basket WITH count THRESHOLD 2 WITH min_length = 80"""


def counts(table):
    return {tuple(row["items"]): row["count"] for row in table.to_pylist()}


@pytest.mark.parametrize(
    "frame",
    [
        pa.table(LINES),
        pa.table(LINES).to_reader(),
        pd.DataFrame(LINES),
        pd.DataFrame(LINES).astype({"item": "category"}),
        pl.DataFrame(LINES),
    ],
    ids=["arrow", "stream", "pandas", "categories", "polars"],
)
def test_frames_are_mined(frame):
    assert counts(dmql.query(f"{MINE} WITH count THRESHOLD 2", t=frame)) == COUNTS


def test_metadata_says_how_a_result_was_mined(con):
    statement = f"{MINE} WITH support THRESHOLD = 50%"
    metadata = con.execute(f"{CREATE}; {statement}").schema.metadata
    assert metadata[b"dmql.statement"].decode() == statement
    assert json.loads(metadata[b"dmql.thresholds"]) == {"support": 0.5, "count": 2}
    assert metadata[b"dmql.baskets"] == b"3"


@pytest.mark.parametrize(
    ("clauses", "parameters", "expected"),
    [
        ("WITH support THRESHOLD = ?", [2 / 3], COUNTS),
        ("WITH support THRESHOLD = ?%", [70], {("a",): 3}),
        ("WITH support = $Share", {"share": Decimal("0.7")}, {("a",): 3}),
        ("WHERE item <> ? WITH count = ? LIMIT ?", ["a", 1, 5], {("b",): 2}),
        ("WITH count = 1 WITH excluding = $items", {"items": ["a", "it's"]}, {("b",): 2}),
        ("WHERE item = ? WITH count = 1", ["a' OR '' = '"], {}),
        ("WHERE ? < DATE '2000-01-01' WITH count = 1", [datetime.date(2024, 1, 1)], {}),
    ],
)
def test_parameters(con, clauses, parameters, expected):
    assert counts(con.execute(f"{CREATE}; {MINE} {clauses}", parameters)) == expected


@pytest.mark.parametrize(
    ("clauses", "parameters", "message"),
    [
        ("WITH count = $1", [2], "amount of money"),
        ("WITH count = ?", None, r"The parameter \? has no value"),
        ("WITH count = $n", {"m": 2}, r"The parameter \$n has no value"),
        ("WITH count = ?", [1, 2], r"1 \? marks, but 2 values"),
        ("WITH count = ?", [object()], "type object cannot be used"),
    ],
)
def test_wrong_parameters(con, clauses, parameters, message):
    con.execute(CREATE)
    with pytest.raises(dmql.Error, match=message):
        con.execute(f"{MINE} {clauses}", parameters)


def test_a_borrowed_connection_shares_its_transaction_and_stays_open():
    database = duckdb.connect(config={"threads": 1})
    database.sql(f"BEGIN; {CREATE.replace('TABLE', 'TEMP TABLE')}")
    with dmql.connect(database) as con:
        assert counts(con.execute(f"{MINE} AS kept WITH count = 2")) == COUNTS
        with pytest.raises(dmql.Error, match="no column named itme"):
            con.execute("MINE ITEMSETS RELATED TO itme FROM t")
        assert len(con.execute("FROM kept")) == 3
    database.sql("ROLLBACK")
    assert database.sql("SHOW ALL TABLES").fetchall() == []
    assert database.sql("SELECT current_setting('threads')").fetchall() == [(1,)]


@pytest.mark.parametrize(
    "settings",
    [
        "default_order = 'desc'; SET default_null_order = 'nulls_first'",
        "arrow_lossless_conversion = true; SET arrow_large_buffer_size = true",
        "arrow_output_version = '1.5'; SET produce_arrow_string_view = true",
        "arrow_output_version = '1.5'; SET arrow_output_list_view = true",
        "preserve_insertion_order = false",
    ],
)
def test_settings_do_not_change_results(settings):
    script = f"""{CREATE};
        {MINE} ANALYZE sum(basket) WITH count 1
        MINE ITEMSETS RELATED TO basket * 1 AS n, item = 'a' FROM t WITH count 1, bins 2
        MINE ASSOCIATIONS AS r RELATED TO item FROM t GROUP BY basket WITH count 1
        APPLY r TO t  DRILL THROUGH r ROW 1
        COMPUTE CUBE t CUBE BY nullif(item, 'b'), basket AT level1
        MINE CHARACTERISTICS RELATED TO item, basket FROM t"""
    outcomes = []
    for lead in ("SELECT 1", f"SET {settings}"):
        with dmql.connect() as con:
            con.execute(lead)
            outcomes.append([result.table.to_pylist() for result in con.results(script)])
    assert outcomes[0] == outcomes[1]


def test_a_stored_result_outlives_the_connection_and_a_failed_replacement(tmp_path):
    file = tmp_path / "shop.duckdb"
    with dmql.connect(file) as con:
        con.execute(f"{CREATE}; {MINE} AS kept WITH count = 2")
        with pytest.raises(dmql.Error, match="max_patterns"):
            con.execute(f"{MINE} AS kept WITH count = 1 WITH max_patterns = 1")
    with duckdb.connect(file) as database:
        assert counts(database.sql("FROM kept").to_arrow_table()) == COUNTS
    with dmql.connect(file) as con:
        assert con.execute("DRILL THROUGH kept ROW 2")["basket"].to_pylist() == [1, 1, 2, 2]


def test_a_read_only_database_keeps_results_while_it_is_open(tmp_path):
    file = tmp_path / "shop.duckdb"
    with dmql.connect(file) as con:
        con.execute(CREATE)
    before = file.read_bytes()
    with dmql.connect(file, read_only=True) as con:
        con.execute(f"{MINE} AS kept WITH count = 2")
        assert counts(con.execute("FROM kept")) == COUNTS
        assert con.execute("SHOW MODELS")["name"].to_pylist() == ["kept"]
    assert file.read_bytes() == before


def test_a_newer_catalog_is_left_alone(con):
    con.execute(f"{CREATE}; {MINE} AS kept WITH count = 2; UPDATE _dmql.format SET version = 99")
    with pytest.raises(dmql.Error, match="has format 99"):
        con.execute(f"{MINE} AS kept WITH count = 3")
    assert counts(con.execute("FROM kept")) == COUNTS


def test_the_memory_limit_bounds_the_result():
    rows = "(SELECT range(24) AS items FROM range(2))"
    with dmql.connect(memory_limit="50MB") as con, pytest.raises(dmql.Error, match="memory limit"):
        con.execute(f"MINE ITEMSETS RELATED TO items FROM {rows} WITH count = 2")


@pytest.mark.parametrize("statement", [ENDLESS_SQL, ENDLESS_SEARCH], ids=["sql", "kernel"])
@pytest.mark.parametrize("raised", [dmql.InterruptError, KeyboardInterrupt])
def test_an_interrupt_leaves_the_connection_usable(con, statement, raised):
    con.execute(f"{CREATE}; {MINE}")
    ctrl_c = lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)  # noqa: E731
    timer = threading.Timer(0.5, ctrl_c if raised is KeyboardInterrupt else con.interrupt)
    timer.start()
    try:
        with pytest.raises(raised):
            con.execute(statement)
    finally:
        timer.cancel()
    assert counts(con.execute(f"{MINE} WITH count = 2")) == COUNTS


def test_a_closed_connection_says_so(con):
    con.close()
    with pytest.raises(dmql.Error, match="The connection is closed"):
        con.execute("SELECT 1")


def test_statements_leave_no_tables_behind(con):
    con.execute(f"{CREATE}; FROM ({MINE} ORDER BY length)")
    assert con.execute("SHOW ALL TABLES")["name"].to_pylist() == ["t"]


@pytest.fixture
def database():
    with duckdb.connect() as database:
        dmql.install(database)
        dmql.install(database)
        database.sql(f"BEGIN; {CREATE.replace('TABLE', 'TEMP TABLE')}")
        yield database


def test_table_functions_see_temporary_and_uncommitted_rows(database):
    itemsets = database.sql("FROM mine_itemsets('t', 'basket', 'item', count := 2)")
    assert counts(itemsets.to_arrow_table()) == COUNTS
    rules = "mine_rules('t', 'basket', 'item', support := 0.5, confidence := 1)"
    assert database.sql(f"SELECT antecedent, consequent, lift FROM {rules}").fetchall() == [
        (["b"], ["a"], 1.0)
    ]


def test_table_functions_keep_the_type_of_items(database):
    closed = "mine_itemsets('t', 'item', 'basket', kind := 'closed', count := 2)"
    assert database.sql(f"SELECT items FROM {closed}").fetchall() == [([1, 2],)]


def test_table_functions_take_an_empty_table(database):
    database.sql("DELETE FROM t")
    assert database.sql("FROM mine_rules('t', 'basket', 'item')").fetchall() == []


def test_table_functions_name_a_wrong_option(database):
    with pytest.raises(duckdb.Error, match="support is a share from 0 to 1"):
        database.sql("FROM mine_rules('t', 'basket', 'item', support := 10)").fetchall()


def test_sequences_as_a_table_function(database):
    database.sql("CREATE TABLE log AS FROM (VALUES (1, 1, 7), (1, 5, 8), (2, 1, 7), (2, 2, 8))")
    call = "SELECT sequence, count FROM mine_sequences('log', 'col0', 'col1', 'col2', count := 2"
    assert database.sql(f"{call}, kind := 'closed')").fetchall() == [([[7], [8]], 2)]
    assert database.sql(f"{call}, max_gap := 3)").fetchall() == [([[7]], 2), ([[8]], 2)]
    database.sql("ALTER TABLE log ALTER col1 TYPE DATE USING DATE '2024-01-01' + col1")
    for gap, size in [("INTERVAL 3 DAYS", 2), ("INTERVAL 4 DAYS", 3), ("'4 days'", 3)]:
        assert len(database.sql(f"{call}, max_gap := {gap})").fetchall()) == size
