"""Runs stored models over other rows."""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.workers import parallel_map, slices
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.context import counted
from dmql.planner.expression import Expression
from dmql.planner.features.reader import Bound, Reader
from dmql.planner.features.rows import Decoder, Rows
from dmql.planner.hierarchies.naming import restore_level
from dmql.planner.results import led_by
from dmql.planner.task import Request
from dmql.tasks.models.blas import one_blas_thread
from dmql.tasks.models.data import partition_rows
from dmql.tasks.models.learned import Learned, Model

_CELLS_A_BATCH = 1 << 20
_BATCH_ROWS = (2_048, 65_536)

Answer = TypeVar("Answer")


@one_blas_thread()
def in_batches(
    answer: Callable[[Rows], Answer], rows: Rows, size: int | None = None
) -> list[Answer]:
    """On all threads, over batches that do not depend on their number."""
    return parallel_map(
        lambda piece: answer(rows.between(piece)),
        slices(len(rows), size or _batch_size(len(rows.features))),
    )


def _batch_size(width: int) -> int:
    return int(np.clip(_CELLS_A_BATCH // width, *_BATCH_ROWS))


class Application(Generic[Model]):
    """Stored models, bound to a source. A column that it lacks is an error here and now."""

    def __init__(self, request: Request, learned: Learned[Model], *, renames: bool = True) -> None:
        """With `renames`, RELATED TO names the columns that stand for the model's."""
        self._request, self._learned = request, learned
        self.reader = Reader(request.source)
        layout = learned.layout
        origins = {f.origin["name"]: f.origin for f in layout.features}
        if renames and request.clauses.attributes:
            inputs = self._renamed(origins)
        else:
            inputs = {name: request.source.require(origin) for name, origin in origins.items()}
        self.bound = list(map(Bound, layout.partitions, request.source.partitions))
        self.bound += [Bound(f, inputs[f.origin["name"]]) for f in layout.features]
        self._decoder = Decoder([feature for feature, _ in self.bound])
        self._batch_size = _batch_size(len(self.bound))

    def _renamed(self, origins: dict[str, dict[str, object]]) -> dict[str, Expression]:
        source, selections = self._request.source, self._request.clauses.attributes
        if len(selections) != len(origins):
            message = f"The model needs one column for each of {', '.join(origins)}."
            raise Error(message, selections[0].expression)
        return {
            name: restore_level(origin, column, source) if "attribute" in origin else column
            for (name, origin), column in zip(
                origins.items(), map(source.expression, selections), strict=True
            )
        }

    def apply(
        self,
        score: Callable[[Model, Rows], pa.Table],
        unused: Iterable[int] = (),
        batch_size: int | None = None,
    ) -> pa.Table:
        """The source's rows, each with what `score` gives it, which reads no unused feature."""
        skipped = {len(self._learned.layout.partitions) + feature for feature in unused}
        self._decoder = Decoder([feature for feature, _ in self.bound], skipped)
        self._batch_size = batch_size or self._batch_size
        shown, inputs = self.reader.read_beside_rows(self.bound)
        return led_by(self.scores(inputs, score), shown.column_names, shown.columns)

    def rows_where(self, test: Callable[[Model, Rows], Array], partition: int) -> pa.Table:
        """The source's rows that are in a partition and pass a test."""
        shown, inputs = self.reader.read_beside_rows(self.bound)
        wanted = self._learned.models[partition]

        def passes(model: Model, rows: Rows) -> pa.Table:
            flags = test(model, rows) if model is wanted else np.zeros(len(rows), np.bool_)
            return arrays.table_of({"passes": arrays.to_arrow(flags)})

        return shown.filter(self.scores(inputs, passes)[0])

    @one_blas_thread()
    def scores(self, inputs: pa.Table, score: Callable[[Model, Rows], pa.Table]) -> pa.Table:
        """`inputs` has a column for each of `bound`. `score` runs on all threads, a batch each."""
        self._request.context.engine.note("Apply the model to each row.")
        models, layout = self._learned.models, self._learned.layout
        size = self._batch_size
        if not len(inputs):  # One made-up row shows the columns' types.
            row = Rows(layout.features, np.full((len(layout.features), 1), np.nan))
            return score(models[0], row).slice(0, 0)
        if not layout.partitions:
            pieces = (inputs[piece] for piece in slices(len(inputs), size))
            return pa.concat_tables(
                parallel_map(lambda own: score(models[0], self._decoder.rows(own)), list(pieces))
            )
        rows, parts = self.parts(inputs)
        batches = [(m, own[piece]) for m, own in parts for piece in slices(len(own), size)]
        tables = parallel_map(lambda own: score(models[own[0]], rows.take(own[1])), batches)
        places = np.full(len(rows), -1)
        scored = np.concatenate([np.zeros(0, np.int64), *(own for _, own in batches)])
        places[scored] = np.arange(len(scored))
        table = pa.concat_tables(tables) if tables else self.scores(inputs[:0], score)
        return table.take(arrays.to_arrow(places, nulls=places < 0))

    def parts(self, inputs: pa.Table) -> tuple[Rows, list[tuple[int, Array]]]:
        """All the rows, and for each partition among them its model's number and its rows."""
        layout = self._learned.layout
        partitions, rows = self._decoder.rows(inputs).split(len(layout.partitions))
        if not layout.partitions:
            return rows, [(0, np.arange(len(rows)))]
        parts = list(self._known(partitions))
        if strays := len(rows) - sum(len(members) for _, members in parts):
            names = ", ".join(feature.name for feature in layout.partitions)
            self._request.context.notices.append(
                f"There is no model for the {names} of {counted(strays, 'row')}."
            )
        return rows, parts

    def _known(self, partitions: Rows) -> Iterator[tuple[int, Array]]:
        numbers = {tuple(key): number for number, key in enumerate(self._learned.layout.keys)}
        for key, members in zip(*partition_rows(partitions), strict=False):
            if tuple(key) in numbers:
                yield numbers[tuple(key)], members
