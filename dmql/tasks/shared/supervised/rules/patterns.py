"""Each class's frequent patterns, by the search of MINE CONTRASTS."""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from dmql.errors import Error
from dmql.kernels.contrasts.criteria import Criteria
from dmql.kernels.contrasts.incidence import Incidence
from dmql.kernels.contrasts.search import Shape
from dmql.kernels.itemsets.rules import as_small_ratio
from dmql.kernels.layout import Pairs
from dmql.kernels.patterns import Allowance, Patterns, TooManyPatternsError
from dmql.planner.arrays import Array
from dmql.planner.options import UNLIMITED, Option, positive_whole
from dmql.tasks.contrasts.found import Contrasts
from dmql.tasks.contrasts.search import Goal, Search
from dmql.tasks.shared.supervised.model import Training
from dmql.tasks.shared.supervised.rules.items import Items
from dmql.tasks.shared.supervised.trees.conditions import Condition
from dmql.wording import counted

USUAL_PATTERNS, MOST_PATTERNS = 200_000, 10_000_000

_ROWS_TO_JUDGE_BY = 20_000

MAX_LENGTH = Option(
    "max_length",
    positive_whole,
    f"The most conditions in a pattern. Else as many as keep to {USUAL_PATTERNS:,} frequent ones.",
)


class ClassPatterns:
    def __init__(self, training: Training, least_counts: list[int]) -> None:
        """A pattern of a class needs so many of that class's rows."""
        items, size = Items.of(training), len(training.rows)
        self._training, self._least = training, [max(count, 1) for count in least_counts]
        self.sizes = np.bincount(training.target).tolist()
        counts = np.bincount(items.cells.reshape(-1))
        kept = np.flatnonzero((counts >= min(self._least)) & (counts < size))
        self.conditions: list[Condition] = [items.conditions[item] for item in kept.tolist()]
        numbers = np.full(len(counts), len(kept), np.int64)
        numbers[kept] = np.arange(len(kept))
        rows = np.tile(np.arange(size, dtype=np.uint32), len(items.cells))
        pairs = Pairs(rows, items.cells.reshape(-1), size)
        self._incidence = Incidence(
            pairs, numbers, len(kept), training.target, is_listed=False, needs_whole=True
        )
        self._longest = min(training.settings["max_length"] or self._affordable(), len(items.cells))

    @property
    def bits(self) -> Array:
        """By item, a bit for each row that has it."""
        whole = self._incidence.whole(0)
        return whole.bits.reshape(-1, whole.words)

    def rule(self, patterns: Patterns, place: int) -> list[Condition]:
        items = patterns.items[patterns.offsets[place] : patterns.offsets[place + 1]]
        return [self.conditions[item] for item in items.tolist()]

    def find(self, odds: Callable[[int, int], Fraction | None], *, is_minimal: bool) -> Contrasts:
        """From the sizes of a class and of the rest, `odds` gives the least ratio of a pattern's
        rows in the one to those in the other. None allows none in the rest."""
        try:
            return self._search((1, self._longest), MOST_PATTERNS, odds, is_minimal)
        except TooManyPatternsError:
            message = f"There are more than {MOST_PATTERNS:,} patterns to choose from."
            raise Error(message, hint="Raise the support, or lower max_length.") from None

    def _affordable(self) -> int:
        step = len(self._training.rows) // _ROWS_TO_JUDGE_BY
        if step > 1 and (sample := self._training.sample(step)):
            longest = ClassPatterns(sample, [least // step for least in self._least])._longest
            self._training.notices.extend(sample.notices)
            return longest
        room = USUAL_PATTERNS
        for length in range(2, len(self._training.rows.features) + 1):
            try:
                found = self._search((length, length), room, lambda *_: Fraction(0), False)
            except TooManyPatternsError:
                self._training.notices.append(
                    f"Tried patterns of up to {counted(length - 1, 'condition')}, as longer ones "
                    "are too many. To try them, set max_length or raise the support."
                )
                return length - 1
            if not found.patterns.size:
                return length
            room -= found.patterns.size
        return UNLIMITED

    def _search(
        self,
        lengths: tuple[int, int],
        most: int,
        odds: Callable[[int, int], Fraction | None],
        is_minimal: bool,
    ) -> Contrasts:
        count, total, goals = len(self.conditions), sum(self.sizes), []
        no_ancestors = np.zeros(count + 1, np.int64), np.zeros(0, np.int64)
        shape, no_bar = (
            Shape(*lengths, np.ones(count, np.bool_), *no_ancestors),
            np.zeros(lengths[1] + 2),
        )
        for label, (own, least) in enumerate(zip(self.sizes, self._least, strict=True)):
            if count and own < total:
                other, ratio = total - own, odds(own, total - own)
                is_jumping = ratio is None or ratio > own
                growth = (1, 0) if is_jumping else as_small_ratio(ratio, other) if ratio else (0, 1)
                criteria = Criteria(
                    own, other, least, -own * other, growth, no_bar, no_bar, is_minimal
                )
                goals.append(Goal.of(label, criteria, shape, self._incidence))
        return Search(Allowance(most, math.inf, 0), None).run(goals)
