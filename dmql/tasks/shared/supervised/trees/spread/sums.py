"""What executors add up for the nodes of a tree."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array
from dmql.kernels.trees.bins import Binned, coded
from dmql.kernels.trees.counts import count_rows
from dmql.kernels.trees.state import Tree
from dmql.kernels.trees.walk import end_nodes
from dmql.planner.encoding import group_rows
from dmql.tasks.shared.models.spread import Piece
from dmql.tasks.shared.supervised.trees.examples import Examples


class Target(NamedTuple):
    class_count: int
    class_weights: Array
    unit: float

    @property
    def slots(self) -> int:
        return self.class_count or 1

    def examples(self, binned: Binned, target: Array) -> Examples:
        if not self.class_count:
            return Examples(binned, target / self.unit, 0, 1.0, self.unit)
        classes = target.astype(np.int32)
        return Examples(binned, classes, self.class_count, self.class_weights[classes], 1.0)


def places_in(tree: Tree, nodes: Array, piece: Piece) -> Array:
    """For each row, its node's place among these, or else their number."""
    places = np.full(len(tree.nodes), len(nodes), np.uint32)
    places[nodes] = np.arange(len(nodes))
    return places[end_nodes(tree, piece.rows.values)]


def members_of(tree: Tree, nodes: Array, piece: Piece) -> Iterator[Array]:
    return iter(group_rows(places_in(tree, nodes, piece), len(nodes) + 1)[:-1])


class Sums(NamedTuple):
    masses: Array
    """By new node and slot."""
    means: Array
    """Of a number, by new node."""
    losses: Array
    histograms: Array
    """By large node."""

    @staticmethod
    def of(
        target: Target, bins: Binned, tree: Tree, new: Array, large: Array, piece: Piece
    ) -> "Sums":
        histograms = np.empty((len(large), len(bins.least) * target.slots), np.complex128)
        examples = target.examples(bins, piece.target)
        if len(large):
            rows, codes = examples.rows(), coded(piece.rows.values, bins).codes
            starts = bins.columns["start"] * target.slots
            for members, histogram in zip(members_of(tree, large, piece), histograms, strict=True):
                count_rows(rows[members], codes, starts, target.slots, histogram)
        places, size, values = places_in(tree, new, piece), len(new) + 1, examples.target
        cells = places * np.int64(target.slots) + (values if target.class_count else 0)
        masses = np.bincount(cells, minlength=size * target.slots).reshape(size, -1)
        means, losses = np.zeros(size), np.zeros(size)
        if not target.class_count:
            means[places] = values  # Measured from one of them, equal values have no loss.
            means += np.bincount(places, values - means[places], size) / masses[:, 0].clip(1)
            losses += np.bincount(places, np.square(values - means[places]), size)
        return Sums(masses[:-1], means[:-1], losses[:-1], histograms)

    def plus(self, other: "Sums") -> "Sums":
        masses, gaps = self.masses + other.masses, other.means - self.means
        shares = other.masses[:, 0] / masses[:, 0].clip(1)
        losses = self.losses + other.losses + gaps * gaps * shares * self.masses[:, 0]
        return Sums(masses, self.means + gaps * shares, losses, self.histograms + other.histograms)


class Window(NamedTuple):
    """The values of a column that lie next to a node's cut."""

    column: int
    low: float
    high: float
    steps: int
    """If not zero, they are too many to tell apart, and are summed in so many equal steps."""


class Near(NamedTuple):
    """The cells of a window, by value or step."""

    keys: Array
    least: Array
    most: Array
    cells: Array

    @staticmethod
    def of(
        target: Target, bins: Binned, tree: Tree, windows: dict[int, Window], piece: Piece
    ) -> list["Near"]:
        rows, found = target.examples(bins, piece.target).rows(), []
        members = members_of(tree, np.array(list(windows)), piece)
        for own, (column, low, high, steps) in zip(members, windows.values(), strict=True):
            values = piece.rows.values[column, own]
            is_near = (low <= values) & (values <= high)
            values, near = values[is_near], rows[own[is_near]]
            shares = (values / 2 - low / 2) / (high / 2 - low / 2)  # Halves cannot overflow.
            cells = np.zeros((len(near), target.slots), np.complex128)
            cells[np.arange(len(near)), near["slot"]] = 1 + 1j * near["value"]
            found.append(
                _grouped(np.floor(shares * steps) if steps else values, values, values, cells)
            )
        return found


def add_near(ones: list[Near], others: list[Near]) -> list[Near]:
    return [
        _grouped(*map(np.concatenate, zip(one, other, strict=True)))
        for one, other in zip(ones, others, strict=True)
    ]


def _grouped(keys: Array, least: Array, most: Array, cells: Array) -> Near:
    order = keys.argsort(kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return Near(
        distinct,
        np.minimum.reduceat(least[order], starts),
        np.maximum.reduceat(most[order], starts),
        np.add.reduceat(cells[order], starts),
    )
