"""Parquet, xlsx and raw CSV, read back by other libraries."""

import datetime
import zipfile
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest

import dmql
from dmql.shell.cli import main

pytestmark = pytest.mark.usefixtures("in_empty_folder")

RULES = """MINE ASSOCIATIONS RELATED TO item GROUP BY basket WITH count 2
FROM (VALUES (1, 'é'), (1, 'b, c'), (2, 'é'), (2, 'b, c'), (3, 'é')) t(basket, item)"""


def sheets(statements):
    assert main(["-c", statements, "-o", "out.xlsx"]) == 0
    return [list(sheet.iter_rows()) for sheet in openpyxl.load_workbook("out.xlsx")]


def test_parquet_keeps_values_and_metadata():
    assert main(["-c", RULES, "-o", "it's.parquet"]) == 0
    written = pyarrow.parquet.ParquetFile("it's.parquet")
    assert written.read().to_pylist() == dmql.query(RULES).to_pylist()
    assert written.metadata.metadata[b"dmql.statement"].decode() == RULES
    assert [path.name for path in Path().iterdir()] == ["it's.parquet"]


def test_parquet_holds_the_last_result_and_says_so(capsys):
    assert main(["-c", "SELECT 1; SELECT 2 AS a, 3 AS a", "-o", "out.parquet"]) == 0
    assert pyarrow.parquet.read_table("out.parquet").to_pylist() == [{"a": 2, "a_1": 3}]
    assert "only the last of 2 results" in capsys.readouterr().err


@pytest.mark.parametrize("form", ["parquet", "xlsx"])
def test_every_type_can_be_written(form):
    rows = "SELECT COLUMNS(lambda name: name !~ 'empty.*|hugeint') FROM test_all_types()"
    assert main(["-c", rows, "-o", f"out.{form}"]) == 0
    if form == "xlsx":
        assert openpyxl.load_workbook("out.xlsx").active.max_row == 3  # The last row is all NULL.
    else:
        assert pyarrow.parquet.ParquetFile("out.parquet").metadata.num_rows == 3


def test_a_workbook_has_a_sheet_for_each_result():
    first, rules = sheets(f"SELECT 1 AS a WHERE false; {RULES} ORDER BY confidence DESC")
    assert [[cell.value for cell in row] for row in first] == [["a"]]
    assert [cell.value for cell in rules[1][:3]] == ["'b, c'", "é", 2]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("true", True),
        ("NULL", None),
        ("0.1::FLOAT", 0.1),
        ("12.50::DECIMAL(30, 20)", 12.5),
        ("999999999999999", 999_999_999_999_999),
        ("1234567890123456789", "1234567890123456789"),
        ("0.1234567890123456789", "0.1234567890123456789"),
        ("'inf'::DOUBLE", "inf"),
        ("'007'", "007"),
        ("DATE '2024-02-29'", datetime.datetime(2024, 2, 29)),
        ("DATE '1850-01-01'", "1850-01-01"),
        ("DATE 'infinity'", "infinity"),
        ("TIMESTAMP '2024-02-29 10:30:01'", datetime.datetime(2024, 2, 29, 10, 30, 1)),
        ("TIMESTAMP '2024-02-29 10:30:01.000001'", "2024-02-29 10:30:01.000001"),
        ("TIME '10:30'", datetime.time(10, 30)),
        ("[['a'], ['b', 'c']]", "[a], [b, c]"),
    ],
)
def test_a_cell_is_text_where_a_spreadsheet_would_change_the_value(sql, expected):
    [[_, (cell, _)]] = sheets(f"SELECT {sql}, 1")
    assert cell.value == expected


@pytest.mark.parametrize("text", ["=1+1", "{=A1}", "@SUM(A1)", "https://a.example", "<r>a&</r>"])
def test_text_stays_text_in_a_workbook(text):
    [rows] = sheets(f"""SELECT '{text}' AS "{text}" """)
    assert [(cell.value, cell.data_type) for (cell,) in rows] == [(text, "s")] * 2
    with zipfile.ZipFile("out.xlsx") as book:
        assert b"</f>" not in book.read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize(
    ("sql", "limit"), [("FROM range(1048576)", "rows"), ("SELECT repeat('x', 32768)", "characters")]
)
def test_what_a_workbook_cannot_hold_is_refused(sql, limit, capsys):
    Path("out.xlsx").write_text("earlier")
    assert main(["-c", sql, "-o", "out.xlsx"]) == 1
    assert limit in capsys.readouterr().err
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


def test_raw_csv_leaves_formulas_alone(capsys):
    main(["-c", """SELECT '=1,2' AS "+a" """, "--format", "csv", "--raw"])
    assert capsys.readouterr() == ('+a\n"=1,2"\n', "")
