"""Defining, borrowing and losing a warehouse, and what it may and may not be left with."""

import sqlite3
import threading
from contextlib import closing
from decimal import Decimal

import duckdb
import pytest

import dmql
import dmql.demo
from dmql.engines.warehouses.drivers import ArrowDriver, Driver
from dmql.engines.warehouses.warehouse import Warehouse
from dmql.passwords import escaped, starred, without_passwords
from dmql.shell.cli import main
from tests.warehouses import servers
from tests.warehouses.servers import PASSWORD, run

SERVERS = pytest.mark.parametrize("system", ["postgresql", "mariadb"], indirect=True)
MINE = "MINE ITEMSETS RELATED TO item FROM {} GROUP BY basket WITH count 2"


def values(table):
    return list(zip(*table.to_pydict().values(), strict=True))


@pytest.fixture
def lines(native):
    run(native, *(f"DROP TABLE IF EXISTS {name}" for name in ("sold", "made")))
    run(native, "CREATE TABLE sold (basket INTEGER NOT NULL, item VARCHAR(5))")
    run(native, "INSERT INTO sold VALUES (1, 'a'), (1, 'A'), (2, 'a'), (3, 'A'), (4, 'a')")


def test_a_definition_lasts_without_its_password(address, lines, tmp_path, monkeypatch):
    file = tmp_path / "own.duckdb"
    with dmql.connect(file) as con:
        con.execute(f"DEFINE WAREHOUSE wh AS '{address}'")
        result = con.execute(MINE.format("wh.sold") + " AS kept")
        assert result["count"].to_pylist() == [3, 2]
        for statement in ("SHOW WAREHOUSES", "DESCRIBE WAREHOUSE wh", "EXPLAIN FROM wh.sold"):
            assert PASSWORD not in str(con.execute(statement).to_pylist())
    assert PASSWORD.encode() not in file.read_bytes()
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".my.cnf").write_text(f"[client]\npassword={PASSWORD}\n")
    with dmql.connect(file) as con:
        assert values(con.execute("SELECT count(*) FROM wh.sold WHERE item = ?", ["a"])) == [(3,)]
        con.execute("DROP WAREHOUSE wh")
        with pytest.raises(dmql.Error, match="does not exist"):
            con.execute("FROM wh.sold")


@SERVERS
@pytest.mark.parametrize(
    "script",
    [
        "DEFINE WAREHOUSE wh AS '{wrong}'",
        "DEFINE WAREHOUSE wh AS '{right}'; MINE ITEMSETS FROM wh.absent",
        "DEFINE WAREHOUSE wh '{right}'",
        "DEFIN WAREHOUSE wh AS '{right}'",
        "DEFINE WAREHOUSE wh AS '{right}",
        "DEFINE WAREHOUSE wh AS 'x{right}'",
        "DEFINE WAREHOUSE wh AS {right}",
        f"DEFINE WAREHOUSE wh AS 'user=analyst password={PASSWORD}'",
    ],
)
def test_no_error_shows_a_password(con, address, script):
    with pytest.raises(dmql.Error) as raised:
        con.execute(script.format(right=address, wrong=address.replace("analyst", "other")))
    assert PASSWORD[:6] not in f"{raised.value} {raised.value!r}"


@pytest.mark.parametrize(
    ("uri", "bare"),
    [
        ("a://me:p@ss:/w@host:1/db", "a://me@host:1/db"),
        ("a://host:1/db?password=p@ss&user=me", "a://host:1/db?user=me"),
        ("a://host/db?user=me&sslpassword=pass", "a://host/db?user=me"),
        ("sc://host:1/;token=pass;user_id=me", "sc://host:1/;user_id=me"),
        ("a://me@host:1/db", "a://me@host:1/db"),
        ("a://me:pa'ss@host/db", "a://me@host/db"),
        ("a://host:1/db?user=me@firm", "a://host:1/db?user=me@firm"),
    ],
)
def test_where_passwords_stand(uri, bare):
    assert without_passwords(uri) == bare
    assert len(starred(uri)) == len(uri)
    assert "ss" not in starred(uri).replace("password", "").replace("ssl", "")


