"""The benchmark's cases. Counts are set so that the best peer mines for 0.3 to 6 seconds."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

from tests.benchmarks.datasets import (
    categorical,
    long_baskets,
    near_duplicates,
    quest,
    shuffled,
    text_items,
    text_keys,
    uniform,
    wide_keys,
    zipf,
)
from tests.benchmarks.jobs import Job
from tests.benchmarks.public import chess, groceries, mushroom, retail, t10


@dataclass(frozen=True)
class Case:
    data: Callable[[], pa.Table]
    job: Job
    disguises: tuple[Callable[[pa.Table], pa.Table], ...] = ()
    baskets: int | None = None  # for generated data, in place of the generator's own number

    @property
    def name(self):
        words = [self.data.__name__, self.job.kind, str(self.job.count)]
        return "-".join(words + [disguise.__name__ for disguise in self.disguises])

    def table(self):
        table = self.data(self.baskets) if self.baskets else self.data()
        for disguise in self.disguises:
            table = disguise(table)
        return table


CASES = [
    Case(retail, Job("itemsets", 5)),
    Case(retail, Job("closed", 7), (text_items, shuffled)),
    Case(retail, Job("maximal", 7)),
    Case(retail, Job("rules", 9), (text_items,)),
    Case(t10, Job("itemsets", 10), (text_items, text_keys, shuffled)),
    Case(t10, Job("closed", 10)),
    Case(t10, Job("splits", 200)),
    Case(groceries, Job("rules", 3)),
    Case(mushroom, Job("itemsets", 407), (text_items,)),
    Case(mushroom, Job("closed", 5)),
    Case(mushroom, Job("splits", 2_000, confidence=80)),
    Case(chess, Job("itemsets", 1_600)),
    Case(chess, Job("closed", 1_439), (text_items, shuffled)),
    Case(chess, Job("maximal", 1_000)),
    Case(chess, Job("rules", 2_000, confidence=90)),
    Case(quest, Job("maximal", 30), (wide_keys, shuffled)),
    Case(quest, Job("rules", 20), (text_items, text_keys)),
    Case(quest, Job("itemsets", 1_000), (wide_keys,), baskets=1_000_000),
    Case(zipf, Job("closed", 40), (text_items, wide_keys)),
    Case(zipf, Job("itemsets", 300), (text_items, shuffled), baskets=1_000_000),
    Case(uniform, Job("itemsets", 10), (shuffled,)),
    Case(categorical, Job("itemsets", 60_000), baskets=333_333),
    Case(categorical, Job("maximal", 16_000), (text_items,)),
    Case(categorical, Job("rules", 20_000, confidence=90), (text_keys, shuffled)),
    Case(near_duplicates, Job("itemsets", 29_000), (text_items,)),
    Case(near_duplicates, Job("closed", 27_000), (wide_keys, shuffled)),
    Case(long_baskets, Job("itemsets", 1_500)),
    Case(long_baskets, Job("maximal", 1_200), (text_items, shuffled)),
]
