"""CREATE TABLE ... AS and INSERT, into a warehouse. Each is done whole or not at all."""

import re
from typing import Any

from dmql.engines.duckdb_engine import Column
from dmql.engines.warehouses.creating import create
from dmql.engines.warehouses.dialects.dialect import Field
from dmql.engines.warehouses.federation import Federation, missing
from dmql.engines.warehouses.outgoing import Outgoing
from dmql.engines.warehouses.statements import Write, write_of
from dmql.engines.warehouses.warehouse import Table, Warehouse
from dmql.errors import Error, unknown
from dmql.language.quoting import mask

_PIVOT = re.compile(r"\bPIVOT\b", re.IGNORECASE)


def is_warehouse_write(federation: Federation, sql: str) -> bool:
    asked = write_of(sql)
    return asked is not None and federation.place(asked.path) is not None


def write(federation: Federation, sql: str, parameters: Any) -> int | None:
    """How many rows it wrote, or None if the statement writes to no warehouse."""
    asked = write_of(sql)
    if asked is None or (place := federation.place(asked.path)) is None:
        return None
    (warehouse, schema), name, engine = place, asked.path[-1], federation.engine
    if not asked.path[1:] and not asked.is_new and not federation.find(asked.path):
        return None
    _check_allowed(asked, warehouse, is_read_only=engine.is_read_only)
    old, own_schema = warehouse.find(schema, name), warehouse.find_schema(schema)
    if own_schema is None or not (old or asked.is_new):
        raise missing(warehouse, schema, name)
    if old and "unless" in asked.flags:
        return 0
    if old and asked.is_new and "replace" not in asked.flags:
        hint = "Add rows with INSERT, or write CREATE OR REPLACE TABLE."
        raise Error(f"{warehouse.name} already has a table {old.name}.", hint=hint)
    table = old or Table(warehouse, own_schema, name)

    with engine.transaction(), engine.scratch_space():
        if not engine.owns_transaction:
            hint = "COMMIT or ROLLBACK first. The write is a transaction by itself."
            message = f"A write to {warehouse.name} cannot be part of DuckDB's transaction."
            raise Error(message, hint=hint)
        needs_rows = _PIVOT.search(mask(asked.query))  # They decide what columns it has.
        bound = (federation.gathered if needs_rows else federation.bindable)(
            asked.query, parameters
        )
        listing = engine.run_locally(f"DESCRIBE (FROM (\n{bound}\n))", parameters)[0]
        columns = list(map(Column, listing[0].to_pylist(), listing[1].to_pylist()))
        targets = (_new_targets if asked.is_new else _old_targets)(asked, table, columns)
        rows = Outgoing(federation, warehouse, asked.query, parameters, targets)
        if asked.is_new:
            create(table, rows, exists=old is not None)
        else:
            warehouse.write(lambda driver: rows.insert(driver, table.path))
    if warehouse.is_guest and warehouse.dialect.has_savepoints:
        federation.notices.append(f"The write to {warehouse.name} waits for your commit.")
    return rows.count


def _check_allowed(asked: Write, warehouse: Warehouse, *, is_read_only: bool) -> None:
    if not asked.query:
        message = f"dmql writes to {warehouse.name} only by CREATE TABLE ... AS and INSERT."
        hint = "For a table of DuckDB's own, write TEMP, or main. before its name."
        raise Error(message, hint=hint)
    if asked.refused:
        raise Error(f"A write to {warehouse.name} cannot have {asked.refused}.")
    if not warehouse.dialect.is_writable:
        hint = "Write a Parquet file with COPY, and load that."
        raise Error(f"dmql does not write to {warehouse.dialect.name}.", hint=hint)
    if is_read_only:
        raise Error(f"This connection is read-only, so it cannot write to {warehouse.name}.")


def _old_targets(asked: Write, table: Table, columns: list[Column]) -> list[tuple[Column, Field]]:
    fields = table.fields
    if names := [own.name for own in columns] if "by_name" in asked.flags else asked.columns:
        known = dict(zip(map(str.lower, table.names), fields, strict=True))
        for name in names:
            if name.lower() not in known:
                raise unknown("column", name, table.names, None)
        fields = [known[name.lower()] for name in names]
    if len(fields) != len(columns):
        message = f"The query gives {len(columns)} columns, where {len(fields)} are needed."
        raise Error(message, hint=f"They are {', '.join(field.name for field in fields)}.")
    converted = table.warehouse.dialect.converted_types
    return [
        (own._replace(type=field.type) if field.type in converted else own, field)
        for own, field in zip(columns, fields, strict=True)
    ]


def _new_targets(asked: Write, table: Table, columns: list[Column]) -> list[tuple[Column, Field]]:
    dialect = table.warehouse.dialect
    names = [*asked.columns, *(own.name for own in columns[len(asked.columns) :])]
    if len(names) > len(columns):
        raise Error(f"The query gives {len(columns)} columns, and {len(names)} are named.")
    for name in (table.name, *names):
        if len(name.encode()) > (most := dialect.longest_name):
            message = f"{dialect.name} takes names of up to {most} bytes, not {name}."
            raise Error(message, hint="Choose a shorter one, with AS for a column.")
    return [
        (own, Field.of(name, own.type, dialect.column_type(own.type)))
        for name, own in zip(names, columns, strict=True)
    ]
