"""MINE CLASS DIFFERENCES: contrast sets, by one test across all classes (STUCCO).

After Bay and Pazzani, 2001.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.codes import numbers_of
from dmql.kernels.itemsets.matching import count_holders
from dmql.kernels.layout import Pairs
from dmql.kernels.patterns import concatenate, no_patterns
from dmql.planner import arrays
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.attributes import choose_attributes, listed_attributes, view_of_attributes
from dmql.planner.baskets import BasketData, Baskets
from dmql.planner.bins import BINS
from dmql.planner.classes import sides_of, statement_of, without_class_columns
from dmql.planner.options import Option, Settings, positive, positive_whole, share
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request, Task
from dmql.planner.vocabulary import Vocabulary
from dmql.tasks.contrasts.distinct import LEAST_GAIN
from dmql.tasks.shared.dependence.counting import Counter, as_patterns
from dmql.tasks.shared.dependence.tests import SIGNIFICANCE, Bar, Test, likelihood_ratio
from dmql.tasks.shared.patterns.miner import baskets_behind

MOST_CLASSES, MOST_COUNTS = 100, 20_000_000

_COLUMNS = (
    *("items", "length", "highest", "lowest", "difference", "chi_squared", "p_value", "supports"),
)
_ROUNDING = 1e-12


class _Miner:
    def __init__(self, request: Request) -> None:
        self._request, source, clauses = request, request.source, request.clauses
        self._test = Test(request.settings)
        self._sides = sides_of(request.statement, [*clauses.analyze], source)
        label = self._sides.restrict(source)
        listed = listed_attributes(clauses.attributes, source, across=True)
        listed = without_class_columns(listed, request.statement, source)
        attributes = choose_attributes(listed, source, request.settings)
        self.data = BasketData(source, attributes, {}, label)
        analyzed = [selection.text for selection in clauses.analyze]
        self.data.view = view_of_attributes(listed, attributes, analyzed, ["items"])
        self._names = self._sides.names(self.data.label_values)
        if len(self._names) > MOST_CLASSES:
            message = f"There are {len(self._names):,} classes, and the most is {MOST_CLASSES}."
            raise Error(message, source.span, "Group the values, or use MINE CONTRASTS.")
        request.context.engine.note("Count the sets of each length in every class, and test them.")

    def mine(self, part: Baskets) -> Outcome:
        settings, vocabulary = self._request.settings, self.data.vocabulary
        labels = self.data.labels if part.numbers is None else self.data.labels[part.numbers]
        classes, labels = np.unique(labels, return_inverse=True)
        search = _Search(part.pairs, labels, settings, vocabulary, self._request.source)
        found = list(search.run(settings["max_length"], self._test)) if classes[1:].size else []
        why_empty = f"No set reaches {settings.describe('difference')} and {self._test}."
        return Outcome(
            _table(found, search, self._names.take(to_arrow(classes))),
            {"difference": float(settings["difference"]), **self._test.thresholds},
            why_empty=why_empty if classes[1:].size else "There are no two classes to compare.",
        )


class _Search:
    """Counts are by class and then set. Sets are kept in ascending order."""

    def __init__(
        self, pairs: Pairs, labels: Array, settings: Settings, items: Vocabulary, source: Source
    ) -> None:
        self.sizes = np.bincount(labels)[:, None]
        self._difference = float(settings["difference"]) - _ROUNDING
        is_exploring = not any(own in settings for own in ("difference", "significance", "p_value"))
        self._gain = LEAST_GAIN * is_exploring
        smallest = self.sizes.min(initial=max(len(labels), 1))
        self._least_rows = (settings["expected"] - _ROUNDING) * len(labels) / smallest
        mentions = np.bincount(pairs.items, minlength=len(items))
        self._item_count = int(np.count_nonzero(mentions))
        # Most values of a column like a name are too rare for any class, and need no counting.
        is_wanted = mentions >= max(self._least_rows, self._difference * smallest, 1)
        self.counter = Counter.of(pairs, items, is_wanted, source)
        self._by_class = _by_class(self.counter.pairs, labels)

    def run(self, longest: int, test: Test) -> Iterator[tuple[Array, Array]]:
        """For each length, the sets that pass and their counts."""
        sizes, items = self.sizes, np.arange(len(self.counter.codes))
        shorter, shorter_counts, bar = np.zeros((1, 0), np.int64), sizes, Bar(0, -np.inf)
        for length in range(1, longest + 1):
            if not len(sets := self._extended(shorter, items)):
                return
            tested = len(sets) if length > 1 else self._item_count
            bar = Bar(*np.maximum(bar, test.bar(length + 1, tested, len(sizes) - 1)))
            for place in range(length - 1 if length > 2 else 0):  # No set outdoes its subsets.
                sets = sets[_places(np.delete(sets, place, axis=1), shorter) >= 0]
            counts = self._count(sets)
            is_open = (counts / sizes).max(axis=0) >= self._difference
            is_open &= counts.sum(axis=0) >= self._least_rows
            sets, counts = sets[is_open], counts[:, is_open]
            is_large = np.ptp(counts / sizes, axis=0) >= self._difference
            is_large &= (sizes - counts).sum(axis=0) >= self._least_rows
            kept = np.flatnonzero(is_large & _passes(counts, sizes, bar))
            # Each item must tell the classes apart among the baskets that hold the others.
            for place in range(length if length > 1 else 0):
                parents = shorter_counts[:, _places(np.delete(sets[kept], place, axis=1), shorter)]
                shares = counts[:, kept] / parents.clip(1)
                matters = shares.max(axis=0) >= self._gain * shares.min(axis=0)
                kept = kept[matters & _passes(counts[:, kept], parents, bar)]
            yield sets[kept], counts[:, kept]
            shorter, shorter_counts, items = sets, counts, np.unique(sets)

    def _extended(self, sets: Array, items: Array) -> Array:
        firsts = items.searchsorted(sets.max(axis=1, initial=-1), "right")
        numbers = len(items) - firsts
        if numbers.sum() * len(self.sizes) > MOST_COUNTS:
            message = f"Sets of {sets.shape[1] + 1} items would take over {MOST_COUNTS:,} counts."
            raise Error(message, hint="Raise difference, or lower max_length.")
        sets = sets.repeat(numbers, axis=0)
        added = items[np.arange(len(sets)) + (len(items) - numbers.cumsum()).repeat(numbers)]
        is_free = np.ones(len(sets), np.bool_)
        for held in sets.T:
            is_free &= ~self.counter.are_bound(held, added)
        return np.column_stack([sets, added])[is_free]

    def _count(self, sets: Array) -> Array:
        """Only the sets' own items are laid out, which are ever fewer as the sets grow."""
        items = np.flatnonzero(np.bincount(sets.reshape(-1)))
        numbers = numbers_of(items, len(self.counter.codes))
        patterns = as_patterns(numbers[sets])

        def count(pairs: Pairs) -> Array:
            return count_holders(patterns, pairs._replace(items=numbers[pairs.items]), len(items))

        return np.array(list(map(count, self._by_class)), np.int64)


