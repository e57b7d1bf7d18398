"""Many trees that vote, as a model."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.jit import Array
from dmql.kernels.statistics import softmax
from dmql.kernels.trees.state import LEAF, Tree
from dmql.kernels.trees.walk import Forest, summed_votes
from dmql.planner import arrays
from dmql.planner.features.rows import Rows
from dmql.sql import literal
from dmql.tasks.shared.models.exporting import best_sql, sum_sql
from dmql.tasks.shared.supervised.model import Model, Variables
from dmql.tasks.shared.supervised.trees.conditions import Writer
from dmql.tasks.shared.supervised.trees.shape import columns_of, nested_cases

COLUMNS = ("attribute", "importance")
VOTE = 1e-6
"""Votes for classes are whole multiples of this, so that SQL's sums tie exactly when ours do."""

_MOST_EXPORTED_TERMS = 100_000


@dataclass(frozen=True)
class Ensemble(Model):
    """Two classes share one sum, of the votes for the second less those for the first."""

    forest: Forest
    unit: float
    """What the votes are multiples of."""
    class_count: int
    is_boosted: bool
    """Whether the sums are logarithms of odds, and not shares."""
    importances: Array

    def _sums(self, rows: Rows) -> Array:
        return summed_votes(self.forest, rows.values, slots_for(self.class_count))

    def predict(self, rows: Rows) -> Array:
        return self.classify(rows)[1] if self.class_count else self._sums(rows)[:, 0] * self.unit

    def classify(self, rows: Rows) -> tuple[Array, Array]:
        sums = self._sums(rows)
        if self.class_count == 2:
            sums = np.hstack([-sums, sums]) / 2
        scores = sums * self.unit
        shares = softmax(scores.T).T if self.is_boosted else scores + 0.5 * (self.class_count == 2)
        return sums.argmax(axis=1), shares.clip(0, 1)

    def used(self) -> list[int]:
        return columns_of(self.forest.nodes)

    def table(self, variables: Variables) -> pa.Table:
        order = np.argsort(-self.importances, kind="stable")
        names = arrays.strings([variables.features[column].name for column in order])
        shares = arrays.to_arrow(self.importances[order] / (self.importances.sum() or 1))
        return pa.Table.from_arrays([names, shares], list(COLUMNS))

    def sql(self, variables: Variables) -> str:
        nodes, routes, _, votes, slots = self.forest
        slot_count = slots_for(self.class_count)
        size = (len(nodes) + len(routes) // 2) * (1 if self.is_boosted else slot_count)
        if size > _MOST_EXPORTED_TERMS:
            message = f"The trees, with {len(nodes):,} nodes, are too large for one expression."
            raise Error(message, hint="Use APPLY, or mine fewer or smaller trees.")
        writer, sums = Writer(variables.features, is_sql=True), []
        texts = [str(int(v)) if self.class_count else literal(v) for v in votes.tolist()]
        for slot in range(slot_count):
            results = np.where(slots == slot, np.array(texts, object), "0").tolist()
            terms = [term for term in nested_cases(nodes, routes, results, writer) if term != "0"]
            sums.append(sum_sql([f"CAST({term} AS DOUBLE)" for term in terms]))
        if not self.class_count:
            return f"{sums[0]} * {literal(self.unit)}"
        return best_sql(["0", *sums] if self.class_count == 2 else sums, variables.literals)


def slots_for(class_count: int) -> int:
    return class_count if class_count > 2 else 1


def gains_by_column(tree: Tree, width: int) -> Array:
    """How much of the loss the splits on each column remove."""
    splits = tree.nodes["column"] != LEAF
    columns = tree.nodes["column"][splits]
    parents = np.repeat(columns, tree.nodes["branches"][splits])
    before = np.bincount(columns, tree.losses[splits], width)
    return (before - np.bincount(parents, tree.losses[1:], width)).clip(0)
