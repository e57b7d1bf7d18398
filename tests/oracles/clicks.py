"""Sessions, funnels, transitions and paths, straight from their definitions.

A sequence is a list of (time, set of items), in order.
"""

from collections import Counter
from fractions import Fraction
from itertools import combinations, pairwise, product


def sequences(rows):
    """By key, from rows of (key, time, item)."""
    complete = [row for row in rows if None not in row[:2]]
    elements = {key: {} for key, _, _ in complete}
    for key, time, item in complete:
        if item is not None:
            elements[key].setdefault(time, set()).add(item)
    return {key: sorted(own.items()) for key, own in sorted(elements.items())}


def sessions(rows, timeout=None, duration=None):
    """Rows of (key, time, item, session, position)."""
    numbered, session = [], 0
    for row in sorted(row for row in rows if None not in row[:2]):
        own = [earlier for earlier in numbered if earlier[3] == session and earlier[0] == row[0]]
        if (
            not own
            or (timeout and row[1] - own[-1][1] >= timeout)
            or (duration and row[1] - own[0][1] >= duration)
        ):
            own, session = [], session + 1
        numbered.append((*row, session, len(own) + 1))
    return numbered


def matches(sequence, steps, skips, min_gap=None, max_gap=None, max_span=None):
    """`skips` are the ranges of how many elements lie before, between and after the steps."""
    for places in combinations(range(len(sequence)), len(steps)):
        times = [sequence[place][0] for place in places]
        gaps = [later - earlier for earlier, later in pairwise(times)]
        skipped = [b - a - 1 for a, b in pairwise([-1, *places, len(sequence)])]
        if (
            all(sequence[place][1] & step for place, step in zip(places, steps, strict=True))
            and all(count in skip for count, skip in zip(skipped, skips, strict=False))
            and (min_gap is None or all(gap > min_gap for gap in gaps))
            and (max_gap is None or all(gap <= max_gap for gap in gaps))
            and (max_span is None or sum(gaps) <= max_span)
        ):
            return True
    return False


def moves(sequence, entries=False, exits=False):
    states = [items for _, items in sequence]
    states = [{None}] * entries + states + [{None}] * exits if states else []
    return [move for pair in pairwise(states) for move in product(*pair)]


def transitions(sequences, smoothing=0, entries=False, exits=False):
    """Each (source, target) with its count and probability."""
    counts = Counter(move for own in sequences for move in moves(own, entries, exits))
    states = sorted({item for own in sequences for _, items in own for item in items})
    every = set(product(states + [None] * entries, states + [None] * exits)) - {(None, None)}
    weights = {
        move: counts[move] + Fraction(smoothing) for move in (every if smoothing else counts)
    }
    return {
        move: (counts[move], weight / sum(w for m, w in weights.items() if m[0] == move[0]))
        for move, weight in weights.items()
    }


def forward_references(pages):
    references, path, has_gone_forward = [], [], False
    for page in pages:
        if page not in path:
            path, has_gone_forward = [*path, page], True
        elif page != path[-1]:
            references += [path] * has_gone_forward
            path, has_gone_forward = path[: path.index(page) + 1], False
    return references + [path] * has_gone_forward


def runs(pages):
    return [tuple(pages[start:stop]) for start, stop in combinations(range(len(pages) + 1), 2)]
