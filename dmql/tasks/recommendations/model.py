"""What a recommender is handed, and what it remembers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dmql.errors import Error
from dmql.kernels.products import Averaging, Lists, best_products, steps_by_row
from dmql.kernels.workers import Units, slices
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature
from dmql.planner.options import Option, Settings, number
from dmql.planner.sparse import Sparse, of_lists
from dmql.tasks.recommendations.ratings import Ratings
from dmql.tasks.shared.documents.bag import Bag

MOST_STEPS = 10**11
"""Multiplications, of which a core does a few hundred million a second."""
_USERS_A_BATCH = 8_192

LIKED = Option("liked", number, "The least rating of an item that is liked. If absent, the mean.")


class Catalogue(NamedTuple):
    item: Feature
    bag: Bag
    """With a document for each item."""


class Problem(NamedTuple):
    ratings: Ratings
    catalogue: Catalogue | None
    settings: Settings

    @property
    def liked(self) -> float | None:
        values = self.ratings.matrix.data
        if not (self.ratings.is_rated and len(values)):
            return None
        if "liked" in self.settings:
            return float(self.settings["liked"])
        return float(min(values.mean(), values.max()))  # The mean of equal ratings may round up.


class Search(NamedTuple):
    """For the best few values in each row of a product."""

    top: int
    asked: Array | None = None
    most_steps: int = MOST_STEPS

    def run(
        self, left: Lists, right: Lists, barred: Lists, averaging: Averaging | None = None
    ) -> tuple[Lists, Array]:
        if steps_by_row(left, right)[-1] > self.most_steps:
            message = f"This would take over {MOST_STEPS:,} comparisons of users or items."
            hint = (
                "USING items takes the fewest. Or leave out the largest groups, or mine a sample."
            )
            raise Error(message, hint=hint)
        return best_products(left, right, barred, self.top, averaging, self.asked)


@dataclass(frozen=True)
class Recommender(ABC):
    item: Feature
    liked: float | None
    """The least rating of an item that is liked, if there were ratings."""

    @property
    def predicts_ratings(self) -> bool:
        return False

    @abstractmethod
    def scores(self, ratings: Ratings, search: Search) -> tuple[Lists, Array]:
        """As `best_products` gives them, for ratings of its own items."""

    def offers(self, ratings: Ratings, top: int, asked: Array | None = None) -> tuple[Lists, Array]:
        """Each user's best items, and the score of the one that is asked about."""
        ratings, batches = ratings.of_items(self.item), slices(len(ratings), _USERS_A_BATCH)
        found = [(Lists(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0)), np.zeros(0))]
        for batch in Units(batches):
            search = Search(
                top, None if asked is None else asked[batch], MOST_STEPS // len(batches)
            )
            found.append(self.scores(ratings.take(np.arange(batch.start, batch.stop)), search))
        pieces = ((np.diff(own.starts), own.columns, own.values, more) for own, more in found)
        sizes, columns, values, answers = map(np.concatenate, zip(*pieces, strict=True))
        return Lists(np.append(0, np.cumsum(sizes)), columns, values), answers


def lists_of(matrix: Sparse) -> Lists:
    """With the types that the kernel is compiled for."""
    return Lists(
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data.astype(np.float64, copy=False),
    )


def matrix_of(lists: Lists, width: int) -> Sparse:
    return of_lists(np.diff(lists.starts), lists.columns, width, lists.values)
