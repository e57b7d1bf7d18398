"""Every picture of every kind of result meets odd data and text that looks like code.

`pytest --hypothesis-profile thorough` adds every method and spoilt tables, and renders every chart.
Otherwise a seeded share is rendered, which costs far more than making one.
"""

import json
import random
import re
import warnings
from contextlib import suppress
from xml.etree import ElementTree

import duckdb
import pytest

import dmql
from dmql.help import kinds
from dmql.sql import literal, quote_name
from tests.charts.reading import SVG, drawn, texts_of, units
from tests.hostile.outcomes import IS_THOROUGH, noting
from tests.hostile.test_data import SPOILINGS, shop, spoilt, tables  # noqa: F401

TOPICS = [topic for topic in kinds() if IS_THOROUGH or " USING " not in topic.title]
TEXTS = [
    "</script><script>alert(1)</script>",
    "a.b[0]",
    'say "hi" \\',
    'it\'s \\" + alert(1) + "',
    "]]>&amp;<!--",
    "__proto__",
    "constructor",
    "茶 ع 🙂",
]
ELEMENTS = {"svg", "g", "path", "line", "rect", "text", "tspan", "title", "defs", "stop"}
ELEMENTS |= {"linearGradient", "clipPath"}


def every_chart(con):
    """Those of the last result. A picture may decline, but only with an error of dmql's own."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        charts = []
        with suppress(dmql.Error):
            charts.append(con.chart())
        for name in charts[0].alternatives[1:] if charts else ():
            with suppress(dmql.Error):
                charts.append(con.chart(name))
    for chart in charts:
        json.dumps(chart.spec, allow_nan=False)
        fields = (own.get("field", "") for u in units(chart.spec) for own in u["encoding"].values())
        assert all(re.fullmatch(r"[A-Za-z2]*", field) for field in fields)
    return charts


def to_render(charts, seed):
    chance = random.Random(seed)
    return [chart for chart in charts if IS_THOROUGH or chance.random() < 0.15]


def assert_renders(chart):
    root = ElementTree.fromstring(chart.svg())
    assert {element.tag.removeprefix(SVG) for element in root.iter()} <= ELEMENTS
    assert 100 < float(root.get("width")) < 1500
    assert not any("NaN" in own.get("d", "") + own.get("transform", "") for own in root.iter())


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize("topic", TOPICS, ids=lambda topic: topic.title)
def test_each_kinds_pictures(shop, tables, topic):  # noqa: F811
    for name, spoiling in ({"plain rows": {}} | (SPOILINGS if IS_THOROUGH else {})).items():
        shop.execute("BEGIN")
        try:
            shop.execute(spoilt(topic, tables, **spoiling))
        except dmql.Error:
            continue
        else:
            with noting(f"With {name}."):
                for chart in to_render(every_chart(shop), topic.title):
                    assert_renders(chart)
        finally:
            shop.execute("ROLLBACK")


@pytest.mark.parametrize(
    "values",
    [
        "NULL::DOUBLE",
        "7",
        "range * 5e-324",
        "0",
        "-range",
        "['nan', 'inf', '-inf', '1e150', '-1e150', '5e-324'][1 + range % 6]::DOUBLE",
        "1e15 + range % 2",
        "170141183460469231731687303715884105727 - range",
    ],
)
def test_odd_numbers(con, values):
    for labels in ("", "'n' || range AS n,", "range % 5 AS month, 'n' || range // 5 AS n,"):
        con.execute(f"SELECT {labels} {values} AS x, {values} AS y, range / 3 AS z FROM range(25)")
        charts = every_chart(con)
        assert charts
        for chart in to_render(charts, labels + values):
            with noting(f"As {chart.name}, with {labels}"):
                assert_renders(chart)


def test_numbers_that_would_overflow_are_refused(con):
    with pytest.raises(dmql.Error, match=r"x has numbers beyond 1e.150, too large to draw"):
        drawn(con, "FROM (VALUES ('a', 1e308), ('b', -1e308)) t(name, x)")


def test_every_type_can_label_a_chart(con):
    for name in duckdb.sql("SELECT * EXCLUDE (double) FROM test_all_types()").columns[
        :: 1 if IS_THOROUGH else 4
    ]:
        with noting(name):
            con.execute(f'SELECT "{name}", row_number() OVER () / 2 AS size FROM test_all_types()')
            assert every_chart(con)


@pytest.mark.parametrize("text", TEXTS)
def test_text_stays_text(con, text):
    name, size, value = quote_name(text), quote_name(f"{text}!"), literal(text)
    rows = f"FROM (VALUES ({value}, {value}, 2), ({value}, 'x', 1), ('x', 'x', 3))"
    con.execute(f"{rows} t({name}, other, {size})")
    for picture in ("bar", "heat map", "pie"):
        chart = con.chart(picture)
        assert_renders(chart)
        assert any(own.startswith(text[:20]) for own in texts_of(chart))
        assert any(f"{text}!: 2" in own for own in texts_of(chart, "title"))
    assert text in texts_of(con.chart("bar"))


def test_items_stay_text(con):
    baskets = f"FROM (VALUES ({literal(TEXTS)}), ({literal(TEXTS[:3])})) t(item)"
    con.execute(f"MINE RULES RELATED TO item {baskets} WITH count = 2, max_length = 2")
    for chart in every_chart(con):
        assert_renders(chart)
        assert any(f"{TEXTS[0]} → {TEXTS[2]}" in own for own in texts_of(chart, "title"))


def test_characters_that_xml_forbids_are_spelled_out(con):
    chart = drawn(con, "SELECT chr(c::INT) AS name, 1.5 AS size FROM unnest([0, 27, 65535]) t(c)")
    assert {"\\u0000", "\\u001b", "\\uffff"} <= set(texts_of(chart))
