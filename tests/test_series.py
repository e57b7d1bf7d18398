"""How series are read, and what all their statements share."""

import operator
from itertools import product

import pytest

import dmql
from dmql.display.charts.choice import chart_of

KINDS = [
    *(f"FORECAST USING {m}" for m in ("auto", "ets", "arima", "ar", "ma", "naive")),
    *(
        f"SMOOTHING USING {m}"
        for m in ("mean", "median", "exponential", "curve", "fourier", "wavelet")
    ),
    *("FORECAST WITH show = history", "FORECAST WITH show = parameters"),
    *("DECOMPOSITION", "AUTOCORRELATION", "ANOMALIES", "SPECTRUM", "WAVELETS"),
    *(
        f"SIMILAR SERIES GROUP BY t % 2 USING {m}"
        for m in ("correlation", "euclidean", "fourier", "subseries", "tolerant")
    ),
]
AWKWARD = {
    "no rows": "SELECT 1 AS t, 1.5 AS x WHERE false",
    "one row": "SELECT 1 AS t, 1.5 AS x",
    "two rows": "SELECT range AS t, range AS x FROM range(2)",
    "six rows": "SELECT range AS t, hash(range) % 9 + 1 AS x FROM range(6)",
    "no value": "SELECT range AS t, NULL::DOUBLE AS x FROM range(9)",
    "no time": "SELECT NULL::INT AS t, 1 AS x FROM range(9)",
    "constant": "SELECT range AS t, 0.1 AS x FROM range(40)",
    "zeros": "SELECT range AS t, false AS x FROM range(40)",
    "not finite": "SELECT range AS t, [1, 'nan', 'inf', 3e0][t % 4 + 1] AS x FROM range(40)",
    "tiny": "SELECT range AS t, (hash(range) % 9) * 1e-300 AS x FROM range(40)",
    "wild": "SELECT range AS t, 10 ** (hash(range) % 190 - 95.0) AS x FROM range(40)",
}


def every_kind(rows):
    with dmql.connect() as con:
        con.execute(f"CREATE TABLE s AS SELECT t::INT AS t, x FROM ({rows})")
        for number, kind in enumerate(KINDS):
            value = "sum(x::DOUBLE)" if number % 2 else "x"
            partitions = "PARTITION BY t < 30" * (number % 3 == 0)
            yield con.execute(f"MINE {kind} ANALYZE {value} FROM s SEQUENCE BY t {partitions}")


