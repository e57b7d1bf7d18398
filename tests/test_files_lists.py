"""IMPORT BASKETS and IMPORT SEQUENCES."""

from pathlib import Path

import duckdb
import pytest

from dmql.errors import Error
from tests.test_files import Reader, short, workbook

pytestmark = pytest.mark.usefixtures("in_empty_folder")

BASKETS = {"basket": [1, 1, 2, 3, 3], "item": ["a,b", "green tea", "green tea", "a,b", "jam"]}
FLAGS = '"a,b",green tea,jam\n{1},{1},{0}\n{0},{1},{0}\n{1},{0},{1}\n'


@pytest.fixture
def baskets(con):
    return Reader(con, "BASKETS")


@pytest.fixture
def sequences(con):
    return Reader(con, "SEQUENCES")


@pytest.mark.parametrize(
    "content",
    [
        '"a,b",green tea\ngreen tea\n"a,b",jam\n',
        '\ufeff "a,b" , green tea ,\r\n\r\ngreen tea,,\r\n,,\r\n"a,b",,jam',
        "a,b;green tea\ngreen tea;\na,b;jam\n",
        "a,b\tgreen tea\ngreen tea\na,b\tjam\n".encode("utf-16"),
        'Item 1,Item 2\n"a,b",green tea\ngreen tea,\n"a,b",jam\n',
        ',0,1\n1,"a,b",green tea\n2,green tea,\n3,"a,b",jam\n',
        'Item(s),Item 1,Item 2\n2,"a,b",green tea\n1,green tea,\n2,"a,b",jam\n',
        'order_id,item\n1,"a,b"\n1,green tea\n2,green tea\n3,"a,b"\n3,jam\n',
        """TID;items\n1;['a,b', 'green tea']\n2;['green tea']\n3;["a,b", "jam"]\n""",
        'Visit,Article\n1,"a,b"\n1,green tea\n2,green tea\n3,"a,b"\n3,jam\n',
        'order,first,second\n1,"a,b",green tea\n2,green tea\n3,"a,b",jam\n',
        FLAGS.format(0, 1),
        FLAGS.format(0.0, 1.0),
        FLAGS.format(0, 3),
        FLAGS.format("False", "True"),
        FLAGS.format("no", "yes"),
        FLAGS.format("", "x"),
        FLAGS.format("?", "t"),
        '# Exported: 2024-05-01\n"a,b",green tea\ngreen tea\n"a,b",jam\n',
        '1,"a,b"\n1,green tea\n2,green tea\n3,"a,b"\n3,jam\n',
        "Sales in May\n\n" + FLAGS.format(0, 1),
        'visit,"a,b",green tea,jam\n1,1,1,0\n2,0,1,0\n3,1,0,1\n',
    ],
    ids=short,
)
def test_ways_to_save_baskets(baskets, content):
    assert baskets(content) == BASKETS


def test_baskets_in_other_formats(baskets):
    book = workbook(A=[["a,b", "green tea"], ["green tea"], [], ["a,b", "jam"]])
    assert baskets(book, name="a.xlsx") == BASKETS
    names = "".join(f"@attribute '{item}' {{0, 1}}\n" for item in ("a,b", "green tea", "jam"))
    assert baskets(f"{names}@data\n{{0 1, 1 1}}\n{{1 1}}\n1,0,1\n", name="a.arff") == BASKETS
    flags = "VALUES (true, true, false), (false, true, NULL), (true, false, true)"
    duckdb.sql(f"""COPY (FROM ({flags}) t("a,b", "green tea", jam)) TO 'made.parquet'""")
    assert baskets(Path("made.parquet").read_bytes(), name="a.parquet") == BASKETS


