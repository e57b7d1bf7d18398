"""PRISM (Cendrowska, 1987)."""

from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from dmql.kernels.workers import check_stop
from dmql.planner.arrays import Array
from dmql.planner.encoding import group_rows
from dmql.planner.method import Method
from dmql.tasks.shared.models.options import check_rows
from dmql.tasks.shared.supervised.model import Training
from dmql.tasks.shared.supervised.rules.items import Items
from dmql.tasks.shared.supervised.rules.rule_list import COLUMNS, RuleList

MOST_ROWS = 100_000


def _fit(training: Training) -> RuleList:
    """Noise takes a rule for every few rows, and each rule a search of the rest."""
    check_rows(len(training.rows), MOST_ROWS, "prism", "rules")
    items = Items.of(training)
    cover = _Cover(items)
    found = sorted(
        (
            (merit, [items.conditions[item] for item in sorted(rule)], own)
            for own in range(training.class_count)
            for rule, merit in cover.rules(training.target == own)
        ),
        key=itemgetter(0),
        reverse=True,
    )
    return RuleList.of([rule for _, rule, _ in found], [own for *_, own in found], training)


class _Cover:
    def __init__(self, items: Items) -> None:
        self._cells, self._count = np.ascontiguousarray(items.cells.T), len(items.conditions)
        self._columns = [condition.column for condition in items.conditions]
        width = len(items.cells)
        self._holders = [c // width for c in group_rows(self._cells.reshape(-1), self._count)]

    def rules(self, is_member: Array) -> Iterator[tuple[list[int], tuple[float, int]]]:
        """Rules until each row of the class has one, with their purities and sizes.

        A rule stays impure if no test parts its rows.
        """
        is_open = np.ones(len(is_member), np.bool_)
        all_hits, all_misses = (
            self._tally(np.flatnonzero(is_member)),
            self._tally(np.flatnonzero(~is_member)),
        )
        while all_hits.any():
            check_stop()
            rule: list[int] = []
            hits, misses, rows = all_hits, all_misses, None
            while misses.any() and (item := self._best(hits, misses)) is not None:
                rule.append(item)
                if rows is None:
                    rows = self._holders[item][is_open[self._holders[item]]]
                else:
                    rows = rows[self._cells[rows, self._columns[item]] == item]
                own = is_member[rows]
                hits, misses = self._tally(rows[own]), self._tally(rows[~own])
            if rows is None:
                return
            yield rule, (hits.sum() / (hits + misses).sum(), len(rows))
            is_open[rows[is_member[rows]]] = False
            all_hits = all_hits - hits

    def _tally(self, rows: Array) -> Array:
        return np.bincount(self._cells.take(rows, axis=0).reshape(-1), minlength=self._count)

    def _best(self, hits: Array, misses: Array) -> int | None:
        """The purest test, and among those the widest, that rules some row out."""
        covered = hits + misses
        candidates = np.flatnonzero((hits > 0) & (covered * self._cells.shape[1] < covered.sum()))
        if not len(candidates):
            return None
        purities = hits[candidates] / covered[candidates]
        purest = candidates[purities == purities.max()]
        return int(purest[hits[purest].argmax()])


CLASSIFIER = Method(
    names=("prism",),
    summary="For each class, rules that cover its rows and no others. The surest come first.",
    model=RuleList,
    fit=_fit,
    columns=COLUMNS,
)
