"""Which of a relation's columns the rest of a query reads. It may name too many, never too few."""

from typing import TypeAlias

from dmql.engines.warehouses.pushdown.relations import Member, Relation, Relations
from dmql.engines.warehouses.pushdown.syntax import (
    Node,
    after_from,
    is_plain_star,
    is_query,
    names_of,
    walk,
)

Paths: TypeAlias = set[tuple[str, ...]]
"""The columns that something names, in lower case."""


def paths_in(
    select: Node, tables: list[Node], relations: Relations, starred: Paths | None = None
) -> Paths | None:
    """Those named outside some of its tables, or None for all. `starred` is what * stands for."""
    items, *late = after_from(select)
    early = [items, select["from_table"], select["where_clause"], select["group_expressions"]]
    # Past GROUP BY, a name that is no key can only mean an alias.
    aliases = {(item["alias"].lower(),) for item in items if relations.is_grouped(select)}
    paths, skipped = set(starred or ()), set(map(id, tables))
    for clauses, others in (early, set()), (late, aliases):
        for node in walk(clauses, lambda own: id(own) in skipped or is_query(own)):
            if id(node) in skipped:
                continue
            if _names_any(node) and (starred is None or not is_plain_star(node)):
                return None
            if is_query(node) or relations.is_aggregate(node):
                paths |= {tuple(names_of(own)) for own in walk(node)}
            paths |= {tuple(names_of(node))} - others
            paths |= {(name.lower(),) for name in node.get("using_columns", ())}
    return paths - {()}


def _names_any(node: Node) -> bool:
    return (
        node.get("class") in ("STAR", "POSITIONAL_REFERENCE") or node.get("ref_type") == "NATURAL"
    )


def paths_within(subquery: Node, paths: Paths | None) -> Paths | None:
    """What an outer query's paths may mean among a subquery's columns."""
    if paths is None or (subquery["alias"].lower(),) in paths:
        return None
    return {path[at:] for path in paths for at in range(len(path))}


def qualifiers_of(relation: Relation, paths: Paths) -> set[str]:
    return {path[0] for path in paths if path[1:]} & {m.table.lower() for m in relation.members}


def members_read(relation: Relation, paths: Paths | None) -> list[Member]:
    """A path may go on into a column, or stop at a table and so mean its whole row."""
    if paths is None:
        return relation.members
    pairs = {(member.table.lower(), member.name.lower()) for member in relation.members}
    names = {name for _, name in pairs}
    firsts = {path[0] for path in paths if path[:2] not in pairs}
    rows = {path[0] for path in paths if not path[1:]} - names
    qualified = {path[:2] for path in paths}
    return [
        member
        for member in relation.members
        if (member.table.lower(), member.name.lower()) in qualified
        or (member.name.lower() in firsts and not member.is_merged)
        or member.table.lower() in rows
    ]
