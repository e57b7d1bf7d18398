"""Reads the two groups' rows, and lists the drivers that reach the thresholds."""

from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.blas import one_blas_thread
from dmql.planner.arrays import floats
from dmql.planner.classes import sides_of, statement_of
from dmql.planner.options import Option, number
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request
from dmql.tasks.drivers.change import DIVISOR, describe, is_ratio, totals_of
from dmql.tasks.drivers.pursuit import Pursuit
from dmql.tasks.shared.segments import facts
from dmql.tasks.shared.segments.facts import Facts, Rows
from dmql.tasks.shared.segments.ratios import ratio_of

COLUMNS = ("items", "value", "other_value", "change", "share", "unexpected", "mix", "rate")
_BOUNDS = ("change", "share", "unexpected")
OPTIONS = (
    *(Option(name, number, f"The least size of a driver's `{name}`.") for name in _BOUNDS),
    *facts.SIZE_OPTIONS,
)

_USUAL_LIMIT = 20


class DriverMiner:
    def __init__(self, request: Request) -> None:
        self._request, source = request, request.source
        measure = facts.the_measure(request)
        if not request.clauses.classes:
            hint = "Add FOR now WHERE ... VERSUS before WHERE ..."
            raise Error("This statement needs two groups to compare.", request.statement.span, hint)
        self._sides = sides_of(request.statement, [], source)
        label = self._sides.restrict(source)
        numbers = [f"{label} = 0", *ratio_of(measure, source).columns]
        self.data = Facts(request, numbers, ["items"], along="the two groups")
        self._combinations = self.data.combinations()

    @one_blas_thread()
    def mine(self, part: Rows) -> Outcome:
        request, settings, is_first = self._request, self._request.settings, part.numbers[0]
        has_both = bool(is_first.any() and not is_first.all())
        if not (has_both or request.source.partitions or request.context.engine.is_explaining):
            self._sides.refuse_empty(int(is_first.any()))
        thresholds = {name: float(settings[name]) for name in _BOUNDS if name in settings}
        whole, most = totals_of(part), max(request.clauses.limit or 0, _USUAL_LIMIT)
        why_empty = "Every segment moved like the whole."
        if not has_both:
            why_empty = "There are no two groups to compare."
        elif is_ratio(whole) and not whole[:, DIVISOR].all():
            has_both, why_empty = False, "The measure has no value in one of the groups."
        pursuit = Pursuit(self.data, part, self._combinations, whole)
        drivers = list(islice(pursuit.drivers(lists_all=bool(thresholds)), (most + 1) * has_both))

        totals = np.array([driver.totals for driver in drivers]).reshape(-1, *whole.shape)
        columns = dict(zip(COLUMNS[1:], describe(totals, whole), strict=False))
        is_kept = np.ones(len(drivers), np.bool_)
        for name, bound in thresholds.items():
            is_kept &= np.abs(columns[name]) >= abs(bound) * (1 - 1e-12)
        notices = []
        if is_kept[most:].any() and not request.clauses.limit:
            notices.append(f"These are the first {most} drivers. For more, add LIMIT.")
        if drivers and all(driver.is_noise for driver in drivers):
            notices.append("No segment moved by more than chance would explain.")
        order = facts.by_size(columns["unexpected"], np.flatnonzero(is_kept[:most]))
        items = pursuit.cells.spell(np.array([driver.cell for driver in drivers], np.int64)[order])
        numbers = (floats(column[order]) for column in columns.values())
        return Outcome(
            pa.Table.from_arrays([items, *numbers], ["items", *columns]),
            thresholds,
            notices,
            "No driver reaches the thresholds." if drivers else why_empty,
        )


def rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """Those of both groups."""
    classes = sides_of(statement_of(details), [], source).classes
    either = " OR ".join(f"({own.condition})" for own in classes)
    return f"({either}) AND {facts.rows_behind(source, details, row)}"
