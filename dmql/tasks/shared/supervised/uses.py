"""APPLY, EXPORT and DRILL THROUGH, for models of classes and of numbers."""

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.kernels import memory
from dmql.planner import arrays
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.context import Context
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.task import Request, Use
from dmql.tasks.shared.models import exporting
from dmql.tasks.shared.models.applying import Application
from dmql.tasks.shared.models.data import partition_of
from dmql.tasks.shared.supervised.fitted import Fitted, Names, load_fitted

_MOST_LAYOUTS = 4


class _Score:
    def __init__(self, classes: pa.Array) -> None:
        self._classes = classes
        self._layouts: dict[int, tuple[Array, pa.Array]] = {}

    def _map_layout(self, size: int) -> tuple[Array, pa.Array]:
        """Batches of one size share their maps' offsets and keys."""
        if (layout := self._layouts.get(size)) is None:
            starts = np.arange(size + 1, dtype=np.int32) * np.int32(len(self._classes))
            keys = self._classes.take(to_arrow(np.tile(np.arange(len(self._classes)), size)))
            kept = self._layouts if len(self._layouts) < _MOST_LAYOUTS else {}
            self._layouts = {**kept, size: (layout := (starts, keys))}
        return layout

    def __call__(self, fitted: Fitted, rows: Rows) -> pa.Table:
        classes = self._classes
        if not len(classes):
            return arrays.table_of({"prediction": to_arrow(fitted.model.predict(rows))})
        chosen, probabilities = fitted.classify(rows, len(classes))
        starts, keys = self._map_layout(len(rows))
        flat, own = probabilities.reshape(-1), memory.empty(len(rows), np.float64)
        columns = {
            "prediction": classes.take(to_arrow(chosen)),
            "probability": to_arrow(flat.take(starts[:-1] + chosen, out=own, mode="clip")),
            "probabilities": pa.MapArray.from_arrays(to_arrow(starts), keys, to_arrow(flat)),
        }
        return arrays.table_of(columns)


def _apply(request: Request, entry: Entry) -> pa.Table | str:
    learned = load_fitted(request.method, entry, request.context)
    score = _Score(Names(learned.layout, request.context.engine).classes)
    unused = set(range(len(learned.layout.features)))
    for used in (fitted.model.used() for fitted in learned.models):
        unused = set() if used is None else unused.difference(used)
    return Application(request, learned).apply(score, unused, learned.models[0].model.batch_size())


APPLY = Use(_apply)


def export(method: Method, entry: Entry, context: Context) -> str | None:
    learned = load_fitted(method, entry, context)
    names = Names(learned.layout, context.engine)
    return exporting.export(learned, lambda fitted: fitted.model.sql(names.of(fitted)))


def drill(request: Request, entry: Entry, row: pa.Table) -> pa.Table:
    learned = load_fitted(request.method, entry, request.context)
    partition = partition_of(row, learned.layout, request)
    fitted = learned.models[partition]
    table = fitted.model.table(Names(learned.layout, request.context.engine).of(fitted))
    wanted, listed = row.drop_columns(entry.details["partition_columns"]), table.to_pylist()
    if wanted.to_pylist()[0] not in listed:
        raise _no_rows()
    place = listed.index(wanted.to_pylist()[0])

    def covers(fitted: Fitted, rows: Rows) -> Array:
        if (flags := fitted.model.covers(rows, place)) is None:
            raise _no_rows()
        return flags

    return Application(request, learned, renames=False).rows_where(covers, partition)


def _no_rows() -> Error:
    hint = "To see what the model makes of each row, APPLY it."
    return Error("This row is no rule, so no source rows lie behind it.", hint=hint)
