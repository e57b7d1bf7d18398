import csv
import io
import json
import math

import duckdb
import pytest

from dmql.display import render

AWKWARD_ITEMS = """['a,b', 'it''s', '{x}', '茶', '', ' a', 'NULL', NULL, 'x => y', 'k=v']"""
# Arrow has no type that holds these whole, so they change before they reach a writer.
CHANGED_BY_ARROW = {"hugeint", "uhugeint", "bit", "time_tz"}
NESTED = ("list", "array", "struct", "map", "union", "tuple", "variant")


def shown(sql, form="table", **options):
    with duckdb.connect() as con:
        table = con.sql(sql).to_arrow_table()
    return "".join(render(table, form, **options))


def strict_json(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def csv_rows(sql):
    return list(csv.reader(io.StringIO(shown(sql, "csv"), newline="")))


def test_table_aligns_numbers_right_and_wide_characters_by_their_width():
    assert shown("FROM (VALUES ('茶', 5), ('milk tea', 1200), (NULL, NULL)) t(item, n)") == (
        "item         n\n────────  ────\n茶           5\nmilk tea  1200\nNULL      NULL\n(3 rows)\n"
    )


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ("1/3, 0.5", ["0.3333", "0.5000"]),
        ("565238.13, 2", ["565238.13", "2.00"]),
        ("0.1::DOUBLE + 0.2, -1", ["0.3", "-1.0"]),
        ("0.000123456, 0.5", ["0.000123", "0.500000"]),
        ("1.2345e-9, 0, 1e300", ["1.23e-09", "0.0", "1e+300"]),
        ("'inf'::DOUBLE, 'nan'::DOUBLE, NULL", ["inf", "nan", "NULL"]),
    ],
)
def test_table_rounds_floats(numbers, expected):
    lines = shown(f"SELECT unnest([{numbers}]::DOUBLE[]) AS x").splitlines()
    assert [line.strip() for line in lines[2:-1]] == expected


def test_table_quotes_only_the_items_that_could_be_misread():
    assert shown(f"SELECT {AWKWARD_ITEMS} AS items").splitlines()[2] == (
        "['a,b', 'it''s', '{x}', 茶, '', ' a', 'NULL', NULL, 'x => y', k=v]"
    )


def test_table_shows_empty_null_and_nested_lists():
    lines = shown("SELECT unnest([[['a', 'b,'], []], [], NULL]) AS x").splitlines()
    assert lines[2:-1] == ["[[a, 'b,'], []]", "[]", "NULL"]


def test_table_spells_out_control_characters():
    text = shown("SELECT chr(27) || '[2J' || chr(10) || chr(155) || chr(8238) AS \"a\tb\"")
    assert text.splitlines()[::2] == [r"a\tb", r"\u001b[2J\n\u009b\u202e"]


def test_rules_read_as_rules():
    rules = """FROM (VALUES (['a', 'b'], ['c'], 2), (['x,y'], ['d', 'e'], 10))
        t(antecedent, consequent, count)"""
    assert shown(rules, display="rules").splitlines() == [
        "rule           count",
        "─────────────  ─────",
        "a, b  => c         2",
        "'x,y' => d, e     10",
        "(2 rows)",
    ]
    assert shown(f"{rules} LIMIT 0", display="rules").split()[:2] == ["rule", "count"]


@pytest.mark.parametrize("display", ["rules", "tree", "crosstab", "chart"])
def test_a_display_that_does_not_fit_gives_the_table(display):
    sql = "SELECT 'text' AS antecedent, 1 AS consequent"
    assert shown(sql, display=display) == shown(sql)


def test_plans_keep_their_lines():
    plan = "SELECT 1 AS step, 'SQL' AS engine, 'SELECT a' || chr(10) || 'FROM t' AS detail"
    assert shown(plan).splitlines()[2:] == ["1     SQL     SELECT a", "              FROM t"]
    duckdb_plan = duckdb.sql("EXPLAIN SELECT 42").fetchall()[0][1]
    assert shown("EXPLAIN SELECT 42").splitlines()[2:] == [
        line.rstrip() for line in duckdb_plan.strip("\n").splitlines()
    ]


def test_csv_tells_null_from_empty_text_and_quotes_what_needs_it():
    sql = """SELECT NULL AS a, '' AS b, 'x,"y"' || chr(10) AS "c,d", 1/3 AS e"""
    assert shown(sql, "csv") == 'a,b,"c,d",e\n,"","x,""y""\n",0.3333333333333333\n'


