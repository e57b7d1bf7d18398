"""MINE EXCEPTIONS: the cells that their coarser cells fail to predict (Sarawagi et al., 1998)."""

from itertools import combinations
from statistics import NormalDist

import numpy as np
import pyarrow as pa

from dmql.kernels.segments import Columns, row_numbers
from dmql.kernels.workers import parallel_map
from dmql.planner.arrays import Array, floats, strings, to_arrow
from dmql.planner.options import Option, number
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.shared.segments import facts
from dmql.tasks.shared.segments.cells import Cells
from dmql.tasks.shared.segments.effects import comparable, fit
from dmql.tasks.shared.segments.facts import Facts, Rows, values_of
from dmql.tasks.shared.segments.ratios import ratio_of

_COLUMNS = ("items", "value", "expected", "surprise", "drill")
_OUTLYING = 2.5


class ExceptionMiner:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._ratio = ratio_of(facts.the_measure(request), request.source)
        self.data = Facts(request, self._ratio.columns, ["items"])
        self._combinations = self.data.combinations()

    def mine(self, part: Rows) -> Outcome:
        cells = self.data.cells(part, [np.ones(len(part)), *part.numbers], self._combinations)
        least = self.data.least_count(part)
        values = values_of(cells.totals, self._ratio.below is not None)
        fits = parallel_map(lambda own: self._fit(cells, own, values, least), self._combinations)
        expected, surprises = np.hstack(fits)
        sizes = np.abs(surprises)
        bound, notices = self._bound(int(np.count_nonzero(~np.isnan(sizes))))
        found = np.flatnonzero(sizes >= bound)
        found = found[np.argsort(-sizes[found].round(6), kind="stable")][: self._request.kept_rows]
        drills = _drills(cells, np.nan_to_num(sizes), bound)[found]
        columns = [cells.spell(found), *(floats(c[found]) for c in (values, expected, surprises))]
        columns.append(strings(self.data.names).take(to_arrow(drills.clip(0), nulls=drills < 0)))
        why_empty = f"No cell reaches surprise = {bound:g}."
        table = pa.Table.from_arrays(columns, _COLUMNS)
        return Outcome(table, {"surprise": bound}, notices, why_empty)

    def _bound(self, judged: int) -> tuple[float, list[str]]:
        """Under a fixed one, noise would fill the list of a large cube."""
        if given := self._request.settings.given("surprise"):
            return float(given.value), []
        bound = round(-NormalDist().inv_cdf(0.5 / max(judged, 1)), 1)
        if bound <= _OUTLYING:
            return _OUTLYING, []
        return bound, [
            f"Chose surprise = {bound:g}, which noise reaches in about one of the cells."
        ]

    def _fit(self, cells: Cells, columns: Columns, values: Array, least: int) -> Array:
        """Each cell's expected value and its surprise, by the model that fits better."""
        cuboid, values = cells.cuboids[columns], values[cells.ranges[columns]]
        found = np.full((2, len(values)), np.nan)
        kept = np.flatnonzero((cuboid.totals[:, 0] >= least) & ~np.isnan(values))
        margins = []
        for coarser in combinations(columns, len(columns) - 1):
            codes = cuboid.codes[list(map(columns.index, coarser))][:, kept]
            margins.append(_compact(row_numbers(codes, cells.members.shape(coarser))))
        judged = comparable(margins)
        if len(judged) < 3:
            return found
        kept, margins = kept[judged], [_compact(margin[judged]) for margin in margins]
        values, counts = values[kept], cuboid.totals[kept, 0]
        # An average steadies as its rows grow in number, and a sum does so only on logs.
        weights = counts if self._ratio.below else 1 / counts ** (len(columns) > 1)
        best = fit(values, weights, margins)
        if best and values.min() > 0 and len(columns) > 1:
            logs = fit(np.log(values), counts, margins)
            to_beat = _miss(values, best.expected) - 1e-6 * values.sum()
            if logs and _miss(values, np.exp(logs.expected)) < to_beat:
                best = logs._replace(expected=np.exp(logs.expected))
        if best:
            found[:, kept] = best
        return found


def _miss(values: Array, expected: Array) -> float:
    """In all, but for the two greatest, which may be exceptions under either model."""
    return float(np.partition(np.abs(values - expected), -2)[:-2].sum())


def _compact(numbers: Array) -> Array:
    """Renumbers them if they lie too far apart to count by."""
    is_sparse = numbers.max(initial=0) > 2 * len(numbers)
    return np.unique(numbers, return_inverse=True)[1] if is_sparse else numbers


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


TASK = Task(
    names=("EXCEPTIONS",),
    summary="The cells whose measure is far from what their coarser cells predict.",
    example="MINE EXCEPTIONS ANALYZE sum(revenue) RELATED TO product_id, region, year\n"
    "FROM sales JOIN customers USING (customer_id) JOIN calendar USING (time_id);",
    columns=_COLUMNS,
    options=(
        Option(
            "surprise",
            number,
            "How many standard deviations off a cell must be. Else 2.5, or more among many cells.",
        ),
        *facts.SIZE_OPTIONS,
    ),
    main_threshold="surprise",
    clauses=frozenset({"analyze"}),
    miner=ExceptionMiner,
    rows_behind=facts.rows_behind,
)
