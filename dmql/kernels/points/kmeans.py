"""k-means: a thorough search on a small sample, then Lloyd's iteration on larger ones and on all.

Threads divide rows when measuring and dimensions when summing, so no result depends on them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dmql.kernels.jit import Array, kernel
from dmql.kernels.points.centres import (
    Nearest,
    add_points,
    measured,
    nearest_centres,
    reassign,
    squared_distances,
)

_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CENTRE = 8_192, 64
_MOST_ITERATIONS = 300
_DEEPEST_BREATH = 4
_MOST_RESTARTS, _EFFORT_FOR_RESTARTS = 3, 1 << 21
_GROWTH = 12
_ROUGH, FINE, FINAL = 1e-3, 3e-5, 1e-4
"""Iteration ends once a step lowers the squared error by less than such a share."""


class Sample(NamedTuple):
    points: Array
    weights: Array

    @staticmethod
    def of(points: Array) -> "Sample":
        return Sample(points, np.ones(points.shape[1]))


class Solution(NamedTuple):
    centres: Array
    found: Nearest
    error: float


class _Sums(NamedTuple):
    """Over each centre's points."""

    points: Array
    weights: Array
    counts: Array


def kmeans(points: Array, k: int, random: Generator) -> tuple[Array, Array]:
    """The centres and each point's label. There are fewer than k only if distinct points are."""
    everything, size = Sample.of(points), max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CENTRE * k)
    samples = _coresets(points, k, size, random) if points.shape[1] > 2 * size else []
    first = samples[0] if samples else everything
    centres = seeds(first, k, random)
    if len(centres) == k:
        restarts = min(_MOST_RESTARTS, _EFFORT_FOR_RESTARTS // (first.points.size * k))
        starts = [centres, *(seeds(first, k, random) for _ in range(restarts))]
        solutions = (improved(first, start, random) for start in starts)
        centres = min(solutions, key=lambda solution: solution.error).centres
        for sample in samples[1:]:
            centres = lloyd(sample, centres, FINE)[0]
    elif samples:
        centres = seeds(everything, k, random, centres)
    centres, found = lloyd(everything, centres, FINAL if samples else 0)
    return centres, found.labels


def _coresets(points: Array, k: int, size: int, random: Generator) -> list[Sample]:
    """Ever larger samples, which favour remote points so that no small cluster is missed."""
    rows, samples = points.shape[1], []
    uniform = points.take(np.sort(random.integers(rows, size=size)), axis=1)
    chances = nearest_centres(points, seeds(Sample.of(uniform), k, random)).best
    chances += chances.mean() or 1
    while 2 * size < rows:
        drawn, repeats = np.unique(_draw(chances, size, random), return_counts=True)
        samples.append(
            Sample(points.take(drawn, axis=1), repeats / chances[drawn] * chances.mean())
        )
        size *= _GROWTH
    return samples


def _draw(chances: Array, count: int, random: Generator) -> Array:
    ends = np.cumsum(chances)
    return ends[:-1].searchsorted(np.sort(random.random(count)) * ends[-1], side="right")


def seeds(sample: Sample, k: int, random: Generator, known: Array | None = None) -> Array:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007), from some known centres or from none."""
    points, weights = sample
    first = points[:, _draw(weights, 1, random)].T if known is None else known
    centres, best = list(first), nearest_centres(points, first).best
    while len(centres) < k and best.any():
        candidates = points[:, _draw(best * weights, 2 + int(math.log(k)), random)].T
        outcomes = np.minimum(squared_distances(points, candidates), best)
        winner = np.einsum("cr,r->c", outcomes, weights).argmin()
        centres.append(candidates[winner])
        best = outcomes[winner]
    return np.array(centres)


def improved(
    sample: Sample, centres: Array, random: Generator, depth: int = _DEEPEST_BREATH
) -> Solution:
    """Leaves local optima by adding centres and removing the least useful (Fritzke 2020)."""
    k, best = len(centres), _settled(sample, centres)
    depth = min(depth, k - 1)
    while depth and best.error:
        grown = _settled(sample, seeds(sample, k + depth, random, best.centres))
        trial = _settled(sample, _most_useful(grown, sample.weights, k))
        depth -= trial.error > best.error * (1 - 4 * _ROUGH)
        best = trial if trial.error < best.error * (1 - 1e-9) else best
    return best


def _settled(sample: Sample, centres: Array) -> Solution:
    centres = lloyd(sample, centres, _ROUGH)[0]
    found = nearest_centres(sample.points, centres)
    return Solution(centres, found, float((found.best * sample.weights).sum()))


def _most_useful(solution: Solution, weights: Array, k: int) -> Array:
    centres, found, _ = solution
    uses = np.bincount(found.labels, (found.second - found.best) * weights, len(centres))
    apart = squared_distances(np.ascontiguousarray(centres.T), centres)
    np.fill_diagonal(apart, np.inf)
    kept = np.ones(len(centres), np.bool_)
    for _ in range(len(centres) - k):
        spare = np.flatnonzero(kept)[uses[kept].argmin()]
        kept[spare] = False
        uses[apart[spare].argmin()] = np.inf  # Its neighbour looked useless only beside it.
    return centres[kept]


def lloyd(sample: Sample, centres: Array, tolerance: float) -> tuple[Array, Nearest]:
    """Moves centres to their points' means until they rest. Only the labels found are current."""
    (points, weights), k = sample, len(centres)
    centres, (found, margins) = np.array(centres, np.float64, order="C"), measured(points, centres)
    negligible = tolerance * float(np.einsum("r,r->", found.best, weights))
    labels, losses = found.labels.copy(), np.empty(k)
    sums = _Sums(
        np.zeros((len(points), k)), np.bincount(labels, weights, k), np.bincount(labels, None, k)
    )
    add_points(sums.points, points, np.arange(len(labels)), labels, weights)
    for _ in range(_MOST_ITERATIONS):
        gain, has_empty = _move(sums, centres, losses)
        if has_empty:  # Such a cluster takes over the point that is served worst.
            worst = nearest_centres(points, centres[sums.counts > 0]).best
            if worst.any():
                centres[sums.counts.argmin()], losses[:] = points[:, worst.argmax()], np.inf
        reassign(points, centres, found, margins, losses)
        moved = _transfer(points, weights, labels, found.labels, sums)
        if not moved or (gain <= negligible and sums.counts.all()):
            break
    return centres, found


