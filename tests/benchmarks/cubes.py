"""Times cubes, roll-ups and generalization on a generated star, against hand-written SQL.

Each job is timed warm, from the statement to the Arrow result, as the best of the repeats, and the
answers are compared. The exit status is 1 if a target is missed.
"""

import sys
from functools import partial

import pyarrow.compute as pc

import dmql
from tests.benchmarks import datasets
from tests.benchmarks.harness import Times, command_line, print_times
from tests.benchmarks.measure import timed

STAR = """
    CREATE TABLE time AS
    SELECT range::INT AS time_id, DATE '2022-01-01' + time_id AS day,
           strftime(day, '%Y-%m') AS month, year(day) AS year
    FROM range(1095);
    CREATE TABLE category AS
    SELECT range::INT AS category_id, 'category number ' || range AS category,
           'department ' || range % 20 AS department, 'family ' || range % 4 AS family
    FROM range(100);
    CREATE TABLE product AS
    SELECT range::INT AS product_id, 'product ' || range AS product,
           (hash(range) % 100)::INT AS category_id
    FROM range(10000);
    CREATE TABLE store AS
    SELECT range::INT AS store_id, 'city ' || range % 60 AS city, 'state ' || range % 6 AS state
    FROM range(200);
    CREATE TABLE customer AS
    SELECT range::INT AS customer_id, (18 + hash(range) % 70)::INT AS age,
           'segment ' || range % 7 AS segment
    FROM range(300000);
    CREATE TABLE sales AS
    SELECT (range * 1095 // $rows)::INT AS time_id, (hash(range, 1) % 10000)::INT AS product_id,
           (hash(range, 2) % 200)::INT AS store_id, (hash(range, 3) % 300000)::INT AS customer_id,
           (hash(range, 4) % 10000 / 100)::DECIMAL(9, 2) AS amount
    FROM range($rows);
    CREATE TABLE flat AS
    SELECT city, age, segment, day, amount
    FROM sales JOIN store USING (store_id) JOIN customer USING (customer_id)
    JOIN time USING (time_id);

    DEFINE DIMENSION time AS (time_id, day, month, year)
    DEFINE DIMENSION product AS
        (product_id, product, category(category_id, category, department, family))
    DEFINE DIMENSION store AS (store_id, city, state)
    DEFINE DIMENSION customer AS (customer_id, age, segment)
    DEFINE HIERARCHY place ON store AS [city, state]
    DEFINE CUBE sales [time, product, store, customer]: revenue = sum(amount)
"""
JOINS = {
    "time": "JOIN time USING (time_id)",
    "product": "JOIN (product JOIN category USING (category_id)) USING (product_id)",
    "store": "JOIN store USING (store_id)",
    "customer": "JOIN customer USING (customer_id)",
}
CUBOIDS = {
    "family": ["product"],
    "year, family": ["time", "product"],
    "month, category": ["time", "product"],
    "year, state, department": ["time", "store", "product"],
    "state, segment": ["store", "customer"],
}
ROLL_UPS = {"year, month, category": "time", "year, category": "product", "city, family": "store"}
CHARACTERIZATIONS = ["city, age", "city, age, segment, day", "segment, amount"]
ICEBERGS = {
    "10 even values": "h % 10",
    "4 even values": "h % 4",
    "skewed": "1000 // (1 + h % 1000)",
}


