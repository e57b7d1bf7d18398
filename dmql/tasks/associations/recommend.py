"""APPLY and EVALUATE for stored rules: what to offer each basket, and how often that is right."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.catalog.store import Entry
from dmql.kernels.itemsets.matching import Matches, recommend
from dmql.kernels.layout import Pairs
from dmql.kernels.patterns import Patterns
from dmql.planner import arrays
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.attributes import Attribute, renamed_attributes
from dmql.planner.baskets import BasketData, Baskets
from dmql.planner.encoding import encode, inverse, places_among
from dmql.planner.options import UNLIMITED, Option, positive_whole
from dmql.planner.partitions import rows_by_partition
from dmql.planner.results import led_by
from dmql.planner.task import Request, Use
from dmql.sql import quote_name

_PAIRS_PER_BATCH = 1 << 22


def stored_rules(request: Request, model: Entry, items: str, length: str) -> pa.Table:
    """Best first, with one of the `items` each. SQL gives those, and the antecedent's `length`."""
    columns = ["antecedent", f"unnest({items}) AS item", "confidence", "lift"]
    columns += map(quote_name, model.details["partition_columns"])
    return request.context.engine.query(
        f"SELECT {', '.join(columns)} FROM {quote_name(model.name)} "
        f"ORDER BY confidence DESC, lift DESC, {length} ASC, 2 ASC, antecedent ASC"
    )


class _Recommender:
    """Stored rules with one consequent item each, best first, beside the baskets they are for."""

    def __init__(self, request: Request, model: Entry) -> None:
        self._top = request.settings["top"]
        self.rules = stored_rules(request, model, "consequent", "len(antecedent)")
        self.data = BasketData(request.source, self._attributes(request, model), {})
        antecedents = self.rules.column(0)
        members = pc.list_flatten(antecedents)
        codes, items = encode(
            pa.chunked_array(members.chunks + self.rules.column(1).chunks, members.type)
        )
        self.item_count = len(items)
        self.consequents = codes[len(members) :]
        offsets = np.cumsum(np.append(0, arrays.to_numpy(pc.list_value_length(antecedents))))
        self._antecedents = Patterns(offsets, codes, np.zeros(len(self.rules), np.int64))
        self.numbers = np.append(
            places_among(self.data.vocabulary.items, items), np.uint32(len(items))
        )
        """Each of the baskets' items as the rules number it, or `item_count` if they lack it."""

    def _attributes(self, request: Request, model: Entry) -> list[Attribute]:
        saved, source = model.details["attributes"], request.source
        if renamed := request.clauses.attributes:
            return renamed_attributes(saved, renamed, source, model.name)
        # A source may lack an attribute that the rules only predict.
        tested = pc.unique(pc.list_flatten(self.rules.column(0)))
        needed = [
            attribute
            for attribute in saved
            if not attribute["is_labelled"]
            or source.restore(attribute)
            or any(item.startswith(f"{attribute['name']}=") for item in tested.to_pylist())
        ]
        return [
            Attribute.restored(attribute, source.require(attribute))
            for attribute in needed or saved
        ]

    def parts(self) -> Iterator[tuple[Baskets, Array]]:
        """Each partition's baskets with its own rules."""
        columns = self.rules.select(range(4, self.rules.num_columns))
        return zip(self.data.parts(), rows_by_partition(columns, self.data.partitions), strict=True)

    def fire(self, rules: Array, pairs: Pairs) -> Matches:
        """`pairs` has the rules' item numbers."""
        if not len(rules) or not pairs.basket_count:
            return Matches(np.zeros(0, np.int64), np.zeros(0, np.uint32))
        antecedents = self._antecedents.take(rules.astype(np.uint32))
        fired = recommend(antecedents, self.consequents[rules], pairs, self.item_count, self._top)
        return Matches(rules[fired.patterns], fired.baskets)


def _apply(request: Request, model: Entry) -> pa.Table:
    recommender = _Recommender(request, model)
    request.context.engine.note("Offer each basket what it lacks, by its most confident rules.")
    fired, numbers = [], []
    for part, own_rules in recommender.parts():
        matches = recommender.fire(
            own_rules, part.pairs._replace(items=recommender.numbers[part.pairs.items])
        )
        fired.append(matches.patterns)
        numbers.append(matches.baskets if part.numbers is None else part.numbers[matches.baskets])
    if not any(map(len, fired)):
        notice = f"No rule of {model.name} offers any basket an item that it lacks."
        request.context.notices.append(notice)
    return offers_table(request, recommender.data, recommender.rules, fired, numbers)


