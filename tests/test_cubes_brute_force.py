"""Cubes over random snowflakes, against hand-written SQL over the base tables."""

import math
from collections import defaultdict
from itertools import combinations

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given, note
from hypothesis import strategies as st

import dmql

TABLES = [
    "kind (kind_id INT, category TEXT, family TEXT)",
    "item (item_id INT, brand TEXT, kind_id INT)",
    "day (day_id INT, month INT, year INT)",
    "facts (item_id INT, day_id INT, channel TEXT, amount DECIMAL(9, 2), units INT)",
]
DEFINITIONS = """
    DEFINE DIMENSION item AS (item_id, brand, kind(kind_id, category, family))
    DEFINE DIMENSION day AS (day_id, month, year)
    DEFINE CUBE facts [item, day, channel]: revenue = sum(amount)"""
JOINED = """facts LEFT JOIN item USING (item_id) LEFT JOIN kind USING (kind_id)
    LEFT JOIN day USING (day_id)"""
LEVELS = ["item_id", "brand", "category", "family", "month", "year", "channel"]
ADDITIVE = ["count(*)", "sum(amount)", "avg(amount)", "count(amount)", "sum(amount) / sum(units)"]
MEASURES = [*ADDITIVE, "min(brand)", "max(amount)", "median(amount)", "count(DISTINCT units)"]
CONDITIONS = ["true", "units > 1", "family = 'a'", "year IS NULL OR brand <> 'b'"]
HAVING = [
    "true",
    "count(*) >= 2",
    "3 < count(*) AND avg(units) > 1",
    "sum(units) > 4",
    "sum(amount) >= 1.5",
    "max(amount) >= 2 AND min(units) < 2",
    "count(DISTINCT units) > 1",
    "count(*) >= 4 OR count(*) = 1",
    "count(*) <= 2",
]

words = st.sampled_from(["a", "A", "b", "ALL", None])
numbers = st.sampled_from([1, 2, None])


def rows_of(keys, *columns):
    return st.lists(st.tuples(keys, *columns), max_size=5, unique_by=lambda row: row[0])


@st.composite
def warehouses(draw):
    """Some facts lack their member, and some members their parent."""
    key = st.integers(-1, 3)
    link = key | st.none() if draw(st.booleans()) else key
    amounts = st.none() | st.decimals(draw(st.sampled_from([-2, 0])), 3, places=2)
    contents = [
        rows_of(key, words, words),
        rows_of(key | st.none(), words, link),
        rows_of(key, numbers, numbers),
        st.lists(st.tuples(link, link, words, amounts, st.integers(1, 3)), max_size=14),
    ]
    script = []
    for table, strategy in zip(TABLES, contents, strict=True):
        script.append(f"CREATE OR REPLACE TABLE {table}")
        if rows := draw(strategy):
            values = ", ".join(f"({', '.join(map(dmql.sql.literal, row))})" for row in rows)
            script.append(f"INSERT INTO {table.split()[0]} VALUES {values}")
    return "; ".join(script)


@pytest.fixture(scope="module", params=["as they are", "as if they were many"])
def cube(request):
    """A connection with the cube, and a plain one for the expected answers."""
    with dmql.connect() as con, duckdb.connect() as plain, pytest.MonkeyPatch.context() as patch:
        if request.param != "as they are":
            patch.setattr("dmql.planner.joins.FEWEST_FACTS_TO_TUNE", 0)

        con.execute(f"{'; '.join(f'CREATE TABLE {own}' for own in TABLES)}; {DEFINITIONS}")

        def load(script):
            note(script)
            plain.execute(script)
            con.execute(script)
            return con, plain

        yield load


def assert_same_cells(result, expected):
    def comparable(row):
        return [
            round(float(c), 9) if isinstance(c, float | int) or hasattr(c, "quantize") else c
            for c in row
        ]

    rows = zip(*(column.to_pylist() for column in result.columns), strict=True)
    assert sorted(map(comparable, rows), key=repr) == sorted(map(comparable, expected), key=repr)


