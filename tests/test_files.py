"""Tables from files: every way of saving one table gives that table."""

import csv
import gzip
import io
import sqlite3
import tempfile
from contextlib import closing
from datetime import UTC, date, datetime, time
from pathlib import Path

import duckdb
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import dmql
from dmql.engines.files.names import is_data_file
from dmql.errors import Error

pytestmark = pytest.mark.usefixtures("in_empty_folder")

TEXT = 'basket,item\n1,tea\n1,"a,b"\n2,café\n'
CLEAN = {"basket": [1, 1, 2], "item": ["tea", "a,b", "café"]}
SALES = "day,item,qty,price\n2024-04-25,tea,1200,1.5\n2024-05-01,jam,3,1234.25\n"
SOLD = {
    "day": [date(2024, 4, 25), date(2024, 5, 1)],
    "item": ["tea", "jam"],
    "qty": [1200, 3],
    "price": [1.5, 1234.25],
}


class Reader:
    def __init__(self, con, kind=""):
        self._con, self._kind, self.said = con, kind, ""

    def __call__(self, content, options="", name="data.csv"):
        path = Path(name)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        more = options and f", {options}"
        self._con.execute(f"IMPORT {self._kind} ? AS t WITH replace = true{more}", [path])
        self.said = " ".join(self._con.notices)
        return self._con.execute("FROM t").to_pydict()


@pytest.fixture
def read(con):
    return Reader(con)


def short(value):
    return ascii(value)[:30]


def test_data_files_are_known_by_their_extension():
    assert all(map(is_data_file, ["a.csv", "A.TSV", "a.b.txt", "a.xlsx", "a.ndjson.GZ", "a.arff"]))
    assert not any(map(is_data_file, ["a.duckdb", "a.gz", "csv", "a.csv.bak", "a.dmql"]))


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        '\ufeff"basket","item"\r\n"1","tea"\r\n"1","a,b"\r\n"2","café"',
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", "\r\n", 2),
        TEXT.replace("\n", "\r\r\n"),
        "basket;item\n1;tea\n1;a,b\n2;café\n",
        "basket\titem\n1\ttea\n1\ta,b\n2\tcafé\n",
        "basket|item\n1|tea\n1|a,b\n2|café\n",
        "sep=;\nbasket;item\n1;tea\n1;a,b\n2;café\n",
        '\n,\nbasket,item\n1,tea\n\n1,"a,b"\n,\n  \n2,café\n\n',
        '\r\n,\r\nbasket,item\r\n1,tea\r\n1,"a,b"\r\n2,café\r\n',
        'basket,item,,\n1,tea,,\n1,"a,b",,\n2,café,,\n',
        'basket,item,,\n1,tea\n1,"a,b",,\n2,café,\n',
        ',basket,,item\n,1,,tea\n,1,,"a,b"\n,2,,café\n',
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-le"),
        TEXT.encode("utf-16-be"),
    ],
    ids=short,
)
def test_ways_to_save_one_table_need_no_notice(read, content):
    assert read(content) == CLEAN
    assert not read.said


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        (' basket , item\n 1 , tea \n1,"a,b"\n2,café\n', "spaces around values were removed"),
        ('basket,  item\n1 ,  "tea"  \n1,  "a,b" \n2,  café\n', "spaces around values"),
        (TEXT.encode("cp1252"), "read as Windows-1252"),
        (f"Sales\n{TEXT}", "the row above the table was left out: 'Sales'"),
        (f"Sales,\n,\n{TEXT}", "'Sales'"),
        (f'"Sales,\nby day"\n{TEXT}', r"'Sales,\nby day'"),
        (f"# made by a, b, c\n# on Monday\n{TEXT}", "2 rows above the table were left out"),
        (f"{TEXT}Total\n", "the row below the table was left out: 'Total'"),
        (f"{TEXT},\nSource: the till,\n", "'Source: the till'"),
        (f"```csv\n{TEXT}```\n", "'```'"),
    ],
    ids=short,
)
def test_ways_to_save_one_table_that_get_a_notice(read, content, notice):
    assert read(content) == CLEAN
    assert notice in read.said


