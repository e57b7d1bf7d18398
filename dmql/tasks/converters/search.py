"""Which sets of changes to try: all of a size while they are few, and then the promising ones."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from dmql.errors import Error
from dmql.kernels.blas import one_blas_thread
from dmql.kernels.workers import parallel_map, slices
from dmql.planner.arrays import Array
from dmql.tasks.converters.cases import Cases
from dmql.wording import counted

MOST_SETS = 3_000
"""Of one size, from two changes up."""
MOST_VALUES = 2 * 10**10
"""Rows times sets of one size times the model's features."""

_VALUES_A_PIECE = 1 << 19

Summary = TypeVar("Summary")


class Frontier:
    def __init__(self, cases: Cases, notices: list[str]) -> None:
        self._cases, self._notices = cases, notices
        self.sets = np.zeros((1, 0), np.int64)
        self._is_complete = True

    def grow(self, merits: Array) -> bool:
        """Adds a change to the sets, the best first. Returns whether there are any."""
        columns, length = self._cases.changes.columns, self.sets.shape[1] + 1
        grown: set[tuple[int, ...]] = set()
        for own in self.sets[np.argsort(-merits, kind="stable")]:
            if len(grown) >= MOST_SETS:
                if self._is_complete:
                    self._notices.append(
                        f"Of the sets of {length} changes or more, tried only the most promising. "
                        "To try all, name fewer attributes or values."
                    )
                self._is_complete = False
                break
            others, start = np.flatnonzero(~np.isin(columns, columns[own])), own.tolist()
            grown.update(tuple(sorted([*start, change])) for change in others.tolist())
        self.sets = np.array(sorted(grown), np.int64).reshape(-1, length)
        return bool(grown)


@one_blas_thread()
def try_all(
    cases: Cases, places: Array, sets: Array, summarize: Callable[[Array, Array, Array], Summary]
) -> list[Summary]:
    """Summarizes a few rows at a time, from their places and what `Cases.tried` gives."""
    width = len(sets) * len(cases.rows.features)
    if len(places) * width > MOST_VALUES:
        message = (
            f"Trying {len(sets):,} sets of changes on {counted(len(places), 'row')} is too much."
        )
        raise Error(message, hint="Name fewer attributes, lower max_length, or take fewer rows.")
    pieces = [places[piece] for piece in slices(len(places), max(_VALUES_A_PIECE // width, 1))]
    return parallel_map(lambda own: summarize(own, *cases.tried(own, sets)), pieces)
