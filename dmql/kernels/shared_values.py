"""Cuts training rows down to the values that they share with a case, as a mask of features."""

from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array, inner, kernel, signed
from dmql.kernels.machine import count_bits
from dmql.kernels.workers import parallel_map, slices

_BITS = 32
_CELLS_A_CALL = 1 << 26
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Examples(NamedTuple):
    values: Array  # [feature, row], as float32, with the rows of a class together.
    starts: Array  # By class, and then the number of rows.
    reaches: Array  # By feature: how far apart two values may be, and still match.


class _Scratch(NamedTuple):
    masks: Array  # [word, row]
    slots: Array  # Places among the kinds, by hash. Those of earlier classes count as free.
    kinds: Array  # [kind, word]: each class's distinct masks.
    weights: Array  # By kind, its rows.
    kind_starts: Array
    tops: Array  # From the start of each class's kinds: those that lie within no other.
    top_ends: Array


def votes(examples: Examples, cases: Array) -> tuple[Array, Array]:
    """By case and class: the rows whose mask lies within that of no other class's row, and the
    rows that share as many values as any does. `cases` is by case and then feature."""
    width, size = examples.values.shape
    class_count, words = len(examples.starts) - 1, -(-width // _BITS)
    alone, nearest = np.zeros((2, len(cases), class_count), np.int64)

    def work(piece: slice) -> None:
        scratch = _Scratch(
            np.empty((words, size), np.uint32),
            np.empty(1 << (2 * size).bit_length(), np.int32),
            np.empty((size, words), np.uint32),
            np.empty(size, np.int64),
            np.zeros(class_count + 1, np.int64),
            np.empty(size, np.int64),
            np.empty(class_count, np.int64),
        )
        _vote(examples, cases[piece], scratch, alone[piece], nearest[piece])

    parallel_map(work, slices(len(cases), max(_CELLS_A_CALL // examples.values.size, 1)))
    return alone, nearest


@inner
def _mark(examples: Examples, case: Array, masks: Array) -> None:
    for word in range(masks.shape[0]):
        for row in range(masks.shape[1]):
            masks[word, row] = 0
    for feature in range(len(case)):
        line, values = masks[feature // _BITS], examples.values[feature]
        value, reach, flag = case[feature], examples.reaches[feature], np.uint32(1 << feature % 32)
        for row in range(len(values)):
            line[row] |= flag if abs(values[row] - value) <= reach else np.uint32(0)


@inner
def _gather_kinds(starts: Array, scratch: _Scratch) -> None:
    masks, slots, kinds = scratch.masks, scratch.slots, scratch.kinds
    for slot in range(len(slots)):
        slots[slot] = -1
    end = 0
    for label in range(len(starts) - 1):
        first = end
        for row in range(starts[label], starts[label + 1]):
            code = np.uint64(0)
            for word in range(len(masks)):
                code = (code + masks[word, row]) * _MIXER
            slot = signed(code >> np.uint64(33)) & (len(slots) - 1)
            while slots[slot] >= first:
                differences = 0
                for word in range(len(masks)):
                    differences |= kinds[slots[slot], word] ^ masks[word, row]
                if not differences:
                    break
                slot = (slot + 1) & (len(slots) - 1)
            if slots[slot] < first:
                for word in range(len(masks)):
                    kinds[end, word] = masks[word, row]
                slots[slot], scratch.weights[end] = end, 0
                end += 1
            scratch.weights[slots[slot]] += 1
        scratch.kind_starts[label + 1] = end


@inner
def _is_within(kinds: Array, kind: int, other: int) -> bool:
    word = 0
    while word < kinds.shape[1] and not kinds[kind, word] & ~kinds[other, word]:
        word += 1
    return word == kinds.shape[1]


@inner
def _is_under_top(scratch: _Scratch, kind: int, label: int) -> bool:
    """A top that takes a kind in moves forward, since it is likely to take in more."""
    tops, first = scratch.tops, scratch.kind_starts[label]
    for at in range(first, scratch.top_ends[label]):
        if _is_within(scratch.kinds, kind, tops[at]):
            earlier = (first + at) // 2
            tops[at], tops[earlier] = tops[earlier], tops[at]
            return True
    return False


@inner
def _find_tops(scratch: _Scratch, label: int) -> None:
    tops, first = scratch.tops, scratch.kind_starts[label]
    scratch.top_ends[label] = first
    for kind in range(first, scratch.kind_starts[label + 1]):
        if not _is_under_top(scratch, kind, label):
            end = first
            for at in range(first, scratch.top_ends[label]):
                tops[end] = tops[at]
                end += not _is_within(scratch.kinds, tops[at], kind)
            tops[end], scratch.top_ends[label] = kind, end + 1


@kernel
def _vote(
    examples: Examples, cases: Array, scratch: _Scratch, alone: Array, nearest: Array
) -> None:
    class_count = len(scratch.top_ends)
    for case in range(len(cases)):
        _mark(examples, cases[case], scratch.masks)
        _gather_kinds(examples.starts, scratch)
        for label in range(class_count):
            _find_tops(scratch, label)
        most = 0
        for label in range(class_count):
            for kind in range(scratch.kind_starts[label], scratch.kind_starts[label + 1]):
                is_alone, shared = True, 0
                for other in range(class_count):
                    if is_alone and other != label:
                        is_alone = not _is_under_top(scratch, kind, other)
                alone[case, label] += scratch.weights[kind] * is_alone
                for word in range(scratch.kinds.shape[1]):
                    shared += count_bits(np.uint64(scratch.kinds[kind, word]))
                if shared > most:
                    most = shared
                    for other in range(class_count):
                        nearest[case, other] = 0
                nearest[case, label] += scratch.weights[kind] * (shared == most)
