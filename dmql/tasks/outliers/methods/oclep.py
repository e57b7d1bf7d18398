"""One-class classification by the length of emerging patterns (Chen and Dong, 2006).

It takes many conditions to tell a normal row from other normal rows, and few to tell an outlier.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np
import pyarrow as pa

from dmql.kernels.contrasts.holders import packed, unpacked
from dmql.kernels.contrasts.set_apart import Pool, pattern_lengths, patterns_against_all
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode_rows
from dmql.planner.features.feature import WHOLE, Feature
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, at_most, share, show_share
from dmql.tasks.outliers.model import Detector, Training, Verdict, dealt
from dmql.tasks.outliers.reasons import NO_CAUSE, Causes
from dmql.tasks.shared.supervised.trees.conditions import Condition, Writer

_STEPS, _TAIL = 12, 0.005
_JUDGED_ROWS = 10_000
_LONGEST_REASON = 6
_JUST_ABOVE = 1.001
_TIMES = ("timestamp", "duration")


@dataclass(frozen=True)
class Likeness:
    """The condition that a row is like another in one feature."""

    column: int
    marks: Array
    """The edges of a number's steps, or the sampled categories."""
    is_category: bool
    reach: int
    """A number is like those in its own step, and in so many to each side."""

    @staticmethod
    def of(rows: Rows, column: int) -> "Likeness":
        feature, values = rows.features[column], rows.values[column]
        present = values[~np.isnan(values)]
        if feature.is_category or not len(present):
            return Likeness(column, np.unique(present), feature.is_category, 0)
        low, high = np.quantile(present, [_TAIL, 1 - _TAIL], method="nearest").tolist()
        low, high = (low, high) if low < high else (present.min(), present.max())
        step = _round_step(float(high / _STEPS - low / _STEPS), feature, float(max(-low, high)))
        is_fine = step > 1 or bool((present % 1).any())
        step, reach = (step, 1) if is_fine else (1, 0)
        ends = math.floor(low / step) - reach - 2, math.ceil(high / step) + reach + 2
        edges = np.unique([float(f"{number * step:.15g}") for number in range(*ends)])
        return Likeness(column, edges[np.isfinite(edges)], False, reach)

    @property
    def conditions(self) -> list[Condition]:
        """By item. The last is for NULL, and for a category the one before for other values."""
        column, null = self.column, Condition(self.column, True, takes_numbers=False)
        if self.is_category:
            codes = tuple(self.marks.astype(np.int64).tolist())
            others = Condition(column, False, listed=(), excluded=codes)
            return [*(Condition(column, False, listed=(code,)) for code in codes), others, null]
        open_end = [None] * (self.reach + 1)
        edges = [*open_end, *self.marks.tolist(), *open_end]
        pairs = zip(edges, edges[2 * self.reach + 1 :], strict=False)
        return [*(Condition(column, False, *own) for own in pairs), null]

    def items(self, rows: Rows) -> Array:
        values = rows.values[self.column]
        items = self.marks.searchsorted(values)
        if self.is_category:
            items[np.append(self.marks, np.nan)[items] != values] = len(self.marks)
        items[np.isnan(values)] = len(self.marks) + 1
        return items


def _round_step(rough: float, feature: Feature, size: float) -> float:
    """1, 2 or 5 times a power of ten, and no finer than doubles of that size can tell."""
    rough = max(rough or size / 100 or 1, size * 1e-13, 1e-300)
    unit = next((n for n in (86_400, 3_600, 60) if n <= rough), 1) if feature.kind in _TIMES else 1
    power = 10.0 ** math.floor(math.log10(rough / unit))
    return unit * power * max(n for n in (1, 2, 5) if n == 1 or unit * power * n <= rough * 1.4)


