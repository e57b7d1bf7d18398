"""The bins of rows on a cluster. Executors sort a column each, so only the bounds come back."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from dmql.kernels.jit import Array
from dmql.kernels.trees.bins import Binned, Bounds, coded, empty_bins, number_bounds
from dmql.tasks.shared.models.spread import Piece, SpreadRows
from dmql.tasks.shared.supervised.trees.examples import EXACT_ROWS, category_counts

SORTED_ROWS = 1_000_000
"""Up to here the bins are those of a local run. Beyond, their edges come from a sample."""


def bins_of(rows: SpreadRows, seed: int) -> Binned:
    categories, share = category_counts(rows.features), SORTED_ROWS / len(rows)
    numbers = [column for column, count in enumerate(categories) if count is None]
    if not numbers:
        return empty_bins([count or 0 for count in categories])
    # Rows less than the sample's least would be in no bin.
    draw = partial(_columns, numbers, share, seed, rows.lows if share < 1 else None)
    bounds = iter(list(rows.exchange(draw, partial(_bounds, len(rows) <= EXACT_ROWS))))
    bins = empty_bins([next(bounds) if count is None else count for count in categories])
    return bins if share >= 1 else bins._replace(most=rows.total(partial(_most, bins), np.fmax))


def _columns(
    numbers: list[int], share: float, seed: int, lows: Array | None, piece: Piece
) -> Iterator[tuple[int, Array]]:
    drawn = piece.drawn(share, seed)
    for column in numbers:
        values = piece.rows.values[column].take(drawn)
        yield column, values if lows is None else np.append(values, lows[column])


def _bounds(is_exact: bool, parts: list[Array]) -> Bounds:
    return number_bounds(np.concatenate(parts), is_exact)


def _most(bins: Binned, piece: Piece) -> Array:
    most, codes = bins.most.copy(), coded(piece.rows.values, bins).codes
    for column in np.flatnonzero(~bins.columns["is_text"]):
        own = most[bins.columns["start"][column] :]
        np.fmax.at(own, codes[:, column], piece.rows.values[column])
    return most