@kernel
def _move(sums: _Sums, centres: Array, losses: Array) -> tuple[float, bool]:
    """To the means. Returns the fall in squared error, and whether some centre has no points."""
    gain, farthest, has_empty = 0.0, 0.0, False
    for centre in range(len(centres)):
        square = 0.0
        has_empty |= sums.counts[centre] == 0
        for line in range(centres.shape[1] if sums.counts[centre] else 0):
            mean = sums.points[line, centre] / sums.weights[centre]
            square += (mean - centres[centre, line]) ** 2
            centres[centre, line] = mean
        gain += square * sums.weights[centre]
        losses[centre] = np.sqrt(square)
        farthest = losses[centre] if losses[centre] > farthest else farthest
    for centre in range(len(centres)):
        losses[centre] += farthest
    return gain, has_empty


@kernel
def _transfer(points: Array, weights: Array, labels: Array, new: Array, sums: _Sums) -> int:
    """Brings the labels and their sums up to date. Returns how many points have moved."""
    moved = 0
    for row in range(len(labels)):
        if labels[row] != new[row]:
            for label, sign in ((np.int64(labels[row]), -1), (np.int64(new[row]), 1)):
                sums.counts[label] += sign
                sums.weights[label] += sign * weights[row]
                for line in range(len(points)):
                    sums.points[line, label] += sign * weights[row] * points[line, row]
            labels[row] = new[row]
            moved += 1
    return moved
