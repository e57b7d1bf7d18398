"""What every statement must come to, whatever its text and its data."""

import re
import threading
import warnings
from contextlib import contextmanager, suppress

from hypothesis import settings

import dmql
import dmql.demo
from dmql.display import render

IS_THOROUGH = settings.default.max_examples > 1000
PATIENCE = 30  # seconds, with room for compiling
_FAULT_IN_DUCKDB = re.compile("Stack Trace:|assertion failure|has been invalidated")
CLAUSE = r"(?:RELATED|ANALYZE|FROM|FOR|MATCHING|USING|WITH|\w+ BY)\b"


def small_demo(keys=300, threads=None):
    """The demo with few rows, also kept in the schema `whole` for tests that spoil it."""
    con = dmql.connect(memory_limit="2GB", threads=threads)
    dmql.demo.load(con)
    con.execute("CREATE SCHEMA whole")
    for table in con.execute("SHOW TABLES")["name"].to_pylist():
        rows = con.execute(f"FROM {table}").num_rows
        kept = f"QUALIFY dense_rank() OVER (ORDER BY hash(#1)) <= {keys}" * (rows > 1000)
        con.execute(
            f"CREATE TABLE whole.{table} AS FROM {table} {kept} "
            f"ORDER BY ALL; CREATE OR REPLACE TABLE {table} AS FROM whole.{table}"
        )
    return con


def columns_of(con):
    """Each table's columns, with their types."""
    found = {}
    for row in con.execute("FROM duckdb_columns() WHERE schema_name = 'whole'").to_pylist():
        found.setdefault(row["table_name"], {})[row["column_name"]] = row["data_type"]
    return found


def named_in(example, things):
    return {name: own for name, own in things.items() if re.search(rf"\b{name}\b", example)}


def outcome(con, script, patience=PATIENCE):
    """The last result, printed once, or the `dmql.Error`. It leaves the database as it was."""
    timer = threading.Timer(patience, con.interrupt)
    con.execute("BEGIN")
    timer.start()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            results = [result for result in con.results(script) if result.has_rows]
        for result in results:
            "".join(render(result.table[:200], "table", display=result.display))
        return results[-1].table if results else None
    except dmql.Error as error:
        assert not _FAULT_IN_DUCKDB.search(error.message), error
        return error
    finally:
        timer.cancel()
        timer.join()
        with suppress(dmql.Error):
            con.execute("ROLLBACK")


@contextmanager
def noting(circumstance):
    try:
        yield
    except Exception as failure:
        failure.add_note(circumstance)
        raise


def stored_as(name, example):
    head = re.search(rf"MINE (?:(?!{CLAUSE})[A-Z]+\s+)+", example)
    return f"{example[: head.end()]}AS {name} {example[head.end() :]}"


def first_table(example):
    return re.search(r"(?:FROM|CUBE) (\w+)", example)[1]


def source_of(example):
    return re.search(r"FROM (\w+(?:\s+JOIN \w+ USING \(\w+\))*)", example)[1]
