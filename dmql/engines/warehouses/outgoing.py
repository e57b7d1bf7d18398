"""A query's rows on their way to a warehouse, in the few types that every driver takes."""

import re
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from dmql.engines.duckdb_engine import Column
from dmql.engines.warehouses.dialects.dialect import INSTANT, LARGEST_DOUBLE, NESTED, Dialect, Field
from dmql.engines.warehouses.drivers import Driver
from dmql.engines.warehouses.federation import Federation
from dmql.engines.warehouses.warehouse import Warehouse

if TYPE_CHECKING:
    from dmql.engines.spark.views import Kept


class Outgoing:
    def __init__(
        self,
        federation: Federation,
        warehouse: Warehouse,
        query: str,
        parameters: Any,
        targets: list[tuple[Column, Field]],
    ) -> None:
        """Computes them. Those of a cluster stay there if they can."""
        self._federation, self._dialect, self._targets = federation, warehouse.dialect, targets
        self.fields = [field for _, field in targets]
        self._rows = self._kept(warehouse, query, parameters) or self._held(query, parameters)
        self.count: int = self._rows.num_rows

    def _in_plain_types(self, query: str) -> str:
        names = [f"c{number}" for number in range(len(self._targets))]
        cells = ", ".join(
            f"{_plain(name, own.type, self._dialect.takes_list(field.declared))} AS {name}"
            for name, (own, field) in zip(names, self._targets, strict=True)
        )
        return f"SELECT {cells} FROM (\n{query}\n) AS _dmql_new({', '.join(names)})"

    def _kept(self, warehouse: Warehouse, query: str, parameters: Any) -> "Kept | None":
        if not warehouse.is_cluster:
            return None
        from dmql.engines.spark.views import kept

        rows = self._federation.on_cluster(self._in_plain_types(query), parameters)
        return kept(rows, self._federation.engine) if rows and rows.warehouse is warehouse else None

    def _held(self, query: str, parameters: Any) -> pa.Table:
        engine, dialect = self._federation.engine, self._dialect
        gathered = self._federation.gathered(query, parameters)
        rows = engine.run_locally(self._in_plain_types(gathered), parameters)[0]
        exposed, cells = engine.expose(rows), []
        for name, field in zip(rows.column_names, self.fields, strict=True):
            cell, is_float = name, rows[name].type == pa.float64()
            for test, value, what, instead in _lacking(dialect, name) * is_float:
                if engine.rows(f"FROM {exposed} WHERE {test} LIMIT 1"):
                    cell = f"if({test}, {value}, {cell})"
                    notice = f"{dialect.name} has no {what}, so {field.name} holds {instead}."
                    self._federation.notices.append(notice)
            cells.append(f"{cell} AS {name}")
        return engine.query(f"SELECT {', '.join(cells)} FROM {exposed}")

    def insert(self, driver: Driver, path: str) -> None:
        names = ", ".join(self._dialect.quote(field.name) for field in self.fields)
        self._send(driver, f"INSERT INTO {path} ({names})", [""] * len(self.fields))

    def create(self, driver: Driver, path: str) -> None:
        """In one statement."""
        aliases = [f" AS {self._dialect.quote(field.name)}" for field in self.fields]
        self._send(driver, f"CREATE TABLE {path} AS", aliases)

    def _send(self, driver: Driver, head: str, aliases: list[str]) -> None:
        def values(cells: list[str]) -> str:
            return ", ".join(
                self._dialect.stored(cell, own.type, field.declared) + alias
                for cell, (own, field), alias in zip(cells, self._targets, aliases, strict=True)
            )

        if isinstance(rows := self._rows, pa.Table):
            driver.insert(head, values, rows)
        else:
            driver.rows(f"{head} SELECT {values(rows.column_names)} FROM {rows.view}")


def _lacking(dialect: Dialect, name: str) -> list[tuple[str, str, str, str]]:
    """For each double that it cannot hold: a test, a stand-in, and the words for both."""
    nan = f"isnan({name})", "NULL", "NaN", "NULL"
    infinity = (
        f"isinf({name})",
        f"sign({name}) * {LARGEST_DOUBLE}",
        "infinity",
        "the largest number",
    )
    return [nan] * (not dialect.has_nan) + [infinity] * (not dialect.has_infinity)


def _plain(sql: str, sql_type: str, takes_list: bool) -> str:
    if re.fullmatch(rf"BOOLEAN|DATE|TIMESTAMP|{INSTANT}", sql_type):
        sql = f"({sql}::{sql_type})"
    if re.fullmatch("U?(TINY|SMALL)INT|U?INTEGER|BIGINT", sql_type):
        return f"{sql}::BIGINT"
    if sql_type in ("FLOAT", "DOUBLE"):
        return f"{sql}::DOUBLE"
    if sql_type == INSTANT:
        return f"({sql} AT TIME ZONE 'UTC')::VARCHAR || if(isfinite({sql}), '+00', '')"
    if sql_type.endswith("[]") and takes_list:
        return f"{sql}::VARCHAR[]"
    if re.fullmatch(NESTED, sql_type, re.DOTALL):
        return f"to_json({sql})::VARCHAR"
    return sql if sql_type in ("BOOLEAN", "BLOB") else f"{sql}::VARCHAR"
