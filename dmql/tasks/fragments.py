"""MINE FRAGMENTS: the bond energy algorithm (McCormick, Schweitzer and White 1972)."""

from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.blas import one_blas_thread
from dmql.kernels.workers import check_stop
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import listed_attributes
from dmql.planner.features.feature import Feature
from dmql.planner.options import Option, at_most
from dmql.planner.source import Source
from dmql.planner.sparse import row_numbers, with_values
from dmql.planner.task import Outcome, Request, Task, view_of
from dmql.planner.weights import analyzed_number, check_weights
from dmql.tasks.recommendations.ratings import RatingData, Ratings

_COLUMNS = ("position", "item", "cluster", "affinities")
_MOST_ITEMS = 2_000


class Fragmenter:
    def __init__(self, request: Request) -> None:
        self._request, source = request, request.source
        self._weight = weight = analyzed_number(request, "frequency")
        listed = listed_attributes(request.clauses.attributes, source)
        [column, *others] = [e for e in listed if not weight or e.sql != weight.sql] or listed
        if others or not (source.keys or column.element_type):
            hint = "Write RELATED TO attribute ... GROUP BY query, or name a column of lists."
            raise Error("Fragments need the items that are used together.", column.span, hint)
        measures = [selection.text for selection in request.clauses.analyze]
        details = {
            "item": column.saved(),
            "view": view_of("RELATED TO", [column], measures, ["item"]),
        }
        item = Feature.of(column.element, "category")
        self.data = RatingData(source, item, (column, weight), details)
        request.context.engine.note(
            "Order the items by their bonds, and cut the order into blocks."
        )

    @one_blas_thread()
    def mine(self, part: pa.Table) -> Outcome:
        notices: list[str] = []
        uses = self.data.ratings_of(part, notices)
        affinities = self._affinities(uses)
        order = _by_bond_energy(affinities)
        affinities, size = affinities[np.ix_(order, order)], len(order)
        clusters = _blocks(affinities, self._request.settings["k"])
        starts = arrays.to_arrow(np.arange(size + 1, dtype=np.int32) * np.int32(size))
        columns = [
            arrays.to_arrow(np.arange(1, size + 1)),
            uses.item.typed_categories(self._request.context.engine).take(arrays.to_arrow(order)),
            arrays.to_arrow(clusters),
            pa.ListArray.from_arrays(starts, arrays.to_arrow(affinities.ravel())),
        ]
        table = pa.Table.from_arrays(columns, list(_COLUMNS))
        return Outcome(table, {"k": int(clusters.max(initial=0))}, notices, "There are no items.")

    def _affinities(self, uses: Ratings) -> Array:
        """For each two items, the total frequency of the groups that have both."""
        matrix = uses.matrix
        if (count := matrix.shape[1]) > _MOST_ITEMS:
            message = f"Bond energy orders at most {_MOST_ITEMS:,} items, and there are {count:,}."
            raise Error(message, self._request.source.span, "Leave rare ones out with WHERE.")
        if self._weight:
            check_weights(matrix.data, self._weight)
        weighted = with_values(matrix, uses.means()[row_numbers(matrix)])
        return np.asarray((with_values(matrix, np.ones(matrix.nnz)).T @ weighted).toarray())


def _by_bond_energy(affinities: Array) -> Array:
    """Inserts each item in turn where it adds the most to the bonds between neighbours."""
    size = len(affinities)
    bonds = np.pad(affinities @ affinities, (0, 1))  # The extra item stands for either end.
    order = np.array([size, *range(min(size, 2)), size])
    for item in range(2, size):
        before, after = order[:-1], order[1:]
        gains = bonds[item, before] + bonds[item, after] - bonds[before, after]
        order = np.insert(order, gains.argmax() + 1, item)
    return order[1:-1]


def _blocks(affinities: Array, k: int | None) -> Array:
    """Cuts the order where that leaves the most affinity inside blocks, beyond chance's share.

    That is the modularity of Newman and Girvan. Returns each item's block, from 1.
    """
    size, links = len(affinities), affinities - np.diag(affinities.diagonal())
    degrees = links.sum(axis=1) / (links.sum() or 1)
    sums = np.pad(
        (links / (links.sum() or 1) - np.outer(degrees, degrees)).cumsum(0).cumsum(1), (1, 0)
    )
    # By the end of a block, and then its start.
    gains = (np.add.outer(sums.diagonal(), sums.diagonal()) - sums - sums.T).round(12)
    gains[np.triu_indices(size + 1)] = -np.inf
    best, starts = np.append(0, np.full(size, -np.inf)), []
    if k is None:
        for end in range(1, size + 1):
            best[end] = (gains[end] + best).max()
        starts = [(gains + best).argmax(axis=1)] * size
    for _ in range(min(k or 0, size)):
        check_stop()
        totals = gains + best
        best, starts = totals.max(axis=1), [totals.argmax(axis=1), *starts]
    is_first, end = np.zeros(size, np.int64), size
    for own in starts:
        is_first[end := own[end]] = 1
    return is_first.cumsum()


def _uses_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    column = source.require(details["item"])
    items = f"CAST({column.sql if column.element_type else f'[{column.sql}]'} AS VARCHAR[])"
    return (
        f"list_contains({items}, (SELECT item::VARCHAR FROM {source.context.engine.expose(row)}))"
    )


TASK = Task(
    names=("FRAGMENTS", "ATTRIBUTE CLUSTERS", "ITEM CLUSTERS"),
    summary="Items in an order that puts those used together side by side, cut into clusters.",
    columns=_COLUMNS,
    options=(Option("k", at_most(200), "How many clusters. If absent, the best number."),),
    main_threshold="k",
    clauses=frozenset({"analyze"}),
    miner=Fragmenter,
    example="MINE FRAGMENTS RELATED TO item FROM baskets GROUP BY basket",
    rows_behind=_uses_behind,
)