@pytest.mark.parametrize(
    "text",
    [
        "day;item;qty;price\n25.04.2024;tea;1.200;1,5\n01.05.2024;jam;3;1.234,25\n",
        "day;item;qty;price\n25/04/24;tea;1\u00a0200;1,5\n01/05/24;jam;3;1\u202f234,25\n",
        'day,item,qty,price\n4/25/2024,tea,"1,200",1.5\n5/1/2024,jam,3,"1,234.25"\n',
        "day;item;qty;price\n25-Apr-24;tea;1'200;1.5\n1-May-24;jam;3;1'234.25\n",
        'day,item,qty,price\n"April 25, 2024",tea,1200,1.5\n"May 1, 2024",jam,3,1234.25\n',
        SALES.replace("-", "/"),
        f"Report,,,\nExported,2024-06-01,,\nBy,Ann,,\n{SALES}",
        f"Exported,2024-06-01\nRows,2\n\n{SALES}\nPage,1\n",
        f"What,,How much,\n{SALES}",
        'day,item,qty,price\n2024-04-25,tea,1200, $1.50 \n2024-05-01,jam,3,"$1,234.25"\n',
        "day;item;qty;price\n25.04.24;tea;1200;1,50\u00a0€\n01.05.24;jam;3;1 234,25 €\n",
        f"2024-06-01,,,\n\n{SALES}",
        f"{SALES}Total,,1203,1235.75\n",
        f"{SALES}Total,,1203,\n,,,\nPrices in euros,,,\n",
    ],
    ids=short,
)
def test_ways_to_write_a_report(read, text):
    assert read(text) == SOLD


def test_a_footer_is_found_below_many_rows(read):
    rows = '1,"two\nlines"\n' * 20_000
    assert read(f"n,text\n{rows}") == read(f"n,text\n{rows}(20000 rows)\n")
    assert "'(20000 rows)'" in read.said
    assert read("text,n\n" + "b,2\n" * 300 + "Sum,600\n")["n"] == [2] * 300


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("firm,sales\nShell,5\nEni,4\nTotal,7\n", "Total"),
        ("firm,visits,sales\nShell,1,5\nEni,1,4\nTotal,2,7\n", "Total"),
        ("firm,land,sales\nShell,UK,5\nEni,IT,4\nTotal,FR,9\n", "Total"),
        ("firm,year\nShell,2024\nEni,\nTotal,2024\n", "Total"),
        ("firm,sales\nShell,5\nEni,4\n,9\n", None),
        ("name,age\nAnn,5\nEve,4\nBob Lee,\n", "Bob Lee"),
        ("name,age\nAnn,5\nEve,4\n,\nBob Lee,\n", "Bob Lee"),
        ("film,age\nAlien: Covenant,5\nUp,4\n\nTron: Legacy,\n", "Tron: Legacy"),
        ("name,age\nAnn,5\nEve,4\n,\nBob,\n", "Bob"),
        ("code,note\n1,x\n2,y\nA3,\n", "A3"),
        ("code,note\n1,x\n2,y\nno code,\n", "no code"),
        ("tag,n\nx,1\n#1,2\n# two,3\n", "# two"),
    ],
    ids=short,
)
def test_rows_that_only_look_like_footers_are_kept(read, text, last):
    first, *_ = read(text).values()
    assert (len(first), first[-1]) == (3, last)


@pytest.mark.parametrize("last", ["Total,EUR,$15.00,3", ",,$15.00,", "Sum,-,$15.00,n/a"])
def test_a_sum_of_many_rows_is_a_total_whatever_stands_beside_it(read, last):
    rows = "".join(f"shop {n},EUR,${n}.00,{n}\n" for n in range(1, 6))
    assert read(f"shop,unit,sales,staff\n{rows}{last}\n")["sales"] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("5.1,a\n4.9,b\n", ["column0", "column1"], 2),
        ("?,2\n4,3\n", ["column0", "column1"], 2),
        ("1,,\n2,3,4\n", ["column0", "column1", "column2"], 2),
        ("A1,5\n007,6\n", ["column0", "column1"], 2),
        ("a,x\nb,y\n" * 6 + "a,y\nb,x\n" * 3, ["column0", "column1"], 18),
        ("Ann,01067\nBob,50667\n", ["column0", "column1"], 2),
        ("tea,$1.50\njam,$2.00\n", ["column0", "column1"], 2),
        ("Ann,1950,2000\nBob,800,900\n", ["column0", "column1", "column2"], 2),
        ("1,2,3\n4,5,7\n", ["column0", "column1", "column2"], 2),
        ("Ann,a,x\n" + "Bob,b,x\nCy,a,y\n" * 5, ["column0", "column1", "column2"], 11),
        ("name,boss\n" + "Bob,boss\nCy,staff\n" * 5, ["name", "boss"], 10),
        ("zip5\n01067\n", ["zip5"], 1),
        ("land,2024,2023,2020\nFR,1,2,3\n", ["land", "2024", "2023", "2020"], 1),
        (",0,1\n0,7,8\n1,9,9\n", ["column0", "0", "1"], 2),
        ("shop,1,2,3\na,1.5,2.5,0.5\n", ["shop", "1", "2", "3"], 1),
        ("country,2023,2024\nFR,1,2\nDE,3,4\n", ["country", "2023", "2024"], 2),
        (",x,y\na,none,none\nb,1,2\n", ["column0", "x", "y"], 2),
        ("a,A,a\n1,2,3\n", ["a", "A_1", "a_2"], 1),
        ("c1,c0\n1,\n,x\n", ["c1", "c0"], 2),
        ('"a""; --",b\n', ['a"; --', "b"], 0),
    ],
    ids=short,
)
def test_headers(read, text, names, rows):
    table = read(text)
    assert (list(table), len(table[names[0]])) == (names, rows)
    assert ("has no header" in read.said) == (names[-1].startswith("column"))


