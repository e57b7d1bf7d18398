"""What the benchmarks ask of a table `baskets (basket, item)`, and how answers are compared."""

from dataclasses import dataclass

import duckdb


@dataclass(frozen=True)
class Job:
    kind: str  # itemsets, closed, maximal, rules (one consequent) or splits (every rule)
    count: int
    confidence: int = 50  # percent

    @property
    def finds_rules(self):
        return self.kind in ("rules", "splits")

    @property
    def statement(self):
        source = f"RELATED TO item FROM baskets GROUP BY basket WITH count THRESHOLD {self.count}"
        rules = f"MINE ASSOCIATIONS {source} WITH confidence THRESHOLD {self.confidence}%"
        return {
            "itemsets": f"MINE ITEMSETS {source}",
            "closed": f"MINE CLOSED ITEMSETS {source}",
            "maximal": f"MINE MAXIMAL ITEMSETS {source}",
            "rules": f"{rules} WITH max_consequent = 1",
            "splits": rules,
        }[self.kind]

    def summary(self, basket_count):
        """Patterns found in every basket are ignored, because pyfim leaves them out."""
        sides = ("antecedent", "consequent") if self.finds_rules else ("items",)
        hashed = ", ".join([*(f"list_sort({side})" for side in sides), "count::BIGINT"])
        return f"count(*), sum(hash({hashed})) FROM patterns WHERE count < {basket_count}"


def load(con, table):
    """Copy an Arrow table into the database as `baskets`."""
    con.execute("SET enable_progress_bar = false")
    con.register("incoming", table)
    con.execute("CREATE OR REPLACE TABLE baskets AS FROM incoming")


def fetch(con):
    return con.sql("FROM baskets").to_arrow_table()


def fingerprint(patterns, job, basket_count):
    """The number of patterns and a checksum of them, whatever their order."""
    with duckdb.connect() as con:
        con.execute("SET enable_progress_bar = false")
        con.register("patterns", patterns)
        return con.sql(f"SELECT {job.summary(basket_count)}").fetchall()[0]
