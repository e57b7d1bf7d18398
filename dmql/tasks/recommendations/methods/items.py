"""Item-based collaborative filtering (Deshpande and Karypis 2004)."""

from dataclasses import dataclass

import numpy as np

from dmql.kernels.products import Lists
from dmql.planner.arrays import Array
from dmql.planner.method import Method
from dmql.planner.options import Option, at_most
from dmql.planner.sparse import unit_rows
from dmql.tasks.recommendations.model import Problem, Recommender, Search, lists_of
from dmql.tasks.recommendations.ratings import Ratings


@dataclass(frozen=True)
class SimilarItems(Recommender):
    neighbours: Lists
    """By item, the most similar others and their cosines."""

    def scores(self, ratings: Ratings, search: Search) -> tuple[Lists, Array]:
        liked = lists_of(ratings.liked(self.liked))
        return search.run(liked, self.neighbours, lists_of(ratings.matrix))


def _fit(problem: Problem) -> SimilarItems:
    by_item = unit_rows(problem.ratings.liked(problem.liked).T.tocsr())
    count = by_item.shape[0]
    itself = Lists(np.arange(count + 1), np.arange(count, dtype=np.int32), np.zeros(count))
    search = Search(problem.settings["k"])
    neighbours, _ = search.run(lists_of(by_item), lists_of(by_item.T.tocsr()), itself)
    return SimilarItems(problem.ratings.item, problem.liked, neighbours)


METHOD = Method(
    ("items", "item_based"),
    "Items that are liked by the same users as those that the user likes.",
    SimilarItems,
    _fit,
    (Option("k", at_most(1_000), "How many similar items each item has.", 100),),
)