@pytest.mark.parametrize(
    "name",
    [
        "it's.csv",
        "UPPER.CSV",
        "basket=9/d.csv",
        "*.csv",
        "d?ta.csv",
        "dat[a].csv",
        "~$a.csv",
        "a\\[b.csv",
    ],
)
def test_the_name_does_not_change_the_data(read, name):
    read("n\n1\n", name="data.csv")
    assert read(TEXT, name=name) == CLEAN


def test_other_formats(read):
    lines = '{"basket":1,"item":"tea"}\n{"basket":1,"item":"a,b"}\n{"basket":2,"item":"café"}'
    assert read(lines, name="data.jsonl") == CLEAN
    assert read(f"[{','.join(lines.splitlines())}]".encode("utf-16"), name="data.json") == CLEAN
    assert read(gzip.compress(lines.encode()), name="data.ndjson.GZ") == CLEAN
    assert read(gzip.compress(TEXT.encode("cp1252")), name="data.csv.gz") == CLEAN
    assert read(TEXT, "format = csv", name="export") == CLEAN
    duckdb.sql("COPY (SELECT 1 AS n) TO 'made.parquet'")
    assert read(Path("made.parquet").read_bytes(), name="data.parquet") == {"n": [1]}


def test_text_that_spaces_divide(read):
    assert read("a b\n1 2\n", name="data.txt") == {"a": [1], "b": [2]}
    assert read("  a  b \n  1 20 \n100  3 \n", name="data.dat") == {"a": [1, 100], "b": [20, 3]}
    assert read("a b c\n1  3\n", name="data.txt") == {"a": [1], "b": [None], "c": [3]}
    assert read("% a, b\n% 2 2 1\n1 2\n", name="data.txt") == {"column0": [1], "column1": [2]}
    assert read("name\nAnn Lee\n", name="data.txt") == {"name": ["Ann Lee"]}


def test_an_accent_can_come_late(read):
    assert (
        read(("a\n" + "tea\n" * 100_000 + "£5 – café\n").encode("cp1252"))["a"][-1] == "£5 – café"
    )


@pytest.mark.parametrize(
    "values",
    [
        ["00123", "45"],
        ["+4930", "45"],
        ["1E5", "2E3"],
        ["0x1F", "1_000"],
        ["yes", "no"],
        ["F", "F"],
        ["2024-02-30", "2024-02-01"],
        ["31/04/2024", "13/04/2024"],
        ["1.2.10", "2.3.11"],
        ["10.45.30", "10.46.00"],
        ["01.01.01", "01.02.01"],
        ["20-11-12", "40-02-03"],
        ["1001-2-3", "5040-1-13"],
        ["$5", "£6"],
        ["5%", "6"],
        ["2-", "1"],
        ["(030)", "(7)"],
        ["3:15", "4:05"],
        ["100 200", "300 400"],
        ["1,2,3", "1,2"],
        ["192.168.100.200", "172.217.168.142"],
        ["12345678901234567890", "1"],
        ["9007199254740993", "1.5"],
        ["1.5e999", "1.5"],
        ["#1", "# two"],
        ["NA", "null"],
        ["NA", "FR"],
        ["?", "!"],
        ["2024-01-02 10:00:00+02:00", "2024-01-02 10:00:00"],
    ],
    ids=short,
)
def test_values_that_a_type_would_change_stay_text(read, values):
    assert read("x;y\n" + "".join(f"{value};a\n" for value in values))["x"] == values


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["-3", ""], [-3, None]),
        (["−3", "4"], [-3, 4]),
        (["1.5", "1e-05", "1.7e308", "inf"], [1.5, 0.00001, 1.7e308, float("inf")]),
        (["2", "1e-05"], [2, 0.00001]),
        (["+1.5", "-2"], [1.5, -2]),
        (["1,50", "2"], [1.5, 2]),
        (["$1,200.50", "-$5", "$(7.50)", "($2)", "$-3", "$ -"], [1200.5, -5, -7.5, -2, -3, 0]),
        (["12%", "7.1 %", "-0.5%", "NA"], [0.12, 0.071, -0.005, None]),
        (["1.200,50-", "+1.000,25", "4"], [-1200.5, 1000.25, 4]),
        (["(7.50)", "3"], [-7.5, 3]),
        (["2024-01-02 10:30:00 +0200"], [datetime(2024, 1, 2, 8, 30, tzinfo=UTC)]),
        (["2024-01-02 10:30:00 UTC"], [datetime(2024, 1, 2, 10, 30, tzinfo=UTC)]),
        (["2024-01-02 10:30:00.5000000"], [datetime(2024, 1, 2, 10, 30, 0, 500_000)]),
        (["TRUE", "false"], [True, False]),
        (["1", "NA", "n/a", "?", "#DIV/0!"], [1, None, None, None, None]),
        (["a", "?"], ["a", None]),
        (["25/04/24", "01/02/55"], [date(2024, 4, 25), date(1955, 2, 1)]),
        (["01.02.2024"], [date(2024, 2, 1)]),
        (["18:00:00", "9:05:01"], [time(18), time(9, 5, 1)]),
        (["2024-01-02T10:30", "2024-01-03"], [datetime(2024, 1, 2, 10, 30), datetime(2024, 1, 3)]),
        (["1/13/2024 3:04 PM", "1/2/2024"], [datetime(2024, 1, 13, 15, 4), datetime(2024, 1, 2)]),
        (["13.01.2024 03:04:05"], [datetime(2024, 1, 13, 3, 4, 5)]),
        (["2024-01-02T10:30:00+02:00"], [datetime(2024, 1, 2, 8, 30, tzinfo=UTC)]),
    ],
    ids=short,
)
def test_values_get_their_types(read, values, expected):
    assert read("x;y\n" + "".join(f"{value};a\n" for value in values))["x"] == expected


