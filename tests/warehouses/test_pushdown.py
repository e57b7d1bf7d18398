"""Generated queries give on a warehouse what they give on the same rows in DuckDB."""

import math

import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

import dmql

ROWS = """
SELECT range::INTEGER AS id,
       [1, 2, -3, NULL, 0, 7][range % 6 + 1]::INTEGER AS n,
       [0.10, 0.20, NULL, 0.30, -19.99][range % 5 + 1]::DECIMAL(8, 2) AS price,
       [0.5, -2.25, 1e10, NULL][range % 4 + 1]::DOUBLE AS x,
       ['a', 'A', 'a ', 'á', NULL, '', 'B', 'it''s\\', '茶', '50%', 'ab'][range % 11 + 1] AS word,
       [true, false, NULL][range % 3 + 1] AS flag,
       DATE '2024-12-29' + nullif(range % 7, 3)::INTEGER AS day,
       TIMESTAMP '2024-12-31 22:00' + INTERVAL (nullif(range % 8, 5)) HOUR AS moment,
       TIMESTAMPTZ '2024-12-31 20:00+00' + INTERVAL (nullif(range % 9, 2) * 2) HOUR AS instant
FROM range(60)"""
OTHERS = """
FROM (VALUES (1, 'a', 10), (1, 'A', 20), (2, 'a ', 30), (NULL, NULL, 40), (5, 'B', NULL))
AS t(n, label, weight)"""

TESTS = [
    *("t.n > 0", "t.n IN (1, -3, NULL)", "t.n NOT IN (1, 2)", "t.n % 2 = -1", "t.n / 2 = 0.5"),
    *("t.n IS DISTINCT FROM 2", "t.n - 5 < id * -1", "t.n // 2 = 0", "1 / t.n > 9", "t.n = '1'"),
    *("price = 0.3", "price + 0.2 = 0.3", "price * t.n BETWEEN 0.1 AND 0.6", "price < x"),
    *("x > 1e9", "isfinite(x)", "coalesce(x, price) < 0.3", "x / 4 = 0.125"),
    *("word = 'a'", "word < 'a'", "word >= 'á'", "word IN ('A', '茶', 'it''s\\')", "word <> ''"),
    *("word LIKE 'a%'", "word LIKE '%A%'", "word LIKE '_'", "contains(word, '%')"),
    *("upper(word) = 'A'", "word BETWEEN 'B' AND 'a'", "word COLLATE nocase = 'a'"),
    *("flag", "NOT flag", "flag IS NULL", "flag = (t.n > 1)", "flag::INTEGER = 0"),
    *("day > '2025-01-01'", "year(day) = 2025", "day < moment", "week(day) = 1"),
    *("day >= DATE '2025-01-02' - INTERVAL 36 HOUR", "day < current_date", "month(moment) = 12"),
    *("moment = '2025-01-01'", "moment::DATE = day", "moment <= DATE '2025-01-01'"),
    *("date_diff('day', DATE '1969-12-30', day) = 20091", "epoch(moment) > 1735689600"),
    *("instant > '2025-01-01'", "instant < DATE '2025-01-01'", "instant::DATE = day"),
    *("CASE WHEN flag THEN word ELSE 'A' END = 'A'", "t.n IN (SELECT n FROM others)"),
    "EXISTS (SELECT 1 FROM others AS inside WHERE inside.label = word AND weight > 10)",
]
KEYS = [
    *("word", "t.n", "price", "x", "flag", "day", "moment", "instant", "t.n > 1", "price * 3"),
    *("year(day)", "date_trunc('month', moment)", "lower(word)", "hour(moment)", "id % 2"),
    *("CASE WHEN x > 0 THEN 'a' ELSE word END", "strftime(day, '%G-%V')", "instant::DATE"),
]
AGGREGATES = [
    *("count(*)", "count(x)", "count(DISTINCT word)", "count(DISTINCT t.n)", "count(lower(word))"),
    *("sum(t.n)", "sum(price)", "sum(price * t.n)", "sum(x)", "sum(abs(t.n))", "sum(DISTINCT t.n)"),
    *(
        "avg(t.n)",
        "avg(price)",
        "median(t.n)",
        "stddev_samp(price)",
        "var_pop(t.n)",
        "bool_or(flag)",
    ),
    *(
        "min(word)",
        "max(word)",
        "max(day)",
        "min(price)",
        "max(instant)",
        "min(moment)",
        "max(flag)",
    ),
    *("sum(price) FILTER (flag)", "count(*) FILTER (upper(word) = 'A')", "geomean(id + 1)"),
    *("sum(price) / count(*)", "sum(count(*)) OVER ()", "avg(x) FILTER (len(word) = 1)"),
    *(
        "avg(len(word))",
        "stddev(dayofyear(day)) FILTER (flag)",
        "avg(moment)",
        "sum(price * price)",
    ),
    "sum(id::BIGINT * 2000000000)",
]
SOURCES = [
    "facts AS t",
    "(SELECT * FROM facts WHERE id > 9) AS t",
    "(SELECT * REPLACE (trim(word) AS word) FROM facts) AS t",
    "(FROM facts UNION ALL FROM facts WHERE id < 5) AS t",
    "shared AS t",
    "trimmed AS t",
    "facts AS t JOIN others USING (n)",
    "facts AS t LEFT JOIN others AS o ON word = label",
    "facts AS t LEFT JOIN others AS o ON t.n = o.n AND weight > 10",
    "facts AS t FULL JOIN others AS o ON t.n = o.n",
    "others AS o LEFT JOIN facts AS t ON t.n = o.n",
    "others AS o LEFT JOIN (SELECT *, 1 AS one FROM facts) AS t ON t.n = o.n AND one = 1",
    "facts AS t, others AS o",
    "others AS o JOIN facts AS t ON day = DATE '2024-12-29' + o.n::INTEGER",
    "facts AS t JOIN nearby USING (n)",
    "nearby LEFT JOIN facts AS t USING (n)",
    "facts AS t LEFT JOIN nearby ON word = nearby.label JOIN others ON t.n = others.n",
    "facts AS t SEMI JOIN others USING (n)",
]


