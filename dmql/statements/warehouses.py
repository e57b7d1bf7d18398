"""DEFINE WAREHOUSE, and keeping a connection's warehouses in step with the catalog."""

from dmql.catalog.definitions import Definitions, Warehouse
from dmql.engines.duckdb_engine import Engine
from dmql.errors import Error
from dmql.language import tree
from dmql.passwords import passwords_in, without_passwords
from dmql.sql import literal


def declare_warehouses(definitions: Definitions, engine: Engine) -> None:
    addresses = {own.name: own.address for own in definitions.all(Warehouse)}
    if addresses or engine.federation:
        engine.federate().declare(addresses)


def look_for_warehouses(engine: Engine) -> list[str]:
    """The same, outside a statement. Returns their names."""
    with engine.transaction():
        declare_warehouses(Definitions(engine), engine)
    return [own.name for own in engine.federation.all()] if engine.federation else []


def define_warehouse(
    statement: tree.DefineWarehouse, definitions: Definitions, engine: Engine
) -> list[str]:
    """Returns its notices."""
    from dmql.engines.warehouses.addresses import lasting

    name = statement.name
    try:
        address = lasting(statement.address.text)
        engine.federate().connect(name.text, address, is_declared=True)
    except Error as error:
        error.span = statement.name.span.through(statement.address.span)
        raise
    stored = without_passwords(address)
    text = f"DEFINE WAREHOUSE {name.span.text} AS {literal(stored)}"
    definitions.put(Warehouse(name=name.text, statement=text, address=stored))
    return ["The password is not stored, and lasts as long as this connection."] * bool(
        passwords_in(address)
    )
