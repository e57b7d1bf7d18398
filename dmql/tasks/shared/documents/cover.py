"""Chooses a few terms that together find a set of documents."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dmql.kernels.workers import check_stop
from dmql.planner.arrays import Array
from dmql.planner.options import Option, positive_whole
from dmql.planner.sparse import Sparse, of_pairs, with_values
from dmql.tasks.shared.documents.bag import Bag

TOP = Option("top", positive_whole, "The most terms in a description.", 5)
GROWTH = 2

_LEAST_SHARE = 0.01
"""A term that adds less of a class to what is found is an accident, and describes nothing."""


class Pick(NamedTuple):
    term: int
    precision: float
    recall: float
    """Both are those of a search for any of the terms picked so far."""


class Cover:
    def __init__(self, bag: Bag) -> None:
        self._terms_of = with_values(bag.counts, np.ones(bag.counts.nnz, np.int32))
        self._documents_of: Sparse = self._terms_of.T.tocsr()
        self._size, self.totals = bag.counts.shape[0], bag.holders()

    def holders(self, term: int) -> Array:
        starts = self._documents_of.indptr
        return np.asarray(self._documents_of.indices[starts[term] : starts[term + 1]])

    def counts(self, documents: Array) -> Array:
        """By term, how many of these documents have it."""
        return np.bincount(self._terms_of[documents].indices, minlength=len(self.totals))

    def is_peculiar(self, inside: Array, size: int, growth: float) -> Array:
        """By term, from its count in a class. Half a document either way tempers small counts."""
        outside, rest = self.totals - inside, self._size - size
        is_commoner = (inside + 0.5) * (rest + 1) >= growth * (outside + 0.5) * (size + 1)
        return (inside > 0) & (is_commoner | (rest == 0))

    def describe(self, is_member: Array, top: int, growth: float = GROWTH) -> Iterator[Pick]:
        """Each time, the peculiar term that raises F1 the most, while any does."""
        size, inside = int(is_member.sum()), self.counts(np.flatnonzero(is_member))
        terms = np.flatnonzero(self.is_peculiar(inside, size, growth))
        more_right, more_found = inside[terms], self.totals[terms]
        is_found, right, found = np.zeros(self._size, np.bool_), 0, 0
        for _ in range(min(top, len(terms))):
            check_stop()
            halves = (right + more_right) / (size + found + more_found)
            halves[more_right < _LEAST_SHARE * size] = 0
            if halves[best := halves.argmax()] <= right / (size + found):
                return
            new = self._newly_found(terms[best], is_found)
            right, found = right + more_right[best], found + len(new)
            more_right -= self.counts(new[is_member[new]])[terms]
            more_found -= self.counts(new)[terms]
            yield Pick(int(terms[best]), right / found, right / size)

    def shared(self, classes: Array, terms: Array, top: int) -> Iterator[Pick]:
        """Each time, the term that adds the most in the class where it adds the least."""
        sizes = np.bincount(classes)
        candidates, is_found = self._terms_of[:, terms], np.zeros(self._size, np.bool_)
        for _ in range(min(top, len(terms))):
            check_stop()
            left = np.flatnonzero(~is_found)
            members = of_pairs(classes[left], left, np.ones(len(left)), (len(sizes), self._size))
            shares = ((members @ candidates).toarray() / sizes[:, None]).min(axis=0)
            if not shares[best := shares.argmax()]:
                return
            self._newly_found(terms[best], is_found)
            yield Pick(int(terms[best]), np.nan, is_found.mean())

    def _newly_found(self, term: int, is_found: Array) -> Array:
        holders = self.holders(term)
        new = holders[~is_found[holders]]
        is_found[new] = True
        return new