def test_csv_lists_are_json():
    items = ["a,b", "it's", "{x}", "茶", "", " a", "NULL", None, "x => y", "k=v"]
    assert json.loads(csv_rows(f"SELECT {AWKWARD_ITEMS}")[1][0]) == items


@pytest.mark.parametrize(
    "text", ["=1+1", "＝1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1"]
)
def test_csv_guards_formulas_and_says_so(text, caplog):
    assert csv_rows(f"SELECT '{text}' AS x") == [["x"], [f"'{text}"]]
    assert csv_rows(f'SELECT 1 AS "{text}"') == [[f"'{text}"], ["1"]]
    assert caplog.text.count("leading apostrophe") == 2


def test_csv_leaves_numbers_and_harmless_text_alone(caplog):
    sql = "SELECT -5 a, -1.5 b, -2e-9 c, '-inf'::DOUBLE d, '-7' e, '-' f, 'a=b' g"
    assert csv_rows(sql)[1] == ["-5", "-1.5", "-2e-09", "-inf", "-7", "-", "a=b"]
    assert not caplog.text


def test_json_names_infinity_and_nan_at_any_depth():
    sql = """SELECT x, [x] AS list, {'NaN': x, 'text': 'a "NaN" Infinity'} AS struct
        FROM unnest(['inf', '-inf', 'nan', NULL, '1.5']::DOUBLE[]) t(x)"""
    assert strict_json(shown(sql, "json")) == [
        {"x": x, "list": [x], "struct": {"NaN": x, "text": 'a "NaN" Infinity'}}
        for x in ["Infinity", "-Infinity", "NaN", None, 1.5]
    ]


def test_json_keeps_every_digit_and_every_column():
    sql = "SELECT 12345678901234567890.123 AS a, 0.1::FLOAT AS a, 3 AS a_1"
    assert shown(sql, "json") == '[{"a":12345678901234567890.123,"a_2":0.1,"a_1":3}]\n'


def test_markdown_escapes_markup():
    sql = "SELECT '<b>*a*|[x](y) & _z_' AS order_id, 5 AS n"
    heading, rule, row = shown(sql, "markdown").splitlines()
    assert row == r"| &lt;b&gt;\*a\*\|[x]\(y) &amp; \_z\_ |   5 |"
    assert heading.split() == ["|", "order_id", "|", "n", "|"]
    assert rule == f"| {'-' * 35} | --: |"


def test_empty_results_keep_their_columns():
    sql = "SELECT 1.5::DOUBLE AS a, ['x'] AS b LIMIT 0"
    assert shown(sql) == "a  b\n─  ─\n(0 rows)\n"
    assert shown(sql, "csv") == "a,b\n"
    assert shown(sql, "json") == "[]\n"
    assert shown(sql, "markdown") == "|   a | b   |\n| --: | --- |\n"


def test_rows_keep_their_order_across_batches():
    sql = "SELECT range AS n, sqrt(range) AS root FROM range(130000)"
    expected = [(n, math.sqrt(n)) for n in range(130000)]
    assert [(int(n), float(root)) for n, root in csv_rows(sql)[1:]] == expected
    assert [(row["n"], row["root"]) for row in strict_json(shown(sql, "json"))] == expected


def test_times_are_shown_in_the_zone_of_the_result():
    sql = "SET TimeZone = 'Asia/Tokyo'; SELECT [TIMESTAMPTZ '2024-01-01 00:00:00+00'] AS t"
    assert strict_json(shown(sql, "json")) == [{"t": ["2024-01-01 09:00:00+09"]}]


def test_every_type_is_written_in_every_format():
    sql = f"SELECT * EXCLUDE ({', '.join(CHANGED_BY_ARROW)}) FROM test_all_types()"
    source = duckdb.sql(sql)
    texts = duckdb.sql(f"SELECT COLUMNS(*)::VARCHAR FROM ({sql})").fetchall()

    _, *rows = csv_rows(sql)
    for row, expected in zip(rows, texts, strict=True):
        for cell, text, column_type in zip(row, expected, source.types, strict=True):
            if text is None:
                assert cell == ""
            elif column_type.id in NESTED:
                assert isinstance(strict_json(cell), list | dict)
            else:
                assert cell == text
    records = strict_json(shown(sql, "json"))
    assert list(records[0]) == source.columns
    assert set(records[2].values()) == {None}
    assert len(shown(sql).splitlines()) == 6
    assert len(shown(sql, "markdown").splitlines()) == 5