def test_signs_in_a_password_are_escaped_once():
    assert escaped("a://me:p@/%23#%z@host:1/db") == "a://me:p%40%2F%23%23%25z@host:1/db"


@SERVERS
def test_any_password_opens_a_warehouse(system, address, native, con):
    password, user = "it''s/ 茶#%z?", "guest" if system == "postgresql" else "guest@'127.0.0.1'"
    words = "PASSWORD" if system == "postgresql" else "IDENTIFIED BY"
    run(native, f"CREATE USER {user} {words} '{password}'")
    uri = address.replace(f"analyst:{PASSWORD}", f"guest:{password}").removesuffix("shop")
    con.execute(f"DEFINE WAREHOUSE wh AS '{uri}?connect_timeout=9'")
    assert "茶" not in str(con.execute("FROM _dmql.definitions").to_pylist())


def test_the_command_line_takes_an_address(address, lines, capsys):
    assert main([address, "--format", "csv", "-c", "SELECT count(*) AS n FROM sold"]) == 0
    assert capsys.readouterr().out.split() == ["n", "5"]


def test_the_demo_stays_in_duckdb(address, native, capsys):
    with dmql.connect() as local:
        dmql.demo.load(local)
        for table in local.execute("SHOW TABLES")["name"].to_pylist():
            run(native, f"DROP TABLE IF EXISTS {table}")
    with dmql.connect(address) as con:
        before = con.execute("SHOW TABLES")
        dmql.demo.load(con)
    with dmql.connect(address) as con:
        assert con.execute("SHOW TABLES") == before


def test_a_statement_sees_one_snapshot(remote, native, lines, monkeypatch):
    batches = Warehouse.batches

    def and_then_write(self, sql, types):
        yield from batches(self, sql, types)
        run(native, "INSERT INTO sold VALUES (9, 'z')")

    monkeypatch.setattr(Warehouse, "batches", and_then_write)
    twice = "SELECT count(*) FROM sold UNION ALL SELECT count(basket) FROM sold"
    assert values(remote.execute(twice)) == [(5,), (5,)]
    assert values(remote.execute(twice)) == [(7,), (7,)]


@pytest.mark.parametrize("autocommit", [True, False])
def test_a_borrowed_connection(system, address, native, lines, autocommit):
    with closing(servers.connect(system, address, autocommit=autocommit)) as own:
        with dmql.connect(own) as con:
            con.execute(f"CREATE TABLE made AS {MINE.format('sold')}")
            assert run(native, "SELECT count(*) FROM made") == [(2,)]
            run(own, *["BEGIN"] * autocommit, "INSERT INTO sold VALUES (5, 'a')")
            assert con.execute(MINE.format("sold"))["count"].to_pylist() == [4, 2]
            con.execute("INSERT INTO sold VALUES (6, '100%')")
            assert con.notices == ["The write to warehouse waits for your commit."]
            with pytest.raises(dmql.Error, match=r"(?i)null"):
                con.execute("INSERT INTO sold VALUES (7, 'a'), (NULL, 'a')")
        assert run(own, "SELECT count(*) FROM sold") == [(7,)]
        run(own, "ROLLBACK")
        assert run(own, "SELECT count(*) FROM sold") == [(5,)]


def test_a_transaction_that_has_written_nothing_stays_open(native, lines):
    run(native, "BEGIN")
    with dmql.connect(native) as con:
        con.execute("FROM sold")
    run(native, "DELETE FROM sold", "ROLLBACK")
    assert run(native, "SELECT count(*) FROM sold") == [(5,)]


@pytest.mark.parametrize("system", ["postgresql"], indirect=True)
def test_the_settings_of_an_open_transaction(native):
    run(native, "BEGIN", "SET LOCAL DateStyle = 'SQL, DMY'")
    run(native, "CREATE TEMP TABLE dated AS SELECT DATE '2020-03-04' AS day")
    with dmql.connect(native) as con:
        assert values(con.execute("SELECT month(day), day::VARCHAR FROM pg_temp.dated")) == [
            (3, "2020-03-04")
        ]
    assert run(native, "SHOW DateStyle") == [("SQL, DMY",)]


