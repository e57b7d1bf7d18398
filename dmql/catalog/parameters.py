"""What models have learned. It can be large, so it is kept apart from their entries."""

from typing import Any

import numpy as np
import pyarrow as pa

from dmql.catalog.plain import Packed, pack, unpack
from dmql.catalog.store import Store
from dmql.engines.duckdb_engine import Engine
from dmql.errors import Error
from dmql.sql import literal, quote_name

_COLUMNS = "(schema_name VARCHAR, name VARCHAR, part VARCHAR, piece INTEGER, bytes BLOB)"
_TEMPORARY = "temp._dmql_parameters"
_PIECE = 1 << 26


class Parameters:
    def __init__(self, engine: Engine, store: Store) -> None:
        self._engine, self._store = engine, store
        self._lasting = f"{quote_name(store.database)}._dmql.parameters"

    def get(self, name: str) -> Any:
        """As with entries, temporary ones hide lasting ones."""
        for table in filter(self._engine.has_table, (_TEMPORARY, self._lasting)):
            parts = {part: bytearray() for part in Packed._fields}
            pieces = f"SELECT piece, part, bytes FROM {table} WHERE {self._matching(name)}"
            for _, part, piece in sorted(self._engine.rows(pieces)):  # DuckDB would copy them.
                parts[part] += piece
            if parts["document"]:
                return unpack(Packed(bytes(parts["document"]), parts["arrays"]))
        raise Error(f"What {name} learned is no longer in the catalog.", hint="Mine it again.")

    def put(self, name: str, plain: Any) -> None:
        """After the model's entry, whose table makes the catalog's schema."""
        table, temporary = self._writable, "TEMP" * self._store.is_read_only
        self._engine.write(f"CREATE {temporary} TABLE IF NOT EXISTS {table} {_COLUMNS}")
        for part, whole in pack(plain)._asdict().items():
            for number, start in enumerate(range(0, len(whole), _PIECE)):
                piece = pa.py_buffer(whole)[start : start + _PIECE]
                offsets = pa.py_buffer(np.array([0, len(piece)], np.int32))
                blob = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, piece])
                labels = ", ".join(map(literal, (self._store.schema, name, part, number)))
                rows = self._engine.expose(pa.Table.from_arrays([blob], ["bytes"]))
                self._engine.write(f"INSERT INTO {table} SELECT {labels}, bytes FROM {rows}")

    def remove(self, name: str) -> None:
        if self._engine.has_table(self._writable):
            self._engine.write(f"DELETE FROM {self._writable} WHERE {self._matching(name)}")

    @property
    def _writable(self) -> str:
        return _TEMPORARY if self._store.is_read_only else self._lasting

    def _matching(self, name: str) -> str:
        schema = literal(self._store.schema)
        return f"schema_name = {schema} AND lower(name) = lower({literal(name)})"