@pytest.mark.parametrize(
    ("usual", "last", "expected"),
    [
        ("7", "1.6", 1.6),
        ("7", "1,6", 1.6),
        ("7", "00123", "00123"),
        ("7", " 8", 8),
        ("7", "NA", None),
        ("", "8", 8),
        ("01/02/2024", "13/02/2024", date(2024, 2, 13)),
        ("2024-02-01", "2024-02-30", "2024-02-30"),
    ],
)
def test_a_late_surprise_decides_the_type(read, usual, last, expected):
    assert read("x;y\n" + f"{usual};a\n" * 30_000 + f"{last};a")["x"][-1] == expected


def test_a_late_surprise_in_a_wide_table(read):
    rows = [[f"x{n}" for n in range(100)], *[["7"] * 100] * 300, ["7"] * 98 + ["1.5", "007"]]
    table = read("\n".join(map(",".join, rows)))
    assert [table[name][-1] for name in ("x97", "x98", "x99")] == [7, 1.5, "007"]


@pytest.mark.parametrize(
    ("value", "doubt", "option", "expected"),
    [
        ("1.234", "point in 1.234 may mark decimals or thousands", "decimal = ','", 1234),
        ("1.234", "WITH decimal = '.' or ','", "decimal = '.'", 1.234),
        ("1,234", "comma in 1,234", "decimal = ','", 1.234),
        ("01/02/2024", "WITH dates = dmy or mdy", "dates = mdy", date(2024, 1, 2)),
        ("25-04-24", "WITH dates = dmy or ymd", "dates = ymd", date(2025, 4, 24)),
    ],
)
def test_a_doubt_leaves_text_and_names_the_option(read, value, doubt, option, expected):
    assert read(f"x;y\n{value};a\n")["x"] == [value]
    assert doubt in read.said
    assert read(f"x;y\n{value};a\n", option)["x"] == [expected]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("version", ["1.1", "1.10"], None),
        ("item_ids", ["101,205", "101,307,411"], None),
        ("Tags", ["1,2", "3,10"], None),
        ("x", ["555.123.456", "555.123.457"], None),
        ("CustomerID", ["17850.0", "NA", "17850"], [17850, None, 17850]),
        ("no of orders", ["1,200", "3"], [1200, 3]),
        ("Buchungstag", ["01.02.24"], [date(2024, 2, 1)]),
        ("start time", ["18.00.00"], [time(18)]),
    ],
    ids=short,
)
def test_the_name_tells_codes_from_numbers_and_times(read, name, values, expected):
    table = read(f"{name},y\n" + "".join(f'"{value}",a\n' for value in values))
    assert table[name] == (expected or values)


