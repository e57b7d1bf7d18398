"""A stream of at most 64 tokens, as a table of where each token next occurs.

Every longer pattern is then grown without reading the stream again, and all its next steps are
counted by one vector addition a sequence. A *place* is an element, or the start of a sequence.
Places are numbered backward.
"""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner, signed
from dmql.kernels.machine import (
    LANES,
    bit,
    fill_lanes,
    load_lanes,
    lowest_bit,
    store_lanes,
    without_lowest_bit,
)
from dmql.kernels.sequences.streams import END

MOST_TOKENS = 64
MOST_ELEMENTS = 2**16 - 2
"""In a sequence, since the table keeps the low 16 bits of a place."""

_SHIFTS = np.arange(LANES, dtype=np.uint64)
_LOW_BITS = np.uint64(0x0101010101010101)
_MOST_IN_A_BYTE = 255


class Table(NamedTuple):
    nexts: Array  # [place * tokens + token]
    later: Array  # By place, the tokens that follow it,
    holds: Array  # those that it holds,
    owners: Array  # and its sequence.
    steps: Array  # By token.
    sums: Array
    room: int  # In bytes.

    @staticmethod
    def new(room: int) -> "Table":
        places = (memory.empty(room // 8 + 2, kind) for kind in (np.uint64, np.uint64, np.uint32))
        nexts, later, holds, owners = memory.empty(room // 2 + 4 * MOST_TOKENS, np.uint16), *places
        return Table(
            nexts,
            later,
            holds,
            owners,
            np.zeros(MOST_TOKENS, np.int64),
            np.zeros(64, np.uint8),
            room,
        )


@inner
def fits(table: Table, size: int, tokens: int) -> bool:
    return tokens <= MOST_TOKENS and size * (2 * tokens + 8) <= table.room


@inner
def fill(table: Table, cells: Array, begin: int, end: int, tokens: int, is_simple: bool) -> int:
    """Lists each sequence's start from `end` on, and returns how many."""
    place = sequences = owner = 0
    later = holds = np.uint64(0)
    for at in range(end - 1, begin - 2, -1):
        token = cells[at] if at >= begin else np.uint32(END)
        if token and token < END:
            holds |= bit(token - 1)
        if holds and (is_simple or not token or token >= END):
            table.later[place], table.holds[place], table.owners[place] = later, holds, owner
            later |= holds
            row = place * tokens
            low, high = load_lanes(table.nexts, row), load_lanes(table.nexts, row + 32)
            store_lanes(table.nexts, row + tokens, low)
            store_lanes(table.nexts, row + tokens + 32, high)
            while holds:
                table.nexts[np.uint64(row + tokens + lowest_bit(holds))] = place
                holds = without_lowest_bit(holds)
            place += 1
        if token >= END:
            if later:
                table.later[place], table.holds[place] = later, 0
                cells[end + sequences] = place
                place, sequences = place + 1, sequences + 1
            later, owner = np.uint64(0), signed(token) - END
    return sequences


@inner
def _next(table: Table, tokens: int, place: int, token: int) -> int:
    return place - (place - table.nexts[np.uint64(place * tokens + token)] & 0xFFFF)


@inner
def step_on(table: Table, tokens: int, places: Array, token: int, found: Array) -> None:
    """Where a token next occurs, in the sequences that have it. `found` needs a cell to spare."""
    size = np.uint64(0)
    for at in range(len(places)):
        found[size] = _next(table, tokens, signed(places[at]), token)
        size += table.later[places[at]] >> np.uint64(token) & np.uint64(1)


@inner
def join(
    table: Table, tokens: int, places: Array, token: int, element: np.uint64, found: Array
) -> None:
    """The first places from these on that hold a whole element, of which `token` is one."""
    size = 0
    for at in range(len(places)):
        place = signed(places[at])
        while table.holds[place] & element != element and table.later[place] & bit(token):
            place = _next(table, tokens, place, token)
        found[size] = place
        size += table.holds[place] & element == element


@inner
def _joiners(table: Table, tokens: int, place: int, token: int, element: np.uint64) -> np.uint64:
    found = table.holds[place]
    while table.later[place] & bit(token):
        place = _next(table, tokens, place, token)
        found |= table.holds[place] if table.holds[place] & element == element else np.uint64(0)
    return found


@inner
def count(
    table: Table,
    tokens: int,
    places: Array,
    candidates: np.uint64,
    last: tuple[int, np.uint64],
    counts: Array,
) -> None:
    """Counts the sequences in which each candidate follows, or else joins the `last` element."""
    shifts, low_bits, (token, element) = load_lanes(_SHIFTS, 0), fill_lanes(_LOW_BITS), last
    for first in range(0, len(places), _MOST_IN_A_BYTE):
        sums, part = fill_lanes(0), places[first : first + _MOST_IN_A_BYTE]
        for at in range(len(part)):
            own = (
                _joiners(table, tokens, signed(part[at]), token, element)
                if element
                else table.later[part[at]]
            )
            sums = sums + (fill_lanes(own) >> shifts & low_bits)
        store_lanes(table.sums, 0, sums)
        rest = candidates
        while rest:
            own_token = np.uint64(lowest_bit(rest))
            counts[own_token] += table.sums[
                (own_token & np.uint64(7)) << np.uint64(3) | own_token >> np.uint64(3)
            ]
            rest = without_lowest_bit(rest)
