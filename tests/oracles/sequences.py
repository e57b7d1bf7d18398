"""Sequential patterns, by trying every way to match every extension of a frequent one.

A sequence is a list of pairs of a time and a set of items, and a pattern a tuple of tuples.
"""

import math
from fractions import Fraction
from itertools import product


def matches(sequence, pattern, limits):
    """Each match, as the first and the last element of each of its runs."""
    times = [time for time, _ in sequence]
    runs = [
        (first, last)
        for first, last in product(range(len(sequence)), repeat=2)
        if first == last
        or (first < last and times[last] - times[first] <= limits.get("window", -1))
    ]
    found = [()]
    for element in pattern:
        fitting = [
            (first, last)
            for first, last in runs
            if set(element) <= set().union(*(items for _, items in sequence[first : last + 1]))
        ]
        found = [
            (*match, run)
            for match in found
            for run in fitting
            if _follows(times, match, run, limits)
        ]
    return found


def _follows(times, match, run, limits):
    start = match[0][0] if match else run[0]
    if times[run[1]] - times[start] > limits.get("max_span", math.inf):
        return False
    if not match:
        return True
    first, last = match[-1]
    return (
        (run[0] == last + 1 if limits.get("contiguous") else run[0] > last)
        and times[run[0]] - times[last] > limits.get("min_gap", -1)
        and times[run[1]] - times[first] <= limits.get("max_gap", math.inf)
    )


def is_within(part, whole, limits=None):
    contiguous = {"contiguous": limits and limits.get("contiguous")}
    return bool(matches([(at, set(own)) for at, own in enumerate(whole)], part, contiguous))


def frequent(sequences, count, limits, clashes=lambda element: False):
    """The sequences that hold each pattern."""
    items = sorted({item for sequence in sequences for _, own in sequence for item in own})
    found, pending = {}, [((item,),) for item in items]
    while pending:
        pattern = pending.pop()
        holders = {at for at, own in enumerate(sequences) if matches(own, pattern, limits)}
        if len(holders) >= count and not clashes(pattern[-1]):
            found[pattern] = holders
            pending += [(*pattern, (item,)) for item in items]
            pending += [(*pattern[:-1], (*pattern[-1], i)) for i in items if i > pattern[-1][-1]]
    return found


def length(pattern):
    return sum(map(len, pattern))


def as_lists(pattern):
    return [list(element) for element in pattern]


def sequence_rows(found, total, kind, limits):
    def is_covered(pattern):
        return any(
            length(other) > length(pattern)
            and (kind == "MAXIMAL" or len(holders) == len(found[pattern]))
            and is_within(pattern, other, limits)
            for other, holders in found.items()
        )

    kept = [pattern for pattern in found if not kind or not is_covered(pattern)]
    return [
        {
            "sequence": as_lists(p),
            "length": length(p),
            "count": len(found[p]),
            "support": Fraction(len(found[p]), total),
        }
        for p in sorted(kept, key=lambda p: (-len(found[p]), length(p), steps(p)))
    ]


def steps(pattern):
    """A key for the order of ties."""
    return [(at > 0, item) for element in pattern for at, item in enumerate(element)]


def rules(found, count, limits, is_ordered):
    """The count of each pair of an antecedent and a consequent."""
    if is_ordered:
        return {(p[:cut], p[cut:]): len(found[p]) for p in found for cut in range(1, len(p))}
    pairs = {(a, b): len(found[a] & found[b]) for a, b in product(found, found)}
    return {(a, b): n for (a, b), n in pairs.items() if n >= count and not is_within(b, a, limits)}