def test_one_column_settles_the_doubt_in_another(read):
    assert read("a;b\n1,50;1.234\n") == {"a": [1.5], "b": [1234]}
    assert read("a;b\n1.50;1.234\n") == {"a": [1.5], "b": [1.234]}
    assert read("a,b\n1.234,x\n")["a"] == [1.234]
    assert read('a,b\n1.234,"1,5"\n')["a"] == ["1.234"]
    assert read("a,b\n1/13/2024,1/2/2024\n")["b"] == [date(2024, 1, 2)]
    assert read('a,b\n1.5,"1,2"\n') == {"a": [1.5], "b": ["1,2"]}
    assert read("x\n1,5\n2,25\n") == {"x": [1.5, 2.25]}
    assert read("1,5;2,5\n3,5;4,5\n") == {"column0": [1.5, 3.5], "column1": [2.5, 4.5]}


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("x\n7\n8\nnone\n", "x is read as text, because 'none' is not a plain number"),
        ("x\n$7\n£8\n", "because '$7' is not a plain number"),
        ("x\n$7\n$8\n", "in column x, amounts are in $"),
        ("fruit,colour\napple,red\n", "the first row is a header: 'fruit, colour'"),
        ("x\n7\nn/a\n", "in column x, 'n/a' stands for NULL"),
        ("x\n13/01/2024\n", "in column x, dates are day first"),
        ("x,y\nkg,m\n1,2\n3,4\n", "the header goes on with 'kg, m'"),
        ("x,y\na,1\nb,2\nTotal,9\n", "the last row was read as data: 'Total, 9'"),
    ],
    ids=short,
)
def test_what_was_assumed_is_reported(read, text, notice):
    read(text)
    assert notice in read.said


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a:b\n1:2\n", "separator = ':'", {"a": [1], "b": [2]}),
        ("a§b\n1§2\n", "separator = '§'", {"a": [1], "b": [2]}),
        ("a,b\tc\n1,2\t3\n", "separator = tab, text = ('a,b')", {"a,b": ["1,2"], "c": [3]}),
        ('a\tb\n"x" y\t1\n', "quote = none", {"a": ['"x" y'], "b": [1]}),
        ("a,b\n'x,y',1\n", "quote = ''''", {"a": ["x,y"], "b": [1]}),
        ("имя\nИван\n".encode("cp1251"), "encoding = 'windows-1251'", {"имя": ["Иван"]}),
        ('x"y\na,b,c\nn\n1\n2\n3\n', "skip = 2, footer = 1", {"n": [1, 2]}),
        ("a,\nb,c\n", "skip = 0", {"a": ["b"], "column1": ["c"]}),
        ("a\nb\n", "header = false", {"column0": ["a", "b"]}),
        ("1,2\n3,4\n", "header = true", {"1": [3], "2": [4]}),
        ("x\nkg\n1\n", "header = 2", {"x": [1]}),
        ("1,2\n3,4\n", "names = (a, 'b c')", {"a": [1, 3], "b c": [2, 4]}),
        ("a,b\n1\n2,3\nx\n", "ragged = true", {"a": ["1", "2", "x"], "b": [None, 3, None]}),
        ("a,b\n1,?\n", "text = (A, b)", {"a": ["1"], "b": ["?"]}),
        ("a,b\n?,1\nx,NA\n", "missing = ()", {"a": ["?", "x"], "b": ["1", "NA"]}),
        (
            "a;b\n-200,0;none\n1,5;x\n",
            "missing = (-200, none)",
            {"a": [None, 1.5], "b": [None, "x"]},
        ),
        ("a;b\n1 234,5;x\n", "decimal = ','", {"a": [1234.5], "b": ["x"]}),
    ],
    ids=short,
)
def test_options(read, content, options, expected):
    assert read(content, options) == expected


def test_two_spellings_of_an_accent_are_one_value(read):
    assert read("name\ncafe\u0301\n") == {"name": ["cafe\u0301"]}
    assert not read.said
    assert read("x\ncafe\u0301\ncaf\u00e9\n") == {"x": ["caf\u00e9"] * 2}
    assert "in column x, some values are typed in two forms" in read.said
    assert read("x\nrye\u00a0bread\nrye bread\n") == {"x": ["rye bread"] * 2}


@pytest.mark.parametrize(
    ("odd", "plain"), [("O’Brien", "O'Brien"), ("Ｎｏ１", "No1"), ("1–5", "1-5")]
)
def test_a_typed_form_is_changed_only_beside_its_plain_one(read, odd, plain):
    assert read(f"name\n{odd}\n{plain}\n") == {"name": [plain, plain]}
    assert read(f"name\n{odd}\ntea\n") == {"name": [odd, "tea"]}


