"""Has the kernel split a node from its sums."""

from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array, Record
from dmql.kernels.trees.bins import MISSING, Binned
from dmql.kernels.trees.deal import BUSIEST
from dmql.kernels.trees.growth import rows_of
from dmql.kernels.trees.splits import split_summed
from dmql.kernels.trees.state import LEAF, NODE, ROUTE, Growth, Level, Tree, new_scratch
from dmql.tasks.shared.supervised.trees.spread.sums import Near, Window

WINDOW_CELLS = 1 << 16


class Split(NamedTuple):
    node: Record
    routes: Array
    sizes: Array
    """By branch."""


class Splitter:
    """For one node."""

    def __init__(self, growth: Growth, bins: Binned, histogram: Array, loss: float) -> None:
        self._growth, self._bins, self._histogram, self._loss = growth, bins, histogram, loss
        self._cells = histogram.reshape(len(bins.least), -1)
        self._node, self._routes = self._chosen(bins, rows_of(0.0, 0, 0.0, 0))
        self.window = self._window() if self._is_cut else None
        """The values among which a better cut may lie, if any."""

    @property
    def _is_cut(self) -> bool:
        return bool(self._node["column"] != LEAF and not self._node["routes"])

    def _chosen(self, bins: Binned, rows: Array) -> tuple[Record, Array]:
        slots, none = self._cells.shape[1], np.zeros(1, np.int64)
        routes, unread = np.empty(bins.columns["bins"].max(), ROUTE), np.empty((1, slots))
        tree = Tree(np.zeros(1, NODE), routes, unread, unread, np.array([self._loss]))
        level = Level(rows, rows, none, none, none, tree, none, self._histogram[None], 0, 0.0, 0)
        scratch = new_scratch(bins.columns, slots, len(rows))
        scratch.slot_of[:], scratch.total[:] = np.arange(slots), self._cells[self._span(0)].sum(0)
        split_summed(self._growth, bins, level, 0, scratch)
        return tree.nodes[0], routes[: tree.nodes[0]["routes"]]

    def _span(self, column: int) -> slice:
        start, count, _ = self._bins.columns[column]
        return slice(start, start + count)

    def _present(self) -> tuple[Array, Array, Array, float]:
        """The bounds and sizes of the chosen column's bins in use, and its count of NaN."""
        span = self._span(self._node["column"])
        sizes = self._cells[span].real.sum(axis=1)
        kept = np.flatnonzero((sizes > 0) & (np.arange(len(sizes)) != MISSING))
        return (
            self._bins.least[span][kept],
            self._bins.most[span][kept],
            sizes[kept],
            sizes[MISSING],
        )

    def _window(self) -> Window | None:
        least, most, sizes, _ = self._present()
        last = int(most.searchsorted(self._node["cut"], "right")) - 1
        least, most, sizes = (own[last : last + 2] for own in (least, most, sizes))
        if (least == most).all():
            return None
        steps = WINDOW_CELLS // self._cells.shape[1]
        return Window(self._node["column"], least[0], most[-1], steps * (sizes.sum() > steps))

    def split(self, near: Near | None) -> Split:
        """With the sums of its window, if it has one."""
        if self.window and near:
            self._refine(self.window, near)
        node, routes = self._node, self._routes
        if node["column"] == LEAF:
            return Split(node, routes, np.zeros(0))
        _, values, sizes, missing = self._present()
        if self.window and near and self.window.column == node["column"]:
            sizes = sizes * ((values < self.window.low) | (values > self.window.high))
            values, sizes = np.append(values, near.most), np.append(sizes, near.cells.real.sum(1))
        branches = values > node["cut"] if self._is_cut else routes["branch"]
        sizes = np.bincount(branches, sizes, node["branches"])
        node["missing"] = sizes.argmax() if node["missing"] == BUSIEST else node["missing"]
        sizes[node["missing"]] += missing
        node["unseen"] = sizes.argmax() if node["unseen"] == BUSIEST else node["unseen"]
        return Split(node, routes, sizes)

    def _refine(self, window: Window, near: Near) -> None:
        """Each cell stands in as one row, at the greatest of its values."""
        keys, slots = np.nonzero(near.cells.real)
        cells = near.cells[keys, slots]
        values = np.full((len(self._bins.columns), len(keys)), np.nan)
        values[window.column] = near.most[keys]
        rows = rows_of(cells.imag / cells.real, slots, cells.real, len(keys))
        self._node, self._routes = self._chosen(self._bins._replace(values=values), rows)
        above = near.least[near.most > self._node["cut"]]
        if self._node["column"] == window.column and len(above):
            self._node["next_value"] = above[0]