@st.composite
def queries(draw):
    def some(choices, least, most):
        return draw(st.lists(st.sampled_from(choices), min_size=least, max_size=most, unique=True))

    tests = draw(st.sampled_from([" AND ", " OR "])).join(f"({own})" for own in some(TESTS, 0, 2))
    rest = f"FROM {draw(st.sampled_from(SOURCES))}" + f" WHERE {tests}" * bool(tests)
    keys, shape = some(KEYS, 1, 2), draw(st.sampled_from(["rows", "DISTINCT", "total", *"gggg"]))
    listed, aggregates = ", ".join(keys), ", ".join(some(AGGREGATES, 1, 2))
    if shape == "total":
        query = f"SELECT {aggregates} {rest}"
    elif shape == "g":
        sets = f"GROUPING SETS ({', '.join(f'({key})' for key in keys)})"
        grouping = draw(st.sampled_from([listed, listed, f"ROLLUP ({listed})", sets]))
        having = draw(st.sampled_from(["", "", " HAVING count(*) > 5", " HAVING max(word) > 'a'"]))
        query = f"SELECT {listed}, {aggregates} {rest} GROUP BY {grouping}{having}"
    else:
        columns = draw(st.sampled_from([listed, listed, "*", "t.*"]))
        query = f"SELECT {shape.removeprefix('rows')} {columns} {rest}"
    trimmed = "SELECT * REPLACE (trim(word) AS word) FROM facts WHERE abs(id) <> 5"
    return f"WITH shared AS (FROM facts WHERE id <> 4), trimmed AS ({trimmed}) {query}"


def load(con):
    con.execute(f"""
        SET TimeZone = 'Asia/Tokyo';
        CREATE OR REPLACE TABLE facts AS {ROWS};
        CREATE OR REPLACE TABLE others AS {OTHERS};
        CREATE TEMP TABLE nearby AS {OTHERS}""")
    return con


@pytest.fixture(scope="module")
def both(address):
    with dmql.connect() as local, dmql.connect(address) as remote:
        yield load(local), load(remote)


def rows_of(table):
    def rounded(value):
        is_float = isinstance(value, float) and math.isfinite(value)
        return f"{round(value, 9) + 0.0:.9g}" if is_float else str(value)

    return sorted(zip(*(map(rounded, own.to_pylist()) for own in table.columns), strict=True))


def assert_agree(both, query):
    expected, result = (con.execute(query) for con in both)
    assert result.column_names == expected.column_names
    assert rows_of(result) == rows_of(expected)


@settings(max_examples=2 * settings().max_examples)
@given(queries())
def test_generated_queries(both, query):
    note(query)
    try:
        both[0].execute(query)
    except dmql.Error:
        return
    assert_agree(both, query)


