"""BANG (Schikuta and Erhart 1997)."""

import math
from dataclasses import dataclass

import numpy as np

from dmql.errors import Error
from dmql.kernels.points.density import NOISE
from dmql.kernels.workers import check_stop
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.planner.options import Option, positive_whole
from dmql.tasks.clusters.flat import Flat, growth, side_holding
from dmql.tasks.clusters.model import Clustering, Fit
from dmql.tasks.clusters.peaks import NOISE_SHARE, Terrain, peaks
from dmql.tasks.clusters.problem import ClusterMethod, Problem

MOST_BLOCKS = 500_000

_BITS = 50
_CAPACITY, _BLOCKS_A_CLUSTER, _NEIGHBOUR_WEIGHT = 9, 4, 0.5


@dataclass(frozen=True)
class Directory:
    """A cube, halved along each axis in turn. Its places are whole numbers of `_BITS` bits."""

    low: Array
    side: float
    children: Array
    """By block, the first of its two halves, or 0 if it is a leaf."""

    def places(self, points: Array) -> Array:
        """Outside the cube, a place is negative or has more bits."""
        with np.errstate(over="ignore", invalid="ignore"):
            shares = np.nan_to_num((points - self.low[:, None]) / self.side, nan=-1)
        return (shares.clip(-1, 2) * 2**_BITS).astype(np.int64)

    def leaves(self, places: Array) -> Array:
        """-1 outside the cube."""
        blocks, depth = np.where((places >> _BITS).any(axis=0), -1, 0), 0
        rows = np.flatnonzero(blocks == 0)
        while len(rows := rows[self.children[blocks[rows]] > 0]):
            check_stop()
            blocks[rows] = self.children[blocks[rows]] + _halves(places, rows, depth)
            depth += 1
        return blocks


def _halves(places: Array, rows: Array, depth: int) -> Array:
    turn, axis = divmod(depth, len(places))
    return places[axis][rows] >> _BITS - 1 - turn & 1


@dataclass(frozen=True)
class Blocks(Clustering):
    flat: Flat
    directory: Directory
    owners: Array
    """Each block's label."""

    @property
    def label_count(self) -> int:
        return int(self.owners.max()) + 1

    def labels(self, rows: Rows) -> Array:
        places = self.directory.places(self.flat.points(self.space.points(rows)))
        return np.append(self.owners, NOISE)[self.directory.leaves(places)]


def _divided(points: Array, capacity: int) -> tuple[Directory, Array, Array, Array]:
    """Also gives each point's place and its leaf, and each block's depth."""
    side = float(np.ptp(points, axis=1).max()) * (1 + 1e-9) or 1.0
    directory = Directory(points.min(axis=1), side, np.zeros(1, np.int64))
    places, blocks = directory.places(points), np.zeros(points.shape[1], np.int64)
    # Halving finer than the points lie would only part stacks of equal ones.
    turns = min(max(math.log2(side) - math.log2(side_holding(points, 1)), 0), _BITS)
    children: list[Array] = []
    depths: list[Array] = []
    rows, first, size = np.arange(len(blocks)), 0, 1
    while size:
        check_stop()
        depth = len(depths)
        is_full = np.bincount(blocks[rows] - first, minlength=size) > capacity
        is_full &= depth < int(turns) * len(points)
        children.append(np.where(is_full, first + size + 2 * (np.cumsum(is_full) - 1), 0))
        depths.append(np.full(size, depth))
        rows = rows[is_full[blocks[rows] - first]]
        if len(rows):
            blocks[rows] = children[-1][blocks[rows] - first] + _halves(places, rows, depth)
        first, size = first + size, 2 * int(is_full.sum())
        if first + size > 2 * MOST_BLOCKS:
            raise Error(f"That makes over {MOST_BLOCKS:,} blocks.", hint="Raise the capacity.")
    directory = Directory(directory.low, side, np.concatenate(children))
    return directory, places, blocks, np.concatenate(depths)


def _across(directory: Directory, members: Array, depths: Array) -> Array:
    """By side of each block, the leaf across it, from a place in each and its depth.

    Of two blocks that share a side, the smaller has all of that side against the other.
    """
    width, found = len(members), []
    for axis in range(width):
        shift = _BITS - (depths + width - 1 - axis) // width
        start = members[axis] >> shift << shift
        for place in (start - 1, start + (1 << shift)):
            across = members.copy()
            across[axis] = place
            found.append(directory.leaves(across))
    return np.array(found)


def _pairs(directory: Directory, places: Array, blocks: Array, depths: Array) -> Array:
    """Two rows, of the occupied blocks that share a side."""
    members = np.full(len(depths) + 1, -1)
    members[blocks] = np.arange(len(blocks))
    used = np.flatnonzero(members >= 0)
    across = _across(directory, places[:, members[used]], depths[used])
    sides, ones = np.nonzero((members[across] >= 0) & (depths[across] <= depths[used]))
    low, high = np.sort([used[ones], across[sides, ones]], axis=0)
    return np.array(np.divmod(np.unique(low * len(depths) + high), len(depths)))


def _terrain(blocks: Array, depths: Array, pairs: Array) -> tuple[Terrain, Array]:
    """Also gives each block's place in that, or -1 for noise.

    A block's few rows tell its density badly, so it is averaged with its neighbours', in logs.
    """
    counts = np.bincount(blocks, minlength=len(depths))

    def pooled(values: Array) -> Array:
        around = np.bincount(pairs.ravel(), values[pairs[::-1]].ravel(), len(depths))
        return values + _NEIGHBOUR_WEIGHT * around

    weights, logs = pooled(counts), np.log2(np.maximum(counts, 1)) + depths
    densities = np.exp2(pooled(counts * logs) / np.maximum(weights, 1)) * (counts > 0)
    floor = NOISE_SHARE * float(np.median(densities[blocks]))
    kept = np.argsort(-densities, kind="stable")[: np.count_nonzero(densities > floor)]
    ranks, own = np.full(len(depths), -1), densities[kept]
    ranks[kept] = np.arange(len(kept))
    pairs = ranks[pairs].compress((ranks[pairs] >= 0).all(axis=0), axis=1)
    return Terrain(own, counts[kept] / own, own / np.sqrt(weights[kept]), pairs, floor), ranks


def _fit(problem: Problem) -> Fit:
    flat, capacity, k = Flat.of(problem), problem.settings["capacity"], problem.settings["k"]
    points = flat.points(problem.points)
    if capacity is None:
        capacity = round(_CAPACITY * growth(points))
        problem.notices.append(f"Chose capacity = {capacity}.")
    directory, places, blocks, depths = _divided(points, capacity)
    terrain, ranks = _terrain(blocks, depths, _pairs(directory, places, blocks, depths))
    labels = peaks(terrain, _BLOCKS_A_CLUSTER * capacity, k)
    if k and (found := len(np.setdiff1d(labels, NOISE))) < k:
        problem.notices.append(f"The density has only {found:,} of the {k:,} peaks wanted.")
    owners = np.append(labels, NOISE)[ranks]
    return Fit(Blocks(problem.space, flat, directory, owners), owners[blocks])


METHOD = ClusterMethod(
    ("bang",),
    "Halves crowded blocks, and then joins adjacent ones from the densest down.",
    Blocks,
    _fit,
    (
        Option("k", positive_whole, "How many clusters. If absent, those that clearly stand out."),
        Option("capacity", positive_whole, "The most rows in a block. If absent, it is chosen."),
    ),
)
