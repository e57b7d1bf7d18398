"""Makes a warehouse's table appear whole, by the means that each system has."""

import uuid
from contextlib import suppress

from dmql.engines.warehouses.drivers import Driver
from dmql.engines.warehouses.outgoing import Outgoing
from dmql.engines.warehouses.warehouse import Table
from dmql.errors import Error


def create(table: Table, rows: Outgoing, *, exists: bool) -> None:
    dialect = table.warehouse.dialect
    way = _in_one_transaction if dialect.can_undo_tables else _through_a_temporary_table
    way = way if dialect.has_transactions else _as_one_job
    table.warehouse.write(lambda driver: way(driver, table, rows, exists))


def _layout(table: Table, rows: Outgoing) -> str:
    quote = table.warehouse.dialect.quote
    return ", ".join(f"{quote(field.name)} {field.declared}" for field in rows.fields)


def _in_one_transaction(driver: Driver, table: Table, rows: Outgoing, exists: bool) -> None:
    if exists:
        driver.rows(f"DROP TABLE {table.path}")
    driver.rows(f"CREATE TABLE {table.path} ({_layout(table, rows)})")
    rows.insert(driver, table.path)


def _through_a_temporary_table(driver: Driver, table: Table, rows: Outgoing, exists: bool) -> None:
    """Which goes with a lost connection."""
    dialect, layout = table.warehouse.dialect, _layout(table, rows)
    if table.warehouse.is_guest and dialect.has_savepoints:
        message = f"In {dialect.name}, CREATE TABLE would commit the open transaction."
        raise Error(message, hint="Commit it or roll it back first.")
    staging = dialect.temporary(table.schema, f"_dmql_{uuid.uuid4().hex}")
    driver.rows(f"CREATE TEMPORARY TABLE {staging} ({layout})")
    try:
        rows.insert(driver, staging)
        dialect.publish(driver.rows, table.path, staging, layout, exists=exists)
    finally:
        with suppress(Exception):
            driver.rows(f"DROP TABLE {staging}")


def _as_one_job(driver: Driver, table: Table, rows: Outgoing, exists: bool) -> None:
    if not table.schema:
        raise Error(f"In {table.warehouse.name}, {table.name} is a temporary view.")
    if not exists:
        rows.create(driver, table.path)
        return
    name = f"dmql_{uuid.uuid4().hex}"
    new, old = (
        Table(table.warehouse, table.schema, f"{name}_{own}").path for own in ("new", "old")
    )
    rows.create(driver, new)
    try:
        driver.rows(f"ALTER TABLE {table.path} RENAME TO {old}")
    except Exception:
        driver.rows(f"DROP TABLE {new}")
        raise
    driver.rows(f"ALTER TABLE {new} RENAME TO {table.path}")
    driver.rows(f"DROP TABLE {old}")
