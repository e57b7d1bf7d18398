"""Puts first the rules that keep most closely to their calendars.

Most rules that hold on every Monday hold on nearly all other days too, and say nothing of Mondays.
"""

import numpy as np
import pyarrow as pa

from dmql.kernels.patterns import Patterns, no_patterns
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.results import led_by
from dmql.tasks.temporal.tallies import Bar, PeriodBaskets, Schedule

COLUMNS = ("periods", "mismatches", "elsewhere")


class Ranking:
    def __init__(self, schedule: Schedule, bar: Bar, no_rules: pa.Table) -> None:
        self._schedule, self._bar = schedule, bar
        self._tables, self._sides = [no_rules], [no_patterns()]
        self._tallies = [np.zeros((0, 4), np.int64)]

    def add(
        self, place: int, baskets: PeriodBaskets, table: pa.Table, sides: Patterns, misses: Array
    ) -> None:
        """One calendar's rules."""
        schedule, misses_of_all = self._schedule, misses
        all_baskets = schedule.baskets[np.isin(schedule.periods, baskets.periods)]
        if len(all_baskets) > baskets.pairs.basket_count:  # FOR may take part of a period.
            misses_of_all = schedule.take(all_baskets).misses(sides, self._bar)
        tallies = np.broadcast_arrays(place, len(baskets.periods), misses, misses_of_all)
        self._tallies.append(np.column_stack(tallies))
        self._tables.append(table)
        self._sides.append(sides)

    def table(self, calendars: pa.Table) -> pa.Table:
        """One pass over all periods tries every rule, and its own periods are then taken off."""
        places, inside, misses, misses_of_all = np.concatenate(self._tallies).T
        everything = self._schedule.take(self._schedule.baskets)
        outside, held = len(everything.periods) - inside, inside - misses
        held_outside = outside + misses_of_all
        held_outside -= everything.misses(_end_to_end(self._sides), self._bar)
        table = pa.concat_tables(self._tables)
        shares = arrays.to_arrow(held_outside / np.maximum(outside, 1), nulls=outside == 0)
        columns = arrays.to_arrow(held), arrays.to_arrow(misses), shares
        for name, column in zip(COLUMNS, columns, strict=True):
            table = table.append_column(name, column)
        evidence = _evidence(held, inside, held_outside, outside)
        order = np.lexsort((-arrays.to_numpy(table["lift"], np.float64), -held, -evidence))
        names = calendars.take(arrays.to_arrow(places[order]))
        return led_by(table.take(arrays.to_arrow(order)), names.column_names, names.columns)


def _end_to_end(lots: list[Patterns]) -> Patterns:
    lengths = np.concatenate([np.diff(lot.offsets) for lot in lots])
    _, items, counts = map(np.concatenate, zip(*lots, strict=True))
    return Patterns(np.append(0, np.cumsum(lengths)), items, counts)


def _evidence(held: Array, inside: Array, held_outside: Array, outside: Array) -> Array:
    """Half the G statistic of holding against being in the calendar; negative if it holds less."""

    def likelihood(hits: Array, trials: Array) -> Array:
        hit, missed, tried = (n * np.log(np.maximum(n, 1)) for n in (hits, trials - hits, trials))
        return hit + missed - tried

    gain = likelihood(held, inside) + likelihood(held_outside, outside)
    gain -= likelihood(held + held_outside, inside + outside)
    return np.sign(held * outside - held_outside * inside) * gain
