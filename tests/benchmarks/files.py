"""Times IMPORT of a clean CSV file against DuckDB's reader when that, too, looks at every row.

Both fill a table in memory, as the best of the repeats, and the tables are compared. The exit
status is 1 if the target is missed.
"""

import sys
import tempfile
from pathlib import Path

import dmql
from tests.benchmarks.harness import Times, command_line, print_times
from tests.benchmarks.measure import timed

TARGET = 1.5
BYTES_A_ROW = 77

SALES = """
    COPY (
        SELECT range AS id, hash(range, 1) % 100000 AS customer,
            DATE '2020-01-01' + (hash(range, 2) % 1500)::INT AS day,
            TIMESTAMP '2020-01-01' + to_seconds((hash(range, 3) % 99999999)::BIGINT) AS seen,
            'product ' || hash(range, 4) % 5000 AS item,
            ['north', 'south', 'east', 'west'][1 + (hash(range, 5) % 4)::INT] AS region,
            1 + hash(range, 6) % 9 AS quantity, hash(range, 7) % 100000 / 100 AS price,
            hash(range, 8) % 2 = 0 AS is_paid
        FROM range($rows)
    ) TO $path
"""
OURS = "IMPORT $path AS t"
THEIRS = "CREATE TABLE t AS FROM read_csv($path, sample_size = -1)"


def load(statement, path):
    """The time that it takes, and the table's types and fingerprint."""
    with dmql.connect() as con:
        seconds, _ = timed(con.execute, statement, {"path": path})
        rows = con.execute("SELECT count(*), sum(hash(t)) FROM t").to_pylist()
        return seconds, (con.execute("FROM t LIMIT 0").schema, rows)


def main():
    parser = command_line(__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    options = parser.parse_args()
    rows = options.megabytes * 10**6 // BYTES_A_ROW
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "sales.csv"))
        dmql.query(SALES, {"rows": rows, "path": path})
        size = Path(path).stat().st_size
        runs = [(load(OURS, path), load(THEIRS, path)) for _ in range(options.repeat)]
    assert all(ours[1] == theirs[1] for ours, theirs in runs), "the tables differ"
    ours, theirs = (min(seconds for seconds, _ in side) for side in zip(*runs, strict=True))
    row = f"{size / 10**6:,.0f} MB", f"{rows:,}", Times(ours, theirs, most_cost=TARGET)
    return print_times([row], "File", "Rows", peer="read_csv")


if __name__ == "__main__":
    sys.exit(main())