def test_json_dates_are_not_guessed(read):
    table = read('[{"day": "01-02-2024", "time": "01-02-24 10:00:00"}]', name="data.json")
    assert table == {"day": ["01-02-2024"], "time": ["01-02-24 10:00:00"]}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a,b\nc,d,e\nf\n", "", "Line 2 of .* first row: 3, not 2(?s:.*)IMPORT BASKETS"),
        ("a,b\n1,2\n3\n4,5\n", "", "Line 3 of .* first row: 1, not 2(?s:.*)ragged = true"),
        ("a,b\n1,2\n3,4\n5\n", "", "Line 4 of .* first row: 1, not 2"),
        ("a,b\nx,2\ny,4\nz\n", "", "Line 4 of .* first row: 1, not 2"),
        ("a,b\n" + "1,2\n" * 9000 + "1,2,3\n1,2\n", "", "Line 9002 of"),
        ("name,age\nAnn,2\nEve,4\nBob Lee\n", "", "Line 4 of .* first row: 1, not 2"),
        ("name,age,town\nAnn,2,x\nEve,4,y\n\nBob,5\n", "", "Line 5 of .* first row: 2, not 3"),
        ("Ann Lee,,\nBob,4,Oslo\nCy,5,Rome\n", "", "may be a title or part of the table"),
        ("name\nLee, Ann\nRay, Bob\n", "", "may be a title(?s:.*)skip = 1"),
        ('a,b\n1,"open\n2,x\n', "", "Line 2 of .* quote that does not pair up"),
        ("a,b\n" + "1,x\n" * 9000 + '1,"open\n2,x\n', "", "Line 9002 of .* quote"),
        (("é\n" + "tea\n" * 99_000).encode() + b"caf\xe9\n", "", "not UTF-8 text throughout"),
        ("a\n" + "x" * 2_000_001, "", "Line 2 .* longer than 2,000,000"),
        ("", "", "is empty"),
        (b"\xff\xfe\x00", "encoding = 'utf-16'", "not UTF-16 text"),
        (TEXT, "encoding = 'base64'", "no encoding named base64"),
        (TEXT, "names = (a, b, c)", "names lists 3 columns, and data.csv has 2"),
        ("1,2,3\n4,5,7\n", "names = (a, b)", "names lists 2 columns, and data.csv has 3"),
        ("", "format = json", "is empty"),
        (TEXT, "text = (itme)", "Did you mean item"),
        (TEXT, "seperator = ';'", "Did you mean separator"),
        (TEXT, "separator = ';;'", "one character"),
        (TEXT, "quote = ','", "both the separator and the quote"),
        (TEXT, "skip = -1", "whole number"),
        (TEXT, "sheet = 1", "sheet does not apply to data.csv"),
        (TEXT, "format = xlsx", "Cannot read data.csv"),
        (TEXT, "format = arff", "Line 1 of data.csv is not ARFF"),
    ],
    ids=short,
)
def test_a_file_that_cannot_be_read_whole_is_an_error(read, content, options, message):
    with pytest.raises(Error, match=message):
        read(content, options)


def test_a_cut_archive_is_an_error(read):
    with pytest.raises(Error, match=r"Cannot read data\.csv\.gz"):
        read(gzip.compress(TEXT.encode())[:-9], name="data.csv.gz")


WORDS = st.text(st.sampled_from("ab é,;|\t\"#'\n"), max_size=6).map(lambda text: f"x{text}y")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(
    rows=st.lists(
        st.tuples(st.integers(-(10**18), 10**18), WORDS, st.dates(date(1000, 1, 1))), min_size=1
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Sales report\n\n"]),
    footer=st.sampled_from(["", "End of report\n"]),
)
def test_whatever_is_written_is_read_back(
    read, rows, separator, quoting, line_end, encoding, title, footer
):
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=separator, quoting=quoting, lineterminator=line_end)
    writer.writerows([("n", "text", "day"), *rows])
    table = read((title + stream.getvalue() + footer).encode(encoding))
    assert list(zip(*table.values(), strict=True)) == rows


def workbook(**sheets):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as book:
        patterns = {date: "dd/mm/yyyy", datetime: "dd/mm/yyyy hh:mm", time: "hh:mm"}
        formats = {kind: book.add_format({"num_format": own}) for kind, own in patterns.items()}
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for line, row in enumerate(rows):
                for place, value in enumerate(row):
                    if value == "#DIV/0!":
                        sheet.write_formula(line, place, "=1/0", None, value)
                    else:
                        sheet.write(line, place, value, formats.get(type(value)))
    return stream.getvalue()


def test_a_workbook_keeps_its_values(read):
    table = {
        "small": [1e-12, 0.123456789012345, 1.5e20],
        "code": ["007", "NA", "null"],
        "flag": [True, False, None],
        "day": [date(1900, 3, 1), date(2024, 1, 2), None],
        "at": [datetime(2024, 1, 2), datetime(2024, 1, 2, 3, 4, 5), None],
        "clock": [time(0), time(18), time(1, 2, 3)],
    }
    assert read(workbook(A=[table, *zip(*table.values(), strict=True)]), name="a.xlsx") == table
    assert not read.said