def _by_class(pairs: Pairs, labels: Array) -> list[Pairs]:
    """Each class numbers its baskets from 0."""
    sizes, by_label = np.bincount(labels), np.argsort(labels.astype(np.uint8), kind="stable")
    numbers = np.empty(len(labels), pairs.baskets.dtype)
    numbers[by_label] = np.arange(len(labels)) - (sizes.cumsum() - sizes).repeat(sizes)
    owners = labels.astype(np.uint8)[pairs.baskets]
    places = (np.flatnonzero(owners == label) for label in range(len(sizes)))
    return [
        Pairs(numbers[pairs.baskets[own]], pairs.items[own], size)
        for own, size in zip(places, sizes.tolist(), strict=True)
    ]


def _places(sets: Array, known: Array) -> Array:
    """Where each set is among the known ones, or -1."""
    wanted, keys = (
        np.ascontiguousarray(own, ">u4").view(f"S{4 * own.shape[1]}")[:, 0] for own in (sets, known)
    )
    places = keys[:-1].searchsorted(wanted)
    return np.where(keys[places] == wanted, places, -1)


def _statistics(counts: Array, sizes: Array) -> tuple[Array, Array]:
    """Pearson's and the likelihood ratio, for the tables of baskets that hold or lack each set."""
    held = sizes * (counts.sum(axis=0) / sizes.sum(axis=0))
    observed, expected = np.vstack([counts, sizes - counts]), np.vstack([held, sizes - held])
    expected = expected.clip(_ROUNDING)
    return ((observed - expected) ** 2 / expected).sum(axis=0), likelihood_ratio(observed, expected)


def _passes(counts: Array, sizes: Array, bar: Bar) -> Array:
    pearson, ratio = _statistics(counts, sizes)
    return (pearson >= bar.chi_squared) & (ratio >= bar.likelihood_ratio)


def _table(found: list[tuple[Array, Array]], search: _Search, names: pa.Array) -> pa.Table:
    from scipy.special import chdtrc

    patterns = concatenate(no_patterns(), *(as_patterns(sets) for sets, _ in found))
    counts = np.hstack([search.sizes[:, :0], *(own for _, own in found)])
    supports = (counts / search.sizes).T
    highest, lowest = (
        pick(supports, axis=1) if supports.size else np.zeros(0, np.int64)
        for pick in (np.argmax, np.argmin)
    )
    rows, pearson = np.arange(len(supports)), _statistics(counts, search.sizes)[0]
    differences = supports[rows, highest] - supports[rows, lowest]
    by_class = pa.MapArray.from_arrays(
        to_arrow(np.arange(len(rows) + 1, dtype=np.int32) * len(names)),
        names.take(to_arrow(np.tile(np.arange(len(names)), len(rows)))),
        to_arrow(supports.reshape(-1)),
    )
    columns = (
        search.counter.spell(patterns),
        to_arrow(np.diff(patterns.offsets)),
        *(names.take(to_arrow(own)) for own in (highest, lowest)),
        *map(to_arrow, (differences, pearson, chdtrc(len(names) - 1, pearson))),
        by_class,
    )
    order = np.argsort(-differences.round(12), kind="stable")
    return arrays.table_of(dict(zip(_COLUMNS, columns, strict=True))).take(to_arrow(order))


def _rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    statement = statement_of(details)
    sides_of(statement, [*statement.clauses.analyze], source).restrict(source)
    return baskets_behind("items")(source, details, row)


TASK = Task(
    names=("CLASS DIFFERENCES", "STUCCO"),
    summary="The sets of items whose support differs among classes, by one test across them all.",
    example="MINE CLASS DIFFERENCES ANALYZE plan FROM customers",
    columns=_COLUMNS,
    options=(
        Option("difference", share, "The highest support less the lowest.", Fraction(1, 20)),
        SIGNIFICANCE,
        Option("p_value", share, "Of one set's chi-squared, uncorrected. The most allowed."),
        Option("expected", positive, "The least expected count in every cell of a set's table.", 5),
        Option("max_length", positive_whole, "The most items in a set.", 3),
        BINS,
    ),
    main_threshold="difference",
    clauses=frozenset({"analyze", "classes"}),
    miner=_Miner,
    rows_behind=_rows_behind,
)
