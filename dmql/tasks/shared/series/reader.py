"""Reads a source as evenly spaced series: one for each partition, or for each group."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels import memory
from dmql.kernels.workers import parallel_map, slices
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.clock import MICROSECONDS
from dmql.planner.elements import owners
from dmql.planner.encoding import encode_rows, encode_sorted, sort_codes
from dmql.planner.events import times_of
from dmql.planner.expression import Expression
from dmql.planner.options import Option, one_of
from dmql.planner.source import Source
from dmql.planner.task import Request, view_of
from dmql.sql import named_apart
from dmql.tasks.shared.series.points import Points, read_points
from dmql.tasks.shared.series.rows import Rows, ranked
from dmql.tasks.shared.series.steps import Fixed, Step, find_step, step_of_unit
from dmql.tasks.shared.series.times import Times
from dmql.wording import counted

CLAUSES = frozenset({"analyze", "sequence_by"})
GAPS = Option(
    "gaps",
    one_of("zero", "interpolate", "skip"),
    "What a time with no row means: `zero` (the default for sums and counts), `interpolate` "
    "(for other values) or `skip`.",
)
BYTES_PER_VALUE = 100

_LARGEST_VALUE = 1e100
_TIMES_PER_PIECE = 1 << 15
_FEWEST_LEAPS = 3
_SHORTFALL = 0.05
"""The part of a period that its rows may leave out, beyond what other periods' do."""


@dataclass(frozen=True)
class Series:
    """Many, end to end. None is empty, and each starts and ends with a known value."""

    values: Array
    """NaN in a gap."""
    times: Array
    starts: Array

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    @property
    def owners(self) -> Array:
        return owners(self.starts)


