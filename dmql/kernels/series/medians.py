"""The median of a window that slides along a series."""

import math

from dmql.kernels.jit import Array, kernel


@kernel
def slide_median(values: Array, before: int, after: int, window: Array, medians: Array) -> None:
    """Along each row, passing over NaN. `window` holds the values in reach, in order."""
    length = values.shape[1]
    after = min(after, length)
    for row in range(len(values)):
        size = 0
        for time in range(-after, length):
            old = values[row, time - before - 1] if time > before else math.nan
            if not math.isnan(old):
                size -= 1
                for place in range(size):
                    window[place] = window[place + 1] if window[place] >= old else window[place]
            new = values[row, time + after] if time + after < length else math.nan
            if not math.isnan(new):
                place = size
                while place > 0 and window[place - 1] > new:
                    window[place] = window[place - 1]
                    place -= 1
                window[place] = new
                size += 1
            if time >= 0:
                middle = (window[(size - 1) // 2] + window[size // 2]) / 2 if size else math.nan
                medians[row, time] = middle