def offers_table(
    request: Request, data: BasketData, stored: pa.Table, fired: list[Array], numbers: list[Array]
) -> pa.Table:
    """For each partition: the rules that fired, best first, and the basket of each."""
    names, keys, places = data.sorted_keys(request.source)
    baskets = places[np.concatenate(numbers)]
    order = np.argsort(baskets, kind="stable")
    rules, baskets = (
        stored.select(range(4)).take(to_arrow(np.concatenate(fired)[order])),
        baskets[order],
    )
    ranks = to_arrow(np.arange(1, len(baskets) + 1) - np.searchsorted(baskets, baskets))
    table = rules.append_column("rank", ranks).select(
        ["item", "rank", "antecedent", "confidence", "lift"]
    )
    return led_by(table, names, [key.take(to_arrow(baskets)) for key in keys])


def _evaluate(request: Request, model: Entry) -> pa.Table:
    recommender = _Recommender(request, model)
    request.context.engine.note("Hide each item of each basket in turn, and see if it is offered.")
    top = request.settings["top"]
    trials = hits = best_seller_hits = covered = 0
    for part, own_rules in recommender.parts():
        baskets, items, popularity = _by_popularity(part.pairs, recommender.data.vocabulary.items)
        firsts = np.searchsorted(baskets, baskets)
        sizes = np.searchsorted(baskets, baskets, side="right") - firsts
        hidden = np.flatnonzero(sizes > 1)
        trials += len(hidden)
        # The better sellers in the same basket are not offered, which moves the hidden one up.
        best_seller_hits += int(np.sum(popularity[hidden] - (hidden - firsts[hidden]) < top))
        numbers = recommender.numbers[items]
        batches = np.cumsum(sizes[hidden]) // _PAIRS_PER_BATCH
        for start, end in pairwise([0, *(np.flatnonzero(np.diff(batches)) + 1), len(hidden)]):
            batch = hidden[start:end]
            matches = recommender.fire(
                own_rules, _without_hidden(batch, firsts[batch], sizes[batch], numbers)
            )
            offered = recommender.consequents[matches.patterns]
            hits += int(np.sum(offered == numbers[batch[matches.baskets]]))
            covered += len(arrays.distinct(matches.baskets))
    request.context.notices.append(
        f"Each item of each basket was hidden in turn, and the top {top:,} were offered. "
        f"Baskets that {model.name} was mined from will flatter it."
    )
    return hit_rates(hits, best_seller_hits, covered, trials)


def hit_rates(hits: int, best_seller_hits: int, covered: int, trials: int) -> pa.Table:
    rates = np.array([hits, best_seller_hits, covered]) / max(trials, 1)
    return arrays.table_of(
        {
            "metric": arrays.strings(["hit_rate", "best_seller_hit_rate", "coverage", "trials"]),
            "class": pa.nulls(4, pa.string()),
            "value": to_arrow(np.append(rates, trials), nulls=np.array([not trials] * 3 + [False])),
        }
    )


def _by_popularity(pairs: Pairs, values: pa.Array) -> tuple[Array, Array, Array]:
    """Distinct pairs by basket, best sellers first: their baskets, items and items' sales ranks."""
    present = pairs.items < len(values)
    distinct = arrays.distinct(pairs.baskets[present].astype(np.int64) << 32 | pairs.items[present])
    items = distinct & 0xFFFFFFFF
    ascending = arrays.to_numpy(pc.sort_indices(values))
    best_first = ascending[
        np.argsort(-np.bincount(items, minlength=len(values))[ascending], kind="stable")
    ]
    ranked = np.sort(distinct - items + inverse(best_first)[items])
    return ranked >> 32, best_first[ranked & 0xFFFFFFFF], ranked & 0xFFFFFFFF


def _without_hidden(hidden: Array, firsts: Array, sizes: Array, items: Array) -> Pairs:
    """For each hidden pair, a basket of the other pairs from its own."""
    trials = np.repeat(np.arange(len(hidden), dtype=np.uint32), sizes)
    pairs = np.arange(len(trials)) + (firsts - (np.cumsum(sizes) - sizes))[trials]
    shown = pairs != hidden[trials]
    return Pairs(trials[shown], items[pairs[shown]], len(hidden))


APPLY = Use(
    _apply, (Option("top", positive_whole, "The most items to offer a basket.", UNLIMITED),)
)
EVALUATE = Use(
    _evaluate, (Option("top", positive_whole, "How many items each trial is offered.", 5),)
)
