"""A hierarchy of named concepts: from an edge table, from sets and ranges, or from rules."""

from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from dmql.catalog.definitions import Hierarchy
from dmql.errors import Error, Span, UnknownNameError
from dmql.language.quoting import path_of
from dmql.planner.arrays import strings, table_of
from dmql.planner.context import Context
from dmql.planner.defined import still_fitting
from dmql.planner.expression import Expression
from dmql.planner.hierarchies.declared import DeclaredLadder, bind_texts, read_base
from dmql.planner.hierarchies.graph import Graph, is_top
from dmql.planner.hierarchies.ladder import OTHER, Level, is_among
from dmql.planner.hierarchies.numbers import compared
from dmql.planner.options import parse_number
from dmql.planner.references import with_columns
from dmql.planner.tables import Origin
from dmql.sql import literal, quote_name

if TYPE_CHECKING:
    from dmql.planner.source import Source


def read_graph(hierarchy: Hierarchy, context: Context, place: Span) -> Graph:
    links: list[list[str | None]] = [[child, parent] for child, parent in hierarchy.links]
    links += [[concept, None] for *_, concept in hierarchy.ranges + hierarchy.rules]
    if hierarchy.edges and hierarchy.tables:
        base, ends = read_base(
            hierarchy.tables, hierarchy.where, context, lambda b: bind_texts(b, hierarchy.edges)
        )
        # A root is often saved with an empty parent.
        texts = (f"nullif({end.sql}::VARCHAR, '')" for end in ends)
        edges = context.engine.query(f"{base.select(texts)} ORDER BY ALL")
        links = list(map(list, zip(*(end.to_pylist() for end in edges.columns), strict=True)))
    return Graph(links, hierarchy.name, place)