@pytest.mark.parametrize("system", ["postgresql"], indirect=True)
def test_columns_that_differ_only_in_case(remote, native):
    run(native, 'CREATE TABLE twins (a INTEGER, "A" INTEGER, a_1 INTEGER)')
    remote.execute("INSERT INTO twins (a_2, a_3) VALUES (1, 2)")
    assert run(native, 'SELECT a, "A" FROM twins') == [(1, 2)]
    assert remote.execute("FROM twins").to_pylist() == [{"a_2": 1, "A_3": 2, "a_1": None}]
    with pytest.raises(dmql.Error, match="not found"):
        remote.execute('SELECT "A" FROM twins')


def test_an_insert_converts_as_duckdb_does(remote, con):
    script = """
        SET TimeZone = 'America/New_York';
        CREATE TABLE timed AS
        SELECT TIMESTAMPTZ '2020-01-01' AS instant, TIMESTAMP '2020-01-01' AS moment,
               DATE '2020-01-01' AS day, 1 AS n, true AS flag;
        INSERT INTO timed VALUES
          (TIMESTAMP '2021-01-01', TIMESTAMPTZ '2021-01-01', TIMESTAMPTZ '2021-01-01 23:00',
           2.0, 0);
        INSERT INTO timed (instant) VALUES ('2022-01-01');
        SELECT COLUMNS(*)::VARCHAR FROM timed ORDER BY 1"""
    assert values(remote.execute(script)) == values(con.execute(script))


@SERVERS
def test_what_cannot_be_dropped_is_not_replaced(remote, native):
    run(native, "CREATE TABLE parent (id INTEGER PRIMARY KEY)", "INSERT INTO parent VALUES (1)")
    run(native, "CREATE TABLE child (id INTEGER, FOREIGN KEY (id) REFERENCES parent (id))")
    run(native, "CREATE VIEW seen AS SELECT 1 AS id")
    before = remote.execute("SHOW TABLES")
    for name in ("parent", "seen"):
        with pytest.raises(dmql.Error, match="failed"):
            remote.execute(f"CREATE OR REPLACE TABLE {name} AS SELECT 2 AS id")
        assert run(native, f"SELECT id FROM {name}") == [(1,)]
    assert remote.execute("SHOW TABLES") == before
    run(native, "INSERT INTO child VALUES (1)")


def test_a_long_sum_of_decimals_is_exact(remote):
    remote.execute(
        "CREATE TABLE paid AS FROM range(9000) "
        "SELECT (1234567890.12 * [1, 1, -1][range % 3 + 1])::DECIMAL(14, 2) AS x"
    )
    assert values(remote.execute("SELECT sum(x) FROM paid")) == [(Decimal("1234567890.12") * 3000,)]


@pytest.mark.parametrize("system", ["sqlite", "mariadb"], indirect=True)
def test_a_join_that_no_index_serves_is_left_to_duckdb(system, remote, transfers):
    remote.execute(
        "CREATE TABLE keyed AS SELECT 'k' || range % 2 AS word, range % 2 / 4 AS x, "
        "DATE '2020-01-01' + (range % 2)::INTEGER AS day, range AS n FROM range(10)"
    )
    for key in ("word", "x", *["day"] * (system == "mariadb")):
        transfers.clear()
        total = remote.execute(f"SELECT sum(b.n) FROM keyed AS a JOIN keyed AS b USING ({key})")
        assert (values(total), transfers) == ([(225,)], [(10, 1), (2, 3)])


@pytest.mark.parametrize("system", ["postgresql"], indirect=True)
def test_a_domain_of_a_domain(remote, native):
    run(native, "CREATE DOMAIN amount AS numeric(6, 2)", "CREATE DOMAIN fee AS amount")
    run(native, "CREATE TABLE fees AS SELECT 1.5::fee AS x")
    assert values(remote.execute("SELECT sum(x) FROM fees")) == [(Decimal("1.50"),)]


