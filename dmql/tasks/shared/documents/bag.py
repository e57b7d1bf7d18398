"""Counts the terms of texts, and weighs them by TF-IDF."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.engines.duckdb_engine import Engine
from dmql.kernels import memory
from dmql.kernels.codes import histogram
from dmql.kernels.workers import parallel_map, slices
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode, places_among, sort_codes
from dmql.planner.options import Option, one_of
from dmql.planner.sparse import Sparse, kept_values, of_lists, unit_rows, with_values
from dmql.planner.terms import call_sql

_TEXTS_A_BLOCK = 1 << 15
_IDFS = {"smooth": (1, 0), "plain": (0, 0), "plus_one": (0, 1)}
"""What each adds to the number of documents, and to the logarithm."""

IDF = Option(
    "idf",
    one_of(*_IDFS),
    "For a term in d of n documents: `smooth` is log2((n + 1) / d), `plain` is log2(n / d), "
    "and `plus_one` is that plus 1.",
    "smooth",
)


class _Pieces(NamedTuple):
    """What lies between the white space of some texts."""

    lengths: Array
    codes: Array
    distinct: pa.Array

    @staticmethod
    def of(texts: pa.ChunkedArray) -> "_Pieces":
        pieces = pc.ascii_split_whitespace(texts)
        return _Pieces(_lengths(pieces), *encode(pc.list_flatten(pieces)))


class Bag(NamedTuple):
    terms: pa.Array
    """In ascending order."""
    counts: Sparse
    """By document and term."""

    @staticmethod
    def of(texts: pa.ChunkedArray, lists: pa.ChunkedArray, engine: Engine) -> "Bag":
        """A row's terms are those of its text, and the elements of its list. None is NULL.

        Texts are only cut at white space. SQL then finds the terms of each distinct piece, once.
        """
        from scipy.sparse import vstack

        blocks = slices(len(texts), _TEXTS_A_BLOCK) or [slice(0)]
        cuts = parallel_map(lambda block: _Pieces.of(texts[block]), blocks)
        places, distinct = encode(pa.chunked_array([own.distinct for own in cuts]))
        found = split(distinct, "terms", engine)
        inner, listed = pc.list_flatten(found), pc.list_flatten(lists)
        codes, terms = encode(pa.chunked_array(inner.chunks + listed.chunks, pa.string()))
        [terms] = sort_codes(codes, [terms])
        terms_of = _matrix(found, codes[: len(inner)], len(terms))
        own_places = np.split(places, np.cumsum([len(own.distinct) for own in cuts]))

        def count(block: int) -> Sparse:
            lengths, pieces, own = cuts[block]
            counts = of_lists(lengths, pieces, len(own)) @ terms_of[own_places[block]]
            counts.sum_duplicates()
            return counts

        counts = vstack(parallel_map(count, range(len(blocks))), "csr")
        if len(listed):
            counts += _matrix(lists, codes[len(inner) :], len(terms))
        counts.sum_duplicates()
        return Bag(terms, counts)

    def take(self, rows: Array) -> "Bag":
        """With only the terms that these documents have."""
        own = self.counts[rows]
        present, columns = np.unique(own.indices, return_inverse=True)
        counts = of_lists(np.diff(own.indptr), columns, len(present), own.data)
        return Bag(self.terms.take(arrays.to_arrow(present)), counts)

    def grouped(self, owners: Array, size: int) -> "Bag":
        """Adds up the rows that have the same owner."""
        counts = of_lists(np.ones(len(owners), np.int64), owners, size).T.tocsr() @ self.counts
        counts.sum_duplicates()
        return Bag(self.terms, counts)

    def holders(self) -> Array:
        """By term, how many documents have it."""
        return histogram(self.counts.indices.astype(np.uint32), len(self.terms)).astype(np.int64)

    def idf(self, formula: str) -> Array:
        documents, added = _IDFS[formula]
        return np.log2((self.counts.shape[0] + documents) / self.holders()) + added

    def counts_of(self, terms: pa.Array) -> Sparse:
        """With a column for each of other terms, in place of its own."""
        places = places_among(self.terms, terms)
        is_known = places < len(terms)
        known = kept_values(self.counts, is_known[self.counts.indices])
        return of_lists(np.diff(known.indptr), places[known.indices], len(terms), known.data)


def split(texts: pa.Array, function: str, engine: Engine) -> pa.ChunkedArray:
    """The `terms` or the `words` of each text."""
    table = arrays.table_of({"text": texts, "n": arrays.to_arrow(np.arange(len(texts)))})
    found = engine.query(f"SELECT {call_sql(function, 'text')}, n FROM {engine.expose(table)}")
    return found[0].take(pc.sort_indices(found[1]))


def weighted(counts: Sparse, idf: Array) -> Sparse:
    """TF-IDF vectors of length 1."""
    weights = memory.empty(counts.nnz, np.float64)

    def weigh(rows: slice) -> None:
        own, cells = counts[rows], slice(*counts.indptr[[rows.start, rows.stop]])
        weights[cells] = unit_rows(with_values(own, own.data * idf[own.indices])).data

    parallel_map(weigh, slices(counts.shape[0], _TEXTS_A_BLOCK // 4))
    return with_values(counts, weights)


def _matrix(lists: pa.ChunkedArray, codes: Array, width: int) -> Sparse:
    return of_lists(_lengths(lists), codes, width)


def _lengths(lists: pa.ChunkedArray) -> Array:
    return arrays.to_numpy(pc.list_value_length(lists))
