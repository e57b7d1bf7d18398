"""Deals rows out by a hash of their keys, so that equal keys go the same way."""

import numpy as np

from dmql.kernels.dictionary import mix
from dmql.kernels.jit import Array, kernel


@kernel
def mix_numbers(numbers: Array, hashes: Array) -> None:
    for row in range(len(hashes)):
        hashes[row] = mix(mix(hashes[row] ^ np.uint64(numbers[row])))


@kernel
def mix_strings(offsets: Array, text: Array, hashes: Array) -> None:
    for row in range(len(hashes)):
        hashed = hashes[row]
        for at in range(offsets[row], offsets[row + 1]):
            hashed = hashed * np.uint64(0x100000001B3) + text[np.uint64(at)]
        hashes[row] = mix(mix(hashed))


@kernel
def choose_ways(hashes: Array, used: int, ways: int, numbers: Array) -> None:
    """Takes a hash as a fraction, and its digit in base `ways` after the one in base `used`."""
    for row in range(len(hashes)):
        rest = hashes[row] * np.uint64(used) >> np.uint64(32)
        numbers[row] = rest * np.uint64(ways) >> np.uint64(32)
