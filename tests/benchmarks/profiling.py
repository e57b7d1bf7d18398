"""Times the statements that describe, clean and compare rows against their peers.

Both sides start from a DuckDB table. A library's time is that of fetching the columns and of its
call. SUMMARY may take 1.5 times as long as DuckDB's SUMMARIZE, and the others 1.2 times as long as
their library. The exit status is 1 if one takes longer.
"""

import argparse
import sys
from collections.abc import Callable
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.neighbors import NearestNeighbors

import dmql
from tests.benchmarks.measure import best_time, timed
from tests.benchmarks.report import print_header, print_row, verdict

MIXED = (
    "i",
    "(hash(i, {n}) % 100)::INT",
    "hash(i, {n}) / 1e19",
    "(hash(i, {n}) % 10000 / 100)::DECIMAL(10, 2)",
    "'kind ' || hash(i, {n}) % 20",
    "'user' || hash(i, {n}) % 1000000",
    "DATE '2020-01-01' + (hash(i, {n}) % 1000)::INT",
)
NUMBER = ("hash(i, {n}) / 1e19 + hash(i) / 1e19",)
GAPPY = (f"if(hash(i, {{n}}, 1) % 20 = 0, NULL, {NUMBER[0]})",)
TEXT = MIXED[4:6]
FEW = ("(hash(hash(i, {n})) % 20)::INT",)


class Case(NamedTuple):
    name: str
    rows: int
    width: int
    kinds: tuple[str, ...]
    statement: str
    peer: str
    run: Callable
    allowance: float = 1.2


def matrix(database):
    return np.array([own.to_numpy() for own in database.sql("FROM t").to_arrow_table()]).T


def summary(name, rows, width, kinds):
    def run(database):
        return database.sql("SUMMARIZE t").to_arrow_table()

    return Case(name, rows, width, kinds, "MINE SUMMARY FROM t", "SUMMARIZE", run, 1.5)


def nearest(metric, rows, width):
    def run(database):
        return NearestNeighbors(metric=metric, n_jobs=-1).fit(matrix(database)).kneighbors()

    statement = f"MINE NEAREST ROWS FROM t USING {metric}" + " WITH scale = false" * (
        metric != "cosine"
    )
    return Case(f"nearest, {metric}", rows, width, NUMBER, statement, "scikit-learn", run)


def independence(database):
    first, second = matrix(database).T
    return stats.chi2_contingency(np.bincount(first * 20 + second).reshape(20, 20))


def repeated(database):
    frame = database.sql("FROM t").df()
    return frame[frame.duplicated(keep=False)]


CASES = [
    summary("summary, long", 3_000_000, 7, MIXED),
    summary("summary, wide", 10_000, 700, MIXED),
    summary("summary, text", 2_000_000, 4, TEXT),
    Case(
        *("histogram", 5_000_000, 1, NUMBER, "MINE HISTOGRAM FROM t WITH bins = 50", "NumPy"),
        lambda database: np.histogram(matrix(database), 50),
    ),
    Case("chi-squared", 5_000_000, 2, FEW, "MINE CHI SQUARED FROM t", "SciPy", independence),
    Case(
        *("pearson", 500_000, 40, NUMBER, "MINE CORRELATIONS FROM t", "NumPy"),
        lambda database: np.corrcoef(matrix(database).T),
    ),
    Case(
        *("spearman", 500_000, 10, NUMBER, "MINE CORRELATIONS FROM t USING spearman", "SciPy"),
        lambda database: stats.spearmanr(matrix(database)),
    ),
    Case(
        "duplicates",
        1_000_000,
        6,
        MIXED[1:2] + MIXED[4:],
        "MINE DUPLICATES FROM t",
        "pandas",
        repeated,
    ),
    Case(
        *("imputation, median", 1_000_000, 10, GAPPY, "MINE IMPUTATION FROM t", "scikit-learn"),
        lambda database: SimpleImputer(strategy="median").fit_transform(matrix(database)),
    ),
    Case(
        *("imputation, knn", 10_000, 6, GAPPY, "MINE IMPUTATION FROM t USING knn", "scikit-learn"),
        lambda database: KNNImputer(n_neighbors=10).fit_transform(matrix(database)),
    ),
    Case(
        *("components", 500_000, 40, NUMBER, "MINE PCA FROM t WITH scale = false", "scikit-learn"),
        lambda database: PCA().fit(matrix(database)),
    ),
    nearest("euclidean", 100_000, 4),
    nearest("manhattan", 100_000, 4),
    nearest("cosine", 10_000, 30),
]


def run_case(case, repeat):
    columns = (f"{case.kinds[n % len(case.kinds)].format(n=n)} AS c{n}" for n in range(case.width))
    with duckdb.connect() as database, dmql.connect(database) as con:
        database.sql(f"CREATE TABLE t AS SELECT {', '.join(columns)} FROM range({case.rows}) r(i)")
        ours = best_time(repeat, con.execute, case.statement)
        theirs = best_time(repeat, case.run, database)
    holds = ours <= case.allowance * theirs
    sizes, times = f"{case.rows:,} x {case.width}", (f"{ours:.2f}", f"{theirs:.2f} ({case.peer})")
    print_row(case.name, sizes, *times, f"{ours / theirs:.2f}x", verdict(holds))
    return holds


def people(count):
    """Names and addresses whose words are skewed as real ones are. The last tenth are typos."""
    rng = np.random.default_rng(0)
    syllables = [a + b + c for a in "bdfghjklmnprstvw" for b in "aeiou" for c in ("", *"nrls")]

    def words(distinct, size):
        spelled = np.array(["".join(own) for own in rng.choice(syllables, (distinct, 3))])
        chances = 1 / (np.arange(distinct) + 10)
        return rng.choice(spelled, size, p=chances / chances.sum())

    size = count - count // 10
    parts = (
        words(2_000, size),
        words(20_000, size),
        rng.integers(1, 300, size),
        words(5_000, size),
    )
    names = [f"{first} {last}" for first, last in zip(*parts[:2], strict=True)]
    addresses = [f"{number} {street} street" for number, street in zip(*parts[2:], strict=True)]
    names += [name[:3] + "x" + name[4:] for name in names[: count // 10]]
    addresses += addresses[: count // 10]
    return pa.table({"person": np.arange(count) % size, "name": names, "address": addresses})


def near_duplicates(count):
    """No library of the base install does this, so it is judged by its growth and its finds."""
    with dmql.connect() as con:
        con.register("t", people(count))
        seconds, found = timed(con.execute, "MINE NEAR DUPLICATES RELATED TO name, address FROM t")
    groups = found.group_by(["duplicate", "person"]).aggregate([([], "count_all")])
    planted = np.count_nonzero(groups["count_all"].to_numpy() == 2)
    print_row(
        f"{count:,}",
        f"{seconds:.2f}",
        f"{planted / (count // 10):.1%}",
        f"{len(groups) - planted:,}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", help="run the cases whose names hold any of these")
    parser.add_argument("--repeat", type=int, default=3, help="timed runs of each job (default 3)")
    options = parser.parse_args()

    def is_chosen(name):
        return any(word in name for word in options.filters or [""])

    print_header("Case", "Table", "dmql", "Peer", "dmql / peer", "Target")
    outcomes = [run_case(case, options.repeat) for case in CASES if is_chosen(case.name)]
    if is_chosen("near duplicates"):
        dmql.query("MINE NEAR DUPLICATES FROM t", t=people(100))
        print()
        print_header("Near duplicates: rows", "Seconds", "Planted pairs found", "Other rows listed")
        for count in (100_000, 200_000, 400_000):
            near_duplicates(count)
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
