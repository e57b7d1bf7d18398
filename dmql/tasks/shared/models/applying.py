"""Runs stored models over other rows."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa

from dmql.engines.chunks import Batches
from dmql.errors import Error
from dmql.kernels.blas import one_blas_thread
from dmql.kernels.workers import parallel_map, slices
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.expression import Expression
from dmql.planner.features.reader import Beside, Bound, Reader
from dmql.planner.features.rows import Rows
from dmql.planner.hierarchies.naming import restore_level
from dmql.planner.results import led_by
from dmql.planner.task import Request
from dmql.tasks.shared.models.learned import Learned, Model
from dmql.tasks.shared.models.scoring import Scorer, batch_size_for
from dmql.wording import counted

Answer = TypeVar("Answer")


@one_blas_thread()
def in_batches(
    answer: Callable[[Rows], Answer], rows: Rows, size: int | None = None
) -> list[Answer]:
    """On all threads, over batches that do not depend on their number."""
    return parallel_map(
        lambda piece: answer(rows.between(piece)),
        slices(len(rows), size or batch_size_for(len(rows.features))),
    )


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
        self._scorer, self._place = Scorer(learned), "Python"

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
    ) -> pa.Table | str:
        """The source's rows, each with what `score` gives it, which reads no unused feature.

        Where they can stay on a cluster, it gives a query of them. So `score` may be pickled.
        """
        context, beside = self._request.context, self.reader.beside_rows(self.bound)
        self._scorer = Scorer(self._learned, unused, batch_size)
        query = self.reader.select(beside.expressions)
        if context.engine.is_explaining:
            self._place = context.cluster_of(query) or self._place
        elif rows := context.on_cluster(query):
            from dmql.engines.spark.views import query_of

            scored = partial(_scored, self._scorer, score, beside)
            if in_place := query_of(rows, context.engine, scored):
                if self._learned.layout.partitions:
                    self._note(sum(rows.chunks().map(partial(_strays, self._scorer, beside))))
                return in_place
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

    def scores(self, inputs: pa.Table, score: Callable[[Model, Rows], pa.Table]) -> pa.Table:
        """`inputs` has a column for each of `bound`."""
        self._request.context.engine.note("Apply the model to each row.", self._place)
        table, strays = self._scorer.scores(inputs, score)
        self._note(strays)
        return table

    def parts(self, inputs: pa.Table) -> tuple[Rows, list[tuple[int, Array]]]:
        """All the rows, and for each partition among them its model's number and its rows."""
        rows, parts, strays = self._scorer.parts(inputs)
        self._note(strays)
        return rows, parts

    def _note(self, strays: int) -> None:
        if strays:
            names = ", ".join(feature.name for feature in self._learned.layout.partitions)
            self._request.context.notices.append(
                f"There is no model for the {names} of {counted(strays, 'row')}."
            )


def _scored(
    scorer: Scorer[Model],
    score: Callable[[Model, Rows], pa.Table],
    beside: Beside,
    table: pa.Table,
) -> pa.Table:
    shown, inputs = beside.split(table)
    return led_by(scorer.scores(inputs, score)[0], shown.column_names, shown.columns)


def _strays(scorer: Scorer[Model], beside: Beside, _: int, batches: Batches) -> int:
    return sum(scorer.parts(beside.split(pa.table(batch))[1])[2] for batch in batches)