class Bench:
    def __init__(self, con, repeat):
        self.con, self.repeat = con, repeat

    def best(self, statement, before="SELECT 1"):
        """Running SQL first makes dmql forget its cells, so that no run reuses the last one's."""
        runs = []
        for _ in range(self.repeat):
            self.con.execute(f"SELECT 1; {before}")
            runs.append(timed(self.con.execute, statement))
        return min(seconds for seconds, _ in runs), runs[-1][1]

    def cuboids(self):
        for levels, dimensions in CUBOIDS.items():
            joins = " ".join(JOINS[name] for name in dimensions)
            keys = ", ".join(f"{name}_id" for name in dimensions)
            facts = ["sales", f"(SELECT {keys}, sum(amount) AS amount FROM sales GROUP BY ALL)"]
            theirs, expected = min(
                (
                    self.best(f"SELECT {levels}, sum(amount) FROM {rows} {joins} GROUP BY ALL")
                    for rows in facts
                ),
                key=lambda run: run[0],
            )
            ours, result = self.best(f"COMPUTE CUBE sales BY {levels}")
            assert_same(result, expected)
            yield f"Cuboid by {levels}", Times(ours, theirs, most_cost=1.1)

    def roll_ups(self):
        for levels, dimension in ROLL_UPS.items():
            ours, result = self.best(f"ROLL UP ON {dimension}", f"COMPUTE CUBE sales BY {levels}")
            scan, expected = self.best(result.schema.metadata[b"dmql.statement"].decode())
            assert_same(result, expected)
            yield f"Roll-up of {levels} on {dimension}", Times(ours, scan, 5)

    def characterizations(self):
        for columns in CHARACTERIZATIONS:
            theirs, expected = self.best(
                f"SELECT {columns}, count(*) AS count FROM flat GROUP BY ALL"
            )
            use = "USE HIERARCHY place FOR city" * ("city" in columns)
            ours, result = self.best(f"{use} MINE CHARACTERISTICS RELATED TO {columns} FROM flat")
            assert result.num_columns == expected.num_columns + 1
            assert pc.sum(result["count"]) == pc.sum(expected["count"])
            yield f"Characteristics of {columns}", Times(ours, theirs, most_cost=3)

    def icebergs(self, rows):
        names = ", ".join(f"d{number}" for number in range(8))
        for shape, formula in ICEBERGS.items():
            columns = (
                f"({formula.replace('h', f'hash(range * 8 + {n})')})::INT AS d{n}" for n in range(8)
            )
            table = f"SELECT {', '.join(columns)}, range % 100 AS x FROM range({rows})"
            self.con.execute(f"CREATE OR REPLACE TABLE wide AS {table}")
            having = f"HAVING count(*) >= {rows // 100}"
            theirs, expected = timed(
                self.con.execute,
                f"SELECT {names}, count(*), sum(x) FROM wide GROUP BY CUBE ({names}) {having}",
            )
            ours, result = self.best(
                f"COMPUTE CUBE wide CUBE BY {names} ANALYZE count(*), sum(x) {having}"
            )
            assert_same(result.drop_columns("totals"), expected)
            yield f"Iceberg of {rows:,} rows, {shape}", Times(ours, theirs, 3)

    def cross_level(self):
        import fim

        for data, count in ((datasets.quest(100_000), 2_000), (datasets.zipf(100_000), 4_000)):
            self.con.register("incoming", data)
            self.con.execute("""
                CREATE OR REPLACE TABLE baskets AS FROM incoming;
                CREATE OR REPLACE TABLE items AS
                SELECT DISTINCT item, hash(item) % 200 AS kind, kind % 20 AS family FROM baskets;
                DEFINE HIERARCHY goods ON items AS [item, kind, family]""")
            ours, result = self.best(
                "USE HIERARCHY goods FOR item MINE ITEMSETS RELATED TO item FROM baskets "
                f"GROUP BY basket WITH count THRESHOLD {count}"
            )
            expanded = self.con.execute(
                "SELECT flatten(list([item * 3, kind::INT * 3 + 1, family::INT * 3 + 2])) "
                "FROM baskets JOIN items USING (item) GROUP BY basket"
            )[0].to_pylist()
            miners = (partial(miner, supp=-count) for miner in (fim.eclat, fim.fpgrowth))
            runs = [timed(miner, expanded) for miner in miners]
            assert sorted(result["count"].to_pylist()) == self._without_ancestors(runs[0][1])
            theirs = min(seconds for seconds, _ in runs)
            job = f"{len(result):,} cross-level itemsets of {len(data):,} rows"
            yield job, Times(ours, theirs, 4)

    def _without_ancestors(self, found):
        above = {}
        for row in self.con.execute("FROM items").to_pylist():
            kind, family = row["kind"] * 3 + 1, row["family"] * 3 + 2
            above |= {row["item"] * 3: {kind, family}, kind: {family}, family: set()}
        return sorted(n for items, n in found if all(above[i].isdisjoint(items) for i in items))


def assert_same(result, expected):
    ours, theirs = (
        sorted(
            zip(*(column.to_pylist() for column in table.columns), strict=True),
            key=lambda row: tuple(map(str, row)),
        )
        for table in (result, expected)
    )
    assert ours == theirs, "the answers differ"


def main():
    parts = ["cuboids", "roll_ups", "characterizations", "icebergs", "cross_level"]
    parser = command_line(__doc__, parts, repeat=5)
    parser.add_argument("--rows", type=int, default=20_000_000, help="facts in the star")
    parser.add_argument(
        "--iceberg-rows", type=int, default=2_000_000, help="rows in the iceberg's table"
    )
    options = parser.parse_args()
    with dmql.connect() as con:
        con.execute(STAR, {"rows": options.rows})
        bench, sizes = Bench(con, options.repeat), {"icebergs": [options.iceberg_rows]}
        rows = (row for part in options.parts for row in getattr(bench, part)(*sizes.get(part, ())))
        return print_times(rows, "Job", peer="Baseline")


if __name__ == "__main__":
    sys.exit(main())
