import datetime
import gzip

import duckdb
import pytest

from dmql.engines.duckdb_engine import Engine
from dmql.engines.files import is_data_file, scan_sql
from dmql.errors import Error

CLEAN = {"basket": [1, 1, 2], "item": ["tea", "a,b", "茶"]}


@pytest.fixture
def notices():
    return []


@pytest.fixture
def read(tmp_path, notices):
    fetch = Engine(duckdb.connect()).rows

    def read(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return duckdb.sql(scan_sql(str(path), fetch, notices)).to_arrow_table().to_pydict()

    return read


def test_data_files_are_known_by_their_extension():
    assert all(map(is_data_file, ["a.csv", "A.TSV", "a.b.txt", "a.parquet", "a.ndjson.GZ"]))
    assert not any(map(is_data_file, ["a.duckdb", "a.gz", "csv", "a.csv.bak", "a.dmql"]))


@pytest.mark.parametrize(
    "text",
    [
        'basket,item\n1,tea\n1,"a,b"\n2,茶\n',
        '\ufeff"basket","item"\r\n"1","tea"\r\n"1","a,b"\r\n"2","茶"',
        "basket;item\n1;tea\n1;a,b\n2;茶\n",
        "basket\titem\n1\ttea\n1\ta,b\n2\t茶\n",
        "basket|item\n1|tea\n1|a,b\n2|茶\n",
        '\n,\nbasket,item\n1,tea\n\n1,"a,b"\n,\n2,茶\n\n',
        '\r\n,\r\nbasket,item\r\n1,tea\r\n1,"a,b"\r\n2,茶\r\n',
        'basket,item,,\n1,tea,,\n1,"a,b",,\n2,茶,,\n',
        ' basket , item\n 1 , tea \n1,"a,b"\n2,茶\n',
    ],
)
def test_ways_to_save_one_table(read, text):
    assert read(text) == CLEAN


@pytest.mark.parametrize("name", ["it's.csv", "UPPER.CSV", "basket=9/data.csv"])
def test_the_name_does_not_change_the_data(read, name):
    assert read('basket,item\n1,tea\n1,"a,b"\n2,茶\n', name) == CLEAN


def test_a_name_with_brackets_is_not_a_pattern(read):
    read("n\n1\n", "sales1.csv")
    assert read("n\n2\n", "sales[1].csv") == {"n": [2]}


def test_other_formats(read, tmp_path):
    lines = '{"basket":1,"item":"tea"}\n{"basket":1,"item":"a,b"}\n{"basket":2,"item":"茶"}'
    assert read(lines, "data.jsonl") == CLEAN
    assert read(f"[{','.join(lines.splitlines())}]", "data.json") == CLEAN
    assert read(gzip.compress(lines.encode()), "data.ndjson.GZ") == CLEAN
    assert read(gzip.compress(b"n\n1\n"), "data.csv.gz") == {"n": [1]}
    assert read("a b\n1 2\n", "data.txt") == {"a": [1], "b": [2]}
    duckdb.sql(f"COPY (SELECT 1 AS n) TO '{tmp_path}/made.parquet'")
    assert read((tmp_path / "made.parquet").read_bytes(), "data.parquet") == {"n": [1]}


@pytest.mark.parametrize(
    "values",
    [
        ["00123", "45"],
        ["+4930", "45"],
        ["1E5", "2E3"],
        ["0x1F", "1_000"],
        ["yes", "no"],
        ["F", "F"],
        ["25/04/24", "01/02/24"],
        ["2024-02-30", "2024-02-01"],
        ["1,50", "2,25"],
        ["1.234", "15"],
        ["12345678901234567890", "1"],
        ["9007199254740993", "1.5"],
        ["1.5e999", "1.5"],
        ["#1", "# two"],
        ["NA", "null"],
        ["2024-01-02 10:00:00+02:00", "2024-01-02 10:00:00"],
    ],
)
def test_values_that_a_type_would_change_stay_text(read, values):
    assert read("x;y\n" + "".join(f"{value};a\n" for value in values))["x"] == values


def test_plain_values_get_their_types(read):
    table = read(
        "n,x,flag,day,time,zoned\n"
        "-3,1.234,TRUE,2024-01-02,2024-01-02T10:30,2024-01-02T10:30:00+02:00\n"
        ",1e-05,false,,2024-01-03,2024-01-02T10:30:00Z\n"
    )
    assert table == {
        "n": [-3, None],
        "x": [1.234, 0.00001],
        "flag": [True, False],
        "day": [datetime.date(2024, 1, 2), None],
        "time": [datetime.datetime(2024, 1, 2, 10, 30), datetime.datetime(2024, 1, 3)],
        "zoned": [datetime.datetime(2024, 1, 2, h, 30, tzinfo=datetime.UTC) for h in (8, 10)],
    }


@pytest.mark.parametrize(("last", "expected"), [("1.6", 1.6), ("00123", "00123")])
def test_a_late_surprise_decides_the_type(read, last, expected):
    assert read("x\n" + "7\n" * 30_000 + last)["x"][-1] == expected


def test_what_was_assumed_is_reported(read, notices):
    assert read("5.1,a\n4.9,b\n") == {"column0": [5.1, 4.9], "column1": ["a", "b"]}
    assert "has no header" in " ".join(notices)
    read("x\n" + "7\n" * 9 + "n/a\n")
    assert "column x is read as text, because 'n/a' is not a plain number" in " ".join(notices)
    read("x\n a\n")
    assert "spaces around values were removed" in " ".join(notices)


def test_two_spellings_of_an_accent_are_one_value(read, notices):
    assert read("x\ncafe\u0301\n") == {"x": ["cafe\u0301"]}
    assert not notices
    assert read("x\ncafe\u0301\ncaf\u00e9\n") == {"x": ["caf\u00e9"] * 2}
    assert "column x spells accents in two ways" in " ".join(notices)


def test_json_dates_are_not_guessed(read):
    table = read('[{"day": "01-02-2024", "time": "01-02-24 10:00:00"}]', "data.json")
    assert table == {"day": ["01-02-2024"], "time": ["01-02-24 10:00:00"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\nc,d,e\nf\n", "Line 2 of .* first row: 3, not 2"),
        ("a,b\n1,2\n3,4\nTotal\n", "Line 4 of .* first row: 1, not 2"),
        ("Sales,,\na,b,c\n1,2,3\n", "Line 1 of .* only one of its columns: Sales"),
        ("Sales\na;b\n1;2\n", "Line 2 of .* first row: 2, not 1"),
        ("sep=;\na;b\n1;2\n", "only one of its columns: sep="),
        ('a,b\n1,"open\n2,x\n', "Line 2 of .* double quote"),
        ("a,b\r\n1,2\n3,4\r\n", "line endings"),
        ("a\ncafé\n".encode("cp1252"), "not UTF-8"),
        (("a\n" + "tea\n" * 5000 + "café\n").encode("cp1252"), "Line 5002 of .* not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16-le"), "not UTF-8"),
        ("", "is empty"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_be_read_whole_is_an_error(read, content, message):
    with pytest.raises(Error, match=message):
        read(content)


def test_a_missing_file_suggests_its_neighbor(tmp_path, con):
    (tmp_path / "orders.csv").touch()
    with pytest.raises(Error, match=r"Did you mean .*orders\.csv"):
        con.register("orders", tmp_path / "odrers.csv")
