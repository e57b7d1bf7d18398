"""Rewrites that bring a query's aggregates next to the warehouse's table."""

import json

from dmql.engines.warehouses.pushdown.relations import Relations
from dmql.engines.warehouses.pushdown.syntax import (
    Node,
    after_from,
    become,
    conjunction,
    conjuncts,
    copy,
    function_of,
    has,
    names_of,
    own_nodes,
    walk,
)

_OPAQUE = ("SUBQUERY", "STAR", "POSITIONAL_REFERENCE", "WINDOW", "LAMBDA")


def is_steady(tree: object, relations: Relations) -> bool:
    """Whether its functions, but for aggregates, take one row and always give the same for it."""
    functions = relations.functions
    names = filter(None, map(function_of, walk(tree)))
    return all(name in functions.aggregates or functions.is_by_row(name) for name in names)


def is_row_by_row(query: Node, relations: Relations) -> bool:
    """Whether each row of its FROM that passes its WHERE gives one row, up to any LIMIT."""
    return (
        query["type"] == "SELECT_NODE"
        and all(own["type"] == "LIMIT_MODIFIER" for own in query["modifiers"])
        and not (query["sample"] or query["qualify"] or query["from_table"].get("sample"))
        and not relations.is_grouped(query)
        and not has(query["select_list"], "WINDOW")
        and is_steady(query["select_list"], relations)
    )


def _shape(expression: Node) -> str:
    nodes = walk(copy(expression))
    first = next(nodes)
    for node in (first, *nodes):
        for key in ("alias", "query_location", "query_location_length"):
            node.pop(key, None)
    return json.dumps(first).lower()


def merge_subquery(select: Node, relations: Relations) -> bool:
    """Has a query read what its lone subquery reads, by writing out that one's columns."""
    table = select["from_table"]
    if table["type"] != "SUBQUERY" or table["column_name_alias"] or table["sample"]:
        return False
    inner = table["subquery"]["node"]
    if not is_row_by_row(inner, relations) or inner["modifiers"] or inner["cte_map"]["map"]:
        return False
    items, clauses = (
        inner["select_list"],
        [after_from(select), select["group_expressions"], select["where_clause"]],
    )
    if select["having"] or select["sample"] or has([items, clauses], *_OPAQUE):
        return False
    if any(own.get("orders") for own in select["modifiers"]):
        return False
    meanings = {(own["alias"] or "".join(names_of(own)[-1:])).lower(): own for own in items}
    aliases = {own["alias"].lower() for own in items if [own["alias"].lower()] != names_of(own)}
    read = {names_of(own)[0] for own in walk([items, inner["where_clause"]]) if names_of(own)}
    uses = [own for own in own_nodes(clauses) if names_of(own)]
    is_clear = len(meanings) == len({*map(_shape, items)}) == len(items) and read.isdisjoint(
        aliases
    )
    if not is_clear or any(own["class"] == "CONSTANT" for own in items):
        return False
    if not all(
        names_of(own)[-1] in meanings and names_of(own)[:-1] in ([], [table["alias"].lower()])
        for own in uses
    ):
        return False
    for item in select["select_list"]:
        own_name = item["column_names"][-1] if names_of(item) else None
        item["alias"] = item["alias"] or own_name or relations.syntax.expression_text(item)
    for use in uses:
        become(use, copy(meanings[names_of(use)[-1]]))
    tests = conjuncts(inner["where_clause"]) + conjuncts(select["where_clause"])
    select.update(from_table=inner["from_table"], where_clause=conjunction(tests))
    return True


def split_grouping_sets(select: Node, relations: Relations) -> bool:
    """Makes a union of sets that no one of them covers, as all keys at once may part every row."""
    sets, keys = select["group_sets"], list(map(_shape, select["group_expressions"]))
    if not sets or max(map(len, sets)) == len(keys) or select["modifiers"] or select["having"]:
        return False
    if select["qualify"] or select["cte_map"]["map"] or has(select["select_list"], *_OPAQUE):
        return False
    if any(own["class"] == "CONSTANT" for own in select["group_expressions"]):
        return False
    places = [
        keys.index(own) if own in keys else None for own in map(_shape, select["select_list"])
    ]
    others = [
        own for own, place in zip(select["select_list"], places, strict=True) if place is None
    ]
    if any(map(names_of, walk(others, relations.is_aggregate))):
        return False
    syntax = relations.syntax
    columns = relations.describe(select)
    branches = []
    for numbers in sets:
        branch = copy(select)
        branch["group_expressions"] = [branch["group_expressions"][number] for number in numbers]
        branch["group_sets"] = [list(range(len(numbers)))] if numbers else []
        for item, place, column in zip(branch["select_list"], places, columns, strict=True):
            item["alias"] = column.name
            if place is not None and place not in numbers:
                become(item, syntax.expression(f"NULL::{column.type}"))
        if not relations.is_grouped(branch):
            return False
        branches.append(branch)
    become(select, {**syntax.query("SELECT 1 UNION ALL SELECT 1"), "children": branches})
    return True