class SeriesData:
    unit = "series"

    def __init__(
        self, request: Request, *, by_group: bool = False, interpolates: bool = True
    ) -> None:
        """`by_group` makes a series of each group, and starts all totals at one time."""
        self._request, self._by_group = request, by_group
        self._unknowns = "interpolated" if interpolates else "passed over"
        self._value, source = the_value(request, by_group=by_group), request.source
        self.times = Times(the_time(request.statement, source), source)
        for key in source.keys:
            source.leave_out_nulls(key.sql, key.name)
        if self.times.leave_out_repeated_hours():
            self.say("Where the clock goes back, only the later of the two like hours is read.")
        points = read_points(self._value, self.times, source.partitions + source.keys, source)
        self.name = points.name
        self._gaps = request.settings["gaps"] or ("zero" if points.is_total else "interpolate")
        rows = self._in_order(points)
        self.step = self._find_step(rows)
        if points.extremes:
            rows = rows.keeping(self._complete(points)[rows.ranks])
        if source.partitions and not by_group and "gaps" not in request.settings:
            rows = self._without_coarser(rows)
        self.series = self._spaced(rows)
        self.size = len(self.series)
        self.partitions = self.keys[: len(source.partitions)]
        self.partition_of = np.zeros(self.size, np.uint32)
        if self.partitions and self.size:
            chunked = [pa.chunked_array([column]) for column in self.partitions]
            self.partition_of, self.partitions = encode_sorted(chunked)
        self.labels: list[str] = []
        """The result's columns that tell its rows apart."""
        self._time_column: str | None = None
        self.are_real: Array | None = None
        """Which rows of the result are at times that the clock does not skip, unless all are."""
        request.context.engine.note("Put each series in order, find its step and fill its gaps.")

    def say(self, notice: str) -> None:
        self._request.context.notices.append(notice)

    def _in_order(self, points: Points) -> Rows:
        self.keys: list[pa.Array] = []
        """The partition and group of each series, ascending."""
        if points.keys:
            codes, self.keys = encode_rows(points.keys)
            self.keys = sort_codes(codes, self.keys) if len(codes) else self.keys
        else:
            codes = memory.zeros(len(points.values), np.uint32)
        times = arrays.joined(points.times, np.int64 if self.times.type == "BIGINT" else np.float64)
        self._ranks, self._distinct = ranked(codes, times)
        rows = Rows(codes, self._ranks, times, points.values).in_order()
        if (repeat := rows.first_repeat()) is not None:
            raise self._repeated(rows.ranks[repeat])
        return rows

    def _count_unknown(self, values: Array) -> int:
        """Infinity becomes NaN, and so unknown."""
        if values.min(initial=0) >= -_LARGEST_VALUE and values.max(initial=0) <= _LARGEST_VALUE:
            return 0
        values[np.isinf(values)] = np.nan
        if (np.abs(values) > _LARGEST_VALUE).any():
            message = f"{self.name} has values beyond {_LARGEST_VALUE:g}, which is too large."
            raise Error(message, self._value.expression, "Divide it by a constant.")
        return int(np.count_nonzero(np.isnan(values)))

    def _repeated(self, rank: int) -> Error:
        time, text = self.times.time, self._value.expression.text
        return Error(
            f"Several rows have {time.name} = {self.times.shown(self._distinct[rank])}, "
            "and a series has one value at a time.",
            time.span,
            f"Write ANALYZE sum({text}) or avg({text}), or tell the series apart with "
            f"{'GROUP' if self._by_group else 'PARTITION'} BY.",
        )

    def _find_step(self, rows: Rows) -> Step:
        if self.times.level:
            return step_of_unit(self.times.level)
        earlier, later = rows.neighbours(self._distinct)
        return find_step(self._distinct, earlier, later, is_time=self.times.is_time)

    def _complete(self, points: Points) -> Array:
        """By time: false for a first or last period whose rows span less of it than is usual."""
        assert points.extremes
        assert self.times.periods
        unit = self.times.periods[0]
        starts, is_complete = self._distinct, np.ones(len(self._distinct), np.bool_)
        if not len(starts):
            return is_complete
        lengths = step_of_unit(unit).after(starts, np.ones_like(starts)) - starts
        first, last = starts + lengths, starts.copy()
        np.minimum.at(first, self._ranks, points.extremes[0])
        np.maximum.at(last, self._ranks, points.extremes[1])
        unused = {0: (first - starts) / lengths, -1: 1 - (last - starts) / lengths}
        for end, shares in unused.items():
            # Alone, a period may be one row, or a quarter whose last row is for its third month.
            others = np.delete(shares, end) if len(starts) > 1 else [1 / 3 if last > first else 1]
            if shares[end] > np.quantile(others, 0.9) + _SHORTFALL:
                is_complete[end] = False
                self.say(
                    f"Left out the {'last' if end else 'first'} {unit}, "
                    f"{self.times.shown(starts[end])}, since its rows cover only part of it."
                )
        return is_complete

    def _without_coarser(self, rows: Rows) -> Rows:
        """A weekly series among daily ones would be made of little but interpolation."""
        if self._gaps == "zero" or not len(rows.codes) or self._is_unbroken(rows):
            return rows
        moves = self._moves(rows)
        sizes, leaps = np.bincount(rows.codes), np.bincount(rows.codes, moves > 1)
        is_coarser = (leaps == sizes - 1) & (leaps >= _FEWEST_LEAPS)
        if is_coarser[rows.codes].all() or not is_coarser.any():
            return rows
        self.say(
            f"Left out {np.count_nonzero(is_coarser):,} series with a longer step than "
            f"{self.step.name}. Mine those by themselves, or add WITH gaps = interpolate."
        )
        rows = rows.keeping(~is_coarser[rows.codes])
        kept, codes = np.unique(rows.codes, return_inverse=True)
        self.keys = [column.take(arrays.to_arrow(kept)) for column in self.keys]
        return replace(rows, codes=codes.astype(np.uint32))

    def _skipped(self, times: Array) -> Array | None:
        """Which times the clock skips, if any."""
        is_fine = isinstance(self.step, Fixed) and self.step.size < MICROSECONDS["day"]
        if not (is_fine and self.times.is_on_local_clock and len(times)):
            return None
        return flags if (flags := self.times.are_skipped(times)).any() else None

    def _spaced(self, rows: Rows) -> Series:
        is_zero = self._gaps == "zero"
        lasts = rows.starts[1:] - 1
        ends = np.sort(rows.times[np.append(rows.starts[:-1], lasts)])
        # Zeros follow a series to the end of all, unless its own last value is unknown.
        going_on = rows.codes[lasts[np.isfinite(rows.values[lasts])]]
        if unknown := self._count_unknown(rows.values):
            self.say(f"{self.name} is NULL or not finite at {counted(unknown, 'time')}.")
            is_known = ~np.isnan(rows.values)
            # A NULL among zeros is still unknown, and must stay.
            rows = rows.keeping(_between_known(rows.codes, is_known) if is_zero else is_known)
        times, opens = rows.times, rows.starts[:-1]
        known = Series(rows.values, times, rows.starts)
        self._keep_keys(rows.codes[opens])
        if self._gaps == "skip" or not len(known):
            return known

        ends, (leads, tails) = ends[[0, -1]], np.zeros((2, len(known)), np.int64)
        if is_zero:
            tails = self._whole_steps(times[rows.starts[1:] - 1], ends[1:])
            tails *= np.isin(rows.codes[opens], going_on)
            leads = -self._whole_steps(times[opens], ends[:1]) * self._by_group
        if not (leads.any() or tails.any()) and self._is_unbroken(rows):
            return known
        moves = self._moves(rows)
        moves[opens] += leads + np.append(0, tails[:-1])
        size = float(moves.sum(dtype=np.float64) + tails[-1])
        if size == len(times):
            return known
        self._check_gaps(size, len(times), ends)
        places = np.cumsum(moves) - 1
        starts = np.append(places[opens] - leads, int(size))
        series = self._spread(known, places, starts)
        gaps = int(size) - len(times)
        if (skipped := self._skipped(series.times)) is not None:
            series.values[skipped] = np.nan
            gaps -= int(skipped.sum())
        if gaps:
            self.say(
                f"At a step of {self.step.name}, {counted(gaps, 'missing value')} "
                f"{'is' if gaps == 1 else 'are'} {'taken as zero' if is_zero else self._unknowns}. "
                "The option gaps changes that."
            )
        return series

    def _spread(self, known: Series, places: Array, starts: Array) -> Series:
        """A gap's time is counted from its series' last row before it, or else from its first."""
        size = starts[-1]
        values = np.full(size, 0.0 if self._gaps == "zero" else np.nan)
        anchors = np.zeros(size, np.int64)
        anchors[places], anchors[starts[:-1]] = np.arange(len(places)), known.starts[:-1]
        anchors = np.maximum.accumulate(anchors)
        times = self.step.after(known.times[anchors], np.arange(size) - places[anchors])
        values[places], times[places] = known.values, known.times
        return Series(values, times, starts)

    def _is_unbroken(self, rows: Rows) -> bool:
        """True only if no series has a gap."""
        return not len(rows.leaps) and self._is_even

    @cached_property
    def _is_even(self) -> bool:
        """Whether each of the distinct times lies one step after the last."""
        earlier, later = self._distinct[:-1], self._distinct[1:]

        def holds(piece: slice) -> bool:
            return bool((self.step.between(earlier[piece], later[piece]) == 1).all())

        return all(parallel_map(holds, slices(len(later), _TIMES_PER_PIECE)))

    def _moves(self, rows: Rows) -> Array:
        """How many steps each row lies after the one before it. 1 for the first of a series."""
        times, leaps = self._distinct, rows.leaps
        moves = np.append(1, self.step.between(times[:-1], times[1:]))[rows.ranks]
        moves[leaps] = self.step.between(rows.times[leaps - 1], rows.times[leaps])
        moves[rows.starts[:-1]] = 1
        return moves

    def _whole_steps(self, times: Array, limit: Array) -> Array:
        """How many steps lead from each time towards the limit, without passing it."""
        steps = self.step.between(times, np.broadcast_to(limit, times.shape))
        beyond = np.sign(self.step.after(times, steps) - limit).astype(np.int64)
        return steps - beyond * (beyond == np.sign(steps))

    def _keep_keys(self, codes: Array) -> None:
        if self.keys and (lost := len(self.keys[0]) - len(codes)):
            self.say(f"Left out {lost:,} series with no value.")
            self.keys = [column.take(arrays.to_arrow(codes)) for column in self.keys]

    def _check_gaps(self, size: float, known: int, ends: Array) -> None:
        time, settings = self.times.time, self._request.settings
        if self._gaps == "zero":  # One series of totals may well be sparse, but not all together.
            is_sparse = self.step.between(ends[:1], ends[1:])[0] > 20 * len(self._distinct)
        else:
            is_sparse = size > 3 * known
        if is_sparse and "gaps" not in settings:
            message = f"At a step of {self.step.name} in {time.name}, most values are missing."
        elif size * BYTES_PER_VALUE > self._request.context.engine.settings.memory:
            message = f"At a step of {self.step.name}, the series do not fit in the memory limit."
        else:
            return
        unit = "month" if time.type == "DATE" or time.level else "day"
        coarser = f"{time.base.text} AT {unit}" if time.base.is_temporal else f"{time.text} // 10"
        hint = (
            f"Take a sum or an average over longer periods, as in SEQUENCE BY {coarser}. "
            "To take the values as evenly spaced, add WITH gaps = skip."
        )
        raise Error(message, time.span, hint)

    def parts(self) -> Iterable[int]:
        return range(max(len(self.partitions[0]), 1) if self.partitions else 1)

    def table(self, times: Array, columns: Mapping[str, Array]) -> pa.Table:
        """A result that is led by the time."""
        self.labels = named_apart([self.times.level or self.times.time.name], columns)
        [self._time_column] = self.labels
        self.are_real = None if (skipped := self._skipped(times)) is None else ~skipped
        return table_from(columns).add_column(0, self._time_column, self.times.spell(times))

    def saved(self) -> dict[str, Any]:
        view = view_of("SEQUENCE BY", [self.times.time], [self._value.text], self.labels)
        return {"view": view, "time_column": self._time_column}


