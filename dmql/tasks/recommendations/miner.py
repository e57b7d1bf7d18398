"""Learns a recommender for each partition, and offers its users what they lack."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.planner import arrays
from dmql.planner.attributes import listed_attributes
from dmql.planner.event_rows import grouping_of, is_among
from dmql.planner.expression import Expression
from dmql.planner.features.feature import Feature
from dmql.planner.partitions import rows_by_partition
from dmql.planner.results import led_by
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request, view_of
from dmql.planner.weights import analyzed_number
from dmql.sql import named_apart
from dmql.tasks.recommendations.model import Catalogue, Problem, Recommender
from dmql.tasks.recommendations.ratings import RatingData, Ratings, coded_items, item_sql
from dmql.tasks.shared.documents.bag import Bag
from dmql.tasks.shared.documents.corpus import texts_sql
from dmql.wording import counted

COLUMNS = ("item", "rank", "score")
_MOST_OFFERS = 200_000_000


class RecommendationMiner:
    def __init__(self, request: Request) -> None:
        assert request.method
        self._request, self.fit, source = request, request.method.fit, request.source
        if not source.keys:
            hint = "Add GROUP BY and the user, such as the customer or the basket."
            raise Error("Recommendations need to know whose each row is.", source.span, hint)
        rating = analyzed_number(request, "rating")
        if not rating and (given := request.settings.given("liked")):
            raise Error("This option needs ratings.", given.span, "Add ANALYZE and their column.")
        column, *texts = _attributes(request, rating)
        self._item, self._is_listed = (
            Feature.of(column.element, "category"),
            bool(column.element_type),
        )
        self._keys = named_apart((key.name for key in source.keys), COLUMNS)
        measures = [selection.text for selection in request.clauses.analyze]
        details = {
            "rating": rating and rating.saved(),
            "view": view_of("RELATED TO", [column, *texts], measures, [*self._keys, "item"]),
        }
        self.data = RatingData(source, self._item, (column, rating), details)
        self.data.save_partitions()
        self._catalogues = self._read_catalogues(column, texts) if texts else None
        request.context.engine.note("Score the items that each user lacks, and keep the best.")

    def _read_catalogues(self, column: Expression, texts: list[Expression]) -> Iterator[Catalogue]:
        """One for each part. Rows without a user count too, so new items can be offered."""
        source, split = self._request.source, len(self._request.source.partitions)
        selected = [*grouping_of(source)[:split], item_sql(self._item, column), *texts_sql(texts)]
        table = source.context.read(f"SELECT DISTINCT * FROM (\n{source.select(selected)}\n)")
        parts = rows_by_partition(table.select(range(split)), self.data.partitions)
        return (self._catalogue(*table.take(arrays.to_arrow(own)).columns[split:]) for own in parts)

    def _catalogue(
        self, items: pa.ChunkedArray, texts: pa.ChunkedArray, lists: pa.ChunkedArray
    ) -> Catalogue:
        item, codes, rows = coded_items(self._item, items, is_listed=self._is_listed)
        texts, lists = (column.take(arrays.to_arrow(rows)) for column in (texts, lists))
        bag = Bag.of(texts, lists, self._request.context.engine)
        return Catalogue(item, bag.grouped(codes, len(item.categories)))

    def problem_of(self, part: pa.Table, notices: list[str]) -> Problem:
        """For the parts in their order."""
        catalogue = next(self._catalogues) if self._catalogues else None
        return Problem(self.data.ratings_of(part, notices), catalogue, self._request.settings)

    def mine(self, part: pa.Table) -> Outcome:
        notices, settings = list[str](), self._request.settings
        problem = self.problem_of(part, notices)
        model: Recommender = self.fit(problem)
        if model.liked is not None and "liked" not in settings and not model.predicts_ratings:
            notices.append(f"Took ratings from their mean, {model.liked:.3g}, as liked.")
        table = offers_table(model, problem.ratings, self._keys, self._request, notices)
        why_empty = "No item can be offered to anyone."
        return Outcome(table, {"top": settings["top"]}, notices, why_empty, model)


def _attributes(request: Request, rating: Expression | None) -> list[Expression]:
    """The item, and for the method that reads them, its texts."""
    assert request.method
    source, selections = request.source, request.clauses.attributes
    listed = [e for e in listed_attributes(selections, source) if not rating or e.sql != rating.sql]
    place = selections[-1].expression if selections else source.span
    if request.method.name == "content":
        if len(listed) < 2 or not selections:
            hint = "Write RELATED TO item, description."
            raise Error("This method needs the item, and then the text about it.", place, hint)
    elif len(listed) != 1:
        hint = "A rating goes after ANALYZE, and texts about the item need USING content."
        raise Error("RELATED TO must name one column here: the item.", place, hint)
    return listed


def offers_table(
    model: Recommender, ratings: Ratings, keys: list[str], request: Request, notices: list[str]
) -> pa.Table:
    top = min(request.settings["top"], len(model.item.categories))
    if top * len(ratings) > _MOST_OFFERS:
        message = (
            f"{top:,} items for each of {len(ratings):,} users are over {_MOST_OFFERS:,} rows."
        )
        raise Error(message, hint="Lower top.")
    found, _ = model.offers(ratings, max(top, 1))
    sizes = np.diff(found.starts)
    if len(found.columns) and not sizes.all():
        notices.append(f"Found nothing to offer {counted(int((sizes == 0).sum()), 'user')}.")
    users = np.arange(len(ratings)).repeat(sizes)
    ranks = np.arange(1, len(users) + 1) - found.starts[users]
    items = model.item.typed_categories(request.context.engine).take(arrays.to_arrow(found.columns))
    table = pa.Table.from_arrays(
        [items, *map(arrays.to_arrow, (ranks, found.values))], list(COLUMNS)
    )
    return led_by(table, keys, [key.take(arrays.to_arrow(users)) for key in ratings.users])


def user_behind(source: Source, _: dict[str, Any], row: pa.Table) -> str:
    """The rows that the offer was made from."""
    terms = grouping_of(source)
    return is_among(source, terms, row.columns[: len(terms)])
