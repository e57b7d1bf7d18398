"""The command line and the table of a benchmark that sets one time against another."""

import argparse
from typing import NamedTuple

from tests.benchmarks.report import print_header, print_row, verdict


class Times(NamedTuple):
    """Seconds, with one of two targets: so many times as fast, or so many times the time."""

    ours: float
    theirs: float
    as_fast: float | None = None
    most_cost: float | None = None
    is_as_good: bool = True

    @property
    def holds(self):
        is_fast = self.theirs >= (self.as_fast or 0) * self.ours
        is_cheap = not self.most_cost or self.ours <= self.most_cost * self.theirs
        return is_fast and is_cheap and self.is_as_good

    def cells(self):
        if self.most_cost:
            ratio, target = f"{self.ours / self.theirs:.2f}x the time", f"at most {self.most_cost}x"
        else:
            ratio = f"{self.theirs / self.ours:.1f}x as fast"
            target = self.as_fast and f"at least {self.as_fast:.2g}x"
        judged = f"{target}: {verdict(self.holds)}" if target else "none"
        return f"{self.ours:.3f}", f"{self.theirs:.3f}", ratio, judged


def command_line(description, parts=(), repeat=3):
    parser = argparse.ArgumentParser(description=description)
    if parts:
        parser.add_argument("parts", nargs="*", default=parts, help=f"any of {', '.join(parts)}")
    parser.add_argument("--repeat", type=int, default=repeat, help="timed runs of each job")
    return parser


def print_times(rows, *titles, peer="Peer"):
    """Each row has a cell for each title, and then its `Times`. Returns the exit status."""
    print_header(*titles, "dmql (s)", f"{peer} (s)", "Ratio", "Target")
    missed = False
    for *cells, times in rows:
        print_row(*cells, *times.cells())
        missed |= not times.holds
    return int(missed)
