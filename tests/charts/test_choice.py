"""Which picture a result gets, and what users can do with it."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

import dmql
from tests.charts.reading import drawn, marks_of, notes_of, texts_of

RULES = "MINE ASSOCIATIONS RELATED TO item FROM baskets GROUP BY basket WITH support = 1%"
CHURN = "MINE CLASSIFICATION AS m ANALYZE churned RELATED TO * FROM customers"
CLUSTERS = "MINE CLUSTERS RELATED TO age, income FROM customers WITH k = 3"
VISITS = "RELATED TO page FROM visits GROUP BY session SEQUENCE BY position"
YEARS = "FOR now WHERE year = 2025 VERSUS before WHERE year = 2024"

BEST = {
    RULES: "scatter",
    f"{RULES} LIMIT 5": "bar",
    f"{RULES} DISPLAY AS network chart": "network",
    f"SELECT antecedent, consequent, lift FROM ({RULES})": "bar",
    "MINE ITEMSETS RELATED TO item FROM baskets GROUP BY basket LIMIT 5": "bar",
    CHURN: "tree",
    f"{CHURN}; SELECT conditions, prediction, count FROM m": "tree",
    f"{CHURN} USING rules; FROM m": "bar",
    f"{CHURN}; EVALUATE m": "roc",
    f"{CHURN}; EVALUATE m ON customers DISPLAY AS confusion matrix": "heat map",
    "MINE PREDICTION AS m ANALYZE income RELATED TO age FROM customers; EVALUATE m": "scatter",
    CLUSTERS: "scatter",
    f"{CLUSTERS} DISPLAY AS pie": "pie",
    f"{CLUSTERS.replace('CLUSTERS', 'CLUSTERS AS m')}; SELECT * FROM m": "scatter",
    f"FROM ({CLUSTERS}) WHERE cluster < 3": "scatter",
    "MINE CLUSTERS RELATED TO price FROM products USING ward WITH dendrogram = true": "dendrogram",
    "MINE OUTLIERS RELATED TO age, income FROM customers LIMIT 5": "scatter",
    "MINE OUTLIERS RELATED TO income FROM customers LIMIT 5": "bar",
    f"MINE DRIVERS ANALYZE revenue {YEARS} RELATED TO department, region FROM shop": "waterfall",
    "MINE CONTRASTS ANALYZE churned RELATED TO plan, segment FROM customers": "bar",
    "MINE RELEVANCE ANALYZE churned RELATED TO plan, segment FROM customers": "bar",
    f"MINE PATHS {VISITS} WITH support = 5%": "flow",
    f"MINE PATHS MATCHING 'home' * 'pay' {VISITS}": "funnel",
    f"MINE TRANSITIONS {VISITS}": "flow",
    "COMPUTE CUBE shop BY department, region": "heat map",
    "COMPUTE CUBE shop BY month, region": "line",
    "COMPUTE CUBE shop BY region DISPLAY AS pie chart; SLICE year = 2025": "pie",
    "COMPUTE CUBE shop BY department, year; PIVOT ON year": "heat map",
    "SELECT region, count(*) FROM customers GROUP BY ALL": "bar",
    "SELECT region, count(*) FROM customers GROUP BY ALL DISPLAY AS pie chart": "pie",
    "SELECT date, sum(revenue) FROM sales JOIN calendar USING (time_id) GROUP BY ALL": "line",
    "SELECT income FROM customers": "histogram",
    "SELECT income FROM customers DISPLAY AS Box Plots": "box plot",
    "SELECT segment, income FROM customers": "box plot",
    "SELECT customer_id, age, income FROM customers": "scatter",
    "FROM customers": "scatter matrix",
    "FROM baskets": "bar",
}


@pytest.mark.parametrize("statement", BEST)
def test_a_result_gets_its_picture(demo, statement):
    chart = drawn(demo, statement)
    assert chart.name == BEST[statement]
    assert chart.title in texts_of(chart)


def test_a_name_overrules_the_statement(demo):
    chart = drawn(demo, f"{RULES} DISPLAY AS network chart", "Bar Chart")
    assert (chart.name, chart.alternatives) == ("bar", ["scatter", "network", "bar"])


@pytest.mark.parametrize(
    ("name", "message", "hint"),
    [
        (
            "pie",
            "A pie chart does not fit this result.",
            "This result can be drawn as: scatter, network, bar.",
        ),
        ("netwrok", "There is no chart named netwrok.", "Did you mean network?"),
        (3, "A chart's name is text, not int.", None),
    ],
)
def test_a_picture_that_does_not_fit_is_refused(demo, name, message, hint):
    with pytest.raises(dmql.Error) as raised:
        drawn(demo, RULES, name)
    assert (raised.value.message, raised.value.hint) == (message, hint)


def test_there_must_be_something_to_draw(con):
    with pytest.raises(dmql.Error, match="There is no result to draw"):
        con.chart()
    with pytest.raises(dmql.Error, match="The result has no rows to draw"):
        drawn(con, "SELECT 1 WHERE false")
    with pytest.raises(dmql.Error, match="No chart fits this result"):
        drawn(con, "SELECT 'a'")


def test_display_as_changes_no_rows_of_sql(con):
    query = "SELECT range AS display, ? AS chart FROM range(3)"
    assert con.execute(f"{query} DISPLAY AS pie chart", [1]) == con.execute(query, [1])
    with pytest.raises(dmql.Error, match="Did you mean chart"):
        con.execute("SELECT 1 AS a DISPLAY AS chrat")


def test_each_partition_gets_a_panel_of_its_own_rows(demo):
    chart = drawn(demo, f"{CLUSTERS} PARTITION BY plan")
    titles = [panel["title"]["text"] for panel in chart.spec["vconcat"]]
    assert titles == ["plan = monthly", "plan = yearly"]
    yearly = demo.execute("SELECT age FROM customers WHERE plan = 'yearly' ORDER BY age")
    assert sorted(marks_of(chart, "circle", 2)["x"]) == yearly["age"].to_pylist()
    many = drawn(demo, f"{CLUSTERS} PARTITION BY support_calls")
    assert "The first 6 of 8 partitions." in notes_of(many)


def test_the_source_is_read_again_only_for_a_chart():
    con = dmql.connect(database := duckdb.connect())
    con.execute("CREATE SEQUENCE reads; CREATE TABLE t AS FROM range(50) t(x)")
    source = "(SELECT x, x % 7 + nextval('reads') * 0 AS y FROM t)"

    def reads():
        return database.sql("SELECT currval('reads')").fetchall()[0][0]

    con.execute(f"MINE CLUSTERS FROM {source} WITH k = 2")
    mining = reads()
    con.execute(f"MINE CLUSTERS FROM {source} WITH k = 2 DISPLAY AS chart")
    con.chart("bar")
    assert reads() == 2 * mining
    con.chart()
    assert reads() > 2 * mining


def test_without_its_source_a_result_gets_the_next_picture_and_says_why(con):
    con.execute("CREATE TABLE t AS SELECT range AS x, range % 7 AS y FROM range(50)")
    chart = drawn(con, "MINE CLUSTERS FROM t WITH k = 2; DROP TABLE t")
    assert chart.name == "heat map"
    assert "The scatter chart could not be drawn." in notes_of(chart)
    with pytest.raises(dmql.Error, match=r"\bt\b"):
        con.chart("scatter")


@pytest.mark.usefixtures("in_empty_folder")
def test_saving(con):
    chart = drawn(con, "FROM (VALUES ('a', 1), ('b', 2)) t(name, size)")
    con.close()
    for name in ("c.svg", "c.PNG", "c.html", "c.json"):
        chart.save(Path(name))
    assert Path("c.svg").read_text() == chart.svg() == chart._repr_svg_()
    assert Path("c.PNG").read_bytes().startswith(b"\x89PNG")
    assert chart.svg() in Path("c.html").read_text()
    assert json.loads(Path("c.json").read_text()) == chart.spec
    for path, message in {"c.gif": "cannot be saved as c.gif", "no/c.svg": "Cannot write"}.items():
        with pytest.raises(dmql.Error, match=message):
            chart.save(path)
    before, chart.spec["layer"] = chart.svg(), "broken"
    with pytest.raises(ValueError, match="conversion failed"):
        chart.save("c.svg")
    assert Path("c.svg").read_text() == before
    assert len(list(Path().iterdir())) == 4


def test_nothing_of_charts_is_loaded_until_one_is_asked_for():
    script = """
import re, sys, dmql.shell.cli
dmql.shell.cli.main(["--format", "csv", "-c", "MINE CLUSTERS FROM range(9) WITH k = 2"])
print([name for name in sys.modules if re.search("charts|vl_convert|IPython", name)])
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines()[-1] == "[]"


def test_a_chart_reads_a_warehouse_again(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
        database.execute("CREATE TABLE t (x REAL, y REAL)")
        database.executemany("INSERT INTO t VALUES (?, ?)", [(n, n % 7) for n in range(50)])
    with dmql.connect(f"sqlite:///{tmp_path / 'shop.db'}") as con:
        chart = drawn(con, "MINE CLUSTERS FROM t WITH k = 2", "scatter")
    assert sorted(marks_of(chart, "circle")["x"]) == list(range(50))
