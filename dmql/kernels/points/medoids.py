"""PAM on a square matrix of distances.

One pass over a candidate's distances prices its exchange with every medoid (Schubert and
Rousseeuw 2019). The exchanges made are those of the original method.
"""

import numpy as np

from dmql.kernels.jit import Array, kernel
from dmql.kernels.points.centres import Nearest
from dmql.kernels.workers import parallel_map, slices

_DISTANCES_PER_CALL = 1 << 21


def pam(distances: Array, k: int, start: list[int] | None = None) -> list[int]:
    """The rows that are medoids. There are fewer than k only if distinct points are."""
    medoids = list(start or [int(distances.sum(axis=1).argmin())])
    while len(medoids) < k:
        gains = _changes(distances, medoids)[-1]
        if not gains.min() < 0:
            break
        medoids.append(int(gains.argmin()))
    while True:
        changes = _changes(distances, medoids)
        costs = changes[:-1] + changes[-1]
        leaving, coming = np.unravel_index(costs.argmin(), costs.shape)
        if not costs[leaving, coming] < -1e-12 * distances[medoids].min(axis=0).sum():
            return medoids
        medoids[leaving] = int(coming)


def _changes(distances: Array, medoids: list[int]) -> Array:
    return exchange_costs(distances, nearest_two(distances[medoids]), len(medoids))


def nearest_two(from_medoids: Array) -> Nearest:
    """For each row, from each medoid's distances to all."""
    near = np.vstack([from_medoids, np.full(from_medoids.shape[1], np.inf)])
    best, second = np.partition(near, 1, axis=0)[:2]
    return Nearest(near.argmin(axis=0).astype(np.int32), best.copy(), second.copy())


def exchange_costs(from_candidates: Array, found: Nearest, k: int) -> Array:
    """By candidate: the cost of then dropping each medoid, and last the gain from adding it."""
    count, size = from_candidates.shape
    changes = np.zeros((count, k + 1))
    parallel_map(
        lambda piece: _price(from_candidates[piece], found, changes[piece]),
        slices(count, 1 + _DISTANCES_PER_CALL // size),
    )
    return changes.T


@kernel
def _price(distances: Array, found: Nearest, changes: Array) -> None:
    for candidate in range(len(distances)):
        gain = 0.0
        for row in range(distances.shape[1]):
            distance, best, second = distances[candidate, row], found.best[row], found.second[row]
            kept = distance if distance < best else best
            gain += kept - best
            loss = (distance if distance < second else second) - kept
            changes[candidate, np.uint32(found.labels[row])] += loss
        changes[candidate, changes.shape[1] - 1] = gain
