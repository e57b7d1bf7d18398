"""Spark as a warehouse. Its catalog has no information_schema, and is listed a schema at a time."""

import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event
from typing import Any, cast

from dmql.engines.spark.driver import SparkDriver
from dmql.engines.spark.fields import field_of
from dmql.engines.warehouses.dialects.dialect import Field
from dmql.engines.warehouses.warehouse import Sample, Table, Warehouse


@dataclass(frozen=True, eq=False)
class _Sampled(Table):
    query: str

    @property
    def path(self) -> str:
        return f"({self.query})"


class SparkWarehouse(Warehouse):
    is_cluster = True

    def __init__(self, name: str, target: Any, stop: Event) -> None:
        super().__init__(name, target, stop)
        self._answers: dict[str, list[tuple[Any, ...]]] = {}
        self._tables: dict[tuple[str, str], Table] = {}
        self._seed = secrets.randbits(31)

    @contextmanager
    def driver(self) -> Iterator[SparkDriver]:
        """Within this, Spark's errors become dmql's, and an interrupt stops its jobs."""
        with self._talking():
            driver = cast(SparkDriver, self._reading())
            with driver.session():
                yield driver

    def _asked(self, sql: str) -> list[tuple[Any, ...]]:
        if sql not in self._answers:
            self._answers[sql] = self.rows(sql)
        return self._answers[sql]

    @property
    def schema(self) -> str:
        return self._asked("SELECT current_schema()")[0][0]

    def find_schema(self, name: str | None) -> str | None:
        if name is None:
            return self.schema
        listed = (own.strip("`") for (own,) in self._asked("SHOW SCHEMAS"))
        return self._spelling(name, [*listed, "global_temp"])

    def tables(self, schema: str | None = None) -> list[Table]:
        """A temporary view hides a table of its name, unless that is given with its schema."""
        if schema is None:
            listed = self._asked("SHOW TABLES")
        elif own := self.find_schema(schema):
            listed = [r for r in self._asked(f"SHOW TABLES IN {self.dialect.quote(own)}") if r[0]]
        else:
            return []
        by_name = {name: place.strip("`") for place, name, _ in sorted(listed, reverse=True)}
        return [
            self._tables.setdefault((place, name), Table(self, place, name))
            for name, place in by_name.items()
        ]

    def fields(self, table: Table) -> list[Field]:
        if isinstance(table, _Sampled):
            return self._tables[table.schema, table.name].fields
        with self.driver() as driver:
            return list(map(field_of, driver.connection.table(table.path).schema.fields))

    def forget_listings(self) -> None:
        """After a view has been added."""
        self._answers = {sql: own for sql, own in self._answers.items() if sql != "SHOW TABLES"}

    def sampled(self, table: Table, sample: Sample, alias: str) -> Table:
        """All of a statement's queries draw the same rows."""
        seed = zlib.crc32(alias.encode(), self._seed) if sample.seed is None else sample.seed
        clause = (
            f"TABLESAMPLE ({sample.size:.20f} PERCENT) REPEATABLE ({seed})"
            if sample.is_percentage
            else f"ORDER BY rand({seed}) LIMIT {min(sample.size, 2**31 - 1)}"
        )
        return _Sampled(self, table.schema, table.name, f"SELECT * FROM {table.path} {clause}")

    def finish(self) -> None:
        self._answers, self._tables, self._seed = {}, {}, secrets.randbits(31)
        super().finish()
