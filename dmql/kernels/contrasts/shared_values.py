"""Cuts training rows down to the values that they share with a case, as a mask of features."""

from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array, inner, kernel, signed
from dmql.kernels.machine import count_bits
from dmql.kernels.workers import parallel_map, slices

_BITS, _BLOCK = 32, 32
_CELLS_A_CALL = 1 << 24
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
    sizes: Array  # By kind, its bits.
    kind_starts: Array
    places: Array  # By size, for sorting.
    order: Array  # Each class's kinds, the largest first.
    gaps: Array  # [word, top]: the complements of the kinds within no other of their class.
    top_starts: Array


class Votes(NamedTuple):
    alone: Array
    """By case and class, the rows whose mask lies within that of no other class's row."""
    nearest: Array
    """By case and class, the rows that share as many values as any does."""
    effort: int
    """The comparisons made, of values and of masks."""


def votes(examples: Examples, cases: Array) -> Votes:
    """`cases` is by case and then feature."""
    width, size = examples.values.shape
    class_count, words = len(examples.starts) - 1, -(-width // _BITS)
    alone, nearest = np.zeros((2, len(cases), class_count), np.int64)

    def work(piece: slice) -> int:
        scratch = _Scratch(
            masks=np.empty((words, size), np.uint32),
            slots=np.empty(1 << (2 * size).bit_length(), np.int32),
            kinds=np.empty((size, words), np.uint32),
            weights=np.empty(size, np.int64),
            sizes=np.empty(size, np.int64),
            kind_starts=np.zeros(class_count + 1, np.int64),
            places=np.empty(width + 1, np.int64),
            order=np.empty(size, np.int64),
            gaps=np.empty((words, size + _BLOCK), np.uint32),
            top_starts=np.zeros(class_count + 1, np.int64),
        )
        return _vote(examples, cases[piece], scratch, alone[piece], nearest[piece])

    efforts = parallel_map(work, slices(len(cases), max(_CELLS_A_CALL // examples.values.size, 1)))
    return Votes(alone, nearest, sum(efforts) + len(cases) * examples.values.size)


@inner
def _mark(examples: Examples, case: Array, masks: Array) -> None:
    for word in range(masks.shape[0]):
        for row in range(masks.shape[1]):
            masks[word, row] = 0
    for feature in range(len(case)):
        line, values = masks[feature // _BITS], examples.values[feature]
        value, reach, flag = (
            case[feature],
            examples.reaches[feature],
            np.uint32(1 << feature % _BITS),
        )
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
def _sort_kinds(scratch: _Scratch, first: int, end: int) -> None:
    sizes, places = scratch.sizes, scratch.places
    for size in range(len(places)):
        places[size] = 0
    for kind in range(first, end):
        sizes[kind] = 0
        for word in range(scratch.kinds.shape[1]):
            sizes[kind] += count_bits(np.uint64(scratch.kinds[kind, word]))
        places[sizes[kind]] += 1
    place = end
    for size in range(len(places)):
        place -= places[size]
        places[size] = place
    for kind in range(first, end):
        scratch.order[places[sizes[kind]]] = kind
        places[sizes[kind]] += 1


@inner
def _first_above(scratch: _Scratch, kind: int, start: int, stop: int) -> int:
    """The first of some tops that a kind lies within, or `stop`. One vector tests a block."""
    kinds, gaps = scratch.kinds, scratch.gaps
    mask, line = kinds[kind, 0], gaps[0]
    for block in range(start, stop, _BLOCK):
        is_possible = False
        for at in range(_BLOCK):
            is_possible |= not mask & line[np.uint64(block + at)]
        for top in range(block, min(block + _BLOCK, stop) if is_possible else block):
            word = 0
            while word < len(gaps) and not kinds[kind, word] & gaps[word, top]:
                word += 1
            if word == len(gaps):
                return top
    return stop


@inner
def _find_tops(scratch: _Scratch, label: int) -> int:
    """Returns the effort."""
    first, end = scratch.kind_starts[label], scratch.kind_starts[label + 1]
    _sort_kinds(scratch, first, end)
    start = stop = scratch.top_starts[label]
    effort = 0
    for kind in scratch.order[first:end]:
        top = _first_above(scratch, kind, start, stop)
        effort += top - start + _BLOCK
        if top == stop:
            for word in range(len(scratch.gaps)):
                scratch.gaps[word, stop] = ~scratch.kinds[kind, word]
            stop += 1
    scratch.top_starts[label + 1] = stop
    return effort


@kernel
def _vote(examples: Examples, cases: Array, scratch: _Scratch, alone: Array, nearest: Array) -> int:
    starts, tops = scratch.kind_starts, scratch.top_starts
    class_count, effort = len(starts) - 1, 0
    for case in range(len(cases)):
        _mark(examples, cases[case], scratch.masks)
        _gather_kinds(examples.starts, scratch)
        most = 0
        for label in range(class_count):
            effort += _find_tops(scratch, label)
            most = max(most, scratch.sizes[scratch.order[starts[label]]])
        for label in range(class_count):
            for kind in range(starts[label], starts[label + 1]):
                top = _first_above(scratch, kind, 0, tops[label])
                if top == tops[label]:
                    top = _first_above(scratch, kind, tops[label + 1], tops[-1])
                    effort -= tops[label + 1] - tops[label]
                    alone[case, label] += scratch.weights[kind] * (top == tops[-1])
                effort += top + _BLOCK
                nearest[case, label] += scratch.weights[kind] * (scratch.sizes[kind] == most)
    return effort
