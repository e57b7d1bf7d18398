"""What a method of classification or prediction is handed, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from dmql.engines.duckdb_engine import Engine
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature
from dmql.planner.features.rows import Rows
from dmql.planner.options import Option, Settings, listed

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

    @property
    def class_weights(self) -> Array | None:
        if self.weights is None:
            return None
        weights = np.ones(self.class_count)
        weights[self.target] = self.weights
        return weights


@dataclass(frozen=True)
class Variables:
    """What a model's numbers stand for."""

    features: list[Feature]
    classes: pa.Array
    """In their column's type. Empty when the target is a number."""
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

    def sql(self, variables: Variables) -> str | None:
        """An expression that equals the prediction, if the method has one."""
        return None

    def covers(self, rows: Rows, place: int) -> Array | None:
        """For DRILL THROUGH: which rows lie behind the row of `table` at that place, if any do."""
        return None
