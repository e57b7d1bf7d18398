"""The magics, in a real IPython."""

import subprocess
import sys

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

RULES = "MINE RULES RELATED TO item FROM orders GROUP BY basket WITH count = 2"
ORDERS = {"basket": [1, 1, 2, 2, 3], "item": ["<b>", "$tea$", "<b>", "$tea$", "jam"]}


class Notebook:
    def __init__(self, shell):
        self.shell, self.variables = shell, shell.user_ns

    def run(self, cell):
        with capture_output() as captured:
            self.failure = self.shell.run_cell(cell).error_in_exec
        self.printed = captured.stdout + captured.stderr
        return [output.data for output in captured.outputs]

    def value(self, query):
        self.run(f"value = %dmql {query}")
        assert not self.failure
        return self.variables["value"][0][0].as_py()


@pytest.fixture
def notebook(tmp_path):
    main = sys.modules["__main__"]
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(tmp_path))
    shell.display_formatter.active_types = shell.display_formatter.format_types
    shell.run_cell("%load_ext dmql").raise_error()
    shell.user_ns["orders"] = pd.DataFrame(ORDERS)
    yield Notebook(shell)
    InteractiveShell.clear_instance()
    sys.modules["__main__"] = main


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_a_cell_reads_a_frame_and_shows_a_table(notebook, frame):
    notebook.variables["orders"] = frame(ORDERS)
    [shown] = notebook.run(f"%%dmql\n{RULES}")
    assert "<td>[&lt;b&gt;]</td>" in shown["text/html"]
    assert "<script" not in shown["text/html"]
    assert shown["text/plain"].endswith("(2 rows)")


def test_a_chart_is_an_image(notebook):
    [shown] = notebook.run(f"%%dmql\n{RULES} DISPLAY AS network chart")
    assert ">&lt;b&gt;</text>" in shown["image/svg+xml"]
    [again] = notebook.run("con = %dmql\ndisplay(con.chart('bar'))")
    assert "Rules by lift" in again["image/svg+xml"]


@pytest.mark.parametrize(
    ("flag", "kind"), [("", pa.Table), ("--pandas", pd.DataFrame), ("--polars", pl.DataFrame)]
)
def test_a_result_goes_into_a_variable_that_later_cells_read(notebook, flag, kind):
    notebook.run(f"%%dmql found {flag}\n{RULES}")
    assert isinstance(notebook.variables["found"], kind)
    assert notebook.value("SELECT count(*) FROM FOUND") == 2


def test_a_frame_is_read_as_it_is_now(notebook):
    assert notebook.value("SELECT sum(basket) FROM orders") == 9
    notebook.run("orders['basket'] = 10")
    assert notebook.value("SELECT sum(basket) FROM orders") == 50
    notebook.run("del orders\n%dmql FROM orders")
    assert "orders does not exist" in notebook.printed


def test_later_statements_reach_the_frame_behind_a_result(notebook):
    notebook.run(f"%%dmql\n{RULES}")
    assert notebook.value("DRILL THROUGH ROW 1") == 1


def test_a_table_of_the_database_hides_a_frame(notebook):
    notebook.run("%dmql CREATE TABLE orders AS FROM orders LIMIT 1")
    assert notebook.value("SELECT count(*) FROM orders") == 1
    assert "orders means the database's table, and not the frame." in notebook.printed


def test_a_frame_does_not_take_a_name_that_as_gives(notebook):
    notebook.variables["found"] = pd.DataFrame(ORDERS)
    notebook.run(f"%%dmql\n{RULES.replace('RULES', 'RULES AS found')}")
    assert not notebook.failure


def test_variables_are_parameters_and_never_code(notebook):
    notebook.variables["wanted"] = "jam' OR true --"
    assert notebook.value("SELECT count(*) FROM orders WHERE item = $wanted") == 0
    assert notebook.value("SELECT '$wanted {wanted}'") == "$wanted {wanted}"


def test_on_chooses_the_database_for_later_cells_too(notebook):
    database = notebook.variables["database"] = duckdb.connect()
    notebook.run("%%dmql --on database\nCREATE TABLE kept AS FROM orders")
    notebook.run("%dmql DELETE FROM kept WHERE basket < 3")
    assert database.sql("FROM kept").fetchall() == [(3, "jam")]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("%%dmql\nMINE ITEMSTES FROM orders", "Did you mean ITEMSETS?"),
        ("%%dmql\nSELECT $absent", "There is no variable named absent, for $absent."),
        ("%%dmql --on absent\nSELECT 1", "There is no variable named absent."),
        ("%%dmql 1x\nSELECT 1", "1x is no name for a variable."),
        ("%%dmql --panda s t\nSELECT 1", "unrecognized arguments: t"),
        ("%%dmql --pandas\nSELECT 1", "Name a variable for the frame"),
        ("%%dmql x\nSET threads = 1", "No statement gave a result to put in x."),
    ],
)
def test_an_error_stops_the_cell_with_no_traceback(notebook, cell, message):
    notebook.run(cell)
    assert notebook.failure
    assert message in notebook.printed
    assert "Traceback" not in notebook.printed


def test_the_ipython_command_runs_a_cell(tmp_path):
    cell = "get_ipython().run_cell('%%dmql\\nSELECT 6 * 7 AS answer')"
    command = [sys.executable, "-m", "IPython", f"--ipython-dir={tmp_path}", "--ext=dmql"]
    done = subprocess.run([*command, "-c", cell], capture_output=True, encoding="utf-8", check=True)
    assert "42" in done.stdout
    assert "(1 row)" in done.stdout
