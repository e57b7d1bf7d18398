"""The largest values in each row of a product of sparse matrices, which is never held whole."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.workers import parallel_map

_STEPS_A_PIECE = 1 << 22
_ROUNDING = 1e12
_BARRED = 1 << 30


class Lists(NamedTuple):
    """A sparse matrix, row after row. A row's columns may be in any order."""

    starts: Array
    columns: Array
    values: Array

    @property
    def size(self) -> int:
        return len(self.starts) - 1


class Averaging(NamedTuple):
    """Makes each value the weighted mean of its first terms, in the order of the left's row."""

    least: int
    """With fewer terms, there is no value."""
    most: int


class _Sums(NamedTuple):
    values: Array
    weights: Array
    terms: Array
    touched: Array


class _Best(NamedTuple):
    columns: Array
    values: Array
    sizes: Array
    asked: Array
    answers: Array


def steps_by_row(left: Lists, right: Lists) -> Array:
    """The multiplications that it takes to reach the start of each row, and the end."""
    return np.append(0, np.cumsum(np.diff(right.starts)[left.columns], dtype=np.int64))[left.starts]


def best_products(
    left: Lists,
    right: Lists,
    barred: Lists,
    top: int,
    averaging: Averaging | None = None,
    asked: Array | None = None,
) -> tuple[Lists, Array]:
    """Best first, and among equals by column. A plain sum counts only if it is above 0.

    Also gives each row's value in the column that is `asked` of it, or else NaN.
    """
    width = 1 + int(max(right.columns.max(initial=0), barred.columns.max(initial=0)))
    top = min(top, width)
    wanted = np.full(left.size, -1) if asked is None else np.where(asked < width, asked, -1)
    answers, sizes = np.full(left.size, np.nan), np.zeros(left.size, np.int64)
    efforts = steps_by_row(left, right) + top * np.arange(left.size + 1)
    cuts = np.flatnonzero(np.diff(efforts[:-1] // max(_STEPS_A_PIECE, 4 * width))) + 1

    def search(rows: slice) -> tuple[Array, Array]:
        shape, ends = (rows.stop - rows.start, top), slice(rows.start, rows.stop + 1)
        found = np.empty(shape, np.int32), np.empty(shape)
        sums = _Sums(*np.zeros((2, width)), *np.zeros((2, width + 1), np.uint32))
        _search(
            left._replace(starts=left.starts[ends]),
            right,
            barred._replace(starts=barred.starts[ends]),
            averaging or Averaging(0, 0),
            sums,
            _Best(*found, sizes[rows], wanted[rows].astype(np.int64), answers[rows]),
        )
        is_filled = np.arange(top) < sizes[rows, None]
        return found[0][is_filled], found[1][is_filled]

    pieces = [slice(*ends) for ends in pairwise([0, *cuts.tolist(), left.size])]
    columns, values = map(np.concatenate, zip(*parallel_map(search, pieces), strict=True))
    return Lists(np.append(0, np.cumsum(sizes)), columns, values), answers


@inner
def _add_up(left: Lists, row: int, right: Lists, most: int, sums: _Sums) -> int:
    """Returns how many columns it touched."""
    count = 0
    for link in range(left.starts[row], left.starts[row + 1]):
        middle, weight = left.columns[link], left.values[link]
        for at in range(np.uint64(right.starts[middle]), np.uint64(right.starts[middle + 1])):
            column = np.uint32(right.columns[at])
            terms = sums.terms[column]
            sums.touched[np.uint64(count)] = column
            count += terms == 0
            if not most:
                sums.terms[column] = terms | 1
                sums.values[column] += weight * right.values[at]
            elif terms < most:
                sums.terms[column] = terms + 1
                sums.values[column] += weight * right.values[at]
                sums.weights[column] += weight
    return count


@inner
def _is_worse(value: float, column: int, other_value: float, other_column: int) -> bool:
    return value < other_value or (value == other_value and column > other_column)


@inner
def _sink(best: _Best, row: int, size: int, place: int, value: float, column: int) -> None:
    """Into a heap with the worst on top."""
    values, columns = best.values[row], best.columns[row]
    while 2 * place + 1 < size:
        child, other = 2 * place + 1, 2 * place + 2
        if other < size and _is_worse(values[other], columns[other], values[child], columns[child]):
            child = other
        if not _is_worse(values[child], columns[child], value, column):
            break
        values[place], columns[place] = values[child], columns[child]
        place = child
    values[place], columns[place] = value, column


@kernel
def _search(
    left: Lists, right: Lists, barred: Lists, averaging: Averaging, sums: _Sums, best: _Best
) -> None:
    top = best.values.shape[1]
    for row in range(len(best.sizes)):
        values, columns = best.values[row], best.columns[row]
        count = _add_up(left, row, right, averaging.most, sums)
        for at in range(barred.starts[row], barred.starts[row + 1]):
            if sums.terms[barred.columns[at]]:
                sums.terms[barred.columns[at]] = _BARRED
        # The heap fills from its end, so that each newcomer only has to sink.
        free = top if top < count else count
        size, asked, bar = free, best.asked[row], -np.inf
        for place in range(count):
            column = sums.touched[place]
            terms, value = sums.terms[column], sums.values[column]
            if averaging.most:
                value /= sums.weights[column]
                sums.weights[column] = 0
            sums.terms[column], sums.values[column] = 0, 0
            if value < bar and column != asked:
                continue
            # Sums that differ only by rounding then tie.
            value = np.rint(value * _ROUNDING) / _ROUNDING
            if terms == _BARRED or (terms < averaging.least if averaging.most else value <= 0):
                continue
            if column == asked:
                best.answers[row] = value
            if free:
                free -= 1
                _sink(best, row, size, free, value, column)
            elif _is_worse(values[0], columns[0], value, column):
                _sink(best, row, size, 0, value, column)
            if not free:
                bar = values[0] - 1 / _ROUNDING
        best.sizes[row] = size - free
        for place in range(free - 1, -1, -1):
            _sink(best, row, size, place, -np.inf, 0)
        for last in range(size - 1, 0, -1):
            value, column = values[last], columns[last]
            values[last], columns[last] = values[0], columns[0]
            _sink(best, row, last, 0, value, column)
