"""A query's rows, left on the cluster."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import chain

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from dmql.engines.chunks import Batches
from dmql.engines.duckdb_engine import Engine
from dmql.engines.spark.chunks import Numbered, SparkChunks
from dmql.engines.spark.driver import SparkDriver
from dmql.engines.spark.executors import mapped
from dmql.engines.spark.remainder import Remainder, divisible_fetches, remainder_of
from dmql.engines.spark.warehouse import SparkWarehouse
from dmql.engines.warehouses.pushdown.plan import Plan

_PARTITIONS = "SELECT spark_partition_id() FROM range(65536) WHERE id = 65535"


class ClusterRows:
    """Spark runs the query's fetch, and DuckDB runs the rest on each executor."""

    def __init__(
        self,
        engine: Engine,
        warehouse: SparkWarehouse,
        fetch: str,
        remainder: Remainder,
        schema: pa.Schema,
    ) -> None:
        self._engine, self._fetch, self._remainder = engine, fetch, remainder
        self.warehouse, self.schema = warehouse, schema

    @staticmethod
    def of(plan: Plan, engine: Engine) -> "ClusterRows | None":
        for name in divisible_fetches(plan, engine):
            fetch = plan.fetches[name]
            if not isinstance(fetch.warehouse, SparkWarehouse):
                continue
            if engine.is_explaining:
                step = "Leave the next query's rows on the executors, and work on them there."
                engine.note(step, fetch.warehouse.name)
                return None
            remainder = remainder_of(plan, name, engine)
            if remainder and (schema := remainder.schema(len(fetch.types))):
                return ClusterRows(engine, fetch.warehouse, fetch.sql, remainder, schema)
        return None

    def narrowed(self, clauses: str) -> "ClusterRows":
        """With ORDER BY and LIMIT applied to each lot, which keeps all that they would keep."""
        remainder = self._remainder._replace(sql=f"FROM ({self._remainder.sql}) {clauses}")
        return ClusterRows(self._engine, self.warehouse, self._fetch, remainder, self.schema)

    @contextmanager
    def talk(self) -> Iterator[SparkDriver]:
        """Within this, Spark's errors become dmql's, and an interrupt stops its jobs."""
        with self._engine.interruptible(), self.warehouse.driver() as driver:
            yield driver

    def frame(
        self, function: Callable[[Batches], Iterable[pa.RecordBatch]], schema: StructType | str
    ) -> DataFrame:
        """As `mapInArrow` over the rows. Run it within `talk`."""
        with self.talk() as driver:
            fetched = driver.connection.sql(self._fetch)
            return mapped(fetched, partial(_finished, self._remainder, function), schema)

    def chunks(self) -> SparkChunks:
        """One for each partition that has rows. Each use of these very chunks runs the query."""
        with self.talk() as driver:
            fetched = driver.connection.sql(self._fetch)
        return SparkChunks(self.talk, fetched, self.cores, partial(_partition, self._remainder))

    @cached_property
    def cores(self) -> int:
        """The cluster's. A range has one partition for each."""
        with self.talk() as driver:
            return driver.rows(_PARTITIONS)[0][0] + 1

    @cached_property
    def memory(self) -> float:
        """The bytes that one task's Python may take."""
        with self.talk() as driver:
            setting = driver.connection.conf.get
            size = setting("spark.executor.pyspark.memory", None)
            size = size or setting("spark.executor.memory", "1g")
            cores = int(setting("spark.executor.cores", "1"))
        found = re.match(r"(\d+)([bkmgt]?)", size.lower())
        assert found
        return int(found[1]) * 1024 ** "bkmgt".index(found[2] or "m") / cores


def _finished(
    remainder: Remainder, function: Callable[[Batches], Iterable[pa.RecordBatch]], fetched: Batches
) -> Iterable[pa.RecordBatch]:
    return function(remainder.run(fetched))


def _partition(remainder: Remainder, fetched: Batches) -> Numbered:
    task, batches = TaskContext.get(), remainder.run(fetched)
    assert task
    if (first := next(batches, None)) is not None:
        yield task.partitionId(), chain([first], batches)
