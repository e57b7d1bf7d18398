"""The steps from one group's measure to the other's, for a waterfall chart."""

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.planner.arrays import floats
from dmql.planner.classes import sides_of
from dmql.planner.task import Request
from dmql.tasks.drivers.change import DIVISOR, describe, is_ratio
from dmql.tasks.shared.segments import facts
from dmql.tasks.shared.segments.ratios import ratio_of

_MOST_DRIVERS = 10


def bridge(request: Request, entry: Entry, drivers: pa.Table) -> pa.Table:
    """The second group's `amount`, the first drivers' steps, the rest's, and the first group's.

    Drivers overlap. Here a row counts for the first that holds it, so that the steps add up.
    """
    source, measure = request.source, facts.the_measure(request)
    sides, count = sides_of(request.statement, [], source), min(len(drivers), _MOST_DRIVERS)
    side, (above, *below) = sides.restrict(source), ratio_of(measure, source).columns
    cases = (
        f"WHEN {facts.rows_behind(source, entry.details, drivers.slice(row, 1))} THEN {row}"
        for row in range(count)
    )
    terms = [f"sum({term})" for term in (above, f"abs({above})", *below)]
    cells = [f"CASE {' '.join(cases)} ELSE {count} END", f"CAST({side} <> 0 AS INTEGER)"]
    sums = source.context.read(source.select([*cells, *terms]) + "\nGROUP BY 1, 2")
    steps, groups, *columns = (column.to_pylist() for column in sums.columns)
    totals = np.zeros((count + 1, 2, len(terms)))
    totals[steps, groups] = np.array(columns, np.float64).T
    whole = totals.sum(axis=0)
    _, _, changes, _, _, *mix_and_rate = describe(totals, whole)
    with np.errstate(divide="ignore", invalid="ignore"):
        now, before = whole[:, 0] / (whole[:, DIVISOR] if is_ratio(whole) else 1)
    amounts = [before, *(np.add(*mix_and_rate) if mix_and_rate else changes), now]
    first, *others = (own.name for own in sides.classes)
    names = {"dmql.first": first, "dmql.second": ", ".join(others), "dmql.measure": measure.text}
    return pa.table({"amount": floats(np.array(amounts))}, metadata=names)
