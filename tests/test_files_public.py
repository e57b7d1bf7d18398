"""Public files as they were published. The figures are those of their sources."""

from datetime import date, time

import pytest

from tests.benchmarks import public


@pytest.fixture
def load(con):
    def load(name, table="t", kind=""):
        con.execute(f"IMPORT {kind} ? AS {table}", [public.locate(name)])
        return con.execute(f"FROM {table}")

    return load


def test_air_quality_is_the_same_as_text_and_as_a_workbook(load):
    text, book = (load(f"messy/AirQualityUCI.{kind}", kind) for kind in ("csv", "xlsx"))
    assert text.shape == book.shape == (9357, 15)
    assert text.column_names == book.column_names
    first = list(text.to_pylist()[0].values())
    assert first[:6] == [date(2004, 3, 10), time(18), 2.6, 1360, 150, 11.9]
    assert text.select(["Date", "Time"]) == book.select(["Date", "Time"])
    # The text was saved as the sheet shows it, rounded.
    decimals = {"CO(GT)": 1, "C6H6(GT)": 1, "T": 1, "RH": 1, "AH": 4}
    for name in text.column_names[2:]:
        rounding = 0.5001 * 10 ** -decimals.get(name, 0)
        assert text[name].to_pylist() == pytest.approx(book[name].to_pylist(), abs=rounding)


def test_groceries_are_the_same_in_lines_and_in_pairs(con, load):
    lines, pairs = load("messy/groceries.csv", kind="BASKETS"), load("groceries/baskets.csv", "p")
    assert lines == pairs
    counts = con.execute("SELECT count(DISTINCT basket) AS b, count(DISTINCT item) AS i FROM t")
    assert counts.to_pylist() == [{"b": 9835, "i": 169}]


def test_adult_has_no_header_and_misses_values(load):
    table = load("tables/adult-train.csv.gz")
    assert table.shape == (32561, 15)
    assert table.slice(0, 1).select([0, 1]).to_pylist() == [{"column0": 39, "column1": "State-gov"}]
    assert len(table.drop_null()) == 30162


@pytest.mark.parametrize(
    ("name", "shape", "numbers"),
    [
        ("tables/iris.csv", (150, 5), 4),
        ("tables/titanic.csv", (891, 11), 6),
        ("tables/mushrooms.csv", (8124, 23), 0),
        ("tables/colon.csv.gz", (62, 2001), 2000),
        ("tables/vote.arff", (435, 17), 0),
        ("points/cluto-t4-8k.arff", (8000, 3), 2),
        ("points/s-set1.arff", (5000, 3), 2),
        ("points/airports.csv", (3376, 7), 2),
        ("graph/email-Eu-core.txt", (25571, 2), 2),
        ("series/airline-passengers.csv", (144, 2), 1),
        ("foodmart/sales_fact_1997.csv.gz", (86837, 8), 8),
    ],
)
def test_tables(load, name, shape, numbers):
    table = load(name)
    assert table.shape == shape
    assert sum(str(kind) in ("int64", "double") for kind in table.schema.types) == numbers


def test_baskets_and_sequences_equal_a_plain_split_of_their_lines(load):
    chess, sign = (
        load("baskets/chess.dat", "b", "BASKETS"),
        load("sequences/SIGN.txt", "s", "SEQUENCES"),
    )
    for ours, theirs in ((chess, public.chess()), (sign, public.sign())):
        assert ours["item"].to_pylist() == theirs["item"].to_pylist()
        assert [key - 1 for key in ours[0].to_pylist()] == theirs["basket"].to_pylist()
    assert [place - 1 for place in sign["position"].to_pylist()] == theirs["time"].to_pylist()


def test_zakis_example(load):
    rows = load("sequences/zaki.txt", kind="SEQUENCES").to_pylist()
    assert (len(rows), rows[0]) == (27, {"sequence": 1, "position": 10, "item": "C"})
