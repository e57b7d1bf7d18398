"""The tables, joins and subqueries that a warehouse can give whole."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from dmql.engines.duckdb_engine import Column
from dmql.engines.functions import Functions
from dmql.engines.warehouses.dialects.dialect import Kind
from dmql.engines.warehouses.pushdown.syntax import (
    Node,
    Syntax,
    after_from,
    conjuncts,
    function_of,
    has,
    is_plain_call,
    is_plain_star,
    literal_of,
    names_of,
    only_argument,
    own_nodes,
)
from dmql.engines.warehouses.pushdown.terms import (
    INEXACT,
    Term,
    Translator,
    UntranslatableError,
    require,
)
from dmql.engines.warehouses.warehouse import Table, Warehouse
from dmql.sql import named_apart

_JOINS = {"INNER": "JOIN", "LEFT": "LEFT JOIN"}
_EQUALITIES = ("COMPARE_EQUAL", "COMPARE_NOT_DISTINCT_FROM", "COMPARE_IN")


class Member(NamedTuple):
    """A column of a relation."""

    table: str
    name: str
    type: str
    term: Term
    is_merged: bool = False
    """Whether USING has left it to be named with its table only."""

    def is_named_by(self, names: list[str]) -> bool:
        own = self.name.lower()
        return names == [self.table.lower(), own] or (names == [own] and not self.is_merged)


@dataclass(frozen=True)
class Relation:
    warehouse: Warehouse
    tables: str
    members: list[Member]
    conditions: tuple[str, ...] = ()
    is_join: bool = False
    limit: int | None = None
    is_summary: bool = False
    """Whether its rows are groups, and not those of a table."""

    def find(self, names: list[str]) -> Member | None:
        found = [member for member in self.members if member.is_named_by(names)] if names else []
        return found[0] if len(found) == 1 else None

    def select(self, columns: list[str], keys: list[Term] | None = None) -> str:
        """Its `keys` are the first columns."""
        listed = ", ".join(f"{sql} AS c{number}" for number, sql in enumerate(columns))
        where = f"\nWHERE {' AND '.join(self.conditions)}" if self.conditions else ""
        further = (own for key in keys or () for own in self.warehouse.dialect.further_keys(*key))
        grouping = ", ".join([*(str(number + 1) for number in range(len(keys or ()))), *further])
        grouping = f"\nGROUP BY {grouping}" if keys else ""
        limit = "" if self.limit is None else f"\nLIMIT {self.limit}"
        return f"SELECT {listed}\nFROM {self.tables}{where}{grouping}{limit}"


class Relations:
    def __init__(
        self, syntax: Syntax, functions: Functions, describe: Callable[[Node], list[Column]]
    ) -> None:
        """`describe` binds a query that reads warehouses."""
        self.syntax, self.functions, self.describe = syntax, functions, describe
        self._aliases = (f"t{number}" for number in itertools.count(1))

    def translator(
        self, relation: Relation, known: Callable[[Node], Term | None] | None = None
    ) -> Translator:
        def column(node: Node) -> Term | None:
            member = relation.find(names_of(node))
            return member and member.term

        return Translator(relation.warehouse.dialect, self.syntax, self.functions, known or column)

    def is_aggregate(self, node: Node) -> bool:
        return function_of(node) in self.functions.aggregates

    def is_grouped(self, select: Node) -> bool:
        is_explicit = select["group_sets"] or select["aggregate_handling"] != "STANDARD_HANDLING"
        return bool(is_explicit) or any(map(self.is_aggregate, own_nodes(after_from(select))))

    def keys_of(self, select: Node, is_column: Callable[[list[str]], object]) -> list[Node]:
        """What it groups by, with numbers, aliases and ALL spelled out."""
        items = select["select_list"]
        if select["aggregate_handling"] != "STANDARD_HANDLING":
            return [own for own in items if not any(map(self.is_aggregate, own_nodes(own)))]

        def meaning(key: Node) -> Node:
            if number := literal_of(key, "INTEGER"):
                return items[int(number) - 1]
            named = (own for own in items if [own["alias"].lower()] == names_of(key))
            return key if is_column(names_of(key)) else next(named, key)

        return list(map(meaning, select["group_expressions"]))

    def of_table(self, node: Node, *, only_plain: bool = False) -> Relation | None:
        """Its own sample, if it has one, is not part of it."""
        try:
            require("remote" in node or not only_plain)
            return self._table(node)
        except UntranslatableError:
            return None

    def of_query(self, node: Node) -> Relation | None:
        """Its LIMIT, if it has one, is not part of it."""
        try:
            return self._query(node)
        except UntranslatableError:
            return None

    def _table(self, node: Node) -> Relation:
        if node["type"] == "JOIN":
            return self._join(node)
        if table := node.get("remote"):
            relation = self._stored(table)
        else:
            require(node["type"] == "SUBQUERY")
            relation = self._query(query := node["subquery"]["node"])
            if modifier := limit_of(query):
                require(rows_needed(query) is not None and not modifier["offset"])
            relation = self._nested(replace(relation, limit=rows_needed(query)))
        names = named_apart(
            [
                *node["column_name_alias"],
                *(m.name for m in relation.members[len(node["column_name_alias"]) :]),
            ],
            (),
        )
        pairs = zip(relation.members, names, strict=True)
        members = [member._replace(table=node["alias"], name=name) for member, name in pairs]
        return replace(relation, members=members)

    def _stored(self, table: Table) -> Relation:
        alias, quote = next(self._aliases), table.warehouse.dialect.quote
        members = [
            Member("", name, f.type, Term(f.template.format(f"{alias}.{quote(f.name)}"), f.kind))
            for f, name in zip(table.fields, table.names, strict=True)
        ]
        return Relation(table.warehouse, f"{table.path} AS {alias}", members)

    def _nested(self, relation: Relation, keys: list[Term] | None = None) -> Relation:
        alias = next(self._aliases)
        query = relation.select([member.term.sql for member in relation.members], keys)
        members = [
            member._replace(term=Term(f"{alias}.c{number}", member.term.kind))
            for number, member in enumerate(relation.members)
        ]
        is_summary = relation.is_summary or keys is not None
        return Relation(relation.warehouse, f"({query}) AS {alias}", members, is_summary=is_summary)

    def _join(self, node: Node) -> Relation:
        require(node["join_type"] in _JOINS and node["ref_type"] in ("REGULAR", "CROSS"))
        require(not (node["alias"] or node["left"].get("sample") or node["right"].get("sample")))
        left, right = self._table(node["left"]), self._table(node["right"])
        require(left.warehouse is right.warehouse)
        merged = [name.lower() for name in node["using_columns"]]
        others = [
            m._replace(is_merged=m.is_merged or m.name.lower() in merged) for m in right.members
        ]
        joined = replace(left, members=left.members + others, is_join=True)
        joined = replace(joined, is_summary=left.is_summary and right.is_summary)
        tests = [self.join_test(joined, own) for own in conjuncts(node["condition"])]
        for name in merged:
            first, second = left.find([name]), right.find([name])
            if not first or not second or first.term.kind is not second.term.kind:
                raise UntranslatableError
            require(first.term.kind not in left.warehouse.dialect.slow_joins)
            tests.append(self.translator(joined).compared(first.term, "=", second.term).sql)
        tables = f"({right.tables})" if right.is_join else right.tables
        link = f"{_JOINS[node['join_type']]} {tables} ON {' AND '.join(tests)}"
        return replace(joined, tables=f"{left.tables}\n{link if tests else f'CROSS JOIN {tables}'}")

    def join_test(self, relation: Relation, test: Node) -> str:
        slow = relation.warehouse.dialect.slow_joins
        if any(own.get("type") in _EQUALITIES for own in own_nodes(test)):
            members = filter(None, (relation.find(names_of(own)) for own in own_nodes(test)))
            require(len({own.table for own in members if own.term.kind in slow}) < 2)
        return self.translator(relation).condition(test)

    def _query(self, node: Node) -> Relation:
        require(node["type"] == "SELECT_NODE" and not node["cte_map"]["map"])
        require(not (node["sample"] or node["qualify"] or node["from_table"].get("sample")))
        modifiers = [own for own in node["modifiers"] if own is not limit_of(node)]
        is_distinct = [own.get("distinct_on_targets") for own in modifiers] == [[]]
        require(is_distinct or not modifiers)
        relation = self._table(node["from_table"])
        tests = [self.join_test(relation, test) for test in conjuncts(node["where_clause"])]
        relation = replace(relation, conditions=tuple(tests))
        if self.is_grouped(node):
            require(not is_distinct)
            relation, terms = self._grouped(node, relation)
        else:
            terms = [term for item in node["select_list"] for term in self._items(item, relation)]
        columns = self.describe(node)
        members = [Member("", *own, term) for own, term in zip(columns, terms, strict=True)]
        relation = replace(relation, members=members)
        if is_distinct:
            require(not has(node["select_list"], "WINDOW") and all(map(_is_key, terms)))
            return self._nested(relation, terms)
        return relation

    def _items(self, item: Node, relation: Relation) -> list[Term]:
        if item["class"] != "STAR":
            term = self.translator(relation).term(item)
            require(term.kind is not Kind.NULL)
            return [term]
        require(is_plain_star(item))
        table = item["relation_name"].lower()
        members = [
            m for m in relation.members if (m.table.lower() == table if table else not m.is_merged)
        ]
        require(members)
        return [member.term for member in members]

    def _grouped(self, node: Node, rows: Relation) -> tuple[Relation, list[Term]]:
        """The groups that pass its HAVING, and its columns in terms of those."""
        require(len(node["group_sets"]) < 2 and not has(after_from(node), "STAR", "WINDOW"))
        by_row = self.translator(rows)
        keys = list(dict.fromkeys(map(by_row.term, self.keys_of(node, rows.find))))
        require(all(map(_is_key, keys)))
        calls = {
            id(call): self.aggregate(call, by_row)
            for call in filter(self.is_aggregate, own_nodes(after_from(node)))
        }
        terms = list(dict.fromkeys([*keys, *calls.values()]))
        require(terms)
        groups = self._nested(replace(rows, members=[Member("", "", "", t) for t in terms]), keys)
        outer = {term: member.term for term, member in zip(terms, groups.members, strict=True)}

        def known(own: Node) -> Term | None:
            term = calls.get(id(own)) or (by_row.attempt(own) if "class" in own else None)
            return outer.get(term) if term else None

        by_group = self.translator(groups, known)
        tests = tuple(map(by_group.condition, conjuncts(node["having"])))
        columns = list(map(by_group.term, node["select_list"]))
        require(all(term.kind is not Kind.NULL for term in columns))
        return replace(groups, conditions=tests), columns

    @staticmethod
    def aggregate(call: Node, by_row: Translator) -> Term:
        require(is_plain_call(call))
        name = function_of(call) or ""
        return by_row.aggregate(
            name, only_argument(call), call["filter"], is_distinct=call["distinct"]
        )


def _is_key(term: Term) -> bool:
    return term.kind not in (*INEXACT, Kind.NULL)


def limit_of(query: Node) -> Node | None:
    return next((own for own in query["modifiers"] if own["type"] == "LIMIT_MODIFIER"), None)


def rows_needed(query: Node) -> int | None:
    modifier = limit_of(query)
    if modifier is None or modifier.get("limit_type") != "ROW_COUNT":
        return None
    count = literal_of(modifier["limit"], "INTEGER")
    skipped = literal_of(modifier["offset"], "INTEGER") if modifier["offset"] else "0"
    return int(count) + int(skipped) if count and skipped else None
