"""Reads baskets or sequences with their classes, and mines each partition."""

from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.patterns import ExcessError
from dmql.language import tree
from dmql.planner.arrays import Array
from dmql.planner.attributes import choose_attributes, listed_attributes, view_of_attributes
from dmql.planner.baskets import BasketData, Baskets
from dmql.planner.classed import Classed, ClassedBaskets, ClassedEvents
from dmql.planner.classes import sides_of, statement_of, without_class_columns
from dmql.planner.events import EventData, Sequences, read_events
from dmql.planner.measures import is_count
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request
from dmql.tasks.contrasts.baskets import BasketFinder
from dmql.tasks.contrasts.cuts import ClassCuts
from dmql.tasks.contrasts.found import Finder
from dmql.tasks.contrasts.partition import Partition
from dmql.tasks.contrasts.sequences import SequenceFinder
from dmql.tasks.contrasts.streamed_baskets import StreamedBasketFinder
from dmql.tasks.contrasts.streamed_sequences import StreamedSequenceFinder
from dmql.tasks.sequences.miner import require_keys, timing_of
from dmql.tasks.sequences.options import TIME_OPTIONS, Timing
from dmql.tasks.sequences.stored import sequences_behind
from dmql.tasks.shared.patterns.limits import allowance_of, constraints_of, too_large
from dmql.tasks.shared.patterns.miner import baskets_behind

MOST_CLASSES = 1000

_LABELS = ["class", "items"]


def _analyzed(statement: tree.Query, source: Source) -> list[tree.Selection]:
    return [own for own in statement.clauses.analyze if not is_count(own, source)]


class ContrastMiner:
    def __init__(self, request: Request) -> None:
        self._request, statement, source = request, request.statement, request.source
        analyzed = _analyzed(statement, source)
        self._sides = sides_of(statement, analyzed, source)
        label, kept = self._sides.restrict(source), [selection.text for selection in analyzed]
        self.data: BasketData | EventData
        self._timing: Timing | None = None
        if request.clauses.sequence_by or any(own.name in request.settings for own in TIME_OPTIONS):
            require_keys(request)
            self.data = read_events(request, _LABELS, kept, label, ClassedEvents)
            self._baskets, self._timing = self.data.baskets, timing_of(request, self.data)
        else:
            self.data = self._baskets = self._read_baskets(label, kept)
        self._names = self._sides.names(self._baskets.label_values)
        if len(self._names) > MOST_CLASSES:
            message = f"There are {len(self._names):,} classes, and the most is {MOST_CLASSES:,}."
            raise Error(message, analyzed[0].expression, "Group the values, or use FOR ... VERSUS.")
        self._constraints = constraints_of(request, self._baskets.vocabulary)
        if self._timing:
            self._timing.data.exclude(self._constraints.allowed)
        self._remaining = allowance_of(request, self._baskets.vocabulary)
        request.context.engine.note("Search each class for the patterns that the rest lack.")

    def _read_baskets(self, label: str, measures: list[str]) -> BasketData:
        request, source = self._request, self._request.source
        related = [own for own in request.clauses.attributes if not is_count(own, source)]
        listed = listed_attributes(related, source, across=True)
        listed = without_class_columns(listed, request.statement, source)
        self._cuts = ClassCuts(source, label)
        attributes = choose_attributes(listed, source, request.settings, self._cuts)
        data = ClassedBaskets(source, attributes, {}, label)
        data.view = view_of_attributes(listed, attributes, measures, _LABELS)
        return data

    def mine(self, part: Baskets | Sequences | Classed) -> Outcome:
        request, values = self._request, self._baskets.label_values
        if isinstance(part, Classed):
            sizes = part.sizes(len(self._names))
        else:
            sizes = np.bincount(self._labels(part), minlength=len(self._names))
        compared = np.flatnonzero((sizes > 0) & (sizes < len(part))).tolist()
        targets = [own for own in compared if self._sides.is_target(values, own)]
        if not (targets or request.source.partitions or request.context.engine.is_explaining):
            self._sides.refuse_lone(values)
        try:
            partition = Partition(request, self._finder(part), sizes, targets, self._remaining)
            return partition.outcome(self._names)
        except ExcessError as excess:
            ways_out = "mine MINIMAL CONTRASTS, take the best with LIMIT"
            raise too_large(excess, request, "contrasts", ways_out) from None

    def _labels(self, part: Baskets | Sequences) -> Array:
        return self._baskets.labels if part.numbers is None else self._baskets.labels[part.numbers]

    def _finder(self, part: Baskets | Sequences | Classed) -> Finder:
        if self._timing and isinstance(part, Classed):
            return StreamedSequenceFinder(part, self._timing, self._constraints)
        if isinstance(part, Sequences):
            assert self._timing
            return SequenceFinder(
                part.timeline, self._labels(part), self._timing, self._constraints
            )
        vocabulary, choices, free = self._baskets.vocabulary, [], 0
        for attribute, values in zip(vocabulary.attributes, vocabulary.values, strict=True):
            count = self._cuts.tried.get(attribute.name, len(values))
            if self._request.source.keys or attribute.is_list:
                free += count
            else:
                choices.append(count)
        asked = vocabulary.items, self._constraints, (choices, free)
        if isinstance(part, Classed):
            return StreamedBasketFinder(part, *asked)
        return BasketFinder(part.pairs, self._labels(part), *asked)


def rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """Those of the pattern's own class."""
    statement = statement_of(details)
    sides = sides_of(statement, _analyzed(statement, source), source)
    source.conditions.append(sides.condition_of(row, source))
    return (sequences_behind if "timing" in details else baskets_behind)("items")(
        source, details, row
    )
