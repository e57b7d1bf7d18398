"""Contrasts among baskets that lie in chunks, a shard of the search at a time.

As for itemsets, a shard finds the patterns whose rarest item is one of its own, in the baskets that
hold one of those. A basket's class travels as its first member, so ranks start after the classes.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.engines.chunks import Batches, Dealt
from dmql.errors import Error
from dmql.kernels.bags import Bags
from dmql.kernels.codes import numbers_of
from dmql.kernels.contrasts import search as kernel
from dmql.kernels.contrasts.criteria import Criteria
from dmql.kernels.contrasts.incidence import Incidence
from dmql.kernels.itemsets.shards import Shard, project, weigh
from dmql.kernels.patterns import Allowance, Patterns
from dmql.kernels.sequences.course import tidy
from dmql.planner.arrays import Array, to_numpy
from dmql.planner.classed import Classed
from dmql.planner.coding import bags_batch, bags_in
from dmql.planner.vocabulary import Speller
from dmql.tasks.contrasts.baskets import WIDE, shape_of
from dmql.tasks.contrasts.found import Contrasts
from dmql.tasks.contrasts.search import Goal, Search
from dmql.tasks.contrasts.significance import log_sets
from dmql.tasks.sequences.search import has_any
from dmql.tasks.shared.patterns.search import Constraints
from dmql.tasks.shared.patterns.sharding import Planner, waves

_COPIES = 3  # The search lists a shard by basket and by item, and sorts to do so.


class _Task(NamedTuple):
    """What all shards are asked. The arrays go by rank, less the number of classes."""

    classes: dict[int, Criteria]
    shape: kernel.Shape
    class_count: int
    names: Array
    """Each item's place in ascending order."""
    totals: Array
    counts: dict[int, Array]
    allowance: Allowance
    limit: int | None


class StreamedBasketFinder:
    descent, keeps_best = Fraction(1, 4), False

    def __init__(
        self,
        part: Classed,
        items: pa.Array,
        constraints: Constraints,
        choices: tuple[list[int], int],
    ) -> None:
        self._part, self._constraints, self._choices = part, constraints, choices
        self._codes = to_numpy(order := pc.sort_indices(items))
        self._speller = Speller(items.take(order))
        self.longest = min(constraints.max_length, len(items))
        self.is_wide = sum(own for _, own in part.whole.sizes.values()) > WIDE * len(part)
        self._held: dict[int, list[tuple[Array, Array]]] = {own: [] for own in part.classes}
        found = part.whole.chunks.map(partial(_count_items, len(items)))
        for label, own in zip(part.labels().values(), found, strict=True):
            self._held[label].append(own)
        self._totals = sum(map(self._counts, part.classes), np.zeros(len(items), np.int64))

    def _counts(self, label: int) -> Array:
        counts = np.zeros(len(self._codes), np.int64)
        for items, own in self._held[label]:
            counts[items] += own
        return counts * self._constraints.allowed

    def log_candidates(self) -> Array:
        return log_sets(*self._choices, self.longest + 1)

    def find(
        self, classes: dict[int, Criteria], allowance: Allowance, limit: int | None
    ) -> Contrasts:
        reaching = (self._counts(label) >= own.least_count for label, own in classes.items())
        places = np.flatnonzero(reduce(np.logical_or, reaching)[self._codes])
        if not len(codes := self._codes[places]):
            return Contrasts.joined([])
        names = np.argsort(-self._totals[codes], kind="stable")
        shape = shape_of(self._constraints, self.longest, codes)
        counts = {label: self._counts(label)[codes[names]] for label in classes}
        first, totals = max(self._part.classes) + 1, self._totals[codes[names]]
        task = _Task(classes, shape, first, names, totals, counts, allowance, limit)
        if any(own.is_minimal for own in classes.values()):
            found = self._find_minimal(task, codes[names])
        else:
            found = Contrasts.joined(list(self._search(task, codes[names])))
        patterns = found.patterns._replace(items=places.astype(np.uint32)[found.patterns.items])
        return found._replace(patterns=patterns)

    def _find_minimal(self, task: _Task, ranked: Array) -> Contrasts:
        """A shard stops at each contrast, but cannot count the subsets that lack its items."""
        shape, allowance = task.shape, task.allowance
        room = Allowance(2**62, self._part.whole.budget.most, allowance.bytes_per_item)
        loose = shape._replace(min_length=1, tags=np.ones_like(shape.tags))
        candidates = self._search(task._replace(shape=loose, allowance=room, limit=None), ranked)
        found = Contrasts.joined(list(candidates)).minimal()
        is_long = np.diff(found.patterns.offsets) >= shape.min_length
        found = found.where(is_long & has_any(found.patterns, shape.tags))
        if task.limit is None:
            allowance.spend(found.patterns.size, len(found.patterns.items))
        return found

    def _search(self, task: _Task, ranked: Array) -> Iterator[Contrasts]:
        whole, first = self._part.whole, task.class_count
        ranks = numbers_of(ranked, len(self._codes)) + first
        width, labels = first + len(ranked), self._part.labels()
        chunks = whole.chunks.deal(partial(_rank, ranks, width, labels))
        weights = reduce(np.add, chunks.map(partial(_weigh, width)))[first:]
        floor = min(own.least_count for own in task.classes.values())
        budget = whole.budget._replace(shard=whole.budget.shard / _COPIES)
        planner = Planner(weights, len(whole), floor, budget, may_mask=False)
        shards = [
            Shard(own.first + first, own.stop + first, own.stop + first, *own[3:])
            for own in planner.shards(needs_all=False)
        ]
        if any(own.is_masked for own in shards):
            hint = "Mine fewer rows with WHERE or USING SAMPLE, or raise memory_limit."
            raise Error("The baskets of one item do not fit in the memory limit.", whole.span, hint)
        for wave in waves(shards, 8 * (int(task.totals.sum()) + len(whole)) * budget.workers):
            dealt = chunks.deal(partial(_project, wave))
            for found in dealt.map(partial(_mine, task, wave)):
                if task.limit is None:
                    task.allowance.spend(found.patterns.size, len(found.patterns.items))
                yield found
            dealt.close()
        chunks.close()

    def spell(self, patterns: Patterns) -> pa.ChunkedArray:
        return self._speller.chunked(patterns.offsets, patterns.items)


