"""MINE [CLOSED | MAXIMAL] ITEMSETS."""

from collections.abc import Callable, Sized
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels import memory
from dmql.kernels.patterns import ALL, CLOSED, MAXIMAL, Allowance, concatenate
from dmql.language import tree
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.results import is_ordered_by
from dmql.planner.task import Task
from dmql.planner.vocabulary import Speller
from dmql.tasks.shared.patterns.descent import descend
from dmql.tasks.shared.patterns.miner import PatternMiner, baskets_behind, build_table
from dmql.tasks.shared.patterns.options import PATTERN_OPTIONS
from dmql.tasks.shared.patterns.search import Found, Search

_COLUMNS = ("items", "length", "count", "support")


class Itemsets(NamedTuple):
    found: Found

    @property
    def counts(self) -> Array:
        return self.found.patterns.counts

    def itemsets(self, rows: Array) -> Array:
        return rows


class ItemsetMiner(PatternMiner[Itemsets]):
    noun = "itemsets"
    labels = ("items",)
    ways_out = "mine CLOSED or MAXIMAL ITEMSETS, take the best with LIMIT"

    def choose_measures(self, names: list[tree.Selection]) -> None:
        for name in names:
            if name.expression.text.lower() not in _COLUMNS:
                raise Error(
                    f"{name.expression.text} is not a measure of itemsets.",
                    name.expression,
                    "ANALYZE takes aggregates such as sum(revenue) here; rules have more measures.",
                )

    def find(self, search: Search, count: int, allowance: Callable[[int], Allowance]) -> Itemsets:
        return Itemsets(search.run(count, allowance(1)))

    def find_best(self, search: Search, floor: int, limit: int) -> tuple[int, Itemsets] | None:
        clauses = self.request.clauses
        if clauses.order_by and not is_ordered_by(clauses, "count"):
            return None
        # The commonest items are enough rows by themselves, unless a constraint says otherwise.
        start = int(np.sort(search.counts)[-limit:].min(initial=search.ceiling))
        probe = self.probe(search, 4 * limit + 20_000)
        count, counts = descend(probe, limit, floor, start, search.ceiling)
        if len(counts) >= limit or count == floor:
            return count, self.find(search, count, self.allowance)
        # The next count has a vast number of ties, of which the shortest come first.
        count -= 1
        for length in range(self.constraints.min_length, len(search.counts) + 1):
            short = search.run(count, self.allowance(), max_length=length)
            ties = np.flatnonzero(short.patterns.counts == count).astype(np.uint32)
            if len(counts) + len(ties) >= limit:
                break
        above = search.run(count + 1, self.allowance()).patterns
        return count, Itemsets(
            short._replace(patterns=concatenate(above, short.patterns.take(ties)))
        )

    def tabulate(self, rows: Itemsets, baskets: Sized) -> tuple[pa.Table, Array]:
        def columns(piece: slice, speller: Speller) -> dict[str, pa.Array]:
            offsets, items, counts = rows.found.patterns.between(piece)
            lengths, supports = (memory.empty(len(counts), kind) for kind in (np.int64, np.float64))
            np.subtract(offsets[1:], offsets[:-1], out=lengths)
            numbers = (lengths, counts, np.divide(counts, max(len(baskets), 1), out=supports))
            return dict(
                zip(_COLUMNS, (speller.lists(offsets, items), *map(to_arrow, numbers)), strict=True)
            )

        kept = self.kept_rows(rows)
        return build_table(rows.found, kept, columns), np.arange(kept, dtype=np.uint32)

    def why_empty(self, rows: Itemsets, search: Search, count: int, threshold: str) -> str:
        limits = [
            n for n in ("min_length", "max_length", "containing", "excluding") if n in self.settings
        ]
        if not limits or count > search.ceiling:
            return f"No item reaches {threshold}."
        described = " and ".join(map(self.settings.describe, limits))
        return f"No itemset reaches {threshold} with {described}."

    def explain(self) -> None:
        kind = {ALL: "frequent", CLOSED: "closed", MAXIMAL: "maximal"}[self.constraints.kind]
        self.request.context.engine.note(f"Search each item's baskets for {kind} itemsets.")
        self.request.context.engine.note("Sort the itemsets by count.")


TASK = Task(
    names=("ITEMSETS", "ITEM SETS", "LARGE ITEMSETS", "PATTERNS"),
    modifiers=("CLOSED", "MAXIMAL"),
    summary="The sets of items that baskets often hold together.",
    example="MINE ITEMSETS RELATED TO item FROM baskets GROUP BY basket\n"
    "WITH support THRESHOLD = 3% WITH min_length = 2;",
    columns=_COLUMNS,
    options=PATTERN_OPTIONS,
    main_threshold="support",
    clauses=frozenset({"analyze"}),
    table_function="mine_itemsets",
    miner=ItemsetMiner,
    rows_behind=baskets_behind("items"),
)
