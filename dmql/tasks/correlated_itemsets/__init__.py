"""MINE CORRELATED ITEMSETS."""

import math

import numpy as np
import pyarrow as pa

from dmql.kernels.patterns import Patterns, concatenate, no_patterns
from dmql.planner import arrays
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.baskets import Baskets
from dmql.planner.context import counted
from dmql.planner.options import Option, positive_whole, share
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.correlated_itemsets.search import Search, Tested
from dmql.tasks.dependence.counting import Counter, as_patterns, most_holders, read_baskets
from dmql.tasks.dependence.tests import SIGNIFICANCE, describe_test, significance_of
from dmql.tasks.models.options import positive
from dmql.tasks.patterns.limits import constraints_of
from dmql.tasks.patterns.miner import baskets_behind
from dmql.tasks.patterns.options import SHAPE_OPTIONS

_COLUMNS = ("items", "length", "count", "support", "expected", "lift", "chi_squared", "p_value")


def _freedom(length: Array | int) -> Array | int:
    return 2**length - length - 1


class _Miner:
    def __init__(self, request: Request) -> None:
        self._request, self._settings = request, request.settings
        self.data = read_baskets(request, ["items"])
        self._constraints = constraints_of(request, self.data.vocabulary)
        request.context.engine.note("Test pairs, and then the larger sets of independent items.")

    def mine(self, part: Baskets) -> Outcome:
        settings, vocabulary = self._settings, self.data.vocabulary
        least = max(settings["count"] or 1, math.ceil((settings["support"] or 0) * len(part)))
        is_common = most_holders(part.pairs, vocabulary) >= max(least, settings["expected"])
        wanted, is_grouped = is_common & self._constraints.allowed, bool(self._request.source.keys)
        counter = Counter.of(part.pairs, vocabulary, wanted, is_grouped=is_grouped)
        search = Search(counter, least, settings["expected"])
        found = [self._wanted(own, counter) for own in search.run(settings["max_length"], self._bar)]
        why_empty = (
            f"Tested {counted(search.tested, 'set')}, and no such one reaches "
            f"{describe_test(settings)}."
            if search.tested
            else f"No two items are common enough to test, with expected = {settings['expected']:g}."
        )
        thresholds = {"expected": settings["expected"]} | {
            name: float(value)
            for name, value in (("significance", significance_of(settings)), *self._given)
            if value is not None
        }
        return Outcome(self._table(found, counter), thresholds, why_empty=why_empty)

    @property
    def _given(self) -> list[tuple[str, float | None]]:
        return [(name, self._settings[name]) for name in ("support", "count", "p_value")]

    def _bar(self, length: int, tested: int) -> float:
        """Pairs share half of the significance, triples a quarter, and so on."""
        from scipy.special import chdtri

        significance, p_value = significance_of(self._settings), self._settings["p_value"]
        most = 1 if significance is None else significance / 2 ** (length - 1) / tested
        return float(chdtri(_freedom(length), float(min(most, 1 if p_value is None else p_value))))

    def _wanted(self, found: Tested, counter: Counter) -> Tested:
        kept = np.full(len(found.counts), found.sets.shape[1] >= self._settings["min_length"])
        for flags in self._constraints.required:
            kept &= flags[counter.codes][found.sets].any(axis=1)
        if "NEGATIVELY" in self._request.modifiers:
            kept &= found.counts < found.expected
        if "POSITIVELY" in self._request.modifiers:
            kept &= found.counts > found.expected
        order = np.flatnonzero(kept)[np.lexsort(found.sets[kept].T[::-1])]
        return Tested(*(own[order] for own in found))

    def _table(self, found: list[Tested], counter: Counter) -> pa.Table:
        from scipy.special import chdtrc

        sets = (as_patterns(own.sets)._replace(counts=own.counts) for own in found)
        patterns: Patterns = concatenate(no_patterns(), *sets)
        expected, statistics = (np.concatenate([[], *(own[n] for own in found)]) for n in (2, 3))
        lengths = np.diff(patterns.offsets)
        p_values = chdtrc(_freedom(lengths), statistics)
        # Rounding lets the items settle the order of statistics that are equal but for it.
        merits = statistics.astype(np.float32), p_values.astype(np.float32)
        order = np.lexsort((-merits[0], merits[1]))[: self._request.kept_rows].astype(np.uint32)
        counts, size = patterns.counts, max(counter.pairs.basket_count, 1)
        numbers = lengths, counts, counts / size, expected, counts / expected, statistics, p_values
        columns = [counter.spell(patterns.take(order)), *(to_arrow(own[order]) for own in numbers)]
        return arrays.table_of(dict(zip(_COLUMNS, columns, strict=True)))


TASK = Task(
    names=("CORRELATED ITEMSETS", "CORRELATION RULES", "CORRELATED ITEMS", "DEPENDENCE RULES"),
    modifiers=("NEGATIVELY", "POSITIVELY"),
    summary="The smallest sets of items that depend on each other, by chi-squared over all ways "
    "to hold or lack them.",
    columns=_COLUMNS,
    options=(
        Option("support", share, "The share of baskets that must hold each item by itself."),
        Option("count", positive_whole, "How many baskets must hold each item by itself."),
        SIGNIFICANCE,
        Option("p_value", share, "Of one set's chi-squared, uncorrected. The most allowed."),
        Option("expected", positive, "The least expected count in every cell of a set's table.", 5),
        *(option for option in SHAPE_OPTIONS if option.name != "max_patterns"),
    ),
    main_threshold="significance",
    miner=_Miner,
    example="MINE NEGATIVELY CORRELATED ITEMSETS RELATED TO item FROM baskets GROUP BY basket",
    rows_behind=baskets_behind("items"),
)
