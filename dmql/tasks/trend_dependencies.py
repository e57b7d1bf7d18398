"""MINE TREND DEPENDENCIES: rules about how values change from one time to the next (Wijsen, 2001).

A basket is a pair of an earlier and a later row, and its items say how each attribute moved.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error, Span, unknown
from dmql.kernels.itemsets.rules import ANTECEDENT, ITEMSET
from dmql.language import tree
from dmql.planner.arrays import Array
from dmql.planner.attributes import listed_attributes, without_keys
from dmql.planner.baskets import MOST_PAIRS
from dmql.planner.bins import BINS
from dmql.planner.classes import statement_of, without_class_columns
from dmql.planner.clock import Clock
from dmql.planner.elements import owners
from dmql.planner.event_rows import grouping_of, is_among
from dmql.planner.events import times_of
from dmql.planner.options import Option, Settings
from dmql.planner.source import Source
from dmql.planner.task import Request, Task, view_of
from dmql.sql import literal, quote_name
from dmql.tasks.associations.miner import RuleMiner
from dmql.tasks.associations.standards import COLUMNS
from dmql.tasks.shared.patterns.search import Constraints, Found
from dmql.tasks.shared.temporal.periods import RULE_OPTIONS, refuse_aggregates

# With the earlier value on the left.
_OPERATORS = {
    "up": "<",
    "same": "=",
    "down": ">",
    "not down": "<=",
    "not up": ">=",
    "changed": "!=",
}
_MOVES = {
    "up": ("up", "not down", "changed"),
    "same": ("same", "not down", "not up"),
    "down": ("down", "not up", "changed"),
}
_UNORDERED = ("same", "changed")
_BYTES_PER_TREND = 64


def _trends(name: str, value: tree.Values) -> list[str]:
    by_operator = {operator: trend for trend, operator in _OPERATORS.items()}
    trends = []
    for element in value.elements:
        text = element.text.lower() if isinstance(element, tree.Scalar) else element.span.text
        if text not in _OPERATORS | by_operator:
            raise unknown("trend", text, _OPERATORS, element.span)
        trends.append(by_operator.get(text, text))
    return trends


class _RowPairs:
    """The SQL that pairs each row with those of its group's next time."""

    def __init__(self, statement: tree.Query, source: Source) -> None:
        times = times_of(statement.clauses, source)
        if len(times) != 1:
            hint = "Write SEQUENCE BY and the column that tells the snapshots apart."
            raise Error("Trends need one time.", times[1].span if times else statement.span, hint)
        self._source, self.time = source, times[0]
        listed = listed_attributes(statement.clauses.attributes, source)
        self.listed = without_class_columns(listed, statement, source)
        self.ticks = Clock(self.time, source).sql
        self.terms = [*grouping_of(source), self.ticks, *(e.sql for e in self.listed)]
        self._groups = [f"term_{n}" for n in range(len(grouping_of(source)))]
        quantities = without_keys([e for e in self.listed if e.is_numeric], source)
        self.is_ordered = [
            e in quantities
            or e.is_temporal
            or e.type.startswith(("ENUM", "BOOL", "TIME", "INTERV"))
            for e in self.listed
        ]

    def _states(self) -> str:
        known = [f"{sql} IS NOT NULL" for sql in (self.ticks, *(k.sql for k in self._source.keys))]
        rows = self._source.select((f"{t} AS term_{n}" for n, t in enumerate(self.terms)), *known)
        within = f"PARTITION BY {', '.join(self._groups)} " if self._groups else ""
        order = f"ORDER BY term_{len(self._groups)} ASC"
        return f"SELECT *, dense_rank() OVER ({within}{order}) AS state FROM (\n{rows}\n)"

    def _paired(self, states: str, columns: str) -> str:
        same = [f"earlier.{term} IS NOT DISTINCT FROM later.{term}" for term in self._groups]
        return (
            f"FROM (WITH _dmql_states AS MATERIALIZED ({states})\n"
            f"SELECT {columns}\nFROM _dmql_states AS earlier JOIN _dmql_states AS later\n"
            f"ON {' AND '.join([*same, 'earlier.state + 1 = later.state'])})"
        )

    def select(self, columns: list[str]) -> str:
        return self._paired(self._states(), ", ".join(columns))

    def count(self) -> int:
        """Without making them."""
        sizes = f"SELECT {', '.join([*self._groups, 'state'])}, count(*) AS size"
        query = self._paired(
            f"{sizes} FROM ({self._states()}) GROUP BY ALL",
            "sum(earlier.size * later.size)::DOUBLE",
        )
        return int(sum(filter(None, self._source.context.read(query)[0].to_pylist())))

    def test(self, attribute: int, trend: str) -> str:
        term = f"term_{len(self._groups) + 1 + attribute}"
        return f"earlier.{term} {_OPERATORS[trend]} later.{term}"


