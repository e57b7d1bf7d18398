"""Times MINE PAGERANK against igraph, each from the same DuckDB table to ranked nodes.

Jobs are timed warm, as the best of the repeats, and the scores are compared. igraph is given its
edges the fastest way found: DuckDB numbers any text, and the pairs come from an iterator, which
takes a third of the time of a NumPy array. The exit status is 1 if the target is missed.
"""

import sys

import duckdb
import numpy as np

import dmql
from tests.benchmarks.harness import Times, command_line, print_times
from tests.benchmarks.measure import best_time, timed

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


def races(filters, rows, repeat):
    with duckdb.connect() as database, dmql.connect(database) as con:
        database.sql(NAMES)
        for name, shape in GRAPHS.items():
            if not any(word in name for word in filters or [""]):
                continue
            database.sql(LINKS.format(**shape, rows=rows, nodes=rows // 10))
            scores = con.execute("MINE PAGERANK FROM links")["score"].to_numpy()
            ours = best_time(repeat, con.execute, "MINE PAGERANK FROM links")
            runs = [timed(by_igraph, database, "text" in name) for _ in range(repeat)]
            theirs, (expected, call) = min(runs, key=lambda run: run[0])
            assert np.abs(scores - expected).sum() < 1e-8, "the answers differ"
            yield name, f"{rows:,}", f"{call:.2f}", Times(ours, theirs, TARGET)


def main():
    parser = command_line(__doc__, repeat=2)
    parser.add_argument("filters", nargs="*", help="run the graphs whose names hold any of these")
    parser.add_argument("--rows", type=int, default=10_000_000)
    options = parser.parse_args()
    rows = races(options.filters, options.rows, options.repeat)
    return print_times(rows, "Graph", "Links", "igraph's call alone (s)", peer="igraph")


if __name__ == "__main__":
    sys.exit(main())
