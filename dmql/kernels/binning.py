"""Finds the range that each number lies in."""

import numpy as np

from dmql.kernels.jit import Array, kernel


def ranges_of(values: Array, edges: Array, missing: int) -> Array:
    """How many of the ascending edges each value reaches. NaN gets the number `missing`."""
    places = np.empty(len(values), np.int64)
    _locate(values, edges, missing, places)
    return places


@kernel
def _locate(values: Array, edges: Array, missing: int, places: Array) -> None:
    """Guesses as if the edges were evenly spaced, and lets the edges themselves decide."""
    count = len(edges)
    first = edges[0] if count else 0.0
    density = (count - 1) / (edges[count - 1] - first) if count > 1 else 0.0
    for at in range(len(values)):
        value = values[at]
        guess = (value - first) * density + 1
        place = int(min(guess, count)) if guess > 0 else 0
        while place and value < edges[place - 1]:
            place -= 1
        while place < count and value >= edges[place]:
            place += 1
        places[at] = place if value == value else missing
