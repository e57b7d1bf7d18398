"""The same statements give the same rows on every system."""

from pathlib import Path

import pytest

import dmql
import dmql.demo
from dmql.tasks import all_tasks
from tests.case_files import read_cases
from tests.oracles.compare import assert_same_rows
from tests.test_cases import run as run_case
from tests.warehouses.conftest import SYSTEMS
from tests.warehouses.servers import run

pytestmark = pytest.mark.parametrize("system", [*SYSTEMS, "spark"], indirect=True)

CASES = read_cases(Path(__file__).parents[1] / "cases" / "warehouses.test")
JOINED = "sales JOIN products USING (product_id) JOIN customers USING (customer_id)"
CLICKS = "RELATED TO page FROM clicks GROUP BY visitor SEQUENCE BY time"
CUBE = """
    DEFINE DIMENSION time FROM calendar AS (time_id, date, month, quarter, year)
    DEFINE DIMENSION product FROM products AS
      (product_id, product, categories(category_id, category, department))
    DEFINE DIMENSION customer FROM customers AS (customer_id, region)
    DEFINE HIERARCHY goods ON product AS [product, category, department]
    DEFINE CUBE shop [time, product, customer] FROM sales: revenue = sum(revenue)"""
MINING = [
    f"MINE ASSOCIATIONS RELATED TO product FROM {JOINED} WHERE age < 50 GROUP BY order_id "
    "PARTITION BY region WITH support 4%",
    "MINE CLOSED ITEMSETS RELATED TO product AT ALL LEVELS FROM shop GROUP BY order_id LIMIT 30",
    "MINE ITEMSETS RELATED TO item FROM baskets GROUP BY basket HAVING count(*) > 8 LIMIT 5; "
    "SELECT count(*) FROM (MINE ITEMSETS RELATED TO age, plan FROM customers WITH support 1%)",
    f"MINE SEQUENCES {CLICKS} WITH support 20% WITH max_gap = 5 MINUTES",
    f"MINE TRANSITIONS {CLICKS}",
    "MINE SESSIONS FROM clicks WHERE visitor < 9 GROUP BY visitor SEQUENCE BY time",
    "MINE MINIMAL CONTRASTS ANALYZE churned RELATED TO * FROM customers WITH growth 5 LIMIT 9",
    "MINE DRIVERS ANALYZE revenue FOR now WHERE year = 2025 VERSUS before WHERE year = 2024 "
    "RELATED TO department, region FROM shop",
    "MINE CLASSIFICATION AS m ANALYZE churned RELATED TO plan, support_calls FROM customers "
    "WITH max_depth = 2; SELECT prediction, count(*) FROM (APPLY m TO customers) "
    "GROUP BY ALL ORDER BY ALL",
    *(
        all_tasks()[kind].example
        for kind in ("HISTOGRAM", "CORRELATIONS", "FORECAST", "PAGERANK", "TERMS", "SPATIAL RULES")
    ),
]
SUMMARIES = [
    "COMPUTE CUBE shop BY department, year",
    "COMPUTE CUBE shop BY quarter; SLICE region = 'West'; ROLL UP ON time",
    "COMPUTE CUBE shop ANALYZE avg(revenue), count(DISTINCT order_id) BY region, year",
    "MINE CHARACTERISTICS ANALYZE revenue, count RELATED TO category, region FROM shop",
    "MINE COMPARISON ANALYZE churned RELATED TO plan, support_calls FROM customers",
    "MINE CLASSIFICATION ANALYZE churned RELATED TO plan, region, segment FROM customers "
    "USING bayes",
]


@pytest.fixture(scope="module")
def local():
    with dmql.connect() as con:
        dmql.demo.load(con)
        con.execute(CUBE)
        yield con


@pytest.fixture(scope="module")
def copied(local, address):
    local.register("copy", address)
    for table in local.execute("SHOW TABLES")["name"].to_pylist():
        local.execute(f"CREATE OR REPLACE TABLE copy.{table} AS FROM {table}")
    with dmql.connect(address) as con:
        con.execute(CUBE)
        yield con


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, remote):
    run_case(case, remote)


@pytest.mark.parametrize("statement", MINING, ids=lambda statement: statement[5:24])
def test_mining(statement, local, copied):
    expected = local.execute(statement).to_pylist()
    assert expected
    assert_same_rows(copied.execute(statement), expected)


@pytest.mark.parametrize("statement", SUMMARIES, ids=lambda statement: statement[5:38])
def test_a_summary_transfers_only_aggregates(statement, local, copied, transfers, monkeypatch):
    # Bayes also notes some rows, by which EVALUATE knows its training data.
    monkeypatch.setattr("dmql.tasks.shared.supervised.tally.MOST_WITNESSES", 100)
    expected = local.execute(statement).to_pylist()
    assert_same_rows(copied.execute(statement), expected)
    assert max(rows for rows, _ in transfers) <= 200


def test_explain_shows_the_remote_sql_and_fetches_nothing(copied, transfers):
    for statement in (SUMMARIES[0], "SELECT upper(plan), sum(income) FROM customers GROUP BY 1"):
        steps = copied.execute(f"EXPLAIN {statement}").to_pylist()
        assert any("SUM(" in own["detail"] for own in steps if own["engine"] == "warehouse")
    assert all(rows == 1 for rows, _ in transfers)


@pytest.mark.parametrize(
    "statement",
    [
        "CLASSIFICATION ANALYZE label",
        "CLASSIFICATION ANALYZE label USING bayes",
        "CLASSIFICATION ANALYZE label USING logistic",
        "PREDICTION ANALYZE id USING linear",
        "CLUSTERS WITH k = 4",
    ],
)
def test_an_exported_model_runs_there(statement, system, remote, native):
    remote.execute("""
        CREATE OR REPLACE TABLE taught AS SELECT *, (
            (word = 'A')::INT + (day > '2024-01-15')::INT + (hour(moment) > 12)::INT + (x > 3)::INT
        )::VARCHAR AS label FROM (
            SELECT range AS id, ['a', 'A', 'á', NULL][range % 4 + 1] AS word,
                   DATE '2024-01-01' + (range * 7 % 31)::INT AS day,
                   TIMESTAMP '2024-03-01' + INTERVAL (range * 37 % 1440) MINUTE AS moment,
                   range * 13 % 7 * 0.75e0 AS x
            FROM range(400))""")
    if system == "mariadb":
        run(native, "ALTER TABLE taught MODIFY word TEXT COLLATE utf8mb4_general_ci")
    remote.execute(f"MINE {statement} RELATED TO word, day, moment, x FROM taught WHERE true AS m")
    applied = remote.execute("FROM (APPLY m TO taught) ORDER BY id")
    expected = applied["cluster" if "CLUSTERS" in statement else "prediction"].to_pylist()
    [[sql]] = remote.execute(f"EXPORT MODEL m AS SQL FOR {system}").to_pydict().values()
    found = [value for (value,) in run(native, f"SELECT {sql} FROM taught ORDER BY id")]
    assert len(set(expected)) > 2
    if isinstance(expected[0], float):
        found, expected = list(map(float, found)), pytest.approx(expected, rel=1e-6)
    assert found == expected
