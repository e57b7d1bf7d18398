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
