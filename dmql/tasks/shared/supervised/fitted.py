"""One partition's model, which knows only the classes that it has seen."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.catalog.plain import from_plain
from dmql.catalog.store import Entry
from dmql.engines.duckdb_engine import Engine
from dmql.kernels.blas import one_blas_thread
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.context import Context
from dmql.planner.features.feature import Feature
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.task import Request
from dmql.tasks.shared.models.data import Layout, Part
from dmql.tasks.shared.models.learned import Learned, load, reading
from dmql.tasks.shared.models.spread import SpreadRows
from dmql.tasks.shared.supervised.model import Model, SpreadTraining, Training, Variables
from dmql.tasks.shared.supervised.target import class_weights
from dmql.tasks.shared.supervised.witnesses import Witnesses


@dataclass(frozen=True)
class Fitted:
    model: Any
    """A `Model` of the method's own type."""
    classes: list[int]
    """Places among the target's categories."""
    witnesses: Witnesses

    def classify(self, rows: Rows, class_count: int) -> tuple[Array, Array]:
        """As the model does, but among all the target's categories."""
        chosen, own = self.model.classify(rows)
        if len(self.classes) == class_count:
            return chosen, own
        probabilities = np.zeros((len(rows), class_count))
        probabilities[:, self.classes] = own
        return np.array(self.classes)[chosen], probabilities


@one_blas_thread()
def fit(request: Request, target: Feature, part: Part, notices: list[str]) -> Fitted:
    assert request.method
    memory = request.context.engine.settings.memory
    settings, is_shown = request.settings, not request.clauses.assignments
    training = Training(part.rows, part.target, 0, None, settings, notices, memory, is_shown)
    classes = np.zeros(0, np.int64)
    if target.is_category:
        codes = part.target.astype(np.int32)
        counts = np.bincount(codes, minlength=len(target.categories))
        weights, classes = class_weights(settings, target, counts), np.flatnonzero(counts)
        own = codes if counts.all() else (np.cumsum(counts > 0, dtype=np.int32) - 1)[codes]
        training = replace(
            training,
            target=own,
            class_count=len(classes),
            weights=None if weights is None else weights[codes],
        )
    model: Model = request.method.fit(training)
    return Fitted(model, classes.tolist(), Witnesses.of(part, len(part)))


def fit_spread(request: Request, rows: SpreadRows, notices: list[str]) -> Fitted:
    assert request.method
    assert rows.target
    settings, count = request.settings, len(rows.target.categories)
    weights = class_weights(settings, rows.target, rows.class_sizes) if count else None
    model = request.method.fit(SpreadTraining(rows, count, weights, settings, notices))
    return Fitted(model, list(range(count)), Witnesses.of_spread(rows))


def load_fitted(method: Method | None, entry: Entry, context: Context) -> Learned[Fitted]:
    assert method
    learned = load(entry, context, Fitted)
    with reading(entry):
        models = [replace(own, model=from_plain(method.model, own.model)) for own in learned.models]
    return Learned(learned.layout, models)


class Names:
    """What a layout's numbers stand for."""

    def __init__(self, layout: Layout, engine: Engine) -> None:
        assert layout.target
        self.target, self._features, self._engine = layout.target, layout.features, engine
        self.classes = pa.nulls(0)
        self._literals = self.target.literals
        if self.target.is_category:
            self.classes = self.target.typed_categories(engine)
            if self.target.is_read_as_text and not self.target.is_typed_as_text:
                self._literals = [f"CAST({text} AS {self.target.type})" for text in self._literals]

    def of(self, fitted: Fitted) -> Variables:
        classes = self.classes.take(arrays.to_arrow(np.array(fitted.classes, np.int64)))
        literals = [self._literals[code] for code in fitted.classes]
        names = [self.target.categories[code] for code in fitted.classes]
        return Variables(self._features, classes, names, literals, self._engine)