def _count_items(item_count: int, _: int, batches: Batches) -> tuple[Array, Array]:
    """The items that occur, and the baskets of each."""
    members = tidy(*bags_in(batches), np.arange(item_count + 1), item_count)[1]
    counts = np.bincount(members, minlength=item_count)
    return np.flatnonzero(counts), counts[counts > 0]


def _rank(ranks: Array, width: int, labels: dict[int, int], number: int, batches: Batches) -> Dealt:
    starts, members, _ = tidy(*bags_in(batches), ranks, width)
    members = np.insert(members, starts[:-1].astype(np.int64), labels[number])
    yield number, bags_batch(Bags(starts + np.arange(len(starts), dtype=np.uint32), members))


def _weigh(width: int, _: int, batches: Batches) -> Array:
    return weigh(bags_in(batches), width)


def _project(shards: list[Shard], _: int, batches: Batches) -> Dealt:
    return ((place, bags_batch(own)) for place, own in project(bags_in(batches), shards))


class _ShardGoal(Goal):
    """Its bitsets hold no baskets, so no subset of a pattern is taken for a contrast."""

    def walk(self, depth: int) -> kernel.Walk:
        return Goal.walk(self._replace(bitsets=self.incidence.whole(self.label)), depth)


def _mine(task: _Task, shards: list[Shard], place: int, batches: Batches) -> Contrasts:
    bags, size = bags_in(batches), len(task.names)
    first, stop = (own - task.class_count for own in shards[place][:2])
    numbers = np.concatenate([np.full(task.class_count, size), task.names])
    labels = bags.members[bags.starts[:-1]]
    incidence = Incidence(bags.pairs(), numbers, size, labels, is_listed=True, needs_whole=False)
    goals: list[Goal] = []
    for label, criteria in task.classes.items():
        ranks = np.flatnonzero(task.counts[label][:stop] >= criteria.least_count)[::-1]
        bitsets = incidence.whole(label)._replace(words=0)
        nodes = kernel.new_walk(bitsets, task.names[ranks], 0).nodes
        nodes["own"] = task.counts[label][ranks]
        nodes["other"] = task.totals[ranks] - nodes["own"]
        units = int(np.count_nonzero(ranks >= first))
        goals.append(_ShardGoal(label, criteria, task.shape, incidence, bitsets, nodes, units))
    found = Search(task.allowance.copy(), task.limit, is_sparse=True).run(goals)
    return found.best(task.limit) if task.limit else found
