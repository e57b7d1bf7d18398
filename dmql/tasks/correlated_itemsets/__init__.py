"""MINE CORRELATED ITEMSETS."""

import math

import numpy as np
import pyarrow as pa

from dmql.kernels.patterns import Patterns, concatenate, no_patterns
from dmql.planner import arrays
from dmql.planner.arrays import to_arrow
from dmql.planner.baskets import Baskets
from dmql.planner.options import Option, positive, positive_whole, share
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.correlated_itemsets.search import Search, Tested, freedom
from dmql.tasks.shared.dependence.counting import Counter, as_patterns, read_baskets
from dmql.tasks.shared.dependence.tests import SIGNIFICANCE, Test
from dmql.tasks.shared.patterns.limits import constraints_of
from dmql.tasks.shared.patterns.miner import baskets_behind
from dmql.tasks.shared.patterns.options import SHAPE_OPTIONS
from dmql.tasks.shared.patterns.stores import HeldStore
from dmql.wording import counted

_COLUMNS = ("items", "length", "count", "support", "expected", "lift", "chi_squared", "p_value")


class _Miner:
    def __init__(self, request: Request) -> None:
        self._request, self._settings = request, request.settings
        self._test = Test(request.settings)
        self.data = read_baskets(request, ["items"])
        self._constraints = constraints_of(request, self.data.vocabulary)
        request.context.engine.note("Test pairs, and then the larger sets of independent items.")

    def mine(self, part: Baskets) -> Outcome:
        settings, vocabulary = self._settings, self.data.vocabulary
        least = max(settings["count"] or 1, math.ceil((settings["support"] or 0) * len(part)))
        is_common = HeldStore(part.pairs).item_counts(len(vocabulary)) >= max(
            least, settings["expected"]
        )
        wanted = is_common & self._constraints.allowed
        counter = Counter.of(part.pairs, vocabulary, wanted, self._request.source)
        search = Search(counter, least, settings["expected"])
        levels = search.run(settings["max_length"], self._test.bar)
        table = self._table([self._wanted(own, counter) for own in levels], counter)
        why_empty = (
            f"Tested {counted(search.tested, 'set')}, and no such one reaches {self._test}."
            if search.tested
            else f"No pair is common enough to test, with expected = {settings['expected']:g}."
        )
        thresholds = {"count": least, "expected": settings["expected"], **self._test.thresholds}
        return Outcome(table, thresholds, why_empty=why_empty)

    def _wanted(self, found: Tested, counter: Counter) -> Tested:
        kept = np.full(len(found.counts), found.sets.shape[1] >= self._settings["min_length"])
        for flags in self._constraints.required:
            kept &= flags[counter.codes][found.sets].any(axis=1)
        # In a longer set the dependence may lie in other cells, so this one must stand out.
        margin = 2 * np.sqrt(found.expected) * (found.sets.shape[1] > 2)
        if "NEGATIVELY" in self._request.modifiers:
            kept &= found.counts < found.expected - margin
        if "POSITIVELY" in self._request.modifiers:
            kept &= found.counts > found.expected + margin
        order = np.flatnonzero(kept)[np.lexsort(found.sets[kept].T[::-1])]
        return Tested(*(own[order] for own in found))

    def _table(self, found: list[Tested], counter: Counter) -> pa.Table:
        from scipy.special import chdtrc

        sets = (as_patterns(own.sets)._replace(counts=own.counts) for own in found)
        patterns: Patterns = concatenate(no_patterns(), *sets)
        expected, statistics = (np.concatenate([[], *(own[n] for own in found)]) for n in (2, 3))
        lengths = np.diff(patterns.offsets)
        freedoms = np.array([freedom(length) for length in range(patterns.longest() + 1)])
        p_values = chdtrc(freedoms[lengths], statistics)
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
