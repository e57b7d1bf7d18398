"""CREATE TABLE ... AS and INSERT, into a warehouse. Each is done whole or not at all."""

import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from dmql.engines.duckdb_engine import Column
from dmql.engines.warehouses.dialects.dialect import INSTANT, NESTED, Field
from dmql.engines.warehouses.dialects.spark import Spark
from dmql.engines.warehouses.drivers import Driver
from dmql.engines.warehouses.federation import Federation, missing
from dmql.engines.warehouses.statements import Write, write_of
from dmql.engines.warehouses.warehouse import Table, Warehouse
from dmql.errors import Error, unknown
from dmql.sql import literal, quote_name

if TYPE_CHECKING:
    from dmql.engines.spark.views import Kept

_Rows: TypeAlias = "pa.Table | Kept"
_LARGEST = "1.7976931348623157e308"


def write(federation: Federation, sql: str, parameters: Any) -> int | None:
    """How many rows it wrote, or None if the statement writes to no warehouse."""
    asked = write_of(sql)
    if asked is None or (place := federation.place(asked.path)) is None:
        return None
    (warehouse, schema), name, engine = place, asked.path[-1], federation.engine
    is_new = "CREATE" in sql.lstrip()[:6].upper()
    if not asked.path[1:] and not is_new and not federation.find(asked.path):
        return None
    if not asked.verb:
        hint = "For a table of DuckDB's own, write TEMP, or main. before its name."
        raise Error(
            f"dmql writes to {warehouse.name} only by CREATE TABLE ... AS and INSERT.", hint=hint
        )
    if not warehouse.dialect.is_writable:
        hint = "Write a Parquet file with COPY, and load that."
        raise Error(f"dmql does not write to {warehouse.dialect.name}.", hint=hint)
    if engine.is_read_only:
        raise Error(f"This connection is read-only, so it cannot write to {warehouse.name}.")
    table = warehouse.find(schema, name)
    if warehouse.find_schema(schema) is None or (table is None and not is_new):
        raise missing(warehouse, schema, name)
    if table and "unless" in asked.flags:
        return 0
    if table and is_new and "replace" not in asked.flags:
        hint = "Add rows with INSERT, or write CREATE OR REPLACE TABLE."
        raise Error(f"{warehouse.name} already has a table {table.name}.", hint=hint)
    with engine.transaction(), engine.scratch_space():
        if not engine.owns_transaction:
            message = f"A write to {warehouse.name} cannot be part of DuckDB's transaction."
            raise Error(
                message, hint="COMMIT or ROLLBACK first. The write is a transaction by itself."
            )
        writer = _Writer(
            federation, table or Table(warehouse, warehouse.find_schema(schema) or "", name)
        )
        count = (
            writer.create(asked, parameters, bool(table))
            if is_new
            else writer.insert(asked, parameters)
        )
    if warehouse.is_guest and warehouse.dialect.has_savepoints:
        federation.notices.append(f"The write to {warehouse.name} waits for your commit.")
    return count


