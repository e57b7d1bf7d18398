"""Databases that earlier releases stored still open, and all in them gives what it gave."""

import gzip
import json
from pathlib import Path

import pytest

import dmql

DATABASES = sorted(Path(__file__).parent.glob("*.duckdb.gz"))


def opened(database):
    Path("archive.sqlite").touch()
    Path("made.duckdb").write_bytes(gzip.decompress(database.read_bytes()))
    return dmql.connect("made.duckdb")


def rounded(text):
    return json.loads(text, parse_float=lambda number: pytest.approx(float(number), abs=1e-9))


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize("database", DATABASES, ids=lambda database: database.name)
def test_what_was_stored_gives_the_same_rows(database):
    with opened(database) as con:
        uses = con.execute("FROM uses").to_pylist()
        assert len(uses) > 50
        for statement, rows in map(dict.values, uses):
            con.execute("BEGIN")
            table = con.execute(statement.removesuffix(" LIMIT 20"))
            con.execute("ROLLBACK")
            # A later release may mine or spell a model better, but must still be able to.
            if statement.startswith(("REFRESH", "EXPORT")):
                continue
            found = json.loads(json.dumps(table.to_pylist(), default=str).replace("NaN", "null"))
            expected = rounded(rows.replace("NaN", "null"))
            assert len(found[:20]) == len(expected), statement
            if statement.startswith(("DRILL", "APPLY")):  # A source's rows come in any order.
                assert all(row in found for row in expected), statement
            else:
                assert found[:20] == expected, statement
