"""Makes rules of a tree of sequential patterns. Their first three columns are its nodes."""

from collections.abc import Iterator

import numpy as np

from dmql.kernels.itemsets.rules import ANTECEDENT, ANTECEDENT_COUNT, CONSEQUENT, COUNT
from dmql.kernels.patterns import ALL, Allowance, Patterns
from dmql.kernels.sequences.searches import compare
from dmql.kernels.sequences.trie import Trie
from dmql.kernels.workers import check_stop
from dmql.planner.arrays import Array, to_arrow
from dmql.tasks.sequences.search import SequenceSearch
from dmql.tasks.shared.patterns.search import Constraints, Search


def _rules(counts: Array, wholes: Array, sides: tuple[Array, Array], both: Array) -> Array:
    return np.column_stack([wholes, *sides, both, *(counts[side] for side in sides)]).astype(
        np.int64, copy=False
    )


def splits(trie: Trie, counts: Array) -> Iterator[Array]:
    """Each pattern, cut after each element. The tree must have every frequent one."""
    lengths, rests = trie.nodes["length"].astype(np.int64), trie.rests()
    by_length = np.sort(lengths << 32 | np.arange(len(lengths)))
    wholes = np.flatnonzero(rests >= 0)
    consequents = rests[wholes]
    while len(wholes):
        check_stop()
        # A node's ancestor is the last node of that length before it.
        keys = (lengths[wholes] - lengths[consequents]) << 32 | wholes
        antecedents = by_length[np.searchsorted(by_length, keys) - 1] & 0xFFFFFFFF
        yield _rules(counts, wholes, (antecedents, consequents), counts[wholes])
        goes_on = rests[consequents] >= 0
        wholes, consequents = wholes[goes_on], rests[consequents[goes_on]]


def unordered_pairs(
    trie: Trie, search: SequenceSearch, count: int, allowance: Allowance
) -> Iterator[Array]:
    """Any two patterns that sequences hold together, unless the first contains the second."""
    counts, nodes = trie.nodes["count"], np.arange(len(trie.nodes))
    if not len(nodes):
        return
    patterns = trie.patterns(nodes)
    store = search.holders(patterns, allowance)
    constraints = Constraints(ALL, 2, 2, nodes >= 0, (), np.zeros((0, 2), np.int64))
    found = Search(store, to_arrow(nodes), constraints, None).run(count, allowance)
    contained = [np.zeros(0, np.int64)]
    compare(
        patterns,
        patterns,
        lambda parts, wholes: contained.append(wholes.astype(np.int64) << 32 | parts),
        is_contiguous=search.timing.is_contiguous,
    )
    first, second = found.codes[found.patterns.items[: 2 * found.patterns.size]].reshape(-1, 2).T
    for sides in ((first, second), (second, first)):
        rules = _rules(counts, sides[0], sides, found.patterns.counts)
        yield rules[~np.isin(sides[0] << 32 | sides[1], np.concatenate(contained))]


def nonredundant(rules: Array, trie: Trie, *, is_contiguous: bool) -> Array:
    """Drops a rule if one with its consequent and part of its antecedent is as confident."""
    if not len(rules):
        return rules
    # The consequent becomes an item of its own at the end, so that only rules that share it match.
    offsets, steps, counts = trie.patterns(rules[:, ANTECEDENT])
    marks = np.unique(rules[:, CONSEQUENT], return_inverse=True)[1] + trie.item_count()
    marked = Patterns(
        offsets + np.arange(len(offsets)), np.insert(steps, offsets[1:], marks), counts
    )
    is_kept, (both, left) = np.ones(len(rules), np.bool_), rules[:, [COUNT, ANTECEDENT_COUNT]].T
    if left.max() >= 2**31:  # Products of counts of windows can overflow.
        both, left = both.astype(object), left.astype(object)

    def drop(parts: Array, wholes: Array) -> None:
        is_kept[wholes[both[parts] * left[wholes] >= both[wholes] * left[parts]]] = False

    compare(marked, marked, drop, is_contiguous=is_contiguous)
    return rules[is_kept]
