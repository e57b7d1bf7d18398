"""Times MINE PAGERANK against igraph, each from the same DuckDB table to ranked nodes.

Jobs are timed warm, as the best of the repeats, and the scores are compared. igraph is given its
edges the fastest way found: DuckDB numbers any text, and the pairs come from an iterator, which
takes a third of the time of a NumPy array. The exit status is 1 if the target is missed.
"""

import argparse
import sys

import duckdb
import numpy as np

import dmql
from tests.benchmarks.measure import best_time, timed
from tests.benchmarks.report import print_header, print_row, verdict

TARGET = 2

# A few nodes get most links. Where links stay within sites, as on the web, scores settle slowly.
LINKS = """
    CREATE OR REPLACE TABLE links AS
    SELECT {name}(origin) AS source,
           {name}(if(hash(range, 2) % 100 < {local}, origin // 200 * 200 + floor(200 * draw),
                     floor({nodes} * draw))) AS target
    FROM (SELECT range, hash(range) % {nodes} AS origin, (hash(range, 1) / 2 ** 64) ** 3 AS draw
          FROM range({rows}))
"""
NAMES = """
    CREATE MACRO number(n) AS n::INTEGER;
    CREATE MACRO address(n) AS 'site' || n::INTEGER // 200 || '.example/' || n::INTEGER % 200
"""
NUMBERED = """
    CREATE OR REPLACE TEMP TABLE nodes AS
    SELECT node, row_number() OVER () - 1 AS id
    FROM (SELECT source AS node FROM links UNION SELECT target FROM links)
"""
PAIRS = (
    "SELECT a.id, b.id FROM links JOIN nodes a ON a.node = source JOIN nodes b ON b.node = target"
)
GRAPHS = {
    "scattered, numbers": {"name": "number", "local": 0},
    "sites, numbers": {"name": "number", "local": 90},
    "sites, text": {"name": "address", "local": 90},
}


def by_igraph(database, is_text):
    """The scores, best first, and the time of the ranking call alone."""
    import igraph

    if is_text:
        database.sql(NUMBERED)
    pairs = database.sql(PAIRS if is_text else "FROM links").to_arrow_table()
    ends = np.array([column.to_numpy() for column in pairs.columns])
    graph = igraph.Graph(
        n=int(ends.max()) + 1, edges=zip(*ends.tolist(), strict=True), directed=True
    )
    seconds, scores = timed(graph.pagerank)
    # Numbers that no link uses are nodes to igraph. Without them the others only scale.
    used = np.array(scores)[np.bincount(ends.ravel()) > 0]
    return used[np.argsort(-used)] / used.sum(), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", help="run the graphs whose names hold any of these")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeat", type=int, default=2)
    options = parser.parse_args()
    print_header("Graph", "Links", "dmql (s)", "igraph (s)", "Its call alone", "Ratio", "Target")
    missed = False
    with duckdb.connect() as database, dmql.connect(database) as con:
        database.sql(NAMES)
        for name, shape in GRAPHS.items():
            if not any(word in name for word in options.filters or [""]):
                continue
            database.sql(LINKS.format(**shape, rows=options.rows, nodes=options.rows // 10))
            scores = con.execute("MINE PAGERANK FROM links")["score"].to_numpy()
            ours = best_time(options.repeat, con.execute, "MINE PAGERANK FROM links")
            runs = [timed(by_igraph, database, "text" in name) for _ in range(options.repeat)]
            theirs, (expected, call) = min(runs, key=lambda run: run[0])
            assert np.abs(scores - expected).sum() < 1e-8, "the answers differ"
            holds = theirs >= TARGET * ours
            times = (f"{seconds:.2f}" for seconds in (ours, theirs, call))
            goal = f"at least {TARGET}x: {verdict(holds)}"
            print_row(name, f"{options.rows:,}", *times, f"{theirs / ours:.1f}x", goal)
            missed |= not holds
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
