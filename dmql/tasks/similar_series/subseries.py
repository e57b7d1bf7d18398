"""Similarity as the share of the longer series that two have in common."""

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.series.subseries import Matching, common_lengths
from dmql.kernels.workers import abandonable, parallel_map, slices
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.method import Method
from dmql.planner.options import Option, at_most, boolean, not_negative, whole
from dmql.tasks.shared.models.options import SEED
from dmql.tasks.similar_series.measures import Group, Measure

_LONGEST_SERIES = 5000
_CELLS_PER_CALL = 1 << 24


class _Search:
    def __init__(self, group: Group, rule: Matching, draws: Array | None = None) -> None:
        """`draws` are random shares, four for each line to be sampled. None tries only y = x."""
        self._series, self._rule, self._draws = group.series, rule, draws
        self._longest = int(self._series.lengths.max(initial=1))
        if self._longest > _LONGEST_SERIES:
            message = f"Common subseries are sought in at most {_LONGEST_SERIES:,} values"
            hint = "Take a sum or an average over longer periods, with AT."
            raise Error(f"{message}, and a series has {self._longest:,}.", hint=hint)
        self._lines = 1 if draws is None else len(draws) + 1
        self.cells = self._longest * min(self._longest, 2 * rule.reach + 1) * self._lines
        self._moments = np.array(
            [
                (own.mean(), own.std())
                for own in np.split(self._series.values, self._series.starts[1:])[:-1]
            ]
        )

    def scores(self, rows: Array, wanted: Array) -> Array:
        places, others = np.nonzero(wanted)
        # A line maps the first series to the second, so a pair is always taken one way round.
        pairs = np.sort([rows[places], others], axis=0)
        scores = np.zeros(wanted.shape)
        scores[wanted] = self._run(*pairs)[0] / self._series.lengths[pairs].max(axis=0)
        return scores

    def common(self, firsts: Array, seconds: Array) -> dict[str, pa.Array]:
        lengths, values = self._run(firsts, seconds, traces=True)
        offsets = arrays.to_arrow(np.append(0, np.cumsum(lengths)).astype(np.int32))
        return {"common": pa.ListArray.from_arrays(offsets, arrays.to_arrow(values))}

    def _run(self, firsts: Array, seconds: Array, *, traces: bool = False) -> tuple[Array, Array]:
        starts, lengths = self._series.starts, np.zeros(len(firsts), np.int64)
        spans = np.column_stack([starts[own + end] for own in (firsts, seconds) for end in (0, 1)])

        def run(piece: slice) -> Array:
            table = np.empty((self._longest + 1, self._longest + 2), np.int16)
            common = np.empty(self._longest * len(spans[piece]) * traces)
            lines = self._lines_for(firsts[piece], seconds[piece])
            arguments = (spans[piece], lines, self._rule, table, lengths[piece], common)
            abandonable(lambda: common_lengths(self._series.values, *arguments))
            return common[: lengths[piece].sum()].copy()

        pieces = slices(len(spans), max(_CELLS_PER_CALL // (self.cells + 100 * self._lines), 1))
        common = np.concatenate([np.zeros(0), *parallel_map(run, pieces)])
        return lengths, common

    def _lines_for(self, firsts: Array, seconds: Array) -> Array:
        """y = x, the line that matches means and deviations, and lines through two pairs."""
        lines = np.tile([1.0, 0.0], (len(firsts), self._lines, 1))
        if self._draws is None:
            return lines
        series, reach = self._series, self._rule.reach
        sizes, other_sizes = (series.lengths[own, None, None] for own in (firsts, seconds))
        places = (self._draws[:, :2] * np.minimum(sizes, other_sizes + reach)).astype(np.int64)
        low, high = np.maximum(places - reach, 0), np.minimum(places + reach + 1, other_sizes)
        others = low + (self._draws[:, 2:] * (high - low)).astype(np.int64)
        xs = series.values[series.starts[firsts, None, None] + places]
        ys = series.values[series.starts[seconds, None, None] + others]
        for points, own in ((xs, firsts), (ys, seconds)):
            points[:, 0] = np.cumsum(self._moments[own], axis=1)
        with np.errstate(all="ignore"):
            slopes = (ys[..., 1] - ys[..., 0]) / (xs[..., 1] - xs[..., 0])
        # A level or falling line would make unlike series alike.
        slopes = np.where(np.isfinite(slopes) & (slopes > 0), slopes, 1)
        lines[:, 1:] = np.dstack([slopes, ys[..., 0] - slopes * xs[..., 0]])
        return lines


def _exact(group: Group) -> Measure:
    search = _Search(group, Matching(1.0, _LONGEST_SERIES, bool(group.settings["contiguous"])))
    members = np.arange(len(group.series))
    return Measure(members, search.scores, 15 * search.cells, details=search.common)


def _tolerant(group: Group) -> Measure:
    settings = group.settings
    rule = Matching(1.0 + settings["epsilon"], min(settings["delta"], _LONGEST_SERIES), False)
    draws = np.random.default_rng(settings["seed"]).random((settings["samples"] + 1, 4))
    search = _Search(group, rule, draws)
    return Measure(np.arange(len(group.series)), search.scores, 20 * search.cells)


METHODS = (
    Method(
        ("subseries", "lcs"),
        "The longest run of equal values, which may skip some, as a share of the longer series.",
        Measure,
        _exact,
        (Option("contiguous", boolean, "Whether it may skip none.", False),),
        ("the key", "the other's key", "similarity", "common"),
    ),
    Method(
        ("tolerant",),
        "The same for values that are nearly equal, once one series is scaled and shifted.",
        Measure,
        _tolerant,
        (
            Option("epsilon", not_negative, "The share by which paired values may differ.", 0.05),
            Option("delta", whole, "How many steps apart they may be.", 3),
            Option("samples", at_most(10_000), "How many scales and shifts to try.", 50),
            SEED,
        ),
    ),
)
