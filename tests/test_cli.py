"""The command as users run it: in this process, as a child process, and on a terminal."""

import io
import json
import os
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pytest

from dmql.shell.cli import main

COMMAND = [sys.executable, "-m", "dmql"]
ENDLESS = "SELECT sum(a.range * b.range) FROM range(10000000) a, range(10000000) b"
ORDERS = "basket,item\n1,a\n1,b\n2,a\n2,b\n3,b\n4,c\n"
RULES = "MINE ASSOCIATIONS RELATED TO item FROM orders GROUP BY basket WITH count THRESHOLD 2"
PATIENCE = 60  # seconds until a hang counts as a failure

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals, pipes and a pty")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("orders.csv").write_text(ORDERS)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = main(arguments)
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


def folder():
    return sorted(path.name for path in Path().iterdir())


def test_version(run):
    assert run("--version").out == f"dmql {version('dmql')}\n"


def test_only_results_are_printed(run):
    done = run("-c", "CREATE TABLE t AS SELECT 1 AS a; FROM t; INSERT INTO t VALUES (2); FROM t")
    assert (done.status, done.err) == (0, "")
    assert done.out == "a\n─\n1\n(1 row)\n\na\n─\n1\n2\n(2 rows)\n"


def test_rules_from_a_data_file_as_json(run):
    done = run("orders.csv", "-c", f"{RULES} ORDER BY confidence DESC", "--format", "json")
    rules = json.loads(done.out)
    assert [(r["antecedent"], r["consequent"], r["confidence"]) for r in rules] == [
        (["a"], ["b"], 1),
        (["b"], ["a"], 2 / 3),
    ]
    assert rules[0]["conviction"] == "Infinity"


def test_display_as_rules(run):
    assert "\na => b " in run("orders.csv", "-c", f"{RULES} DISPLAY AS rules").out


def test_explain_is_readable(run):
    for statement in (RULES, "SELECT * FROM orders"):
        plan = run("orders.csv", "-c", f"EXPLAIN {statement}").out
        assert "orders" in plan
        assert "\\n" not in plan


def test_notices_go_to_standard_error(run):
    done = run("orders.csv", "--format", "json", "-c", RULES.replace("2", "99"))
    assert done.out == "[]\n"
    assert done.err.startswith("Note: ")


def test_scripts_run_in_order_after_the_data_is_loaded_and_before_commands(run):
    Path("one.dmql").write_bytes("\ufeffSELECT '茶' AS a\r\nFROM orders LIMIT 1;\r\n".encode())
    Path("two.SQL").write_text("SELECT 2 AS a")
    done = run("one.dmql", "-c", "SELECT 3 AS a", "two.SQL", "orders.csv", "--format", "json")
    assert done.out == '[{"a":"茶"}]\n[{"a":2}]\n[{"a":3}]\n'


def test_piped_input(run):
    assert run("--format", "csv", stdin="\ufeffSELECT '茶' AS a".encode()).out == "a\n茶\n"


def test_the_first_error_ends_the_run(run):
    Path("s.dmql").write_text("SELECT 1 AS a;\nSELECT nothing;\nSELECT 3 AS a;")
    done = run("s.dmql", "--format", "csv")
    assert (done.status, done.out) == (1, "a\n1\n")
    assert done.err.startswith("Error: s.dmql: ")
    assert "nothing" in done.err


def test_errors_cannot_drive_the_terminal(run):
    done = run("-c", "SELECT error(chr(27) || '[2J')")
    assert r"\u001b[2J" in done.err
    assert "\x1b" not in done.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["odrers.csv"], "Did you mean orders.csv?"),
        (["orders.cvs"], "Did you mean orders.csv?"),
        (["orders"], "Did you mean orders.csv?"),
        (["new.duckdb", "missing.dmql"], "no file named missing.dmql"),
        (["new.duckdb", "--read-only"], "no file named new.duckdb"),
        (["SELECT 1"], "Statements go after -c"),
        (["."], "is a folder"),
        (["orders.csv", "./orders.csv"], "would both be the table orders"),
        (["orders.csv", "-o", "./orders.csv"], "would overwrite the input"),
        (["new.duckdb", "-o", "missing/out.csv"], "Cannot write missing/out.csv"),
        (["-o", "out.duckdb"], "does not write .duckdb"),
        (["-o", "."], "it is a folder"),
        (["--format", "xlsx"], "needs a file"),
    ],
)
def test_a_slip_is_explained_and_changes_no_file(run, arguments, message):
    done = run(*arguments, "-c", "SELECT 1")
    assert (done.status, done.out) == (1, "")
    assert message in done.err
    assert folder() == ["orders.csv"]
    assert Path("orders.csv").read_text() == ORDERS


def test_files_that_cannot_be_opened(run):
    Path("book.docx").write_bytes(b"PK\x03\x04")
    Path("old.sql").write_bytes("SELECT 'é'".encode("cp1252"))
    assert "book.docx is not a kind of file" in run("book.docx").err
    assert "old.sql is not UTF-8" in run("old.sql").err
    assert "-c is not UTF-8" in run("-c", "SELECT '\udce9'").err


