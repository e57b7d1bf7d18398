"""Finds the warehouses' tables in a query, and plans what to fetch."""

import re
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import duckdb

from dmql.engines.duckdb_engine import Column, Engine
from dmql.engines.warehouses.pushdown.fetches import Fetch
from dmql.engines.warehouses.pushdown.flattening import is_row_by_row, is_steady
from dmql.engines.warehouses.pushdown.relations import Relations, limit_of
from dmql.engines.warehouses.pushdown.splitting import Splitter, is_remote
from dmql.engines.warehouses.pushdown.syntax import (
    Node,
    Syntax,
    become,
    children,
    copy,
    has,
    is_query,
    named_table,
    names_of,
    walk,
)
from dmql.engines.warehouses.warehouse import Sample, Table
from dmql.sql import literal, quote_name

_STAND_IN = f"_dmql_{uuid.uuid4().hex}_"


class Plan(NamedTuple):
    sql: str
    fetches: dict[str, Fetch]
    """By the name that stands for their rows."""

    def local(self, rows: Callable[[Fetch], str]) -> str:
        return _filled(self.sql, {name: rows(fetch) for name, fetch in self.fetches.items()})


def _filled(sql: str, subqueries: dict[str, str]) -> str:
    return re.sub(rf"{_STAND_IN}\d+", lambda found: subqueries[found[0]], sql)


class Planner:
    def __init__(
        self,
        query: Node,
        syntax: Syntax,
        engine: Engine,
        find: Callable[[list[str]], Table | None],
        parameters: Any,
    ) -> None:
        self.query, self._syntax, self._engine, self._find = query, syntax, engine, find
        self._prefixes: set[tuple[str, ...]] = set()
        self._mark(query, frozenset())
        self.is_remote = is_remote(query)
        for node in list(walk(query)) if self.is_remote else ():
            if node.get("class") == "PARAMETER" and parameters:
                become(node, syntax.expression(literal(_value(node["identifier"], parameters))))
            for length in (3, 2):  # wh.public.orders.id is orders.id.
                if tuple(names_of(node)[:length]) in self._prefixes and names_of(node)[length:]:
                    del node["column_names"][: length - 1]

    def _mark(self, node: Node, ctes: frozenset[str]) -> None:
        """Gives each warehouse's table the key `remote`."""
        if node.get("type") == "BASE_TABLE":
            path = node["qualified_name"]["path"]
            if (path[1:] or path[0].lower() not in ctes) and (table := self._find(path)):
                node.update(remote=table, alias=node["alias"] or path[-1])
                _push_sample(node, node)
                self._prefixes |= {tuple(map(str.lower, path[at:])) for at in range(len(path) - 1)}
        if is_query(node):
            for item in node.get("select_list", ()):  # Or it would be named after its rewriting.
                if not item["alias"] and has(item, "SUBQUERY") and not has(item, "STAR"):
                    item["alias"] = self._syntax.expression_text(item)
            ctes |= {node.get("cte_name", "").lower()}
            for entry in node["cte_map"]["map"]:
                self._mark(entry["value"], ctes)
                ctes |= {entry["key"].lower()}
        for child in children([own for key, own in node.items() if key != "cte_map"]):
            self._mark(child, ctes)
        if "remote" in node.get("from_table", ()) and not node["from_table"]["sample"]:
            _push_sample(node, node["from_table"])

    def stubbed(self, query: Node) -> str:
        query = copy(query)
        stubs: dict[str, str] = {}
        for node in list(walk(query)):
            if table := node.pop("remote", None):
                pairs = zip(table.fields, table.names, strict=True)
                blanks = ", ".join(f"NULL::{f.type} AS {quote_name(own)}" for f, own in pairs)
                stubs[name := f"{_STAND_IN}{len(stubs)}"] = f"(SELECT {blanks} WHERE false)"
                kept = {key: node[key] for key in ("column_name_alias", "sample")}
                become(node, {**named_table(name, ""), **kept})
        return _filled(self._syntax.text(query), stubs)

    def _describe(self, query: Node) -> list[Column]:
        return self._syntax.columns(self.stubbed(query))

    @cached_property
    def _relations(self) -> Relations:
        return Relations(self._syntax, self._engine.functions, self._describe)

    def plan(self) -> Plan:
        """A rewrite that has lost a name or changed a type shows when it is bound."""
        expected = self._describe(self.query)
        if self.query.get("from_table", {}).get("show_type") == "DESCRIBE":
            return Plan(self.stubbed(self.query), {})
        with suppress(duckdb.BinderException):
            plan = self._split(is_bold=True)
            if self._syntax.columns(plan.local(Fetch.empty)) == expected:
                return plan
        return self._split(is_bold=False)

    def _split(self, *, is_bold: bool) -> Plan:
        query = copy(self.query)
        fetches: dict[str, Fetch] = {}

        def stand_in(fetch: Fetch) -> str:
            fetches[name := f"{_STAND_IN}{len(fetches)}"] = fetch
            return name

        if is_bold:
            self._inline(query, {})
        Splitter(self._relations, stand_in, is_bold=is_bold).split(query)
        return Plan(self._syntax.text(query), fetches)

    def _can_inline(self, body: Node) -> bool:
        """Whether a warehouse can give a CTE, or else the rows that it works on one by one."""
        relations = self._relations
        if limit_of(body):
            return False
        return bool(relations.of_query(body)) or (
            is_row_by_row(body, relations)
            and is_steady(body["where_clause"] or [], relations)
            and not any(map(is_query, walk(list(body.values()))))
            and bool(relations.of_table(body["from_table"]))
        )

    def _inline(self, node: Node, ctes: dict[str, Node | None]) -> None:
        """Writes out each CTE that a warehouse can give, where the rest may then join it there."""
        if node.get("type") == "BASE_TABLE" and "remote" not in node:
            name, *others = node["qualified_name"]["path"]
            if not others and (cte := ctes.get(name.lower())):
                given = node["column_name_alias"]
                node.update(
                    type="SUBQUERY",
                    alias=node["alias"] or name,
                    subquery={"node": copy(cte["query_node"])},
                    column_name_alias=given + cte["aliases"][len(given) :],
                )
                for key in node.keys() - {
                    "type",
                    "alias",
                    "sample",
                    "subquery",
                    "column_name_alias",
                }:
                    del node[key]
                return
        if is_query(node):
            ctes = {**ctes, node.get("cte_name", "").lower(): None}
            for entry in list(entries := node["cte_map"]["map"]):
                self._inline(cte := entry["value"], ctes)
                is_given = self._can_inline(cte["query_node"])
                ctes = {**ctes, entry["key"].lower(): cte if is_given else None}
                entries[:] = [own for own in entries if own is not entry or not is_given]
        for child in children([own for key, own in node.items() if key != "cte_map"]):
            self._inline(child, ctes)


def _push_sample(owner: Node, table: Node) -> None:
    """Has the warehouse draw a query's or a table's sample from that table, if it can."""
    if sample := owner["sample"]:
        size, seed = sample["sample_size"]["value"], sample["seed"]
        asked = Sample(size, sample["is_percentage"], seed if seed >= 0 else None)
        if drawn := table["remote"].warehouse.sampled(table["remote"], asked, table["alias"]):
            table["remote"], owner["sample"] = drawn, None


def _value(identifier: str, parameters: Any) -> object:
    if isinstance(parameters, Mapping):
        return parameters[identifier.lower()]
    return parameters[int(identifier) - 1]
