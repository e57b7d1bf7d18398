"""MINE WAVELETS: a series as differences between neighbouring stretches, at every scale."""

import numpy as np

from dmql.planner.arrays import Array
from dmql.planner.task import Finished, Request, Task
from dmql.tasks.series import haar
from dmql.tasks.series.behind import whole_series
from dmql.tasks.series.blocks import Columns, by_block, finished, largest_first
from dmql.tasks.series.examples import POWER
from dmql.tasks.series.filters import filled
from dmql.tasks.series.reader import CLAUSES, GAPS, SeriesData

_PLACES = ("level", "position", "steps")


def _coefficients(values: Array) -> Columns:
    """Those that lie wholly in the padding are zero, and are left out."""
    coefficients = haar.transform(filled(values))
    size = coefficients.shape[1]
    depths = np.maximum(np.frexp(np.arange(size))[1] - 1, 0).astype(np.int64)
    positions, steps = np.maximum(np.arange(size) - (1 << depths), 0), size >> depths
    levels = np.append(0, size.bit_length() - 1 - depths[1:])
    is_real = positions * steps < values.shape[1]
    order = np.flatnonzero(is_real)[largest_first(np.abs(coefficients[:, is_real]))]
    return {
        "level": levels[order],
        "position": (positions + 1)[order],
        "steps": steps[order],
        "coefficient": np.take_along_axis(coefficients, order, axis=1),
        "count": np.full(len(values), is_real.sum()),
    }


def _mine(request: Request) -> Finished:
    data = SeriesData(request)
    request.context.engine.note("Take each series' Haar transform.")
    found, series = by_block(data.series, _coefficients), data.series
    owners = np.repeat(np.arange(data.size), found["count"].astype(np.int64))
    columns = {name: found[name].astype(np.int64, copy=False) for name in _PLACES}
    times = series.times[series.starts[owners] + (columns["position"] - 1) * columns["steps"]]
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