@pytest.mark.parametrize("system", ["postgresql"], indirect=True)
def test_a_borrowed_adbc_connection(address, native, lines):
    from adbc_driver_postgresql.dbapi import connect

    with connect(address) as own, dmql.connect(own) as con:
        con.execute(f"CREATE TABLE made AS {MINE.format('sold')}")
    assert run(native, "SELECT items, count FROM made") == [(["a"], 3), (["A"], 2)]


def test_a_system_that_dmql_does_not_know():
    class Connection:
        def __init__(self):
            self.execute, self.fetchall, self.fetchmany = own.execute, own.fetchall, own.fetchmany
            self.executemany = lambda sql, rows: own.executemany(sql.replace("%s", "?"), rows)

        description = property(lambda _: own.description)
        cursor = close = lambda self: self

    with duckdb.connect() as own, dmql.connect(Connection()) as con:
        own.sql("CREATE TABLE t (n INTEGER, word VARCHAR COLLATE nocase, price DECIMAL(5, 2))")
        own.sql("INSERT INTO t VALUES (1, 'a', 0.1), (1, 'A', 0.2), (2, 'a', NULL)")
        con.execute("CREATE TABLE sums AS SELECT word, sum(price) FROM t WHERE n = 1 GROUP BY 1")
        found = own.sql("FROM sums ORDER BY 1").fetchall()
    assert found == [("A", Decimal("0.2")), ("a", Decimal("0.1"))]


def test_a_failed_write_leaves_nothing(remote, native, lines, monkeypatch):
    with pytest.raises(dmql.Error, match=r"(?i)null"):
        remote.execute("INSERT INTO sold SELECT nullif(range, 30000), 'x' FROM range(30001)")
    assert run(native, "SELECT count(*) FROM sold") == [(5,)]

    before = remote.execute("SHOW TABLES")
    for kind in (Driver, ArrowDriver):

        def and_then_fail(self, *arguments, insert=kind.insert):
            insert(self, *arguments)
            self.connection.close()

        monkeypatch.setattr(kind, "insert", and_then_fail)
    for statement in ("CREATE TABLE made", "CREATE OR REPLACE TABLE sold"):
        with pytest.raises(dmql.Error, match=r"warehouse \(.*\) failed: "):
            remote.execute(f"{statement} AS SELECT 1 AS n")
        assert remote.execute("SHOW TABLES") == before
    assert run(native, "SELECT count(item) FROM sold") == [(5,)]


@SERVERS
def test_a_connection_lost_while_reading(system, remote, native, lines, monkeypatch):
    batches = Warehouse.batches

    def after_a_cut(self, sql, types):
        own, cut = {
            "postgresql": ("pg_backend_pid()", "SELECT pg_terminate_backend({}, 5000)"),
            "mariadb": ("connection_id()", "KILL {}"),
        }[system]
        run(native, cut.format(*self.rows(f"SELECT {own}")[0]))
        return batches(self, sql, types)

    with monkeypatch.context() as patch, pytest.raises(dmql.Error, match=r"(?i)failed: .*connect"):
        patch.setattr(Warehouse, "batches", after_a_cut)
        remote.execute(MINE.format("sold"))
    assert len(remote.execute(MINE.format("sold"))) == 2


