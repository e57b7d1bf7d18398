"""The median of a window that slides along a series."""

import math

from dmql.kernels.jit import Array, inner, kernel


@inner
def _place(window: Array, size: int, value: float) -> int:
    low, high = 0, size
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if window[middle] < value else (low, middle)
    return low


@kernel
def slide_median(values: Array, before: int, after: int, window: Array, medians: Array) -> None:
    """Along each row, passing over NaN. `window` holds the values in reach, in order."""
    length = values.shape[1]
    for row in range(len(values)):
        size = 0
        for time in range(-min(after, length), length):
            if time > before and not math.isnan(old := values[row, time - before - 1]):
                place = _place(window, size, old)
                size -= 1
                for index in range(place, size):
                    window[index] = window[index + 1]
            entering = time + min(after, length)
            if entering < length and not math.isnan(new := values[row, entering]):
                place = size
                while place and window[place - 1] > new:
                    window[place] = window[place - 1]
                    place -= 1
                window[place] = new
                size += 1
            if time >= 0:
                middle = (window[(size - 1) // 2] + window[size // 2]) / 2 if size else math.nan
                medians[row, time] = middle
