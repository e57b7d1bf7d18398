"""Times MINE SESSIONS against the window query that people write by hand.

Each job is timed warm, from the statement to the Arrow result, as the best of the repeats, and the
answers are compared. The exit status is 1 if the target is missed.
"""

import sys

import dmql
from tests.benchmarks.harness import Times, command_line, print_times
from tests.benchmarks.measure import best_time

TARGET = 1.1

# Every visit has eight clicks, and the log is in order of time, as a server writes it.
LOG = """
    CREATE OR REPLACE TABLE clicks AS
    SELECT {visitor} AS visitor,
           TIMESTAMP '2025-01-01' + to_seconds((hash(visit) % 2592000 + hash(range) % 900)::BIGINT)
           AS time,
           '/section/' || hash(range, 1) % 20 || '/page/' || hash(range, 2) % 500 AS page {more}
    FROM (SELECT range, range // 8 AS visit, hash(visit, 3) % {visitors} AS person
          FROM range({rows}))
    ORDER BY time
"""
WIDE = ", 200 AS status, hash(range, 4) % 99999 AS bytes, md5((person % 50)::VARCHAR) AS agent"
MINED = "MINE SESSIONS FROM clicks GROUP BY visitor SEQUENCE BY time"
BY_HAND = """
    SELECT *, row_number() OVER (PARTITION BY visitor, session ORDER BY time) AS position
    FROM (
        SELECT * EXCLUDE (opens),
               sum(opens) OVER (PARTITION BY visitor ORDER BY time)::BIGINT AS session
        FROM (
            SELECT *, coalesce(time - lag(time) OVER (PARTITION BY visitor ORDER BY time)
                               >= INTERVAL 30 MINUTE, true)::INT AS opens
            FROM clicks))
"""
FINGERPRINT = """
    SELECT count(*), sum(hash(visitor, first, last, size)) FROM (
        SELECT visitor, min(time) AS first, max(time) AS last, max(position) AS size
        FROM ({}) GROUP BY visitor, session)
"""


def logs(rows):
    numbered = {"visitor": "person::INT", "more": "", "rows": rows, "visitors": rows // 24}
    yield "small", numbered | {"rows": 10_000, "visitors": 400}
    yield "numbered visitors", numbered
    yield "cookies, wide rows", numbered | {"visitor": "md5(person::VARCHAR)", "more": WIDE}
    yield "ten visitors", numbered | {"visitors": 10}


def races(rows, repeat):
    with dmql.connect() as con:
        for name, shape in logs(rows):
            con.execute(LOG.format(**shape))
            mined, by_hand = (con.execute(FINGERPRINT.format(query)) for query in (MINED, BY_HAND))
            assert mined.to_pylist() == by_hand.to_pylist(), "the answers differ"
            ours, theirs = (best_time(repeat, con.execute, query) for query in (MINED, BY_HAND))
            yield name, f"{shape['rows']:,}", Times(ours, theirs, most_cost=TARGET)


def main():
    parser = command_line(__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    options = parser.parse_args()
    return print_times(races(options.rows, options.repeat), "Log", "Rows", peer="Window query")


if __name__ == "__main__":
    sys.exit(main())
