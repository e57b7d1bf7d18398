"""Values at the edges of their types come out as they went in."""

import datetime

import pytest

import dmql
from dmql.display import render

LEAST, GREATEST = -(2**127), 2**128 - 1


@pytest.mark.parametrize("form", ["table", "csv", "json"])
@pytest.mark.parametrize("shape", ["{}", "[{}]", "{{'a': [{}]}}"])
@pytest.mark.parametrize(
    ("text", "kind"),
    [(LEAST, "HUGEINT"), (GREATEST, "UHUGEINT"), ("00101", "BIT"), ("01:00:00+02", "TIMETZ")],
)
def test_what_arrow_has_no_type_for_is_printed(con, form, shape, text, kind):
    value = shape.format(f"'{text}'::{kind}")
    assert str(text) in "".join(render(con.execute(f"SELECT {value} AS x"), form))


def test_a_field_or_a_member_named_like_a_type_stays_as_it_is(con):
    row = "{'BIGNUM': 1, 'BIT,': 'BIT)'::ENUM('BIT)'), 'bits': '01'::BIT}"
    assert con.execute(f"SELECT {row}")[0].to_pylist() == [
        {"BIGNUM": 1, "BIT,": "BIT)", "bits": "01"}
    ]


def test_a_summary_gives_times_in_the_sessions_zone(con):
    con.execute("SET TimeZone = 'Asia/Tokyo'")
    times = "SELECT TIMESTAMPTZ '2024-01-01 00:00:00+09' + to_hours(range) AS t FROM range(3)"
    [row] = con.execute(f"MINE SUMMARY FROM ({times})").to_pylist()
    assert row["min"].replace(tzinfo=None) == datetime.datetime(2024, 1, 1)
    assert row["description"] == "2024-01-01 00:00:00+09:00 to 2024-01-01 02:00:00+09:00"


def test_a_message_names_a_time_beyond_pythons_years(con):
    rows = "SELECT TIMESTAMP '20240-01-01' AS t, range AS x FROM range(3)"
    with pytest.raises(dmql.Error, match="Several rows have t = 20240-01-01 00:00:00"):
        con.execute(f"MINE SMOOTHING ANALYZE x FROM ({rows}) SEQUENCE BY t")


def test_sql_can_spell_the_least_hugeint_in_a_mined_result(con):
    mined = f"MINE ITEMSETS RELATED TO x FROM (SELECT '{LEAST}'::HUGEINT AS x, 1 AS k) GROUP BY k"
    found = con.execute(f"SELECT items::VARCHAR FROM ({mined} WITH count = 1)")
    assert found[0].to_pylist() == [f"[{LEAST}]"]


@pytest.mark.parametrize("last", ["TIME '24:00:00'", "DATE '20240-01-01'", "DATE 'infinity'"])
def test_a_partition_beyond_pythons_times_is_named(con, last):
    rows = f"FROM (VALUES ({last}, 'nan'::DOUBLE), (NULL, 1)) t(p, x)"
    text = last.split("'")[1]
    found = con.execute(f"SELECT p::VARCHAR FROM (MINE SUMMARY FROM ({rows}) PARTITION BY p)")
    assert found[0].to_pylist() == [text, None]
    assert con.notices[0].startswith(f"For p = {text}: ")


@pytest.mark.parametrize(
    "shape",
    [
        "MULTILINESTRING ((0 0, 1 1){})",
        "MULTIPOLYGON (((0 0, 0 1, 1 1, 0 0)){})",
        "POLYGON ((0 0, 0 1, 1 1, 0 0){})",
        "GEOMETRYCOLLECTION (POINT (0 6), MULTILINESTRING ((0 0, 1 1){}))",
    ],
)
def test_an_empty_part_of_a_shape_changes_nothing(con, shape):
    rows = "FROM (VALUES (1, ?), (2, 'POINT (3 3)')) t(id, shape)"
    near = f"MINE NEIGHBOURS RELATED TO id FROM ({rows}) WITH radius = '900 km'"
    found, expected = (con.execute(near, [shape.format(part)]) for part in (", EMPTY", ""))
    assert len(expected) == 2
    assert found.to_pylist() == expected.to_pylist()


def test_a_model_is_kept_for_a_partition_beyond_pythons_times(con):
    con.execute(
        "CREATE TABLE t AS FROM (VALUES (1, 'a'), (1, 'b'), (2, 'a')) r(who, item), "
        "(VALUES (DATE '2024-01-01'), (DATE 'infinity')) d(day);"
        "MINE RECOMMENDATIONS AS m RELATED TO item FROM t GROUP BY who PARTITION BY day"
    )
    found = con.execute("SELECT day::VARCHAR, item FROM (APPLY m TO t) ORDER BY 1")
    assert [own.to_pylist() for own in found.columns] == [["2024-01-01", "infinity"], ["b", "b"]]


@pytest.mark.parametrize("method", ["mlp", "rbf"])
def test_a_network_names_classes_that_arrow_cannot_spell(con, method):
    rows = "SELECT range AS x, to_days(range // 10 + 1) AS wait FROM range(30)"
    found = con.execute(f"MINE CLASSIFICATION ANALYZE wait FROM ({rows}) USING {method}")
    assert "3 days" in str(found.to_pylist())
