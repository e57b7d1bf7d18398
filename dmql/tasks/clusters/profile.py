"""Each cluster's centre, and the few traits that set it apart from the other rows."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dmql.kernels.workers import parallel_map
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature
from dmql.tasks.clusters.sums import Cells, Moments, Profile
from dmql.tasks.shared.distances.space import Space
from dmql.tasks.shared.distances.words import category_words, extremes, number_words, rounded

_MOST_TRAITS = 3
_FAINT, _CLEAR, _EXTREME = 0.1, 0.5, 1.5
"""In standard deviations."""


class _Trait(NamedTuple):
    """What one feature says of each cluster."""

    centres: Array
    strengths: Array
    words: Callable[[Array, bool], list[str]]
    """For some labels, and whether to add the figures that tell look-alikes apart."""


def described(profile: Profile, features: list[Feature], space: Space) -> tuple[Array, list[str]]:
    """The centres by feature and label, and a description by label. Noise counts as other rows."""
    sizes = profile.sizes

    def trait(index: int) -> _Trait:
        feature, own = features[index], profile.columns[index]
        if isinstance(own, Cells):
            return _of_category(feature, own, profile)
        return _of_number(feature, own, profile)

    traits = parallel_map(trait, range(len(features)))
    centres = np.array([own.centres for own in traits])
    if space.is_on_earth:  # The mean of 179 east and 179 west is not 0.
        centres = space.restore(profile.places, features).values
    if sizes.max(initial=0) == profile.rows:
        return centres, ["all rows"] * len(sizes)
    strengths = np.array([own.strengths for own in traits]).round(9)
    ranked = np.argsort(-strengths, axis=0, kind="stable")[:_MOST_TRAITS]
    best = np.take_along_axis(strengths, ranked, axis=0)
    ranked[best < np.maximum(np.minimum(best[0], _CLEAR), best[0] / 4).clip(_FAINT)] = -1
    plain = _phrases(traits, ranked, is_specific=False)
    uses = Counter(map(frozenset, plain))
    ranked[:, [uses[frozenset(own)] == 1 for own in plain]] = -1
    specific = _phrases(traits, ranked, is_specific=True)
    return centres, [
        ", ".join(one or other) or "like the others"
        for one, other in zip(specific, plain, strict=True)
    ]


def _phrases(traits: list[_Trait], ranked: Array, *, is_specific: bool) -> list[tuple[str, ...]]:
    """By label. `ranked` names a trait, or -1, by rank and label."""
    phrases = np.full(ranked.shape, "", object)
    for index in np.unique(ranked[ranked >= 0]).tolist():
        ranks, labels = np.nonzero(ranked == index)
        phrases[ranks, labels] = traits[index].words(labels, is_specific)
    return [tuple(filter(None, own)) for own in zip(*phrases.tolist(), strict=True)]


def _of_number(feature: Feature, moments: Moments, profile: Profile) -> _Trait:
    """Judged as distances measure it, so that a few huge values do not drown all differences."""
    sums, sizes = moments.sums, profile.sizes
    (counts, totals, firsts, seconds), (count, _, first, second) = sums[:-1].T, sums.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        means, deviation = firsts / counts, np.sqrt(second / count - (first / count) ** 2)
        leads = np.nan_to_num((means - (first - firsts) / (count - counts)) / deviation, posinf=0)
        is_extreme = np.abs(means - first / count) > _EXTREME * deviation
        tightness = np.nan_to_num(1 - np.sqrt((seconds / counts - means**2).clip(0)) / deviation)
        lacks = 2 * (count / profile.rows - counts / sizes)
        centres = totals / counts * 2.0**32
    is_medium = (np.abs(leads) < _CLEAR) & (tightness > _CLEAR)
    if is_medium.any():  # The usual value of a column that is mostly 0 is not in its middle.
        own = means + moments.origin
        is_medium &= np.minimum(own - moments.low, moments.high - own) > _CLEAR * deviation
    strengths = np.where(is_medium, _CLEAR + (tightness - _CLEAR) / 10, np.abs(leads))
    low, high = extremes(feature)
    names = [
        f"{n} {feature.name}" for n in (low, high, f"very {low}", f"very {high}", "medium", "no")
    ]
    levels = np.select([lacks > strengths, is_medium], [5, 4], (leads > 0) + 2 * is_extreme)

    def words(labels: Array, is_specific: bool) -> list[str]:
        plain = [names[level] for level in levels[labels].tolist()]
        if not is_specific:
            return plain
        middle = np.fmax.reduce(centres) / 2 + np.fmin.reduce(centres) / 2
        distinct, picks = np.unique(rounded(feature, centres[labels], middle), return_inverse=True)
        shown = [f" ({number_words(feature, v)})" if v == v else "" for v in distinct.tolist()]
        return [text + shown[pick] for text, pick in zip(plain, picks.tolist(), strict=True)]

    return _Trait(centres, np.fmax(strengths, lacks), words)


def _of_category(feature: Feature, cells: Cells, profile: Profile) -> _Trait:
    width, sizes = len(feature.categories) + 2, profile.sizes
    owners, values = np.divmod(cells.keys, width)
    overall = np.bincount(values, cells.counts)
    owners, values, counts = (own[cells.keys >= 0] for own in (owners, values, cells.counts))
    shares = counts / sizes[owners]
    leads = shares - (overall[values] - counts) / (profile.rows - sizes[owners]).clip(1)
    # A lead of a quarter is about half a deviation of a flag. What a set lacks says less.
    is_element = isinstance(feature.element, str)
    is_lack = np.isin(values, _code_of(feature, "false")) & is_element
    leads *= np.where(is_lack, 1, 2)

    def best_cells(merits: Array) -> Array:
        order = np.lexsort((-merits, owners))
        return order[owners.searchsorted(np.arange(len(sizes))).clip(max=len(order) - 1)]

    modes, telling = values[best_cells(counts)], best_cells(leads)

    def words(labels: Array, _: bool) -> list[str]:
        own = telling[labels]
        return [
            category_words(feature, code) + f" ({min(share, 0.99):.0%})" * (share < 1)
            for code, share in zip(values[own].tolist(), shares[own].tolist(), strict=True)
        ]

    centres = np.where(modes < width - 2, modes, np.nan)
    if is_element:  # Most sets lack most elements, so their share says more than the mode.
        has_it = np.isin(values, _code_of(feature, "true"))
        centres = np.bincount(owners, shares * has_it, len(sizes))
    return _Trait(centres, leads[telling], words)


def _code_of(feature: Feature, category: str) -> list[int]:
    return [code for code, name in enumerate(feature.categories[:2]) if name == category]
