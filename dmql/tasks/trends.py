"""MINE TRENDS: a straight line through time for every cell (Chen et al., 2002)."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.errors import Error
from dmql.kernels.segments import group, tally
from dmql.planner.arrays import Array, floats, to_arrow, to_numpy
from dmql.planner.clock import MICROSECONDS, Clock
from dmql.planner.encoding import encode
from dmql.planner.events import times_of
from dmql.planner.measures import is_measure
from dmql.planner.options import Option, number, share
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.shared.segments import facts
from dmql.tasks.shared.segments.cells import Cells
from dmql.tasks.shared.segments.facts import Facts, Rows, values_of
from dmql.tasks.shared.segments.ratios import ratio_of
from dmql.wording import counted

_COLUMNS = ("items", "slope", "intercept", "r2")
_ENOUGH_POINTS, _MANY_SEGMENTS = 10, 100


class TrendMiner:
    """An aggregate makes a series, a value for each time. A plain column pools its rows."""

    def __init__(self, request: Request) -> None:
        self._request, source = request, request.source
        measure = facts.the_measure(request)
        self._is_series = is_measure(measure, source, columns_first=False)
        time = self._time()
        if self._is_series:
            terms = ratio_of(measure, source).columns
        else:
            terms = [f"({source.expression(measure).sql})::DOUBLE"]
            source.conditions.append(f"{terms[0]} IS NOT NULL")
        self.data = Facts(request, [time, *terms], ["items"], along="the time")
        self._combinations = self.data.combinations(shortest=0)

    def _time(self) -> str:
        source, times = self._request.source, self._request.clauses.sequence_by
        if len(times) != 1:
            place = times[1] if times else self._request.statement.span
            raise Error(
                "A trend needs one time.", place, "Write SEQUENCE BY and a date or a number."
            )
        [time] = times_of(self._request.clauses, source)
        clock = Clock(time, source)
        self._is_calendar = bool(clock.moment)
        unit, is_instant = clock.unit or "day", self._is_calendar and not clock.unit
        if self._is_calendar:
            start = "time" if is_instant and not self._is_series else unit
            notice = f"Slopes are per {unit}, and intercepts are at the first {start}."
            if is_instant and self._is_series:
                notice += f" For finer totals than a day's, write SEQUENCE BY {time.text} AT hour."
            source.context.notices.append(notice)
        source.leave_out_nulls(clock.sql, time.name)
        if is_instant and not self._is_series:
            return f"({clock.sql})::DOUBLE / {MICROSECONDS['day'] * clock.scale}"
        return f"({clock.periods})::DOUBLE"

    def mine(self, part: Rows) -> Outcome:
        times = part.numbers[0]
        # Sums of squares are exact enough only near zero.
        first, centre = (float(times.min()), float(times.mean())) if len(part) else (0, 0)
        offset, times = self._offset(part), times - centre
        cells = (self._series if self._is_series else self._pooled)(part, times, offset)
        count, n, t, y, tt, ty, yy = cells.totals.T
        with np.errstate(divide="ignore", invalid="ignore"):
            run, rise, varies = tt - t * t / n, ty - t * y / n, yy - y * y / n
            is_constant = varies <= 1e-12 * yy + 1e-26 * n * offset**2
            is_level = (rise**2 <= 1e-24 * run * yy) | (varies <= 1e-26 * n * offset**2)
            slope = np.where(is_level, 0, rise / run)
            intercept = offset + (y - slope * t) / n + slope * (first * self._is_calendar - centre)
            r2 = np.where(is_constant, np.nan, (slope * rise / varies).clip(0, 1) + 0.0)
        settings = self._request.settings
        thresholds = {name: float(settings[name]) for name in ("slope", "r2") if name in settings}
        kept = (run > 1e-12 * tt) & (count >= self.data.least_count(part))
        notices = []
        if "count" not in settings and "support" not in settings:
            # A line through few points, or close ones, can be as steep as chance likes.
            least = min(_ENOUGH_POINTS, len(pc.unique(to_arrow(times))) // 2)
            is_short = (n < least) | (run < n * (times.std() / 10) ** 2 if len(part) else False)
            if short := int(np.count_nonzero(kept & is_short)):
                notices.append(
                    f"Left out {counted(short, 'segment')} with too short a series. "
                    "To keep all, add WITH count = 1."
                )
            kept &= ~is_short
        for name, bound in thresholds.items():
            kept &= np.abs(slope if name == "slope" else r2) >= abs(bound) * (1 - 1e-9)
        order = facts.by_size(slope, np.flatnonzero(kept))
        is_sum = self._is_series and len(part.numbers) == 2
        is_exploring = not any(own in settings for own in ("slope", "r2", "count", "support"))
        is_ranked = not (is_sum or self._request.clauses.order_by)
        if is_exploring and is_ranked and len(order) >= _MANY_SEGMENTS:
            is_sure = _beyond_chance(r2[order], n[order])
            if is_sure.any() and not is_sure[0]:
                order = order[np.argsort(~is_sure, kind="stable")]
                notices.append("Chance explains the steepest line, so the sure ones come first.")
        order = order[: self._request.kept_rows]
        columns = [cells.spell(order), *(floats(own[order]) for own in (slope, intercept, r2))]
        why_empty = "No segment has two times and reaches the thresholds."
        return Outcome(
            pa.Table.from_arrays(columns, list(_COLUMNS)), thresholds, notices, why_empty
        )

    def _offset(self, part: Rows) -> float:
        """A usual value to measure from. Not for a sum, whose empty times must stay zero."""
        _, values, *divisors = part.numbers
        size = divisors[0].sum() if divisors else len(part) * (not self._is_series)
        return float(values.sum() / size) if size else 0.0

    def _pooled(self, part: Rows, times: Array, offset: float) -> Cells:
        ones = np.ones(len(part))
        weights = [ones, *_moments(ones, times, part.numbers[1] - offset)]
        return self.data.cells(part, weights, self._combinations)

    def _series(self, part: Rows, times: Array, offset: float) -> Cells:
        """A sum is zero at a time when its cell has no rows, so that slopes add up as cells do."""
        places, distinct = encode(pa.chunked_array([to_arrow(times + 0.0)]))
        moments, members = to_numpy(distinct, np.float64), self.data.members
        kind = part.codes.dtype if len(moments) <= 256 else np.uint32
        codes = np.vstack([part.codes, places], dtype=kind, casting="unsafe")
        widths, is_ratio = [*members.widths, max(len(moments), 1)], len(part.numbers) > 2
        weights = facts.stacked([np.ones(len(part)), *part.numbers[1:]])
        timed = tally(
            codes, widths, weights, [(*own, len(codes) - 1) for own in self._combinations]
        )
        cuboids = {}
        for own, points in zip(self._combinations, timed.values(), strict=True):
            values = values_of(points.totals, is_ratio) - offset
            known = (~np.isnan(values)).astype(np.float64)
            sums = _moments(known, moments[points.codes[-1]], np.nan_to_num(values))
            weights = facts.stacked([points.totals[:, 0], *sums])
            cuboids[own] = group(points.codes, tuple(range(len(own))), members.shape(own), weights)
            if not is_ratio:
                cuboids[own].totals[:, [1, 2, 4]] = len(moments), moments.sum(), moments @ moments
        return Cells(members, cuboids)


def _beyond_chance(r2: Array, points: Array) -> Array:
    """Flags the slopes that pass a t-test, at 5% for all of them together."""
    from scipy.special import stdtrit

    return r2 * (points - 2) > (1 - r2) * stdtrit(points - 2, 0.025 / len(r2)) ** 2


def _moments(counts: Array, times: Array, values: Array) -> list[Array]:
    """The sufficient statistics of a regression, which add up from cell to cell."""
    return [counts, counts * times, values, counts * times**2, times * values, values**2]


TASK = Task(
    names=("TRENDS",),
    summary="A least-squares line through time for each cell, the steepest first.",
    example="MINE TRENDS ANALYZE sum(revenue) RELATED TO region SEQUENCE BY month\n"
    "FROM sales JOIN customers USING (customer_id) JOIN calendar USING (time_id);",
    columns=_COLUMNS,
    options=(
        Option("slope", number, "The least size of a slope."),
        Option("r2", share, "The share of the variance that the line must explain."),
        *facts.SIZE_OPTIONS,
    ),
    main_threshold="slope",
    clauses=frozenset({"analyze", "sequence_by"}),
    miner=TrendMiner,
    rows_behind=facts.rows_behind,
)
