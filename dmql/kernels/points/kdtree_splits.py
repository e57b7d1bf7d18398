"""Halves the nodes of a k-d tree at the median of their widest dimension.

Flags, the dimensions with two values, are split as one, by a key that orders their combinations.
Singly, a rare flag has no median to split at, and each category would spread over the whole tree.
"""

import numpy as np

from dmql.kernels.jit import Array, inner, kernel

_PROBES = 16
_EXACT_WHOLES = 2.0**52


def flags_and_key(points: Array) -> tuple[Array, Array]:
    """Which dimensions are flags, and the key as one further dimension, if any are."""
    is_flag, key, span = np.zeros(len(points), np.bool_), np.zeros(points.shape[1]), 1
    early = points[:, :_PROBES]
    if not early.size:
        return is_flag, key[None][:0]
    is_between = (early != early.min(axis=1)[:, None]) & (early != early.max(axis=1)[:, None])
    for index in np.flatnonzero(~is_between.any(axis=1)):
        line = points[index]
        is_set = line != line.min()
        if is_set.any() and not (is_set & (line != line.max())).any():
            if span >= _EXACT_WHOLES:
                distinct, ranks = np.unique(key, return_inverse=True)
                key, span = ranks.astype(np.float64), len(distinct)
            key *= 2
            key += is_set
            is_flag[index], span = True, 2 * span
    return is_flag, key[None][: int(is_flag.any())]


@kernel
def split_nodes(
    lines: Array,
    is_flag: Array,
    rows: Array,
    starts: Array,
    ends: Array,
    first: int,
    last: int,
    values: Array,
    swaps: Array,
) -> None:
    for node in range(first, last):
        begin, end, cut = starts[node], ends[node], starts[2 * node + 1] - starts[node]
        line = lines[_most_spread(lines, is_flag, begin, end), begin:end]
        pivot = _select(line, values[begin:end], cut)
        places = swaps[begin:end]
        count = _misplaced(line, cut, pivot, places)
        for other in range(len(lines)):
            _exchange(lines[other, begin:end], places[:count], places[cut:])
        _exchange(rows[begin:end], places[:count], places[cut:])


@inner
def _most_spread(lines: Array, is_flag: Array, begin: int, end: int) -> int:
    """Judged by a few points or, where those are all alike, by all."""
    for step in ((end - begin) // _PROBES, 1):
        best, widest, of_flags = 0, 0.0, 0.0
        for line in range(len(is_flag)):
            origin, total, squares, count = lines[line, begin], 0.0, 0.0, 0
            for slot in range(begin, end, step):
                gap = lines[line, np.uint64(slot)] - origin
                total, squares, count = total + gap, squares + gap * gap, count + 1
            spread = squares - total * total / count
            if is_flag[line]:
                of_flags += spread
            elif spread > widest:
                best, widest = line, spread
        if of_flags > widest:
            return len(is_flag)
        if widest > 0:
            break
    return best


@inner
def _select(line: Array, values: Array, rank: int) -> float:
    """The value of a rank: a quickselect whose passes have no branch to mispredict."""
    for at in range(len(line)):
        values[at] = line[at]
    state = np.uint64(len(line))
    while True:
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        pivot = values[((state >> np.uint64(32)) * np.uint64(len(values))) >> np.uint64(32)]
        below = above = 0
        for at in range(len(values)):
            below += values[at] < pivot
            above += values[at] > pivot
        if below <= rank < len(values) - above:
            return float(pivot)
        sign = 1.0 if rank < below else -1.0
        rank -= 0 if rank < below else len(values) - above
        kept = np.uint64(0)
        for at in range(len(values)):
            value = values[at]
            values[kept] = value
            kept += np.uint64(sign * value < sign * pivot)
        values = values[: np.int64(kept)]


@inner
def _misplaced(line: Array, cut: int, pivot: float, places: Array) -> int:
    """Lists equally many places on each side of the cut, whose exchange parts the line there."""
    before, after = line[:cut], line[cut:]
    left, right = np.uint64(0), np.uint64(cut)
    for at in range(len(before)):
        places[left] = at
        left += np.uint64(before[at] > pivot)
    for at in range(len(after)):
        places[right] = cut + at
        right += np.uint64(after[at] < pivot)
    # The side with fewer strays gives up points that lie on the pivot.
    surplus = np.int64(left) - (np.int64(right) - cut)
    at, place = (cut, np.int64(right)) if surplus > 0 else (0, np.int64(left))
    stop = place + abs(surplus)
    while place < stop:
        places[np.uint64(place)] = at
        place += line[np.uint64(at)] == pivot
        at += 1
    return int(np.int64(left) if surplus > 0 else stop)


@inner
def _exchange(values: Array, left: Array, right: Array) -> None:
    for at in range(len(left)):
        one, other = np.uint32(left[at]), np.uint32(right[at])
        values[one], values[other] = values[other], values[one]
