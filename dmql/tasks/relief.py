"""MINE RELIEF: weighs attributes by each row's nearest rows (Kira and Rendell 1992)."""

from itertools import pairwise
from typing import Any

import numpy as np

from dmql.errors import Error
from dmql.kernels.points.relief import contrast_gaps
from dmql.kernels.workers import parallel_map, slices
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.features.choice import choose_features
from dmql.planner.features.reader import Reader
from dmql.planner.features.rows import Rows
from dmql.planner.options import Option, at_most, positive_whole, share
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.shared.models.data import FeatureData, Part
from dmql.tasks.shared.models.options import SEED
from dmql.tasks.shared.supervised.target import bind_target, check_classes

MOST_COMPARISONS = 10**10

_COLUMNS = ("attribute", "weight")
_DISTANCES_A_PIECE = 1 << 17
_STEPS = 4
"""Numbers this part of their range apart are wholly unlike. Else categories would be slighted."""


class _Data(FeatureData):
    def saved(self) -> dict[str, Any]:
        return {"view": self._view_over(self._inputs, ["attribute"])}


class _Miner:
    def __init__(self, request: Request) -> None:
        self._settings, target = request.settings, bind_target(request, is_class=True)
        reader = Reader(request.source)
        features = choose_features(request.clauses.attributes, reader, target.expression)
        self.data = _Data(request, target, features=features)
        assert self.data.layout.target
        check_classes(self.data.layout.target, request)
        request.context.engine.note("Compare each row with its nearest, in its class and outside.")

    def mine(self, part: Part) -> Outcome:
        settings, notices = self._settings, list[str]()
        rows, classes = part.rows, part.target.astype(np.int64)
        if len(rows) > (size := settings["sample"]):
            notices.append(f"Took {size:,} of the {len(rows):,} rows (sample).")
            taken = np.random.default_rng(settings["seed"]).permutation(rows.fixed_order(classes))
            rows, classes = rows.take(taken[:size]), classes[taken[:size]]
        if len(rows) ** 2 * len(rows.features) > MOST_COMPARISONS:
            message = f"This would compare more than {MOST_COMPARISONS:,} pairs of values."
            raise Error(message, hint="Give a smaller sample, or fewer attributes.")
        weights, why_empty = np.zeros(0), "There are no two classes to compare."
        if len(np.unique(classes)) > 1:
            weights = _weights(_positions(rows), classes, settings["k"]).round(12)
            why_empty = "No attribute has that weight."
        order = np.argsort(-weights, kind="stable")
        thresholds = {"weight": float(settings["weight"])} if "weight" in settings else {}
        order = order[weights[order] >= thresholds.get("weight", -np.inf)]
        names = arrays.strings([rows.features[column].name for column in order])
        columns = dict(zip(_COLUMNS, (names, arrays.floats(weights[order])), strict=True))
        return Outcome(arrays.table_of(columns), thresholds, notices, why_empty=why_empty)


def _positions(rows: Rows) -> Array:
    """Values that are wholly unlike, as NULL is from any other, lie 1 or more apart."""
    positions = np.full(rows.values.shape, -1.0)
    for feature, values, placed in zip(rows.features, rows.values, positions, strict=True):
        is_known = np.isfinite(values)
        known = values[is_known]
        if len(known) and not feature.is_category:
            halves = known / 2  # The whole range could overflow.
            known = (halves - halves.min()) / (np.ptp(halves) or 1) * _STEPS
        placed[is_known] = known
    return positions


def _weights(positions: Array, classes: Array, k: int) -> Array:
    """The mean of how far a row is from its nearest of other classes, less those of its own.

    All classes weigh the same, or even noise would set the rows of a large one apart.
    """
    positions = positions.take(np.argsort(classes, kind="stable"), axis=1)
    ends = np.bincount(classes).cumsum().tolist()
    judged = [slice(start, stop) for start, stop in pairwise([0, *ends]) if stop - start > 1]
    pieces = [
        (slice(own.start + piece.start, own.start + piece.stop), own)
        for own in judged
        for piece in slices(own.stop - own.start, 1 + _DISTANCES_A_PIECE // len(classes))
    ]

    def summed(piece: tuple[slice, slice]) -> Array:
        rows, own = piece
        return contrast_gaps(positions, rows, own, k) / (own.stop - own.start)

    return sum(parallel_map(summed, pieces), np.zeros(len(positions))) / max(len(judged), 1)


def _no_rows(*_: object) -> str:
    raise Error("An attribute's weight has no source rows of its own.")


TASK = Task(
    names=("RELIEF",),
    summary="Weighs attributes by how they set each row apart from the nearest of other classes, "
    "and not from the nearest of its own.",
    columns=_COLUMNS,
    options=(
        Option("weight", share, "The least weight of an attribute that is listed."),
        Option("k", at_most(1_000), "How many nearest rows to take on each side.", 10),
        Option("sample", positive_whole, "The most rows to use.", 2_000),
        SEED,
    ),
    main_threshold="weight",
    clauses=frozenset({"analyze"}),
    miner=_Miner,
    example="MINE RELIEF ANALYZE churned FROM customers",
    rows_behind=_no_rows,
)
