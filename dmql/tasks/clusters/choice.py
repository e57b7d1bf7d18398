"""Chooses the number of clusters by the silhouette."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dmql.planner.arrays import Array
from dmql.tasks.clusters.quality import silhouettes

MOST_TRIED = 64

_ALWAYS_TRIED, _MOST_IF_BLURRED, _PATIENCE = 20, 8, 6
_BLURRED, SHAPELESS = 0.5, 0.25
"""Kaufman and Rousseeuw's marks for a silhouette that shows weak structure, and none."""
_STRAYS = 0.02
"""A clustering whose second cluster has a smaller share of the rows only splits strays off."""


def distinct_rows_by(distances: Array) -> Array:
    return np.unique((distances == 0).argmax(axis=1))


class Choice(NamedTuple):
    k: int
    silhouette: float
    divides: bool
    """Whether it does more than set a few stray rows apart."""

    def notice(self, judged: str = "") -> str:
        """`judged` names the method that was tried, if that is not the one asked for."""
        text = f"Chose k = {self.k}, with a silhouette of {self.silhouette:.2f}"
        text += f" by {judged}." if judged else "."
        if self.silhouette < SHAPELESS:
            return f"{text} That is low: the rows have no clear clusters."
        return text if self.divides else f"{text} It only sets a few stray rows apart."


def chosen_k(distances: Array, trials: Iterable[tuple[int, Array]]) -> Choice | None:
    """`trials` gives rising values of k, from 2, each with the rows' labels."""
    most = min(len(distinct_rows_by(distances)), len(distances) - 1, MOST_TRIED)
    tried: list[Choice] = []
    for k, labels in trials if most > 1 else ():
        if k > most:
            break
        score = round(float(silhouettes(distances, labels, labels).mean()), 9)
        large = np.count_nonzero(np.bincount(labels) >= _STRAYS * len(labels))
        tried.append(Choice(k, score, bool(large > 1)))
        is_hopeless = all(own.silhouette < SHAPELESS for own in tried)
        if k == most or (k >= _ALWAYS_TRIED and (is_hopeless or k >= _best(tried).k + _PATIENCE)):
            break
    if not tried:
        return None
    if _best(tried).silhouette >= _BLURRED:
        return _best(tried)
    # Many vague clusters tell a reader less than a few.
    return _best([own for own in tried if own.k <= _MOST_IF_BLURRED] or tried)


def _best(tried: list[Choice]) -> Choice:
    """Cutting off one far row has a fine silhouette, but a real division says more."""
    return max(tried, key=lambda own: (own.divides and own.silhouette >= SHAPELESS, own.silhouette))
