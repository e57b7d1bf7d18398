"""Scores pairs of series a few rows at a time, and keeps those that can reach the result."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.blas import one_blas_thread
from dmql.kernels.workers import parallel_map, slices
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encodable
from dmql.planner.event_rows import is_among
from dmql.planner.options import Option, listed, not_negative, number, positive_whole
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request
from dmql.sql import literal, named_apart
from dmql.tasks.shared.series.blocks import by_block
from dmql.tasks.shared.series.filters import filled
from dmql.tasks.shared.series.reader import GAPS, Series, SeriesData
from dmql.tasks.similar_series.measures import Group, Measure

OPTIONS = (
    Option("like", listed, "The key of one series, with which to compare the others."),
    Option("top", positive_whole, "Lists for each series only so many, the most alike."),
    Option("similarity", number, "The least similarity of a pair that is listed."),
    Option("radius", not_negative, "The greatest distance, for a method that gives one."),
    GAPS,
)
_MOST_PAIRS = 20_000_000
_MOST_WORK = 3e12
_PAIRS_PER_BATCH = 1 << 20
_FEWEST_GROUPS = 256
_RESULTS = ("similarity", "distance", "common")


class _Pairs(NamedTuple):
    firsts: Array
    seconds: Array
    scores: Array

    def take(self, rows: Array | slice) -> "_Pairs":
        return _Pairs(*(column[rows] for column in self))


def _key_names(source: Source) -> list[str]:
    names = [key.name for key in source.keys]
    return named_apart([*names, *(f"other_{name}" for name in names)], _RESULTS)


class SimilarityMiner:
    def __init__(self, request: Request) -> None:
        assert request.method
        self._request, self._settings, self._method = request, request.settings, request.method
        is_distance = "distance" in self._method.columns
        self._column = "distance" if is_distance else "similarity"
        self._threshold, unused = ("similarity", "radius")[:: -1 if is_distance else 1]
        self._sign = -1 if is_distance else 1
        if given := self._settings.given(unused):
            message = f"USING {self._method.name} gives a {self._column}, and takes no {unused}."
            raise Error(message, given.span)
        self.data = SeriesData(request, by_group=True)
        self.data.labels = _key_names(request.source)
        self._keys = self.data.keys[len(request.source.partitions) :]
        whole = by_block(self.data.series, lambda own: {"values": filled(own)})["values"]
        self._series, self._is_probe = replace(self.data.series, values=whole), self._probes()
        request.context.engine.note("Compare the series, pair by pair.")

    def _probes(self) -> Array | None:
        """Which series `like` names."""
        if not (given := self._settings.given("like")) or not self.data.size:
            return None
        texts = [own.text for own in given.value.elements if isinstance(own, tree.Scalar)]
        if not len(texts) == len(given.value.elements) == len(self._keys):
            raise Error("like takes a value for each column after GROUP BY.", given.span)
        engine, places = self._request.context.engine, np.arange(self.data.size)
        keys = {f"key_{index}": own for index, own in enumerate(self._keys)}
        table = engine.expose(arrays.table_of(keys | {"place": arrays.to_arrow(places)}))
        same = " AND ".join(
            f"{key} = try(cast_to_type({literal(text)}, {key}))"
            for key, text in zip(keys, texts, strict=True)
        )
        found = engine.query(f"SELECT place FROM {table} WHERE {same}")
        if not len(found):
            raise Error(f"There is no series {given.span.text}.", given.span)
        return np.isin(places, arrays.to_numpy(found[0]))

    def mine(self, part: int) -> Outcome:
        first, stop = np.searchsorted(self.data.partition_of, [part, part + 1])
        starts = self._series.starts[first : stop + 1]
        span = slice(starts[0], starts[-1])
        own = Series(self._series.values[span], self._series.times[span], starts - starts[0])
        measure: Measure = self._method.fit(Group(own, self._settings))
        numbers = first + measure.members
        rows = np.arange(len(numbers))
        with one_blas_thread():
            pairs = self._best(
                measure, rows if self._is_probe is None else rows[self._is_probe[numbers]]
            )
        sides = (arrays.to_arrow(numbers[side]) for side in pairs[:2])
        keys = [column.take(side) for side in sides for column in self._keys]
        columns = dict(zip(self.data.labels, keys, strict=True))
        columns[self._column] = arrays.to_arrow(self._sign * pairs.scores + 0.0)
        table = arrays.table_of(columns | measure.details(*pairs[:2]))
        bound, why_empty = self._settings[self._threshold], "There are no two series to compare."
        if bound is not None and len(numbers) > 1:
            why_empty = f"No pair reaches {self._settings.describe(self._threshold)}."
        thresholds = {} if bound is None else {self._threshold: float(bound)}
        return Outcome(table, thresholds, measure.notices, why_empty)

    def _best(self, measure: Measure, rows: Array) -> _Pairs:
        size, top, limit = len(measure.members), self._settings["top"], self._request.kept_rows
        is_one_way = top is None and self._is_probe is None
        if len(rows) * size * measure.work > _MOST_WORK:
            message = (
                f"Comparing {size:,} series of this length with one another would take too long."
            )
            raise Error(message, hint="Compare one with the rest, by WITH like = its key.")
        bound = self._settings[self._threshold]
        least = -np.inf if bound is None else self._sign * float(bound) - 1e-12 * abs(float(bound))
        most = min(top or size, size if limit is None else max(limit, 1))
        slack = 0 if measure.decimals is None else 2 * 10.0**-measure.decimals
        counts: list[int] = []

        def batch(piece: slice) -> _Pairs:
            own, wanted = rows[piece], np.ones((len(rows[piece]), size), np.bool_)
            if is_one_way:
                np.greater(np.arange(size), own[:, None], out=wanted)
            wanted[np.arange(len(own)), own] = False
            scores = measure.scores(own, wanted)
            np.copyto(scores, -np.inf, where=~wanted)
            floor = _floor(scores, most).clip(least) if most < size else least
            wanted &= scores >= floor - slack
            places, seconds = np.divmod(np.flatnonzero(wanted), size)
            kept = scores[places, seconds]
            kept = kept if measure.decimals is None else kept.round(measure.decimals)
            places = places[kept >= least]
            pairs = _Pairs(own[places], seconds[kept >= least], kept[kept >= least])
            if most < size:
                pairs = pairs.take(np.lexsort((-pairs.scores, places)))
                pairs = pairs.take(np.arange(len(places)) - np.searchsorted(places, places) < most)
            pairs = pairs if limit is None else _in_order(pairs, limit)
            counts.append(len(pairs.scores))
            if sum(counts) > _MOST_PAIRS:
                hint = f"Keep the best by WITH top = 5, by WITH {self._threshold}, or by LIMIT."
                raise Error(f"There are more than {_MOST_PAIRS:,} pairs.", hint=hint)
            return pairs

        found = parallel_map(batch, slices(len(rows), max(_PAIRS_PER_BATCH // max(size, 1), 1)))
        none = _Pairs(rows[:0], rows[:0], np.zeros(0))
        return _in_order(_Pairs(*map(np.concatenate, zip(none, *found, strict=True))), limit)


def _floor(scores: Array, most: int) -> Array:
    """For each row, a score that so many reach. The best of each of a few groups show one."""
    groups = min(max(_FEWEST_GROUPS, 8 * most), scores.shape[1])
    grouped = scores[:, : scores.shape[1] // groups * groups].reshape(len(scores), -1, groups)
    return np.partition(grouped.max(axis=1), -most, axis=1)[:, -most, None]


def _in_order(pairs: _Pairs, limit: int | None) -> _Pairs:
    return pairs.take(np.argsort(-pairs.scores, kind="stable")[:limit])


def rows_of_both(source: Source, _: dict[str, Any], row: pa.Table) -> str:
    terms, names = [encodable(key.sql, key.type) for key in source.keys], _key_names(source)
    sides = (names[: len(terms)], names[len(terms) :])
    return " OR ".join(is_among(source, terms, [row[name] for name in side]) for side in sides)
