"""Splits itemsets into rules."""

from collections.abc import Callable
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.itemsets.index import Index, find
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.machine import lowest_bit, prefetch
from dmql.kernels.patterns import Allowance, Patterns
from dmql.kernels.workers import check_stop, parallel_map, slices

ITEMSET, ANTECEDENT, CONSEQUENT, COUNT, ANTECEDENT_COUNT, CONSEQUENT_COUNT = range(6)
"""The columns of an array of rules. The first three are rows of the itemsets."""

IN_ANTECEDENT, IN_CONSEQUENT = 1, 2

_ITEMSETS_PER_TASK = 1 << 13
_AHEAD = 24
_RULE_ROOM = 1 << 16
_EFFORT_PER_CALL = 1 << 21


class Shape(NamedTuple):
    """Which splits count as rules."""

    sides: Array  # By item: the sides it may stand on.
    antecedent_lengths: tuple[int, int]
    consequent_lengths: tuple[int, int]
    confidence: tuple[int, int]
    nonredundant: bool


def no_rules() -> Array:
    return memory.empty((0, 6), np.uint32)


def take_rules(rules: Array, rows: Array) -> Array:
    """Each column of the result is contiguous. NumPy would wait for every row to be fetched."""
    columns = memory.empty((6, len(rows)), np.uint32)
    _gather(rules.reshape(-1), rows, columns.reshape(-1))
    return columns.T


@kernel
def _gather(rules: Array, rows: Array, columns: Array) -> None:
    for at in range(len(rows)):
        if at + _AHEAD < len(rows):
            prefetch(rules, 6 * rows[at + _AHEAD])
            prefetch(rules, 6 * rows[at + _AHEAD] + 5)
        for column in range(6):
            columns[np.uint64(column * len(rows) + at)] = rules[np.uint64(6 * rows[at] + column)]


def as_small_ratio(threshold: Fraction, largest: int) -> tuple[int, int]:
    """A threshold with small terms that no ratio of counts up to `largest` can tell apart."""
    near = threshold.limit_denominator(largest)
    above, below = near.as_integer_ratio()
    if near >= threshold:
        return above, below
    # The next fraction of the Farey sequence.
    denominator = largest - (largest + pow(above, -1, below)) % below
    return (above * denominator + 1) // below, denominator


def split_itemsets(
    patterns: Patterns,
    index: Index,
    rows: Array,
    shape: Shape,
    select: Callable[[Array], Array],
    allowance: Allowance,
) -> Array:
    """The rules of the given rows that `select` keeps, by row and then by consequent.

    The index must hold every subset of those rows.
    """
    items_per_rule = len(patterns.items) // max(patterns.size, 1) + 1

    def split(piece: slice) -> list[Array]:
        found, remaining = [], rows[piece]
        rules, scratch = memory.empty((_RULE_ROOM, 6), np.uint32), memory.empty((3, 64), np.int64)
        while len(remaining):
            check_stop()
            done, written = _split(patterns, index, remaining, shape, scratch, rules)
            if not done:
                rules = memory.empty((4 * len(rules), 6), np.uint32)
            found.append(memory.joined([select(rules[:written])]))
            allowance.spend(len(found[-1]), len(found[-1]) * items_per_rule)
            remaining = remaining[done:]
        return found

    pieces = parallel_map(split, slices(len(rows), _ITEMSETS_PER_TASK))
    parts = [part for own in pieces for part in own]
    starts = list(accumulate(map(len, parts), initial=0))
    joined = memory.empty((starts[-1], 6), np.uint32)
    parallel_map(
        lambda at: np.copyto(joined[starts[at] : starts[at + 1]], parts[at]), range(len(parts))
    )
    return joined


@kernel
def _split(
    patterns: Patterns, index: Index, rows: Array, shape: Shape, scratch: Array, rules: Array
) -> tuple[int, int]:
    """Returns how many itemsets it finished, and how many rules it wrote for them."""
    words, chosen = scratch[0], scratch[1]
    written = effort = 0
    for done in range(len(rows)):
        if effort > _EFFORT_PER_CALL:
            return done, written
        row, before = rows[done], written
        start = patterns.offsets[row]
        length = patterns.offsets[row + 1] - start
        count, whole = patterns.counts[row], index.hashes[row]
        may_move = must_move = 0
        for at in range(length):
            item = patterns.items[start + at]
            words[at] = index.words[item]
            prefetch(index.slots, (whole ^ words[at]) & (len(index.slots) - 1))
            may_move |= ((shape.sides[item] & IN_CONSEQUENT) != 0) << at
            must_move |= ((shape.sides[item] & IN_ANTECEDENT) == 0) << at

        # Items move to the consequent depth first. Each move can only lower the confidence.
        moved = moved_hash = size = at = 0
        while True:
            left_behind = must_move & ~moved & ((1 << at) - 1)
            is_full = size == shape.consequent_lengths[1]
            if (
                at == length
                or left_behind
                or is_full
                or length - size <= shape.antecedent_lengths[0]
            ):
                if not size:
                    break
                size -= 1
                at = chosen[size]
                moved ^= 1 << at
                moved_hash ^= words[at]
            elif may_move >> at & 1:
                effort += 1
                antecedent = find(index.slots, whole ^ moved_hash ^ words[at])
                if count * shape.confidence[1] >= antecedent["count"] * shape.confidence[0]:
                    chosen[size] = at
                    size += 1
                    moved |= 1 << at
                    moved_hash ^= words[at]
                    fits = size >= shape.consequent_lengths[0] and not must_move & ~moved
                    fits &= length - size <= shape.antecedent_lengths[1]
                    if fits and shape.nonredundant:
                        effort += length
                        staying = ((1 << length) - 1) ^ moved
                        fits = not _is_redundant(index, whole, moved_hash, staying, scratch)
                    if fits:
                        if written == len(rules):
                            return done, before
                        consequent, rule = find(index.slots, moved_hash), rules[written]
                        rule[ANTECEDENT], rule[CONSEQUENT] = antecedent["row"], consequent["row"]
                        rule[ITEMSET], rule[COUNT] = row, count
                        rule[ANTECEDENT_COUNT] = antecedent["count"]
                        rule[CONSEQUENT_COUNT] = consequent["count"]
                        written += 1
            at += 1
    return len(rows), written


@inner
def _is_redundant(index: Index, whole: int, consequent: int, staying: int, scratch: Array) -> bool:
    """Whether a part of the antecedent predicts the consequent at least as well."""
    words, antecedent_words = scratch[0], scratch[2]
    size = 0
    while staying:
        antecedent_words[size] = words[lowest_bit(staying)]
        staying &= staying - 1
        size += 1
    count = np.int64(find(index.slots, whole)["count"])
    antecedent_count = np.int64(find(index.slots, whole ^ consequent)["count"])
    # Single items first, as dropping one settles most rules; then every subset, by Gray code.
    dropped = 0
    for step in range(size + (1 << size) - 1 if size > 1 else 0):
        if step < size:
            part = whole ^ antecedent_words[step]
        else:
            dropped ^= antecedent_words[lowest_bit(step - size + 1)]
            part = whole ^ dropped
        if part != consequent:
            part_count = np.int64(find(index.slots, part)["count"])
            if (
                part_count * antecedent_count
                >= count * find(index.slots, part ^ consequent)["count"]
            ):
                return True
    return False
