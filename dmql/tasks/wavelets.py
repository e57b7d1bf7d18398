"""MINE WAVELETS: a series as differences between neighbouring stretches, at every scale."""

import numpy as np

from dmql.planner.arrays import Array
from dmql.planner.task import Finished, Request, Task
from dmql.tasks.shared.series import haar
from dmql.tasks.shared.series.behind import whole_series
from dmql.tasks.shared.series.blocks import Columns, by_block, finished, largest_first, reordered
from dmql.tasks.shared.series.examples import POWER
from dmql.tasks.shared.series.filters import filled
from dmql.tasks.shared.series.reader import CLAUSES, GAPS, SeriesData

_PLACES = ("level", "position", "steps")


def _coefficients(values: Array) -> Columns:
    parts = haar.by_level(filled(values))
    coefficients, widths = np.hstack(parts), np.array([part.shape[1] for part in parts])
    order = largest_first(np.abs(coefficients))
    # The mean is level 0, and spans as many steps as the coarsest detail.
    numbers = np.arange(len(parts))
    levels = np.repeat((-numbers % len(parts)).astype(np.int8), widths).take(order).astype(np.int64)
    firsts = (np.cumsum(widths) - widths)[-numbers]
    return {
        "level": levels,
        "position": order - (firsts - 1).take(levels),
        "steps": (1 << np.where(numbers, numbers, numbers[-1])).take(levels),
        "coefficient": reordered(order, coefficients)[0],
        "count": np.full(len(values), order.shape[1]),
    }


def _mine(request: Request) -> Finished:
    data = SeriesData(request)
    request.context.engine.note("Take each series' Haar transform.")
    found, series = by_block(data.series, _coefficients, is_light=True), data.series
    columns = {name: found[name].astype(np.int64, copy=False) for name in _PLACES}
    rows = columns["position"] - 1
    rows *= columns["steps"]
    if data.size > 1:
        rows += np.repeat(series.starts[:-1], found["count"])
    times = series.times.take(rows)
    table = data.table(times, columns | {"coefficient": found["coefficient"]})
    data.labels = [*data.labels, *_PLACES]
    return finished(data, table, found["count"])


TASK = Task(
    names=("WAVELETS", "WAVELET TRANSFORM"),
    summary="The Haar coefficients of a series, the largest first.",
    columns=("the time", *_PLACES, "coefficient"),
    options=(GAPS,),
    main_threshold=None,
    clauses=CLAUSES,
    miner=_mine,
    example=f"MINE WAVELETS {POWER} LIMIT 5",
    rows_behind=whole_series,
)
