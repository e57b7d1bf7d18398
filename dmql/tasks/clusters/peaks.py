"""Joins adjacent cells from the densest down, and keeps apart the peaks that stand out."""

from typing import NamedTuple

import numpy as np

from dmql.kernels.points.density import NOISE
from dmql.kernels.workers import check_stop, slices
from dmql.planner.arrays import Array

NOISE_SHARE = 0.06
"""Under this share of the density at the median row, there is only noise."""

_CONTRAST, _ERRORS = 1.05, 1.8
"""A peak stands out if it is so much denser than its pass could be, by so many standard errors."""
_PAIRS_A_CHECK = 100_000


class Terrain(NamedTuple):
    """Cells of any size, in the order of falling density."""

    densities: Array
    volumes: Array
    errors: Array
    """The standard error of each density."""
    pairs: Array
    """Two rows, of cells that are adjacent."""
    floor: float
    """The density of what lies around them all."""


class _Peak(NamedTuple):
    """A cluster, as it was when it met another or the floor."""

    excess: float
    """Its rows beyond those that the density there would give."""
    rows: float
    stands_out: bool
    ends: tuple[int, int]


def connected(count: int, pairs: Array) -> Array:
    """Each cell's component."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(pairs.shape[1], np.bool_), pairs), (count, count))
    return connected_components(graph, directed=False)[1]


def peaks(terrain: Terrain, fewest_rows: float, k: int | None = None) -> Array:
    """Each cell's label. With k, the peaks are those with the most rows above their passes."""
    joins, lone = _swept(terrain)
    ranked = sorted(lone + joins, key=lambda own: -own.excess)
    if k:
        apart = [own for own in ranked if own.excess > 1e-9 * own.rows][:k]
    else:
        apart = [own for own in ranked if own.stands_out and own.rows >= fewest_rows]
    chosen = set(apart or ranked[:1])
    kept = np.array([own.ends for own in joins if own not in chosen], np.int64).reshape(-1, 2)
    labels = connected(len(terrain.densities), kept.T)
    is_peak = np.isin(labels, labels[[end for own in chosen for end in own.ends]])
    return np.where(is_peak, labels, NOISE)


def _swept(terrain: Terrain) -> tuple[list[_Peak], list[_Peak]]:
    """The joins, which form a forest, and the clusters that are left at the end."""
    count, densities = len(terrain.densities), terrain.densities.tolist()
    bounds = (_CONTRAST * (terrain.densities + _ERRORS * terrain.errors)).tolist()
    tops, sizes = list(range(count)), terrain.volumes.tolist()
    rows = (terrain.densities * terrain.volumes).tolist()

    def top(cell: int) -> int:
        while tops[cell] != cell:
            tops[cell] = tops[tops[cell]]
            cell = tops[cell]
        return cell

    def peak(own: int, density: float, bound: float, ends: tuple[int, int]) -> _Peak:
        return _Peak(
            rows[own] - density * sizes[own], rows[own], rows[own] >= bound * sizes[own], ends
        )

    joins = []
    pairs = np.unique(terrain.pairs.max(axis=0) * count + terrain.pairs.min(axis=0))
    for piece in slices(len(pairs), _PAIRS_A_CHECK):
        check_stop()
        for cell, denser in np.column_stack(np.divmod(pairs[piece], count)).tolist():
            if (gone := top(cell)) != (kept := top(denser)):
                at = (densities[cell], bounds[cell], (cell, denser))
                joins.append(min(peak(gone, *at), peak(kept, *at)))
                tops[gone] = kept
                rows[kept], sizes[kept] = rows[kept] + rows[gone], sizes[kept] + sizes[gone]
    roots = (own for own in range(count) if tops[own] == own)
    return joins, [peak(own, terrain.floor, _CONTRAST * terrain.floor, (own, own)) for own in roots]
