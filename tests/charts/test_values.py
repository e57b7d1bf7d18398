"""What the charts show, against other libraries and plain SQL."""

import re
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from scipy.cluster import hierarchy
from sklearn import decomposition, metrics, preprocessing

from dmql.display.charts.plots.layout import laid_out
from tests.charts.reading import drawn, marks_of, notes_of, texts_of


def test_a_histogram_counts_every_row(con):
    values = np.random.default_rng(0).normal(3, 0.4, 50_000)
    con.register("t", pa.table({"x": [*values, None, np.inf, 1e9]}))
    chart = drawn(con, "FROM t")
    bins = marks_of(chart, "rect")
    assert bins["y"] == np.histogram(values, [*bins["x"], bins["x2"][-1]])[0].tolist()
    assert sum(bins["y"]) == len(values)
    assert "Left out 2 rows with a NULL or infinite value." in notes_of(chart)
    assert "Left out 1 of the values, which lie far off (1,000,000,000)." in notes_of(chart)


def test_a_box_plot_has_the_quartiles_of_all_rows(demo):
    rows = "FROM sales JOIN products USING (product_id) JOIN categories USING (category_id)"
    chart = drawn(demo, f"SELECT department, revenue {rows}")
    expected = demo.execute(f"""
        WITH t AS (SELECT department, revenue::DOUBLE AS x {rows}),
        q AS (SELECT department, quantile_cont(x, [0.25, 0.5, 0.75]) AS q FROM t GROUP BY ALL)
        SELECT department, q[1] AS first, q[3] AS third,
               max(x) FILTER (x <= q[3] + 1.5 * (q[3] - q[1])) AS whisker
        FROM t JOIN q USING (department) GROUP BY department, q ORDER BY q[2] DESC""").to_pydict()
    boxes = marks_of(chart, "bar")
    assert boxes["y"] == expected["department"]
    assert boxes["x"] == pytest.approx(expected["first"])
    assert boxes["x2"] == pytest.approx(expected["third"])
    assert marks_of(chart, "rule")["x"] == pytest.approx(expected["whisker"])


def test_a_long_line_keeps_its_spikes(con):
    chart = drawn(con, """
        SELECT TIMESTAMP '2024-01-01' + to_seconds(range) AS at,
               CASE range WHEN 77777 THEN 9 WHEN 123456 THEN -9 ELSE sin(range / 999) END AS level
        FROM range(200_000) ORDER BY hash(range)""")  # fmt: skip
    line = marks_of(chart, "line")
    assert len(line["x"]) <= 2000
    assert line["x"] == sorted(line["x"])
    assert line["x"][line["y"].index(9)] == (1_704_067_200 + 77_777) * 1000
    assert min(line["y"]) == -9
    assert "Of 200,000 points" in notes_of(chart)


def test_many_bars_keep_the_largest(con):
    chart = drawn(con, "SELECT 'n' || range AS name, range * 37 % 101 AS size FROM range(101)")
    assert marks_of(chart, "bar")["x"] == list(range(100, 75, -1))
    assert notes_of(chart) == "Of 101 values of name, the 25 with the most size."
    slices = marks_of(con.chart("pie"), "arc")
    assert slices["color"][-1] == "93 others"
    assert slices["theta2"][-1] - slices["theta"][-1] == pytest.approx(2 * np.pi * 4278 / 5050)


@pytest.mark.parametrize(
    ("names", "tail", "expected"),
    [
        (["a", "b", "c"], "", "cba"),
        (["b", "c", "a"], "ORDER BY name", "abc"),
        (["May", "April", "June"], "", ["April", "May", "June"]),
        (["[9, 10)", "[10, 20)", "[-5, 9)"], "", ["[-5, 9)", "[9, 10)", "[10, 20)"]),
        ([20, 3, 100], "", ["3", "20", "100"]),
    ],
)
def test_bars_come_in_the_order_that_a_reader_expects(con, names, tail, expected):
    con.register("t", pa.table({"name": names, "size": [1.0, 2.0, 3.0]}))
    assert marks_of(drawn(con, f"FROM t {tail}"), "bar")["y"] == list(expected)