def cuboid(plain, levels, measures, where="true", having="true"):
    listed = ", ".join([*levels, *measures])
    grouping = f"GROUP BY {', '.join(levels)}" if levels else ""
    return plain.sql(
        f"SELECT {listed} FROM {JOINED} WHERE {where} {grouping} HAVING {having}"
    ).fetchall()


some_levels = st.lists(st.sampled_from(LEVELS), min_size=1, max_size=3, unique=True)
some_measures = st.one_of(
    st.lists(st.sampled_from(names), min_size=1, max_size=3, unique=True)
    for names in (ADDITIVE, MEASURES)
)


@given(warehouses(), some_levels, some_measures, st.sampled_from(CONDITIONS))
def test_a_cuboid(cube, script, levels, measures, where):
    con, plain = cube(script)
    statement = (
        f"COMPUTE CUBE facts BY {', '.join(levels)} ANALYZE {', '.join(measures)} WHERE {where}"
    )
    assert_same_cells(con.execute(statement), cuboid(plain, levels, measures, where))


@given(warehouses(), some_levels, some_measures, st.sampled_from(HAVING))
def test_subtotals_and_icebergs(cube, script, levels, measures, having):
    con, plain = cube(script)
    expected = []
    for size in range(len(levels) + 1):
        for kept in combinations(levels, size):
            for row in cuboid(plain, kept, measures, having=having):
                members = [row[kept.index(level)] if level in kept else None for level in levels]
                expected.append([*members, *row[size:], [lv for lv in levels if lv not in kept]])
    result = con.execute(
        f"COMPUTE CUBE facts CUBE BY {', '.join(levels)} "
        f"ANALYZE {', '.join(measures)} HAVING {having}"
    )
    assert_same_cells(result, expected)


STEPS = [
    f"{move} ON {name}" for move in ("ROLL UP", "ROLL UP", "DRILL DOWN") for name in ("item", "day")
]


@given(warehouses(), some_measures, st.lists(st.sampled_from(STEPS), min_size=1, max_size=4))
def test_navigation(cube, script, measures, steps):
    con, plain = cube(script)
    con.execute(f"COMPUTE CUBE facts BY brand, month ANALYZE {', '.join(measures)}")
    for step in steps:
        try:
            result = con.execute(step)
        except dmql.Error as error:
            assert "finest level" in error.message or "has no level" in error.message
            continue
        levels = result.column_names[: -len(measures)]
        assert_same_cells(result, cuboid(plain, levels, measures))


@given(warehouses(), st.sampled_from(["family", "month", "channel"]))
def test_the_last_value_is_summed_over_the_other_dimensions(cube, script, level):
    con, plain = cube(script)
    series = defaultdict(list)
    for member, *keys, day, units in plain.sql(
        f"SELECT {level}, item_id, channel, day_id, units FROM {JOINED}"
    ).fetchall():
        for cell in ((member, ()), (None, (level,))):
            series[cell, *keys].append((-math.inf if day is None else day, units))
    totals = defaultdict(int)
    for (cell, *_), rows in series.items():
        totals[cell] += sum(units for day, units in rows if day == max(rows)[0])
    expected = [(member, total, list(rolled)) for (member, rolled), total in totals.items()]
    result = con.execute(f"COMPUTE CUBE facts CUBE BY {level} ANALYZE last(units) OVER day")
    assert_same_cells(result, expected or [(None, None, [level])])


@given(warehouses(), some_levels, st.data())
def test_drill_through_gives_the_facts_of_the_cell(cube, script, levels, data):
    con, _ = cube(script)
    cells = con.execute(
        f"COMPUTE CUBE facts CUBE BY {', '.join(levels)} ANALYZE count(*), sum(units)"
    )
    number = data.draw(st.integers(1, len(cells)))
    [cell] = cells.slice(number - 1, 1).to_pylist()
    units = con.execute(f"DRILL THROUGH ROW {number}")["units"].to_pylist()
    assert (len(units), sum(units)) == (cell["count"], cell["sum(units)"] or 0)


