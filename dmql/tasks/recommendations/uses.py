"""APPLY and EVALUATE, for recommenders."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import inverse
from dmql.planner.options import Option, Settings, positive_whole
from dmql.planner.results import join_partitions
from dmql.planner.sparse import row_numbers
from dmql.planner.task import Request, Use
from dmql.tasks.associations.recommend import hit_rates
from dmql.tasks.recommendations.miner import RecommendationMiner, offers_table
from dmql.tasks.recommendations.model import Recommender
from dmql.tasks.recommendations.ratings import RatingData, Ratings
from dmql.tasks.shared.models.learned import load
from dmql.tasks.shared.supervised.metrics import Metric, metrics_table

TOP = Option("top", positive_whole, "The most items to offer a user.", 5)

_MOST_TRIALS, _MOST_SHOWN = 20_000, 20_000_000


class _Bound:
    """Stored recommenders beside the users of a source."""

    def __init__(self, request: Request, entry: Entry) -> None:
        assert request.method
        source, self._entry, self._notices = request.source, entry, request.context.notices
        self.models: list[Recommender] = load(entry, request.context, request.method.model).models
        item, saved = self.models[0].item, entry.details["rating"]
        renamed = list(map(source.expression, request.clauses.attributes))
        if len(renamed) > 1 + bool(saved):
            message = f"{entry.name} reads only the item{' and then the rating' * bool(saved)}."
            raise Error(message, renamed[-1].span)
        # Whatever a user without ratings has, counts as liked.
        find = source.require if self.models[0].predicts_ratings else source.restore
        column = renamed[0] if renamed else source.require(item.origin)
        rating = renamed[1] if renamed[1:] else saved and find(saved)
        self.data = RatingData(source, item, (column, rating), {})

    def parts(self) -> Iterator[tuple[Ratings, Recommender | None]]:
        for part, model in self.data.parts_with(self.models, self._entry.details):
            yield self.data.ratings_of(part, self._notices), model


def _apply(request: Request, entry: Entry) -> pa.Table:
    bound, source, notices = _Bound(request, entry), request.source, request.context.notices
    request.context.engine.note("Score the items that each user lacks, and keep the best.")
    keys, nobody = [key.name for key in source.keys] or ["row"], np.zeros(0, np.int64)
    tables = [
        offers_table(
            model or bound.models[0], own if model else own.take(nobody), keys, request, notices
        )
        for own, model in bound.parts()
    ]
    if not any(map(len, tables)):
        notices.append(f"{entry.name} offers no user an item.")
    return join_partitions(tables, [own.name for own in source.partitions], bound.data.partitions)


class _Trials(NamedTuple):
    outcomes: Array
    """For each hidden item that was liked: whether it was offered, whether it is among the best
    sellers that the user lacks, and whether anything was offered."""
    errors: Array
    """For each hidden rating: the error of the predicted one, and that of the user's mean."""


def _try(model: Recommender, ratings: Ratings, hidden: Array, sales: Array, top: int) -> _Trials:
    """`hidden` are places among the ratings' stored values, and `sales` are by item."""
    matrix = ratings.matrix
    users, items = row_numbers(matrix)[hidden], matrix.indices[hidden]
    whole = ratings.take(users)
    shown = whole.only(whole.matrix.indices != items[row_numbers(whole.matrix)])
    asked = ratings.places_in(model.item)[items].astype(np.int64)
    found, answers = model.offers(shown, top, asked)
    trials = np.arange(len(hidden)).repeat(np.diff(found.starts))
    is_hit = np.bincount(trials, found.columns == asked[trials], len(hidden)) > 0
    places, rows = inverse(np.argsort(-sales, kind="stable")), row_numbers(shown.matrix)
    passed = np.bincount(rows, places[shown.matrix.indices] < places[items[rows]], len(hidden))
    outcomes = np.column_stack([is_hit, places[items] - passed < top, np.diff(found.starts) > 0])
    guesses = np.column_stack([np.where(np.isnan(answers), shown.means(), answers), shown.means()])
    errors = guesses - matrix.data[hidden, None]
    return _Trials(outcomes[ratings.is_liked(model.liked)[hidden]], errors)


def _drawn(ratings: Ratings, places: Array, notices: list[str]) -> Array:
    """Those of some stored values to hide: all whose user has others, or a sample of them."""
    sizes = np.diff(ratings.matrix.indptr)[row_numbers(ratings.matrix)[places]]
    places, sizes = places[sizes > 1], sizes[sizes > 1]
    order = np.random.default_rng(0).permutation(len(places))[:_MOST_TRIALS]
    order = order[: 1 + np.searchsorted(np.cumsum(sizes[order]), _MOST_SHOWN)]
    if len(order) < len(places):
        notices.append(f"Tried a sample of {len(order):,} of the {len(places):,} items to hide.")
    return places[np.sort(order)]


def _sales(ratings: Ratings, model: Recommender) -> Array:
    return np.asarray(ratings.liked(model.liked).sum(axis=0))


def _evaluate(request: Request, entry: Entry) -> pa.Table:
    bound, top, notices = _Bound(request, entry), request.settings["top"], request.context.notices
    request.context.engine.note("Hide each item of each user in turn, and see if it is offered.")
    trials = [
        _try(model, own, _drawn(own, np.arange(own.matrix.nnz), notices), _sales(own, model), top)
        for own, model in bound.parts()
        if model
    ]
    notices.append(
        f"Each item of each user was hidden in turn, and the top {top:,} were offered. "
        f"Users that {entry.name} was mined from will flatter it."
    )
    return _metrics(trials, predicts=bound.models[0].predicts_ratings)


def _hold_out(request: Request, _: Entry, settings: Settings) -> pa.Table:
    miner, top, notices = RecommendationMiner(request), settings["top"], request.context.notices
    request.context.engine.note("Hide one item of each user, and learn again without those.")
    trials, predicts = [], False
    for part in miner.data.parts():
        problem = miner.problem_of(part, notices)
        ratings, starts = problem.ratings, problem.ratings.matrix.indptr
        starts = arrays.distinct(starts)
        chosen = starts[:-1] + np.random.default_rng(0).integers(np.diff(starts))
        hidden, is_kept = _drawn(ratings, chosen, notices), np.ones(ratings.matrix.nnz, np.bool_)
        is_kept[hidden] = False
        rest = ratings.only(is_kept)
        model: Recommender = miner.fit(problem._replace(ratings=rest))
        trials.append(_try(model, ratings, hidden, _sales(rest, model), top))
        predicts |= model.predicts_ratings
    notices.append(
        f"One item of each user was hidden, the rest were learned from again, "
        f"and the top {top:,} were offered."
    )
    return _metrics(trials, predicts=predicts)


def _metrics(trials: list[_Trials], *, predicts: bool) -> pa.Table:
    outcomes = np.concatenate([np.zeros((0, 3), np.bool_), *(own.outcomes for own in trials)])
    errors = np.concatenate([np.zeros((0, 2)), *(own.errors for own in trials)])
    hits, best_seller_hits, covered = outcomes.sum(axis=0).tolist()
    table = hit_rates(hits, best_seller_hits, covered, len(outcomes))
    if not (predicts and len(errors)):
        return table
    ours, plain = np.sqrt(np.square(errors).mean(axis=0))
    measured = {"rmse": ours, "user_mean_rmse": plain, "mae": np.abs(errors[:, 0]).mean()}
    more = metrics_table([Metric(name, None, value) for name, value in measured.items()])
    return pa.concat_tables([table, more])


APPLY = Use(_apply, (TOP,))
EVALUATE = Use(_evaluate, (TOP,), alone=_hold_out)