def test_a_report_in_a_workbook(read):
    rows = [SOLD, *zip(*SOLD.values(), strict=True), ["Total", None, 1203], [], ["Prices in euros"]]
    report = workbook(A=[[], [None, "Sales"], [], *([None, *row] for row in rows)])
    assert read(report, name="a.xlsx") == SOLD
    assert read(report, "skip = 3, footer = 2", name="a.xlsx") == SOLD
    assert not read.said


def test_late_cells_of_a_workbook(read):
    book = workbook(A=[["x", "y"], *[[7, 1.234]] * 1500, ["late", "#DIV/0!"]])
    table = read(book, name="a.xlsx")
    assert (table["x"][-2:], table["y"][-2:]) == (["7", "late"], [1.234, None])
    assert "cells with an error such as #DIV/0! are NULL (1 in all)" in read.said


@pytest.mark.parametrize("stray", [None, "x"])
def test_a_far_cell_of_a_workbook_is_refused_only_if_it_holds_something(read, stray):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["a", 1])
        sheet.write("XFD9000", stray, book.add_format({"bold": True}))
    if stray:
        with pytest.raises(Error, match="column XFD and row 9,000"):
            read(stream.getvalue(), name="a.xlsx")
    else:
        assert read(stream.getvalue(), name="a.xlsx") == {"a": [1]}


def test_sheets(read):
    book = workbook(Empty=[], Notes=[["Read me"]], Data=[["a", "b"], [1, 2]], More=[["c"], [3]])
    assert read(book, name="a.xlsx") == {"a": [1], "b": [2]}
    assert "the sheet Data was read, and not Empty, Notes, More" in read.said
    assert read(book, "sheet = more", "a.xlsx") == read(book, "sheet = 4", "a.xlsx") == {"c": [3]}
    for option, message in [("Dta", "Did you mean Data"), (5, "no sheet 5"), (1, "nothing in")]:
        with pytest.raises(Error, match=message):
            read(book, f"sheet = {option}", "a.xlsx")


def test_a_cover_sheet_gives_way_to_the_data(read):
    cover, data = [["Author", "Ann"], ["Year", 2024]], [["a", "b"], *[[1, 2]] * 30]
    assert list(read(workbook(Cover=cover, Data=data), name="a.xlsx")) == ["a", "b"]
    longer = [["c", "d"], *[[1, 2]] * 999]
    assert list(read(workbook(Data=data, More=longer), name="a.xlsx")) == ["a", "b"]


def test_a_merged_cell_holds_its_value_in_each_of_its_rows(read):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as book:
        book.add_worksheet("Empty")
        sheet = book.add_worksheet("R&D")
        sheet.merge_range("B1:D2", "Sales report")
        sheet.write_row("B4", ["region", "shop", "rate"])
        sheet.write_column("C5", ["a", "b", "c"])
        sheet.merge_range("B5:B6", "North")
        sheet.merge_range("D6:D7", 0.5)
    assert read(stream.getvalue(), name="a.xlsx") == {
        "region": ["North", "North", None],
        "shop": ["a", "b", "c"],
        "rate": [None, 0.5, 0.5],
    }


ARFF = """% a comment
@RELATION weather
@attribute 'wind speed' NUMERIC
@attribute n integer % how many
@attribute class {0, 1, 'it\\'s'}
@attribute note string
@attribute day date "yyyy-MM-dd"
@data
"""


def test_arff(read):
    rows = "1E2, 3, 1, '?', 2024-01-02\n% more\n?,?,'it\\'s',\"a, %b\",?\n{1 4, 3 x}\n"
    assert read(ARFF + rows, name="a.arff") == {
        "wind speed": [100, None, 0],
        "n": [3, None, 4],
        "class": ["1", "it's", "0"],
        "note": ["?", "a, %b", "x"],
        "day": [date(2024, 1, 2), None, None],
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,2", "has 2 values for 5 attributes"),
        ("x,3,1,a,?", "has 'x' for the number wind speed"),
        ("{7 1}", "is not a sparse row"),
        ("1,3,1,a,?,{2}", "gives its row a weight"),
    ],
)
def test_faults_in_arff(read, row, message):
    with pytest.raises(Error, match=f"Line 9 of a.arff {message}"):
        read(ARFF + row, name="a.arff")


def test_a_missing_file_suggests_its_neighbor(con):
    Path("orders.csv").touch()
    with pytest.raises(Error, match=r"Did you mean orders\.csv"):
        con.register("orders", Path("odrers.csv"))


