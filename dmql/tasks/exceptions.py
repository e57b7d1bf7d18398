"""MINE EXCEPTIONS: the cells that their coarser cells fail to predict (Sarawagi et al., 1998)."""

import numpy as np
import pyarrow as pa

from dmql.kernels.segments import Columns, Cuboid, places_in, row_numbers
from dmql.planner.arrays import Array, strings, to_arrow
from dmql.planner.options import Option, number
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.segments import facts
from dmql.tasks.segments.facts import Facts, Rows, numbers_column, values_of
from dmql.tasks.segments.ratios import ratio_of

_COLUMNS = ("items", "value", "expected", "surprise", "drill")
_OUTLYING = 2.5
_MOST_ROUNDS = 50


class ExceptionMiner:
    def __init__(self, request: Request) -> None:
        self._settings = request.settings
        self._ratio = ratio_of(facts.the_measure(request), request.source)
        self.data = Facts(request, self._ratio.columns, ["items"])
        self._combinations = self.data.combinations()

    def mine(self, part: Rows) -> Outcome:
        tallied = self.data.tally(part, [np.ones(len(part)), *part.numbers], self._combinations)
        cuboids = dict(zip(self._combinations, tallied, strict=True))
        bound, least = float(self._settings["surprise"]), self.data.least_count(part)
        fits = {own: self._fit(own, cuboid, least) for own, cuboid in cuboids.items()}
        sizes = {own: np.abs(np.nan_to_num(fit[:, 2])) for own, fit in fits.items()}
        segments, rows, drills = [], [np.zeros((0, 3))], [np.zeros(0, np.int64)]
        for own, cuboid in cuboids.items():
            if len(cells := np.flatnonzero((sizes[own] >= bound) & ~np.isnan(fits[own][:, 2]))):
                segments += [(own, members) for members in cuboid.codes.T[cells].tolist()]
                rows.append(fits[own][cells])
                drills.append(self._drills(own, cuboids, sizes, bound)[cells])
        numbers, drill = np.concatenate(rows), np.concatenate(drills)
        order = np.argsort(-np.abs(numbers[:, 2]).round(6), kind="stable")
        columns = [self.data.spell([segments[index] for index in order])]
        columns += map(numbers_column, numbers[order].T)
        columns.append(
            strings(self.data.names).take(to_arrow(drill[order].clip(0), nulls=drill[order] < 0))
        )
        why_empty = f"No cell reaches surprise = {bound:g}."
        return Outcome(
            pa.Table.from_arrays(columns, list(_COLUMNS)), {"surprise": bound}, [], why_empty
        )

    def _fit(self, columns: Columns, cuboid: Cuboid, least: int) -> Array:
        """Each cell's value, expected value and surprise, by the model that fits better."""
        is_ratio = self._ratio.below is not None
        values, counts = values_of(cuboid.totals, is_ratio), cuboid.totals[:, 0]
        found = np.column_stack([values, *np.full((2, len(values)), np.nan)])
        cells = np.flatnonzero((counts >= least) & ~np.isnan(values))
        values, counts = values[cells], counts[cells]
        margins = []
        for left_out in range(len(columns)):
            shape = [self.data.widths[c] for at, c in enumerate(columns) if at != left_out]
            numbers = row_numbers(np.delete(cuboid.codes[:, cells], left_out, axis=0), shape)
            margins.append(np.unique(numbers, return_inverse=True)[1])
        if len(cells) < 3:
            return found
        # An average steadies as its rows grow in number, and a sum does so only on logs.
        models = [_model(values, counts if is_ratio else 1 / counts, margins)]
        if values.min() > 0 and len(columns) > 1:
            logs, surprises = _model(np.log(values), counts, margins)
            models.append((np.exp(logs), surprises))
        misses = [np.median(np.abs(values - expected)) for expected, _ in models]
        is_log_better = misses[-1] < misses[0] - 1e-9 * np.abs(values).mean()
        found[cells, 1], found[cells, 2] = models[-1 if is_log_better else 0]
        return found

    def _drills(
        self,
        own: Columns,
        cuboids: dict[Columns, Cuboid],
        sizes: dict[Columns, Array],
        bound: float,
    ) -> Array:
        """For each cell, the attribute with the greatest surprise just below it, or else -1."""
        cuboid, shape = cuboids[own], [self.data.widths[column] for column in own]
        best, greatest = np.full(len(cuboid.totals), -1), np.full(len(cuboid.totals), bound)
        for column in range(len(self.data.widths)):
            if (finer := tuple(sorted({*own, column}))) in cuboids and finer != own:
                parents = places_in(
                    cuboid, np.delete(cuboids[finer].codes, finer.index(column), axis=0), shape
                )
                below = np.zeros(len(best))
                np.maximum.at(below, parents, sizes[finer])
                best[below > greatest] = column
                greatest = np.maximum(greatest, below * (1 + 1e-9))
        return best


def _model(values: Array, weights: Array, margins: list[Array]) -> tuple[Array, Array]:
    """Expected values, fitted without the outliers, and the residuals over their spread."""
    root, tiny = np.sqrt(weights), 1e-9 * np.abs(values).max() * np.sqrt(weights.max())
    residuals = _residuals(values, weights, margins)
    spread = float(np.sqrt(np.mean((residuals * root) ** 2)))
    if spread <= tiny:
        return values - residuals, np.zeros(len(values))
    is_usual = np.abs(residuals * root) < _OUTLYING * spread
    residuals = _residuals(values, weights * np.where(is_usual, 1, 1e-12), margins)
    # A lone attribute's members differ by nature, so there the outliers count toward the spread.
    usual = float(np.sqrt(np.mean((residuals * root)[is_usual] ** 2))) if margins[1:] else 0
    # Fitting uses up freedom, and makes the residuals smaller than the noise.
    freedom = float(np.prod([1 - (margin.max() + 1) / len(values) for margin in margins]))
    spread = usual / np.sqrt(max(freedom, 1e-3)) if usual > 1e-3 * spread else spread
    return values - residuals, residuals * root / spread


def _residuals(values: Array, weights: Array, margins: list[Array]) -> Array:
    """Takes each coarser cuboid's mean out in turn. With every cell present, one round is exact."""
    residuals, totals = values.copy(), [np.bincount(margin, weights) for margin in margins]
    for _ in range(_MOST_ROUNDS):
        before = residuals.copy()
        for margin, total in zip(margins, totals, strict=True):
            residuals -= (np.bincount(margin, residuals * weights) / total)[margin]
        if np.abs(residuals - before).max() <= 1e-7 * np.abs(residuals).max():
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
