"""Records as sets of trigrams: each character of each word, with those on either side of it."""

from fractions import Fraction

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.overlaps import Sets, TooAlikeError, linked_groups
from dmql.kernels.workers import check_stop
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode, inverse
from dmql.planner.expression import Expression
from dmql.planner.sparse import Sparse, of_lists
from dmql.tasks.shared.profiling.symbols import characters

MOST_CHARACTERS = 500_000_000

_BITS_A_CHARACTER = 21
_SPELLS_WITH_MARKS = r"[\x{0900}-\x{1C7F}\x{3040}-\x{30FF}]"
"""In the scripts of South and Southeast Asia and in kana, a mark is a sound and no accent."""


def normalized(value: Expression) -> str:
    """Without case, accents and punctuation, and with a space around each word."""
    text = f"coalesce(CAST({value.sql} AS VARCHAR), '')"
    keeps_marks = f"regexp_matches({text}, '{_SPELLS_WITH_MARKS}')"
    text = f"' ' || lower(if({keeps_marks}, nfc_normalize({text}), strip_accents({text}))) || ' '"
    if value.is_numeric:  # Its sign and its point matter.
        return text
    return rf"regexp_replace({text}, '[\pP\pZ\pC]+', ' ', 'g')"


def _codes(numbers: Array) -> tuple[Array, int]:
    codes, distinct = encode(pa.chunked_array([arrays.to_arrow(numbers)]))
    return codes, len(distinct)


class Trigrams:
    """A trigram matches only in the same column, and in a record of the same block."""

    def __init__(self, texts: pa.Table, blocks: Array) -> None:
        from scipy.sparse import hstack

        if texts.nbytes > MOST_CHARACTERS:
            message = f"Near duplicates are sought in at most {MOST_CHARACTERS:,} characters."
            raise Error(message, hint="Name fewer columns, or take a part of the rows at a time.")
        matrices = []
        for column in texts.columns:
            check_stop()
            runs = characters(column)
            middles = np.flatnonzero(runs.symbols != ord(" "))
            grams = np.zeros(len(middles), np.int64)
            for side in (-1, 0, 1):
                grams <<= _BITS_A_CHARACTER
                grams |= runs.symbols[middles + side]
            starts = middles.searchsorted(np.r_[0, np.cumsum(runs.lengths)])
            codes, count = _codes(grams)
            if blocks.any():
                codes, count = _codes(np.repeat(blocks, np.diff(starts)) * count + codes)
            flags = np.ones(len(codes), np.bool_)
            matrices.append(of_lists(np.diff(starts), codes, max(count, 1), flags))
        self._matrix: Sparse = hstack(matrices, format="csr")
        counts = np.bincount(self._matrix.indices)
        self._matrix.indices = inverse(counts.argsort(kind="stable"))[self._matrix.indices].astype(
            self._matrix.indices.dtype
        )
        self._matrix.has_sorted_indices = self._matrix.has_canonical_format = False
        self._matrix.sum_duplicates()
        self.sizes = np.diff(self._matrix.indptr)

    def leaders(self, least: Fraction, places: Array) -> Array:
        """For each record, one that is like it and stands for its group.

        That is the first by `places` of all that are linked. But a chain of small differences can
        link anything, so a group in which some are unlike the first is divided.
        """
        records, order = np.arange(len(places)), places.argsort()
        groups = self._linked(records, least, may_chain=True)
        groups = np.unique(groups, return_inverse=True)[1]
        leaders = order[np.unique(groups[order], return_index=True)[1]][groups]
        is_unlike = self.similarities(leaders, records) < float(least)
        if len(chained := np.flatnonzero(np.isin(groups, groups[is_unlike]))):
            leaders[chained] = self._linked(chained, least, may_chain=False)
        return leaders

    def _linked(self, records: Array, least: Fraction, *, may_chain: bool) -> Array:
        order = self.sizes[records].argsort(kind="stable")
        by_size = self._matrix[records[order]]
        sets = Sets(by_size.indptr.astype(np.int64), by_size.indices.astype(np.int32, copy=False))
        try:
            return records[order[linked_groups(sets, least, may_chain=may_chain)[inverse(order)]]]
        except TooAlikeError:
            message = "These rows are so alike that nearly every pair would have to be compared."
            hint = "Raise similarity, or add PARTITION BY and a column that duplicates agree on."
            raise Error(message, hint=hint) from None

    def similarities(self, firsts: Array, seconds: Array) -> Array:
        found, unequal = np.ones(len(firsts)), firsts != seconds
        firsts, seconds = firsts[unequal], seconds[unequal]
        shared = np.diff(self._matrix[firsts].multiply(self._matrix[seconds]).tocsr().indptr)
        found[unequal] = shared / (self.sizes[firsts] + self.sizes[seconds] - shared)
        return found
