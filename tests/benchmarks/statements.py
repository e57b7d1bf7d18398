"""Times every kind of mining and every method, at three sizes and in four shapes.

The statements are the examples of HELP, on the demo and on larger copies of it. The floor is the
time that DuckDB takes to hand over the columns that a statement names. The worst come first.
"""

import argparse
import gc
import math
import re
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from pathlib import Path

import pyarrow as pa

import dmql
from dmql.help import kinds
from tests.benchmarks import grown_demo
from tests.benchmarks.measure import memory_bytes, timed
from tests.benchmarks.report import print_header, print_row

QUICK = 0.2  # seconds; a quicker statement is timed twice
REFUSED = "refused"

_SIZES = ("demo", "large", "tenfold")
_USUAL_SIZE = {"subquery": "large", "command": "demo"}
_STATED_LIMIT = re.compile(r"(at most|more than|over) [\d,]+")


@dataclass
class Timings:
    topic: object
    seconds: dict = field(default_factory=dict)  # by size or shape, and interface
    megabytes: dict = field(default_factory=dict)

    @property
    def title(self):
        return self.topic.title.removeprefix("MINE ")

    def cell(self, size, way="API"):
        found = self.seconds.get((size, way), "")
        return found if isinstance(found, str) else f"{found:.{3 if found < 0.1 else 2}f}"

    def growth(self):
        large, tenfold = (self.seconds[size, "API"] for size in _SIZES[1:])
        return "" if str in (type(large), type(tenfold)) else f"{tenfold / large:.0f}x"

    def slowness(self):
        seconds = self.seconds["tenfold", "API"]
        return seconds if isinstance(seconds, float) else 0 if seconds == REFUSED else math.inf


def run(con, statement, limit):
    """The best time, or why there is none. Any error but a stated limit's is also printed."""
    timer = threading.Timer(limit, con.interrupt)
    timer.start()
    try:
        seconds, _ = timed(con.execute, statement)
        return min(seconds, timed(con.execute, statement)[0]) if seconds < QUICK else seconds
    except dmql.InterruptError:
        return f"over {limit}"
    except dmql.Error as error:
        if _STATED_LIMIT.search(error.message):
            return REFUSED
        print(statement, error, sep="\n", file=sys.stderr)
        return "FAILED"
    finally:
        timer.cancel()


def floor(con, statement, limit):
    source = re.search(r"FROM (\w+(?: JOIN \w+ USING \(\w+\))*)", statement)
    if not source:
        return ""
    names = con.execute(f"FROM {source[1]} LIMIT 0").column_names
    named = [f'"{name}"' for name in names if re.search(rf"\b{name}\b", statement)]
    return run(con, f"SELECT {', '.join(named or '*')} FROM {source[1]}", limit)


def as_command(file, statement):
    command = [sys.executable, "-m", "dmql", file, "--read-only", "--format=csv", "-c", statement]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def measure(all_timings, size, rows, shape, options, folder):
    file = Path(folder, f"{size}.duckdb")
    grown_demo.write(file, rows, shape, options.seed)
    scripts = [grown_demo.statements_for(own.topic.example, shape) for own in all_timings]
    with dmql.connect(file) as con:
        for before in {before for before, _ in scripts if before}:
            con.execute(before)
    ways = [way for way, usual in _USUAL_SIZE.items() if options.every_size or size == usual]
    with dmql.connect(file, read_only=True) as con:
        for own, (_, statement) in zip(all_timings, scripts, strict=True):
            if not statement:
                continue
            if size == "demo":
                con.execute(statement)  # Loads its code.
            gc.collect()
            pa.default_memory_pool().release_unused()
            Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
            idle = memory_bytes("VmRSS")
            seconds = own.seconds[size, "API"] = run(con, statement, options.limit)
            own.megabytes[size] = max(memory_bytes("VmHWM") - idle, 0) / 1e6
            if shape != "plain" or own.topic.is_method or isinstance(seconds, str):
                continue
            if size == "tenfold":
                own.seconds[size, "floor"] = floor(con, statement, options.limit)
            if "subquery" in ways:
                own.seconds[size, "subquery"] = run(con, f"FROM ({statement})", options.limit)
            if "command" in ways:
                own.seconds[size, "command"] = timed(as_command, file, statement)[0]
    file.unlink()


def report_kinds(all_timings, rows, shapes):
    sizes = ("Demo", f"{rows:,}", f"{10 * rows:,}")
    others = (*_USUAL_SIZE, *shapes)
    print_header("Kind", *sizes, "Growth", "MB", "Floor", *map(str.capitalize, others))
    for own in sorted(all_timings, key=Timings.slowness, reverse=True):
        print_row(
            own.title,
            *map(own.cell, _SIZES),
            own.growth(),
            f"{own.megabytes['tenfold']:.0f}",
            own.cell("tenfold", "floor"),
            *(" / ".join(filter(None, (own.cell(s, way) for s in _SIZES))) for way in _USUAL_SIZE),
            *map(own.cell, shapes),
        )


def report_methods(all_timings, rows):
    print_header("Kind", f"Other methods, at {rows:,} / {10 * rows:,} rows")
    for kind, methods in groupby(all_timings, lambda own: own.title.split(" USING ")[0]):
        cells = (
            f"`{own.title.split()[-1]}` {own.cell('large')} / {own.cell('tenfold')}"
            for own in sorted(methods, key=Timings.slowness, reverse=True)
        )
        print_row(kind, ", ".join(cells).replace(f"{REFUSED} / {REFUSED}", REFUSED))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the topics' titles")
    parser.add_argument("--rows", type=int, default=100_000, help="of the large tables")
    parser.add_argument("--shapes", nargs="*", default=grown_demo.SHAPES[1:])
    parser.add_argument("--limit", type=int, default=10, help="seconds for one statement")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--every-size", action="store_true", help="for subqueries and the command line too"
    )
    options = parser.parse_args()

    all_timings = [
        Timings(topic)
        for earlier, topic in pairwise([None, *kinds()])
        # A kind's first method is its default, which the kind's own example times.
        if re.search(options.only, topic.title) and (not topic.is_method or earlier.is_method)
    ]
    of_kinds = [own for own in all_timings if not own.topic.is_method]
    with tempfile.TemporaryDirectory() as folder:
        for size, rows in zip(_SIZES, (0, options.rows, 10 * options.rows), strict=True):
            measure(all_timings, size, rows, "plain", options, folder)
        for shape in options.shapes:
            measure(of_kinds, shape, options.rows, shape, options, folder)
    report_kinds(of_kinds, options.rows, options.shapes)
    print()
    report_methods([own for own in all_timings if own.topic.is_method], options.rows)


if __name__ == "__main__":
    main()
