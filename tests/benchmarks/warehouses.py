"""Times rules over PostgreSQL, and REFRESH after new baskets.

It starts a server of its own. The exit status is 1 if a target is missed.
"""

import sys
import warnings
from contextlib import closing

import adbc_driver_postgresql.dbapi
import pandas as pd
import psycopg
from mlxtend.frequent_patterns import association_rules, fpgrowth
from mlxtend.preprocessing import TransactionEncoder

import dmql
from tests.benchmarks import datasets
from tests.benchmarks.jobs import Job
from tests.benchmarks.measure import best_time, timed
from tests.benchmarks.report import print_header, print_row, verdict
from tests.warehouses import servers

RULES = Job("splits", 2_000)
# Baskets of 30 items, in which a search takes time in proportion to their number.
# With few of them it does not dominate, and there is no target.
REFRESHED = [
    (300_000, "ITEMSETS", "support 12.5%"),
    (2_000_000, "ITEMSETS", "support 12.5%"),
    (2_000_000, "ASSOCIATIONS", "support 12.5% WITH confidence 91% WITH max_consequent = 1"),
]


def with_pandas(uri):
    with psycopg.connect(uri) as connection, warnings.catch_warnings(action="ignore"):
        rows = pd.read_sql("SELECT basket, item FROM baskets", connection)
        baskets = rows.groupby("basket")["item"].agg(list)
        matrix = TransactionEncoder().fit_transform(baskets, sparse=True)
        frame = pd.DataFrame.sparse.from_spmatrix(matrix).astype(pd.SparseDtype(bool, False))
        itemsets = fpgrowth(frame, min_support=(RULES.count - 0.5) / len(frame))
        return association_rules(itemsets, len(frame), min_threshold=0.5 - 1e-9)


def fetched_and_mined(source, local):
    with closing(source.cursor()) as cursor:
        cursor.execute("SELECT basket, item FROM baskets")
        local.register("baskets", cursor.fetch_arrow_table())
    return local.execute(RULES.statement)


def rules():
    table = datasets.text_items(datasets.quest(510_000))
    with servers.postgresql() as uri, dmql.connect(uri) as con, dmql.connect() as local:
        con.register("generated", table)
        con.execute("CREATE TABLE baskets AS FROM generated")
        result = con.execute(RULES.statement)
        job = f"{len(result):,} rules of {len(table):,} rows"
        with adbc_driver_postgresql.dbapi.connect(uri) as source:
            assert fetched_and_mined(source, local).equals(result)
            pairs = [
                (timed(con.execute, RULES.statement), timed(fetched_and_mined, source, local))
                for _ in range(3)
            ]
        ours, by_hand = (min(seconds for seconds, _ in own) for own in zip(*pairs, strict=True))
        yield job, ours, "fetching by ADBC, and mining that", by_hand, 1 / 1.3
        theirs, found = timed(with_pandas, uri)
        assert len(found) == len(result), "the answers differ"
        yield job, ours, "pandas and mlxtend", theirs, 10


def refreshes():
    for size, kind, thresholds in REFRESHED:
        source = f"RELATED TO item FROM baskets GROUP BY basket WITH {thresholds}"
        with dmql.connect() as con:
            con.register("generated", datasets.categorical(size + size // 100))
            con.execute(f"""
                CREATE TABLE baskets AS FROM generated WHERE basket < {size};
                MINE {kind} AS stored {source};
                INSERT INTO baskets FROM generated WHERE basket >= {size}""")
            result = con.execute("REFRESH MODEL stored")
            assert result.equals(con.execute(f"MINE {kind} {source}"))
            # Each refresh counts all the baskets since the last whole run, so each does the same.
            ours = best_time(3, con.execute, "REFRESH MODEL stored")
            anew = best_time(3, con.execute, f"CREATE OR REPLACE TABLE new AS MINE {kind} {source}")
        job = f"Refresh of {len(result):,} {kind.lower()} of {size:,} baskets"
        yield job, ours, "a new run into a table", anew, 2 * (size > 1_000_000)


def main():
    print_header("Job", "dmql (s)", "Against", "Its time (s)", "Times as fast", "Target")
    missed = False
    for jobs in (refreshes, rules):
        if jobs.__name__ in (sys.argv[1:] or [jobs.__name__]):
            for job, ours, peer, theirs, target in jobs():
                holds = theirs / ours >= target
                times = f"{ours:.2f}", peer, f"{theirs:.2f}", f"{theirs / ours:.2f}"
                print_row(job, *times, f"{target:.2g}: {verdict(holds)}" if target else "none")
                missed |= not holds
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
