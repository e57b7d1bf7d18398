"""The distances between pairs of rows, measured as they are needed or given by the user."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dmql.kernels import memory
from dmql.kernels.points.centres import squared_distances
from dmql.kernels.workers import check_stop, slices
from dmql.planner.arrays import Array
from dmql.tasks.shared.distances.options import MANHATTAN
from dmql.tasks.shared.distances.space import Space

_DISTANCES_A_BLOCK = 1 << 20


def distances(space: Space, points: Array, others: Array) -> Array:
    """From each of the others to every point. Both are by dimension and then row."""
    if space.distance == MANHATTAN:
        from scipy.spatial.distance import cdist

        return cdist(others.T, points.T, "cityblock")
    squares = squared_distances(points, others.T)
    return space.travelled(np.sqrt(squares, out=squares))


def blocks(rows: int, columns: int) -> Iterator[slice]:
    """Cuts a matrix of distances into pieces that take little time and memory."""
    for block in slices(rows, 1 + _DISTANCES_A_BLOCK // max(columns, 1)):
        check_stop()
        yield block


@dataclass(frozen=True)
class Pairs:
    space: Space
    points: Array
    given: Array | None = None

    def __len__(self) -> int:
        return self.points.shape[1]

    def take(self, rows: Array) -> "Pairs":
        given = None if self.given is None else self.given[np.ix_(rows, rows)]
        return Pairs(self.space, self.points.take(rows, axis=1), given)

    def between(self, rows: slice | Array, start: int = 0, stop: int | None = None) -> Array:
        """From some rows to all those in a range."""
        if self.given is not None:
            return np.ascontiguousarray(self.given[rows, start:stop])
        targets = np.ascontiguousarray(self.points[:, start:stop])
        return distances(self.space, targets, self.points[:, rows])

    def square(self) -> Array:
        matrix = memory.empty((len(self), len(self)), np.float64)
        for block in blocks(len(self), len(self)):
            matrix[block] = self.between(block)
        return matrix

    def condensed(self) -> Array:
        """The upper triangle, row after row."""
        triangle, start = memory.empty(len(self) * (len(self) - 1) // 2, np.float64), 0
        for block in blocks(len(self), len(self)):
            for skipped, line in enumerate(self.between(block, block.start), 1):
                triangle[start : start + len(line) - skipped] = line[skipped:]
                start += len(line) - skipped
        return triangle
