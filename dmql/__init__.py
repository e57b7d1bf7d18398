"""Data mining inside SQL: the DMQL query language over DuckDB."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dmql.errors import Error, InterruptError

if TYPE_CHECKING:
    from dmql.connection import Connection, connect, query
    from dmql.result import Result
    from dmql.table_functions import install
else:

    def __getattr__(name: str) -> Any:
        """DuckDB and Arrow load on first use, once the command line is ready for Ctrl-C."""
        if name not in __all__:
            raise AttributeError(f"module 'dmql' has no attribute {name!r}")
        home = {"Result": "result", "install": "table_functions"}.get(name, "connection")
        return getattr(import_module(f"dmql.{home}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = ["Connection", "Error", "InterruptError", "Result", "connect", "install", "query"]


def load_ipython_extension(ipython: Any) -> None:
    """What `%load_ext dmql` calls."""
    from dmql.shell.notebook import register

    register(ipython)
