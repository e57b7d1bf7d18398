"""Mines a Parquet file beyond the memory limit, and measures the time and the peak memory.

Memory is read from /proc, so this runs on Linux only. The exit status is 1 if a peak is over twice
the limit, or if an answer differs from the one found in memory.
"""

import argparse
import hashlib
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import dmql
from dmql.sql import literal
from tests.benchmarks import datasets
from tests.benchmarks.measure import memory_bytes, timed
from tests.benchmarks.report import print_header, print_row, verdict

SAMPLES = {"sparse": datasets.quest, "skewed": datasets.zipf, "dense": datasets.categorical}
JOBS = {
    "itemsets": ("sparse", "ITEMSETS", "WITH support 0.1%"),
    "rules": ("sparse", "ASSOCIATIONS", "WITH support 0.2% WITH confidence 80%"),
    "top": ("sparse", "ITEMSETS", "WITH min_length = 2 LIMIT 100"),
    "closed": ("skewed", "CLOSED ITEMSETS", "WITH support 0.1%"),
    "maximal": ("dense", "MAXIMAL ITEMSETS", "WITH support 20%"),
    "sequences": ("skewed", "SEQUENCES", "SEQUENCE BY time WITH support 0.5%"),
}
_ROWS_AT_A_TIME = 2_000_000


def write(path, name, rows):
    """Copies of a sample, each with a tenth of its items redrawn. A basket's rows lie far apart."""
    sample, rng = SAMPLES[name](), np.random.default_rng(8)
    keys, items = (sample[column].to_numpy().astype(np.int64) for column in ("basket", "item"))
    copies = max(round(rows / len(sample)), 1)
    shifts = np.arange(copies) * (keys.max() + 1)
    schema = pa.schema({"basket": pa.int64(), "item": pa.int32(), "time": pa.int32()})
    with pq.ParquetWriter(path, schema) as writer:
        for own in np.array_split(rng.permutation(len(keys)), rows // _ROWS_AT_A_TIME + 1):
            baskets, drawn = np.add.outer(shifts, keys[own]).ravel(), np.tile(items[own], copies)
            changed = np.flatnonzero(rng.random(len(drawn)) < 0.1)
            drawn[changed] = rng.choice(items, len(changed))
            order, times = rng.permutation(len(drawn)), rng.integers(1000, size=len(drawn))
            columns = [baskets[order], drawn[order].astype(np.int32), times.astype(np.int32)]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema), 122_880)
    return copies * len(sample)


def mine(path, job, limit):
    _, kind, options = JOBS[job]
    source = f"RELATED TO item FROM {literal(str(path))} GROUP BY basket"
    with dmql.connect(memory_limit=limit) as con:
        con.execute(f"SET temp_directory = {literal(str(path.parent))}")
        seconds, result = timed(con.execute, f"MINE {kind} {source} {options}")
    peak = memory_bytes("VmHWM")
    return seconds, peak, len(result), hashlib.sha256(str(result.to_pydict()).encode()).digest()


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000_000)
    parser.add_argument("--limit", type=int, default=1000, help="in MB")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--compare", action="store_true", help="also mine with no limit")
    asked = parser.parse_args()
    compared = ["In memory", "Its peak", "Same answer"] * asked.compare
    print_header("Job", "Data", "Rows", "Result", "Time", "Peak", "Under 2 x limit", *compared)
    missed, rows = False, {}
    with tempfile.TemporaryDirectory() as folder:
        for job in asked.jobs:
            path = Path(folder, f"{(name := JOBS[job][0])}.parquet")
            rows[name] = rows.get(name) or in_new_process(write, path, name, asked.rows)
            seconds, peak, size, digest = in_new_process(mine, path, job, asked.limit * 10**6)
            checks = [peak < 2e6 * asked.limit]
            cells = [f"{seconds:.1f} s", f"{peak / 1e6:,.0f} MB", verdict(checks[0])]
            if asked.compare:
                seconds, peak, _, expected = in_new_process(mine, path, job, None)
                checks.append(digest == expected)
                cells += [f"{seconds:.1f} s", f"{peak / 1e6:,.0f} MB", verdict(checks[1])]
            print_row(job, name, f"{rows[name]:,}", f"{size:,}", *cells)
            missed |= not all(checks)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
