"""Times every statement and method through each interface, at three sizes and in four shapes.

The jobs run on the demo and on larger copies of it. The floor is the time that DuckDB takes to hand
over the columns that a statement names. The worst come first.
"""

import argparse
import gc
import math
import re
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from contextlib import chdir
from itertools import groupby
from pathlib import Path
from subprocess import DEVNULL, PIPE

import pyarrow as pa

import dmql
from tests.benchmarks import grown_demo, statement_jobs
from tests.benchmarks.measure import memory_bytes, timed
from tests.benchmarks.report import print_header, print_row

QUICK = 0.2  # seconds; a quicker statement is timed twice
REFUSED = "refused"

_SIZES = ("demo", "large", "tenfold")
_FILE = "grown.duckdb"
_STATED_LIMIT = re.compile(r"(at most|more than|over) [\d,]+")


class Timings:
    def __init__(self):
        self.seconds = {}  # by size or shape, and interface
        self.megabytes = {}

    def cell(self, size, way="API"):
        found = self.seconds.get((size, way), "")
        return found if isinstance(found, str) else f"{found:.{3 if found < 0.1 else 2}f}"

    def at_each_size(self, way):
        return " / ".join(filter(None, (self.cell(size, way) for size in _SIZES)))

    def growth(self):
        large, tenfold = (self.seconds[size, "API"] for size in _SIZES[1:])
        return "" if str in (type(large), type(tenfold)) else f"{tenfold / large:.0f}x"

    def slowness(self):
        seconds = self.seconds["tenfold", "API"]
        return seconds if isinstance(seconds, float) else 0 if seconds == REFUSED else math.inf


def run(con, statement, limit, before=""):
    """The best time, or why there is none. Any error but a stated limit's is also printed."""

    def once():
        con.execute(f"SELECT 1; {before}")  # SQL makes dmql forget the cells that it has kept.
        return timed(con.execute, statement)[0]

    timer = threading.Timer(limit, con.interrupt)
    timer.start()
    try:
        seconds = once()
        return min(seconds, once()) if seconds < QUICK else seconds
    except dmql.InterruptError:
        return f"over {limit}"
    except dmql.Error as error:
        return REFUSED if _STATED_LIMIT.search(error.message) else failed(statement, error)
    finally:
        timer.cancel()


def failed(statement, why):
    print(statement, why, sep="\n", file=sys.stderr)
    return "FAILED"


def floor(con, statement, limit):
    source = re.search(
        r"(?:FROM|^APPLY \w+ TO|^EVALUATE \w+ ON) (\w+(?: JOIN \w+ USING \(\w+\))*)", statement
    )
    if not source:
        return ""
    names = con.execute(f"FROM {source[1]} LIMIT 0").column_names
    named = [f'"{name}"' for name in names if re.search(rf"\b{name}\b", statement)]
    return run(con, f"SELECT {', '.join(named or '*')} FROM {source[1]}", limit)


def as_command(job):
    script = f"{job.before}; {job.statement}"
    command = [sys.executable, "-m", "dmql", _FILE, "--format=csv", "-c", script]
    seconds, ran = timed(lambda: subprocess.run(command, stdout=DEVNULL, stderr=PIPE, text=True))
    return failed(job.statement, ran.stderr) if ran.returncode else seconds


def through_python(con, job, own, size, limit):
    if size == "demo":
        con.execute(f"{job.before}; {job.statement}")  # Loads its code.
    gc.collect()
    pa.default_memory_pool().release_unused()
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    idle = memory_bytes("VmRSS")
    own.seconds[size, "API"] = run(con, job.statement, limit, job.before)
    own.megabytes[size] = max(memory_bytes("VmHWM") - idle, 0) / 1e6


def measure(timings, jobs, in_every_way, size, limit):
    """All the jobs run through the Python API, and some through the other interfaces too."""
    with dmql.connect(_FILE) as con:
        for stored in dict.fromkeys(job.stored for job in jobs):
            con.execute(stored)
        for job in jobs:
            through_python(con, job, timings[job.title], size, limit)
        done = [j for j in in_every_way if isinstance(timings[j.title].seconds[size, "API"], float)]
        for job in (job for job in done if job.is_query):
            seconds = timings[job.title].seconds
            seconds[size, "subquery"] = run(con, f"FROM ({job.statement})", limit)
            if size == "tenfold":
                seconds[size, "floor"] = floor(con, job.statement, limit)
    for job in done:
        timings[job.title].seconds[size, "command"] = as_command(job)
    Path(_FILE).unlink()


def worst_first(timings, jobs):
    found = [(job.title, timings[job.title]) for job in jobs]
    return sorted(found, key=lambda own: own[1].slowness(), reverse=True)


def report(timings, jobs, heading, rows, shapes=()):
    sizes, others = ("Demo", f"{rows:,}", f"{10 * rows:,}"), ("subquery", "command", *shapes)
    print_header(heading, *sizes, "Growth", "MB", "Floor", *map(str.capitalize, others))
    for title, own in worst_first(timings, jobs):
        print_row(
            title,
            *map(own.cell, _SIZES),
            own.growth(),
            f"{own.megabytes['tenfold']:.0f}",
            own.cell("tenfold", "floor"),
            *map(own.at_each_size, ("subquery", "command")),
            *map(own.cell, shapes),
        )
    print()


def report_methods(timings, jobs, rows):
    print_header("Kind", f"Other methods, at {rows:,} / {10 * rows:,} rows")
    for kind, methods in groupby(jobs, lambda job: job.title.split(" USING ")[0]):
        cells = (
            f"`{title.split()[-1]}` {own.cell('large')} / {own.cell('tenfold')}"
            for title, own in worst_first(timings, methods)
        )
        print_row(kind, ", ".join(cells).replace(f"{REFUSED} / {REFUSED}", REFUSED))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the jobs' titles")
    parser.add_argument("--rows", type=int, default=100_000, help="of the large tables")
    parser.add_argument("--shapes", nargs="*", default=grown_demo.SHAPES[1:])
    parser.add_argument("--limit", type=int, default=10, help="seconds for one statement")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    def chosen(jobs):
        return [job for job in jobs if re.search(options.only, job.title)]

    kinds, methods = chosen(statement_jobs.of_kinds()), chosen(statement_jobs.of_methods())
    others = chosen([*statement_jobs.of_uses(), *statement_jobs.OTHERS])
    timings = defaultdict(Timings)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for size, rows in zip(_SIZES, (0, options.rows, 10 * options.rows), strict=True):
            grown_demo.write(_FILE, rows, "plain", options.seed)
            measure(timings, kinds + methods + others, kinds + others, size, options.limit)
        for shape in options.shapes:
            grown_demo.write(_FILE, options.rows, shape, options.seed)
            measure(timings, chosen(statement_jobs.of_kinds(shape)), [], shape, options.limit)
    report(timings, kinds, "Kind", options.rows, options.shapes)
    report(timings, others, "Statement", options.rows)
    report_methods(timings, methods, options.rows)


if __name__ == "__main__":
    main()
