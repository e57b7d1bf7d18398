"""Rules that hold in each period of a calendar, but for a few (Ramaswamy et al., 1998).

A rule that holds in nearly all of a calendar's periods is frequent in them taken together. So
each calendar is mined once as a whole, and only its rules are tried on the single periods.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.errors import Error
from dmql.kernels.itemsets.rules import ANTECEDENT, CONSEQUENT, ITEMSET
from dmql.kernels.patterns import Allowance, ExcessError
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import choose_attributes, view_of_attributes
from dmql.planner.baskets import BasketData, Baskets
from dmql.planner.classes import without_class_columns
from dmql.planner.elements import owners
from dmql.planner.expression import Expression
from dmql.planner.options import Option, number, share, show_share
from dmql.planner.task import Outcome, Request
from dmql.planner.vocabulary import Speller
from dmql.tasks.associations import standards
from dmql.tasks.associations.miner import RuleMiner
from dmql.tasks.shared.patterns.descent import AUTOMATIC_ROWS, automatic_count
from dmql.tasks.shared.patterns.limits import too_large
from dmql.tasks.shared.patterns.search import Found
from dmql.tasks.shared.temporal import ranking
from dmql.tasks.shared.temporal.periods import RULE_OPTIONS, Periods, refuse_aggregates
from dmql.tasks.shared.temporal.side_by_side import SideBySide
from dmql.tasks.shared.temporal.tallies import Bar, CalendarBaskets, Lasting, Schedule
from dmql.wording import left_to_chance

MOST_PERIODS = 10_000_000

_CELLS_A_BATCH, _FEW_PATTERNS = 1 << 17, 100_000


def _mismatches(name: str, value: tree.Values) -> int | Fraction:
    parsed = number(name, value)
    is_whole = parsed.denominator == 1 and parsed >= 0 and "%" not in value.span.text
    return int(parsed) if is_whole else share(name, value)


_IN_EACH = {
    "support": "The share of each period's baskets that must hold a rule.",
    "count": "How many of each period's baskets must hold a rule.",
    "confidence": "P(B given A) in each period.",
}
OPTIONS = (
    Option("mismatches", _mismatches, "How many periods, or what share, a rule may fail in.", 0),
    *(
        replace(option, summary=_IN_EACH.get(option.name, option.summary))
        for option in RULE_OPTIONS
    ),
)
COLUMNS = (*standards.COLUMNS, *ranking.COLUMNS)


class Calendar(NamedTuple):
    baskets: Array
    """In the order of their periods."""
    wider: list[int]
    """The calendars that include it, by place. A rule of theirs is not listed again."""


class RecurringMiner(RuleMiner):
    ways_out = "raise the confidence, allow fewer mismatches"

    def __init__(self, request: Request) -> None:
        refuse_aggregates(request)
        self.periods = Periods.of(request)
        request.source.leave_out_nulls(self.periods.sql, self.periods.time.name)
        super().__init__(request)

    @abstractmethod
    def calendars(self, schedule: Schedule) -> Iterator[Calendar]: ...

    @abstractmethod
    def calendar_names(self, schedule: Schedule) -> pa.Table:
        """A row for each calendar, which leads its rules."""

    def inputs(self) -> dict[str, str]:
        return {}

    def read(self, listed: list[Expression], measures: list[str]) -> BasketData:
        source = self.request.source
        listed = without_class_columns(listed, self.request.statement, source)
        attributes = choose_attributes(listed, source, self.settings)
        data = BasketData(source, attributes, self.inputs(), self.periods.sql)
        data.view = view_of_attributes(listed, attributes, measures, list(self.labels))
        if len(data.label_values) > MOST_PERIODS:
            hint = "Use longer periods."
            raise Error(f"There are over {MOST_PERIODS:,} periods.", self.periods.time.span, hint)
        return data

    def mine(self, part: Baskets) -> Outcome:
        labels = self.data.labels if part.numbers is None else self.data.labels[part.numbers]
        schedule = Schedule(part, arrays.to_numpy(self.data.label_values)[labels])
        support, count = self.settings["support"], self.settings["count"]
        bar, notices = Bar(support or Fraction(0), count or 1, self._standards.confidence), []
        bounds = [self.settings.describe(n) for n in ("support", "count") if n in self.settings]
        if not bounds and len(part):
            bar = self._choose_support(schedule, bar, int(schedule.sizes.max()))
            bounds = [f"support = {show_share(bar.support)}"]
            notices.append(f"No support was given, so {bounds[0]} in each period was chosen.")
        try:
            table, lucky = self._list(schedule, bar)
        except ExcessError as excess:
            raise too_large(excess, self.request, self.noun, self.ways_out) from None
        self._remaining.patterns -= len(table)
        self._remaining.memory -= table.get_total_buffer_size()
        thresholds = {
            "support": float(bar.support),
            "count": bar.least_count,
            "mismatches": float(self.settings["mismatches"]),
        }
        why_empty = (
            f"No rule keeps {', '.join(bounds)} and confidence = {show_share(bar.confidence)} "
            "in enough periods. Lower those, use longer periods, or allow more mismatches."
            if len(part)
            else "There are no baskets to mine."
        )
        if lucky:
            notices.append(left_to_chance(lucky, "rule"))
        return Outcome(table, thresholds | self.thresholds(), notices, None if lucky else why_empty)

    def _choose_support(self, schedule: Schedule, bar: Bar, largest: int) -> Bar:
        """A count would find the busy periods, whatever their baskets hold."""

        def as_bar(count: int) -> Bar:
            return bar._replace(support=Fraction(f"{count / largest:.2g}"))

        @cache
        def size_at(bar: Bar) -> int | None:
            room = self.allowance().copy(3 * AUTOMATIC_ROWS)
            trial = self.allowance().copy(200 * AUTOMATIC_ROWS)
            try:
                return sum(len(lot.rules) for lot in self._lasting(schedule, bar, trial, room))
            except ExcessError:
                return None

        def probe(count: int) -> Array | None:
            size = size_at(as_bar(count))
            return None if size is None else np.full(size, count)

        return as_bar(automatic_count(probe, 1, largest, is_nested=False))

    def _lasting(
        self, schedule: Schedule, bar: Bar, search_room: Allowance, room: Allowance
    ) -> Iterator[Lasting]:
        """Each calendar's rules that no wider one has."""
        listed: list[pa.Array] = []
        for batch in _batches(self.calendars(schedule), schedule, len(self.data.vocabulary)):
            for own, lot in self._searched(schedule, batch, bar, search_room, len(listed)):
                allowed = self._allowed(np.diff(lot.baskets.starts))
                lot = _unlisted(lot, own, listed)
                misses = lot.baskets.misses(lot.sides(), lot.calendars, bar, allowed)
                lot = lot._replace(misses=misses).only(misses <= allowed[lot.calendars])
                lot = _unlisted(lot, own, listed + lot.identities() if own[1:] else [])
                room.spend(len(lot.rules), len(lot.sides().items))
                listed += lot.identities()
                yield lot

    def _searched(
        self, schedule: Schedule, batch: list[Calendar], bar: Bar, room: Allowance, place: int
    ) -> Iterator[tuple[list[Calendar], Lasting]]:
        """Calendars with many candidates are taken one by one, each with all the room."""
        baskets = schedule.take([calendar.baskets for calendar in batch])
        try:
            found = self._candidates(baskets, bar, room.copy(_FEW_PATTERNS) if batch[1:] else room)
        except ExcessError:
            if not batch[1:]:
                raise
            for own_place, calendar in enumerate(batch, place):
                yield from self._searched(schedule, [calendar], bar, room, own_place)
        else:
            yield batch, Lasting(baskets, place, *found, np.zeros_like(found[-1]))

    def _allowed(self, periods: Array) -> Array:
        """By calendar. A rule must hold in one period at least."""
        given = self.settings["mismatches"]
        most = (
            min(given, MOST_PERIODS) if isinstance(given, int) else periods.astype(object) * given
        )
        return np.minimum(most, periods - 1).clip(0).astype(np.int64)

    def _candidates(
        self, baskets: CalendarBaskets, bar: Bar, room: Allowance
    ) -> tuple[Found, Array, Array]:
        """By the least count and confidence that a lasting rule has over a calendar's baskets."""
        periods, calendars = np.diff(baskets.starts), owners(baskets.starts)
        sizes = baskets.sizes[np.lexsort((baskets.sizes, calendars))]
        cuts = baskets.starts[1:] - self._allowed(periods)
        counts = _sums(bar.counts(sizes), baskets.starts[:-1], cuts).clip(1)
        # At worst, every basket of the periods that a rule fails in speaks against it.
        against = _sums(sizes, cuts, baskets.starts[1:])
        odds = max(map(Fraction, against.tolist(), counts.tolist()))
        confidence = bar.confidence / (1 + odds * bar.confidence)
        search = SideBySide(baskets, self.data.vocabulary.items, self.constraints, counts)
        found, rules = self._find(
            search, int(counts.min()), lambda _: room.copy(), confidence, self._standards.bounds
        )
        calendars = search.calendars_of(found, rules[:, ITEMSET])
        order = np.argsort(calendars, kind="stable")
        return found, rules[order], calendars[order]

    def _list(self, schedule: Schedule, bar: Bar) -> tuple[pa.Table, int]:
        """And how many rules were left out as coincidences."""
        tests_chance = self._standards.is_exploring and not self.request.clauses.classes
        ranked = ranking.Ranking(schedule, bar, tests_chance=tests_chance)
        for lot in self._lasting(schedule, bar, self.allowance(), self.allowance()):
            speller, columns = Speller(lot.found.items), {}
            for name, column in zip(standards.SIDES, (ANTECEDENT, CONSEQUENT), strict=True):
                side = lot.found.patterns.take(lot.rules[:, column].copy())
                columns[name] = speller.chunked(side.offsets, side.items)
            columns |= self._standards.columns(lot.rules, lot.baskets.totals()[lot.calendars])
            ranked.add(lot, arrays.table_of(columns))
        return ranked.table(self.calendar_names(schedule)), ranked.lucky

    def explain(self) -> None:
        engine = self.request.context.engine
        engine.note("Mine the rules of each calendar's baskets.")
        engine.note("Keep those that hold in enough of its periods.")


