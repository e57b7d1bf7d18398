"""Links every two sets whose Jaccard similarity reaches a threshold, without trying every pair.

With tokens ordered from the rarest, two such sets share one of their first few (Xiao et al., 2008).
Most sets that merely do so are dismissed by a signature of 128 bits (Sandes et al., 2020).
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.machine import count_bits
from dmql.kernels.union_find import root_of
from dmql.kernels.workers import check_stop, parallel_map, thread_count

MOST_EFFORT = 6 * 10**10
"""In signatures and tokens compared; a minute or two of one core."""

_EFFORT_PER_CALL = 1 << 25
_TRIAL_STRIDE = 101
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


class TooAlikeError(Exception):
    """The sets' rarest tokens are too common to rule enough pairs out."""


class Sets(NamedTuple):
    """None is smaller than an earlier one. Each one's tokens ascend, and the low ones are rare."""

    starts: Array
    tokens: Array


class _Index(NamedTuple):
    """For each token, the sets that have it among their first, in order."""

    starts: Array
    owners: Array
    signatures: Array


def linked_groups(sets: Sets, least: Fraction, *, may_chain: bool) -> Array:
    """For each set, the number of its connected component.

    Without chains it is the set's leader instead: an earlier leader like it, or else itself.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count, sizes = len(sets.starts) - 1, np.diff(sets.starts)
    above, below = least.limit_denominator(10**9).as_integer_ratio()
    signatures = np.zeros((count, 2), np.uint64)
    _sign(sets, signatures)
    index = _index(
        sets, signatures, np.minimum(sizes + 1 + -2 * above * sizes // (above + below), sizes)
    )
    firsts = sizes.searchsorted(np.arange(sizes.max(initial=0) + 2))

    def search(own: Array, most: float) -> Array:
        parents, seen = np.arange(count), np.full(count, -1)
        while len(own):
            check_stop()
            done, effort = _link(
                sets, signatures, index, firsts, above, below, may_chain, own, parents, seen
            )
            own, most = own[done:], most - effort
            if most < 0:
                raise TooAlikeError
        return parents

    search(np.arange(_TRIAL_STRIDE // 2, count, _TRIAL_STRIDE), MOST_EFFORT / _TRIAL_STRIDE)
    if not may_chain:
        return search(np.arange(count), np.inf)
    ways = thread_count()
    forests = parallel_map(lambda way: search(np.arange(way, count, ways), np.inf), range(ways))
    ends = np.tile(np.arange(count), ways), np.concatenate(forests)
    graph = coo_array((np.ones(len(ends[0]), np.bool_), ends), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _index(sets: Sets, signatures: Array, lengths: Array) -> _Index:
    owners = np.repeat(np.arange(len(lengths)), lengths)
    places = np.arange(len(owners)) + (sets.starts[:-1] - (np.cumsum(lengths) - lengths))[owners]
    tokens = sets.tokens[places]
    owners = np.sort(tokens.astype(np.int64) << 32 | owners) & 0xFFFFFFFF
    counts = np.bincount(tokens, minlength=int(sets.tokens.max(initial=0)) + 1)
    return _Index(np.r_[0, np.cumsum(counts)], owners, signatures[owners])


@kernel
def _sign(sets: Sets, signatures: Array) -> None:
    """Each token flips a bit, so two sets differ in no fewer tokens than their signatures' bits."""
    for own in range(len(signatures)):
        for at in range(sets.starts[own], sets.starts[own + 1]):
            place = np.uint64(sets.tokens[at]) * _SPREAD >> np.uint64(57)
            signatures[own, place >> np.uint64(6)] ^= np.uint64(1) << (place & np.uint64(63))


@inner
def _first_from(owners: Array, low: int, high: int, least: int) -> int:
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if owners[middle] < least else (low, middle)
    return low


@inner
def _differences(first: Array, second: Array, most: int) -> tuple[int, int]:
    """How many tokens only one has, counted until past `most`; and the steps that took."""
    here = there = found = 0
    while here < len(first) and there < len(second) and found <= most:
        own, other = first[here], second[there]
        here, there, found = here + (own <= other), there + (other <= own), found + (own != other)
    return found + len(first) - here + len(second) - there if found <= most else found, here + there


@kernel
def _link(
    sets: Sets,
    signatures: Array,
    index: _Index,
    firsts: Array,
    above: int,
    below: int,
    may_chain: bool,
    probes: Array,
    parents: Array,
    seen: Array,
) -> tuple[int, int]:
    """Joins each probe to the earlier sets like it. Says how many it did, and with what effort.

    `firsts` has the first set of at least each size.
    """
    effort = 0
    for done in range(len(probes)):
        if effort > _EFFORT_PER_CALL:
            return done, effort
        own = probes[done]
        tokens = sets.tokens[sets.starts[own] : sets.starts[own + 1]]
        size, low, high = len(tokens), signatures[own, 0], signatures[own, 1]
        slack = 2 * size * (below - above) // (below + above)
        smallest = -(-above * size // below)
        for place in range(min(size + 1 - smallest, size)):
            # If this is the first token that they share, a larger set could not share enough.
            largest = min((size - place) * (above + below) // above - size, size)
            start, end = index.starts[tokens[place]], index.starts[tokens[place] + 1]
            start = _first_from(index.owners, start, end, firsts[smallest])
            end = _first_from(index.owners, start, end, min(own, firsts[largest + 1]))
            effort += end - start
            for at in range(start, end):
                flips = count_bits(index.signatures[at, 0] ^ low)
                if flips + count_bits(index.signatures[at, 1] ^ high) > slack:
                    continue
                other = index.owners[at]
                effort += 4
                if seen[other] == own:
                    continue
                seen[other], root, other_root = own, root_of(parents, own), root_of(parents, other)
                if root != other_root and (may_chain or (root == own and other_root == other)):
                    others = sets.tokens[sets.starts[other] : sets.starts[other + 1]]
                    most = (size + len(others)) * (below - above) // (below + above)
                    found, steps = _differences(tokens, others, most)
                    effort += steps
                    if found <= most:
                        parents[max(root, other_root)] = min(root, other_root)
    return len(probes), effort
