"""Opens a warehouse from its URI, or tells which system an open connection leads to."""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, unquote_to_bytes, urlsplit

from dmql.engines.warehouses.dialects.dialect import Dialect
from dmql.engines.warehouses.dialects.mysql import MySql
from dmql.engines.warehouses.dialects.postgres import ADBC_STATUS, Postgres
from dmql.engines.warehouses.dialects.spark import Spark
from dmql.engines.warehouses.dialects.sqlite import Sqlite
from dmql.engines.warehouses.dialects.standard import BigQuery, Snowflake, Standard
from dmql.engines.warehouses.drivers import ArrowDriver, Driver, library_of
from dmql.errors import Error, unknown
from dmql.extras import library
from dmql.passwords import escaped

_SWITCHES = ("_disabled", "_verify_cert", "_verify_identity", "_infile")


class System(NamedTuple):
    dialect: Dialect
    open: Callable[[str], Driver]


def _library(module: str, extra: str) -> ModuleType:
    return library(module, extra, "This warehouse")


def _open_postgres(uri: str) -> Driver:
    connect = _library("adbc_driver_postgresql.dbapi", "postgresql").connect
    return ArrowDriver(connect("postgresql://" + escaped(uri).partition("://")[2], autocommit=True))


def _setting(name: str, text: str) -> object:
    """Of PyMySQL's, which would read a password as Latin-1."""
    if name == "password":
        return text.encode()
    if name.endswith(("port", "_timeout", "_packet")):
        return int(text)
    return text.lower() in ("true", "1", "yes", "on") if name.endswith(_SWITCHES) else text


def _open_mysql(uri: str) -> Driver:
    pymysql, parts = _library("pymysql", "mysql"), urlsplit(escaped(uri))
    settings = {
        "host": parts.hostname,
        "port": parts.port,
        "user": parts.username and unquote(parts.username),
        "password": parts.password and unquote_to_bytes(parts.password),
        "database": unquote(parts.path[1:]),
        "read_default_file": "~/.my.cnf",
        **{name: _setting(name, text) for name, text in parse_qsl(parts.query)},
    }
    given = {name: value for name, value in settings.items() if value}
    connection = pymysql.connect(**given, autocommit=True, cursorclass=pymysql.cursors.SSCursor)

    def cancel() -> None:
        with closing(pymysql.connect(**given)) as other:
            other.query(f"KILL QUERY {connection.thread_id()}")

    driver = Driver(connection, cancel)
    driver.rows("SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES'")
    if "MariaDB" in connection.get_server_info():
        driver.rows("SET join_cache_level = 8")  # Allows hash joins.
    return driver


def _open_sqlite(uri: str) -> Driver:
    import sqlite3

    file = Path(unquote(uri.partition("://")[2].removeprefix("/")))
    if not file.is_file():
        hint = "Write sqlite:///relative/path.db or sqlite:////absolute/path.db."
        raise Error(f"There is no file {file}.", hint=hint)
    return Driver(sqlite3.connect(file, isolation_level=None, check_same_thread=False))


def _open_spark(uri: str) -> Driver:
    from dmql.engines.spark.driver import SparkDriver

    return SparkDriver.open(uri)


def is_spark(target: object) -> bool:
    """Whether it is a SparkSession or the URI of one, for which pyspark must be installed."""
    if not isinstance(target, str):
        return library_of(target) == "pyspark"
    return system_at(target) is SYSTEMS["sc"] and bool(_library("pyspark", "spark"))


_POSTGRES, _MYSQL = System(Postgres(), _open_postgres), System(MySql(), _open_mysql)
SYSTEMS = {
    "postgresql": _POSTGRES,
    "postgres": _POSTGRES,
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "sqlite": System(Sqlite(), _open_sqlite),
    "sc": System(Spark(), _open_spark),
}
_LIBRARIES = {
    "sqlite3": "sqlite",
    **dict.fromkeys(("psycopg", "psycopg2"), "postgresql"),
    **dict.fromkeys(("pymysql", "MySQLdb", "mysql", "mariadb"), "mysql"),
}


def system_at(uri: str) -> System:
    scheme, is_uri, _ = uri.partition("://")
    if not is_uri:
        hint = "Write it as in 'postgresql://analyst@host/shop' or 'sqlite:///shop.db'."
        raise Error("A warehouse's address is a URI.", hint=hint)
    if system := SYSTEMS.get(scheme.lower().partition("+")[0]):  # SQLAlchemy adds a driver.
        return system
    raise unknown("kind of warehouse", scheme, SYSTEMS, None)


def lasting(uri: str) -> str:
    """As it is stored: a file's address does not depend on the current folder."""
    if system_at(uri) is not SYSTEMS["sqlite"]:
        return uri
    return f"sqlite:///{Path(uri.partition('://')[2].removeprefix('/')).absolute()}"


def _vendor_of(adbc: Any) -> str:
    with suppress(adbc.Error):  # Asking PostgreSQL for its name would begin a transaction.
        adbc.adbc_connection.get_option(ADBC_STATUS)
        return "postgresql"
    return str(adbc.adbc_get_info().get("vendor_name")).lower()


def adopt(connection: Any) -> tuple[Dialect, Driver]:
    if is_spark(connection):
        from dmql.engines.spark.driver import SparkDriver

        return Spark(), SparkDriver(connection)
    if hasattr(connection, "adbc_get_info"):
        vendor = _vendor_of(connection)
        driver: Driver = ArrowDriver(connection)
    else:
        module = library_of(connection).removeprefix("google.cloud.").partition(".")[0]
        vendor, driver = _LIBRARIES.get(module, module), Driver(connection)
    if vendor in SYSTEMS:
        return SYSTEMS[vendor].dialect, driver
    return {"snowflake": Snowflake, "bigquery": BigQuery}.get(vendor, Standard)(), driver