def test_each_condition_and_aggregate(both):
    for test in TESTS:
        assert_agree(both, f"SELECT id FROM facts AS t WHERE {test}")
    for aggregate in AGGREGATES:
        assert_agree(both, f"SELECT word, {aggregate} FROM facts AS t GROUP BY word")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT t FROM facts AS t WHERE id = 1",
        "SELECT #2, #5 FROM facts JOIN others USING (n)",
        "SELECT COLUMNS('^w') FROM facts NATURAL JOIN others",
        "SELECT a, b FROM others AS t(a, b) WHERE b = 'a'",
        "SELECT n AS id, id AS n FROM facts WHERE n = 1 ORDER BY n DESC LIMIT 2",
        "SELECT word, sum(price) AS price FROM facts GROUP BY 1 HAVING price > 0 ORDER BY price",
        "SELECT (SELECT max(weight) FROM others WHERE others.n = facts.n) FROM facts",
        "SELECT count(*), sum(n) FROM facts WHERE id < 0",
        "SELECT label, count(*) FROM facts, nearby WHERE id < 0 GROUP BY label",
        "SELECT count(*) FROM (FROM facts LIMIT 7 OFFSET 55)",
        "SELECT count(*) FROM facts TABLESAMPLE 7 ROWS",
        "SELECT count(DISTINCT r) FROM (SELECT random() + n AS r FROM facts)",
        "WITH d AS MATERIALIZED (FROM facts WHERE random() < 0.5) FROM d EXCEPT FROM d",
        "SELECT DISTINCT word, count(*) OVER () FROM facts",
        "SELECT count(*) FROM (SELECT unnest([n, n]) FROM facts)",
        "SELECT list_transform([1], lambda n: n + id) FROM facts",
        "SELECT others.n, label FROM facts AS label JOIN others ON label.id = others.n",
        "WITH facts AS (SELECT id FROM facts WHERE id < 2) FROM facts JOIN facts AS b USING (id)",
        "WITH RECURSIVE r AS (SELECT 1 AS n UNION SELECT weight // 5 FROM r JOIN others USING (n)) "
        "FROM r",
        "FROM others PIVOT (sum(weight) FOR n IN (1, 2))",
        "FROM (PIVOT (FROM others) ON n USING sum(weight))",
        "SELECT weight, total FROM others, "
        "LATERAL (SELECT sum(price) AS total FROM facts WHERE facts.n = others.n)",
        "SELECT column_name FROM (DESCRIBE facts)",
    ],
)
def test_names_and_shapes(both, query):
    assert_agree(both, query)


@pytest.mark.parametrize(
    ("query", "shapes"),
    [
        ("SELECT word, upper(word), n FROM facts WHERE id < 10", [(10, 2)]),
        ("SELECT upper(label), id FROM facts JOIN others USING (n) WHERE n = 2", [(10, 2)]),
        ("FROM facts LIMIT 3", [(3, 9)]),
        ("SELECT upper(word) FROM (FROM facts WHERE day > '2025-01-03') LIMIT 3", [(3, 1)]),
        ("SELECT flag, sum(id), count(DISTINCT n) FROM facts GROUP BY 1", [(3, 3)]),
        (
            "SELECT strftime(date_trunc('year', moment), '%Y'), avg(n) FROM facts GROUP BY 1",
            [(3, 4)],
        ),
        ("SELECT label, sum(id) FROM facts JOIN nearby USING (n) GROUP BY 1", [(6, 3)]),
        ("SELECT word, count(*) FROM facts GROUP BY ALL ORDER BY ALL", [(11, 2)]),
        ("SELECT sum(n), avg(n), sum(id::BIGINT) FROM facts", [(1, 3)]),
        ("SELECT count(DISTINCT word) FROM facts", [(1, 1)]),
        ("SELECT stddev(dayofyear(day)) FROM facts", [(7, 2)]),
        (
            "SELECT weight, sum(id) FROM others JOIN facts ON upper(word) = label GROUP BY 1",
            [(5, 2), (11, 3)],
        ),
        (
            "SELECT id, b.n FROM facts, others AS a, others AS b "
            "WHERE facts.n = a.n AND upper(word) = b.label",
            [(30, 2), (5, 2)],
        ),
        ("SELECT n, count(*) FROM facts GROUP BY ROLLUP (n)", [(6, 2)]),
        ("SELECT count(*) FROM facts GROUP BY GROUPING SETS (n, word)", [(6, 1), (11, 1)]),
    ],
)
def test_what_crosses_the_network(both, transfers, query, shapes):
    both[1].execute(query)
    assert transfers == shapes


def test_bayes_adds_up_dates_there(both, transfers, monkeypatch):
    monkeypatch.setattr("dmql.tasks.shared.supervised.tally.MOST_WITNESSES", 5)
    both[1].execute("MINE CLASSIFICATION ANALYZE flag RELATED TO day, n > 0 FROM facts USING bayes")
    assert max(rows for rows, _ in transfers) < 60


def test_a_macro_may_hide_an_aggregate(both):
    for con in both:
        con.execute("SELECT sum(n) FROM facts; CREATE MACRO total(x) AS sum(x)")
    assert_agree(both, "SELECT word, total(n), count(*) FROM facts GROUP BY word")
