"""Times contrasts against pysubgroup, and drivers against GROUPING SETS.

dmql is timed warm, from a DuckDB table to the Arrow result, and pysubgroup on its search alone,
with its frame and selectors ready. It needs NumPy 1, so it runs in a Python of its own. The exit
status is 1 if a target is missed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from itertools import chain, combinations
from pathlib import Path

import numpy as np

import dmql
from tests.benchmarks import datasets, public
from tests.benchmarks.harness import Times, print_times
from tests.benchmarks.measure import best_time, timed

BEST, LONGEST = 100, 4
PERIODS = "FOR now WHERE period = 1 VERSUS before WHERE period = 0"


def adult():
    """Numbers are cut beforehand, so that both search the same conditions."""
    numbers = ", ".join(
        f"'n' || ntile_of({name}) AS {name}"
        for name in ("column00", "column02", "column04", "column12")
    )
    gains = ", ".join(f"'n' || sign({name}) AS {name}" for name in ("column10", "column11"))
    return f"""
        CREATE OR REPLACE MACRO ntile_of(x) AS floor(5 * percent_rank() OVER (ORDER BY x) - 1e-9);
        CREATE OR REPLACE TABLE people AS
        SELECT * EXCLUDE (column14) REPLACE ({numbers}, {gains}), '>' IN column14 AS target
        FROM read_csv('{public.locate("tables/adult-train.csv.gz")}', header = false)"""


def generated():
    columns = (
        f"'v' || floor({2 + n % 7} * (hash(range * 16 + {n}) % 1000 / 1000) ** 2)::INT AS c{n}"
        for n in range(15)
    )
    chance = "10 + 30 * (c1 = 'v0' AND c4 = 'v0')::INT + 15 * (c6 = 'v1')::INT + 5 * c7[2]::INT"
    return f"""
        CREATE OR REPLACE TABLE people AS
        SELECT {", ".join(columns)}, hash(range * 16 + 15) % 100 < {chance} AS target
        FROM range(1000000)"""


def contrasts(con, peer, tables):
    statement = (
        f"MINE CONTRASTS FOR yes WHERE target FROM people WITH max_length {LONGEST} LIMIT {BEST}"
    )
    for table in tables:
        con.execute(table())
        result = con.execute(statement)
        ours = best_time(5, con.execute, statement)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "people.csv")
            con.execute(f"COPY people TO '{file}'")
            script = Path(__file__).with_name("subgroups.py")
            output = subprocess.check_output([peer, script, file, str(BEST), str(LONGEST)])
        runs = json.loads(output.splitlines()[-1])
        name = min(runs, key=lambda name: runs[name]["seconds"])
        assert np.allclose(runs[name]["differences"], result["difference"]), "the answers differ"
        yield f"Contrasts, {table.__name__}, against {name}", Times(ours, runs[name]["seconds"], 10)


def drivers(con, rows):
    con.execute(f"CREATE OR REPLACE TABLE facts AS {datasets.planted_facts(rows)}")
    names = [f"d{n}" for n in range(8)]
    sets = (f"({', '.join(own)})" for n in (1, 2, 3) for own in combinations(names, n))
    theirs, _ = timed(
        con.execute,
        f"SELECT {', '.join(names)}, "
        "sum(amount) FILTER (period = 1), sum(amount) FILTER (period = 0) "
        f"FROM facts GROUP BY GROUPING SETS ({', '.join(sets)})",
    )
    source = f"ANALYZE sum(amount) RELATED TO {', '.join(names)} FROM facts"
    for kind, tail in (("DRIVERS", PERIODS), ("EXCEPTIONS", "WHERE period = 1")):
        statement = f"MINE {kind} {source} {tail}"
        assert con.execute(statement)["items"][0].as_py() == ["d2=v3", "d5=v1"]
    ours = best_time(2, con.execute, f"MINE DRIVERS {source} {PERIODS}")
    yield f"Drivers of {rows:,} rows, against GROUPING SETS", Times(ours, theirs, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="a Python that has pysubgroup; without it, only drivers")
    parser.add_argument("--rows", type=int, default=10_000_000, help="facts for the drivers")
    options = parser.parse_args()
    tables = [adult] * public.FOLDER.is_dir() + [generated] if options.peer else []
    with dmql.connect() as con:
        rows = chain(contrasts(con, options.peer, tables), drivers(con, options.rows))
        return print_times(rows, "Job")


if __name__ == "__main__":
    sys.exit(main())
