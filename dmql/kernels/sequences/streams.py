"""What follows a pattern's earliest matches, as a stream of tokens (Pei et al., 2001).

A token numbers one of the pattern's frequent next steps, from 1, with those that start an element
first. Zero ends an element, unless all are simple. `END` plus a sequence's number ends that.
"""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner, kernel, signed
from dmql.kernels.sequences.course import Course

END = 1 << 31
NODE = np.dtype([(name, np.int64) for name in ("token", "step", "count", "begin")])
"""A next step. Its earliest matches are listed from `begin`."""


class Root(NamedTuple):
    """The stream of the empty pattern, in which an item's token is one more than its number."""

    cells: Array  # The stream, and then the lists of matches.
    size: int
    nodes: Array

    @staticmethod
    def of(course: Course) -> "Root":
        breaks = 0 if course.is_simple else len(course.firsts)
        cells = memory.empty(2 * len(course.items) + breaks + len(course.starts), np.uint32)
        nodes = np.zeros(course.item_count, NODE)
        nodes["step"] = np.arange(len(nodes))
        nodes["token"] = nodes["step"] + 1
        return Root(cells, _lay_out(course, cells, nodes, Tally.new(len(nodes))), nodes)


class Tally(NamedTuple):
    """By token. Between uses, all counts and numbers are zero."""

    counts: Array
    stamps: Array
    numbers: Array
    touched: Array

    @staticmethod
    def new(item_count: int) -> "Tally":
        size = 4 * item_count + 66
        return Tally(np.zeros(size, np.uint32), np.full(size, -1), *np.zeros((2, size), np.uint32))


@kernel
def _lay_out(course: Course, cells: Array, nodes: Array, tally: Tally) -> int:
    size = 0
    for sequence in range(len(course.starts) - 1):
        for element in range(course.starts[sequence], course.starts[sequence + 1]):
            for at in range(course.firsts[element], course.firsts[element + 1]):
                cells[np.uint64(size)] = token = course.items[np.uint64(at)] + np.uint32(1)
                tally.counts[token] += tally.stamps[token] != sequence
                tally.stamps[token] = sequence
                size += 1
            if not course.is_simple and course.firsts[element] < course.firsts[element + 1]:
                cells[size] = 0
                size += 1
        cells[size] = END + sequence
        size += 1
    for item in range(len(nodes)):
        nodes[item]["count"], tally.counts[item + 1] = tally.counts[item + 1], 0
    list_matches(cells, 0, size, nodes, tally, len(course.starts))
    return size


@inner
def list_matches(cells: Array, begin: int, end: int, nodes: Array, tally: Tally, stamp: int) -> int:
    """Lists the places just after each token's first in a sequence. Returns where the lists end."""
    free = end
    for at in range(len(nodes)):
        nodes[at]["begin"], tally.numbers[at + 1] = free, free - end
        free += nodes[at]["count"]
    for at in range(begin, end):
        token = cells[np.uint64(at)]
        if token >= END:
            stamp += 1
        elif token and tally.stamps[token] != stamp:
            tally.stamps[token] = stamp
            cells[np.uint64(end + tally.numbers[token])] = at + 1
            tally.numbers[token] += 1
    for at in range(len(nodes)):
        tally.numbers[at + 1] = 0
    return free


@inner
def _note(tally: Tally, token: int, stamp: int, touched: int) -> int:
    own = np.uint64(token)
    tally.touched[np.uint64(touched)] = token
    touched += tally.counts[own] == 0
    tally.counts[own] += tally.stamps[own] != stamp
    tally.stamps[own] = stamp
    return touched


@inner
def follow_simple(
    source: Array, matches: Array, cells: Array, end: int, tally: Tally, stamp: int
) -> tuple[int, int]:
    """Copies and counts what follows some matches. Returns the new end, and the tokens touched."""
    touched = 0
    for match in range(len(matches)):
        at = signed(matches[match])
        while source[np.uint64(at)] < END:
            token = source[np.uint64(at)]
            touched = _note(tally, token, stamp + match, touched)
            cells[np.uint64(end)] = token
            at, end = at + 1, end + 1
        cells[np.uint64(end)] = source[np.uint64(at)]
        end += 1
    return end, touched


@inner
def follow(
    source: Array,
    matches: Array,
    cells: Array,
    end: int,
    tally: Tally,
    stamp: int,
    sizes: tuple[int, int],
) -> tuple[int, int]:
    """The same for elements of several items. `sizes` count the starting tokens, and all tokens.

    A token that could join the matched one gives a further token, which is greater by all.
    """
    touched, (starting, tokens) = 0, sizes
    for match in range(len(matches)):
        at = signed(matches[match])
        matched, joiners, is_first = source[at - 1], at, True
        last = starting if matched <= starting else tokens
        while source[at] < END:
            while source[np.uint64(at)]:
                token, at = source[np.uint64(at)], at + 1
                joiners = at if token == matched else joiners
                if token <= starting and not is_first:
                    touched = _note(tally, token, stamp + match, touched)
                    cells[np.uint64(end)] = token
                    end += 1
            while joiners < at and source[joiners] <= last:
                cells[end] = source[joiners] + tokens
                touched = _note(tally, cells[end], stamp + match, touched)
                joiners, end = joiners + 1, end + 1
            cells[end] = 0
            at, end, joiners, is_first = at + 1, end + 1, len(source), False
        cells[end] = source[at]
        end += 1
    return end, touched


@inner
def renumber(cells: Array, begin: int, end: int, numbers: Array, is_simple: bool) -> int:
    """Drops the tokens numbered zero, and the elements and sequences that that empties."""
    kept, last = begin, np.uint32(END)
    for at in range(begin, end):
        token = cells[np.uint64(at)]
        is_end = token >= END
        new = token if is_end else numbers[token & np.uint32(END - 1)]
        cells[np.uint64(kept)] = new
        is_break = is_end | ((token == 0) & (last != 0) & (not is_simple))
        is_kept = (is_break & (last < END)) | ((new != 0) & (not is_end))
        kept += is_kept
        last = new if is_kept else last
    return kept