@pytest.mark.parametrize(
    ("text", "options", "keys", "items"),
    [
        ("1 2  3 \n4\n", "", [1, 1, 1, 2], [1, 2, 3, 4]),
        ("0 1\n1 0\n", "", [1, 1, 2, 2], [0, 1, 1, 0]),
        ("1,007\n2\n", "", [1, 1, 2], ["1", "007", "2"]),
        ("#1;NA\n?\n", "", [1, 1, 2], ["#1", "NA", "?"]),
        ("green tea\nplum jam\n", "", [1, 2], ["green tea", "plum jam"]),
        ("I1,I2\nI3,I4\n", "", [1, 1, 2, 2], ["I1", "I2", "I3", "I4"]),
        ("a,x,y\nb,x,y\n", "", [1, 1, 1, 2, 2, 2], [*"axybxy"]),
        (
            "@CONVERTED_FROM_TEXT\n@ITEM=1=green tea\n@ITEM=2=jam\n1 2\n",
            "",
            [1, 1],
            ["green tea", "jam"],
        ),
        ('tid,items\nT1,"a, b"\nT2,\n', "", ["T1", "T1", "T2"], ["a", "b", None]),
        ("tid,items\n1,a|b\n2,c\n", "", [1, 1, 2], ["a", "b", "c"]),
        ('"a,b"\n"c"\n', "", [1, 1, 2], ["a", "b", "c"]),
        ('"a,b"\n"c"\n', "separator = tab", [1, 2], ["a,b", "c"]),
        ('"a, b"\nc\nd\n', "", [1, 2, 3], ["a, b", "c", "d"]),
        (",a,b\n0,True,False\n1,False,True\n", "", [0, 1], ["a", "b"]),
        ("key,b,c\n1,0,0\n0,1,0\n1,0,0\n", "", [1, 2, 3], ["key", "b", "key"]),
        ("a,b,c\n2,0,0\n0,1,0\n1,0,0\n", "", [1, 2, 3], ["a", "b", "a"]),
        ("T1,a,b\nT2,a\n", "key = true", ["T1", "T1", "T2"], ["a", "b", "a"]),
        ("what\na b\n", "header = true, separator = space", [1, 1], ["a", "b"]),
        ("a,b\n1,0\n0,0\n", "", [1, 2], ["a", None]),
        ("a,b\n1,0\n", "layout = lists", [1, 1, 2, 2], ["a", "b", "1", "0"]),
        ("who,a,b\nAnn,1,0\nBob,0,1\n", "", ["Ann", "Bob"], ["a", "b"]),
        ("a,b\n2.5,1\n", "layout = onehot", [1, 1], ["a", "b"]),
    ],
    ids=short,
)
def test_keys_and_items(baskets, text, options, keys, items):
    assert baskets(text, options) == {"basket": keys, "item": items}


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("T1,a\nT2,a,b\nT3,b\nT4,c\n", "such as 'T1' are keys"),
        ("Sales\n\na,b\nb\n", "'Sales' may be a title"),
        ("Milk,tea\nmilk\n", "'Milk' and 'milk' look alike"),
    ],
    ids=short,
)
def test_doubts_about_baskets_are_reported(baskets, text, notice):
    baskets(text)
    assert notice in baskets.said


@pytest.mark.parametrize(
    "text",
    ["order,product,qty\n1,tea,2\n1,jam,1\n", "day,who,what\n2024-01-02,a,b\n2024-01-03,c,b\n"],
    ids=short,
)
def test_a_table_is_not_taken_for_lists(baskets, sequences, text):
    for read in (baskets, sequences):
        with pytest.raises(Error, match=r"is a table, not lists(?s:.*)GROUP BY"):
            read(text)
    assert len(baskets(text, "layout = lists, header = true, key = false")["item"]) == 6


@pytest.mark.parametrize(
    ("text", "option", "keys"),
    [
        ("Ann,tea\nAnn,jam\nBob,tea\nCy,jam\n", "key = true", ["Ann", "Ann", "Bob", "Cy"]),
        ("1,7\n2,8\n3,7\n4,9\n", "key = true", [1, 2, 3, 4]),
        ("Sales in May\n\na,b\nb\n", "skip = 2", [1, 1, 2]),
    ],
    ids=short,
)
def test_lists_that_can_be_read_in_two_ways_name_the_option(baskets, text, option, keys):
    with pytest.raises(Error, match=f"may be (?s:.*){option}"):
        baskets(text)
    assert baskets(text, option)["basket"] == keys


def test_a_late_cell_that_is_no_flag_is_an_error(baskets):
    with pytest.raises(Error, match=r"Column b of data\.csv holds 'maybe'"):
        baskets("a,b,c\n" + "1,0,1\n" * 300 + "1,maybe,0\n")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a b a\n\nc\n", [(1, 1, "a"), (1, 2, "b"), (1, 3, "a"), (2, 1, "c")]),
        ("home page,cart\n", [(1, 1, "home page"), (1, 2, "cart")]),
        ("user,page\nx,a\ny,b\nx,c\n", [("x", 1, "a"), ("y", 1, "b"), ("x", 2, "c")]),
        ("# note\n1 2 -1 3 -1 -2\n4 -1 -2\n", [(1, 1, 1), (1, 1, 2), (1, 2, 3), (2, 1, 4)]),
        ("<0> 1 -1 <7> 2 -1 -2\n", [(1, 0, 1), (1, 7, 2)]),
        ("@ITEM=1=a b\n@ITEM=-1=|\n1 -1 1 -1 -2\n", [(1, 1, "a b"), (1, 2, "a b")]),
        ("1 10 2 C D\n1 15 1 A\n", [(1, 10, "C"), (1, 10, "D"), (1, 15, "A")]),
    ],
    ids=short,
)
def test_sequences(sequences, text, rows):
    table = sequences(text, name="data.txt")
    assert list(table) == ["sequence", "position", "item"]
    assert list(zip(*table.values(), strict=True)) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 -1 -2\n" * 3 + "1 -1\n", "Line 4 of .* ends in -2"),
        ("1 10 1 A\n" * 300 + "1 20 2 A\n", "Line 301 of .* that many items"),
    ],
    ids=short,
)
def test_a_sequence_out_of_its_format_is_an_error(sequences, text, message):
    with pytest.raises(Error, match=message):
        sequences(text, name="data.txt")
