"""Each cluster's centre, and the few traits that set it apart from the other rows."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dmql.kernels.centres import add_moments
from dmql.kernels.workers import parallel_map
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature
from dmql.planner.features.rows import Rows
from dmql.tasks.clusters.quality import sums_by_label
from dmql.tasks.distances.pairs import Pairs
from dmql.tasks.distances.words import category_words, extremes, number_words, rounded

_MOST_TRAITS = 3
_FAINT, _CLEAR, _EXTREME = 0.1, 0.5, 1.5
"""In standard deviations."""


class _Trait(NamedTuple):
    """What one feature says of each cluster."""

    centres: Array
    strengths: Array
    words: Callable[[int, bool], str]
    """For a label, and whether to be specific."""


def profile(rows: Rows, pairs: Pairs, labels: Array, sizes: Array) -> tuple[Array, list[str]]:
    """The centres by feature and label, and a description by label. Noise counts as other rows."""
    space, labels = pairs.space, labels.astype(np.int32)
    terms = [] if space.is_on_earth else space.matrix.terms
    measured = {term.feature: line for term, line in zip(terms, pairs.points, strict=False)}

    def trait(index: int) -> _Trait:
        feature, values = rows.features[index], rows.values[index]
        if feature.is_category:
            return _of_category(feature, rows.codes(index), labels, sizes)
        return _of_number(feature, values, measured.get(index, values), labels, sizes)

    traits = parallel_map(trait, range(len(rows.features)))
    centres = np.array([own.centres for own in traits])
    if space.is_on_earth:  # The mean of 179 east and 179 west is not 0.
        sums = sums_by_label(pairs.points, labels, len(sizes))
        centres = space.restore(sums, rows.features).values
    if sizes.max(initial=0) == len(rows):
        return centres, ["all rows"] * len(sizes)
    strengths = np.array([own.strengths for own in traits]).round(9)
    ranked = np.argsort(-strengths, axis=0, kind="stable")[:_MOST_TRAITS]
    best = np.take_along_axis(strengths, ranked, axis=0)
    ranked[best < np.maximum(np.minimum(best[0], _CLEAR), best[0] / 4).clip(_FAINT)] = -1
    chosen = [[traits[index] for index in own if index >= 0] for own in ranked.T.tolist()]

    def described(label: int, is_specific: bool) -> str:
        return ", ".join(t.words(label, is_specific) for t in chosen[label]) or "like the others"

    plain = [described(label, False) for label in range(len(sizes))]
    uses = Counter(frozenset(text.split(", ")) for text in plain)
    return centres, [
        text if uses[frozenset(text.split(", "))] == 1 else described(label, True)
        for label, text in enumerate(plain)
    ]


def _of_number(
    feature: Feature, values: Array, measured: Array, labels: Array, sizes: Array
) -> _Trait:
    """Judged as distances measure it, so that a few huge values do not drown all differences."""
    sums = np.zeros((len(sizes) + 1, 4))  # Noise goes to the last row.
    add_moments(values, measured, labels, sums)
    (counts, totals, firsts, seconds), (count, _, first, second) = sums[:-1].T, sums.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        means, deviation = firsts / counts, np.sqrt(second / count - (first / count) ** 2)
        leads = np.nan_to_num((means - (first - firsts) / (count - counts)) / deviation, posinf=0)
        is_extreme = np.abs(means - first / count) > _EXTREME * deviation
        tightness = np.nan_to_num(1 - np.sqrt((seconds / counts - means**2).clip(0)) / deviation)
        lacks = 2 * (count / len(values) - counts / sizes)
        centres = totals / counts * 2.0**32
    is_medium = (np.abs(leads) < _CLEAR) & (tightness > _CLEAR)
    strengths = np.where(is_medium, _CLEAR + (tightness - _CLEAR) / 10, np.abs(leads))
    shown = rounded(feature, centres, np.fmax.reduce(centres) / 2 + np.fmin.reduce(centres) / 2)

    def words(label: int, is_specific: bool) -> str:
        if lacks[label] > strengths[label]:
            return f"no {feature.name}"
        level = "very " * int(is_extreme[label]) + extremes(feature)[int(leads[label] > 0)]
        return f"{'medium' if is_medium[label] else level} {feature.name}" + (
            f" ({number_words(feature, shown[label])})" if is_specific else ""
        )

    return _Trait(centres, np.fmax(strengths, lacks), words)


def _of_category(feature: Feature, codes: Array, labels: Array, sizes: Array) -> _Trait:
    width = len(feature.categories) + 2
    cells, counts = np.unique((labels * np.int64(width) + codes)[labels >= 0], return_counts=True)
    owners, values = np.divmod(cells, width)
    shares = counts / sizes[owners]
    leads = shares - (np.bincount(codes)[values] - counts) / (len(codes) - sizes[owners]).clip(1)
    # A lead of a quarter is about half a deviation of a flag. What a set lacks says less.
    is_element = isinstance(feature.element, str)
    is_lack = np.isin(values, _code_of(feature, "false")) & is_element
    leads *= np.where(is_lack, 1, 2)

    def best_cells(merits: Array) -> Array:
        order = np.lexsort((-merits, owners))
        return order[owners.searchsorted(np.arange(len(sizes))).clip(max=len(order) - 1)]

    modes, telling = values[best_cells(counts)], best_cells(leads)

    def words(label: int, _: bool) -> str:
        cell = telling[label]
        share = f" ({min(shares[cell], 0.99):.0%})" * bool(shares[cell] < 1)
        return category_words(feature, values[cell]) + share

    centres = np.where(modes < width - 2, modes, np.nan)
    if is_element:  # Most sets lack most elements, so their share says more than the mode.
        has_it = np.isin(values, _code_of(feature, "true"))
        centres = np.bincount(owners, shares * has_it, len(sizes))
    return _Trait(centres, leads[telling], words)


def _code_of(feature: Feature, category: str) -> list[int]:
    return [code for code, name in enumerate(feature.categories[:2]) if name == category]
