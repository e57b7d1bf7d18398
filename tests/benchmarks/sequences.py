"""Times sequential patterns against rusket and effspm, and checks that the answers agree."""

import sys
from dataclasses import dataclass

from tests.benchmarks import contest
from tests.benchmarks.cases import Case
from tests.benchmarks.datasets import shuffled, text_items, text_keys, wide_keys
from tests.benchmarks.public import leviathan, msnbc, sign
from tests.benchmarks.sequence_data import clicks, letters, long_logs, purchases
from tests.benchmarks.sequence_peers import Effspm, Rusket


@dataclass(frozen=True)
class Job:
    count: int
    kind: str = "sequences"  # or "elements", where an event has several items

    @property
    def statement(self):
        source = "RELATED TO item FROM baskets GROUP BY basket SEQUENCE BY time"
        return f"MINE SEQUENCES {source} WITH count THRESHOLD {self.count}"

    def summary(self, _):
        """effspm gives no counts, and leaves out the patterns of one item."""
        return "count(*), sum(hash(sequence)) FROM patterns WHERE len(flatten(sequence)) > 1"


CASES = [
    Case(sign, Job(73)),
    Case(sign, Job(50), (text_items, shuffled)),
    Case(leviathan, Job(58)),
    Case(leviathan, Job(117), (text_items, text_keys, shuffled)),
    Case(msnbc, Job(500)),
    Case(clicks, Job(20), (text_items, wide_keys, shuffled), baskets=50_000),
    Case(clicks, Job(10_000), baskets=1_000_000),
    Case(long_logs, Job(250), (text_items,), baskets=500),
    Case(letters, Job(495), (shuffled,), baskets=500),
    Case(purchases, Job(30, "elements"), baskets=4_000),
    Case(purchases, Job(1_000, "elements"), (text_items, shuffled), baskets=40_000),
]

if __name__ == "__main__":
    sys.exit(contest.main(__doc__, CASES, (Rusket(), Effspm())))