@pytest.fixture(scope="module")
def usual():
    return [table.schema for table in every_kind("SELECT range AS t, t % 7 AS x FROM range(40)")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", AWKWARD.values(), ids=AWKWARD)
@pytest.mark.hostile
def test_awkward_series_give_the_usual_columns(usual, rows):
    for kind, table, schema in zip(KINDS, every_kind(rows), usual, strict=True):
        assert table.schema == schema, kind
        if "lower" in table.column_names and "value" not in table.column_names:
            assert not table["forecast"].null_count, kind


STEPS = """
DATE '2024-01-01' + n | a day | 2024-01-26
DATE '2024-01-01' + 14 * n | 2 weeks | 2024-12-16
(DATE '2022-01-15' + to_months(n))::DATE | a month | 2024-02-15
last_day(DATE '2022-01-01' + to_months(n)) | a month | 2024-02-29
last_day(DATE '2022-01-01' + to_months(n)) - n % 3 | a month | 2024-02-29
make_date(2000 + n, 7, 1) | a year | 2025-07-01
DATE '2024-01-01' + n // 5 * 7 + n % 5 | a working day (5 a week) | 2024-02-05
DATE '2024-01-01' + n // 6 * 7 + n % 6 | a working day (6 a week) | 2024-01-30
strftime(DATE '2022-01-01' + to_months(n), '%Y-%m') | a month | 2024-02
2018 + n // 4 || '-Q' || n % 4 + 1 | a quarter | 2024-Q2
202201 + n // 12 * 100 + n % 12 | a month | 202402
strftime(DATE '2024-01-08' + n, '%Y%m%d')::INT | a day | 20240202
DATE '2024-01-01' + to_minutes(15 * n) | 15 minutes | 2024-01-01 06:15:00
DATE '2024-01-01' + to_seconds(60 * n + n % 23 * n % 7 * 0.041) | a minute | 2024-01-01 00:25:00
TIMESTAMPTZ '2024-03-20' + to_days(n) | a day | 2024-04-14 00:00:00+02
TIMESTAMPTZ '2024-03-31' + to_hours(n) | an hour | 2024-04-01 02:00:00+02
1900 + 5 * n | 5 | 2025
n * 0.1::DOUBLE | 0.1 | 2.5
n * 0.25 | 0.25 | 6.25
"""


@pytest.mark.parametrize("line", STEPS.strip().splitlines())
def test_the_step_is_found_despite_a_gap(con, line):
    times, step, two_ahead = line.split(" | ")
    con.execute(
        f"SET TimeZone = 'Europe/Berlin'; CREATE TABLE s AS SELECT {times} AS t, n AS x "
        "FROM (SELECT range::INT AS n FROM range(24)) WHERE n <> 9 ORDER BY hash(n)"
    )
    ahead = "MINE FORECAST ANALYZE x FROM s SEQUENCE BY t USING naive WITH horizon = 2"
    assert con.execute(f"SELECT t::VARCHAR FROM ({ahead})")[0][1].as_py() == two_ahead
    assert con.notices[0].startswith(f"At a step of {step}, 1 missing value is interpolated.")
    con.execute("MINE SMOOTHING ANALYZE x FROM s SEQUENCE BY t")
    assert con.execute("DRILL THROUGH ROW 12")["x"].to_pylist() == [11]


@pytest.mark.parametrize("order", ["id, t", "t, id", "id DESC, t", "id, t DESC", "hash(id, t)"])
@pytest.mark.parametrize(
    "times",
    [
        [range(9), range(9)],
        [range(2, 5), range(9), range(8, 9)],
        [range(5), range(3, 9)],
        [range(9), [1, 2, 5, 8]],
        [[0, 1, 2, 4], [0, 1, 2, 4]],
    ],
)
def test_rows_in_any_order_give_each_series_all_its_times(con, times, order):
    rows = [(id_, t, 10.0 * id_ + t) for id_, own in enumerate(times) for t in own]
    con.execute(f"CREATE TABLE s AS FROM (VALUES {str(rows)[1:-1]}) v(id, t, x) ORDER BY {order}")
    statement = "MINE SMOOTHING ANALYZE x FROM s SEQUENCE BY t PARTITION BY id"
    found = [(row["id"], row["t"], row["value"]) for row in con.execute(statement).to_pylist()]
    assert found == [
        (id_, t, 10 * id_ + t if t in own else None)
        for id_, own in enumerate(times)
        for t in range(own[0], own[-1] + 1)
    ]
    con.execute("INSERT INTO s VALUES (1, 4, 0), (1, 4, 0)")
    with pytest.raises(dmql.Error, match="Several rows have t = 4"):
        con.execute(statement)


def test_a_series_with_only_an_incomplete_period_leaves_the_others_alone(con):
    con.execute(
        "CREATE TABLE s AS SELECT id, DATE '2024-01-01' + range::INT AS t "
        "FROM (VALUES (1, 5, 7), (2, 5, 70), (3, 7, 28)) v(id, a, b), range(a, b)"
    )
    found = con.execute(
        "MINE SMOOTHING ANALYZE count(*) FROM s SEQUENCE BY t AT week PARTITION BY id"
    )
    assert found["id"].to_pylist() == [2] * 9 + [3] * 9
    assert found["value"].to_pylist() == [7] * 12 + [0] * 6


def test_limits_hold_within_each_partition(con):
    con.execute("CREATE TABLE s AS SELECT range // 5 AS id, range AS t, t AS value FROM range(11)")
    statement = "MINE SMOOTHING ANALYZE value FROM s SEQUENCE BY t PARTITION BY id"
    assert con.execute(f"{statement} LIMIT 2")["t"].to_pylist() == [0, 1, 5, 6, 10]
    assert con.execute(f"{statement} ORDER BY t DESC LIMIT 1")["t"].to_pylist() == [10, 9, 4]
    assert con.execute(f"{statement} LIMIT 0")["t"].to_pylist() == []


def test_weekly_series_may_fall_on_different_weekdays(con):
    found = con.execute(
        "MINE FORECAST ANALYZE range FROM range(20) PARTITION BY range % 2 AS shop "
        "SEQUENCE BY DATE '2024-01-01' + (range // 2 * 7 + range % 2)::INT WITH horizon = 1"
    )
    assert list(map(str, found[1].to_pylist())) == ["2024-03-11", "2024-03-12"]


def test_a_cube_gives_the_series_of_its_cells_and_can_be_navigated(shop):
    shop.execute(
        "DEFINE DIMENSION calendar AS (time_id, date);"
        "DEFINE DIMENSION stores AS (store_id, state);"
        "DEFINE CUBE trade [calendar, stores] FROM sales: takings = sum(revenue), "
        "buyers = count(DISTINCT customer_id)"
    )
    for measure in ("takings", "buyers"):
        cells = shop.execute(f"COMPUTE CUBE trade ANALYZE {measure} BY state, date AT quarter")
        shop.execute(
            f"MINE SMOOTHING ANALYZE {measure} FROM trade "
            "SEQUENCE BY date AT month PARTITION BY state"
        )
        series = shop.execute("ROLL UP ON date")
        assert series["quarter"] == cells["quarter"]
        assert series["value"].to_pylist() == pytest.approx(
            list(map(float, cells[measure].to_pylist()))
        )
    assert set(shop.execute("SLICE state = 'Maine'")["state"].to_pylist()) == {"Maine"}


def test_names_stay_names_and_explain_mines_nothing(con):
    odd = '"it\'s ""x"""'
    con.execute(f"CREATE TABLE s AS SELECT range AS value, range % 3 AS {odd} FROM range(30)")
    for kind in KINDS[::2]:
        statement = f"MINE {kind.replace('t % 2', odd)} ANALYZE {odd} FROM s SEQUENCE BY value"
        names = con.execute(f"{statement} AS kept").column_names
        assert con.execute("FROM kept").column_names == names == list(dict.fromkeys(names))
        assert "find its step" in str(con.execute(f"EXPLAIN {statement}").to_pydict())


def drawn(spec):
    """The rows of each layer's marks."""
    parts = spec.get("layer") or spec.get("vconcat")
    return [own for part in parts for own in drawn(part)] if parts else [spec["data"]["values"]]


def test_a_forecast_is_drawn_as_a_band_after_its_own_history(con):
    con.execute(
        "CREATE TABLE s AS SELECT 'a' AS item, range AS t, 1 + range % 3 AS x FROM range(30) "
        "UNION ALL SELECT 'b', range, 7 FROM range(20)"
    )
    [result] = con.results("MINE FORECAST ANALYZE sum(x) FROM s SEQUENCE BY t PARTITION BY item")
    band, history, *_ = drawn(chart_of(result).spec["vconcat"][1])
    assert [mark["y2"] for mark in band] == result.table["upper"].to_pylist()[10:]
    assert [mark["y"] for mark in history] == [7] * 20 + [0] * 10


def test_period_conditions_agree_with_sets_of_instants(con):
    ends = [None, 1, 2, 3]
    periods = [(a, b) for a, b in product(ends, ends) if a is None or b is None or a < b]
    instants = [set(range(a or 0, b or 5)) for a, b in periods]
    con.execute("CREATE TABLE s (id INT, since INT, until INT)")
    for number, period in enumerate(periods):
        con.execute("INSERT INTO s VALUES (?, ?, ?)", [number, *period])

    def kept(test):
        statement = f"COMPUTE CUBE BY id FROM s WHERE id >= 0 AND (PERIOD(since, until) {test})"
        return con.execute(statement)["id"].to_pylist()

    tests = {
        "OVERLAPS": operator.and_,
        "DURING": operator.le,
        "NOT CONTAINS": lambda a, b: not a >= b,
    }
    for (period, other), (word, holds) in product(
        zip(periods, instants, strict=True), tests.items()
    ):
        expected = [number for number, own in enumerate(instants) if holds(own, other)]
        assert kept(f"{word} PERIOD{period}".replace("None", "NULL")) == expected
    for instant in range(5):
        assert kept(f"CONTAINS {instant} + 0") == [
            n for n, own in enumerate(instants) if instant in own
        ]
