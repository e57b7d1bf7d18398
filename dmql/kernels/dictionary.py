"""Numbers byte strings from zero, in the order they first appear."""

from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.machine import bit, load_word, prefetch

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
_LONG = np.uint64(0xFF << 56)
_ONE, _HALF = np.uint64(1), np.uint64(32)
_BATCH = 128
_SLOTS_PER_STRING = 4


class _Table(NamedTuple):
    slots: Array  # A string's code plus one, or 0 for a free slot.
    keys: Array  # Two words a string. They hold a string of under 16 bytes whole.
    offsets: Array
    text: Array
    size: Array
    batch: Array


class Dictionary:
    def __init__(self) -> None:
        self._table = _new_table(1024, np.empty(0, np.uint8))

    def strings(self) -> tuple[Array, Array]:
        """The distinct strings by code, as Arrow lays strings out: offsets and bytes."""
        offsets = self._table.offsets[: self._table.size[0] + 1]
        return offsets, self._table.text[: offsets[-1]]

    def encode(self, offsets: Array, text: Array, codes: Array) -> None:
        """Writes each string's code to `codes`."""
        stored = self.strings()[1]
        needed = len(stored) + int(offsets[-1] - offsets[0])
        if needed > len(self._table.text):
            self._table = self._table._replace(text=np.empty(2 * needed, np.uint8))
            self._table.text[: len(stored)] = stored
        text = text.view()
        text.flags.writeable = False  # Arrow's is not, and Numba compiles for each kind.
        done = 0
        while (done := _encode(self._table, offsets, text, codes, done)) < len(codes):
            self._grow()

    def _grow(self) -> None:
        offsets, text = self.strings()
        capacity = len(self._table.offsets) - 1
        self._table = _new_table(capacity * (4 if capacity < 1 << 18 else 2), self._table.text)
        self.encode(offsets, text, np.empty(len(offsets) - 1, np.uint32))


def _new_table(capacity: int, text: Array) -> _Table:
    return _Table(
        slots=np.zeros(_SLOTS_PER_STRING * capacity, np.uint32),
        keys=np.empty((capacity, 2), np.uint64),
        offsets=np.zeros(capacity + 1, np.int64),
        text=text,
        size=np.zeros(1, np.int64),
        batch=np.empty((_BATCH, 3), np.uint64),
    )


@inner
def mix(word: np.uint64) -> np.uint64:
    word *= _SCRAMBLE
    return word ^ (word >> _HALF)


@inner
def _leading_word(text: Array, start: int, length: int) -> np.uint64:
    """Up to eight bytes of a string, padded with zeros."""
    word = np.uint64(0)
    if start + 8 <= len(text):
        word = load_word(text, start)
    else:
        for at in range(start, len(text)):
            word |= np.uint64(text[at]) << np.uint64(8 * (at - start))
    if length < 8:
        word &= bit(8 * (length if length > 0 else 0)) - _ONE
    return word


@inner
def _holds(table: _Table, code: int, text: Array, start: int, length: int) -> bool:
    stored = table.offsets[code]
    if table.offsets[code + 1] - stored != length:
        return False
    last = length - 8
    differences = load_word(table.text, stored + last) ^ load_word(text, start + last)
    for at in range(8, last, 8):
        differences |= load_word(table.text, stored + at) ^ load_word(text, start + at)
    return not differences


@kernel
def _encode(table: _Table, offsets: Array, text: Array, codes: Array, first: int) -> int:
    """Returns the row it reached, which is short of the end when the table must grow."""
    slots, keys, batch = table.slots, table.keys, table.batch
    last_slot = np.uint64(len(slots) - 1)
    while first < len(codes) and table.size[0] + _BATCH <= len(keys):
        rows = _BATCH if first + _BATCH < len(codes) else len(codes) - first
        # Hashing a batch ahead lets the cache misses of a large table overlap.
        for row in range(rows):
            start = offsets[first + row]
            length = offsets[first + row + 1] - start
            low = _leading_word(text, start, length)
            if length < 16:
                high = _leading_word(text, start + 8, length - 8) | np.uint64(length << 56)
            else:
                high = load_word(text, start + length - 8)
                for at in range(start + 8, start + length - 8, 8):
                    high = mix(high) ^ load_word(text, at)
                high = mix(high) | _LONG
            slot = mix(mix(low) ^ high) & last_slot
            prefetch(slots, slot)
            batch[row, 0], batch[row, 1], batch[row, 2] = low, high, slot
        if len(keys) > 1 << 14:
            for row in range(rows):
                prefetch(keys, 2 * slots[batch[row, 2]] - 2)
        for row in range(rows):
            low, high, slot = batch[row, 0], batch[row, 1], batch[row, 2]
            start = offsets[first + row]
            length = offsets[first + row + 1] - start
            while True:
                code = slots[slot] - 1
                if code < 0:
                    code = table.size[0]
                    table.size[0] = slots[slot] = code + 1
                    keys[code, 0], keys[code, 1] = low, high
                    stored = table.offsets[code]
                    table.offsets[code + 1] = stored + length
                    for at in range(length):
                        table.text[stored + at] = text[start + at]
                    break
                same_key = keys[code, 0] == low and keys[code, 1] == high
                if same_key and (length < 16 or _holds(table, code, text, start, length)):
                    break
                slot = (slot + _ONE) & last_slot
            codes[first + row] = code
        first += rows
    return first
