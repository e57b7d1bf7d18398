"""Numbers byte strings from zero, in the order they first appear."""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.machine import load_word, prefetch, store_word

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
_LONG = np.uint64(0xFF << 56)
_ONE, _HALF = np.uint64(1), np.uint64(32)
_BATCH = 128
_WIDEST_KEY = 32
_BYTES_AHEAD = 1024
# The word at WIDEST_KEY - n keeps the first n bytes of another.
_BYTE_MASKS = np.repeat(np.array([255, 0], np.uint8), [_WIDEST_KEY, _WIDEST_KEY + 8])


class _Table(NamedTuple):
    """A short string is its own key, with its length in the last byte, so it is compared without
    branches. A longer string's key ends in a hash, and a match is checked against the text."""

    slots: Array  # A string's code plus one, or 0 for a free slot.
    keys: Array
    longest_short: int
    offsets: Array
    text: Array
    size: Array
    batch: Array


class Dictionary:
    def __init__(self, usual_length: int, *, is_fixed: bool) -> None:
        """Strings up to the usual length are the fastest. `is_fixed` says that all have it."""
        length_byte = 0 if is_fixed and usual_length <= _WIDEST_KEY else 1
        self._words = -(-min(usual_length + length_byte, _WIDEST_KEY) // 8)
        self._longest_short = 8 * self._words - length_byte
        self._table = self._new_table(1024, np.empty(0, np.uint8))

    def _new_table(self, capacity: int, text: Array) -> _Table:
        offsets = memory.empty(capacity + 1, np.int64)
        offsets[0] = 0
        return _Table(
            slots=memory.zeros(
                capacity * (8 if capacity < 1 << 15 else 4 if capacity < 1 << 19 else 2), np.uint32
            ),
            keys=memory.empty((capacity, self._words), np.uint64),
            longest_short=self._longest_short,
            offsets=offsets,
            text=text,
            size=np.zeros(1, np.int64),
            batch=np.empty((_BATCH, 1 + _WIDEST_KEY // 8), np.uint64),
        )

    def strings(self) -> tuple[Array, Array]:
        """The distinct strings by code, as Arrow lays strings out: offsets and bytes."""
        offsets = self._table.offsets[: self._table.size[0] + 1]
        return offsets, self._table.text[: offsets[-1]]

    def encode(self, offsets: Array, text: Array, codes: Array) -> None:
        """Writes each string's code to `codes`."""
        stored = self.strings()[1]
        needed = len(stored) + int(offsets[-1] - offsets[0]) + _WIDEST_KEY
        if needed > len(self._table.text):
            self._table = self._table._replace(text=memory.empty(2 * needed, np.uint8))
            self._table.text[: len(stored)] = stored
        # The kernel reads past a string's end, so the last few come from a padded copy.
        safe = int(np.searchsorted(offsets[1:], len(text) - _WIDEST_KEY, side="right"))
        padded = np.append(text[offsets[safe] : offsets[-1]], np.zeros(_WIDEST_KEY, np.uint8))
        self._encode(offsets, text, codes[:safe])
        self._encode(offsets[safe:] - offsets[safe], padded, codes[safe:])

    def _encode(self, offsets: Array, text: Array, codes: Array) -> None:
        text = text.view()
        text.flags.writeable = False  # Arrow's is not, and Numba compiles for each kind.
        done = 0
        while (done := _encode(self._table, offsets, text, codes, done)) < len(codes):
            self._grow()

    def _grow(self) -> None:
        old, (offsets, _) = self._table, self.strings()
        capacity = len(old.keys) * (4 if len(old.keys) < 1 << 20 else 2)
        self._table = self._new_table(capacity, old.text)
        self._encode(offsets, old.text, memory.empty(len(offsets) - 1, np.uint32))


@inner
def mix(word: np.uint64) -> np.uint64:
    word *= _SCRAMBLE
    return word ^ (word >> _HALF)


@inner
def _holds(table: _Table, code: int, text: Array, start: int, length: int) -> bool:
    stored = table.offsets[code]
    if table.offsets[code + 1] - stored != length:
        return False
    last = length - 8
    differences = load_word(table.text, stored + last) ^ load_word(text, start + last)
    at = 0
    while at < last and not differences:
        differences = load_word(table.text, stored + at) ^ load_word(text, start + at)
        at += 8
    return not differences


@inner
def _hash_batch(table: _Table, offsets: Array, text: Array, first: int, rows: int) -> None:
    """Works out keys and slots ahead, which lets the cache misses of a large table overlap."""
    words, longest = table.keys.shape[1], table.longest_short
    for row in range(rows):
        start = offsets[np.uint64(first + row)]
        length = offsets[np.uint64(first + row + 1)] - start
        prefetch(text, start + _BYTES_AHEAD)
        ending = np.uint64(length << 56 if longest & 7 else 0)
        if length > longest:
            ending = load_word(text, start + length - 8)
            for at in range(start + 8 * words - 8, start + length - 8, 8):
                ending = mix(ending) ^ load_word(text, at)
            ending, length = mix(ending) | _LONG, 8 * words - 8
        hashed = np.uint64(0)
        for word in range(_WIDEST_KEY // 8):
            if word < words:
                keep = load_word(_BYTE_MASKS, _WIDEST_KEY - length + 8 * word)
                key = load_word(text, start + 8 * word) & keep
                if word == words - 1:
                    key |= ending
                table.batch[row, word + 1] = key
                hashed = (hashed << np.uint64(23) | hashed >> np.uint64(41)) + key * _SCRAMBLE
        table.batch[row, 0] = slot = mix(hashed ^ hashed >> _HALF) & np.uint64(len(table.slots) - 1)
        prefetch(table.slots, slot)
    if len(table.keys) > 1 << 14:
        for row in range(rows):
            prefetch(table.keys, words * (table.slots[table.batch[row, 0]] - 1))


@kernel
def _encode(table: _Table, offsets: Array, text: Array, codes: Array, first: int) -> int:
    """Returns the row it reached, which is short of the end when the table must grow."""
    slots, keys, batch, words = table.slots, table.keys, table.batch, table.keys.shape[1]
    while first < len(codes) and table.size[0] + _BATCH <= len(keys):
        rows = _BATCH if first + _BATCH < len(codes) else len(codes) - first
        _hash_batch(table, offsets, text, first, rows)
        for row in range(rows):
            slot = batch[row, 0]
            start = offsets[np.uint64(first + row)]
            length = offsets[np.uint64(first + row + 1)] - start
            while slots[slot]:
                code = slots[slot] - 1
                differences = np.uint64(0)
                for word in range(_WIDEST_KEY // 8):
                    if word < words:
                        differences |= keys[np.uint64(code), word] ^ batch[row, word + 1]
                is_short = length <= table.longest_short
                if not differences and (is_short or _holds(table, code, text, start, length)):
                    break
                slot = (slot + _ONE) & np.uint64(len(slots) - 1)
            else:
                code = table.size[0]
                table.size[0] = slots[slot] = code + 1
                for word in range(words):
                    keys[code, word] = batch[row, word + 1]
                stored = table.offsets[code]
                table.offsets[code + 1] = stored + length
                for at in range(0, length, 8):
                    store_word(table.text, stored + at, load_word(text, start + at))
            codes[np.uint64(first + row)] = code
        first += rows
    return first
