"""Mines association rules: the itemsets first, and then their splits."""

from collections.abc import Callable, Sized
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dmql.kernels import memory
from dmql.kernels.itemsets import rules as kernel
from dmql.kernels.itemsets.index import index_patterns, with_all_subsets
from dmql.kernels.patterns import Allowance, TooManyPatternsError
from dmql.kernels.sorting import order_descending
from dmql.kernels.workers import parallel_map, slices
from dmql.language import tree
from dmql.planner.arrays import Array
from dmql.planner.options import UNLIMITED, show_share
from dmql.planner.results import is_ordered_by
from dmql.planner.task import Request
from dmql.planner.vocabulary import Speller
from dmql.tasks.associations.measures import MEASURES, Counts
from dmql.tasks.associations.metapattern import Template
from dmql.tasks.associations.standards import (
    PATTERNS_PER_RULE,
    RULE_OPTIONS,
    SIDES,
    Standards,
    passing,
)
from dmql.tasks.shared.patterns.descent import lowest_needed
from dmql.tasks.shared.patterns.limits import flags_of
from dmql.tasks.shared.patterns.miner import PatternMiner, build_table
from dmql.tasks.shared.patterns.options import PATTERN_OPTIONS
from dmql.tasks.shared.patterns.search import Constraints, Found, Search

OPTIONS = (*PATTERN_OPTIONS, *RULE_OPTIONS)


class Rules(NamedTuple):
    found: Found
    rules: Array

    @property
    def counts(self) -> Array:
        return self.rules[:, kernel.COUNT]

    def itemsets(self, rows: Array) -> Array:
        return self.rules[rows, kernel.ITEMSET]


