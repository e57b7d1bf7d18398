"""DEFINE DIMENSION and DEFINE CUBE. What they name of each other is checked when they are used."""

import re
from typing import Any

from dmql.catalog.definitions import Cube, Dimension
from dmql.errors import Error, Span
from dmql.language import tree
from dmql.language.quoting import NAME, mask, unquote
from dmql.planner.context import Context
from dmql.planner.defined import StaleDefinitionError, plain
from dmql.planner.dimensions import Snowflake
from dmql.planner.measures import unquote_name
from dmql.planner.source import Source
from dmql.planner.summaries.calls import Calls
from dmql.planner.tables import Tables
from dmql.sql import quote_name

_NAMED_MEASURE = re.compile(rf"(?P<name>{NAME})\s*=(?!=)\s*(?P<formula>.+)", re.DOTALL)


def define_dimension(statement: tree.DefineDimension, context: Context) -> None:
    _check_table(statement.tables, statement.name, context)
    dimension = Dimension(
        name=statement.name.text,
        statement=statement.span.text,
        tables=tree.text_of(statement.tables),
        where=tree.text_of(statement.where),
        columns=_columns(statement.columns),
    )
    snowflake = Snowflake(dimension, dimension.name, context, statement.span)
    context.columns(f"FROM {snowflake.scope.sql}")
    context.definitions.put(dimension)


def _columns(columns: tuple[tree.DimensionColumn, ...]) -> list[dict[str, Any]]:
    if columns and columns[0].columns:
        raise Error("The first attribute is the key, so it must be a column.", columns[0].name.span)
    return [
        {
            "name": column.name.text,
            "alias": tree.text_of(column.alias),
            "joined_on": tree.text_of(column.joined_on),
            "columns": _columns(column.columns),
        }
        for column in columns
    ]


def share_dimension(statement: tree.ShareDimension, context: Context) -> None:
    name, original = statement.name.text, statement.original.text
    if name.lower() != original.lower():  # Under its own name, every cube shares it already.
        context.definitions.put(
            Dimension(
                name=name,
                statement=statement.span.text,
                same_as=original,
                in_cube=tree.text_of(statement.cube),
            )
        )


def define_cube(statement: tree.DefineCube, context: Context) -> None:
    _check_table(statement.tables, statement.name, context)
    roles: dict[str, dict[str, Any]] = {}
    for role in statement.roles:
        name = role.alias or role.dimension
        if name.text.lower() in roles:
            hint = f"Give each role a name, as in {name.text} AS other ON its_column."
            raise Error(f"The cube has two dimensions named {name.text}.", name.span, hint)
        roles[name.text.lower()] = {
            "name": name.text,
            "dimension": role.dimension.text,
            "joined_on": tree.text_of(role.joined_on),
        }
    measures: dict[str, Span] = {}
    for selection in statement.measures:
        label, formula = _measure(selection)
        if label.lower() in map(str.lower, measures):
            raise Error(f"The cube has two measures named {label}.", selection.expression)
        measures[label] = formula
    cube = Cube(
        name=statement.name.text,
        statement=statement.span.text,
        tables=tree.text_of(statement.tables),
        where=tree.text_of(statement.where),
        roles=list(roles.values()),
        measures={label: formula.text for label, formula in measures.items()},
    )
    context.definitions.put(cube)
    try:
        source = Source.of(quote_name(cube.name), None, context)
    except StaleDefinitionError:
        return  # Its dimensions may be yet to come.
    calls = Calls(source, checks_repeats=False)
    for formula in measures.values():
        calls.formula(formula)


def _measure(selection: tree.Selection) -> tuple[str, Span]:
    span = selection.expression
    if selection.alias:
        return selection.alias.text, span
    if named := _NAMED_MEASURE.fullmatch(mask(span.text)):
        return unquote(span.part(*named.span("name")).text), span.part(*named.span("formula"))
    label = " ".join(unquote_name(span.text).split())
    return "count" if label.lower().replace(" ", "") == "count(*)" else label, span


def _check_table(tables: Span | None, name: tree.Name, context: Context) -> None:
    try:
        Tables(tables or Span.of(quote_name(name.text)), plain(context))
    except Error as error:
        if tables is None:
            error.span, error.hint = name.span, "Name its table with FROM."
        raise
