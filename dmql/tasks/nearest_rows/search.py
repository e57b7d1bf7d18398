"""What a measure is asked, and the search that tries every pair."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.points.least import least_of
from dmql.kernels.points.neighbours import Neighbours
from dmql.kernels.workers import abandonable, parallel_map, slices
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature
from dmql.planner.features.rows import Rows, learn_rows
from dmql.planner.options import Settings

MOST_EFFORT = 10**11
"""In about nanoseconds of one core."""

_EFFORT_A_BLOCK, _PAIRS_A_BLOCK = 10**8, 1 << 20


@dataclass(frozen=True)
class Search:
    """A measure answers with `Neighbours`, whose rows are places among the candidates."""

    features: list[Feature]
    table: pa.Table
    """A column for each feature, and then one for each attribute that is taken whole."""
    size: int
    """How many of its rows are the source's. A further one has the values after SET."""
    queries: Array
    candidates: Array
    k: int
    settings: Settings
    notices: list[str]

    @property
    def rows(self) -> Rows:
        return learn_rows(self.features, self.table)

    @property
    def wholes(self) -> list[pa.ChunkedArray]:
        return self.table.columns[len(self.features) :]

    def every_pair(self, distances: Callable[[Array], Array], effort: float) -> Neighbours:
        """`distances` are from some queries to all candidates, and one pair takes that effort."""
        pairs, width = len(self.queries) * len(self.candidates), len(self.candidates)
        if pairs * effort > MOST_EFFORT:
            message = f"This measure compares every pair of rows, and {pairs:,} are too many."
            hint = "Choose some rows with FOR name WHERE, or compare within PARTITION BY."
            raise Error(message, hint=hint)
        size = 1 + int(min(_PAIRS_A_BLOCK, _EFFORT_A_BLOCK / effort) // width)

        def search(block: slice) -> tuple[Array, Array]:
            work = partial(distances, self.queries[block])
            # Even one query takes long among very long texts.
            return least_of(
                abandonable(work) if effort * width > _EFFORT_A_BLOCK else work(), self.k
            )

        found = parallel_map(search, slices(len(self.queries), size))
        return Neighbours(*map(np.concatenate, zip(*found, strict=True)))