class _Writer:
    def __init__(self, federation: Federation, table: Table) -> None:
        self._federation, self._engine, self._table = federation, federation.engine, table
        self._warehouse: Warehouse = table.warehouse
        self._dialect = table.warehouse.dialect

    def _columns(self, query: str, parameters: Any) -> list[Column]:
        blank = self._federation.bindable(query, parameters)
        listing = self._engine.run_locally(f"DESCRIBE (FROM (\n{blank}\n))", parameters)[0]
        return list(map(Column, listing[0].to_pylist(), listing[1].to_pylist()))

    def insert(self, asked: Write, parameters: Any) -> int:
        query = asked.query
        columns, fields = self._columns(query, parameters), self._table.fields
        names = [own.name for own in columns] if "by_name" in asked.flags else asked.columns
        if names:
            known = dict(zip(map(str.lower, self._table.names), fields, strict=True))
            for name in names:
                if name.lower() not in known:
                    raise unknown("column", name, self._table.names, None)
            fields = [known[name.lower()] for name in names]
        if len(fields) != len(columns):
            message = f"The query gives {len(columns)} columns, where {len(fields)} are needed."
            raise Error(message, hint=f"They are {', '.join(field.name for field in fields)}.")
        columns = [
            own._replace(type=field.type) if field.type in self._dialect.converted_types else own
            for own, field in zip(columns, fields, strict=True)
        ]
        rows = self._rows(query, parameters, columns, fields)
        self._warehouse.write(lambda own: self._fill(own, self._table.path, columns, fields, rows))
        return rows.num_rows

    def create(self, asked: Write, parameters: Any, exists: bool) -> int:
        query = asked.query
        dialect, columns, path = self._dialect, self._columns(query, parameters), self._table.path
        names = [*asked.columns, *(own.name for own in columns[len(asked.columns) :])]
        if len(names) > len(columns):
            raise Error(f"The query gives {len(columns)} columns, and {len(names)} are named.")
        for name in (self._table.name, *names):
            if len(name.encode()) > dialect.longest_name:
                message = (
                    f"{dialect.name} takes names of up to {dialect.longest_name} bytes, not {name}."
                )
                raise Error(message, hint="Choose a shorter one, with AS for a column.")
        fields = [
            Field.of(name, own.type, dialect.column_type(own.type))
            for name, own in zip(names, columns, strict=True)
        ]
        layout = ", ".join(f"{dialect.quote(own.name)} {own.declared}" for own in fields)
        rows = self._rows(query, parameters, columns, fields)

        def in_one_transaction(driver: Driver) -> None:
            if exists:
                driver.rows(f"DROP TABLE {path}")
            driver.rows(f"CREATE TABLE {path} ({layout})")
            self._fill(driver, path, columns, fields, rows)

        def through_a_temporary_table(driver: Driver) -> None:
            if self._warehouse.is_guest and dialect.has_savepoints:
                message = f"In {dialect.name}, CREATE TABLE would commit the open transaction."
                raise Error(message, hint="Commit it or roll it back first.")
            staging = dialect.temporary(self._table.schema, f"_dmql_{uuid.uuid4().hex}")
            driver.rows(f"CREATE TEMPORARY TABLE {staging} ({layout})")
            try:
                self._fill(driver, staging, columns, fields, rows)
                dialect.publish(driver.rows, path, staging, layout, exists=exists)
            finally:
                with suppress(Exception):
                    driver.rows(f"DROP TABLE {staging}")

        def as_one_job(driver: Driver) -> None:
            def values(cells: list[str]) -> str:
                pairs = zip(self._stored(cells, columns, fields), names, strict=True)
                return ", ".join(f"{cell} AS {dialect.quote(name)}" for cell, name in pairs)

            new, old = (dialect.path(self._table.schema, f"dmql_{uuid.uuid4().hex}") for _ in "no")
            _insert(driver, f"CREATE TABLE {new if exists else path} AS", values, rows)
            if exists:
                try:
                    driver.rows(f"ALTER TABLE {path} RENAME TO {old}")
                except Exception:
                    driver.rows(f"DROP TABLE {new}")
                    raise
                driver.rows(f"ALTER TABLE {new} RENAME TO {path}")
                driver.rows(f"DROP TABLE {old}")

        if not self._table.schema and not dialect.has_transactions:
            raise Error(f"In {self._warehouse.name}, {self._table.name} is a temporary view.")
        work = in_one_transaction if dialect.can_undo_tables else through_a_temporary_table
        self._warehouse.write(work if dialect.has_transactions else as_one_job)
        return rows.num_rows

    def _stored(self, cells: list[str], columns: list[Column], fields: list[Field]) -> list[str]:
        triples = zip(cells, columns, fields, strict=True)
        return [self._dialect.stored(cell, own.type, f.declared) for cell, own, f in triples]

    def _fill(
        self, driver: Driver, path: str, columns: list[Column], fields: list[Field], rows: _Rows
    ) -> None:
        def values(cells: list[str]) -> str:
            return ", ".join(self._stored(cells, columns, fields))

        names = ", ".join(self._dialect.quote(field.name) for field in fields)
        _insert(driver, f"INSERT INTO {path} ({names})", values, rows)

    def _rows(
        self, query: str, parameters: Any, columns: list[Column], fields: list[Field]
    ) -> _Rows:
        """In the few types that every driver takes. Those of a cluster stay there if they can."""
        names = [f"c{number}" for number in range(len(columns))]
        cells = ", ".join(
            _plain(name, own.type, self._dialect.takes_list(field.declared)) + f" AS {name}"
            for name, own, field in zip(names, columns, fields, strict=True)
        )

        def plain(rows: str) -> str:
            return f"SELECT {cells} FROM (\n{rows}\n) AS _dmql_new({', '.join(names)})"

        if isinstance(self._dialect, Spark):
            from dmql.engines.spark.views import kept

            placed = self._federation.on_cluster(plain(query), parameters)
            if placed and placed.warehouse is self._warehouse:
                return kept(placed, self._engine)
        gathered = self._federation.gathered(query, parameters)
        return self._storable(self._engine.run_locally(plain(gathered), parameters)[0], fields)

    def _storable(self, rows: pa.Table, fields: list[Field]) -> pa.Table:
        dialect, exposed = self._dialect, self._engine.expose(rows)
        lacking = {} if dialect.has_nan else {"isnan({0})": ("NULL", "NaN", "NULL")}
        if not dialect.has_infinity:
            lacking["isinf({0})"] = f"sign({{0}}) * {_LARGEST}", "infinity", "the largest number"
        cells = list(rows.column_names)
        for number, name in enumerate(rows.column_names):
            for test, (value, what, instead) in (
                lacking.items() if rows[name].type == pa.float64() else ()
            ):
                if self._engine.rows(f"FROM {exposed} WHERE {test.format(name)} LIMIT 1"):
                    cells[number] = f"if({test}, {value}, {cells[number]})".format(name)
                    self._federation.notices.append(
                        f"{dialect.name} has no {what}, so {fields[number].name} holds {instead}."
                    )
        named = (
            f"{cell} AS {quote_name(name)}"
            for cell, name in zip(cells, rows.column_names, strict=True)
        )
        return self._engine.query(f"SELECT {', '.join(named)} FROM {exposed}")


