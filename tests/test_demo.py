"""The demo holds the patterns that docs/demo.md promises; plain SQL measures them."""

import re
from pathlib import Path

import pytest

import dmql
from dmql import demo

ORDERS = """
    SELECT order_id, any_value(age) AS age, any_value(income) AS income,
        any_value(region) AS region, list(product) AS items
    FROM sales JOIN products USING (product_id) JOIN customers USING (customer_id)
    GROUP BY order_id"""


def rows(con, sql):
    return [tuple(row.values()) for row in con.execute(sql).to_pylist()]


def value(con, sql):
    [(only,)] = rows(con, sql)
    return only


def test_it_creates_its_tables_and_nothing_else(shop):
    manual = (Path(__file__).parents[1] / "docs/demo.md").read_text(encoding="utf-8")
    documented = re.findall(r"^\| `(\w+)` \|.*\|.*\|$", manual, re.MULTILINE)
    assert [name for (name,) in rows(shop, "SHOW TABLES")] == sorted(documented)
    assert rows(shop, "FROM duckdb_functions() WHERE function_name LIKE '%demo%'") == []


def test_it_is_the_same_on_one_thread(shop):
    with dmql.connect(threads=1) as again:
        demo.load(again)
        for table in shop.execute("SHOW TABLES")["name"].to_pylist():
            assert again.execute(f"FROM {table}").equals(shop.execute(f"FROM {table}"))


def test_it_leaves_a_database_with_one_of_its_names_alone():
    with dmql.connect() as con:
        con.execute("CREATE TABLE Sales AS SELECT 7 AS mine")
        with pytest.raises(dmql.Error, match="already exist: sales"):
            demo.load(con)
        assert rows(con, "SHOW TABLES") == [("Sales",)]
        assert rows(con, "FROM sales") == [(7,)]


def test_every_fact_has_one_row_in_each_dimension(shop):
    star = """SELECT count(*) FROM sales
        JOIN products USING (product_id) JOIN categories USING (category_id)
        JOIN customers USING (customer_id) JOIN stores USING (store_id)
        JOIN calendar USING (time_id)"""
    assert value(shop, star) == value(shop, "SELECT count(*) FROM sales")
    assert value(shop, star) == value(shop, "SELECT count(DISTINCT (basket, item)) FROM baskets")
    assert 9_900 < value(shop, "SELECT count(DISTINCT basket) FROM baskets") <= 10_000
    assert value(shop, "SELECT count(DISTINCT state) FROM stores WHERE city = 'Portland'") == 2


@pytest.mark.parametrize(
    ("items", "buyers", "chance"),
    [
        (["pasta", "tomato sauce", "parmesan"], "true", 0.08),
        (["bread", "butter", "jam"], "true", 0.06),
        (["tortillas", "salsa", "avocados"], "region = 'South'", 0.15),
        (["diapers", "baby wipes"], "age BETWEEN 25 AND 39", 0.25),
        (["tea", "cookies"], "age >= 60", 0.25),
        (["red wine", "brie"], "income >= 100000", 0.3),
    ],
)
def test_bundles(shop, items, buyers, chance):
    whole = f"list_has_all(items, {items})::INTEGER"
    shares = dict(rows(shop, f"SELECT {buyers}, avg({whole}) FROM ({ORDERS}) GROUP BY 1"))
    assert shares[True] == pytest.approx(chance * 0.85 ** len(items), rel=0.15)
    assert shares.get(False, 0) < 0.005


def test_purchase_sequence(shop):
    [(makers, grinders, descalers)] = rows(
        shop,
        """SELECT count(maker), count(*) FILTER (maker < grinder),
            count(*) FILTER (grinder < descaler)
        FROM (
            SELECT min(order_id) FILTER (product = 'coffee maker') AS maker,
                min(order_id) FILTER (product = 'coffee grinder') AS grinder,
                max(order_id) FILTER (product = 'descaler') AS descaler
            FROM sales JOIN products USING (product_id) GROUP BY customer_id)""",
    )
    assert makers == pytest.approx(0.12 * 2000, rel=0.15)
    assert grinders == pytest.approx(0.75 * makers, rel=0.15)
    assert descalers > grinders / 2


def test_click_funnel(shop):
    views = dict(rows(shop, "SELECT page, count(*) FROM clicks GROUP BY page"))
    reach = [views[page] / views["home"] for page in ("product", "cart", "pay")]
    assert reach == pytest.approx([0.7, 0.35, 0.14], abs=0.02)
    before_paying = """SELECT DISTINCT previous FROM (
        SELECT page, lag(page) OVER (PARTITION BY visitor ORDER BY time) AS previous FROM clicks)
        WHERE page = 'pay' ORDER BY 1"""
    assert rows(shop, before_paying) == [("cart",), ("help",)]


def test_churn_drivers(shop):
    rates = rows(
        shop,
        """SELECT CASE WHEN plan = 'monthly' AND support_calls >= 3 THEN 'calls'
            WHEN segment = 'budget' AND age < 30 THEN 'young' ELSE 'rest' END,
            avg((churned = 'yes')::INTEGER)
        FROM customers GROUP BY 1""",
    )
    assert dict(rates) == pytest.approx({"calls": 0.8, "young": 0.6, "rest": 0.05}, rel=0.25)


def test_revenue_drop(shop):
    worst, next_worst = rows(
        shop,
        """SELECT region, department,
            sum(revenue) FILTER (year = 2025) / sum(revenue) FILTER (year = 2024) AS kept
        FROM sales JOIN customers USING (customer_id) JOIN calendar USING (time_id)
            JOIN products USING (product_id) JOIN categories USING (category_id)
        GROUP BY ALL ORDER BY kept LIMIT 2""",
    )
    assert worst == ("West", "Drinks", pytest.approx(0.3, abs=0.05))
    assert next_worst[2] > 0.6


def test_every_step_of_the_tour_has_a_comment_and_a_short_result():
    with dmql.connect() as con:
        demo.load(con)
        for statement in demo.tour():
            assert statement.startswith("-- ")
            [result] = (result for result in con.results(statement) if result.has_rows)
            assert 0 < result.table.num_rows <= 15, statement
