"""MINE [SERIAL | PARALLEL] EPISODE RULES, and the next events that stored ones predict."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from dmql.kernels.itemsets import rules as kernel
from dmql.kernels.itemsets.index import index_patterns
from dmql.kernels.patterns import Allowance, Patterns
from dmql.kernels.sequences.course import JOINS
from dmql.kernels.sequences.trail import RECORD
from dmql.kernels.sequences.trie import Guide, Trie
from dmql.planner.arrays import Array
from dmql.planner.elements import owners
from dmql.planner.events import Sequences
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.associations.measures import MEASURES
from dmql.tasks.associations.standards import COLUMNS, RULE_OPTIONS, SIDES
from dmql.tasks.episodes.occurrences import events_behind
from dmql.tasks.episodes.search import EpisodeSearch, Streams
from dmql.tasks.episodes.windows import OPTIONS
from dmql.tasks.sequence_rules.predict import APPLY
from dmql.tasks.sequence_rules.rules import EventRuleMiner, Splitter
from dmql.tasks.sequence_rules.splits import splits
from dmql.tasks.shared.patterns.support import Support


class EpisodeRuleMiner(EventRuleMiner):
    noun = "rules, or episodes to make them from"
    ways_out = "narrow the window, raise the confidence"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._streams = Streams(request, self.data, self._wanted)

    def mine(self, part: Sequences) -> Outcome:
        streams = self._streams
        search = EpisodeSearch(streams, part.timeline)
        longest = sum(most for _, most in self._standards.lengths)
        if self._standards.is_exploring:
            # A higher count would lose common episodes that nearly fill their windows.
            cases = search.total // streams.windows.per_event
            search.ignore_events_rarer_than(self._standards.least_chosen_count(cases))

        def split(count: int, allowance: Allowance) -> tuple[Trie, Iterable[Array]]:
            episodes = search.run(count, allowance, longest)
            trie, nodes = _as_trie(episodes)
            if streams.is_serial:
                return trie, splits(trie, episodes.counts[np.argsort(nodes)])
            rules = self._split_sets(episodes, search.total, allowance)
            return trie, [np.column_stack([nodes[rules], episodes.counts[rules]])]

        splitter = Splitter(
            split, streams.codes, streams.speller, search.total, search.ceiling, search.floor
        )
        return self.mine_splits(splitter, Support(self._request, search.total, "window"))

    def _split_sets(self, episodes: Patterns, total: int, allowance: Allowance) -> Array:
        """The rows of the whole, the antecedent and the consequent of each confident rule."""
        if not episodes.size:
            return np.zeros((0, 3), np.int64)
        sets = episodes._replace(items=episodes.items & np.uint32(JOINS - 1))
        confidence = self._standards.confidence
        # The kernel counts in 32 bits. Past those it passes every split, to be judged here.
        is_small = total < 2**31
        ratio = kernel.as_small_ratio(confidence, total) if is_small else (0, 1)
        sides = np.full(len(self._streams.codes), kernel.IN_ANTECEDENT | kernel.IN_CONSEQUENT)
        left, right = self._standards.lengths

        def select(rules: Array) -> Array:
            counted = np.column_stack([rules[:, :3], episodes.counts[rules[:, :3]]])
            return rules[MEASURES["confidence"].passes(counted, total, confidence)]

        rows = np.flatnonzero(np.diff(sets.offsets) > 1).astype(np.uint32)
        shape = kernel.Shape(sides, left, right, ratio, nonredundant=False)
        index = index_patterns(sets, len(sides))
        return kernel.split_itemsets(sets, index, rows, shape, select, allowance.copy())[:, :3]


def _as_trie(episodes: Patterns) -> tuple[Trie, Array]:
    """And each episode's node. They come by length, and a tree's nodes come depth first."""
    guide, _ = Guide.of(episodes)
    parents, lengths = owners(guide.children) - 1, np.diff(episodes.offsets)
    bounds = np.searchsorted(lengths, np.arange(1, episodes.longest() + 2))
    levels = [slice(*own) for own in pairwise(bounds)]
    # Both have a last entry for the root.
    sizes, nodes = np.ones(episodes.size + 1, np.int64), np.full(episodes.size + 1, -1)
    for level in reversed(levels):
        np.add.at(sizes, parents[level], sizes[level].copy())
    for level in levels:
        before = np.cumsum(sizes[level]) - sizes[level]
        eldest = np.searchsorted(parents[level], parents[level])
        nodes[level] = nodes[parents[level]] + 1 + before - before[eldest]
    records = np.zeros(episodes.size, RECORD)
    records["length"][nodes[:-1]], records["step"][nodes[:-1]] = lengths, guide.steps
    return Trie.of([records]), nodes[:-1]


TASK = Task(
    names=("EPISODE RULES",),
    modifiers=("SERIAL", "PARALLEL"),
    summary="Rules that say what else a window of a long stream holds, given part of an episode.",
    example="MINE EPISODE RULES RELATED TO page FROM clicks SEQUENCE BY time\n"
    "WITH window = 5 MINUTES, support = 1%, confidence = 20%, max_length = 3;",
    columns=COLUMNS,
    options=(*OPTIONS, *RULE_OPTIONS),
    main_threshold="support",
    clauses=frozenset({"analyze", "sequence_by"}),
    miner=EpisodeRuleMiner,
    rows_behind=events_behind(*SIDES),
    apply=APPLY,
)
