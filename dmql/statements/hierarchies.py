"""DEFINE HIERARCHY, and the 1996 forms that insert and delete concepts."""

from collections import Counter
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise
from typing import Any

from dmql.catalog.definitions import Hierarchy
from dmql.errors import Error, Span, UnknownNameError, unknown
from dmql.language import tree
from dmql.language.quoting import path_of
from dmql.planner.context import Context
from dmql.planner.expression import Expression, words_of
from dmql.planner.hierarchies.concepts import read_graph
from dmql.planner.hierarchies.declared import read_base, read_synonyms
from dmql.planner.hierarchies.derived import derive_ranges
from dmql.planner.hierarchies.graph import is_top
from dmql.planner.source import Source
from dmql.sql import quote_name


def define_hierarchy(statement: tree.DefineHierarchy, context: Context) -> None:
    name = statement.name or statement.attribute
    if name is None:
        raise Error("The hierarchy needs a name, or FOR and its attribute.", statement.span)
    hierarchy = Hierarchy(
        name=name.text,
        statement=statement.span.text,
        tables=tree.text_of(statement.tables),
        where=tree.text_of(statement.where),
        attribute=tree.text_of(statement.attribute),
        table_names=sorted(words_of(statement.tables.text)) if statement.tables else [],
        synonyms=tree.text_of(statement.synonyms),
    )
    if statement.synonyms:
        read_synonyms(statement.synonyms, context)
    if statement.where and not statement.tables:
        raise Error("WHERE needs the tables that it filters, after ON.", statement.where)
    hierarchy = _of_columns(hierarchy, statement, context) or _of_concepts(
        hierarchy, statement, context
    )
    _save(hierarchy, statement.span, context)


def edit_hierarchy(statement: tree.EditHierarchy, context: Context) -> None:
    hierarchy = _edited(statement.name, context)
    if hierarchy.levels or hierarchy.edges:
        message = f"The hierarchy {hierarchy.name} is read from {hierarchy.tables or 'columns'}."
        raise Error(message, statement.name.span, "Change those rows with SQL.")
    hierarchy = replace(hierarchy, statement=f"{hierarchy.statement}\n{statement.span.text}")
    if statement.is_insert:
        hierarchy = _with_grouping(hierarchy, statement.grouping)
    else:
        hierarchy = _without(hierarchy, statement.grouping)
    _save(hierarchy, statement.span, context)


def _edited(name: tree.Name, context: Context) -> Hierarchy:
    """Named by itself, or by the attribute that it is for."""
    definitions = context.definitions
    own = [
        h for h in definitions.all(Hierarchy) if (h.attribute or "").lower() == name.text.lower()
    ]
    is_named = definitions.find(Hierarchy, name.text) or len(own) != 1
    return definitions.get(Hierarchy, name) if is_named else own[0]


def _save(hierarchy: Hierarchy, place: Span, context: Context) -> None:
    read_graph(hierarchy, context, place)
    ordered = sorted((Decimal(low), Decimal(high), low, high) for low, high, _ in hierarchy.ranges)
    for lower, upper in pairwise(ordered):
        if upper[0] < lower[1] or upper[0] == lower[0]:
            ranges = " and ".join(f"{{{low} .. {high}}}" for *_, low, high in (lower, upper))
            raise Error(f"The ranges {ranges} overlap.", place)
    context.definitions.put(hierarchy)


def _of_columns(
    hierarchy: Hierarchy, statement: tree.DefineHierarchy, context: Context
) -> Hierarchy | None:
    chain = _as_chain(statement)
    selections = statement.columns or _as_column_sets(statement) or chain
    if not selections:
        return None
    if statement.tables is None:
        levels = [_bare_level(selection) for selection in selections]
        return replace(hierarchy, levels=levels)
    try:
        base, columns = read_base(
            statement.tables,
            statement.where,
            context,
            lambda b: list(map(b.expression, selections)),
        )
    except UnknownNameError as error:
        if chain and statement.attribute and error.what == "column":
            return None  # They are concepts after all.
        raise
    if len(chain) == 2:
        return replace(hierarchy, edges=[selection.expression.text for selection in chain])
    return replace(hierarchy, levels=_levels(columns, base))


def _as_chain(statement: tree.DefineHierarchy) -> tuple[tree.Selection, ...]:
    """`child < parent`, or `street < city < country`."""
    match statement.groupings:
        case [tree.Grouping(groups=groups, derivation=None, condition=None)] if statement.tables:
            if not any(group.level or group.span.text.startswith("{") for group in groups):
                return tuple(tree.Selection(group.span) for group in groups)
    return ()


