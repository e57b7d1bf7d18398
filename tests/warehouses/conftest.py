"""Every system that the warehouse tests run on."""

import os
import sqlite3
from contextlib import ExitStack, closing

import pytest

import dmql
from dmql.engines.warehouses.warehouse import Warehouse
from tests.warehouses import servers

SYSTEMS = ["sqlite", "postgresql", "mariadb"]


@pytest.fixture(scope="session")
def address_of(tmp_path_factory):
    """Starts each server when it is first asked for."""
    addresses = {}

    def address(system):
        if system == "sqlite" and system not in addresses:
            file = tmp_path_factory.mktemp("sqlite") / "shop.db"
            with closing(sqlite3.connect(file)) as database:
                database.execute("PRAGMA journal_mode = WAL")
            addresses[system] = f"sqlite:///{file}"
        if system not in addresses:
            try:
                addresses[system] = running.enter_context(getattr(servers, system)())
            except servers.MissingServerError as reason:
                (pytest.fail if os.environ.get("REQUIRE_WAREHOUSES") else pytest.skip)(str(reason))
        return addresses[system]

    with ExitStack() as running:
        yield address


@pytest.fixture(scope="session", params=SYSTEMS)
def system(request):
    return request.param


@pytest.fixture(scope="session")
def address(system, address_of, request):
    return request.getfixturevalue("spark_uri") if system == "spark" else address_of(system)


@pytest.fixture
def native(system, address):
    """The system's own DB-API connection, which commits each statement."""
    if system == "spark":
        from pyspark.sql.connect.session import SparkSession

        opened = SparkSession(address)
    else:
        opened = closing(servers.connect(system, address, autocommit=True))
    with opened as connection:
        yield connection


@pytest.fixture
def remote(address):
    with dmql.connect(address) as connection:
        yield connection


@pytest.fixture
def transfers(monkeypatch):
    """The rows and columns of each result that has come from a warehouse."""
    shapes, batches = [], Warehouse.batches

    def counted(self, sql, types):
        own = list(batches(self, sql, types))
        shapes.append((sum(map(len, own)), len(types)))
        yield from own

    monkeypatch.setattr(Warehouse, "batches", counted)
    return shapes
