"""Rules that hold in each period of a calendar, but for a few (Ramaswamy et al., 1998).

A rule that holds in nearly all of a calendar's periods is frequent in them taken together. So
each calendar is mined once as a whole, and only its rules are tried on the single periods.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.layout import Pairs
from dmql.kernels.matching import Demand, count_misses
from dmql.kernels.patterns import Allowance, ExcessError
from dmql.kernels.rules import ANTECEDENT, ITEMSET, as_small_ratio
from dmql.kernels.timeline import Timeline, arrange
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import choose_attributes, view_of_attributes
from dmql.planner.baskets import BasketData, Baskets, holding
from dmql.planner.classes import statement_of, without_class_columns
from dmql.planner.event_rows import saved_attributes
from dmql.planner.events import times_of
from dmql.planner.expression import Expression
from dmql.planner.options import Option, number, share, show_share
from dmql.planner.results import led_by
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request
from dmql.tasks.associations import standards
from dmql.tasks.associations.miner import RuleMiner, Rules
from dmql.tasks.paths.steps import owners
from dmql.tasks.patterns.descent import AUTOMATIC_ROWS, automatic_count
from dmql.tasks.patterns.limits import too_large
from dmql.tasks.patterns.search import Search
from dmql.tasks.temporal.periods import RULE_OPTIONS, Periods, refuse_aggregates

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
COLUMNS = (*standards.COLUMNS, "periods", "mismatches")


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
    def calendars(self, part: Baskets, periods: Array) -> tuple[pa.Table, Iterator[Calendar]]:
        """The columns that name the calendars, and those, from each basket's period."""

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
        periods = arrays.to_numpy(self.data.label_values)[labels]
        baskets = arrange(part.pairs, np.zeros(len(part.pairs.items), np.int64), [])
        count, notices = self.settings["count"], []

        def probe(count: int) -> Array | None:
            trial = self.allowance().copy(200 * AUTOMATIC_ROWS)
            try:
                table = self._list(part, baskets, periods, count, trial)
            except ExcessError:
                return None
            return np.full(len(table), count) if len(table) <= 3 * AUTOMATIC_ROWS else None

        if count is None and self.settings["support"] is None and len(part):
            count = automatic_count(probe, 1, int(np.bincount(labels).max()), is_nested=False)
            notices.append(f"No support was given, so count = {count:,} in each period was chosen.")
        try:
            table = self._list(part, baskets, periods, count or 1, self.allowance())
        except ExcessError as excess:
            raise too_large(excess, self.request, self.noun, self.ways_out) from None
        self._remaining.spend(len(table), 0)
        given = {"support": self.settings["support"], "mismatches": self.settings["mismatches"]}
        thresholds = {name: float(value) for name, value in given.items() if value is not None}
        bounds = [self.settings.describe("support")] if "support" in thresholds else []
        bounds += [f"count = {count}"] if count else []
        why_empty = (
            f"No rule keeps {', '.join(bounds)} and confidence = {show_share(self._standards.confidence)} "
            "in enough periods. Lower those, use longer periods, or allow more mismatches."
        )
        thresholds |= {"count": count or 1} | self.thresholds()
        return Outcome(table, thresholds, notices, why_empty if len(part) else _NO_BASKETS)

    def _list(
        self, part: Baskets, baskets: Timeline, periods: Array, count: int, allowance: Allowance
    ) -> pa.Table:
        """Every calendar's rules, but for those that a wider one has too."""
        names, calendars = self.calendars(part, periods)
        tables, inclusions = [], []
        for place, (members, wider) in enumerate(calendars):
            tables.append(self._rules(baskets.take(members), periods[members], count, allowance))
            inclusions += [(place, other) for other in wider if len(tables[-1])]
        places = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        none = self._rules(baskets.take(np.zeros(0, np.int64)), periods[:0], count, allowance)
        table = pa.concat_tables([none, *tables])
        order = self._order(table, places, np.array(inclusions, np.int64).reshape(-1, 2))
        leading = names.take(arrays.to_arrow(places[order]))
        return led_by(table.take(arrays.to_arrow(order)), leading.column_names, leading.columns)

    def _order(self, table: pa.Table, places: Array, inclusions: Array) -> Array:
        """What held in more periods is less of a fluke, and comes first."""
        engine = self.request.context.engine
        columns = {name: table[name] for name in ("antecedent", "consequent", "lift", "periods")}
        columns |= {"place": arrays.to_arrow(places), "n": arrays.to_arrow(np.arange(len(places)))}
        links = {
            "place": arrays.to_arrow(inclusions[:, 0]),
            "wider": arrays.to_arrow(inclusions[:, 1]),
        }
        with engine.scratch_space():
            rules = engine.expose(arrays.table_of(columns))
            implied = (
                f"SELECT antecedent, consequent, link.place FROM {rules} AS rule "
                f"JOIN {engine.expose(arrays.table_of(links))} AS link ON rule.place = wider"
            )
            order = engine.query(
                f"SELECT n FROM {rules} ANTI JOIN ({implied}) USING (antecedent, consequent, place)"
                " ORDER BY periods DESC, lift DESC, len(antecedent) + len(consequent) ASC, n ASC"
            )
        return arrays.to_numpy(order[0])

    def _rules(
        self, baskets: Timeline, periods: Array, count: int, allowance: Allowance
    ) -> pa.Table:
        """One calendar's, measured over all its baskets."""
        sizes = np.unique(periods, return_counts=True)[1]
        support, allowed = self.settings["support"] or Fraction(0), self.settings["mismatches"]
        shares = (-(-sizes.astype(object) * support.numerator // support.denominator)).astype(
            np.int64
        )
        needed = np.maximum(shares, min(count, 2**31))
        allowed = allowed if isinstance(allowed, int) else math.floor(allowed * len(sizes))
        allowed = max(min(allowed, len(sizes) - 1), 0)
        floor = max(int(np.sort(needed)[: len(sizes) - allowed].sum()), 1)
        # At worst, every basket of the periods that a rule fails in speaks against it.
        against = int(np.sort(sizes)[len(sizes) - allowed :].sum())
        least = floor * self._standards.confidence / (floor + against * self._standards.confidence)

        holders = owners(baskets.firsts[baskets.starts]).astype(np.uint32)
        whole = Baskets(Pairs(holders, baskets.items, baskets.size), None, None)
        search = Search(whole.pairs, self.data.vocabulary.items, self.constraints, None)
        found, rules = self._find(
            search, floor, lambda _: allowance.copy(), least, self._standards.bounds
        )
        misses = np.zeros(len(rules), np.int64)
        if len(rules):
            ends = np.cumsum(-(-sizes // 64))
            gaps = np.repeat(np.append(0, 64 * ends - np.cumsum(sizes))[:-1], sizes)
            padded = Pairs(
                (holders + gaps[holders]).astype(np.uint32), baskets.items, 64 * ends[-1]
            )
            ratio = as_small_ratio(self._standards.confidence, int(sizes.max()))
            misses = count_misses(
                found.patterns,
                np.ascontiguousarray(rules[:, [ANTECEDENT, ITEMSET]]),
                found.recode(padded, len(self.data.vocabulary)),
                len(found.items),
                Demand(ends - 1, needed, ratio, allowed),
            )
        rules, misses = rules[misses <= allowed], misses[misses <= allowed]
        allowance.spend(len(rules), len(rules) * found.patterns.longest())
        table, order = self.tabulate(Rules(found, rules), whole)
        table = table.append_column("periods", arrays.to_arrow(len(sizes) - misses[order]))
        return table.append_column("mismatches", arrays.to_arrow(misses[order]))

    def kept_rows(self, rows: Rules) -> int:
        return len(rows.counts)

    def explain(self) -> None:
        engine = self.request.context.engine
        engine.note("Mine the rules of each calendar's baskets.")
        engine.note("Keep those that hold in enough of its periods.")


_NO_BASKETS = "There are no baskets to mine."


def recurring_rows(
    in_calendar: Callable[[Source, Periods, tree.Mine, pa.Table], str],
) -> Callable[[Source, dict[str, Any], pa.Table], str]:
    """DRILL THROUGH: the calendar's baskets that hold the rule, given a test for the calendar."""

    def condition(source: Source, details: dict[str, Any], row: pa.Table) -> str:
        statement = statement_of(details)
        [time] = times_of(statement.clauses, source)
        periods = Periods(time, source)
        if source.keys:  # A group is a basket in each of its periods.
            source.keys.append(source.bind(periods.sql, time.span))
        items = (
            f"(SELECT list_concat(antecedent, consequent) FROM {source.context.engine.expose(row)})"
        )
        holds = holding(source, saved_attributes(source, details), items)
        test = in_calendar(source, periods, statement, row)
        return f"{periods.sql} IS NOT NULL AND ({test}) AND ({holds})"

    return condition
