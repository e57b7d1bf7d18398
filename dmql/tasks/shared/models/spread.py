"""Rows to learn from that stay on a cluster, and the two kinds of pass over them.

What runs there is a module's function or a `partial` of one, as `Chunks` asks.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import itemgetter
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from dmql.engines.chunks import Batches, Chunks, Dealt
from dmql.kernels.workers import slices
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature
from dmql.planner.features.rows import Decoder
from dmql.tasks.shared.models.data import Part

_CELLS_A_PIECE = 1 << 22
_MOST_ANSWERS = 16
"""More chunks than this first add up their answers among themselves."""

Answer = TypeVar("Answer")
Message = TypeVar("Message")
_Sent: TypeAlias = Iterable[tuple[int, Any]]


@dataclass(frozen=True)
class Piece(Part):
    """Some rows of a chunk."""

    place: tuple[int, int] = field(kw_only=True)

    def drawn(self, chances: Array | float, seed: int) -> Array:
        """Each row with its chance."""
        random = np.random.default_rng([seed, *self.place])
        return np.flatnonzero(random.random(len(self)) < chances)


@dataclass(frozen=True)
class SpreadRows:
    """Those that lack the target do not count."""

    chunks: Chunks
    chunk_count: int
    size: int
    features: list[Feature]
    target: Feature | None
    lows: Array
    """By feature, and last for any target: the least number, or NaN."""
    highs: Array
    class_sizes: Array

    def __len__(self) -> int:
        return self.size

    def total(
        self, answer: Callable[[Piece], Answer | None], add: Callable[[Answer, Answer], Answer]
    ) -> Answer:
        """The sum of the pieces' answers. At least one must give an answer."""
        of_chunk = partial(_total, self._read, answer, add)
        if self.chunk_count <= _MOST_ANSWERS:
            return reduce(add, (own for own in self.chunks.map(of_chunk) if own is not None))
        with closing(self.chunks.deal(partial(_packed, partial(_to_adder, of_chunk)))) as dealt:
            return reduce(add, dealt.map(partial(_added, add)))

    def exchange(
        self,
        send: Callable[[Piece], Iterable[tuple[int, Message]]],
        receive: Callable[[list[Message]], Answer],
    ) -> Iterator[Answer]:
        """Pieces send messages to numbers, and each number's are received together, in the order
        of the pieces. Only the answers reach the driver, by rising number.
        """
        pack = partial(_packed, partial(_from_pieces, self._read, send))
        with closing(self.chunks.deal(pack)) as dealt:
            yield from dealt.map(partial(_received, receive))

    @property
    def _read(self) -> Callable[[int, Batches], Iterator[Piece]]:
        return partial(_pieces, self.features, self.target)


def tables_of(batches: Batches) -> Iterator[pa.Table]:
    """Large enough to be worth a kernel's call, and small enough to hold as numbers."""
    held: list[pa.RecordBatch] = []
    rows = 0
    for batch in batches:
        most = max(_CELLS_A_PIECE // batch.num_columns, 1)
        for own in slices(len(batch), most):
            if rows + own.stop - own.start > most:
                yield pa.Table.from_batches(held)
                held, rows = [], 0
            held.append(batch[own])
            rows += own.stop - own.start
    if held:
        yield pa.Table.from_batches(held)


def _pieces(
    features: list[Feature], target: Feature | None, number: int, batches: Batches
) -> Iterator[Piece]:
    decoder = Decoder([*features, target] if target else features)
    for index, table in enumerate(tables_of(batches)):
        rows = decoder.rows(table)
        if target and (missing := np.isnan(rows.values[-1])).any():
            rows = rows.take(np.flatnonzero(~missing))
        rows, labels = rows.split(len(features))
        if len(rows):
            yield Piece(rows, labels.values.reshape(-1), place=(number, index))


def _total(
    read: Callable[[int, Batches], Iterator[Piece]],
    answer: Callable[[Piece], Answer | None],
    add: Callable[[Answer, Answer], Answer],
    number: int,
    batches: Batches,
) -> Answer | None:
    answers = (own for own in map(answer, read(number, batches)) if own is not None)
    first = next(answers, None)
    return None if first is None else reduce(add, answers, first)


def _to_adder(total: Callable[[int, Batches], Any], number: int, batches: Batches) -> _Sent:
    own = total(number, batches)
    return [] if own is None else [(number % _MOST_ANSWERS, own)]


def _added(add: Callable[[Answer, Answer], Answer], _: int, batches: Batches) -> Answer:
    total: Answer = reduce(add, (_unpacked(batch)[1] for batch in batches))
    return total


def _from_pieces(
    read: Callable[[int, Batches], Iterator[Piece]],
    send: Callable[[Piece], _Sent],
    number: int,
    batches: Batches,
) -> _Sent:
    return (message for piece in read(number, batches) for message in send(piece))


def _packed(send: Callable[[int, Batches], _Sent], number: int, batches: Batches) -> Dealt:
    for index, (receiver, message) in enumerate(send(number, batches)):
        packed = np.frombuffer(pickle.dumps(((number, index), message)), np.uint8)
        yield receiver, pa.RecordBatch.from_arrays([arrays.to_arrow(packed)], ["message"])


def _unpacked(batch: pa.RecordBatch) -> Any:
    return pickle.loads(arrays.view(batch[0], np.uint8).data)


def _received(receive: Callable[[list[Any]], Answer], _: int, batches: Batches) -> Answer:
    return receive([message for _, message in sorted(map(_unpacked, batches), key=itemgetter(0))])
