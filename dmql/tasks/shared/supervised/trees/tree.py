"""One decision tree, as a model."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pyarrow as pa

from dmql.kernels import memory
from dmql.kernels.jit import Array
from dmql.kernels.trees.state import Tree
from dmql.kernels.trees.walk import end_nodes
from dmql.planner import arrays
from dmql.planner.features.rows import Rows
from dmql.sql import literal
from dmql.tasks.shared.supervised.model import Model, Variables
from dmql.tasks.shared.supervised.trees.conditions import Condition, Writer, condition_lists
from dmql.tasks.shared.supervised.trees.shape import (
    columns_of,
    columns_with_nulls,
    nested_cases,
    paths,
)

CLASS_COLUMNS = ("conditions", "prediction", "count", "confidence")
NUMBER_COLUMNS = ("conditions", "prediction", "count", "deviation")


@dataclass(frozen=True)
class DecisionTree(Model):
    tree: Tree
    unit: float | None
    """What the outputs are multiples of, if they are numbers."""
    is_strict: bool = False
    """Whether cuts are written as `x < high` and not `x <= low`."""

    def predict(self, rows: Rows) -> Array:
        return _taken(self._outputs, end_nodes(self.tree, rows.values))

    def classify(self, rows: Rows) -> tuple[Array, Array]:
        ends = end_nodes(self.tree, rows.values)
        return _taken(self._classes, ends), _taken(self._outputs, ends)

    @cached_property
    def _classes(self) -> Array:
        return self.tree.outputs.argmax(axis=1)

    @cached_property
    def _outputs(self) -> Array:
        return self.tree.outputs if self.unit is None else self.tree.outputs[:, 0] * self.unit

    def used(self) -> list[int]:
        return columns_of(self.tree.nodes)

    def table(self, variables: Variables) -> pa.Table:
        tree, nullable = self.tree, columns_with_nulls(self.tree)
        writer = Writer(variables.features, is_sql=False, is_strict=self.is_strict)

        @cache
        def write(condition: Condition) -> str:
            return writer.write(condition.as_written(condition.column in nullable))

        written = {leaf: list(map(write, path)) for leaf, path in paths(tree)}
        leaves = np.array(list(written))
        outputs, counts = self._outputs[leaves], tree.masses[leaves].sum(axis=1)
        if self.unit is None:
            classes = self._classes[leaves]
            predictions = variables.classes.take(arrays.to_arrow(classes))
            names, quality = CLASS_COLUMNS, tree.masses[leaves, classes] / counts
        else:
            predictions = arrays.to_arrow(outputs)
            variances = tree.losses[leaves].clip(0) / counts
            names, quality = NUMBER_COLUMNS, np.sqrt(variances) * self.unit
        numbers = map(arrays.to_arrow, (counts.astype(np.int64), quality))
        conditions = condition_lists(list(written.values()))
        return pa.Table.from_arrays([conditions, predictions, *numbers], list(names))

    def sql(self, variables: Variables) -> str:
        if self.unit is None:
            results = [variables.literals[best] for best in self._classes]
        else:
            results = list(map(literal, self._outputs.tolist()))
        writer = Writer(variables.features, is_sql=True, is_strict=self.is_strict)
        return nested_cases(self.tree.nodes, self.tree.routes, results, writer)[0]

    def covers(self, rows: Rows, place: int) -> Array:
        leaves = [leaf for leaf, _ in paths(self.tree)]
        return end_nodes(self.tree, rows.values) == leaves[place]


def _taken(by_node: Array, nodes: Array) -> Array:
    out = memory.empty((len(nodes), *by_node.shape[1:]), by_node.dtype)
    return by_node.take(nodes, axis=0, out=out, mode="clip")  # The default mode copies twice.