def test_an_interrupt_stops_the_warehouse(remote, native):
    remote.execute("CREATE OR REPLACE TABLE many AS SELECT range AS n FROM range(5000)")
    endless = "FROM many AS a JOIN many AS b ON a.n <> b.n JOIN many AS c ON b.n <> c.n"
    threading.Timer(1, remote.interrupt).start()
    with pytest.raises(dmql.InterruptError):
        remote.execute(f"SELECT count(*) {endless}")
    assert values(remote.execute("SELECT count(*) FROM many")) == [(5000,)]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("DELETE FROM sold", "only by CREATE TABLE ... AS and INSERT"),
        ("UPDATE warehouse.sold SET basket = 1", "only by CREATE TABLE ... AS and INSERT"),
        ("DROP TABLE sold", "only by CREATE TABLE ... AS and INSERT"),
        ("CREATE TABLE sold AS SELECT 1", "already has a table sold"),
        ("BEGIN; INSERT INTO sold VALUES (1, 'a')", "cannot be part of DuckDB's transaction"),
        ("INSERT INTO sold VALUES (1)", "gives 1 columns, where 2 are needed"),
        ("INSERT INTO sold (iten) VALUES (1)", "Did you mean item"),
        ("CREATE VIEW v AS FROM sold", "A view cannot read a warehouse"),
        ("INSERT INTO sold VALUES (1, 'a') RETURNING basket", "cannot have RETURNING"),
        ("INSERT INTO sold VALUES (1, 'a') ON CONFLICT DO NOTHING", "cannot have ON CONFLICT"),
        ("EXPLAIN ANALYZE INSERT INTO sold VALUES (1, 'a')", "cannot have EXPLAIN ANALYZE"),
        ("PIVOT warehouse.sold ON item", "cannot name the warehouse"),
        ("CREATE VIEW warehouse.v AS SELECT 1", "cannot name the warehouse"),
        ("FROM warehouse.sols", "Did you mean sold"),
        ("FROM warehouse.nowhere.sold", "has no schema"),
        (MINE.format("sold") + " AS sold", "is a table or view of yours"),
    ],
)
def test_what_is_refused(remote, native, lines, statement, message):
    with pytest.raises(dmql.Error, match=message):
        remote.execute(statement)
    assert run(native, "SELECT count(*), sum(basket) FROM sold") == [(5, 11)]


def test_explaining_a_write_writes_nothing(remote, lines):
    assert len(remote.execute("EXPLAIN CREATE TABLE warehouse.planned AS SELECT 1")) == 1
    assert "planned" not in remote.execute("SHOW TABLES")["name"].to_pylist()


def test_a_pivot_is_written_with_the_columns_that_its_rows_give(remote, lines):
    pivot = "PIVOT (FROM sold) ON item USING count(*) GROUP BY basket"
    remote.execute(f"CREATE OR REPLACE TABLE pivoted AS {pivot}")
    written, direct = (
        remote.execute(f"FROM {own} ORDER BY 1") for own in ("pivoted", f"({pivot})")
    )
    assert written.num_columns > 2
    assert written.to_pylist() == direct.to_pylist()


def test_a_read_only_connection_writes_nothing(address, lines):
    with dmql.connect(address, read_only=True) as con:
        assert len(con.execute(MINE.format("sold") + " AS kept")) == 2
        with pytest.raises(dmql.Error, match="read-only"):
            con.execute("INSERT INTO sold VALUES (1, 'a')")


