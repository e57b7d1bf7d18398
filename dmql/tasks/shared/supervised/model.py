"""What a method of classification or prediction is handed, and what it gives back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from dmql.engines.duckdb_engine import Engine
from dmql.errors import Error
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature
from dmql.planner.features.rows import Rows
from dmql.planner.options import Option, Settings, listed
from dmql.tasks.shared.models.spread import SpreadRows

WEIGHTS = Option(
    "weights",
    listed,
    "`balanced` makes all classes weigh the same; `('yes' = 5)` weighs their rows by hand.",
)


@dataclass(frozen=True)
class Training:
    """At least one row. Some of the features' categories may be in none of them."""

    rows: Rows
    target: Array
    """Each row's class as int32, or else its number as float64."""
    class_count: int
    """Each class has a row, and there may be only one. Zero when the target is a number."""
    weights: Array | None
    """Each row's, if the statement sets `WEIGHTS`. They average 1, and are alike within a class."""
    settings: Settings
    notices: list[str] = field(default_factory=list)
    memory: float = math.inf
    is_shown: bool = True
    """Whether the statement's result is the model, and not one case's prediction."""

    def sample(self, step: int) -> "Training | None":
        """Every nth row, unless that loses a class. Its notices go nowhere."""
        rows = np.arange(0, len(self.rows), step)
        target, weights = self.target[rows], None if self.weights is None else self.weights[rows]
        if len(np.unique(target)) < self.class_count:
            return None
        return replace(self, rows=self.rows.take(rows), target=target, weights=weights, notices=[])

    def take(self, rows: Array) -> tuple["Training", Array]:
        """Some rows, numbering only their own classes; and those classes. Notices go nowhere."""
        classes, target = np.unique(self.target[rows], return_inverse=True)
        weights = None if self.weights is None else self.weights[rows]
        own = replace(self, rows=self.rows.take(rows), weights=weights, notices=[])
        return replace(own, target=target.astype(np.int32), class_count=len(classes)), classes

    def check_room(self, width: int) -> None:
        """Before all rows are laid out as a matrix."""
        if len(self.rows) * width * 8 > self.memory:
            message = f"{len(self.rows):,} rows of {width:,} terms do not fit in the memory limit."
            raise Error(message, hint="Mine a sample or fewer columns, or write USING tree.")

    @property
    def class_weights(self) -> Array | None:
        if self.weights is None:
            return None
        weights = np.ones(self.class_count)
        weights[self.target] = self.weights
        return weights


@dataclass(frozen=True)
class SpreadTraining:
    """As `Training`, for a method that spreads. Each of the target's categories has a row."""

    rows: SpreadRows
    class_count: int
    class_weights: Array | None
    settings: Settings
    notices: list[str]
    is_shown: bool = True


@dataclass(frozen=True)
class Variables:
    """What a model's numbers stand for."""

    features: list[Feature]
    classes: pa.Array
    """In their column's type. Empty when the target is a number."""
    names: list[str]
    """The classes as text."""
    literals: list[str]
    """The classes as SQL."""
    engine: Engine


class Model(ABC):
    """A subclass is a frozen dataclass, whose fields are stored."""

    @abstractmethod
    def predict(self, rows: Rows) -> Array:
        """Each row's number, or its probability of each class. It runs on several threads."""

    def classify(self, rows: Rows) -> tuple[Array, Array]:
        """Each row's class, and `predict`'s probabilities."""
        probabilities = self.predict(rows)
        return probabilities.argmax(axis=1), probabilities

    @abstractmethod
    def table(self, variables: Variables) -> pa.Table:
        """The statement's result."""

    def used(self) -> Iterable[int] | None:
        """The only features that `predict` reads, if it does not read them all."""
        return None

    def batch_size(self) -> int | None:
        """How many rows `predict` should be given at once, if that matters."""
        return None

    def sql(self, variables: Variables) -> str | None:
        """An expression that equals the prediction, if the method has one."""
        return None

    def covers(self, rows: Rows, place: int) -> Array | None:
        """For DRILL THROUGH: which rows lie behind the row of `table` at that place, if any do."""
        return None
