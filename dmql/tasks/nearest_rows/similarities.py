"""The similarities that follow from the products of two rows, as vectors."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from dmql.kernels.points.neighbours import Neighbours
from dmql.planner.arrays import Array
from dmql.planner.method import Method
from dmql.planner.options import Option, number
from dmql.planner.sparse import Sparse, of_pairs
from dmql.tasks.nearest_rows.search import Search
from dmql.tasks.shared.profiling.measures import measure
from dmql.tasks.shared.profiling.symbols import elements

_DENSE_SHARE = 0.05

Divisor = Callable[[Array, Array, Array], Array]
"""Of x.y, from x.y, x.x and y.y."""


def _blocks(search: Search) -> Iterator[Sparse]:
    """A number is a coordinate, a missing one 0. A category's value or a list's element is a 1."""
    from scipy.sparse import csr_array

    def indicators(owners: Array, codes: Array) -> Sparse:
        shape = (len(search.table), int(codes.max()) + 1 if len(codes) else 0)
        return of_pairs(owners, codes, np.ones(len(codes)), shape)

    rows = search.rows
    is_category = np.array([feature.is_category for feature in rows.features], np.bool_)
    yield csr_array(np.nan_to_num(rows.values[~is_category].T))
    for line in rows.values[is_category]:
        owners = np.flatnonzero(~np.isnan(line))
        yield indicators(owners, line[owners].astype(np.int64))
    for runs in map(elements, search.wholes):
        yield indicators(runs.owners, runs.symbols)


def _most_similar(divisor: Divisor, is_centred: bool, search: Search) -> Neighbours:
    """Its distances are the similarities, negated."""
    from scipy.sparse import hstack

    vectors = hstack(list(_blocks(search)), format="csr")
    size, width = vectors.shape
    # No similarity changes when all rows shrink alike, and a power of two changes no digit.
    vectors.data = np.ldexp(vectors.data, -np.frexp(np.abs(vectors.data).max(initial=0))[1])
    is_dense, shifts = vectors.nnz > _DENSE_SHARE * size * width, np.zeros(size)
    if is_dense:
        vectors = vectors.toarray()
        if is_centred:
            vectors -= vectors[:, :1].copy()  # So that equal coordinates leave exactly nothing.
            vectors -= vectors.mean(axis=1, keepdims=True)
    elif is_centred and width:
        shifts = vectors.sum(axis=1) / np.sqrt(width)
    squares = ((vectors * vectors).sum(axis=1) - shifts**2).clip(0)
    known = vectors[search.candidates].T
    known = known if is_dense else known.tocsr()
    known_squares, known_shifts = squares[search.candidates], shifts[search.candidates]

    def negated(queries: Array) -> Array:
        products = vectors[queries] @ known
        if not is_dense:
            products = products.toarray()
            if is_centred:
                products -= shifts[queries, None] * known_shifts
        with np.errstate(divide="ignore", invalid="ignore"):
            products /= divisor(products, squares[queries, None], known_squares)
        return np.negative(products, out=products)

    return search.every_pair(negated, 4 + (width / 20 if is_dense else vectors.nnz / size / 4))


def _cosine(_: Array, own: Array, other: Array) -> Array:
    return np.sqrt(own) * np.sqrt(other)


_SIMILARITY = Option("similarity", number, "The least similarity of a neighbour.")


def _similarity(name: str, summary: str, divisor: Divisor, *, is_centred: bool = False) -> Method:
    return measure((name,), summary, partial(_most_similar, divisor, is_centred), _SIMILARITY)


SIMILARITIES = (
    _similarity("cosine", "x·y / √(x·x y·y).", _cosine),
    _similarity("dice", "2 x·y / (x·x + y·y).", lambda _, xx, yy: xx / 2 + yy / 2),
    _similarity("jaccard", "x·y / (x·x + y·y − x·y).", lambda xy, xx, yy: xx + yy - xy),
    _similarity("overlap", "x·y / min(x·x, y·y).", lambda _, xx, yy: np.minimum(xx, yy)),
    _similarity("pearson", "The correlation of two rows.", _cosine, is_centred=True),
)
