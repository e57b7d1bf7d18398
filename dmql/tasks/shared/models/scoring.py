"""Scores the columns that a model reads. It needs no database, so executors can run it too."""

from collections.abc import Callable, Iterable
from typing import Generic

import numpy as np
import pyarrow as pa

from dmql.kernels.blas import one_blas_thread
from dmql.kernels.workers import parallel_map, slices
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Decoder, Rows
from dmql.tasks.shared.models.data import partition_rows
from dmql.tasks.shared.models.learned import Learned, Model

_CELLS_A_BATCH = 1 << 20
_BATCH_ROWS = (2_048, 65_536)


def batch_size_for(width: int) -> int:
    return int(np.clip(_CELLS_A_BATCH // width, *_BATCH_ROWS))


class Scorer(Generic[Model]):
    """Its inputs are the partition columns and then the features. A *stray* row has no model."""

    def __init__(
        self, learned: Learned[Model], unused: Iterable[int] = (), batch_size: int | None = None
    ) -> None:
        self._models, self._layout = learned.models, learned.layout
        inputs = [*self._layout.partitions, *self._layout.features]
        self._decoder = Decoder(inputs, {len(self._layout.partitions) + own for own in unused})
        self._batch_size = batch_size or batch_size_for(len(inputs))

    @one_blas_thread()
    def scores(
        self, inputs: pa.Table, score: Callable[[Model, Rows], pa.Table]
    ) -> tuple[pa.Table, int]:
        """With the number of strays. `score` runs on all threads, a batch each."""
        models, layout, size = self._models, self._layout, self._batch_size
        if not len(inputs):  # One made-up row shows the columns' types.
            row = Rows(layout.features, np.full((len(layout.features), 1), np.nan))
            return score(models[0], row).slice(0, 0), 0
        if not layout.partitions:
            pieces = [inputs[piece] for piece in slices(len(inputs), size)]
            tables = parallel_map(lambda own: score(models[0], self._decoder.rows(own)), pieces)
            return pa.concat_tables(tables), 0
        rows, parts, strays = self.parts(inputs)
        batches = [(m, own[piece]) for m, own in parts for piece in slices(len(own), size)]
        tables = parallel_map(lambda own: score(models[own[0]], rows.take(own[1])), batches)
        places = np.full(len(rows), -1)
        scored = np.concatenate([np.zeros(0, np.int64), *(own for _, own in batches)])
        places[scored] = np.arange(len(scored))
        table = pa.concat_tables(tables) if tables else self.scores(inputs[:0], score)[0]
        return table.take(arrays.to_arrow(places, nulls=places < 0)), strays

    def parts(self, inputs: pa.Table) -> tuple[Rows, list[tuple[int, Array]], int]:
        """All the rows, each partition's model number and rows, and the number of strays."""
        partitions, rows = self._decoder.rows(inputs).split(len(self._layout.partitions))
        if not self._layout.partitions:
            return rows, [(0, np.arange(len(rows)))], 0
        numbers = {tuple(key): number for number, key in enumerate(self._layout.keys)}
        parts = [
            (numbers[tuple(key)], members)
            for key, members in zip(*partition_rows(partitions), strict=False)
            if tuple(key) in numbers
        ]
        return rows, parts, len(rows) - sum(len(members) for _, members in parts)