class TrendDependencyMiner(RuleMiner):
    def __init__(self, request: Request) -> None:
        refuse_aggregates(request)
        source, clauses = request.source, request.clauses
        pairs = _RowPairs(request.statement, source)
        self._has_key = bool(source.keys)
        if len(pairs.listed) + self._has_key < 2:
            hint = "Name more after RELATED TO, or add GROUP BY and the key of the rows."
            raise Error("A dependency needs two attributes.", pairs.listed[0].span, hint)
        source.leave_out_nulls(pairs.ticks, pairs.time.name)
        for key in source.keys:
            source.leave_out_nulls(key.sql, key.name)
        derived = _source_of_pairs(pairs, request)
        statement = replace(request.statement, clauses=replace(clauses, attributes=()))
        settings = Settings([*TASK.options, BINS], clauses.options, TASK.main_threshold)
        super().__init__(Request(statement, derived, settings, request.modifiers))
        self.data.unit = "pairs"
        measures = [selection.text for selection in clauses.analyze]
        self.data.view = view_of("RELATED TO", pairs.listed, measures, list(self.labels))

    def constrain(self) -> Constraints:
        """As with an item and its ancestor, no rule holds `up` and `not down`, which it implies."""
        vocabulary, implied = self.data.vocabulary, []
        for start, values in zip(vocabulary.starts, vocabulary.values, strict=False):
            codes = {trend: code for code, trend in enumerate(values.to_pylist(), start)}
            implied += [
                (codes[move], codes[trend])
                for move, trends in _MOVES.items()
                for trend in trends[1:]
                if move in codes and trend in codes
            ]
        return replace(super().constrain(), ancestry=np.array(implied, np.int64).reshape(-1, 2))

    def select(self, rules: Array, found: Found) -> Array:
        """A rule says one thing of each attribute. The key stands only for no condition."""
        if not len(rules):
            return rules
        attributes = np.searchsorted(self.data.vocabulary.starts, found.codes, side="right") - 1
        whole = found.patterns.take(rules[:, ITEMSET].copy())
        rows, own = owners(whole.offsets), attributes[whole.items]
        keys = np.sort(rows << 32 | own)
        is_kept = np.ones(len(rules), np.bool_)
        is_kept[keys[1:][np.diff(keys) == 0] >> 32] = False
        if self._has_key:
            keyed = rows[own == 0]
            left = found.patterns.take(rules[keyed, ANTECEDENT])
            is_kept[keyed] &= np.diff(left.offsets) == 1
            is_kept[keyed] &= attributes[left.items[left.offsets[:-1]]] == 0
        return rules[is_kept]


def _source_of_pairs(pairs: _RowPairs, request: Request) -> Source:
    """Has the partition columns, and then a list of trends for the key and each attribute."""
    source, context = request.source, request.context
    trends = [_chosen_trends(request.settings, is_ordered) for is_ordered in pairs.is_ordered]
    size, room = pairs.count(), context.engine.settings.memory / _BYTES_PER_TREND
    if size * (1 + sum(map(len, trends))) > min(MOST_PAIRS, room):
        hint = "Add GROUP BY and a key, to compare each row only with its own successor."
        raise Error(
            f"There are {size:,} pairs of rows, too many for the memory limit.", source.span, hint
        )
    partitions = [f"_dmql_part_{n}" for n in range(len(source.partitions))]
    columns = [f"earlier.term_{n} AS {name}" for n, name in enumerate(partitions)]
    lists = [f"'same' AS {quote_name(', '.join(k.name for k in source.keys))}"] * bool(source.keys)
    for index, attribute in enumerate(pairs.listed):
        cases = (f"WHEN {pairs.test(index, move)} THEN {n}" for n, move in enumerate(_MOVES, 1))
        columns.append(f"CASE {' '.join(cases)} END::TINYINT AS move_{index}")
        held = [[trend for trend in own if trend in trends[index]] for own in _MOVES.values()]
        lists.append(
            f"({literal(held)}::VARCHAR[][])[move_{index}] AS {quote_name(attribute.name)}"
        )
    table = context.engine.expose(context.read(pairs.select(columns)))
    place = Span.of(f"(SELECT {', '.join(partitions + lists)} FROM {table})")
    clauses = tree.Clauses(
        source=place, partition_by=tuple(tree.Selection(Span.of(name)) for name in partitions)
    )
    return Source(place, clauses, replace(context, is_defining=True))


def _chosen_trends(settings: Settings, is_ordered: bool) -> set[str]:
    """Any trend that an option names is mined too."""
    chosen = set(settings["trends"] or (_MOVES if is_ordered else _UNORDERED))
    for option in filter(None, (settings[n] for n in ("antecedent", "consequent", "containing"))):
        items = (e.value if isinstance(e, tree.Labelled) else e for e in option.elements)
        chosen |= {item.text.rpartition("=")[2] for item in items}
    return chosen.intersection(_OPERATORS if is_ordered else _UNORDERED)


def _pairs_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """Both rows of each pair that has all of a rule's trends."""
    pairs = _RowPairs(statement_of(details), source)
    items = {item for side in COLUMNS[:2] for item in row[side][0].as_py()}
    tests = [
        pairs.test(index, trend)
        for index, attribute in enumerate(pairs.listed)
        for trend in _OPERATORS
        if f"{attribute.name}={trend}" in items
    ]
    both = [f"unnest([earlier.term_{n}, later.term_{n}])" for n in range(len(pairs.terms))]
    query = pairs.select([*both, f"{' AND '.join(tests)} AS holds"])
    rows = source.context.read(f"SELECT DISTINCT * EXCLUDE (holds) {query} WHERE holds")
    return is_among(source, pairs.terms, rows.columns)


TASK = Task(
    names=("TREND DEPENDENCIES", "TREND DEPENDENCY", "TREND RULES"),
    modifiers=("NONREDUNDANT",),
    summary="Rules such as rank=up => salary=up. A basket is a pair of rows at successive times.",
    example="MINE TREND DEPENDENCIES GROUP BY store_id SEQUENCE BY month\n"
    "FROM (SELECT store_id, month, count(*) AS items, sum(profit) AS profit\n"
    "      FROM sales JOIN calendar USING (time_id) GROUP BY ALL);",
    columns=COLUMNS,
    options=(
        Option(
            "trends", _trends, f"The trends to mine, of {', '.join(f'`{t}`' for t in _OPERATORS)}."
        ),
        *(option for option in RULE_OPTIONS if option is not BINS),
    ),
    main_threshold="support",
    clauses=frozenset({"analyze", "sequence_by"}),
    miner=TrendDependencyMiner,
    rows_behind=_pairs_behind,
)