def _batches(
    calendars: Iterator[Calendar], schedule: Schedule, item_count: int
) -> Iterator[list[Calendar]]:
    """Small calendars go together. There is at least one batch, for the result's columns."""
    basket_size = len(schedule.part.pairs.items) / max(len(schedule.part), 1)
    batch, cells = list[Calendar](), 0.0
    for calendar in calendars:
        own = len(calendar.baskets) * basket_size + item_count
        if batch and cells + own > _CELLS_A_BATCH:
            yield batch
            batch, cells = [], 0
        batch.append(calendar)
        cells += own
    yield batch or [Calendar(schedule.baskets[:0], [])]


def _sums(values: Array, starts: Array, ends: Array) -> Array:
    totals = np.append(0, np.cumsum(values))
    return np.asarray(totals[ends] - totals[starts])


def _unlisted(lot: Lasting, calendars: list[Calendar], listed: list[pa.Array]) -> Lasting:
    """Without the rules of wider calendars, as far as those are listed yet."""
    if not listed:
        return lot
    is_known = []
    for own, calendar in zip(lot.identities(), calendars, strict=True):
        known = [listed[n] for n in calendar.wider if n < len(listed) and len(listed[n])]
        if len(own) and known:
            is_known.append(arrays.to_flags(pc.is_in(own, pa.concat_arrays(known))))
        else:
            is_known.append(np.zeros(len(own), np.bool_))
    return lot.only(~np.concatenate(is_known))
