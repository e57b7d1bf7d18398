"""DuckDB's syntax trees, as `json_serialize_sql` gives them."""

import json
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import duckdb

from dmql.engines.duckdb_engine import Column

Node: TypeAlias = dict[str, Any]

_CHANGES = ("exclude_list", "replace_list", "rename_list", "qualified_exclude_list", "expr")
"""What a star can do to its columns."""


class Syntax:
    def __init__(self, database: duckdb.DuckDBPyConnection) -> None:
        self.database = database
        self._blank: Node | None = None

    def _call(self, function: str, argument: str) -> str:
        return self.database.execute(f"SELECT {function}(?)", [argument]).fetchall()[0][0]

    def parse(self, sql: str) -> Node | None:
        """None unless it is one query."""
        statements = json.loads(self._call("json_serialize_sql", sql)).get("statements", [])
        return statements[0]["node"] if len(statements) == 1 else None

    def query(self, sql: str) -> Node:
        node = self.parse(sql)
        assert node, sql
        return node

    def expression(self, sql: str) -> Node:
        return self.query(f"SELECT {sql}")["select_list"][0]

    def select(self, expressions: list[Node], table: Node | None = None) -> Node:
        self._blank = self._blank or self.query("SELECT 1")
        node = {**copy(self._blank), "select_list": expressions}
        return {**node, "from_table": table or node["from_table"]}

    def text(self, query: Node) -> str:
        tree = {"error": False, "statements": [{"node": query}]}
        return self._call("json_deserialize_sql", json.dumps(tree))

    def expression_text(self, expression: Node) -> str:
        """Which is also the name of its column, if it has no other."""
        return self.text(self.select([{**expression, "alias": ""}])).removeprefix("SELECT ")

    def columns(self, sql: str) -> list[Column]:
        relation = self.database.sql(sql)
        return list(map(Column, relation.columns, map(str, relation.types)))


def copy(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: copy(value) for key, value in tree.items()}
    return list(map(copy, tree)) if isinstance(tree, list) else tree


def become(node: Node, other: Node) -> None:
    """In place, under the same alias."""
    other = {**other, **({"alias": node["alias"]} if "alias" in node else {})}
    node.clear()
    node.update(other)


def children(tree: Any) -> Iterator[Node]:
    for value in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(value, dict):
            yield value
        elif isinstance(value, list):
            yield from children(value)


def walk(tree: Any, stop: Callable[[Node], bool] = lambda _: False) -> Iterator[Node]:
    """A node or a list of them, and all beneath, but not beneath those that `stop` picks."""
    pending = list(children([tree]))[::-1]
    while pending:
        yield (node := pending.pop())
        if not stop(node):
            pending += list(children(node))[::-1]


def is_query(node: Node) -> bool:
    return isinstance(node.get("type"), str) and node["type"].endswith("_NODE")


def own_nodes(tree: Any) -> Iterator[Node]:
    """Leaves out what is inside subqueries."""
    return walk(tree, is_query)


def has(tree: Any, *classes: str) -> bool:
    return any(node.get("class") in classes for node in own_nodes(tree))


def function_of(node: Node) -> str | None:
    return node["function_name"].lower() if node.get("class") == "FUNCTION" else None


def arguments(call: Node) -> list[Node]:
    return [argument["expression"] for argument in call["arguments"]]


def is_plain_call(call: Node) -> bool:
    """Whether an aggregate has one argument at most, and no order."""
    return not (call["arguments"][1:] or call["order_bys"]["orders"] or call["export_state"])


def only_argument(call: Node) -> Node | None:
    return next(iter(arguments(call)), None)


def names_of(node: Node) -> list[str]:
    """Those of a column reference, in lower case."""
    return [name.lower() for name in node["column_names"]] if "column_names" in node else []


def reference(name: str) -> Node:
    return {"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": "", "column_names": [name]}


def named_table(name: str, alias: str) -> Node:
    return {"type": "BASE_TABLE", "alias": alias, "table_name": name, "column_name_alias": []}


def conjuncts(condition: Node | None) -> list[Node]:
    if condition and condition["type"] == "CONJUNCTION_AND":
        return [own for child in condition["children"] for own in conjuncts(child)]
    return [condition] if condition else []


def conjunction(conditions: list[Node]) -> Node | None:
    if len(conditions) < 2:
        return next(iter(conditions), None)
    return {"class": "CONJUNCTION", "type": "CONJUNCTION_AND", "children": conditions}


def literal_of(node: Node | None, kind: str) -> str | None:
    """The text of a constant that is written as a STRING or an INTEGER."""
    own = node.get("literal") if node else None
    return own["text"] if own and own["kind"] == kind else None


def after_from(select: Node) -> list[Any]:
    """The clauses that see groups, if there are any."""
    modifiers = [own for own in select["modifiers"] if not _orders_by_all(own)]
    return [select["select_list"], select["having"], select["qualify"], modifiers]


def _orders_by_all(modifier: Node) -> bool:
    keys = [order["expression"] for order in modifier.get("orders", ())]
    return len(keys) == 1 and keys[0]["class"] == "STAR" and not any(map(keys[0].get, _CHANGES))


def is_plain_star(node: Node) -> bool:
    return node.get("class") == "STAR" and not any(map(node.get, (*_CHANGES, "columns")))