def _insert(driver: Driver, head: str, values: Callable[[list[str]], str], rows: _Rows) -> None:
    if isinstance(rows, pa.Table):
        driver.insert(head, values, rows)
    else:
        driver.rows(f"{head} SELECT {values(rows.column_names)} FROM {rows.view}")


def _plain(sql: str, sql_type: str, takes_list: bool) -> str:
    if re.fullmatch(rf"BOOLEAN|DATE|TIMESTAMP|{INSTANT}", sql_type):
        sql = f"({sql}::{sql_type})"
    if re.fullmatch("U?(TINY|SMALL)INT|U?INTEGER|BIGINT", sql_type):
        return f"{sql}::BIGINT"
    if sql_type in ("FLOAT", "DOUBLE"):
        return f"{sql}::DOUBLE"
    if sql_type == INSTANT:
        return f"({sql} AT TIME ZONE 'UTC')::VARCHAR || if(isfinite({sql}), {literal('+00')}, '')"
    if sql_type.endswith("[]") and takes_list:
        return f"{sql}::VARCHAR[]"
    if re.fullmatch(NESTED, sql_type, re.DOTALL):
        return f"to_json({sql})::VARCHAR"
    return sql if sql_type in ("BOOLEAN", "BLOB") else f"{sql}::VARCHAR"
