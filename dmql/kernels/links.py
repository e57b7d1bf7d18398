"""Passes values along the links of a graph."""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.bags import Bags
from dmql.kernels.jit import Array, kernel
from dmql.kernels.machine import prefetch
from dmql.kernels.workers import parallel_map

_LINKS_A_PIECE = 1 << 18
_AHEAD = 48


class Inflow(NamedTuple):
    """Links by the node that they lead to. Unlike a SciPy matrix, it needs no weights."""

    starts: Array
    sources: Array
    weights: Array | None

    @staticmethod
    def of(sources: Array, targets: Array, weights: Array | None, size: int) -> "Inflow":
        if weights is None:
            return Inflow(*Bags.of(targets, sources, size), None)
        starts, links = Bags.of(targets, np.arange(len(targets), dtype=np.uint32), size)
        return Inflow(starts, sources.take(links), weights.take(links))

    def received(self, values: Array) -> Array:
        """For each node, the weighted sum of the values of those that link to it."""
        sums = memory.empty(len(values), np.float64)
        weights = np.zeros(0) if self.weights is None else self.weights
        marks = np.arange(_LINKS_A_PIECE, len(self.sources), _LINKS_A_PIECE, dtype=np.uint32)
        bounds = [0, *self.starts.searchsorted(marks).tolist(), len(values)]

        def gather(piece: int) -> None:
            first, stop = bounds[piece : piece + 2]
            _gather(self.starts[first : stop + 1], self.sources, weights, values, sums[first:stop])

        parallel_map(gather, range(len(bounds) - 1))
        return sums


@kernel
def _gather(starts: Array, sources: Array, weights: Array, values: Array, sums: Array) -> None:
    last = len(sources) - 1
    for node in range(len(sums)):
        total = 0.0
        for link in range(starts[node], starts[node + 1]):
            ahead = link + _AHEAD
            prefetch(values, sources[np.uint64(ahead if ahead < last else last)])
            value = values[sources[link]]
            total += value * weights[link] if len(weights) else value
        sums[node] = total
