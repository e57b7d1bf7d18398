"""Finds each point's nearest centre, and sums the points of each.

Points are a (width, rows) array, one line a dimension, and centres a (count, width) array. A
squared distance is summed dimension by dimension with no fused operations, so that SQL which
does the same picks the same centre, even in a tie.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.machine import (
    REALS,
    choose_reals,
    fill_reals,
    greater_reals,
    least,
    lesser_reals,
    load_reals,
    reals_at_most,
    root_reals,
    store_reals,
)
from dmql.kernels.workers import check_stop, parallel_map, slices

_EFFORT_PER_CALL = 1 << 25
_EFFORT_WORTH_THREADS = 1 << 21
_SETS_OF_PEERS = 16
_LINES = 4


class Nearest(NamedTuple):
    labels: Array
    """The first of the nearest centres."""
    best: Array
    """The squared distance to it."""
    second: Array
    """The squared distance to the runner-up."""


def nearest_centres(points: Array, centres: Array) -> Nearest:
    return measured(points, centres)[0]


def measured(points: Array, centres: Array) -> tuple[Nearest, Array]:
    """With the margins that `reassign` goes on from."""
    best, second, margins = memory.empty((3, points.shape[1]), np.float64)
    found = Nearest(np.empty(len(best), np.int32), best, second)
    margins.fill(0)
    reassign(points, centres, found, margins, np.zeros(len(centres)))
    return found, margins


def reassign(points: Array, centres: Array, found: Nearest, margins: Array, losses: Array) -> None:
    """Measures again only the points whose nearest centre may have changed (Hamerly 2010).

    A point's margin is how much nearer its centre is than any other, at least. `losses` says by
    centre how much of that the last move may have used up.
    """
    centres = np.ascontiguousarray(centres, np.float64)

    def run(piece: slice) -> None:
        tile = np.zeros((len(points) + 3, REALS))
        waiting = np.empty(piece.stop - piece.start + 1, np.int64)
        count = _doubtful(found.labels, margins, losses, piece.start, piece.stop, waiting)
        _measure(points, centres, waiting[:count], found, margins, tile)

    _in_pieces(run, points.shape[1], centres.size + 8 * len(points))


def add_points(sums: Array, points: Array, rows: Array, labels: Array, weights: Array) -> None:
    """Adds some rows, each with its label and weight, to a (width, centres) array of sums."""

    def run(lines: slice) -> None:
        _add(sums[lines], points[lines], rows, labels, weights)

    _in_pieces(run, len(points), 8 * len(rows))


def squared_distances(points: Array, others: Array) -> Array:
    """From each row of a (count, width) array to every point."""
    others = np.ascontiguousarray(others, np.float64)
    distances = memory.empty((len(others), points.shape[1]), np.float64)
    _in_pieces(
        lambda piece: _distances(points, others[piece], distances[piece]), len(others), points.size
    )
    return distances


def mean_nearest(points: Array, sets: Array, *, with_peers: bool) -> tuple[Array, Array | None]:
    """Over equally large sets of centres, each point's mean distance to the nearest of a set.

    Its peer is the mean of those nearest centres, in the first few sets.
    """
    rows = points.shape[1]
    distances = memory.empty(rows, np.float64)
    peers = memory.empty((len(points), rows * with_peers), np.float64)

    def run(piece: slice) -> None:
        tile, sums = np.zeros((len(points) + 3, REALS)), np.zeros((REALS, len(points)))
        _average(points, sets, piece.start, piece.stop, distances, peers, tile, sums)

    _in_pieces(run, rows, sets.size)
    return distances, peers if with_peers else None


def _in_pieces(run: Callable[[slice], None], length: int, effort_of_one: int) -> None:
    effort = length * effort_of_one
    if effort < _EFFORT_WORTH_THREADS:
        check_stop()
        run(slice(0, length))
    else:
        size = min(effort // 4, _EFFORT_PER_CALL) // effort_of_one
        parallel_map(run, slices(length, max(size, 1)))


@kernel
def _doubtful(
    labels: Array, margins: Array, losses: Array, begin: int, end: int, waiting: Array
) -> int:
    count = 0
    for row in range(begin, end):
        margin = margins[row]
        if margin > 0:
            margin -= losses[labels[row]]
        margins[row] = margin
        waiting[count] = row
        count += not margin > 0
    return count


@kernel
def _measure(
    points: Array, centres: Array, rows: Array, found: Nearest, margins: Array, tile: Array
) -> None:
    width = len(points)
    for start in range(0, len(rows), REALS):
        some = rows[start : start + REALS]
        is_run = some[len(some) - 1] - some[0] == REALS - 1 == len(some) - 1
        for line in range(width):
            if is_run:
                store_reals(tile, line * REALS, load_reals(points[line], some[0]))
            else:
                for lane in range(len(some)):
                    tile[line, lane] = points[line, np.uint64(some[lane])]
        _measure_tile(tile, centres)
        for lane in range(len(some)):
            row, best, second = np.uint64(some[lane]), tile[width + 1, lane], tile[width + 2, lane]
            found.labels[row], found.best[row], found.second[row] = tile[width, lane], best, second
            # The factor keeps rounding from passing a tie off as a lead.
            margins[row] = np.sqrt(second) * (1 - 1e-9) - np.sqrt(best)


@inner
def _measure_tile(tile: Array, centres: Array) -> None:
    """Writes the label and the two least squared distances into the lines after the points."""
    width = centres.shape[1]
    labels, best, second = fill_reals(0.0), fill_reals(np.inf), fill_reals(np.inf)
    for centre in range(len(centres)):
        total = fill_reals(0.0)
        for line in range(width):
            gap = load_reals(tile, line * REALS) - fill_reals(centres[centre, line])
            total = total + gap * gap
        labels = choose_reals(reals_at_most(best, total), labels, fill_reals(centre))
        second = lesser_reals(second, greater_reals(best, total))
        best = lesser_reals(best, total)
    store_reals(tile, width * REALS, labels)
    store_reals(tile, (width + 1) * REALS, best)
    store_reals(tile, (width + 2) * REALS, second)


@kernel
def _average(
    points: Array,
    sets: Array,
    begin: int,
    end: int,
    distances: Array,
    peers: Array,
    tile: Array,
    sums: Array,
) -> None:
    width = len(points)
    for start in range(begin, end, REALS):
        count, total = least(REALS, end - start), fill_reals(0.0)
        for line in range(width):
            for lane in range(count):
                tile[line, lane], sums[lane, line] = points[line, start + lane], 0.0
        for number in range(len(sets)):
            own = sets[number]
            _measure_tile(tile, own)
            total = total + root_reals(load_reals(tile, (width + 1) * REALS))
            if peers.size and number < _SETS_OF_PEERS:
                for lane in range(count):
                    for line in range(width):
                        sums[lane, line] += own[np.uint64(tile[width, lane]), line]
        store_reals(tile, width * REALS, total)
        for lane in range(count):
            distances[start + lane] = tile[width, lane] / len(sets)
        for line in range(width if peers.size else 0):
            for lane in range(count):
                peers[line, start + lane] = sums[lane, line] / _SETS_OF_PEERS


@kernel
def _add(sums: Array, points: Array, rows: Array, labels: Array, weights: Array) -> None:
    """Several lines at a time, since each addition would otherwise wait for the one before."""
    grouped = len(points) - len(points) % _LINES
    for first in range(0, grouped, _LINES):
        for at in range(len(rows)):
            label, weight, row = np.uint32(labels[at]), weights[at], np.uint64(rows[at])
            for step in range(_LINES):
                line = np.uint64(first + step)
                sums[line, label] += weight * points[line, row]
    for rest in range(grouped, len(points)):
        for at in range(len(rows)):
            sums[rest, np.uint32(labels[at])] += weights[at] * points[rest, np.uint64(rows[at])]


@kernel
def _distances(points: Array, others: Array, distances: Array) -> None:
    rows = points.shape[1]
    for start in range(0, rows - REALS + 1, REALS):
        for other in range(len(others)):
            total = fill_reals(0.0)
            for line in range(len(points)):
                gap = load_reals(points[line], start) - fill_reals(others[other, line])
                total = total + gap * gap
            store_reals(distances[other], start, total)
    for other in range(len(others)):
        for row in range(rows - rows % REALS, rows):
            distances[other, row] = 0.0
            for line in range(len(points)):
                distances[other, row] += (points[line, row] - others[other, line]) ** 2


@kernel
def add_moments(values: Array, measured: Array, labels: Array, sums: Array) -> tuple[float, float]:
    """By label, over the rows that have a value: their count, the sum of the values over 2**32
    (which cannot overflow), and the first two powers of `measured` less its first element.

    Returns the least and the greatest of `measured` among those rows.
    """
    origin, low, high = measured[0], np.inf, -np.inf
    for row in range(len(values)):
        if values[row] == values[row]:
            label, own = labels[row], measured[row]
            gap = own - origin
            sums[label, 0] += 1
            sums[label, 1] += values[row] * 2.0**-32
            sums[label, 2] += gap
            sums[label, 3] += gap * gap
            low, high = own if own < low else low, own if own > high else high
    return low, high
