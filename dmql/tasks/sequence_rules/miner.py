"""Mines sequence rules: the patterns first, and then their splits."""

from collections.abc import Iterable

from dmql.kernels.patterns import Allowance
from dmql.kernels.sequences.trie import Trie
from dmql.planner.arrays import Array
from dmql.planner.events import Sequences
from dmql.planner.options import Option, boolean
from dmql.planner.streamed import Streamed, StreamingEvents
from dmql.planner.task import Outcome, Request
from dmql.tasks.associations.standards import (
    RULE_OPTIONS,
)
from dmql.tasks.sequence_rules.rules import EventRuleMiner, Splitter
from dmql.tasks.sequence_rules.splits import splits, unordered_pairs
from dmql.tasks.sequences.miner import require_keys, timing_of
from dmql.tasks.sequences.options import SEQUENCE_OPTIONS
from dmql.tasks.sequences.search import loosened
from dmql.tasks.sequences.streamed import search_of
from dmql.tasks.shared.patterns.support import Support

OPTIONS = (
    *SEQUENCE_OPTIONS,
    Option("ordered", boolean, "Whether the consequent must follow the antecedent.", default=True),
    *RULE_OPTIONS,
)


class SequenceRuleMiner(EventRuleMiner):
    noun = "rules, or sequences to make them from"
    ways_out = "limit the gaps, raise the confidence"
    events = StreamingEvents

    def __init__(self, request: Request) -> None:
        require_keys(request)
        super().__init__(request)
        self._timing = timing_of(request, self.data)
        self.is_contiguous = self._timing.is_contiguous
        self._is_ordered = request.settings["ordered"]
        self.data.details["is_unordered"] = not self._is_ordered

    def mine(self, part: Sequences | Streamed) -> Outcome:
        support = Support(self._request, len(part), "sequence")
        sides = [most for _, most in self._standards.lengths]
        longest = min(self._wanted.max_length, sum(sides) if self._is_ordered else max(sides))
        search = search_of(part, self._timing, loosened(self._wanted, longest), support.given or 1)

        def split(count: int, allowance: Allowance) -> tuple[Trie, Iterable[Array]]:
            trie = search.run(count, allowance).trie
            if self._is_ordered:
                return trie, splits(trie, trie.nodes["count"])
            return trie, unordered_pairs(trie, search, count, allowance)

        floor = self._standards.least_chosen_count(len(part))
        splitter = Splitter(split, search.codes, search.speller, len(part), search.ceiling, floor)
        return self.mine_splits(splitter, support)
