"""Brings stored itemsets up to date by counting only the new baskets (after Cheung et al., 1996).

A stored result keeps a *base*: the itemsets of a count a little below its own, and a hash of each
basket. Any other itemset must be common among the new baskets to have become frequent.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.engines.duckdb_engine import Engine
from dmql.kernels.codes import PIECE, numbers_of, sum_by
from dmql.kernels.itemsets.families import in_order
from dmql.kernels.itemsets.unmatched import beyond
from dmql.kernels.layout import Pairs
from dmql.kernels.patterns import Allowance, ExcessError, Patterns, concatenate
from dmql.kernels.workers import parallel_map, shares, slices
from dmql.planner.arrays import Array, table_of, to_arrow, to_numpy
from dmql.planner.options import UNLIMITED
from dmql.tasks.shared.patterns.search import Constraints, Found, Search
from dmql.tasks.shared.patterns.stores import HeldStore
from dmql.wording import counted

_MARGIN = 0.03
_MOST_GROWTH = 0.25
"""Past this share of new baskets, or of new candidates, mining again is as quick."""


@dataclass(frozen=True)
class Base:
    """The fields are the catalog's format."""

    count: int
    patterns: Patterns
    """All that reach the count."""
    items: Array
    """The hash of each of their items."""
    baskets: Array
    """In ascending order, each basket's sum of its items' hashes."""


def hash_items(items: pa.Array, constraints: Constraints, engine: Engine) -> Array:
    """By code, with a last for NULL. It changes with anything that the search knows of an item."""
    names = engine.expose(table_of({"code": to_arrow(np.arange(len(items))), "item": items}))
    text = "typeof(item) || item::VARCHAR"  # The type decides the order within an itemset.
    digests = f"SELECT md5_number_lower({text}) >> 1 FROM {names} ORDER BY code ASC"
    own = to_numpy(engine.query(digests)[0]).astype(np.uint64)
    hashes = own + np.uint64(len(constraints.required))
    for flags in (constraints.allowed, *constraints.required):
        hashes = hashes * np.uint64(3) + flags
    np.add.at(hashes, constraints.ancestry[:, 0], own[constraints.ancestry[:, 1]] >> np.uint64(1))
    return np.append(hashes, np.uint64(0))


class IncrementalSearch(Search):
    """For one run at one count. Afterwards, `base` is what to store with the result."""

    def __init__(
        self, pairs: Pairs, items: pa.Array, wanted: Constraints, hashes: Array, base: Base | None
    ) -> None:
        super().__init__(pairs, items, wanted, None)
        self._pairs, self._hashes, self.base = pairs, hashes, base
        self.notices: list[str] = []

    def run(self, count: int, allowance: Allowance, max_length: int = UNLIMITED) -> Found:
        self.may_use_up_pairs = False
        baskets = _hash_baskets(self._pairs, self._hashes)
        # Only so few patterns have an order that does not depend on the search.
        room = allowance.copy(self.few(_lowered(count)))
        try:
            found = self._updated(count, baskets, room) or self._anew(count, baskets, room)
        except ExcessError:
            self.base = None
            return super().run(count, allowance)
        allowance.spend(found.patterns.size, len(found.patterns.items))
        return found

    def _anew(self, count: int, baskets: Array, room: Allowance) -> Found:
        lower = _lowered(count)
        found = super().run(lower, room.copy())
        self.base = Base(lower, found.patterns, self._hashes[found.codes], np.sort(baskets))
        return found._replace(patterns=_reaching(found.patterns, count))

    def _updated(self, count: int, baskets: Array, room: Allowance) -> Found | None:
        if (base := self.base) is None or count < base.count:
            return None
        if (is_new := beyond(baskets, base.baskets)) is None:
            self.notices.append("Some of the old baskets have changed, so all were mined again.")
            return None
        if (added := int(is_new.sum())) > _MOST_GROWTH * len(base.baskets):
            return None
        new = _only(self._pairs, is_new)
        try:
            search = Search(
                new._replace(items=new.items.copy()), self.items, self.constraints, None
            )
            risen = search.run(count - base.count + 1, room.copy())
        except ExcessError:
            return None

        by_hash = np.argsort(self._hashes)
        old_codes = by_hash[np.searchsorted(self._hashes[by_hash], base.items)]
        codes = np.union1d(old_codes, risen.codes)
        codes = codes[to_numpy(pc.sort_indices(self.items.take(to_arrow(codes))))]
        numbers = numbers_of(codes, len(self.items))
        known = base.patterns._replace(items=numbers[old_codes][base.patterns.items])
        known = Patterns(*map(np.array, known))  # What was read from the catalog is read-only.
        others = risen.patterns._replace(items=numbers[risen.codes][risen.patterns.items])
        others = _without(others, known, self._hashes[codes])
        if others.size > _MOST_GROWTH * known.size:
            return None

        if added and known.size:
            known.counts[:] += HeldStore(new).count_holders(known, numbers, len(codes))
        if others.size:
            others.counts[:] = self.store.count_holders(others, numbers, len(codes))
        patterns = _reaching(concatenate(known, others), count)
        room.copy().spend(patterns.size, len(patterns.items))
        self.notices.append(f"Added {counted(added, 'new basket')} to the stored counts.")
        ordered = in_order(patterns, shorter_first=self.constraints.shorter_first)
        return Found(
            ordered, codes, self.items.take(to_arrow(codes)), not self.constraints.required
        )


def _hash_baskets(pairs: Pairs, hashes: Array) -> Array:
    def add_up(share: slice) -> Array:
        return sum_by(pairs.baskets[share], pairs.items[share], hashes, pairs.basket_count)

    sums, *others = parallel_map(add_up, shares(len(pairs.items)))
    for other in others:
        sums += other
    return sums


def _only(pairs: Pairs, is_kept: Array) -> Pairs:
    """The flagged baskets, numbered anew."""

    def kept_rows(piece: slice) -> Array:
        return piece.start + np.flatnonzero(is_kept.take(pairs.baskets[piece]))

    rows = np.concatenate(parallel_map(kept_rows, slices(len(pairs.items), PIECE // 8)))
    numbers = np.cumsum(is_kept, dtype=np.uint32) - np.uint32(1)
    return Pairs(numbers[pairs.baskets[rows]], pairs.items[rows], int(is_kept.sum()))


def _lowered(count: int) -> int:
    return count - int(count * _MARGIN)


def _reaching(patterns: Patterns, count: int) -> Patterns:
    return patterns.take(np.flatnonzero(patterns.counts >= count).astype(np.uint32))


def _without(patterns: Patterns, others: Patterns, hashes: Array) -> Patterns:
    """`hashes` are by item."""
    if not patterns.size or not others.size:
        return patterns
    own, known = (np.add.reduceat(hashes[p.items], p.offsets[:-1]) for p in (patterns, others))
    known.sort()
    is_other = known[np.searchsorted(known, own).clip(max=len(known) - 1)] != own
    return patterns.take(np.flatnonzero(is_other).astype(np.uint32))