def test_members_that_read_alike_get_a_bar_each(con):
    chart = drawn(con, "FROM (VALUES ('NULL', 2), (NULL, 1)) t(name, size)")
    assert marks_of(chart, "bar")["y"] == ["NULL", "NULL (2)"]


def test_subtotals_are_not_drawn_beside_their_parts(demo):
    chart = drawn(demo, "COMPUTE CUBE shop BY department, region WITH totals = true")
    total = demo.execute("SELECT sum(revenue)::DOUBLE FROM sales")[0][0].as_py()
    assert sum(marks_of(chart, "rect")["fill"]) == pytest.approx(total)
    assert notes_of(chart) == "Subtotals are left out."


def test_many_rules_are_sampled_but_for_the_first(demo):
    rules = demo.execute("MINE RULES RELATED TO item FROM baskets GROUP BY basket WITH count = 8")
    chart = demo.chart()
    dots = marks_of(chart, "circle")
    assert len(dots["x"]) == 3000 < len(rules)
    assert dots["color"][::-1][:500] == rules["lift"][:500].to_pylist()
    assert chart.title == f"{len(rules):,} rules"
    assert "the first 500 and a random 2,500" in notes_of(chart)


@pytest.mark.parametrize("seed", range(5))
def test_a_networks_nodes_do_not_overlap(seed):
    chance = np.random.default_rng(seed)
    halves = np.column_stack([chance.uniform(5, 60, 50), np.full(50, 11)])
    places = laid_out(*chance.integers(0, 50, (2, 20 + 15 * seed)), halves, 62, 680)
    for one, other in combinations(range(50), 2):
        assert (np.abs(places[one] - places[other]) >= halves[one] + halves[other]).any()


def test_a_large_tree_is_folded_and_loses_no_rows(demo):
    leaves = demo.execute(
        "MINE CLASSIFICATION ANALYZE churned RELATED TO * FROM customers "
        "WITH prune = false, max_depth = 12"
    )
    texts = texts_of(demo.chart())
    sizes = [
        int(found[1].replace(",", "")) for t in texts if (found := re.match(r"([\d,]+) row", t))
    ]
    folded = [int(found[1]) for text in texts if (found := re.fullmatch(r"(\d+) leaves", text))]
    assert sum(sizes) == 2000
    assert len(sizes) <= 20 < len(leaves) == len(sizes) - len(folded) + sum(folded)


def test_a_projection_is_that_of_scikit_learn(con):
    chance = np.random.default_rng(1)
    points = chance.normal(size=(300, 4)) @ chance.normal(size=(4, 4))
    con.register("t", pa.table(list(points.T), list("abcd")))
    chart = drawn(con, "MINE CLUSTERS AS m FROM t WITH k = 3")
    dots = marks_of(chart, "circle")
    expected = decomposition.PCA(2).fit_transform(preprocessing.scale(points))
    order, own = np.argsort(np.abs(expected[:, 0])), np.argsort(np.abs(dots["x"]))
    assert np.abs([dots["x"], dots["y"]]).T[own] == pytest.approx(np.abs(expected[order]), rel=0.01)
    clusters = con.execute("APPLY m TO t")["cluster"].to_numpy()
    assert [int(dots["color"][row][0]) for row in own] == clusters[order].tolist()


def test_a_sample_of_points_is_even_and_ignores_the_order_of_rows(con):
    rows = "SELECT range % 4 // 3 * 100 + range % 5 AS x, range % 3 AS y FROM range(40_000)"
    first, second = (
        drawn(con, f"MINE CLUSTERS FROM ({rows} ORDER BY {order}) WITH k = 2, scale = false")
        for order in ("x", "y")
    )
    across = np.array(marks_of(first, "circle")["x"])
    assert np.mean(across >= 100) == pytest.approx(0.25, abs=0.03)
    assert across.tolist() == marks_of(second, "circle")["x"]
    assert notes_of(first) == "A random sample of 2,500 of 40,000 rows."


