"""The longest common subseries of two series, with the tolerances of Das, Gunopulos and Mannila."""

from typing import NamedTuple

from dmql.kernels.jit import Array, inner, kernel


class Matching(NamedTuple):
    ratio: float
    """By which paired values may differ: 1 + epsilon."""
    reach: int
    """How far apart their places may be."""
    is_contiguous: bool


@inner
def _fill(
    first: Array, second: Array, line: Array, rule: Matching, table: Array
) -> tuple[int, int, int]:
    """Cell (i, j) is for the first i values of one and the first j of the other.

    Gives the greatest length, and its cell. Cells just out of reach are zero.
    """
    best = best_row = best_column = 0
    for column in range(len(second) + 1):
        table[0, column] = 0
    for row in range(1, min(len(first), len(second) + rule.reach) + 1):
        value = first[row - 1] * line[0] + line[1]
        low, high = (
            min(value / rule.ratio, value * rule.ratio),
            max(value / rule.ratio, value * rule.ratio),
        )
        start, stop = max(row - rule.reach, 1), min(row + rule.reach, len(second)) + 1
        above, here, length = table[row - 1], table[row], 0
        here[start - 1] = here[stop] = 0
        for column in range(start, stop):
            is_pair = (low <= second[column - 1]) & (second[column - 1] <= high)
            if rule.is_contiguous:
                length = (above[column - 1] + 1) * is_pair
            else:
                length = max(length, max(above[column - 1] + is_pair, above[column]))
            here[column] = length
            if length > best:
                best, best_row, best_column = length, row, column
    return best, best_row, best_column


@kernel
def common_lengths(
    values: Array,
    spans: Array,
    lines: Array,
    rule: Matching,
    table: Array,
    lengths: Array,
    common: Array,
) -> None:
    """A row of `spans` is the start and stop of two series. A pair takes the best of its `lines`,
    the slopes and offsets for its first series.

    If `common` has room, it gets the first series' paired values, pair after pair.
    """
    written = 0
    for pair in range(len(spans)):
        first = values[spans[pair, 0] : spans[pair, 1]]
        second = values[spans[pair, 2] : spans[pair, 3]]
        lengths[pair] = left = row = column = 0
        for line in range(lines.shape[1]):
            left, row, column = _fill(first, second, lines[pair, line], rule, table)
            lengths[pair] = max(lengths[pair], left)
        while left and len(common):
            if not rule.is_contiguous and table[row - 1, column] == left:
                row -= 1
            elif not rule.is_contiguous and table[row, column - 1] == left:
                column -= 1
            else:
                row, column, left = row - 1, column - 1, left - 1
                common[written + left] = first[row]
        written += lengths[pair]
