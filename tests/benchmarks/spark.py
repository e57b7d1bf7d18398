"""Races dmql with MLlib's FPGrowth and PrefixSpan on one Spark cluster, and compares the answers.

Both start from the same Parquet files of rows, and end with all patterns and their counts in Arrow
on the client. The exit status is 1 if an answer differs, or if dmql is not 3 times as fast.
"""

import argparse
import sys
import tempfile
from functools import partial

import numpy as np
import pyarrow.parquet as pq
from pyspark.ml.fpm import FPGrowth, PrefixSpan
from pyspark.sql import SparkSession

import dmql
from tests.benchmarks import datasets, sequence_data
from tests.benchmarks.measure import timed
from tests.benchmarks.report import print_header, print_row, verdict
from tests.spark import spark

TARGET = 3
JOBS = {
    "sparse": (partial(datasets.quest, 400_000), 0.001),
    "dense": (partial(datasets.categorical, 100_000), 0.15),
    "clicks": (partial(sequence_data.clicks, 400_000), 0.0005),
    "purchases": (partial(sequence_data.purchases, 50_000), 0.01),
}
_FILES, _WARMING_ROWS = 4, 20_000


def ours(con, is_timed, count):
    kind, order = ("SEQUENCES", "SEQUENCE BY time") if is_timed else ("ITEMSETS", "")
    found = con.execute(
        f"MINE {kind} RELATED TO item FROM t GROUP BY basket {order} WITH count {count}"
    )
    return found.select([0, "count"])


def fp_growth(session, support):
    baskets = session.sql("SELECT collect_set(item) AS items FROM t GROUP BY basket").cache()
    found = FPGrowth(minSupport=support).fit(baskets).freqItemsets.toArrow()
    baskets.unpersist()
    return found


def prefix_span(session, support):
    sequences = session.sql("""
        SELECT transform(sort_array(collect_list(struct(time, items))), e -> e.items) AS sequence
        FROM (SELECT basket, time, collect_set(item) AS items FROM t GROUP BY basket, time)
        GROUP BY basket""").cache()
    miner = PrefixSpan(minSupport=support, maxPatternLength=100)
    found = miner.findFrequentSequentialPatterns(sequences).toArrow()
    sequences.unpersist()
    return found


def answer(table, is_timed):
    patterns, counts = (column.to_pylist() for column in table.columns)
    keys = (tuple(map(frozenset, own)) if is_timed else frozenset(own) for own in patterns)
    return dict(zip(keys, counts, strict=True))


def race(session, con, rows, support):
    """The two times, the number of patterns, and whether the answers are equal."""
    is_timed, size = "time" in rows.column_names, len(np.unique(rows["basket"]))
    count = max(round(support * size), 1)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(_FILES):
            part = rows[len(rows) * number // _FILES : len(rows) * (number + 1) // _FILES]
            pq.write_table(part, f"{folder}/{number}.parquet")
        session.read.parquet(folder).createOrReplaceTempView("t")
        own_time, own = timed(ours, con, is_timed, count)
        peer = prefix_span if is_timed else fp_growth
        peer_time, peers = timed(peer, session, (count - 0.5) / size)  # MLlib rounds up.
    return own_time, peer_time, len(own), answer(own, is_timed) == answer(peers, is_timed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    asked, missed = parser.parse_args(), False
    print_header("Data", "Rows", "Support", "Patterns", "dmql", "MLlib", "Ratio", "3x", "Same")
    with (
        spark(executor_megabytes=3072) as uri,
        SparkSession.builder.remote(uri).create() as session,
        dmql.connect(session) as con,
    ):
        # Or Connect would mine FPGrowth's itemsets once more, just to weigh the model.
        session.conf.set("spark.connect.session.connectML.mlCache.memoryControl.enabled", "false")
        for job in asked.jobs:
            make, support = JOBS[job]
            rows = make()
            race(session, con, rows[:_WARMING_ROWS], max(support * 2, 0.01))
            own, peer, size, is_same = race(session, con, rows, support)
            times = f"{own:.1f} s", f"{peer:.1f} s", f"{peer / own:.1f}"
            checks = [peer / own >= TARGET, is_same]
            print_row(
                job, f"{len(rows):,}", f"{support:.2%}", f"{size:,}", *times, *map(verdict, checks)
            )
            missed |= not all(checks)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
