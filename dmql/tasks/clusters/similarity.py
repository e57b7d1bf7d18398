"""Measures of how alike two clusterings are. Labels count from 0."""

from collections.abc import Iterator

import numpy as np

from dmql.planner.arrays import Array
from dmql.planner.sparse import Sparse, of_pairs


def _crosstab(ones: Array, others: Array, width: int | None = None) -> Sparse:
    shape = int(ones.max(initial=0)) + 1, width or int(others.max(initial=0)) + 1
    if shape[0] * shape[1] > len(ones):
        return of_pairs(ones, others, np.ones(len(ones)), shape)
    counts = np.bincount(ones * shape[1] + others).astype(np.float64)  # It needs no sorting.
    [cells] = counts.nonzero()
    return of_pairs(cells // shape[1], cells % shape[1], counts[cells], shape)


def _best_matching(table: Array) -> float:
    from scipy.optimize import linear_sum_assignment

    return float(table[linear_sum_assignment(table, maximize=True)].sum())


def indices(first: Array, second: Array) -> Iterator[tuple[str, float]]:
    """Where a ratio is 0/0, the clusterings are the same, or else there are no rows."""
    table, size = _crosstab(first, second).toarray(), np.float64(len(first))
    margins = table.sum(axis=1), table.sum(axis=0)
    both, ones, others, pairs = ((n * (n - 1) / 2).sum() for n in (table, *margins, size))
    joint, *entropies = (
        -(n[n > 0] / size * np.log(n[n > 0] / size)).sum() for n in (table, *margins)
    )

    def ratio(above: float, below: float) -> float:
        return above / below if below else 1 if size else np.nan

    expected = ones * ratio(others, pairs)
    yield "adjusted_rand", ratio(both - expected, (ones + others) / 2 - expected)
    yield "rand", ratio(pairs + 2 * both - ones - others, pairs)
    yield "jaccard", ratio(both, ones + others - both)
    yield "mutual_information", ratio(2 * max(sum(entropies) - joint, 0), sum(entropies))
    yield "purity", table.max(axis=1).sum() / size
    yield "matched", _best_matching(table) / size


def adco(first: Array, second: Array, attributes: Iterator[Array]) -> float:
    """Bae, Bailey and Dong 2010. Each attribute gives the rows' bins, and -1 is no cluster."""
    products, own = 0, np.zeros(2)
    for bins in attributes:
        width = int(bins.max(initial=0)) + 1
        ones, others = (_crosstab(c[c >= 0], bins[c >= 0], width) for c in (first, second))
        products += (ones @ others.T).toarray()
        own += np.square(ones.data).sum(), np.square(others.data).sum()
    return float(_best_matching(np.asarray(products)) / own.max())
