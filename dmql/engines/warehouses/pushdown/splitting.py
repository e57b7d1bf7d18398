"""Walks a query, and swaps each part that a warehouse can do for the rows that it will give."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from dmql.engines.warehouses.dialects.dialect import Kind
from dmql.engines.warehouses.pushdown import flattening
from dmql.engines.warehouses.pushdown.fetches import Fetch, shown
from dmql.engines.warehouses.pushdown.partials import Partials
from dmql.engines.warehouses.pushdown.reading import (
    Paths,
    members_read,
    paths_in,
    paths_within,
    qualifiers_of,
)
from dmql.engines.warehouses.pushdown.relations import (
    Member,
    Relation,
    Relations,
    limit_of,
    rows_needed,
)
from dmql.engines.warehouses.pushdown.syntax import (
    Node,
    after_from,
    become,
    children,
    conjunction,
    conjuncts,
    copy,
    has,
    is_plain_star,
    is_query,
    named_table,
    names_of,
    own_nodes,
    reference,
    walk,
)
from dmql.engines.warehouses.pushdown.terms import UntranslatableError


class _Part(NamedTuple):
    node: Node
    relation: Relation
    is_whole: bool
    """Whether each of its rows is joined by itself, and none is made up of NULLs."""


class Splitter:
    def __init__(
        self, relations: Relations, stand_in: Callable[[Fetch], str], *, is_bold: bool
    ) -> None:
        """`stand_in` names a fetch's rows. Unless bold, tables are only narrowed and filtered."""
        self._relations, self._stand_in, self._is_bold = relations, stand_in, is_bold
        self._syntax = relations.syntax

    def split(self, query: Node, wanted: Paths | None = None, limit: int | None = None) -> None:
        """`wanted` are the columns that are read through its stars, and `limit` enough rows."""
        if not is_remote(query):
            return
        if query["type"] == "SELECT_NODE" and self._is_bold:
            limit = rows_needed(query) if query["modifiers"] else limit
            if relation := self._relations.of_query(query):
                self._take_query(query, relation, limit)
                return
            self._flatten(query)
        if query["type"] == "SELECT_NODE":
            self._split_within([value for key, value in query.items() if key != "from_table"])
            self._split_select(query, wanted, limit)
        else:
            self._split_within(query)

    def _split_within(self, tree: object) -> None:
        for child in children(tree):
            if is_query(child):
                self.split(child)
            elif "remote" in child:  # As under PIVOT.
                self._take_all(child)
            else:
                self._split_within(child)

    def _take_all(self, table: Node) -> None:
        relation = self._relations.of_table(table)
        assert relation
        self._take_table(_Part(table, relation, True), relation.members, set(), None, None)

    def _flatten(self, select: Node) -> None:
        if self._relations.is_grouped(select) or _is_distinct(select):
            while flattening.merge_subquery(select, self._relations):
                pass
            if self._relations.of_table(select["from_table"]) and self._is_closed(select):
                flattening.split_grouping_sets(select, self._relations)

    def _is_closed(self, select: Node) -> bool:
        """Whether it names no column of an outer query, so that it binds by itself."""
        relation = self._relations.of_table(select["from_table"])
        clauses = [after_from(select), select["where_clause"], select["group_expressions"]]
        paths = (names_of(own) for own in walk(clauses) if names_of(own))
        return not has(clauses, "SUBQUERY") and all(relation and relation.find(p) for p in paths)

    def _take_query(self, query: Node, relation: Relation, limit: int | None) -> None:
        types = {member.term: member.type for member in relation.members}
        places = {term: f"c{number}" for number, term in enumerate(types)}
        name = self._stand_in(Fetch.of(relation, types, {}, limit)._replace(columns="*"))
        items = [
            {**self._syntax.expression(f"{places[m.term]}::{m.type}"), "alias": m.name}
            if m.type != types[m.term]
            else {**reference(places[m.term]), "alias": m.name}
            for m in relation.members
        ]
        modifiers = list(filter(None, [limit_of(query)]))
        become(query, {**self._syntax.select(items, named_table(name, "")), "modifiers": modifiers})
        self._split_within(modifiers)

    def _split_select(self, select: Node, wanted: Paths | None, limit: int | None) -> None:
        is_by_row = flattening.is_row_by_row(select, self._relations)
        through = wanted if is_by_row and all(map(_passes_on, select["select_list"])) else None
        table = select["from_table"]
        others: list[Node] = []
        parts = list(self._parts(table, select, others, is_whole=not select["sample"]))
        parts = [self._filtered(part, select) for part in parts]
        enough = limit if is_by_row and not select["where_clause"] else None
        # The first part that holds all the measures is added up, and the others are joined to it.
        attempts = ((part, self._partials(part, select)) for part in parts)
        summed, found = next((own for own in attempts if own[1]), (None, None))
        for part in parts:
            partials = found if part is summed else None
            paths = paths_in(select, [own.node for own in parts], self._relations, through)
            members = members_read(part.relation, paths)
            tables = (
                qualifiers_of(part.relation, paths or set()) if part.relation.is_join else set()
            )
            self._take_table(
                part, members, tables, partials, enough if part.node is table else None
            )
        for other in others:
            if other["type"] == "SUBQUERY" and not other["column_name_alias"]:
                bare = paths_within(other, paths_in(select, [other], self._relations, through))
                self.split(other["subquery"]["node"], bare, enough if other is table else None)
            else:
                self._split_within(other)

    def _parts(
        self, table: Node, select: Node, others: list[Node], *, is_whole: bool
    ) -> Iterator[_Part]:
        """The largest pieces of a FROM that warehouses can give. The rest goes to `others`."""
        relation = self._relations.of_table(table, only_plain=not self._is_bold)
        is_whole = is_whole and not table.get("sample")
        if relation and (not relation.is_join or self._can_merge(table, relation, select)):
            yield _Part(table, relation, is_whole)
        elif table["type"] == "JOIN":
            kind = (
                table["join_type"] if table["ref_type"] in ("REGULAR", "CROSS", "NATURAL") else ""
            )
            for side, kinds in ("left", ("LEFT", "SEMI", "ANTI")), ("right", ("RIGHT",)):
                is_kept = is_whole and kind in ("INNER", *kinds)
                yield from self._parts(table[side], select, others, is_whole=is_kept)
            self._split_within([table["condition"]])
        else:
            others.append(table)

    def _can_merge(self, table: Node, relation: Relation, select: Node) -> bool:
        """Whether the query can still name all that it does, once a join is one table."""
        part = _Part(table, relation, True)
        if not self._is_linked(part, select):
            return False
        tables = {member.table.lower() for member in relation.members}
        if (paths := paths_in(select, [part.node], self._relations)) is None:
            names = [m.name.lower() for m in relation.members if not m.is_merged]
            outside = list(walk(_outside(select), lambda own: own is table))
            is_qualified = any(
                own.get("relation_name")
                or own.get("qualified_exclude_list")
                or (names_of(own)[1:] and names_of(own)[0] in tables)
                for own in outside
            )
            return len(set(names)) == len(names) and not is_qualified
        qualifiers = qualifiers_of(relation, paths)
        named_alone = {path[0] for path in paths if not path[1:]} & tables
        columns = {member.name.lower() for member in relation.members}
        return named_alone.isdisjoint(qualifiers) and named_alone <= columns

    def _is_linked(self, part: _Part, select: Node) -> bool:
        """A product is worth asking for only if conditions that the warehouse takes tie it all."""
        factors = _factors(part.node)
        for test in conjuncts(select["where_clause"]) if part.is_whole else ():
            read = filter(None, (part.relation.find(names_of(own)) for own in own_nodes(test)))
            tables = {member.table for member in read}
            tied = [own for own in factors if own & tables]
            if tied[1:] and self._pushed(part.relation, test):
                factors = [set().union(*tied), *(own for own in factors if own not in tied)]
        return len(factors) == 1

    def _pushed(self, relation: Relation, test: Node) -> str | None:
        try:
            return self._relations.join_test(relation, test)
        except UntranslatableError:
            return None

    def _filtered(self, part: _Part, select: Node) -> _Part:
        if not part.is_whole:
            return part
        tests = [
            (own, self._pushed(part.relation, own)) for own in conjuncts(select["where_clause"])
        ]
        select["where_clause"] = conjunction([own for own, pushed in tests if not pushed])
        conditions = tuple(pushed for _, pushed in tests if pushed)
        return part._replace(relation=replace(part.relation, conditions=conditions))

    def _partials(self, part: _Part, select: Node) -> Partials | None:
        is_summary = self._relations.is_grouped(select) or _is_distinct(select)
        if not (self._is_bold and part.is_whole and is_summary):
            return None
        rest = list(walk(_outside(select), lambda own: own is part.node))
        calls = [{**own, "arguments": []} for own in rest if own.get("class") == "FUNCTION"]
        is_windowed = not self._relations.is_grouped(select) and has(after_from(select), "WINDOW")
        if is_windowed or not flattening.is_steady(calls, self._relations):
            return None
        if not part.relation.warehouse.dialect.groups_anything:
            read = members_read(part.relation, paths_in(select, [part.node], self._relations))
            if any(member.term.kind is Kind.OPAQUE for member in read):
                return None
        partials = Partials(self._relations, part.relation, copy(part.node), "_dmql_part")
        return partials if partials.rewrite(select) else None

    def _take_table(
        self,
        part: _Part,
        members: list[Member],
        qualifiers: set[str],
        partials: Partials | None,
        limit: int | None,
    ) -> None:
        computed, summed = (partials.keys, partials.aggregates) if partials else ({}, {})
        extras = [*computed.values(), *summed.values()]
        keys = {own.term: own.type for own in computed.values()}
        keys |= {member.term: member.type for member in members}
        aggregates = {own.term: own.type for own in summed.values()}
        places = {term: f"c{number}" for number, term in enumerate([*keys, *aggregates])}
        fetch = Fetch.of(part.relation, keys, aggregates, limit)
        columns = shown(members, places, qualifiers)
        columns += [f"{places[own.term]}::{own.type} AS {own.name}" for own in extras]
        # With no keys, even no rows give a group.
        condition = f"{places[next(iter(aggregates))]} > 0" if partials else ""
        fetch = fetch._replace(columns=", ".join(columns) or fetch.columns, condition=condition)
        sample = part.node.get("sample")
        become(part.node, {**named_table(self._stand_in(fetch), ""), "sample": sample})


def is_remote(tree: Node) -> bool:
    return any("remote" in node for node in walk(tree))


def _factors(table: Node) -> list[set[str]]:
    """The names of a product's tables, with those that are joined together."""
    if table["type"] != "JOIN":
        return [{table["alias"]}]
    factors = _factors(table["left"]) + _factors(table["right"])
    return factors if table["ref_type"] == "CROSS" else [set().union(*factors)]


def _outside(select: Node) -> list[object]:
    return [clause for key, clause in select.items() if key != "cte_map"]


def _is_distinct(select: Node) -> bool:
    return any(own.get("distinct_on_targets") == [] for own in select["modifiers"])


def _passes_on(item: Node) -> bool:
    return is_plain_star(item) or not has(item, "STAR")