@dataclass(frozen=True)
class ShortPatterns(Detector):
    likenesses: list[Likeness]
    samples: Array
    """By feature, sample and row, as `Rows` holds them."""
    copies: int
    cutoff: float

    @cached_property
    def _conditions(self) -> list[Condition]:
        return [condition for own in self.likenesses for condition in own.conditions]

    @cached_property
    def _pool(self) -> Pool:
        def bits(flags: Array) -> Array:
            return np.concatenate(list(map(packed, flags)))

        holders = [bits(own.passes(self.samples[own.column])) for own in self._conditions]
        present = bits(np.ones(self.samples.shape[1:], np.bool_))
        return Pool(np.concatenate(holders), present, self.copies)

    def _items(self, rows: Rows) -> Array:
        items, first = np.empty((len(rows), len(self.likenesses)), np.int64), 0
        for line, own in zip(items.T, self.likenesses, strict=True):
            line[:] = own.items(rows) + first
            first += len(own.marks) + 2
        return items

    def _scores(self, items: Array, selves: Array | None = None) -> Array:
        lengths = pattern_lengths(self._pool, items, self.samples.shape[1], selves)
        return ((lengths > 0) / np.maximum(lengths, 1)).mean(axis=1) / self.cutoff

    def as_if_new(self, rows: Rows, judged: Array, pooled: Array) -> Array:
        """The scores of some rows, each left out of the samples, which hold the `pooled` ones."""
        places = np.flatnonzero(unpacked(self._pool.present, 64 * len(self._pool.present)))
        selves = np.full((len(rows), self.copies), -1)
        selves[pooled, np.arange(len(pooled)) // len(rows)] = places
        return self._scores(self._items(rows.take(judged)), selves[judged])

    def judge(self, rows: Rows, *, explains: bool) -> Verdict:
        """Its causes are the items of a pattern."""
        scores = self._scores(items := self._items(rows))
        if not explains:
            return Verdict(scores)
        patterns = patterns_against_all(self._pool, items, _LONGEST_REASON).T
        return Verdict(scores, Causes(patterns, np.zeros((0, len(rows)))))

    def reasons(self, rows: Rows, causes: Causes, order: Array) -> pa.Array:
        writer, patterns = Writer(rows.features, is_sql=False), causes.features[:, order]
        phrases = [_phrase(own, rows.features[own.column], writer) for own in self._conditions]
        # A category that no sample has is named, and not the many that it is not.
        columns = np.array([own.column for own in self._conditions])
        is_new = np.array([own.excluded is not None for own in self._conditions])
        for item in np.flatnonzero(is_new).tolist():
            ranks, places = np.nonzero(patterns == item)
            column = int(columns[item])
            codes, picks = np.unique(rows.values[column, order[places]], return_inverse=True)
            patterns[ranks, places] = len(phrases) + picks
            phrases += [writer.write(Condition(column, False, listed=(int(n),))) for n in codes]
        numbers, distinct = encode_rows([pa.chunked_array([arrays.to_arrow(p)]) for p in patterns])
        texts = [
            " AND ".join(phrases[item] for item in own if item >= 0) or NO_CAUSE
            for own in zip(*(line.to_pylist() for line in distinct), strict=True)
        ]
        return arrays.strings(texts).take(arrays.to_arrow(numbers))


def _phrase(condition: Condition, feature: Feature, writer: Writer) -> str:
    low, high = condition.low, condition.high
    is_whole = feature.kind == "date" or WHOLE.fullmatch(feature.type)
    if is_whole and low is not None and high == low + 1:
        return f"{feature.text} = {feature.show(low + 1)}"
    return writer.write(condition)


def _fit(training: Training) -> ShortPatterns:
    rows, settings, notices = training
    random = np.random.default_rng(settings["seed"])
    count, size = settings["samples"], min(settings["sample"], -(-len(rows) // 2))
    pooled = dealt(len(rows), count * size, random)
    sampled, copies = rows.take(pooled), -(-len(pooled) // len(rows))
    likenesses = [Likeness.of(sampled, column) for column in range(len(rows.features))]
    model = ShortPatterns(likenesses, sampled.values.reshape(-1, count, size), copies, 1.0)
    scores = model.as_if_new(rows, random.permutation(len(rows))[:_JUDGED_ROWS], pooled)
    rate = settings["false_alarms"]
    usual = float(np.quantile(scores, float(1 - rate), method="higher"))
    if usual == 1:
        notices.append(f"Over {show_share(rate)} of the rows stand apart by a single condition.")
    return replace(model, cutoff=min(usual * _JUST_ABOVE, 1) or 1 / len(likenesses))


METHOD = Method(
    ("oclep", "emerging_patterns", "one_class"),
    "How few conditions set a row apart from samples of the rows. From 1 up, it is an outlier.",
    ShortPatterns,
    _fit,
    (
        Option("sample", at_most(4_096), "The rows in a sample, and at most half of all.", 500),
        Option("samples", at_most(200), "How many samples.", 20),
        Option(
            "false_alarms", share, "The share of normal rows that may reach 1.", Fraction(1, 100)
        ),
    ),
)
