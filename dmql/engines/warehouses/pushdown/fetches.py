"""A query for a warehouse, and how its rows stand in the SQL that is left to DuckDB."""

from dataclasses import replace
from typing import NamedTuple

from dmql.engines.warehouses.pushdown.relations import Member, Relation
from dmql.engines.warehouses.pushdown.terms import Term
from dmql.engines.warehouses.warehouse import Warehouse
from dmql.sql import quote_name


class Fetch(NamedTuple):
    warehouse: Warehouse
    sql: str
    types: list[str]
    """DuckDB's, for the columns c0, c1, ..."""
    columns: str
    """What the rest of the query sees, in terms of those."""
    condition: str = ""
    has_base_rows: bool = False
    """Whether they are neither groups nor just the first few."""

    @staticmethod
    def of(
        relation: Relation,
        keys: dict[Term, str],
        aggregates: dict[Term, str],
        limit: int | None = None,
    ) -> "Fetch":
        """Takes DuckDB's types by term. With any aggregates, the keys are grouped."""
        dialect, types = relation.warehouse.dialect, {**keys, **aggregates}
        outputs = [dialect.output(*term) for term in types]
        grouping = [Term(sql, key.kind) for sql, key in zip(outputs, keys, strict=False)]
        sql = replace(relation, limit=limit).select(
            outputs or ["1"], grouping if aggregates else None
        )
        are_base = not (aggregates or relation.is_summary) and limit is None
        kinds = list(types.values()) or ["INTEGER"]
        return Fetch(relation.warehouse, sql, kinds, "c0 AS _dmql_none", has_base_rows=are_base)

    def over(self, rows: str) -> str:
        """The subquery that reads the rows that came."""
        typed = (f"{self._cast(f'c{n}', own)} AS c{n}" for n, own in enumerate(self.types))
        where = f" WHERE {self.condition}" if self.condition else ""
        return f"(SELECT {self.columns} FROM (SELECT {', '.join(typed)} FROM {rows}){where})"

    def empty(self) -> str:
        blanks = ", ".join(f"NULL AS c{number}" for number in range(len(self.types)))
        return self.over(f"(SELECT {blanks} WHERE false)")

    def _cast(self, sql: str, sql_type: str) -> str:
        is_json = sql_type.endswith("]") and not self.warehouse.dialect.has_lists
        return f"{sql}::JSON::{sql_type}" if is_json else f"{sql}::{sql_type}"


def shown(members: list[Member], places: dict[Term, str], qualifiers: set[str]) -> list[str]:
    """Members as columns. A struct named after each of some tables stands for that table."""
    names = [member.name.lower() for member in members if not member.is_merged]
    columns = [
        f"{places[member.term]} AS {quote_name(member.name)}"
        for member in members
        if not member.is_merged
        and names.count(member.name.lower()) == 1
        and member.name.lower() not in qualifiers
    ]
    for table in sorted(qualifiers):
        own = [m for m in members if m.table.lower() == table]
        fields = ", ".join(f"{quote_name(m.name)} := {places[m.term]}" for m in own)
        columns += [f"struct_pack({fields}) AS {quote_name(table)}"] * bool(own)
    return columns