SMALL = """
    CREATE TABLE item AS FROM (VALUES (1, 'pen', 'office'), (2, 'ink', 'office')) v(id, name, kind);
    CREATE TABLE shop AS FROM (VALUES (1, 'Bonn')) v(shop_id, city);
    CREATE TABLE facts AS FROM (VALUES (1, 1, 10), (2, 1, 20)) v(id, shop_id, amount);
    DEFINE DIMENSION item AS (id, name, kind) DEFINE DIMENSION shop AS (shop_id, city)
    DEFINE CUBE sales [item, shop] FROM {facts}: revenue = sum(amount)"""


def plan(con, statement):
    return "\n".join(con.execute(f"EXPLAIN {statement}")["detail"].to_pylist())


def test_only_the_named_dimensions_are_joined(con):
    con.execute(SMALL.format(facts="facts"))
    for statement in ("COMPUTE CUBE sales BY kind", "MINE ITEMSETS RELATED TO kind FROM sales"):
        assert '"item"' in plan(con, statement)
        assert '"shop"' not in plan(con, statement)
    assert "JOIN" not in plan(con, "COMPUTE CUBE sales BY id")


@pytest.mark.parametrize(
    ("facts", "clauses", "is_reused"),
    [
        ("facts", "", True),
        ("facts", "ANALYZE avg(amount) WHERE city = 'Bonn'", True),
        ("facts", "ANALYZE median(amount)", False),
        ("facts", "WHERE random() < 2", False),
        ("facts", "WHERE current_date > DATE '2000-01-01'", False),
        ("facts", "WHERE id IN (SELECT id FROM seen)", False),
        ("seen", "", False),
        ("frame", "", False),
    ],
)
def test_when_a_roll_up_reuses_the_finer_result(con, facts, clauses, is_reused):
    con.register("frame", pa.table({"id": [1], "shop_id": [1], "amount": [1]}))
    tables, _, definitions = SMALL.format(facts=facts).partition("DEFINE")
    con.execute(f"{tables} CREATE VIEW seen AS FROM facts; DEFINE {definitions}")
    con.execute(f"COMPUTE CUBE sales BY name {clauses}")
    assert ("Reuse" in plan(con, f"COMPUTE CUBE sales BY kind {clauses}")) == is_reused


@pytest.mark.parametrize("writer", ["itself", "another", "another, begun earlier", "its lender"])
def test_a_roll_up_sees_every_write(tmp_path, writer):
    file = tmp_path / "shop.duckdb"
    with (
        duckdb.connect(file) as other,
        dmql.connect(other if writer == "its lender" else file) as con,
    ):
        con.execute(SMALL.format(facts="facts"))
        write = "UPDATE facts SET amount = amount + 1"
        if writer == "another, begun earlier":
            other.execute(f"BEGIN; {write}")
            write = "COMMIT"
        con.execute("COMPUTE CUBE sales BY name")
        (con if writer == "itself" else other).execute(write)
        assert con.execute("ROLL UP ON item").to_pylist() == [{"kind": "office", "revenue": 32}]


def test_a_roll_up_sees_the_write_of_a_passing_connection(tmp_path):
    with dmql.connect(tmp_path / "shop.duckdb") as con:
        con.execute(SMALL.format(facts="facts") + " COMPUTE CUBE sales BY name")
        with duckdb.connect(tmp_path / "shop.duckdb") as other:
            other.execute("DELETE FROM facts WHERE id = 1")
        assert con.execute("ROLL UP ON item")["revenue"].to_pylist() == [20]


def test_definitions_persist_and_a_read_only_database_takes_temporary_ones(tmp_path):
    file = tmp_path / "shop.duckdb"
    with dmql.connect(file) as con:
        con.execute(SMALL.format(facts="facts"))
    with dmql.connect(file, read_only=True) as con:
        con.execute("DEFINE HIERARCHY goods ON item AS [name, kind]")
        assert con.execute("COMPUTE CUBE sales BY name").column_names == ["kind", "name", "revenue"]
        with pytest.raises(dmql.Error, match="open read-only"):
            con.execute("DROP CUBE sales")
    with dmql.connect(file) as con:
        assert con.execute("COMPUTE CUBE sales BY name").column_names == ["name", "revenue"]
