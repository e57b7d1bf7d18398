"""Has a warehouse add rows up as far as it can, and DuckDB finish the grouping.

The warehouse groups by whatever the rest of the query still reads. So that rest can be anything
that treats equal rows alike: joins to local tables, other conditions and keys, grouping sets.
"""

import re
from contextlib import suppress
from typing import NamedTuple

from dmql.engines.warehouses.dialects.dialect import Kind
from dmql.engines.warehouses.pushdown.relations import Relation, Relations
from dmql.engines.warehouses.pushdown.syntax import (
    Node,
    after_from,
    arguments,
    become,
    children,
    function_of,
    has,
    is_plain_call,
    literal_of,
    names_of,
    only_argument,
    own_nodes,
    reference,
)
from dmql.engines.warehouses.pushdown.terms import Term, UntranslatableError, require

_BLIND_TO_REPEATS = ("min", "max", "bool_and", "bool_or", "any_value", "approx_count_distinct")
_MOST_PLACES = 10
"""The sum of so many digits stays within 64 bits for 900 million rows."""
_BY_DAY = ("year", "quarter", "month", "week", "day", "isoyear", "dayofweek", "isfinite")
# The spread within the parts, and that of their means about the mean of all.
_SQUARES = (
    "list_transform([{{parts: list({{n: {n}, mean: {mean}}}){test}, "
    "mean: sum({n} * {mean}){test} / sum({n}){test}}}], lambda whole: list_sum(list_transform("
    "whole.parts, lambda part: part.n * (part.mean - whole.mean) ** 2)))[1] "
    "+ sum({n} * {variance}){test}"
)
_SPREADS = {
    **dict.fromkeys(("var_samp", "variance"), "({0}) / nullif({1} - 1, 0)"),
    **dict.fromkeys(("stddev_samp", "stddev"), "sqrt(({0}) / nullif({1} - 1, 0))"),
    "var_pop": "({0}) / {1}",
    "stddev_pop": "sqrt(({0}) / {1})",
}


class Extra(NamedTuple):
    """A column that the warehouse computes."""

    name: str
    type: str
    term: Term


