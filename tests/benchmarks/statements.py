"""Times every kind of mining and every method, through each interface, at three sizes.

The statements are the examples of HELP, on the demo and on larger copies of it. The floor is the
time that DuckDB takes to hand over the rows that a statement reads. The worst come first.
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
from pathlib import Path

import pyarrow as pa

import dmql
from dmql.help import kinds
from tests.benchmarks import grown_demo
from tests.benchmarks.measure import memory_bytes, timed
from tests.benchmarks.report import print_header, print_row

QUICK = 0.3  # seconds; a quicker statement is timed twice


@dataclass
class Timings:
    topic: object
    seconds: dict = field(default_factory=dict)  # by size or shape, and interface
    megabytes: dict = field(default_factory=dict)

    def cell(self, *key):
        found = self.seconds.get(key, "")
        return found if isinstance(found, str) else f"{found:.3f}"

    def ratio(self, one, other):
        pair = self.seconds.get(one), self.seconds.get(other)
        return pair[0] / pair[1] if all(isinstance(own, float) for own in pair) else math.nan


def run(con, statement, limit):
    """The best time, or why there is none."""
    timer = threading.Timer(limit, con.interrupt)
    timer.start()
    try:
        seconds, _ = timed(con.execute, statement)
        return min(seconds, timed(con.execute, statement)[0]) if seconds < QUICK else seconds
    except dmql.InterruptError:
        return f"over {limit}"
    except dmql.Error:
        return "refused"
    finally:
        timer.cancel()


def floor(con, statement):
    source = re.search(r"FROM (\w+(?:\s+JOIN \w+ USING \(\w+\))*)", statement)
    if not source:
        return ""
    names = con.execute(f"FROM {source[1]} LIMIT 0").column_names
    named = [f'"{name}"' for name in names if re.search(rf"\b{name}\b", statement)]
    return run(con, f"SELECT {', '.join(named or '*')} FROM {source[1]}", 60)


def measure(all_timings, size, rows, shape, options, folder):
    file = Path(folder, f"{size}.duckdb")
    grown_demo.write(file, rows, shape, options.seed)
    with dmql.connect(file, read_only=True) as con:
        for own in all_timings:
            statement = grown_demo.statement_for(own.topic.example, shape)
            if size == "small":
                con.execute(statement)  # Loads its code.
            gc.collect()
            pa.default_memory_pool().release_unused()
            Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
            idle = memory_bytes("VmRSS")
            seconds = own.seconds[size, "API"] = run(con, statement, options.limit)
            own.megabytes[size] = (memory_bytes("VmHWM") - idle) / 1e6
            if shape != "plain" or isinstance(seconds, str):
                continue
            own.seconds[size, "floor"] = floor(con, statement)
            if not (own.topic.is_method or options.api_only):
                before, _, last = statement.rpartition(";")
                inner = f"{before}; SELECT * FROM ({last})"
                own.seconds[size, "subquery"] = run(con, inner, options.limit)
                command = [sys.executable, "-m", "dmql", file, "--read-only", "-c", statement]
                own.seconds[size, "command"] = timed(quietly, [*command, "--format", "csv"])[0]
    file.unlink()


def quietly(command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def report(all_timings, shapes):
    sizes, ways = ("small", "large", "tenfold"), ("subquery", "command")
    print_header("Statement", *sizes, "Growth", "MB", "Floor", *ways, *shapes)

    def slowness(own):
        seconds = own.seconds["tenfold", "API"]
        return seconds if isinstance(seconds, float) else 0 if seconds == "refused" else math.inf

    for own in sorted(all_timings, key=slowness, reverse=True):
        growth = own.ratio(("tenfold", "API"), ("large", "API"))
        print_row(
            own.topic.title.removeprefix("MINE "),
            *(own.cell(size, "API") for size in sizes),
            "" if math.isnan(growth) else f"{growth:.1f}x",
            f"{own.megabytes['large']:.0f} / {own.megabytes['tenfold']:.0f}",
            own.cell("tenfold", "floor"),
            *(" / ".join(filter(None, (own.cell(size, way) for size in sizes))) for way in ways),
            *(own.cell(shape, "API") for shape in shapes),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the topics' titles")
    parser.add_argument("--rows", type=int, default=100_000, help="of the large tables")
    parser.add_argument("--shapes", nargs="*", default=grown_demo.SHAPES[1:])
    parser.add_argument("--limit", type=int, default=20, help="seconds for one statement")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--api-only", action="store_true")
    options = parser.parse_args()

    all_timings = [Timings(topic) for topic in kinds() if re.search(options.only, topic.title)]
    with tempfile.TemporaryDirectory() as folder:
        for size, rows in (("small", 0), ("large", options.rows), ("tenfold", 10 * options.rows)):
            measure(all_timings, size, rows, "plain", options, folder)
        of_kinds = [own for own in all_timings if not own.topic.is_method]
        for shape in options.shapes:
            measure(of_kinds, shape, options.rows, shape, options, folder)
    report(all_timings, options.shapes)


if __name__ == "__main__":
    main()
