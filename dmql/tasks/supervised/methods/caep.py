"""Classification by aggregating emerging patterns (Dong, Zhang, Wong and Li, 1999)."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import pyarrow as pa

from dmql.kernels.holders import add_to_holders, unpacked
from dmql.kernels.patterns import Patterns
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, number, positive_whole, share
from dmql.sql import literal
from dmql.tasks.models.exporting import sum_sql
from dmql.tasks.supervised.model import Training, Variables
from dmql.tasks.supervised.rules.patterns import MAX_LENGTH, ClassPatterns
from dmql.tasks.supervised.rules.rule_list import COLUMNS, coverage
from dmql.tasks.supervised.scores import Scorer, calibration_rows
from dmql.tasks.supervised.trees.conditions import Condition, Writer, condition_lists

_COLUMNS = (*COLUMNS, "support", "growth", "strength")
# Times its share of the rows, this is added to each class's score, so the largest wins a tie.
_BASE = 1e-6


@dataclass(frozen=True)
class EmergingPatterns(Scorer):
    conditions: list[Condition]
    patterns: Patterns
    others: Array
    classes: Array
    sizes: Array
    usual: Array
    """By class, what its scores are divided by."""

    @property
    def _supports(self) -> tuple[Array, Array]:
        """In the class, and in the rest."""
        own = self.sizes[self.classes]
        return self.patterns.counts / own, self.others / (self.sizes.sum() - own)

    @property
    def strengths(self) -> Array:
        own, other = self._supports
        return own * own / (own + other)

    def _rule(self, place: int) -> list[Condition]:
        offsets, items, _ = self.patterns
        return [self.conditions[item] for item in items[offsets[place] : offsets[place + 1]]]

    def totals(self, rows: Rows) -> Array:
        covered = coverage(rows)
        bits = np.array([covered([own]) for own in self.conditions] or [covered(())])
        totals = np.zeros((len(self.sizes), len(rows)))
        amounts = self.strengths / self.usual[self.classes]
        add_to_holders(bits, self.patterns, self.classes, amounts, totals)
        return totals

    @property
    def _bases(self) -> Array:
        return self.sizes * (_BASE / self.sizes.sum())

    def scores(self, rows: Rows) -> Array:
        return np.log(self.totals(rows) + self._bases[:, None])

    def scores_sql(self, variables: Variables) -> list[str]:
        writer, amounts = (
            Writer(variables.features, is_sql=True),
            self.strengths / self.usual[self.classes],
        )
        terms = [[literal(base)] for base in self._bases.tolist()]
        for place, (own, amount) in enumerate(zip(self.classes, amounts.tolist(), strict=True)):
            test = " AND ".join(map(writer.write, self._rule(place)))
            terms[own].append(f"CASE WHEN {test} THEN {literal(amount)} ELSE 0 END")
        return [f"ln{sum_sql(own)}" for own in terms]

    def covers(self, rows: Rows, place: int) -> Array:
        return unpacked(coverage(rows)(self._rule(place)), len(rows))

    def table(self, variables: Variables) -> pa.Table:
        writer, (own, other) = Writer(variables.features, is_sql=False), self._supports
        rules = [list(map(writer.write, self._rule(n))) for n in range(self.patterns.size)]
        counts = self.patterns.counts + self.others
        with np.errstate(divide="ignore"):
            numbers = (counts, self.patterns.counts / counts, own, own / other, self.strengths)
        columns = [condition_lists(rules), variables.classes.take(to_arrow(self.classes))]
        return pa.Table.from_arrays([*columns, *map(to_arrow, numbers)], _COLUMNS)


def _fit(training: Training) -> EmergingPatterns:
    settings, sizes = training.settings, np.bincount(training.target)
    miner = ClassPatterns(
        training, [math.ceil(settings["support"] * size) for size in sizes.tolist()]
    )
    growth = max(Fraction(settings["growth"]), Fraction(0))
    found = miner.find(lambda own, other: growth * own / other, is_minimal=True)
    model = EmergingPatterns(miner.conditions, *found[:3], sizes, np.ones(len(sizes)))
    if found.patterns.size:
        found = found._replace(differences=model.strengths).best(None)
    elif len(sizes) > 1:
        training.notices.append("No pattern reaches this support and growth.")
    by_class = (
        np.flatnonzero(found.classes == own)[: settings["top"]] for own in range(len(sizes))
    )
    kept = np.sort(np.concatenate(list(by_class))).astype(np.uint32)
    if len(kept) < found.patterns.size:
        training.notices.append(f"Kept each class's {settings['top']:,} strongest patterns (top).")
    patterns = found.patterns.take(kept)
    model = replace(
        model, patterns=patterns, others=found.others[kept], classes=found.classes[kept]
    )

    usual = np.ones(len(sizes))
    for own in range(len(sizes)):
        members = np.flatnonzero(training.target == own)
        totals = model.totals(training.rows.take(members[calibration_rows(len(members), 10)]))[own]
        usual[own] = np.quantile(totals, float(settings["percentile"])) or totals.max() or 1
    return replace(model, usual=usual if settings["percentile"] else model.usual)


CLASSIFIER = Method(
    names=("caep",),
    summary="Adds up the strengths of the minimal emerging patterns that a row holds, by class.",
    model=EmergingPatterns,
    fit=_fit,
    options=(
        Option(
            "support", share, "The share of its class that must hold a pattern.", Fraction(1, 100)
        ),
        Option("growth", number, "Its support in the class over that in the rest.", 10),
        Option(
            "percentile",
            share,
            "A class's scores are divided by this percentile of its own rows'. With 0, by nothing.",
            Fraction(1, 2),
        ),
        Option("top", positive_whole, "The most patterns to keep for a class.", 1000),
        MAX_LENGTH,
    ),
    columns=_COLUMNS,
)