def table_from(columns: Mapping[str, Array]) -> pa.Table:
    """NaN becomes NULL."""
    return arrays.table_of({name: arrays.floats(own) for name, own in columns.items()})


def _between_known(codes: Array, is_known: Array) -> Array:
    """Which rows have a known value of their series at or before them, and at or after."""
    numbers = codes.astype(np.int64)
    before = np.maximum.accumulate(np.where(is_known, numbers, -1))
    after = np.minimum.accumulate(np.where(is_known, numbers, 2**32)[::-1])[::-1]
    return (before == numbers) & (after == numbers)


def the_value(request: Request, *, by_group: bool) -> tree.Selection:
    clauses = request.clauses
    if clauses.attributes:
        hint = "Name the value after ANALYZE, and what tells series apart after "
        hint += "GROUP BY." if by_group else "PARTITION BY."
        raise Error("This statement takes no RELATED TO clause.", clauses.heads["attributes"], hint)
    if len(clauses.analyze) != 1:
        place = clauses.analyze[1].expression if clauses.analyze else request.statement.span
        hint = "Write ANALYZE and a column, or an aggregate such as sum(revenue)."
        raise Error("A series has one value.", place, hint)
    if clauses.group_by and not by_group:
        hint = "For a series of each, write PARTITION BY. An aggregate is taken for each time."
        raise Error("This statement takes no GROUP BY clause.", clauses.heads["group_by"], hint)
    if by_group and not clauses.group_by:
        hint = "Add GROUP BY and the column that tells the series apart."
        raise Error("This statement compares several series.", request.statement.span, hint)
    return clauses.analyze[0]


def the_time(statement: tree.Query, source: Source) -> Expression:
    times = times_of(statement.clauses, source)
    if len(times) != 1:
        hint = "Write SEQUENCE BY and a date, a time or a number."
        if times:
            hint = "Join the parts into one, as in SEQUENCE BY make_date(year, month, 1)."
        raise Error("A series has one time.", times[1].span if times else statement.span, hint)
    return times[0]
