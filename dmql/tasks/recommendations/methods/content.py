"""Content-based recommendation."""

from dataclasses import dataclass
from functools import cached_property

from dmql.kernels.products import Lists
from dmql.planner.arrays import Array
from dmql.planner.method import Method
from dmql.planner.sparse import Sparse, unit_rows
from dmql.tasks.recommendations.model import Problem, Recommender, Search, lists_of, matrix_of
from dmql.tasks.recommendations.ratings import Ratings
from dmql.tasks.shared.documents.bag import IDF, weighted


@dataclass(frozen=True)
class SimilarTexts(Recommender):
    items_by_term: Lists
    """The TF-IDF weights."""

    def scores(self, ratings: Ratings, search: Search) -> tuple[Lists, Array]:
        profiles = unit_rows(ratings.liked(self.liked) @ self._terms_by_item)
        return search.run(lists_of(profiles), self.items_by_term, lists_of(ratings.matrix))

    @cached_property
    def _terms_by_item(self) -> Sparse:
        return matrix_of(self.items_by_term, len(self.item.categories)).T.tocsr()


def _fit(problem: Problem) -> SimilarTexts:
    assert problem.catalogue
    item, bag = problem.catalogue
    weights = weighted(bag.counts, bag.idf(problem.settings["idf"]))
    return SimilarTexts(item, problem.liked, lists_of(weights.T.tocsr()))


METHOD = Method(
    ("content", "content_based"),
    "Items whose text, in the columns after the item's, is like that of those that the user likes.",
    SimilarTexts,
    _fit,
    (IDF,),
    example="MINE RECOMMENDATIONS RELATED TO product, category, department "
    "FROM reviews JOIN products USING (product) JOIN categories USING (category_id) "
    "GROUP BY customer_id USING content LIMIT 5",
)