def test_every_way_in_uses_the_one_reader_and_leaves_no_copy(con, monkeypatch):
    Path("scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("scratch").absolute()))
    Path("a.csv").write_bytes(f"Sales\n{TEXT}Total\n".encode("cp1252"))
    Path("a.xlsx").write_bytes(workbook(A=[CLEAN, *zip(*CLEAN.values(), strict=True)]))
    for name in ("a.csv", "a.xlsx"):
        con.register("a", name)
        assert con.execute("FROM a").to_pydict() == CLEAN
        cells = con.execute(f"COMPUTE CUBE FROM '{name}' BY item").to_pydict()
        assert sorted(cells["item"]) == sorted(CLEAN["item"])
    assert not list(Path("scratch").iterdir())


def test_import_names_the_table_after_the_file_and_needs_no_semicolon(con):
    Path("my sales.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    script = (
        "IMPORT $path IMPORT 'my sales.csv.gz' WITH text = $codes AS b COMPUTE CUBE b BY basket"
    )
    cells = con.execute(script, {"path": "my sales.csv.gz", "codes": ["basket"]})
    assert cells["basket"].to_pylist() == ["1", "2"]
    assert con.execute('FROM "my sales"').to_pydict() == CLEAN


@pytest.mark.parametrize("kind", ["TABLE", "VIEW", "TEMP TABLE", "TEMP VIEW"])
def test_import_replaces_only_when_told_and_only_if_it_succeeds(con, kind):
    Path("good.csv").write_bytes(TEXT.encode())
    Path("bad.json").write_text('{"a": 1}\n{"a"')
    con.execute(f"CREATE {kind} Mine AS SELECT 1 AS n")
    with pytest.raises(Error, match=r"already a table or view named mine(?s:.*)replace = true"):
        con.execute("IMPORT 'good.csv' AS mine")
    with pytest.raises(Error, match="JSON"):
        con.execute("IMPORT 'bad.json' AS mine WITH replace = true")
    assert con.execute("FROM mine").to_pydict() == {"n": [1]}
    con.execute("IMPORT 'good.csv' AS mine WITH replace = true")
    assert con.execute("FROM mine").to_pydict() == CLEAN


def test_import_does_not_take_the_name_of_a_warehouses_table():
    Path("a.csv").write_bytes(TEXT.encode())
    with closing(sqlite3.connect("shop.db")) as shop:
        shop.execute("CREATE TABLE a (n)")
    with dmql.connect("sqlite:///shop.db") as con:
        assert con.execute("IMPORT 'a.csv' AS b; FROM b").to_pydict() == CLEAN
        with pytest.raises(Error, match="table of the warehouse"):
            con.execute("IMPORT 'a.csv' WITH replace = true")


def test_import_joins_a_transaction_and_a_faulty_file_does_not_end_it(con):
    Path("mixed.csv").write_bytes(TEXT.replace("\n", "\r\n", 2).encode())
    Path("bad.csv").write_text("a,b\n1,2,3\n")
    con.execute("BEGIN; IMPORT 'mixed.csv'")
    with pytest.raises(Error, match="Line 2"):
        con.execute("IMPORT 'bad.csv'")
    assert con.execute("FROM mixed").to_pydict() == CLEAN
    assert not con.execute("ROLLBACK; SHOW TABLES")


def test_import_lasts_for_the_connection_on_a_read_only_database():
    Path("a.csv").write_bytes(TEXT.encode())
    with dmql.connect("shop.duckdb") as con:
        con.execute("IMPORT 'a.csv' AS kept WITH footer = 1")
    with dmql.connect("shop.duckdb", read_only=True) as con:
        con.execute("IMPORT 'a.csv'; IMPORT 'a.csv' AS kept WITH replace = true")
        assert con.execute("FROM a").to_pydict() == con.execute("FROM kept").to_pydict() == CLEAN
    with dmql.connect("shop.duckdb") as con:
        assert con.execute("SHOW TABLES").to_pydict() == {"name": ["kept"]}
        assert len(con.execute("FROM kept")) == 2


def test_a_connection_that_may_not_read_files_cannot_import():
    Path("a.xlsx").write_bytes(workbook(A=[["a"], [1]]))
    with (
        dmql.connect(duckdb.connect(config={"enable_external_access": False})) as con,
        pytest.raises(Error, match="disabled by configuration"),
    ):
        con.execute("IMPORT 'a.xlsx'")


def test_import_database_is_still_sql(con):
    con.execute("CREATE TABLE a AS SELECT 1 AS n; EXPORT DATABASE 'dump'; DROP TABLE a")
    assert con.execute("IMPORT DATABASE 'dump'; FROM a").to_pydict() == {"n": [1]}
