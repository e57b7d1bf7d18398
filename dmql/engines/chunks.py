"""Arrow batches that need not fit in memory, in numbered chunks that functions run over."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeAlias, TypeVar

import pyarrow as pa

Answer = TypeVar("Answer")
Batches: TypeAlias = Iterator[pa.RecordBatch]
"""One chunk's, each whole as it was dealt, in any order. They can be read only once."""
Dealt: TypeAlias = Iterable[tuple[int, pa.RecordBatch]]
"""Batches, of any schemas, each with the number of the chunk that it joins."""


class Chunks(Protocol):
    """A function gets a chunk's number and batches, and may run in another process.

    So it is a module's function, or a `partial` of one, and its answer and errors can be pickled.
    A chunk exists only if a batch was dealt to it.
    """

    def map(self, function: Callable[[int, Batches], Answer]) -> Iterator[Answer]:
        """Each chunk's answer, by rising number. The caller may stop early."""

    def deal(self, function: Callable[[int, Batches], Dealt]) -> "Chunks":
        """New chunks, which outlive these."""

    def between(self, first: int, stop: int) -> "Chunks":
        """A view of the chunks with these numbers, which is not to be closed."""

    def close(self) -> None:
        """Frees their room before the statement ends, which it would otherwise do."""


def lots(
    batches: Batches, size: float, size_of: Callable[[pa.RecordBatch], int]
) -> Iterator[pa.Table]:
    """Gathers batches until they reach a size, so that each lot is worth a query or a write."""
    lot, gathered = [], 0
    for batch in batches:
        lot.append(batch)
        if (gathered := gathered + size_of(batch)) >= size:
            yield pa.Table.from_batches(lot)
            lot, gathered = [], 0
    if lot:
        yield pa.Table.from_batches(lot)


def packed(batch: pa.RecordBatch) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


def unpacked(buffer: pa.Buffer) -> pa.RecordBatch:
    return pa.ipc.open_stream(buffer).read_next_batch()
