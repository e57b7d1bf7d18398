"""Data mining inside SQL: the DMQL query language over DuckDB."""

from typing import Any

from dmql.connection import Connection, connect, query
from dmql.errors import Error, InterruptError
from dmql.result import Result
from dmql.table_functions import install

__all__ = ["Connection", "Error", "InterruptError", "Result", "connect", "install", "query"]


def load_ipython_extension(ipython: Any) -> None:
    """What `%load_ext dmql` calls."""
    from dmql.shell.notebook import register

    register(ipython)
