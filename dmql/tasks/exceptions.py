"""MINE EXCEPTIONS: the cells that their coarser cells fail to predict (Sarawagi et al., 1998)."""

import math
from itertools import combinations

import numpy as np
import pyarrow as pa

from dmql.kernels.segments import Columns, row_numbers
from dmql.kernels.workers import check_stop, parallel_map
from dmql.planner.arrays import Array, floats, strings, to_arrow
from dmql.planner.options import Option, number
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.segments import facts
from dmql.tasks.segments.cells import Cells
from dmql.tasks.segments.facts import Facts, Rows, values_of
from dmql.tasks.segments.ratios import ratio_of

_COLUMNS = ("items", "value", "expected", "surprise", "drill")
_OUTLYING = 2.5
_MOST_ROUNDS = 50


class ExceptionMiner:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._ratio = ratio_of(facts.the_measure(request), request.source)
        self.data = Facts(request, self._ratio.columns, ["items"])
        self._combinations = self.data.combinations()

    def mine(self, part: Rows) -> Outcome:
        cells = self.data.cells(part, [np.ones(len(part)), *part.numbers], self._combinations)
        bound, least = float(self._request.settings["surprise"]), self.data.least_count(part)
        values = values_of(cells.totals, self._ratio.below is not None)
        fits = parallel_map(lambda own: self._fit(cells, own, values, least), self._combinations)
        expected, surprises = np.hstack(fits)
        sizes = np.abs(surprises)
        found = np.flatnonzero(sizes >= bound)
        found = found[np.argsort(-sizes[found].round(6), kind="stable")][: self._request.kept_rows]
        drills = _drills(cells, np.nan_to_num(sizes), bound)[found]
        columns = [cells.spell(found), *(floats(c[found]) for c in (values, expected, surprises))]
        columns.append(strings(self.data.names).take(to_arrow(drills.clip(0), nulls=drills < 0)))
        why_empty = f"No cell reaches surprise = {bound:g}."
        return Outcome(pa.Table.from_arrays(columns, _COLUMNS), {"surprise": bound}, [], why_empty)

    def _fit(self, cells: Cells, columns: Columns, values: Array, least: int) -> Array:
        """Each cell's expected value and its surprise, by the model that fits better."""
        cuboid, values = cells.cuboids[columns], values[cells.ranges[columns]]
        found = np.full((2, len(values)), np.nan)
        kept = np.flatnonzero((cuboid.totals[:, 0] >= least) & ~np.isnan(values))
        if len(kept) < 3:
            return found
        values, counts, margins = values[kept], cuboid.totals[kept, 0], []
        for places in combinations(range(len(columns)), len(columns) - 1):
            shape = [cells.members.widths[columns[place]] for place in places]
            numbers = row_numbers(cuboid.codes[list(places)][:, kept], shape)
            margins.append(np.unique(numbers, return_inverse=True)[1])
        # An average steadies as its rows grow in number, and a sum does so only on logs.
        models = [_model(values, counts if self._ratio.below else 1 / counts, margins)]
        if values.min() > 0 and len(columns) > 1:
            logs, surprises = _model(np.log(values), counts, margins)
            models.append((np.exp(logs), surprises))
        misses = [np.median(np.abs(values - expected)) for expected, _ in models]
        is_log_better = misses[-1] < misses[0] - 1e-6 * np.abs(values).mean()
        found[:, kept] = models[-1 if is_log_better else 0]
        return found


def _drills(cells: Cells, sizes: Array, bound: float) -> Array:
    """For each cell, the attribute with the greatest surprise just below it, or else -1."""
    best, greatest = np.full(len(cells), -1), np.zeros(len(cells))
    for columns, place in cells.ranges.items():
        found = np.flatnonzero(sizes[place] >= bound)
        found = found[np.argsort(sizes[place][found])]  # The last to be written wins.
        for at, column in enumerate(columns if columns[1:] and len(found) else ()):
            codes = np.delete(cells.cuboids[columns].codes[:, found], at, axis=0)
            parents, own = cells.find(columns[:at] + columns[at + 1 :], codes), sizes[place][found]
            is_greater = own > greatest[parents] * (1 + 1e-9)
            best[parents[is_greater]], greatest[parents[is_greater]] = column, own[is_greater]
    return best


def _model(values: Array, weights: Array, margins: list[Array]) -> tuple[Array, Array]:
    """Expected values, fitted without the outliers, and the residuals over their spread."""
    root, residuals = np.sqrt(weights), _residuals(values, weights, margins)
    spread = _root_mean_square(residuals * root)
    if spread <= 1e-9 * np.abs(values).max() * root.max():
        return values - residuals, np.zeros(len(values))
    # Fitting uses up freedom, which caps how far out a residual can lie.
    free = max(math.prod(1 - (margin.max() + 1) / len(values) for margin in margins), 1e-3)
    freedom = max(free * len(values), 1.6)
    reach = freedom * -math.expm1(-(_OUTLYING**2) / (freedom - 1.5))
    is_usual = np.abs(residuals * root) < spread * math.sqrt(reach if freedom > 3 else math.inf)
    if not is_usual.all():
        residuals = _residuals(values, weights * np.where(is_usual, 1, 1e-9), margins)
    # A lone attribute's members differ by nature, so there the outliers count toward the spread.
    usual = _root_mean_square((residuals * root)[is_usual]) if margins[1:] else 0
    if usual > 1e-3 * spread:  # Fitted cells miss by less than the noise, and the others by more.
        return values - residuals, residuals * root / usual * np.where(is_usual, free**0.5, free)
    return values - residuals, residuals * root / spread


def _root_mean_square(values: Array) -> float:
    return math.sqrt(values @ values / max(len(values), 1))


def _residuals(values: Array, weights: Array, margins: list[Array]) -> Array:
    """Takes each coarser cuboid's mean out in turn. With every cell present, one round is exact."""
    residuals, totals = values.copy(), [np.bincount(margin, weights) for margin in margins]
    for _ in range(_MOST_ROUNDS):
        check_stop()
        before = residuals.copy()
        for margin, total in zip(margins, totals, strict=True):
            residuals -= (np.bincount(margin, residuals * weights) / total)[margin]
        if np.abs(residuals - before).max() <= 1e-11 * np.abs(residuals).max() * len(values) ** 1.5:
            break
    return residuals


TASK = Task(
    names=("EXCEPTIONS",),
    summary="The cells whose measure is far from what their coarser cells predict.",
    columns=_COLUMNS,
    options=(
        Option("surprise", number, "How many standard deviations off a cell must be.", _OUTLYING),
        facts.max_length(3),
        *facts.SIZE_OPTIONS,
    ),
    main_threshold="surprise",
    clauses=frozenset({"analyze"}),
    miner=ExceptionMiner,
    rows_behind=facts.rows_behind,
)