def _as_column_sets(statement: tree.DefineHierarchy) -> tuple[tree.Selection, ...]:
    """The 1996 form {city, state, country} < {state, country}."""
    match statement.groupings:
        case [tree.Grouping(groups=[lower, higher])] if set(higher.members) < set(lower.members):
            names = [m for m in lower.members if m not in higher.members] + list(higher.members)
            return tuple(tree.Selection(Span.of(quote_name(str(name)))) for name in names)
    return ()


def _bare_level(selection: tree.Selection) -> dict[str, Any]:
    text = selection.expression.text
    if len(path := path_of(text) or []) != 1:
        raise Error(
            "A level that is not a plain column needs its tables, after ON.", selection.expression
        )
    name = selection.alias.text if selection.alias else path[0]
    return {"text": text, "name": name, "column": path[0], "table_names": []}


def _levels(columns: list[Expression], base: Source) -> list[dict[str, Any]]:
    uses = Counter(column.name.lower() for column in columns)
    levels: list[dict[str, Any]] = []
    for column in columns:
        origins = base.tables.origins(column.sql)
        tables = sorted({name for origin in origins for name in origin.scope.names})
        is_shared = uses[column.name.lower()] > 1 and tables
        name = f"{tables[0]}_{column.name}" if is_shared else column.name
        if any(level["name"].lower() == name.lower() for level in levels):
            raise Error(
                f"The hierarchy has two levels named {name}.", column.span, "Rename one with AS."
            )
        own = origins[0].column if origins else None
        levels.append({"text": column.text, "name": name, "column": own, "table_names": tables})
    return levels


def _of_concepts(
    hierarchy: Hierarchy, statement: tree.DefineHierarchy, context: Context
) -> Hierarchy:
    earlier = None if statement.name else context.definitions.find(Hierarchy, hierarchy.name)
    if earlier and not (earlier.levels or earlier.edges or statement.tables):
        # The 1996 dialect builds an attribute's hierarchy up, a statement at a time.
        is_new = hierarchy.statement not in earlier.statement.split("\n")
        hierarchy = replace(
            earlier, statement=earlier.statement + f"\n{hierarchy.statement}" * is_new
        )

    def check(base: Source) -> None:
        if statement.attribute:
            base.expression(tree.Selection(statement.attribute.span))
        for condition in filter(None, (grouping.condition for grouping in statement.groupings)):
            base.condition(condition)

    base = statement.tables and read_base(statement.tables, statement.where, context, check)[0]
    for grouping in statement.groupings:
        if (grouping.derivation or grouping.condition) and base is None:
            raise Error("This needs the table that it reads, after ON.", grouping.span)
        hierarchy = _with_grouping(hierarchy, grouping)
        if grouping.derivation and base:
            ranges = derive_ranges(grouping.derivation, grouping.groups[0], base)
            attribute = hierarchy.attribute or grouping.derivation.attribute.text
            hierarchy = replace(hierarchy, attribute=attribute, ranges=hierarchy.ranges + ranges)
    return hierarchy


def _with_grouping(hierarchy: Hierarchy, grouping: tree.Grouping) -> Hierarchy:
    links, ranges = _links(grouping)
    rules = []
    if grouping.condition:
        if len(grouping.groups[0].members) > 1 or ranges:
            raise Error("A rule is for one concept.", grouping.groups[0].span)
        rules = [[grouping.condition.text, str(grouping.groups[0].members[0])]]
    names = {
        member: group.level
        for group in grouping.groups
        for member in group.members
        if group.level and isinstance(member, str) and not is_top(member)
    }
    return replace(
        hierarchy,
        links=hierarchy.links + [link for link in links if link not in hierarchy.links],
        ranges=hierarchy.ranges + [bounds for bounds in ranges if bounds not in hierarchy.ranges],
        rules=hierarchy.rules + rules,
        level_names=hierarchy.level_names | names,
    )


def _without(hierarchy: Hierarchy, grouping: tree.Grouping) -> Hierarchy:
    links, ranges = _links(grouping)
    for *member, parent in links + ranges:
        if [*member, parent] not in hierarchy.links + hierarchy.ranges:
            known = (child for child, own in hierarchy.links if own == parent)
            raise unknown(
                f"concept under {parent}", " .. ".join(member), known, grouping.groups[0].span
            )
    return replace(
        hierarchy,
        links=[link for link in hierarchy.links if link not in links],
        ranges=[bounds for bounds in hierarchy.ranges if bounds not in ranges],
    )


def _links(grouping: tree.Grouping) -> tuple[list[list[str]], list[list[str]]]:
    links, ranges = [], []
    for lower, higher in pairwise(grouping.groups):
        for parent in higher.members:
            if isinstance(parent, tree.Range):
                raise Error("A range holds values, so it stands on the left of <.", higher.span)
            for member in lower.members:
                if isinstance(member, str):
                    links.append([member, parent])
                else:
                    ranges.append(
                        [*member, f"{member.low} .. {member.high}" if is_top(parent) else parent]
                    )
    return links, ranges
