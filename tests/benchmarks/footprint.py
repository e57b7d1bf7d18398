"""Measures dmql's memory, scaling and start-up times against their targets.

Memory is read from /proc, so that part runs on Linux only. The exit status is 1 if a target is
missed.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import median

import duckdb
import pyarrow as pa

import dmql
from tests.benchmarks import public
from tests.benchmarks.cases import Case
from tests.benchmarks.datasets import categorical, quest, shuffled, text_items, text_keys, zipf
from tests.benchmarks.jobs import Job, load
from tests.benchmarks.measure import best_time, memory_bytes, timed
from tests.benchmarks.report import print_header, print_row, verdict

MEMORY_CASES = [
    Case(quest, Job("itemsets", 1_000), baskets=1_000_000),
    Case(quest, Job("rules", 50), (text_items, text_keys, shuffled), baskets=500_000),
    Case(zipf, Job("closed", 100), (shuffled,), baskets=1_000_000),
    Case(categorical, Job("itemsets", 9_000)),
    Case(categorical, Job("maximal", 16_000), (text_items,)),
]
SCALING_CASES = [
    Case(quest, Job("itemsets", 100), baskets=100_000),
    Case(zipf, Job("rules", 30), (text_items, shuffled), baskets=100_000),
    Case(categorical, Job("closed", 6_000), baskets=33_333),
]
TINY = pa.table({"basket": [1, 1, 2, 2, 3], "item": ["a", "b", "a", "b", "a"]})


def memory():
    if not memory_bytes("VmHWM"):
        print("Skipped memory: it is read from /proc.", file=sys.stderr)
        return
    for case in MEMORY_CASES:
        table = case.table()
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "baskets.duckdb")
            with duckdb.connect(file) as database:
                load(database, table)
            # In a new process, since memory that an earlier job freed would hide this one's.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                peak, result_bytes = pool.submit(_peak_above_idle, file, case.job).result()
        yield f"Peak memory, {case.name}", peak / 1e6, 3 * (table.nbytes + result_bytes) / 1e6, "MB"


def _peak_above_idle(file, job):
    with duckdb.connect(file) as database, dmql.connect(database) as con:
        # Warm means that the kernels are loaded and the table is in DuckDB's buffers.
        con.execute("SELECT max(hash(basket, item)) FROM baskets")
        con.execute("CREATE TEMP TABLE baskets AS FROM baskets LIMIT 20")
        con.execute(replace(job, count=1).statement + " WITH max_length = 2")
        con.execute("DROP TABLE temp.baskets")
        Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
        idle = memory_bytes("VmRSS")
        result = con.execute(job.statement)
        return memory_bytes("VmHWM") - idle, result.nbytes


def scaling():
    for case in SCALING_CASES:
        same_support = replace(case.job, count=10 * case.job.count)
        larger = replace(case, job=same_support, baskets=10 * case.baskets)
        ratio = _warm_time(larger) / _warm_time(case)
        yield f"Time for ten times the baskets, {case.name}", ratio, 12, "times"


def _warm_time(case):
    with duckdb.connect() as database, dmql.connect(database) as con:
        load(database, case.table())
        return best_time(4, con.execute, case.job.statement)


def tiny_statement():
    with duckdb.connect() as database, dmql.connect(database) as con:
        load(database, TINY)
        for job in (Job("itemsets", 2), Job("splits", 2)):
            seconds = median(timed(con.execute, job.statement)[0] for _ in range(101))
            yield f"A tiny warm statement, {job.kind} (median)", 1000 * seconds, 10, "ms"


def start_up():
    yield '`dmql -c "SELECT 1"`', best_time(3, _command, ["-c", "SELECT 1"]), 0.5, "s"
    try:
        groceries = [public.locate(public.GROCERIES), "-c", Job("splits", 99).statement]
    except public.MissingDataError as reason:
        print(f"Skipped the Groceries runs: {reason}.", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as empty_cache:
        environment = {**os.environ, "NUMBA_CACHE_DIR": empty_cache}
        first, _ = timed(_command, groceries, environment)
        yield "Groceries rules from the command line, first run ever", first, 15, "s"
        later = best_time(3, _command, groceries, environment)
        yield "Groceries rules from the command line", later, 1.5, "s"


def _command(arguments, environment=None):
    program = Path(sys.executable).with_name("dmql")
    subprocess.run([program, *arguments], env=environment, check=True, capture_output=True)


def main():
    print_header("Measure", "Measured", "At most", "Target")
    missed = False
    for measurements in (start_up, tiny_statement, scaling, memory):
        for name, value, limit, unit in measurements():
            print_row(name, f"{value:.2f} {unit}", f"{limit:.4g} {unit}", verdict(value <= limit))
            missed |= value > limit
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
