"""Places a graph's nodes so that distances on the page follow distances along edges."""

import numpy as np
from scipy.sparse import coo_array, csgraph

from dmql.display.charts.marks import Array

_ROUNDS = 150
_MARGIN, _GAP = 5, 30


def laid_out(starts: Array, ends: Array, halves: Array, edge: float, width: float) -> Array:
    """[node, axis], in pixels. `halves` has half of each node's width and height.

    Each connected part is laid out alone, and the parts fill lines of about that width.
    """
    size = len(halves)
    edges = coo_array((np.ones(len(starts)), (starts, ends)), (size, size)).tocsr()
    hops = csgraph.shortest_path(edges, directed=False, unweighted=True)
    owners = csgraph.connected_components(edges, directed=False)[1]
    parts = [np.flatnonzero(owners == owner) for owner in range(owners.max() + 1)]
    places, corner, bottom = np.zeros((size, 2)), np.zeros(2), 0.0
    for part in sorted(parts, key=len, reverse=True):
        # A dense part has few hops across it, and needs longer ones to make room for its nodes.
        own = hops[np.ix_(part, part)]
        points = _stressed(own)
        across = np.ptp(points[:, 0]) or 1
        room = 0.9 * edge * np.sqrt(max(len(part), np.count_nonzero(own == 1) / 2))
        points *= min(max(edge, room / across), width / across)
        points = _parted(points, halves[part] + _MARGIN)
        points -= (points - halves[part]).min(axis=0)
        extent = (points + halves[part]).max(axis=0)
        if corner[0] and corner[0] + extent[0] > width:
            corner = np.array([0, bottom + _GAP])
        places[part] = points + corner
        bottom, corner = (
            max(bottom, corner[1] + extent[1]),
            corner + np.array([extent[0] + _GAP, 0]),
        )
    return places


def _stressed(hops: Array) -> Array:
    """Stress majorization (Gansner, Koren and North, 2004) from classical scaling, lying flat."""
    size = len(hops)
    if size < 3:
        return np.array([[0.0, 0.0], [1.5, 0.0]])[:size]
    squares = hops**2
    centred = squares.mean(axis=0) + squares.mean(axis=1)[:, None] - squares - squares.mean()
    values, vectors = np.linalg.eigh(centred / 2)
    points = vectors[:, -2:] * np.sqrt(values[-2:].clip(0))
    points += np.random.default_rng(0).normal(0, 0.05, points.shape)  # Parts twins.
    weights = 1 / np.where(squares, squares, np.inf)
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    for _ in range(_ROUNDS):
        pulls = weights * hops / np.linalg.norm(points[:, None] - points, axis=2).clip(1e-9)
        points = inverse @ (np.diag(pulls.sum(axis=1)) - pulls) @ points
    return points @ np.linalg.svd(points, full_matrices=False)[2].T * [1.15, 0.85]


def _parted(points: Array, halves: Array) -> Array:
    """Pushes overlapping boxes apart, each pair along the axis on which it overlaps less."""
    order = np.sign(np.subtract.outer(*[np.arange(len(points))] * 2))[:, :, None]
    for _ in range(_ROUNDS):
        gaps = points[:, None] - points
        overlaps = (halves[:, None] + halves - np.abs(gaps)).clip(0) * np.abs(order)
        pushes = overlaps * (overlaps.argmin(axis=2)[:, :, None] == [0, 1])
        if pushes.max() < 0.5:
            break
        points = points + 0.55 * (pushes * np.where(gaps, np.sign(gaps), order)).sum(axis=1)
    return points
