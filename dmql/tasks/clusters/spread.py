"""k-means over rows that stay on a cluster.

One executor searches a sample, as the local method would. Lloyd's iteration then runs on all rows,
and only each cluster's sums reach the driver.
"""

import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dmql.engines.duckdb_engine import Engine
from dmql.kernels.points.centres import Nearest, nearest_centres
from dmql.kernels.points.kmeans import FINAL, FINE, Sample, improved, lloyd
from dmql.planner.arrays import Array
from dmql.planner.features.matrix import totals_of
from dmql.planner.features.rows import Rows
from dmql.planner.options import Settings
from dmql.planner.task import Outcome
from dmql.tasks.clusters.methods.kmeans import METHOD
from dmql.tasks.clusters.model import Centres
from dmql.tasks.clusters.problem import MOST_CLUSTERS, Problem, distinct_rows
from dmql.tasks.clusters.profile import described
from dmql.tasks.clusters.quality import sums_by_label
from dmql.tasks.clusters.result import Clusters
from dmql.tasks.clusters.sums import Profile
from dmql.tasks.shared.distances.pairs import Pairs
from dmql.tasks.shared.distances.space import Space, unplaced_notice, with_position
from dmql.tasks.shared.models.data import Part
from dmql.tasks.shared.models.spread import Piece, SpreadRows

SAMPLE_CELLS = 1 << 22
"""Rows with no more values than this are all in the sample."""
MOST_PASSES = 10
STEPS = (
    "Sum up each column, and search a sample for the centres on one executor.",
    "Sum each centre's rows, in a pass for each move and one for the descriptions.",
)

_CORESET_ROWS, _CORESET_CELLS, _ROWS_A_CENTRE = 1 << 16, 1 << 25, 64


class _Drawn(NamedTuple):
    values: Array
    totals: list[Array]


class _Start(NamedTuple):
    model: Centres
    mean_error: float
    notices: list[str]


def kmeans(rows: SpreadRows, settings: Settings, engine: Engine) -> Outcome:
    k, seed = min(settings["k"] or 0, MOST_CLUSTERS), settings["seed"]
    share = max(SAMPLE_CELLS // len(rows.features), _ROWS_A_CENTRE * k) / len(rows)
    ends = Rows(rows.features, np.column_stack([rows.lows, rows.highs]))
    [(model, mean_error, notices)] = rows.exchange(
        partial(_sample, share, k, seed, ends), partial(_search, settings, ends)
    )
    if share < 1:
        model = _settled(rows, _with_remote_rows(rows, model, mean_error, seed))
    profile = rows.total(partial(_profile, model), Profile.plus)
    if share < 1 and profile.rows < len(rows):
        notices.append(unplaced_notice(len(rows) - profile.rows))
    centres, descriptions = described(profile, rows.features, model.space)
    clusters = Clusters(profile.sizes, centres)
    table = clusters.with_centres(rows.features, descriptions, engine)
    model = replace(model, numbers=clusters.numbers)
    return Outcome(table, {"k": len(table)}, notices, model=model)


def _sample(
    share: float, k: int, seed: int, ends: Rows, piece: Piece
) -> Iterator[tuple[int, _Drawn]]:
    if share >= 1:
        yield 0, _Drawn(piece.rows.values, [])
        return
    drawn = piece.drawn(share, seed)
    # Even if nearly all rows are alike, the sample must hold k different ones.
    if len(distinct_rows(piece.rows.take(drawn).values, k + 1)) < k:
        drawn = np.union1d(drawn, distinct_rows(piece.rows.values, k))
    yield 0, _Drawn(piece.rows.take(drawn).values, totals_of(piece.rows, *ends.values.T))


def _search(settings: Settings, ends: Rows, drawn: list[_Drawn]) -> _Start:
    notices: list[str] = []
    rows = Rows(ends.features, np.hstack([own.values for own in drawn]))
    totals = [np.sum(own, axis=0) for own in zip(*(own.totals for own in drawn), strict=True)]
    spanning = Rows(rows.features, np.hstack([rows.values, ends.values])) if totals else rows
    space = Space.of(spanning, settings, notices, None, totals=totals)
    of_all_rows = [] if totals else notices  # What is said of a sample's size would mislead.
    rows = with_position(Part(rows, np.zeros(0)), space, of_all_rows).rows
    rows = METHOD.sampled(rows, space, settings, of_all_rows)
    problem = Problem(METHOD.name, rows, Pairs(space, space.points(rows)), settings, notices)
    model = METHOD.fit(problem).model
    return _Start(model, nearest_centres(problem.points, model.points.T).best.mean(), notices)


def _with_remote_rows(rows: SpreadRows, model: Centres, mean_error: float, seed: int) -> Centres:
    """Searches on in a sample that favours remote rows, so that no small cluster is missed."""
    width, k = model.points.shape
    size = min(max(_CORESET_ROWS, _ROWS_A_CENTRE * k), _CORESET_CELLS // width)
    draw = partial(_coreset, model, mean_error or 1.0, size / len(rows), seed + 1)
    return next(iter(list(rows.exchange(draw, partial(_improved, model, seed)))), model)


def _coreset(
    model: Centres, mean_error: float, share: float, seed: int, piece: Piece
) -> Iterator[tuple[int, Sample]]:
    for number, (points, found) in enumerate(_measured(model, piece)):
        chances = np.minimum(share * (found.best / mean_error + 1) / 2, 1)
        random = np.random.default_rng([seed, *piece.place, number])
        if len(drawn := np.flatnonzero(random.random(len(chances)) < chances)):
            yield 0, Sample(points.take(drawn, axis=1), 1 / chances[drawn])


def _improved(model: Centres, seed: int, parts: list[Sample]) -> Centres:
    sample = Sample(*map(np.hstack, zip(*parts, strict=True)))
    centres = improved(sample, model.points.T.copy(), np.random.default_rng(seed)).centres
    return Centres.at(model.space, lloyd(sample, centres, FINE)[0].T)


def _settled(rows: SpreadRows, model: Centres) -> Centres:
    for _ in range(MOST_PASSES):
        totals: Array = rows.total(partial(_sums, model), operator.add)
        sums, counts, errors = totals[:-2], totals[-2], totals[-1]
        means = np.divide(sums, counts, out=model.points.copy(), where=counts > 0)
        gain = np.square(means - model.points).sum(axis=0) @ counts
        model = Centres.at(model.space, means)
        if gain <= FINAL * errors.sum():
            break
    return model


def _sums(model: Centres, piece: Piece) -> Array:
    """By label: the sum of each dimension, then the count, then the squared error."""
    width, k = model.points.shape
    totals = np.zeros((width + 2, k))
    for points, found in _measured(model, piece):
        totals[:-2] += sums_by_label(points, found.labels, k)
        totals[-2:] += [np.bincount(found.labels, own, k) for own in (None, found.best)]
    return totals


def _measured(model: Centres, piece: Piece) -> Iterator[tuple[Array, Nearest]]:
    rows = _placed(model.space, piece)
    for points in map(model.space.points, model.space.pieces(rows) if len(rows) else ()):
        yield points, nearest_centres(points, model.points.T)


def _placed(space: Space, piece: Piece) -> Rows:
    placed = space.has_position(piece.rows)
    return piece.rows if placed is None else piece.rows.take(np.flatnonzero(placed))


def _profile(model: Centres, piece: Piece) -> Profile | None:
    if not len(rows := _placed(model.space, piece)):
        return None
    labels = model.all_labels(rows)
    return Profile.of(rows, model.space, labels, np.bincount(labels, minlength=model.label_count))
