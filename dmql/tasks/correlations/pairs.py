"""How strongly attributes go together, each pair over the rows that have both."""

from typing import NamedTuple

import numpy as np

from dmql.kernels.matrix import extent
from dmql.kernels.workers import check_stop, parallel_map, slices
from dmql.planner.arrays import Array
from dmql.tasks.shared.induction.relevance import relevance

_CELLS_A_BATCH = 1 << 18
_FEWEST_ROWS_A_BATCH = 2_048
_BATCHES_A_ROUND = 8
_DOUBTFUL = 1e-6
"""A variance that is so small a part of a sum of squares has lost too many digits."""


class Pairs(NamedTuple):
    lines: Array
    """By attribute and then row."""
    firsts: Array
    seconds: Array


class Link(NamedTuple):
    """Of one pair, or as arrays of many. The strength is NaN where it is undefined."""

    strength: Array | float
    rows: Array | float
    p_value: Array | float


def _scaling(values: Array) -> tuple[float, float]:
    """A centre and a unit in which squares neither overflow nor drown the differences."""
    count, low, high = extent(values)
    if not count:
        return 0.0, 1.0
    sample = values[:: 1 + len(values) // 1_000]
    sample = np.sort(sample[~np.isnan(sample)])
    return (sample[len(sample) // 2] if len(sample) else low) / 2, (high / 2 - low / 2) or 1.0


def _centred(values: Array) -> Array:
    centre, unit = _scaling(values)
    scaled = (values / 2 - centre) / unit
    return scaled - scaled.mean()


def _tested(r: Array, rows: Array) -> Link:
    from scipy.special import betainc

    r = r.clip(-1, 1)
    return Link(r, rows, np.where(rows > 2, betainc(rows / 2 - 1, 0.5, (1 - r) * (1 + r)), np.nan))


def pearson(pairs: Pairs) -> Link:
    """All at once, from a few matrix products."""
    lines, firsts, seconds = pairs
    width, size = lines.shape
    centres, units = np.array(parallel_map(_scaling, list(lines))).T[:, :, None]
    lefts, at = np.unique(firsts, return_inverse=True)
    left = slice(None) if 2 * len(lefts) > width else lefts
    at = firsts if isinstance(left, slice) else at

    def sums(batch: slice) -> list[Array]:
        """Of 1, x, y, xx, yy and xy. Without gaps, most are the same for every partner."""
        own = lines[:, batch] / 2
        own -= centres
        own /= units
        totals = own.sum(axis=1)
        if not np.isnan(totals).any():
            squares = np.einsum("lr,lr->l", own, own)
            alone = [totals[left, None], totals, squares[left, None], squares]
            return [np.array(float(own.shape[1])), *alone, own[left] @ own.T]
        gaps = np.isnan(own)
        own[gaps] = 0
        has, squared = (~gaps).astype(np.float64), own * own
        factors = [(has, has), (own, has), (has, own), (squared, has), (has, squared), (own, own)]
        return [first[left] @ second.T for first, second in factors]

    batches = slices(size, max(_CELLS_A_BATCH // width, _FEWEST_ROWS_A_BATCH))
    totals = [np.zeros(())] * 6
    for turn in slices(len(batches), _BATCHES_A_ROUND):
        for found in parallel_map(sums, batches[turn]):
            totals = list(map(np.add, totals, found))
    shape = (len(centres[left]), width)
    n, x, y, xx, yy, xy = (np.broadcast_to(own, shape)[at, seconds] for own in totals)
    with np.errstate(divide="ignore", invalid="ignore"):
        across, down = xx - x * x / n, yy - y * y / n
        r = (xy - x * y / n) / (np.sqrt(across) * np.sqrt(down))
    is_doubtful = (across < _DOUBTFUL * xx) | (down < _DOUBTFUL * yy)
    r[(n < 2) | (xx == 0) | (yy == 0)] = np.nan
    for pair in np.flatnonzero(is_doubtful & (n > 1)):
        check_stop()
        r[pair] = _pearson_of(*_complete(lines[firsts[pair]], lines[seconds[pair]]))
    return _tested(r, n)


def _complete(first: Array, second: Array) -> tuple[Array, Array]:
    gaps = np.isnan(first) | np.isnan(second)
    return (first[~gaps], second[~gaps]) if gaps.any() else (first, second)


def _pearson_of(first: Array, second: Array) -> float:
    x, y = _centred(first), _centred(second)
    return float(x @ y / (np.sqrt(x @ x) * np.sqrt(y @ y) or np.nan))


def ranked(values: Array) -> Array:
    """Equal values share the mean of their ranks, and missing ones stay so."""
    order = values.argsort()[: np.count_nonzero(~np.isnan(values))]
    ascending = values[order]
    edges = np.flatnonzero(np.r_[True, ascending[1:] != ascending[:-1], True])
    ranks = np.full(len(values), np.nan)
    if len(order):
        ranks[order] = np.repeat((edges[:-1] + edges[1:] + 1) / 2, np.diff(edges))
    return ranks


def _ranked_again(ranks: Array) -> Array:
    """After rows were dropped. Twice a rank is whole, so counting replaces sorting."""
    doubled = (2 * ranks).astype(np.int64)
    counts = np.bincount(doubled)
    return (np.cumsum(counts) - (counts - 1) / 2)[doubled]


def spearman(pairs: Pairs) -> Link:
    """From lines of ranks. Two with different gaps are ranked again in the rows they share."""
    ranks, firsts, seconds = pairs
    r, rows, _ = map(np.asarray, pearson(pairs))
    present = np.count_nonzero(~np.isnan(ranks), axis=1)

    def again(pair: int) -> float:
        return _pearson_of(
            *map(_ranked_again, _complete(ranks[firsts[pair]], ranks[seconds[pair]]))
        )

    uneven = np.flatnonzero((rows > 1) & (rows < np.maximum(present[firsts], present[seconds])))
    r[uneven] = parallel_map(again, uneven.tolist())
    return _tested(r, rows)


def correlation_ratio(codes: Array, numbers: Array, *, of_ranks: bool, is_adjusted: bool) -> Link:
    """The root of the share of variance that lies between categories, with the F test.

    Adjusted, it is Kelley's epsilon.
    """
    from scipy.special import betainc

    codes, numbers = _complete(codes, numbers)
    if len(codes) < 2:
        return Link(np.nan, len(codes), np.nan)
    groups, offsets = (
        codes.astype(np.int64),
        _centred(_ranked_again(numbers) if of_ranks else numbers),
    )
    sizes, total = np.bincount(groups), offsets @ offsets
    if (count := np.count_nonzero(sizes)) < 2 or not total:
        return Link(np.nan, len(codes), np.nan)
    explained = min((np.bincount(groups, offsets) ** 2 / sizes.clip(1)).sum() / total, 1)
    left = len(codes) - count
    p_value = betainc(left / 2, (count - 1) / 2, 1 - explained) if left else np.nan
    if is_adjusted:
        explained = max(1 - (1 - explained) * (len(codes) - 1) / left, 0) if left else np.nan
    return Link(np.sqrt(explained), len(codes), p_value)


def cramers_v(first: Array, second: Array, *, is_adjusted: bool) -> Link:
    """With the chi-squared test, uncorrected. The adjustment is Bergsma's."""
    first, second = _complete(first, second)
    width = int(second.max(initial=0)) + 1
    cells = (first * width + second).astype(np.int64)
    if cells.max(initial=0) < 4 * len(cells):
        counts = np.bincount(cells)
        filled, counts = np.flatnonzero(counts), counts[counts > 0]
    else:
        filled, counts = np.unique(cells, return_counts=True)
    rows, columns = np.divmod(filled, width)
    size, freedoms = len(cells), np.array([len(np.unique(own)) - 1 for own in (rows, columns)])
    if freedoms.min() < 1 or (is_adjusted and freedoms.max() == size - 1):
        return Link(np.nan, size, np.nan)
    test = relevance(rows, columns, counts.astype(np.float64))
    found, most = test.chi_squared / size, freedoms.min()
    if is_adjusted:
        found = max(found - freedoms.prod() / (size - 1), 0)
        most = (freedoms - freedoms**2 / (size - 1)).min()
    return Link(min(np.sqrt(found / most), 1), size, test.p_value)
