"""Rows that executors compute, under a name that Spark's SQL can read until the statement ends."""

import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.errors import PySparkTypeError
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from dmql.engines.chunks import Batches
from dmql.engines.duckdb_engine import Engine
from dmql.engines.spark.fields import field_of
from dmql.engines.spark.remainder import MOST_SHIPPED
from dmql.engines.spark.rows import ClusterRows
from dmql.errors import Error
from dmql.sql import quote_name

Transform = Callable[[pa.Table], pa.Table]


class Kept(NamedTuple):
    view: str
    column_names: list[str]
    num_rows: int


def _unchanged(table: pa.Table) -> pa.Table:
    return table


def query_of(rows: ClusterRows, engine: Engine, transform: Transform = _unchanged) -> str | None:
    """A query of the rows as a function makes them. Each use of it runs the function again.

    None if the function is too large to send, or gives a type that Spark would change.
    """
    blank = transform(rows.schema.empty_table())
    numbered = blank.rename_columns([f"c{number}" for number in range(blank.num_columns)])
    try:
        layout = from_arrow_schema(numbered.schema, prefer_timestamp_ntz=True)
    except PySparkTypeError:
        return None
    types = [column.type for column in engine.columns(f"FROM {engine.expose(numbered)}")]
    if [field_of(own).type for own in layout] != types or len(
        pickle.dumps(transform)
    ) > MOST_SHIPPED:
        return None
    frame = rows.frame(partial(_transformed, transform, _arrow(layout)), layout)
    columns = (f"c{n} AS {quote_name(name)}" for n, name in enumerate(blank.column_names))
    view = _view(frame, rows, engine)
    return f"SELECT {', '.join(columns)} FROM {quote_name(rows.warehouse.name)}.{view}"


def kept(rows: ClusterRows, engine: Engine) -> Kept:
    """Computes the rows once, onto the executors' disks."""
    layout = from_arrow_schema(rows.schema, prefer_timestamp_ntz=True)
    frame = rows.frame(partial(_transformed, _unchanged, _arrow(layout)), layout)
    with rows.talk():
        frame = frame.localCheckpoint(storageLevel=StorageLevel.DISK_ONLY)
        return Kept(_view(frame, rows, engine), rows.schema.names, frame.count())


def _arrow(layout: StructType) -> pa.Schema:
    return to_arrow_schema(layout, timezone="UTC")


def _transformed(transform: Transform, schema: pa.Schema, batches: Batches) -> Batches:
    for batch in batches:
        table = transform(pa.Table.from_batches([batch]))
        yield from table.rename_columns(schema.names).cast(schema).to_batches()


def _view(frame: DataFrame, rows: ClusterRows, engine: Engine) -> str:
    name = f"_dmql_{uuid.uuid4().hex}"

    def drop() -> None:
        with suppress(Error), rows.warehouse.driver() as driver:  # It also ends with the session.
            driver.connection.catalog.dropTempView(name)

    with rows.talk():
        frame.createTempView(name)
    engine.close_later(drop)
    rows.warehouse.forget_listings()
    return name
