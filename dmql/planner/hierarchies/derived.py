"""Derives a hierarchy's ranges from the data, once, when it is defined."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from dmql.errors import Error, unknown
from dmql.language import tree
from dmql.planner.arrays import Array
from dmql.planner.bins import even_cuts
from dmql.planner.hierarchies.numbers import Histogram, exact, histogram, roundest, shown
from dmql.planner.source import Source
from dmql.wording import some

_MOST_POINTS = 1024


def _least_squares(buckets: Histogram, count: int) -> list[int]:
    """K-means, which on a line dynamic programming solves exactly (Fisher, 1958)."""
    middles = buckets.lows / 2 + buckets.highs / 2
    scaled = (middles / 2 - middles[0] / 2) / (middles[-1] / 2 - middles[0] / 2)
    # Cutting only at the widest gaps and at even shares of the rows bounds the work.
    widest = 1 + np.argsort(-np.diff(scaled), kind="stable")[: _MOST_POINTS // 2]
    starts = np.unique([0, *widest, *even_cuts(buckets.counts, _MOST_POINTS // 2), len(scaled)])
    n, total, squares = (
        np.append(0, np.cumsum(buckets.counts * scaled**power))[starts] for power in range(3)
    )
    sizes = n - n[:, None]
    spread = squares - squares[:, None] - (total - total[:, None]) ** 2 / np.maximum(sizes, 1)
    costs = np.where(sizes > 0, spread, np.inf)
    best, choices = costs[0], []
    for _ in range(min(count, len(starts) - 1) - 1):
        options: Array = best[:, None] + costs
        best = options.min(axis=0)
        choices.append(options.argmin(axis=0))
    cuts = [len(starts) - 1]
    for choice in reversed(choices):
        cuts.append(choice[cuts[-1]])
    return sorted(int(starts[cut]) for cut in cuts[1:])


def _equal_width(buckets: Histogram, count: int) -> list[int]:
    edges = np.linspace(buckets.lows[0], buckets.highs[-1], count + 1)[1:-1]
    return sorted(
        {int(cut) for cut in np.searchsorted(buckets.lows, edges)} - {0, len(buckets.lows)}
    )


_METHODS: dict[str, Callable[[Histogram, int], list[int]]] = {
    "default": _least_squares,
    "kmeans": _least_squares,
    "equal_frequency": lambda buckets, count: even_cuts(buckets.counts, count),
    "equal_width": _equal_width,
}


def derive_ranges(derivation: tree.Derivation, group: tree.Group, base: Source) -> list[list[str]]:
    """The lowest and the highest are open-ended, so that later values have a place."""
    operation, method = derivation.operation, derivation.method
    if operation.text.lower() != "cluster":
        raise unknown("operation", operation.text, ["cluster"], operation.span)
    if method.text.lower() not in _METHODS:
        raise unknown("method", method.text, _METHODS, method.span)
    names = [member for member in group.members if isinstance(member, str)]
    if len(names) != derivation.count:
        message = f"This names {len(names):,} concepts for {derivation.count:,} clusters."
        raise Error(message, group.span)
    number = base.expression(tree.Selection(derivation.attribute.span))
    if not number.is_numeric:
        raise Error(
            f"Only numbers can be clustered, and {number.name} is {number.type}.", number.span
        )
    buckets = histogram(base, base.select([number.sql]))
    if len(buckets.counts) < len(names):
        message = f"{number.name} has too few distinct values for {len(names):,} clusters."
        raise Error(message, number.span)

    edges = ["-inf"]
    for cut in _METHODS[method.text.lower()](buckets, len(names)) if names[1:] else ():
        above, up_to = (
            exact(end, number.type) for end in (buckets.highs[cut - 1], buckets.lows[cut])
        )
        middle, quarter = (above + up_to) / 2, (up_to - above) / 4
        edges.append(shown(roundest(middle - quarter, middle + quarter, middle)))
    ranges = [
        [*bounds, name] for bounds, name in zip(pairwise([*edges, "inf"]), names, strict=False)
    ]
    listed = [f"{name} is [{low}, {high})".replace("[-inf", "(-inf") for low, high, name in ranges]
    base.context.notices.append(f"{some(listed)}.")
    return ranges