class RuleMiner(PatternMiner[Rules]):
    noun = "rules, or itemsets to make them from"
    labels: tuple[str, ...] = SIDES
    ways_out = "raise the confidence, fix a side with consequent = (...)"

    def __init__(self, request: Request) -> None:
        self._standards = Standards(request)
        super().__init__(request)

    def choose_measures(self, names: list[tree.Selection]) -> None:
        self._standards.show(names)

    def least_chosen_count(self, baskets: int) -> int:
        return self._standards.least_chosen_count(baskets)

    def constrain(self) -> Constraints:
        constraints = super().constrain()
        vocabulary, metapattern = self.data.vocabulary, self.request.clauses.metapattern
        self._template = metapattern and Template(
            metapattern, vocabulary, self.request.context.notices
        )
        sides = []
        for index, option in enumerate(SIDES):
            flags = flags_of(option, self.request, vocabulary)
            sides.append(constraints.allowed & (True if flags is None else flags))
            sides[index] &= self.may_stand(option)
            if self._template:
                sides[index] &= self._template.allowed(index)
                length = self._template.lengths[index]
                self._standards.lengths[index] = (
                    length,
                    min(length, self._standards.lengths[index][1]),
                )
        self._sides = sides[0] * kernel.IN_ANTECEDENT + sides[1] * kernel.IN_CONSEQUENT
        allowed = self._sides > 0
        return replace(
            constraints,
            min_length=1,  # Shorter itemsets give the sides their counts.
            max_length=min(
                constraints.max_length,
                self._standards.lengths[0][1] + self._standards.lengths[1][1],
            ),
            allowed=allowed,
            shorter_first=True,
            required=constraints.required
            + tuple(s for s in sides if not np.array_equal(s, allowed)),
        )

    def may_stand(self, side: str) -> Array | bool:
        """The items that this kind of rule takes on a side."""
        return True

    def find(self, search: Search, count: int, allowance: Callable[[int], Allowance]) -> Rules:
        return self._find(
            search, count, allowance, self._standards.confidence, self._standards.bounds
        )

    def _find(
        self,
        search: Search,
        count: int,
        allowance: Callable[[int], Allowance],
        confidence: Fraction,
        bounds: dict[str, Fraction],
    ) -> Rules:
        for_itemsets = allowance(PATTERNS_PER_RULE)
        found = search.run(count, for_itemsets)
        if not found.patterns.size:
            return Rules(found, kernel.no_rules())
        shortest = max(
            self.settings["min_length"],
            self._standards.lengths[0][0] + self._standards.lengths[1][0],
        )
        too_short = np.count_nonzero(np.diff(found.patterns.offsets) < shortest)
        order = np.arange(too_short, found.patterns.size, dtype=np.uint32)
        if not found.has_all_subsets:
            found = self._with_subsets(found, search, for_itemsets)

        def select(rules: Array) -> Array:
            if bounds:
                rules = passing(rules, search.total_for(found, rules[:, kernel.ITEMSET]), bounds)
            return self.select(rules, found)

        ratio = kernel.as_small_ratio(confidence, search.store.size)
        left, right = self._standards.lengths
        shape = kernel.Shape(
            self._sides[found.codes], left, right, ratio, self._standards.is_nonredundant
        )
        index = index_patterns(found.patterns, len(found.items))
        for_rules = allowance(1)
        for_rules.memory = for_itemsets.memory
        return Rules(
            found, kernel.split_itemsets(found.patterns, index, order, shape, select, for_rules)
        )

    def select(self, rules: Array, found: Found) -> Array:
        """The rules that have the wanted form."""
        return rules[self._template.matches(rules, found)] if self._template else rules

    def _with_subsets(self, found: Found, search: Search, allowance: Allowance) -> Found:
        """Constraints and per-item thresholds keep some of the sides out of the search."""
        patterns = with_all_subsets(found.patterns, len(found.items), allowance)
        added = patterns._replace(
            offsets=patterns.offsets[found.patterns.size :],
            counts=patterns.counts[found.patterns.size :],
        )
        added.counts[:] = search.count_holders(added, found)
        return found._replace(patterns=patterns)

    def find_best(self, search: Search, floor: int, limit: int) -> tuple[int, Rules] | None:
        if not is_ordered_by(self.request.clauses, "count"):
            return None
        most = self.settings["max_patterns"]
        count = lowest_needed(partial(self.probe, search), limit, floor, search.ceiling, most)
        return count, self.find(search, count, self.allowance)

    def tabulate(self, rows: Rules, baskets: Sized) -> tuple[pa.Table, Array]:
        found, rules = rows
        lifts = memory.empty(len(rules), np.float64)

        def measure_lift(piece: slice) -> None:
            lifts[piece] = MEASURES["lift"].values(Counts.of(rules[piece], len(baskets)))

        def columns(piece: slice, speller: Speller) -> dict[str, pa.Array]:
            chosen = kernel.take_rules(rules, order[piece])
            built = {}
            for name, column in zip(SIDES, (kernel.ANTECEDENT, kernel.CONSEQUENT), strict=True):
                side = found.patterns.take(chosen[:, column])
                built[name] = speller.lists(side.offsets, side.items)
            return built | self._standards.columns(chosen, len(baskets))

        parallel_map(measure_lift, slices(len(rules), 1 << 15))
        order = order_descending(lifts)[: self.kept_rows(rows)]
        return build_table(found, len(order), columns), order

    def thresholds(self) -> dict[str, Any]:
        return self._standards.thresholds()

    def why_empty(self, rows: Rules, search: Search, count: int, threshold: str) -> str:
        def has_rules(confidence: Fraction, bounds: dict[str, Fraction]) -> bool:
            def allowance(factor: int) -> Allowance:
                return self.allowance().copy(0 if factor == 1 else UNLIMITED)

            try:
                self._find(search, count, allowance, confidence, bounds)
            except TooManyPatternsError:
                return True
            return False

        if not has_rules(Fraction(0), {}):
            names = ("min_length", "max_length", "containing", "excluding", *SIDES)
            limits = [self.settings.describe(name) for name in names if name in self.settings]
            limits += ["the metapattern"] if self._template else []
            if limits:
                return f"No rule reaches {threshold} with {' and '.join(limits)}."
            first, *others = self.data.vocabulary.attributes
            if not (
                self.request.source.keys
                or others
                or first.is_list
                or self.request.clauses.sequence_by
            ):
                return "Each row is a basket of one item. Add GROUP BY and the basket's key."
            return f"No two items together reach {threshold}."
        bounds: dict[str, Fraction] = {}
        culprit = f"confidence = {show_share(self._standards.confidence)}"
        for name, bound in self._standards.bounds.items():
            if not has_rules(self._standards.confidence, bounds):
                break
            bounds[name], culprit = bound, self.settings.describe(name)
        return f"Some rules have enough baskets, but none of those reaches {culprit}."

    def explain(self) -> None:
        engine = self.request.context.engine
        engine.note("Search each item's baskets for frequent itemsets.")
        kind = "non-redundant rules" if self._standards.is_nonredundant else "rules"
        confidence = show_share(self._standards.confidence)
        engine.note(f"Split the itemsets into {kind} with confidence {confidence} or more.")
        engine.note("Measure the rules and sort them by lift.")