class ConceptLadder(DeclaredLadder):
    has_numbered_levels = True

    def __init__(
        self, hierarchy: Hierarchy, attribute: Expression, source: "Source", origin: Origin | None
    ) -> None:
        super().__init__(hierarchy, attribute, source)
        self._origin = origin
        with still_fitting(hierarchy, attribute.span):
            self._graph = read_graph(hierarchy, source.context, attribute.span)
        self._concepts = self._graph.inner | {c for *_, c in hierarchy.ranges + hierarchy.rules}
        self._depth = max(map(self._graph.depths.__getitem__, self._concepts), default=0)
        given = {self._graph.depths.get(c): name for c, name in hierarchy.level_names.items()}
        self._leaf_name = given.get(self._depth + 1, f"level{self._depth + 1}")
        self.names = [
            attribute.name,
            *(given.get(d, f"level{d}") for d in range(self._depth, 0, -1)),
        ]
        self.is_tree = self._graph.is_tree
        self._tables: dict[tuple[int, bool], pa.Table] = {}

    def find(self, name: str) -> int | None:
        spelled = name.lower().replace("_", "")
        edges = [(path_of(column) or [""])[-1] for column in self.hierarchy.edges]
        if name.lower() in edges and self._depth:
            return edges.index(name.lower())
        if spelled in self.names[1:]:
            return self.names.index(spelled, 1)
        return 0 if spelled == self._leaf_name else super().find(name)

    @cached_property
    def _rules(self) -> tuple[list[Expression], list[tuple[str, str]]] | None:
        """The source's columns that the rules read, and the rules over names for those."""
        if not self.hierarchy.rules or self._origin is None:
            return None
        scope, columns = self._origin.scope, []

        def placeholder(column: str) -> str:
            own = scope.columns.get((path_of(column) or [""])[-1])
            if own is None:
                raise UnknownNameError("column", column, None, None)
            columns.append(own)
            return quote_name(f"_dmql_input_{len(columns)}")

        try:
            rules = [
                (with_columns(sql, self.attribute.span, placeholder), c)
                for sql, c in self._ordered_rules[1]
            ]
        except UnknownNameError:
            return None
        return columns, rules

    @cached_property
    def _ordered_rules(self) -> tuple["Source", list[tuple[str, str]]]:
        """The deepest first, each with the conditions of the concepts above it."""
        rules = self.hierarchy.rules
        base, tests = self._read_base(lambda b: [b.condition(Span.of(text)) for text, _ in rules])
        own: dict[str, list[str]] = {}
        for test, (_, concept) in zip(tests, rules, strict=True):
            own.setdefault(concept, []).append(f"({test})")
        ordered = []
        for concept in sorted(own, key=lambda concept: -self._graph.depths[concept]):
            needed = [concept, *sorted(self._graph.ancestors(concept) & own.keys())]
            ordered.append((" AND ".join(f"({' OR '.join(own[c])})" for c in needed), concept))
        return base, ordered

    @cached_property
    def _ruled_values(self) -> pa.Table:
        """For a source that lacks the rules' columns: each value's concept, from their table."""
        base, rules = self._ordered_rules
        name = self.hierarchy.attribute or self.attribute.name
        if not base.has_column(name):
            raise Error(
                f"The rules of {self.name} read columns that this source lacks.",
                self.attribute.span,
                f"Join {self.hierarchy.tables}, or define the hierarchy FOR one of its columns.",
            )
        cases = " ".join(f"WHEN {test} THEN {literal(concept)}" for test, concept in rules)
        selected = [f"{quote_name(name)}::VARCHAR", f"CASE {cases} ELSE {literal(OTHER)} END"]
        return self._engine.query(f"SELECT DISTINCT * FROM ({base.select(selected)}) ORDER BY ALL")

    @property
    def _inputs(self) -> tuple[Expression, ...]:
        return (self.attribute, *(self._rules[0] if self._rules else ()))

    def _concept(self, value: str, *others: str) -> str:
        """The most specific concept that a row has, as text."""
        text = self._as_text(value)
        if self.hierarchy.rules and not self._rules:
            return self._member(self._ruled_values, 1, [text], as_list=False)
        cases = [(f"{value} IS NULL", "NULL")]
        for test, concept in self._rules[1] if self._rules else ():
            for number, column in enumerate(others, 1):
                test = test.replace(quote_name(f"_dmql_input_{number}"), column)
            cases.append((test, literal(concept)))
        cases += [(test, literal(concept)) for test, concept in self._number_tests(value)]
        if len(cases) == 1:
            return text
        otherwise = literal(OTHER) if self._rules else text
        return f"CASE {' '.join(f'WHEN {a} THEN {b}' for a, b in cases)} ELSE {otherwise} END"

    def _number_tests(self, value: str) -> list[tuple[str, str]]:
        sql_type, tests = self.attribute.type, []
        if self.attribute.is_numeric and not self.hierarchy.edges:
            numbers = (
                c
                for c in self._graph.parents
                if parse_number(c) is not None and c[-1].isdigit() and "/" not in c
            )
            tests = [(f"{value} = {compared(number, sql_type)}", number) for number in numbers]
        elif self.hierarchy.ranges:
            value, sql_type = f"TRY_CAST({value} AS DOUBLE)", "DOUBLE"
        starts = {Decimal(low) for low, _, _ in self.hierarchy.ranges}
        for low, high, concept in sorted(self.hierarchy.ranges, key=lambda r: -Decimal(r[0])):
            upper = f"<= {compared(high, sql_type)}"
            # After 39 comes 40, and after 1.9 comes 2.0: what lies between is the lower range's.
            last = Decimal(high)
            if (
                last.is_finite()
                and (following := last + Decimal(1).scaleb(-len(high.partition(".")[2]))) in starts
            ):
                upper = f"< {compared(str(following), sql_type)}"
            tests.append((f"{value} >= {compared(low, sql_type)} AND {value} {upper}", concept))
        return tests

    def _members(self, index: int, across: bool) -> pa.Table:
        if (index, across) not in self._tables:
            graph, depth = self._graph, self._depth + 1 - index
            members = graph.generalized(depth)
            if across:  # A concept is an item at its own depth alone, and a leaf at level 0.
                own = {c for c in self._concepts if graph.depths[c] == depth}
                members = {c: sorted(own & {c, *graph.ancestors(c)}) or [""] for c in members}
            pairs = sorted((concept, m) for concept, found in members.items() for m in found)
            columns = {
                "concept": strings([c for c, _ in pairs]),
                "member": strings([m for _, m in pairs]),
            }
            self._tables[index, across] = table_of(columns)
        return self._tables[index, across]

    def level(self, index: int, *, alone: bool = True) -> Level:
        if not index:
            return Level((self.attribute,))
        members = self._members(index, across=False)
        return Level(
            self._inputs,
            lambda *inputs: self._member(members, index, [self._concept(*inputs)], as_list=False),
        )

    def items(self, index: int, *, across: bool) -> Level:
        def leaf(value: str) -> str:
            text = self._as_text(value)
            concepts = table_of({"concept": strings(sorted(self._concepts))})
            is_concept = f"{text} IN (FROM {self._engine.expose_constant(concepts)})"
            return f"[CASE WHEN NOT {is_concept} THEN {text} END]"

        def members(*inputs: str) -> str:
            table = self._members(index, across)
            found = self._member(table, index, [self._concept(*inputs)], as_list=True)
            # One `other` is enough, at the top.
            dropped = ["", *[OTHER] * (index < self._depth and OTHER not in self._concepts)]
            return (
                f"list_filter({found}, lambda m: NOT {is_among('m', dropped)})" if across else found
            )

        if index:
            return Level(self._inputs, members)
        return Level((self.attribute,), leaf) if across else super().items(0, across=False)

    def lies_under(self, concept: str, higher: str) -> bool:
        return concept not in self._concepts or higher in self._graph.ancestors(concept)

    def _lacks(self, *inputs: str) -> str:
        known = table_of({"concept": strings(sorted(self._graph.depths))})
        return f"{self._concept(*inputs)} NOT IN (FROM {self._engine.expose_constant(known)})"

    @property
    def _higher_names(self) -> set[str]:
        return self._concepts

    def heights(self, concept: str) -> list[int]:
        concept = self._canonical(concept)
        if concept in self._concepts:
            return [self._depth + 1 - self._graph.depths[concept]]
        return [0] if concept in self._graph.depths else []

    def covered_by(self, concept: str, value: str) -> str:
        concept, inputs = self._canonical(concept), [value, *(c.sql for c in self._inputs[1:])]
        if concept not in self._graph.depths:
            if is_top(concept):
                return f"{value} IS NOT NULL"
            if concept == OTHER:
                return self._lacks(*inputs)
            return f"{self._as_text(value)} = {literal(concept)}"
        under = table_of({"concept": strings(sorted({concept} | self._graph.descendants(concept)))})
        return f"{self._concept(*inputs)} IN (FROM {self._engine.expose_constant(under)})"

    def relatives(self, concept: str, value: str, index: int, *, are_siblings: bool) -> str:
        concept = self._canonical(concept)
        found = self._graph.siblings(concept) if are_siblings else self._graph.ancestors(concept)
        return is_among(self._as_text(value), {concept, *found})