def test_rows_beyond_the_memory_limit_wait_in_a_file(address, monkeypatch, tmp_path):
    monkeypatch.setattr("dmql.engines.warehouses.federation._SHARE_OF_MEMORY", 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with dmql.connect(address) as con:
        con.execute("CREATE OR REPLACE TABLE many AS SELECT range AS n FROM range(50001)")
        assert values(con.execute("SELECT median(n) FROM many")) == [(25000,)]
    assert not list(tmp_path.iterdir())


TYPES = {
    "postgresql": {
        "1.50::numeric": "1.50",
        "123456789012345678901234567890.123::numeric": "123456789012345678901234567890.123",
        "'NaN'::numeric": "nan",
        "0.1::real": "0.1",
        "'ab'::char(4)": "ab",
        "'infinity'::date": "infinity",
        "'1 mon 02:00'::interval": "1 month 02:00:00",
        "'-1 year 2 days'::interval": "-1 year 2 days",
        "1234.5::money": "1234.50",
        "'12:30'::time": "12:30:00",
        "ARRAY['a,b', NULL]": "['a,b', NULL]",
        "ARRAY[1.5, 2]::numeric(3, 1)[]": "[1.5, 2.0]",
        "'{\"a\": 1}'::jsonb": '{"a": 1}',
        "'\\x00ff'::bytea": "\\x00\\xFF",
        "'00000000-0000-0000-0000-00000000000a'::uuid": "00000000-0000-0000-0000-00000000000a",
        "'10.0.0.0/8'::cidr": "10.0.0.0/8",
    },
    "mariadb": {
        "CAST(18446744073709551615 AS UNSIGNED)": "18446744073709551615",
        "CAST(1234567.5 AS FLOAT)": "1234567.5",
        "CONVERT('é' USING latin1)": "é",
        "CAST('-30:00:00' AS TIME)": "-30:00:00",
        "CAST('0000-00-00' AS DATE)": None,
        "CAST('2024-01-00' AS DATE)": None,
        "CAST('2024-01-02 03:04:05.678' AS DATETIME(3))": "2024-01-02 03:04:05.678",
        "x'00ff'": "\\x00\\xFF",
    },
}


@SERVERS
@pytest.mark.parametrize("is_borrowed", [False, True])
def test_types(system, address, native, is_borrowed):
    columns = ", ".join(f"{sql} AS c{number}" for number, sql in enumerate(TYPES[system]))
    run(native, "DROP TABLE IF EXISTS typed", f"CREATE TABLE typed AS SELECT {columns}")
    with dmql.connect(native if is_borrowed else address) as con:
        for query in ("typed", "(SELECT DISTINCT * FROM typed)"):
            found = con.execute(f"SELECT COLUMNS(*)::VARCHAR FROM {query}")
            assert values(found) == [tuple(TYPES[system].values())]


def test_the_converters_of_a_sqlite_connection_are_not_used(monkeypatch):
    monkeypatch.setitem(sqlite3.converters, "BOOLEAN", bool)  # Which takes b"0" for true.
    own = sqlite3.connect(":memory:", detect_types=sqlite3.PARSE_DECLTYPES)
    with closing(own), dmql.connect(own) as con:
        own.executescript("CREATE TABLE t (flag BOOLEAN); INSERT INTO t VALUES (0)")
        assert values(con.execute("FROM t")) == [(False,)]


def test_the_values_of_sqlite_decide_a_type(tmp_path):
    with closing(sqlite3.connect(":memory:")) as own, dmql.connect(own) as con:
        own.execute("CREATE TABLE t (a INTEGER, b, c DATE, d DATETIME, e TEXT COLLATE NOCASE)")
        own.execute("INSERT INTO t VALUES (1, NULL, '2024-01-02', '2024-01-02T03:04', 'a')")
        own.execute("INSERT INTO t VALUES ('', 2.5, NULL, '2024-01-02 03:04:00', 'A')")
        types = con.execute("DESCRIBE t")["column_type"].to_pylist()
        assert types == ["VARCHAR", "DOUBLE", "DATE", "TIMESTAMP", "VARCHAR"]
        assert values(con.execute("SELECT count(DISTINCT d), count(DISTINCT e) FROM t")) == [(1, 2)]


@pytest.mark.parametrize("system", ["mariadb"], indirect=True)
def test_what_mysql_would_merge_or_refuse(remote, native):
    run(native, "CREATE TABLE fixed (x DOUBLE(6, 2))", "INSERT INTO fixed VALUES (1.25)")
    assert values(remote.execute("SELECT x * 0.125 FROM fixed")) == [(0.15625,)]
    remote.execute(
        "CREATE OR REPLACE TABLE long AS SELECT repeat('x', 2000) || range AS t FROM range(3)"
    )
    assert len(remote.execute("SELECT t, count(*) FROM long GROUP BY t")) == 3
    assert values(remote.execute("SELECT count(DISTINCT t) FROM long")) == [(3,)]
    remote.execute("CREATE OR REPLACE TABLE edges AS SELECT 'inf'::DOUBLE AS x")
    assert remote.notices == ["MySQL has no infinity, so x holds the largest number."]


@pytest.mark.parametrize("system", ["postgresql"], indirect=True)
def test_a_year_before_the_first(remote, native):
    run(
        native, "DROP TABLE IF EXISTS ides", "CREATE TABLE ides AS SELECT DATE '0044-03-15 BC' AS d"
    )
    expected = remote.execute("SELECT year(DATE '0044-03-15 (BC)')")
    assert values(remote.execute("SELECT year(d) FROM ides")) == values(expected)
