"""Mines sequence rules: the patterns first, and then their splits."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa

from dmql.kernels.patterns import Allowance, ExcessError
from dmql.kernels.rules import ANTECEDENT, CONSEQUENT, COUNT, ITEMSET
from dmql.kernels.sequences.trie import Trie
from dmql.kernels.sorting import order_by, order_descending
from dmql.kernels.workers import parallel_map
from dmql.planner.arrays import Array
from dmql.planner.events import Sequences, read_events
from dmql.planner.measures import is_count
from dmql.planner.options import Option, boolean
from dmql.planner.results import is_ordered_by
from dmql.planner.task import Outcome, Request
from dmql.tasks.associations.measures import MEASURES, Counts
from dmql.tasks.associations.standards import (
    PATTERNS_PER_RULE,
    RULE_OPTIONS,
    SIDES,
    Standards,
    passing,
)
from dmql.tasks.patterns.descent import lowest_needed
from dmql.tasks.patterns.limits import allowance_of, constraints_of, flags_of
from dmql.tasks.patterns.support import Support, probe_of
from dmql.tasks.sequence_rules.splits import nonredundant, splits, unordered_pairs
from dmql.tasks.sequences.miner import describe_limits, require_keys, timing_of
from dmql.tasks.sequences.options import SEQUENCE_OPTIONS
from dmql.tasks.sequences.search import SequenceSearch, has_any, loosened
from dmql.tasks.sequences.spelling import SequenceSpeller

OPTIONS = (
    *SEQUENCE_OPTIONS,
    Option("ordered", boolean, "Whether the consequent must follow the antecedent.", default=True),
    *RULE_OPTIONS,
)


class SequenceRuleMiner:
    def __init__(self, request: Request) -> None:
        require_keys(request)
        self._request, self._standards = request, Standards(request)
        analyzed = [own for own in request.clauses.analyze if not is_count(own, request.source)]
        self._standards.show(analyzed)
        self.data = read_events(request, list(SIDES), [own.text for own in analyzed])
        self._timing, vocabulary = timing_of(request, self.data), self.data.vocabulary
        self._is_ordered = request.settings["ordered"]
        self.data.details["is_unordered"] = not self._is_ordered
        self._wanted = constraints_of(request, vocabulary)
        self.data.exclude(self._wanted.allowed)
        self._sides = [flags_of(side, request, vocabulary) for side in SIDES]
        self._remaining = allowance_of(request, vocabulary)
        request.context.engine.note(
            "Grow patterns from each first item, and split them into rules."
        )

    def mine(self, part: Sequences) -> Outcome:
        request, support = self._request, Support(self._request, len(part), "sequence")
        sides = [most for _, most in self._standards.lengths]
        longest = min(self._wanted.max_length, sum(sides) if self._is_ordered else max(sides))
        search = SequenceSearch(
            part.timeline, self._timing, loosened(self._wanted, longest), support.given or 1
        )

        def counter(count: int, allowance: Callable[[int], Allowance]) -> Array:
            return self._find(search, count, allowance)[1][:, COUNT]

        try:
            if (limit := request.clauses.limit) and is_ordered_by(request.clauses, "count"):
                count = lowest_needed(
                    lambda most: probe_of(counter, self._remaining, most),
                    limit,
                    support.given or 1,
                    search.ceiling,
                    request.settings["max_patterns"],
                )
            else:
                count = support.given or support.choose(counter, self._remaining, search.ceiling)
            trie, rules = self._find(search, count, lambda _: self._remaining.copy())
        except ExcessError as excess:
            noun = "rules, or sequences to make them from"
            raise support.too_large(excess, noun, "limit the gaps, raise the confidence") from None
        table = tabulate(request, self._standards, rules, trie, search.speller, len(part))
        self._remaining.patterns -= len(table)
        limits = describe_limits(request, *SIDES)
        thresholds = self._standards.thresholds()
        bounds = " and ".join(f"{name} = {bound:g}" for name, bound in thresholds.items())
        return support.outcome(
            table, count, lambda words: f"No rule reaches {words} and {bounds}{limits}.", thresholds
        )

    def _find(
        self, search: SequenceSearch, count: int, allowance: Callable[[int], Allowance]
    ) -> tuple[Trie, Array]:
        for_patterns, for_rules = allowance(PATTERNS_PER_RULE), allowance(1)
        trie = search.run(count, for_patterns).trie
        lots = (
            splits(trie, trie.nodes["count"])
            if self._is_ordered
            else unordered_pairs(trie, search, count, for_patterns)
        )
        rules = self._select(lots, trie, search, for_patterns)
        if self._standards.is_nonredundant:
            rules = nonredundant(rules, trie, is_contiguous=self._timing.is_contiguous)
        rules = passing(rules, search.timeline.size, self._standards.bounds)
        lengths = trie.nodes["length"][rules[:, [ANTECEDENT, CONSEQUENT]]].sum(axis=1)
        is_kept = (lengths >= self._wanted.min_length) & (lengths <= self._wanted.max_length)
        for flags in self._wanted.required:
            sides = (trie.patterns(rules[:, side]) for side in (ANTECEDENT, CONSEQUENT))
            is_kept &= np.any([has_any(side, flags[search.codes]) for side in sides], axis=0)
        for_rules.spend(int(is_kept.sum()), int(lengths[is_kept].sum()))
        return trie, rules[is_kept]

    def _select(
        self, lots: Iterable[Array], trie: Trie, search: SequenceSearch, allowance: Allowance
    ) -> Array:
        """The confident rules whose sides are as the statement wants them."""
        may_stand = [trie.nodes["length"] <= most for _, most in self._standards.lengths]
        for flags, own in zip(self._sides, may_stand, strict=True):
            if flags is not None:
                own &= ~has_any(trie.patterns(np.arange(len(own))), ~flags[search.codes])
        kept, allowance = [np.zeros((0, 6), np.int64)], allowance.copy()
        for rules in lots:
            rules = rules[may_stand[0][rules[:, ANTECEDENT]] & may_stand[1][rules[:, CONSEQUENT]]]
            kept.append(
                passing(rules, search.timeline.size, {"confidence": self._standards.confidence})
            )
            allowance.spend(0, 4 * len(kept[-1]))
        return np.concatenate(kept)


def tabulate(
    request: Request,
    standards: Standards,
    rules: Array,
    trie: Trie,
    speller: SequenceSpeller,
    total: int,
) -> pa.Table:
    """By falling lift, falling count, and rising length."""
    lengths = trie.nodes["length"][rules[:, [ANTECEDENT, CONSEQUENT]]].sum(axis=1)
    rules = rules[
        order_by([-rules[:, COUNT], lengths, *rules[:, [ITEMSET, ANTECEDENT, CONSEQUENT]].T])
    ]
    order = order_descending(MEASURES["lift"].values(Counts.of(rules, total)))[: request.kept_rows]

    def batch(piece: slice) -> pa.RecordBatch:
        chosen = rules[order[piece]]
        sides = (
            speller.lists(*trie.patterns(chosen[:, side])[:2]) for side in (ANTECEDENT, CONSEQUENT)
        )
        columns = dict(zip(SIDES, sides, strict=True)) | standards.columns(chosen, total)
        return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))

    return pa.Table.from_batches(
        parallel_map(batch, speller.pieces(len(order), int(lengths.max(initial=0))))
    )
