"""Patterns that each speak for a class. A row's patterns decide together, in no order."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dmql.kernels.contrasts.first_held import sum_first_held
from dmql.kernels.contrasts.holders import add_to_holders, unpacked
from dmql.kernels.patterns import Patterns
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.features.rows import Rows
from dmql.sql import literal
from dmql.tasks.associations.measures import Counts
from dmql.tasks.shared.models.exporting import sum_sql
from dmql.tasks.shared.supervised.model import Variables
from dmql.tasks.shared.supervised.rules.rule_list import COLUMNS, coverage
from dmql.tasks.shared.supervised.scores import Scorer
from dmql.tasks.shared.supervised.trees.conditions import Condition, Writer, condition_lists

# Times its share of the rows, this is added to each class's score, so the largest wins a tie.
_BASE = 1e-6


@dataclass(frozen=True)
class PatternSet(Scorer):
    """A class's probability is its share of the row's totals."""

    conditions: list[Condition]
    patterns: Patterns
    """Their counts are within their classes."""
    others: Array
    classes: Array
    sizes: Array
    """By class, its training rows."""

    @abstractmethod
    def totals(self, rows: Rows) -> Array:
        """By class and then row."""

    @abstractmethod
    def measures(self) -> dict[str, Array]:
        """The result's columns after those of every rule."""

    @property
    def counts(self) -> Counts:
        own = self.patterns.counts.astype(np.float64)
        sizes = self.sizes.astype(np.float64)
        return Counts(own + self.others, sizes[self.classes], own, sizes.sum())

    @property
    def supports(self) -> tuple[Array, Array]:
        """In the class, and in the rest."""
        own = self.sizes[self.classes]
        return self.patterns.counts / own, self.others / (self.sizes.sum() - own)

    @property
    def bases(self) -> Array:
        return self.sizes * (_BASE / self.sizes.sum())

    def rule(self, place: int) -> list[Condition]:
        offsets, items, _ = self.patterns
        return [self.conditions[item] for item in items[offsets[place] : offsets[place + 1]]]

    def bits(self, rows: Rows) -> Array:
        """By condition, a bit for each row that passes. One that no pattern has is not tested."""
        covered = coverage(rows)
        bits = np.zeros((len(self.conditions) or 1, len(covered(()))), np.uint64)
        for item in np.unique(self.patterns.items).tolist():
            bits[item] = covered([self.conditions[item]])
        return bits

    def sum_first(self, rows: Rows, amounts: Array, factors: list[Array]) -> tuple[Array, Array]:
        """As `sum_first_held`, by class and then row. Each class has its own factors."""
        bits, sums = self.bits(rows), []
        for label, own in enumerate(factors):
            places = np.flatnonzero(self.classes == label).astype(np.uint32)
            patterns = self.patterns.take(places)
            sums.append(sum_first_held(bits, patterns, amounts[places], own, len(rows)))
        totals, taken = map(np.array, zip(*sums, strict=True))
        return totals, taken

    def scores(self, rows: Rows) -> Array:
        return np.log(self.totals(rows) + self.bases[:, None])

    def used(self) -> set[int]:
        return {self.conditions[item].column for item in np.unique(self.patterns.items).tolist()}

    def covers(self, rows: Rows, place: int) -> Array:
        return unpacked(coverage(rows)(self.rule(place)), len(rows))

    def table(self, variables: Variables) -> pa.Table:
        writer, measures = Writer(variables.features, is_sql=False), self.measures()
        rules = [list(map(writer.write, self.rule(n))) for n in range(self.patterns.size)]
        counts = self.patterns.counts + self.others
        numbers = (counts, self.patterns.counts / counts, *measures.values())
        columns = [condition_lists(rules), variables.classes.take(to_arrow(self.classes))]
        return pa.Table.from_arrays([*columns, *map(to_arrow, numbers)], [*COLUMNS, *measures])


@dataclass(frozen=True)
class SummedPatterns(PatternSet):
    """Every pattern that a row holds adds to its class."""

    @property
    @abstractmethod
    def amounts(self) -> Array: ...

    def totals(self, rows: Rows) -> Array:
        totals = np.zeros((len(self.sizes), len(rows)))
        add_to_holders(self.bits(rows), self.patterns, self.classes, self.amounts, totals)
        return totals

    def scores_sql(self, variables: Variables) -> list[str]:
        writer = Writer(variables.features, is_sql=True)
        terms = [[literal(base)] for base in self.bases.tolist()]
        for place, amount in enumerate(self.amounts.tolist()):
            test = " AND ".join(map(writer.write, self.rule(place)))
            terms[self.classes[place]].append(f"CASE WHEN {test} THEN {literal(amount)} ELSE 0 END")
        return [f"ln{sum_sql(own)}" for own in terms]
