"""Chooses, measures and orders the rules that split patterns of events."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.kernels.itemsets.rules import ANTECEDENT, CONSEQUENT, COUNT, ITEMSET
from dmql.kernels.patterns import Allowance, ExcessError
from dmql.kernels.sequences.trie import Trie
from dmql.kernels.sorting import order_by, order_descending
from dmql.kernels.workers import parallel_map
from dmql.planner.arrays import Array
from dmql.planner.events import EventData, read_events
from dmql.planner.measures import is_count
from dmql.planner.results import is_ordered_by
from dmql.planner.task import Outcome, Request
from dmql.tasks.associations.measures import MEASURES, Counts
from dmql.tasks.associations.standards import (
    PATTERNS_PER_RULE,
    SIDES,
    Standards,
    passing,
)
from dmql.tasks.sequence_rules.splits import nonredundant
from dmql.tasks.sequences.miner import describe_limits
from dmql.tasks.sequences.search import has_any
from dmql.tasks.sequences.spelling import SequenceSpeller
from dmql.tasks.shared.patterns.descent import lowest_needed
from dmql.tasks.shared.patterns.limits import allowance_of, constraints_of, flags_of
from dmql.tasks.shared.patterns.support import Support, probe_of


class Splitter(NamedTuple):
    """One partition's patterns."""

    splits: Callable[[int, Allowance], tuple[Trie, Iterable[Array]]]
    """Those that reach a count, and their rules in lots."""
    codes: Array
    """By the patterns' numbers for the items."""
    speller: SequenceSpeller
    total: int
    ceiling: int
    floor: int
    """The least count to choose."""


class EventRuleMiner:
    """What rules of sequences and of episodes share, from their patterns' splits on."""

    noun: str
    ways_out: str
    is_contiguous = False
    events = EventData

    def __init__(self, request: Request) -> None:
        self._request, self._standards = request, Standards(request)
        analyzed = [own for own in request.clauses.analyze if not is_count(own, request.source)]
        self._standards.show(analyzed)
        self.data = read_events(
            request, list(SIDES), [own.text for own in analyzed], kind=self.events
        )
        vocabulary = self.data.vocabulary
        self._wanted = constraints_of(request, vocabulary)
        self.data.exclude(self._wanted.allowed)
        self._sides = [flags_of(side, request, vocabulary) for side in SIDES]
        self._remaining = allowance_of(request, vocabulary)
        request.context.engine.note(
            "Grow patterns from each first item, and split them into rules."
        )

    def mine_splits(self, search: Splitter, support: Support) -> Outcome:
        request = self._request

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
                count = support.given or support.choose(
                    counter, self._remaining, search.ceiling, floor=search.floor
                )
            trie, rules = self._find(search, count, lambda _: self._remaining.copy())
        except ExcessError as excess:
            raise support.too_large(excess, self.noun, self.ways_out) from None
        table = _tabulate(request, self._standards, rules, trie, search.speller, support.total)
        self._remaining.patterns -= len(table)
        limits = describe_limits(request, *SIDES)
        thresholds = self._standards.thresholds()
        bounds = " and ".join(f"{name} = {bound:g}" for name, bound in thresholds.items())
        return support.outcome(
            table, count, lambda words: f"No rule reaches {words} and {bounds}{limits}.", thresholds
        )

    def _find(
        self, search: Splitter, count: int, allowance: Callable[[int], Allowance]
    ) -> tuple[Trie, Array]:
        for_patterns, for_rules = allowance(PATTERNS_PER_RULE), allowance(1)
        trie, lots = search.splits(count, for_patterns)
        rules = self._select(lots, trie, search, for_patterns)
        if self._standards.is_nonredundant:
            rules = nonredundant(rules, trie, is_contiguous=self.is_contiguous)
        rules = passing(rules, search.total, self._standards.bounds)
        lengths = trie.nodes["length"][rules[:, [ANTECEDENT, CONSEQUENT]]].sum(axis=1)
        is_kept = (lengths >= self._wanted.min_length) & (lengths <= self._wanted.max_length)
        for flags in self._wanted.required:
            sides = (trie.patterns(rules[:, side]) for side in (ANTECEDENT, CONSEQUENT))
            is_kept &= np.any([has_any(side, flags[search.codes]) for side in sides], axis=0)
        for_rules.spend(int(is_kept.sum()), int(lengths[is_kept].sum()))
        return trie, rules[is_kept]

    def _select(
        self, lots: Iterable[Array], trie: Trie, search: Splitter, allowance: Allowance
    ) -> Array:
        """The confident rules whose sides are as the statement wants them."""
        may_stand = [trie.nodes["length"] <= most for _, most in self._standards.lengths]
        for flags, own in zip(self._sides, may_stand, strict=True):
            if flags is not None:
                own &= ~has_any(trie.patterns(np.arange(len(own))), ~flags[search.codes])
        kept, allowance = [np.zeros((0, 6), np.int64)], allowance.copy()
        for rules in lots:
            rules = rules[may_stand[0][rules[:, ANTECEDENT]] & may_stand[1][rules[:, CONSEQUENT]]]
            kept.append(passing(rules, search.total, {"confidence": self._standards.confidence}))
            allowance.spend(0, 4 * len(kept[-1]))
        return np.concatenate(kept)


def _tabulate(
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