def test_a_database_keeps_tables_but_not_data_files(run):
    done = run("shop.duckdb", "orders.csv", "-c", "CREATE TABLE kept AS FROM orders")
    assert "Created the database shop.duckdb" in done.err
    assert run("shop.duckdb", "--format", "csv", "-c", "SHOW TABLES").out == "name\nkept\n"
    assert run("shop.duckdb", "--read-only", "-c", "DROP TABLE kept").status == 1
    both = run("other.db", "shop.duckdb", "--format", "csv", "-c", "FROM shop.kept")
    assert both.out == ORDERS


def test_a_data_file_hides_a_stored_table_without_replacing_it(run):
    run("shop.duckdb", "-c", "CREATE TABLE orders AS SELECT 7 AS mine")
    done = run("shop.duckdb", "orders.csv", "--read-only", "--format", "csv", "-c", "FROM orders")
    assert done.out == ORDERS
    assert "not the database's own table" in done.err
    assert run("shop.duckdb", "--format", "csv", "-c", "FROM orders").out == "mine\n7\n"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["out.CSV"], "a\n1\n"),
        (["out.json"], '[{"a":1}]\n'),
        (["out.md"], "|   a |\n| --: |\n|   1 |\n"),
        (["out.txt"], "a\n─\n1\n(1 row)\n"),
        (["out.json", "--format", "csv"], "a\n1\n"),
    ],
)
def test_output_file(run, arguments, expected):
    assert run("-c", "SELECT 1 AS a", "-o", *arguments).out == ""
    assert Path(arguments[0]).read_text(encoding="utf-8") == expected


@pytest.mark.parametrize("statements", ["SELECT 1; SELECT nothing", "CREATE TABLE t (a INT)"])
def test_output_file_survives_a_run_that_fails_or_has_no_result(run, statements):
    Path("out.csv").write_text("earlier")
    assert run("-c", statements, "-o", "out.csv").err
    assert Path("out.csv").read_text() == "earlier"
    assert folder() == ["orders.csv", "out.csv"]


@posix_only
def test_output_file_keeps_its_permissions_and_links(run):
    Path("private.csv").touch(mode=0o600)
    Path("link.csv").symlink_to("private.csv")
    run("-c", "SELECT 1 AS a", "-o", "link.csv")
    assert Path("private.csv").read_text() == "a\n1\n"
    assert Path("private.csv").stat().st_mode & 0o777 == 0o600


def test_a_pipe_gets_every_row(run):
    lines = run("-c", "FROM range(500)").out.splitlines()
    assert list(map(int, lines[2:-1])) == list(range(500))


def test_demo_alone_gives_the_tour(run):
    done = run("--demo")
    assert done.status == 0
    assert done.out.startswith("-- ")
    assert "DRILL THROUGH" in done.out
    assert " => " in done.out


def test_demo_with_statements_gives_no_tour(run):
    count = "SELECT count(*) AS n FROM stores"
    assert run("--demo", "--format", "csv", "-c", count).out == "n\n8\n"
    assert run("--demo", "--format", "csv", stdin=count.encode()).out == "n\n8\n"


def test_demo_leaves_stored_tables_alone(run):
    run("shop.duckdb", "-c", "CREATE TABLE sales AS SELECT 7 AS mine")
    assert run("shop.duckdb", "--demo").status == 1
    with duckdb.connect("shop.duckdb") as con:
        assert con.sql("FROM sales").fetchall() == [(7,)]


@pytest.mark.parametrize("form", ["table", "csv", "json", "markdown"])
def test_plain_sql_loads_no_heavy_library(form):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "--format", form, "-c", "SELECT 1"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "duckdb" in modules
    assert not modules & {"numba", "pandas", "polars"}


def start(statements):
    command = [*COMMAND, "--format", "csv", "-c", statements]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_no_progress_bar_can_mix_with_the_results():
    with start("SELECT current_setting('enable_progress_bar') AS drawn") as child:
        assert child.stdout.read() == "drawn\nfalse\n"


@posix_only
def test_a_closed_pipe_ends_the_run_quietly():
    with start("FROM range(1000000)") as child:
        child.stdout.readline()
        child.stdout.close()
        assert (child.wait(PATIENCE), child.stderr.read()) == (141, "")


@posix_only
def test_ctrl_c_while_the_libraries_load_shows_no_traceback(tmp_path):
    (tmp_path / "duckdb.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)")
    script = (
        f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import dmql.__main__ as m; m.command()"
    )
    child = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (child.returncode, child.stderr) == (130, b"")


@posix_only
def test_ctrl_c_ends_the_run():
    with start(f"SELECT 1; {ENDLESS}") as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert (child.wait(PATIENCE), child.stderr.read()) == (130, "Interrupted.\n")
        finally:
            child.kill()
