"""SHOW, DESCRIBE and DROP, for stored results and for definitions."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from dmql.catalog import models
from dmql.catalog.definitions import KINDS, Cube, Definition, Dimension, Hierarchy, Warehouse
from dmql.errors import Span
from dmql.language import tree
from dmql.language.quoting import path_of, unquote
from dmql.planner.arrays import strings, table_of
from dmql.planner.context import Context
from dmql.planner.defined import still_fitting
from dmql.planner.dimensions import Snowflake, original
from dmql.planner.hierarchies.concepts import read_graph
from dmql.statements.warehouses import declare_warehouses

Facts = Iterator[tuple[str, str]]


def _table(rows: list[tuple[str, ...]], *names: str) -> pa.Table:
    return table_of({name: strings([row[at] for row in rows]) for at, name in enumerate(names)})


def show(statement: tree.Show, context: Context) -> pa.Table:
    if statement.kind == models.KIND:
        stored = context.models.all()
        rows = [(m.name, m.details["task"].lower(), m.statement) for m in stored]
        return _table(list(rows), "name", "kind", "statement")
    defined = context.definitions.all(KINDS[statement.kind])
    return _table([(d.name, d.statement) for d in defined], "name", "statement")


def describe(statement: tree.Describe, context: Context) -> pa.Table:
    if statement.kind == models.KIND:
        model = context.models.get(statement.name)
        facts = [("name", model.name), ("kind", model.details["task"].lower())]
        facts += _model_facts(model.details)
    else:
        defined = context.definitions.get(KINDS[statement.kind], statement.name)
        with still_fitting(defined, statement.name.span):
            own = _facts(defined, context, statement.name.span)
            facts = [("name", defined.name), *own, ("statement", defined.statement)]
    return _table(list(facts), "property", "value")


def _model_facts(details: dict[str, Any]) -> Facts:
    for name, value in details["metadata"].items():
        if name != "thresholds" or value.strip("[]{}, "):
            yield name, value
    if "method" in details:
        yield from (("target", text) for text in details["view"]["measures"])
        for text, alias in details["view"]["shown"]:
            yield "attribute", alias or (unquote(text) if len(path_of(text) or []) == 1 else text)


def _facts(defined: Definition, context: Context, place: Span) -> Facts:
    match defined:
        case Hierarchy():
            yield from _hierarchy_facts(defined, context, place)
        case Dimension():
            snowflake = Snowflake(original(defined, context, place), defined.name, context, place)
            yield "key", snowflake.key.name
            yield from (("attribute", attribute.name) for attribute in snowflake.attributes[1:])
        case Warehouse():
            warehouse = context.engine.federate().get(defined.name)
            assert warehouse
            yield from (("system", warehouse.dialect.name), ("schema", warehouse.schema))
            yield from (("table", name) for name in sorted(own.name for own in warehouse.tables()))
        case Cube():
            yield "facts", defined.tables or defined.name
            yield from (("dimension", role["name"]) for role in defined.roles)
            yield from (("measure", f"{n} = {text}") for n, text in defined.measures.items())


def _hierarchy_facts(hierarchy: Hierarchy, context: Context, place: Span) -> Facts:
    yield from (("level", level["name"]) for level in hierarchy.levels)
    graph = read_graph(hierarchy, context, place)
    members: dict[str, list[str]] = {}
    for concept in sorted(graph.depths, key=lambda concept: (graph.depths[concept], concept)):
        for parent in graph.parents[concept] or ["all"]:
            members.setdefault(parent, []).append(concept)
    for low, high, concept in hierarchy.ranges:
        members.setdefault(concept, []).append(f"{low} .. {high}")
    for condition, concept in hierarchy.rules:
        members.setdefault(concept, []).append(f"IF {condition}")
    yield from ((f"under {parent}", ", ".join(own)) for parent, own in members.items())


def drop(statement: tree.Drop, context: Context) -> None:
    name = statement.name
    if statement.kind == models.KIND:
        if not statement.if_exists or context.models.find(name.text):
            context.models.drop(name)
    elif not statement.if_exists or context.definitions.find(KINDS[statement.kind], name.text):
        context.definitions.drop(context.definitions.get(KINDS[statement.kind], name), name.span)
        declare_warehouses(context.definitions, context.engine)
