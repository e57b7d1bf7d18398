"""An ordered list of rules."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, reduce
from operator import and_

import numpy as np
import pyarrow as pa

from dmql.kernels.contrasts.holders import packed, unpacked
from dmql.kernels.workers import check_stop
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.tasks.shared.supervised.model import Model, Training, Variables
from dmql.tasks.shared.supervised.trees.conditions import Condition, Writer, condition_lists

COLUMNS = ("conditions", "prediction", "count", "confidence")


def coverage(rows: Rows) -> Callable[[Iterable[Condition]], Array]:
    """Gives a bit for each row that passes all of some conditions, testing each of those once."""
    everything = packed(np.ones(len(rows), np.bool_))

    @cache
    def passing(condition: Condition) -> Array:
        return packed(condition.passes(rows.values[condition.column]))

    return lambda rule: reduce(and_, map(passing, rule), everything)


@dataclass(frozen=True)
class RuleList(Model):
    """The first rule that a row passes decides. The last has no conditions, and takes the rest."""

    rules: list[list[Condition]]
    classes: Array
    counts: Array
    """By rule and class, the training rows that pass it."""
    probabilities: Array

    @staticmethod
    def of(rules: list[list[Condition]], classes: list[int], training: Training) -> "RuleList":
        """Counts the rules' rows, and adds one for the rest that predicts their commonest class."""
        covered, size = coverage(training.rows), training.class_count
        members = np.array([packed(training.target == own) for own in range(size)])
        counts, left = np.zeros((len(rules) + 1, size), np.int64), covered(()).copy()
        for place, bits in enumerate(map(covered, rules)):
            check_stop()
            counts[place] = np.bitwise_count(members & bits).sum(axis=1)
            left &= ~bits
        counts[-1] = np.bitwise_count(members & left).sum(axis=1)
        shares = counts.astype(np.float64)
        if not counts[-1].any():
            shares[-1] = np.bincount(training.target)
        shares /= shares.sum(axis=1, keepdims=True)
        return RuleList(
            [*rules, []], np.append(classes, shares[-1].argmax()).astype(np.int64), counts, shares
        )

    def _deciding(self, rows: Rows) -> Array:
        """Each bit of the rules' places is gathered for all rows at once."""
        covered = coverage(rows)
        left = covered(()).copy()
        planes = np.zeros((len(self.rules).bit_length(), len(left)), np.uint64)
        for place, rule in enumerate(self.rules):
            decided = covered(rule) & left
            left ^= decided
            for bit in range(place.bit_length()):
                if place >> bit & 1:
                    planes[bit] |= decided
        places = np.zeros(len(rows), np.int32)
        for bit, plane in enumerate(planes):
            places |= unpacked(plane, len(rows)).astype(np.int32) << bit
        return places

    def predict(self, rows: Rows) -> Array:
        return self.classify(rows)[1]

    def classify(self, rows: Rows) -> tuple[Array, Array]:
        deciding = self._deciding(rows)
        return self.classes.take(deciding), self.probabilities.take(deciding, axis=0)

    def covers(self, rows: Rows, place: int) -> Array:
        if not self.rules[place]:
            return self._deciding(rows) == place
        return unpacked(coverage(rows)(self.rules[place]), len(rows))

    def used(self) -> set[int]:
        return {condition.column for rule in self.rules for condition in rule}

    def table(self, variables: Variables) -> pa.Table:
        writer, counts = Writer(variables.features, is_sql=False), self.counts.sum(axis=1)
        confidences = self.counts[np.arange(len(counts)), self.classes] / np.maximum(counts, 1)
        columns = (
            condition_lists([list(map(writer.write, rule)) for rule in self.rules]),
            variables.classes.take(arrays.to_arrow(self.classes)),
            arrays.to_arrow(counts),
            arrays.to_arrow(confidences, nulls=counts == 0),
        )
        return pa.Table.from_arrays(columns, COLUMNS)

    def sql(self, variables: Variables) -> str:
        writer = Writer(variables.features, is_sql=True)
        *results, default = (variables.literals[own] for own in self.classes)
        cases = [
            f"WHEN {' AND '.join(map(writer.write, rule))} THEN {result}"
            for rule, result in zip(self.rules, results, strict=False)
        ]
        return "\n".join(["CASE", *cases, f"ELSE {default}", "END"]) if cases else default
