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
from dmql.kernels.patterns import Allowance, ExcessError
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import choose_attributes, view_of_attributes
from dmql.planner.baskets import BasketData, Baskets
from dmql.planner.classes import without_class_columns
from dmql.planner.expression import Expression
from dmql.planner.options import Option, number, share, show_share
from dmql.planner.task import Outcome, Request
from dmql.tasks.associations import standards
from dmql.tasks.associations.miner import RuleMiner, Rules
from dmql.tasks.patterns.descent import AUTOMATIC_ROWS, automatic_count
from dmql.tasks.patterns.limits import too_large
from dmql.tasks.patterns.search import Search
from dmql.tasks.temporal import ranking
from dmql.tasks.temporal.periods import RULE_OPTIONS, Periods, refuse_aggregates
from dmql.tasks.temporal.tallies import Bar, PeriodBaskets, Schedule, identities, sides_of

MOST_PERIODS = 10_000_000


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
    def calendars(self, schedule: Schedule) -> tuple[pa.Table, Iterator[Calendar]]:
        """The columns that name the calendars, and then those."""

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
            bar = self._choose_support(schedule, bar, int(np.bincount(labels).max()))
            bounds = [f"support = {show_share(bar.support)}"]
            notices.append(f"No support was given, so {bounds[0]} in each period was chosen.")
        try:
            table = self._list(schedule, bar)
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
        return Outcome(table, thresholds | self.thresholds(), notices, why_empty)

    def _choose_support(self, schedule: Schedule, bar: Bar, largest: int) -> Bar:
        """A count would find the busy periods, whatever their baskets hold."""

        def as_bar(count: int) -> Bar:
            return bar._replace(support=Fraction(f"{count / largest:.2g}"))

        @cache
        def size_at(bar: Bar) -> int | None:
            room = self.allowance().copy(3 * AUTOMATIC_ROWS)
            trial = self.allowance().copy(200 * AUTOMATIC_ROWS)
            try:
                return sum(len(misses) for *_, misses in self._lasting(schedule, bar, trial, room))
            except ExcessError:
                return None

        def probe(count: int) -> Array | None:
            size = size_at(as_bar(count))
            return None if size is None else np.full(size, count)

        return as_bar(automatic_count(probe, 1, largest, is_nested=False))

    def _lasting(
        self, schedule: Schedule, bar: Bar, search_room: Allowance, room: Allowance
    ) -> Iterator[tuple[PeriodBaskets, Rules, Array]]:
        """Each calendar's baskets, its rules that no wider one has, and their mismatches."""
        listed: list[pa.Array] = []
        for members, wider in self.calendars(schedule)[1]:
            baskets = schedule.take(members)
            allowed = self._allowed(len(baskets.sizes))
            found, rules = self._candidates(baskets, bar, allowed, search_room)
            if len(rules) and wider:
                known = pa.concat_arrays([listed[place] for place in wider])
                is_known = pc.is_in(identities(sides_of(found, rules)), known)
                rules = rules[~arrays.to_flags(is_known)]
            misses = baskets.misses(sides_of(found, rules), bar, allowed)
            rules, misses = rules[misses <= allowed], misses[misses <= allowed]
            sides = sides_of(found, rules)
            room.spend(len(rules), len(sides.items))
            listed.append(identities(sides))
            yield baskets, Rules(found, rules), misses

    def _allowed(self, periods: int) -> int:
        """A rule must hold in one period at least."""
        given = self.settings["mismatches"]
        return max(min(given if isinstance(given, int) else int(given * periods), periods - 1), 0)

    def _candidates(self, baskets: PeriodBaskets, bar: Bar, allowed: int, room: Allowance) -> Rules:
        """By the least count and confidence that a lasting rule has over all the baskets."""
        sizes, held = np.sort(baskets.sizes), len(baskets.sizes) - allowed
        count = max(int(bar.counts(sizes[:held]).sum()), 1)
        # At worst, every basket of the periods that a rule fails in speaks against it.
        confidence = count * bar.confidence / (count + int(sizes[held:].sum()) * bar.confidence)
        search = Search(baskets.pairs, self.data.vocabulary.items, self.constraints, None)
        return self._find(search, count, lambda _: room.copy(), confidence, self._standards.bounds)

    def _list(self, schedule: Schedule, bar: Bar) -> pa.Table:
        def tabulate(rules: Rules, baskets: PeriodBaskets) -> tuple[pa.Table, Array]:
            return self.tabulate(rules, Baskets(baskets.pairs, None, None))

        none = schedule.take(np.zeros(0, np.int64))
        no_rules, _ = tabulate(self._candidates(none, bar, 0, self.allowance()), none)
        ranked = ranking.Ranking(schedule, bar, no_rules)
        lots = self._lasting(schedule, bar, self.allowance(), self.allowance())
        for place, (baskets, own, misses) in enumerate(lots):
            if len(misses):
                table, order = tabulate(own, baskets)
                sides = sides_of(own.found, own.rules[order])
                ranked.add(place, baskets, table, sides, misses[order])
        return ranked.table(self.calendars(schedule)[0])

    def kept_rows(self, rows: Rules) -> int:
        return len(rows.counts)

    def explain(self) -> None:
        engine = self.request.context.engine
        engine.note("Mine the rules of each calendar's baskets.")
        engine.note("Keep those that hold in enough of its periods.")
