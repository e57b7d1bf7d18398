"""User-based collaborative filtering (Resnick et al. 1994)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.products import Averaging, Lists
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.method import Method
from dmql.planner.options import Option, at_most, one_of, positive_whole
from dmql.planner.sparse import Sparse, kept_values, row_numbers, unit_rows, with_values
from dmql.tasks.recommendations.model import Problem, Recommender, Search, lists_of, matrix_of
from dmql.tasks.recommendations.ratings import Ratings

_MOST_NEIGHBOURS = 1_000
_ROUNDING = 1e-12


@dataclass(frozen=True)
class SimilarUsers(Recommender):
    users: list[str]
    ratings: Lists
    is_pearson: bool
    k: int
    fewest: int

    @property
    def predicts_ratings(self) -> bool:
        return self.liked is not None

    def offers(self, ratings: Ratings, top: int, asked: Array | None = None) -> tuple[Lists, Array]:
        """Users with the same ratings get the same offers, so only the first of them is scored."""
        if asked is not None:
            return super().offers(ratings, top, asked)
        ratings, width = ratings.of_items(self.item), len(self.item.categories)
        rows = pa.concat_arrays([_as_bytes(lists_of(ratings.matrix)), _as_bytes(self.ratings)])
        codes = np.append(arrays.to_numpy(rows.dictionary_encode().indices), -1)
        kinds, stored = np.split(codes, [len(ratings)])
        # Each user is barred as their own neighbour, which is the same for those who are stored as
        # they are now, and for those who are not stored.
        numbers = self._numbers_of(ratings)
        barred = np.where(stored[numbers] == kinds, -2, numbers) + 2
        _, firsts, places = np.unique(kinds << 32 | barred, return_index=True, return_inverse=True)
        found, answers = super().offers(ratings.take(firsts), top)
        return lists_of(matrix_of(found, width)[places]), answers[places]

    def scores(self, ratings: Ratings, search: Search) -> tuple[Lists, Array]:
        near = search._replace(
            top=_MOST_NEIGHBOURS if self.predicts_ratings else self.k, asked=None
        )
        tastes = lists_of(self._tastes(ratings.matrix))
        neighbours, _ = near.run(tastes, self._tastes_by_item, self._themselves(ratings))
        seen = lists_of(ratings.matrix)
        if not self.predicts_ratings:
            return search.run(neighbours, self.ratings, seen)
        found, answers = search.run(neighbours, self._offsets, seen, Averaging(self.fewest, self.k))
        means, scale = ratings.means(), (self.ratings.values.min(), self.ratings.values.max())
        predicted = found.values + means.repeat(np.diff(found.starts))
        return found._replace(values=predicted.clip(*scale)), (answers + means).clip(*scale)

    def _tastes(self, matrix: Sparse) -> Sparse:
        tastes = unit_rows(_centred(matrix) if self.is_pearson else matrix)
        return kept_values(tastes, tastes.data != 0)

    def _themselves(self, ratings: Ratings) -> Lists:
        """As a neighbour, a known user would give away the ratings that EVALUATE has hidden."""
        numbers = self._numbers_of(ratings)
        is_known = numbers >= 0
        return Lists(np.append(0, np.cumsum(is_known)), numbers[is_known], np.zeros(is_known.sum()))

    def _numbers_of(self, ratings: Ratings) -> Array:
        """Each user's place among those that are stored, or -1."""
        if not ratings.has_keys:
            return np.full(len(ratings), -1, np.int32)
        return np.array([self._numbers.get(name, -1) for name in _names(ratings)], np.int32)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.users)}

    @cached_property
    def _tastes_by_item(self) -> Lists:
        return lists_of(self._tastes(matrix_of(self.ratings, len(self.item.categories))).T.tocsr())

    @cached_property
    def _offsets(self) -> Lists:
        return lists_of(_centred(matrix_of(self.ratings, len(self.item.categories))))


def _centred(matrix: Sparse) -> Sparse:
    """Each rating less its user's mean. What rounding leaves of equal ratings is no taste."""
    rows = row_numbers(matrix)
    means = (matrix.sum(axis=1) / np.diff(matrix.indptr).clip(1))[rows]
    offsets = matrix.data - means
    return with_values(matrix, np.where(np.abs(offsets) > _ROUNDING * np.abs(means), offsets, 0))


def _as_bytes(lists: Lists) -> pa.Array:
    """Equal for equal rows."""
    cells = np.rec.fromarrays([lists.columns, lists.values])
    buffers = map(pa.py_buffer, (lists.starts * cells.itemsize, cells.view(np.uint8)))
    return pa.Array.from_buffers(pa.large_binary(), lists.size, [None, *buffers])


def _names(ratings: Ratings) -> list[str]:
    keys = zip(*map(arrays.python_values, ratings.users), strict=True)
    return ["\0".join(map(str, own)) for own in keys]


def _fit(problem: Problem) -> SimilarUsers:
    ratings, settings = problem.ratings, problem.settings
    for given in filter(
        None, map(settings.given, () if ratings.is_rated else ("measure", "count"))
    ):
        raise Error("This option needs ratings.", given.span, "Add ANALYZE and their column.")
    return SimilarUsers(
        ratings.item,
        problem.liked,
        _names(ratings),
        lists_of(ratings.matrix),
        ratings.is_rated and settings["measure"] == "pearson",
        settings["k"],
        min(settings["count"], settings["k"]),
    )


METHOD = Method(
    ("users", "user_based", "collaborative"),
    "Items that similar users have. With ratings, the score is the predicted rating.",
    SimilarUsers,
    _fit,
    (
        Option("k", at_most(_MOST_NEIGHBOURS), "How many similar users decide a score.", 50),
        Option(
            "measure",
            one_of("pearson", "cosine"),
            "The `cosine` of two users' ratings, or for `pearson` of those less each user's mean.",
            "pearson",
        ),
        Option("count", positive_whole, "The fewest similar users who must have rated an item.", 3),
    ),
)
