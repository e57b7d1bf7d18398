"""Mines each class's contrasts with the rest."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.errors import Error
from dmql.kernels import contrasts as kernel
from dmql.kernels.codes import histogram
from dmql.kernels.layout import Pairs
from dmql.kernels.patterns import Allowance, TooManyPatternsError, TooMuchMemoryError
from dmql.kernels.rules import as_small_ratio
from dmql.planner import arrays
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.attributes import choose_attributes, listed_attributes, view_of_attributes
from dmql.planner.baskets import BasketData, Baskets
from dmql.planner.classes import sides_of, statement_of, without_class_columns
from dmql.planner.levelled import named_items
from dmql.planner.measures import is_count
from dmql.planner.options import UNLIMITED, Option, number, share, show_share
from dmql.planner.results import is_ordered_by
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request
from dmql.planner.vocabulary import Speller, ancestor_lists
from dmql.tasks.associations.measures import MEASURES, Counts
from dmql.tasks.contrasts.cuts import ClassCuts
from dmql.tasks.contrasts.search import ClassSearch, Contrasts
from dmql.tasks.contrasts.significance import bars, log_candidates
from dmql.tasks.patterns.descent import AUTOMATIC_ROWS, automatic_count, descend
from dmql.tasks.patterns.miner import baskets_behind
from dmql.tasks.patterns.options import PATTERN_OPTIONS

COLUMNS = (
    *("class", "items", "length", "count", "support", "other_count", "other_support"),
    *("growth", "difference", "p_value"),
)
OPTIONS = (
    Option("support", share, "The share of its class that must hold a pattern."),
    Option("count", PATTERN_OPTIONS[1].read, "How many of its class must hold a pattern."),
    Option("growth", number, "Its support in the class over that in the rest."),
    Option("difference", share, "Its support in the class less that in the rest."),
    Option("p_value", share, "Of Pearson's chi-squared, uncorrected. The most allowed."),
    Option("significance", share, "The chance allowed of reporting anything that is only noise."),
    *PATTERN_OPTIONS[2:],
)
MOST_CLASSES = 1000


class ContrastMiner:
    def __init__(self, request: Request) -> None:
        self.request, self.settings = request, request.settings
        clauses, source = request.clauses, request.source
        analyzed = [s for s in clauses.analyze if not is_count(s, source)]
        self.sides = sides_of(request.statement, analyzed, source)
        related = [s for s in clauses.attributes if not is_count(s, source)]
        listed = listed_attributes(related, source, across=True)
        listed = without_class_columns(listed, request.statement, source)
        label = self.sides.restrict(source)
        self.cuts = ClassCuts(source, label)
        attributes = choose_attributes(listed, source, self.settings, self.cuts)
        self.data = BasketData(source, attributes, {}, label)
        kept = [selection.text for selection in analyzed]
        self.data.view = view_of_attributes(listed, attributes, kept, ["class", "items"])
        self.names = self.sides.names(self.data.label_values)
        if len(self.names) > MOST_CLASSES:
            message = f"There are {len(self.names):,} classes, and the most is {MOST_CLASSES:,}."
            raise Error(message, analyzed[0].expression, "Group the values, or use FOR ... VERSUS.")
        flags = (self.settings[name] for name in ("excluding", "containing"))
        self.excluded, self.tags = (
            own and named_items(own, self.data.vocabulary, source) for own in flags
        )
        items = self.data.vocabulary.items
        memory = request.context.engine.settings.memory
        self.remaining = Allowance(
            self.settings["max_patterns"], memory, 8 + items.nbytes / max(len(items), 1)
        )
        request.context.engine.note("Search each class's bitsets for patterns that the rest lack.")

    def mine(self, part: Baskets) -> Outcome:
        try:
            return _Partition(self, part).outcome()
        except (TooManyPatternsError, TooMuchMemoryError) as excess:
            many = (
                f"There are more than {self.settings['max_patterns']:,} contrasts (max_patterns)."
            )
            message = (
                many
                if isinstance(excess, TooManyPatternsError)
                else "The contrasts do not fit in the memory limit."
            )
            hint = (
                "Raise the support, set max_length, mine MINIMAL ones, or take the best with LIMIT."
            )
            raise Error(message, self.request.statement.span, hint) from None


class _Partition:
    def __init__(self, miner: ContrastMiner, part: Baskets) -> None:
        self._miner, self._part, self._settings = miner, part, miner.settings
        labels = miner.data.labels
        self._labels = labels if part.numbers is None else labels[part.numbers]
        self._sizes = np.bincount(self._labels, minlength=len(miner.names))
        is_compared = (self._sizes > 0) & (self._sizes < len(part))
        self._targets = [
            own
            for own in np.flatnonzero(is_compared).tolist()
            if miner.sides.is_target(miner.data.label_values, own)
        ]
        vocabulary = miner.data.vocabulary
        self._counts = np.zeros(len(vocabulary), np.int64)
        if len(part.pairs.items):
            self._counts += histogram(part.pairs.items, len(vocabulary) + 1)[:-1]
        if miner.excluded is not None:
            self._counts[miner.excluded] = 0
        self._prepared_for = UNLIMITED

    def outcome(self) -> Outcome:
        request, settings = self._miner.request, self._settings
        clauses, notices = request.clauses, []
        if (
            not self._targets
            and not request.source.partitions
            and not request.context.engine.is_explaining
        ):
            self._miner.sides.refuse_lone(self._miner.data.label_values)
        largest = int(self._sizes[self._targets].max(initial=1))
        limit, chosen = clauses.limit, None
        if limit and (not clauses.order_by or is_ordered_by(clauses, "difference")):
            found = self._find(None, self._miner.remaining, limit)
        else:
            if not any(name in settings for name in ("support", "count", "difference")):
                chosen = self._choose_count(
                    largest, limit if is_ordered_by(clauses, "count") else None
                )
                if self._targets:
                    share_ = show_share(Fraction(min(chosen, largest), largest))
                    notices.append(f"No support was given, so {share_} of each class was chosen.")
            found = self._find(Fraction(chosen, largest) if chosen else None, self._miner.remaining)
        given = {o.name: float(settings[o.name]) for o in OPTIONS[:6] if o.name in settings}
        described = " and ".join(map(settings.describe, given))
        why_empty = (
            f"No pattern is commoner in its class and reaches {described}."
            if given
            else "No pattern is commoner in its class."
        )
        if not self._targets:
            why_empty = "There are no two classes to compare."
        return Outcome(
            self._tabulate(found),
            given | ({"support": chosen / largest} if chosen else {}),
            notices,
            why_empty,
        )

    def _choose_count(self, largest: int, limit: int | None) -> int:
        """In the largest class."""

        def probe(count: int) -> Array | None:
            try:
                found = self._find(
                    Fraction(count, largest),
                    self._miner.remaining.copy(30 * (limit or AUTOMATIC_ROWS)),
                )
            except (TooManyPatternsError, TooMuchMemoryError):
                return None
            counts = found.patterns.counts
            return (
                counts[counts >= count] if limit else counts * largest // self._sizes[found.classes]
            )

        if limit:
            return max(2, descend(probe, limit, 2, largest // 2, largest)[0])
        return automatic_count(probe, 2, largest, is_nested=True)

    def _least_count(self, size: int, chosen: Fraction | None) -> int:
        settings = self._settings
        shares = (chosen, settings["support"], settings["difference"])
        return max(
            settings["count"] or 1,
            2 if chosen else 1,
            *(math.ceil((s or 0) * size) for s in shares),
        )

    def _prepare(self, floor: int) -> None:
        """Items are numbered in ascending order, as results list them."""
        if floor >= self._prepared_for:
            return
        vocabulary, pairs = self._miner.data.vocabulary, self._part.pairs
        frequent = np.flatnonzero(self._counts >= floor)
        self._codes = frequent[
            arrays.to_numpy(pc.sort_indices(vocabulary.items.take(to_arrow(frequent))))
        ]
        if len(frequent) * len(self._part) / 8 > self._miner.remaining.memory:
            raise TooMuchMemoryError
        numbers = np.full(len(vocabulary) + 1, len(frequent), np.int64)
        numbers[self._codes] = np.arange(len(frequent))
        self._bits, self._words = kernel.bitsets_of(pairs, numbers, len(frequent))
        self._ancestry = ancestor_lists(vocabulary.ancestry, numbers, len(frequent))
        self._prepared_for = int(self._counts.max(where=self._counts < floor, initial=0)) + 1

    def _find(
        self, chosen: Fraction | None, allowance: Allowance, limit: int | None = None
    ) -> Contrasts:
        floors = [self._least_count(int(self._sizes[own]), chosen) for own in self._targets]
        self._prepare(min(floors, default=UNLIMITED - 1))
        baskets, found = np.arange(len(self._part), dtype=np.uint32), []
        for own, floor in zip(self._targets, floors, strict=True):
            is_other = (np.arange(len(self._sizes)) != own).astype(np.int64)
            members, _ = kernel.bitsets_of(Pairs(baskets, self._labels, len(baskets)), is_other, 1)
            size = int(self._sizes[own])
            bitsets = kernel.Bitsets(self._bits, members, self._words, size, len(baskets) - size)
            found += ClassSearch(bitsets, self._wanted(bitsets, floor), int(own), limit).run(
                allowance
            )
        return Contrasts.joined(found).best(limit)

    def _wanted(self, bitsets: kernel.Bitsets, floor: int) -> kernel.Wanted:
        settings, miner, own, other = self._settings, self._miner, bitsets.own, bitsets.other
        modifiers, growth = miner.request.modifiers, settings["growth"]
        ratio = Fraction(max(growth or 0, 0)) * own / other
        is_jumping = "JUMPING" in modifiers or ratio > own
        # A growth of 1 or less admits patterns that are no commoner in their class.
        least_score = 1 if growth is None else -own * other
        if "difference" in settings:
            least_score = math.ceil(settings["difference"] * own * other)
        longest = min(settings["max_length"], len(self._codes))
        tests = np.zeros(longest + 2)
        if "significance" in settings:
            tests = log_candidates(*self._choices(), longest + 1) + math.log(len(self._targets))
        return kernel.Wanted(
            min(floor, UNLIMITED),
            least_score,
            (1, 0) if is_jumping else as_small_ratio(ratio, other) if ratio else (0, 1),
            *bars(settings["significance"], settings["p_value"], tests),
            min(settings["min_length"], UNLIMITED),
            longest,
            "MINIMAL" in modifiers,
            np.ones(len(self._codes), np.bool_) if miner.tags is None else miner.tags[self._codes],
            *self._ancestry,
        )

    def _choices(self) -> tuple[list[int], int]:
        """The items that each single-valued attribute could have given, and the other items."""
        miner, choices, free = self._miner, [], 0
        vocabulary = miner.data.vocabulary
        for attribute, values in zip(vocabulary.attributes, vocabulary.values, strict=True):
            count = miner.cuts.tried.get(attribute.name, len(values))
            if miner.request.source.keys or attribute.is_list:
                free += count
            else:
                choices.append(count)
        return choices, free

    def _tabulate(self, found: Contrasts) -> pa.Table:
        offsets, items, counts = found.patterns
        own = self._sizes[found.classes]
        other, total = len(self._part) - own, len(self._part)
        speller = Speller(self._miner.data.vocabulary.items.take(to_arrow(self._codes)))
        with np.errstate(divide="ignore"):
            growth = counts * other / (found.others * own)
        table = Counts(1.0 * (counts + found.others), 1.0 * own, 1.0 * counts, total)
        p_values = MEASURES["p_value"].values(table)
        numbers = (
            np.diff(offsets),
            counts,
            counts / own,
            found.others,
            found.others / other,
            growth,
            found.differences,
        )
        columns = [self._miner.names.take(to_arrow(found.classes)), speller.lists(offsets, items)]
        columns += [*map(to_arrow, numbers), to_arrow(p_values, nulls=np.isnan(p_values))]
        return pa.Table.from_arrays(columns, list(COLUMNS))


def rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """Those of the pattern's own class."""
    statement = statement_of(details)
    analyzed = [s for s in statement.clauses.analyze if not is_count(s, source)]
    source.conditions.append(sides_of(statement, analyzed, source).condition_of(row, source))
    return baskets_behind("items")(source, details, row)