class Partials:
    def __init__(self, relations: Relations, relation: Relation, table: Node, prefix: str) -> None:
        """`table` is the relation as the query names it."""
        self._relations, self._relation, self._table = relations, relation, table
        self._syntax, self._translator = relations.syntax, relations.translator(relation)
        self._prefix = prefix
        self.keys: dict[Term, Extra] = {}
        self.aggregates: dict[Term, Extra] = {}
        self.size = self._part("count_star", None, None, "BIGINT")
        """The column that counts a group's rows."""
        self._is_one_row = False
        self._changes: list[tuple[Node, Node]] = []

    def rewrite(self, select: Node) -> bool:
        """Makes the query merge the partial aggregates, or else leaves it alone."""
        keys = self._relations.keys_of(select, self._relation.find)
        if not self._relations.is_grouped(select):
            keys = select["select_list"]
        try:
            require(not has(after_from(select), "SUBQUERY", "STAR", "POSITIONAL_REFERENCE"))
            self._is_one_row = not keys and self._gives_totals(select)
            for key in keys:
                self._choose_keys(key)
            for node in children([after_from(select), select["group_expressions"]]):
                self._rewrite(node)
        except UntranslatableError:
            return False
        for item in select["select_list"]:
            if not item["alias"] and not names_of(item):
                item["alias"] = self._syntax.expression_text(item)
        for node, new in self._changes:
            become(node, new)
        return True

    def _gives_totals(self, select: Node) -> bool:
        """Whether the warehouse has all the rows and can do all the aggregates."""
        calls = filter(self._relations.is_aggregate, own_nodes(after_from(select)))
        with suppress(UntranslatableError):
            for call in calls:
                self._relations.aggregate(call, self._translator)
            return select["from_table"] == self._table and not select["where_clause"]
        return False

    def _type_of(self, expression: Node) -> str:
        return self._relations.describe(self._syntax.select([expression], self._table))[0].type

    def _extra(self, found: dict[Term, Extra], term: Term, sql_type: str) -> str:
        name = f"{self._prefix}_{len(self.keys) + len(self.aggregates)}"
        return found.setdefault(term, Extra(name, sql_type, term)).name

    def _part(self, name: str, argument: Node | None, test: Node | None, sql_type: str) -> str:
        return self._extra(
            self.aggregates, self._translator.aggregate(name, argument, test), sql_type
        )

    def _computed(self, node: Node) -> Term | None:
        """Its term, if it is more than a column and the warehouse can work it out."""
        is_candidate = "class" in node and not names_of(node) and not has(node, "WINDOW", "LAMBDA")
        reads = is_candidate and any(self._relation.find(names_of(own)) for own in own_nodes(node))
        return self._translator.attempt(node) if reads else None

    def _day_within(self, node: Node) -> tuple[Node, Term] | None:
        """The timestamp of which a call reads only the date."""
        name, given = function_of(node), arguments(node) if function_of(node) else []
        unit = literal_of(given[0], "STRING") if name == "date_trunc" else name
        time = self._translator.attempt(given[-1]) if given and unit in _BY_DAY else None
        if time and time.kind is Kind.TIMESTAMP:
            return given[-1], Term(self._translator.apply("date", time.sql), Kind.DATE)
        return None

    def _choose_keys(self, node: Node) -> None:
        if term := self._computed(node):
            self._extra(self.keys, term, self._type_of(node))
        elif day := self._day_within(node):
            self._extra(self.keys, day[1], "TIMESTAMP")
        elif node.get("class") != "LAMBDA":
            for child in children(node):
                self._choose_keys(child)

    def _rewrite(self, node: Node) -> None:
        if self._relations.is_aggregate(node):
            if merged := self._merged(node):
                self._changes.append((node, self._syntax.expression(merged)))
        elif self.keys and (term := self._computed(node)) in self.keys and term:
            self._changes.append((node, reference(self.keys[term].name)))
        elif (day := self._day_within(node)) and day[1] in self.keys:
            self._changes.append((day[0], reference(self.keys[day[1]].name)))
        elif node.get("class") == "LAMBDA":
            require(not any(map(self._relations.is_aggregate, own_nodes(node))))
        else:
            for child in children(node):
                self._rewrite(child)

    def _merged(self, call: Node) -> str | None:
        """None if the call can stay as it is, and read one of each set of equal rows."""
        name = function_of(call) or ""
        argument, is_plain = only_argument(call), is_plain_call(call)
        if self._is_one_row and call["distinct"]:
            total = self._relations.aggregate(call, self._translator)
            return f"coalesce(min({self._extra(self.aggregates, total, 'BIGINT')}), 0)"
        try:
            require(is_plain and not call["distinct"])
            return self._from_parts(name, argument, call)
        except UntranslatableError:
            if call["distinct"] or name in _BLIND_TO_REPEATS:
                return None
            require(is_plain and name in ("count", "avg", "mean", *_SPREADS) and argument)
        value, *tests = map(self._syntax.expression_text, filter(None, [argument, call["filter"]]))
        return self._weighted(
            name, value, f" FILTER ({' AND '.join([*tests, f'({value}) IS NOT NULL'])})"
        )

    def _weighted(self, name: str, value: str, kept: str) -> str:
        """Of a value that only DuckDB can work out, once for each set of equal rows."""
        total = f"sum({self.size}){kept}"
        number = f"(({value}) + 0e0)"  # Unlike a cast, this does not bind for times.
        if name == "count":
            return f"coalesce({total}, 0)::BIGINT"
        if name in _SPREADS:
            squares = _SQUARES.format(n=self.size, mean=number, variance="0", test=kept)
            return _SPREADS[name].format(squares, total)
        return f"sum({self.size} * {number}){kept} / {total}"

    def _from_parts(self, name: str, argument: Node | None, call: Node) -> str:
        pushed, kept = call["filter"], ""
        if pushed and not self._translator.attempt(pushed):
            pushed, kept = None, f" FILTER ({self._syntax.expression_text(call['filter'])})"
        alike = "var_pop" if name in _SPREADS else "avg" if name == "sum" else name
        self._translator.aggregate(alike, argument, pushed)
        if name == "sum":
            return self._sum(argument, pushed, kept)
        own_type = self._type_of({**call, "filter": None})
        if name in ("min", "max"):
            return f"{name}({self._part(name, argument, pushed, own_type)}){kept}::{own_type}"
        count = self._part("count", argument, pushed, "BIGINT")
        total = f"sum({count}){kept}"
        if name.startswith("count"):
            return f"coalesce({total}, 0)::BIGINT"
        if name in _SPREADS:
            mean, variance = (
                self._part(own, argument, pushed, "DOUBLE") for own in ("avg", "var_pop")
            )
            squares = _SQUARES.format(n=count, mean=mean, variance=variance, test=kept)
            return _SPREADS[name].format(squares, total)
        return f"{self._sum(argument, pushed, kept)}::DOUBLE / nullif({total}, 0)"

    def _sum(self, argument: Node | None, pushed: Node | None, kept: str) -> str:
        assert argument
        call = self._syntax.expression(f"sum({self._syntax.expression_text(argument)})")
        sql_type = self._type_of(call)
        decimal = re.fullmatch(r"DECIMAL\(\d+, ?(\d+)\)", sql_type)
        if not decimal or self._translator.dialect.has_decimals:
            return f"sum({self._part('sum', argument, pushed, sql_type)}){kept}::{sql_type}"
        require((scale := int(decimal[1])) <= _MOST_PLACES)
        units, digits = (
            f"sum({self._extra(self.aggregates, own, 'BIGINT')}){kept}"
            for own in self._translator.whole_sums(argument, pushed, scale)
        )
        return f"({units} + {digits} * {10**-scale:.{scale}f})::{sql_type}"
