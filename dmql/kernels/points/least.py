"""The few least numbers of each line."""

import numpy as np

from dmql.kernels.jit import Array, kernel


def least_of(lines: Array, k: int) -> tuple[Array, Array]:
    """Their places and themselves, ascending, the first among ties. NaN is passed over.

    Where there are too few, places are -1.
    """
    places, values = np.full((len(lines), k), -1), np.full((len(lines), k), np.inf)
    _insert(np.ascontiguousarray(lines, np.float64), places, values)
    return places, values


@kernel
def _insert(lines: Array, places: Array, values: Array) -> None:
    last = places.shape[1] - 1
    for line in range(len(lines)):
        own, worst = lines[line], np.inf
        for place in range(len(own)):
            if own[place] < worst:
                at = last
                while at and values[line, at - 1] > own[place]:
                    values[line, at], places[line, at] = values[line, at - 1], places[line, at - 1]
                    at -= 1
                values[line, at], places[line, at] = own[place], place
                worst = values[line, last]
