"""Chunks on the executors' disks: rows of a number and a batch, by partition and rising number."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, TypeAlias

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame

from dmql.engines.chunks import Answer, Batches, Dealt, packed, unpacked
from dmql.engines.spark.driver import SparkDriver
from dmql.engines.spark.executors import mapped

Talk: TypeAlias = Callable[[], AbstractContextManager[SparkDriver]]
Numbered: TypeAlias = Iterator[tuple[int, Batches]]
_Row: TypeAlias = tuple[int, Any]

_LAYOUT = "number bigint, content binary"
_FAILED = -1
"""The number of a row that holds an error. Were that raised, Spark would try its task again."""
_PIECE_BYTES = 4 << 20


@dataclass
class SparkChunks:
    """An error in `deal` is raised by the `map` that follows."""

    talk: Talk
    frame: DataFrame | None
    ways: int
    """The partitions among which new chunks are shared out."""
    read: Callable[[Batches], Numbered]
    """Finds the chunks in a partition."""

    def map(self, function: Callable[[int, Batches], Answer]) -> Iterator[Answer]:
        with self.talk() as driver:
            pieces = list(_rows(driver.stream(self._through(partial(_answer, function)))))
        pieces.sort(key=itemgetter(0))
        if pieces and pieces[0][0] == _FAILED:
            raise pickle.loads(pieces[0][1])
        for _, own in groupby(pieces, itemgetter(0)):
            yield pickle.loads(b"".join(content for _, content in own))

    def deal(self, function: Callable[[int, Batches], Dealt]) -> "SparkChunks":
        with self.talk():
            dealt = self._through(partial(_packed, function))
            placed = dealt.repartitionById(
                self.ways, ((dealt.number + self.ways) % self.ways).cast("int")
            )
            return self._kept(placed.sortWithinPartitions("number"))

    def keep(self, function: Callable[[int, Batches], Iterable[pa.RecordBatch]]) -> "SparkChunks":
        """Like a `deal` of each chunk's batches to itself, which needs no shuffle."""
        with self.talk():
            return self._kept(self._through(partial(_packed, partial(_in_place, function))))

    def between(self, first: int, stop: int) -> "SparkChunks":
        assert self.frame is not None
        test = f"number >= {first} AND number < {stop} OR number = {_FAILED}"
        return replace(self, frame=self.frame.where(test))

    def close(self) -> None:
        """Spark drops a checkpoint once nothing refers to it."""
        self.frame = None

    def _through(self, function: Callable[[int, Batches], Iterable[_Row]]) -> DataFrame:
        assert self.frame is not None
        return mapped(self.frame, partial(_run, self.read, function), _LAYOUT)

    def _kept(self, frame: DataFrame) -> "SparkChunks":
        # Unlike a cache, a checkpoint is never computed again, from a table that may have changed.
        kept = frame.localCheckpoint(storageLevel=StorageLevel.DISK_ONLY)
        return SparkChunks(self.talk, kept, self.ways, _chunks_in)


def _rows(batches: Batches) -> Iterator[_Row]:
    for batch in batches:
        for number, content in zip(batch.column(0).to_pylist(), batch.column(1), strict=True):
            yield number, content.as_buffer()


def _chunks_in(batches: Batches) -> Numbered:
    for number, rows in groupby(_rows(batches), itemgetter(0)):
        # Copied, since kernels read whole words, which a row's bytes need not start on.
        contents = (content.to_pybytes() for _, content in rows)
        if number == _FAILED:
            raise pickle.loads(next(contents))
        yield number, map(unpacked, map(pa.py_buffer, contents))


def _run(
    read: Callable[[Batches], Numbered],
    function: Callable[[int, Batches], Iterable[_Row]],
    batches: Batches,
) -> Batches:
    rows = chain.from_iterable(function(*chunk) for chunk in read(batches))
    try:
        yield from map(_as_batch, rows)
    except Exception as error:
        if not type(error).__module__.startswith("dmql."):
            raise
        yield _as_batch((_FAILED, pickle.dumps(error)))
    for _ in batches:  # Spark reuses a Python process only if it has read all its input.
        pass


def _as_batch(row: _Row) -> pa.RecordBatch:
    offsets = pa.array([0, len(row[1])], pa.int32()).buffers()[1]
    content = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(row[1])])
    return pa.record_batch([pa.array([row[0]], pa.int64()), content], ["number", "content"])


def _answer(function: Callable[[int, Batches], Any], number: int, batches: Batches) -> list[_Row]:
    whole = memoryview(pickle.dumps(function(number, batches), pickle.HIGHEST_PROTOCOL))
    return [(number, whole[at : at + _PIECE_BYTES]) for at in range(0, len(whole), _PIECE_BYTES)]


def _packed(
    function: Callable[[int, Batches], Dealt], number: int, batches: Batches
) -> Iterator[_Row]:
    return ((place, packed(batch)) for place, batch in function(number, batches))


def _in_place(
    function: Callable[[int, Batches], Iterable[pa.RecordBatch]], number: int, batches: Batches
) -> Dealt:
    return ((number, batch) for batch in function(number, batches))