def test_a_dendrogram_joins_where_scipy_does(con):
    points = np.random.default_rng(2).normal(size=(60, 2))
    con.register("t", pa.table(list(points.T), ["a", "b"]))
    chart = drawn(
        con, "MINE CLUSTERS FROM t USING complete_link WITH dendrogram = true, scale = false"
    )
    lines = marks_of(chart, "rule")
    joints = sorted(x for x, other in zip(lines["x"], lines["x2"], strict=True) if x == other)
    assert joints == pytest.approx(hierarchy.linkage(points, "complete")[-29:, 2])


@pytest.mark.parametrize("method", ["tree", "logistic"])
def test_a_roc_curve_is_that_of_scikit_learn(demo, method):
    demo.execute(
        f"MINE CLASSIFICATION AS m ANALYZE churned RELATED TO * FROM customers USING {method}"
    )
    scored = demo.execute(
        "SELECT churned = 'yes', probabilities['yes'] FROM (APPLY m TO customers)"
    )
    false, true, _ = metrics.roc_curve(*scored.columns, drop_intermediate=False)
    curve = marks_of(drawn(demo, "EVALUATE m ON customers"), "line", 1)
    corners = set(zip(false.round(9), true.round(9), strict=True))
    assert set(zip(np.round(curve["x"], 9), np.round(curve["y"], 9), strict=True)) <= corners
    assert metrics.auc(curve["x"], curve["y"]) == pytest.approx(metrics.auc(false, true), abs=1e-3)
    assert curve["color"][0] == f"yes ({metrics.auc(false, true):.3f})"


def test_a_cross_validated_curve_has_the_area_in_the_result(demo):
    demo.execute("MINE CLASSIFICATION AS m ANALYZE churned RELATED TO * FROM customers")
    rows = demo.execute("EVALUATE m WITH folds = 3, seed = 7 LIMIT 3").to_pylist()
    curve = marks_of(demo.chart(), "line", 1)
    assert metrics.auc(curve["x"], curve["y"]) == pytest.approx(rows[2]["value"])


@pytest.mark.parametrize("measure", ["sum(amount)", "avg(amount)"])
def test_a_waterfall_counts_overlapping_drivers_once(con, measure):
    con.execute("""
        CREATE TABLE t AS SELECT year, a, b,
               10 + (year = 2)::INT * (50 * (a = 'a0')::INT - 8 * (b = 'b0')::INT) AS amount
        FROM range(1, 3) years(year), (SELECT 'a' || range AS a FROM range(4)),
             (SELECT 'b' || range AS b FROM range(5))""")
    drivers = con.execute(
        f"MINE DRIVERS ANALYZE {measure} FOR now WHERE year = 2 VERSUS before WHERE year = 1 "
        "RELATED TO a, b FROM t WITH max_length = 1"
    )
    assert drivers["items"].to_pylist() == [["a=a0"], ["b=b0"]]
    steps = marks_of(con.chart(), "bar")
    assert steps["y"] == ["before", "a=a0", "b=b0", "all other rows", "now"]
    # Five rows gain 50, of which one loses 8. Three more rows lose 8.
    levels = np.array([200, 200 + 242, 200 + 242 - 24, 418, 418])
    assert steps["x"] == pytest.approx(levels / (20 if measure == "avg(amount)" else 1))


def test_a_path_flow_gives_each_steps_support(con):
    chart = drawn(con, """
        MINE PATHS RELATED TO page WITH count = 1 FROM (
            VALUES (['home', 'cart', 'pay']), (['home', 'cart']), (['home', 'help']), (['home'])
        ) t(page)""")  # fmt: skip
    assert set(marks_of(chart, "text")["text"]) - {""} == {
        "home (100%)",
        "cart (50%)",
        "pay (25%)",
        "help (25%)",
    }
