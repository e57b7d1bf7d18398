"""Puts first the rules that keep most closely to their calendars.

Most rules that hold on every Monday hold on nearly all other days too, and say nothing of Mondays.
"""

import math

import numpy as np
import pyarrow as pa

from dmql.kernels.patterns import Patterns, concatenate
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import group_rows
from dmql.planner.results import led_by
from dmql.tasks.associations.chance import log_rule_counts
from dmql.tasks.associations.standards import SIDES
from dmql.tasks.shared.temporal.tallies import Bar, Lasting, Schedule

COLUMNS = ("periods", "mismatches", "elsewhere")
_FEWEST_PERIODS, _CHANCE_OF_NOISE = 30, 0.05


class Ranking:
    def __init__(self, schedule: Schedule, bar: Bar, *, tests_chance: bool) -> None:
        self._schedule, self._bar, self._tests_chance = schedule, bar, tests_chance
        self.lucky = 0
        """How many rules the table lacks, for keeping to their calendars only by chance."""
        self._tables, self._sides = list[pa.Table](), list[Patterns]()
        self._tallies = list[Array]()
        self._periods: dict[int, Array] = {}
        """By the calendar's place."""
        self._items = np.zeros(0, np.int64)

    def add(self, lot: Lasting, table: pa.Table) -> None:
        sides, whole = lot.sides(), self._schedule.whole_periods(lot.baskets)
        misses_of_all = whole.misses(sides, lot.calendars, self._bar) if whole else lot.misses
        places, inside = lot.first_place + lot.calendars, np.diff(lot.baskets.starts)[lot.calendars]
        self._tallies.append(np.column_stack([places, inside, lot.misses, misses_of_all]))
        self._tables.append(table)
        self._sides.append(sides)
        if self._tests_chance:
            periods = np.split(lot.baskets.periods, lot.baskets.starts[1:-1])
            self._periods.update(enumerate(periods, lot.first_place))
            self._items = np.union1d(self._items, lot.found.codes)

    def table(self, calendars: pa.Table) -> pa.Table:
        """One pass over all periods tries every rule, and its own periods are then taken off."""
        places, inside, misses, misses_of_all = np.concatenate(self._tallies).T
        everything = self._schedule.take([self._schedule.baskets])
        outside, held = len(everything.periods) - inside, inside - misses
        held_outside = outside + misses_of_all
        sides = concatenate(*self._sides)
        held_outside -= everything.misses(sides, np.zeros_like(held), self._bar)
        table = pa.concat_tables(self._tables)
        shares = arrays.to_arrow(held_outside / np.maximum(outside, 1), nulls=outside == 0)
        columns = arrays.to_arrow(held), arrays.to_arrow(misses), shares
        for name, column in zip(COLUMNS, columns, strict=True):
            table = table.append_column(name, column)
        evidence = _evidence(held, inside, held_outside, outside)
        order = np.lexsort((-arrays.to_numpy(table["lift"], np.float64), -held, -evidence))
        if self._tests_chance and len(table) and len(everything.periods) >= _FEWEST_PERIODS:
            surprise = evidence - math.log(len(calendars))
            for rows in _rows_by_rule(table):
                together = self._joint_evidence(
                    places[rows], misses[rows].sum(), (held + held_outside)[rows[0]]
                )
                together -= math.log(math.comb(len(calendars), len(rows)))
                surprise[rows] = max(surprise[rows].max(), together)
            tries = log_rule_counts(len(self._items), np.diff(sides.offsets)[1::2])
            is_lucky = (outside > 0) & (surprise < tries - math.log(_CHANCE_OF_NOISE))
            order, self.lucky = order[~is_lucky[order]], int(is_lucky.sum())
        names = calendars.take(arrays.to_arrow(places[order]))
        return led_by(table.take(arrays.to_arrow(order)), names.column_names, names.columns)

    def _joint_evidence(self, places: Array, misses: int, held_in_all: int) -> float:
        """A rule of five days a week shows little on any one, since it holds on the other four."""
        inside = len(np.unique(np.concatenate([self._periods[n] for n in places.tolist()])))
        held, outside = max(inside - misses, 0), len(self._schedule.periods) - inside
        tallies = np.array([held, inside, min(held_in_all - held, outside), outside])
        return float(_evidence(*tallies))


def _rows_by_rule(table: pa.Table) -> list[Array]:
    sides = list(map(repr, table.select(SIDES).to_pylist()))
    rules, numbers = np.unique(sides, return_inverse=True)
    return group_rows(numbers, len(rules))


def _evidence(held: Array, inside: Array, held_outside: Array, outside: Array) -> Array:
    """Half the G statistic of holding against being in the calendar; negative if it holds less."""

    def likelihood(hits: Array, trials: Array) -> Array:
        hit, missed, tried = (n * np.log(np.maximum(n, 1)) for n in (hits, trials - hits, trials))
        return hit + missed - tried

    gain = likelihood(held, inside) + likelihood(held_outside, outside)
    gain -= likelihood(held + held_outside, inside + outside)
    return np.sign(held * outside - held_outside * inside) * gain
