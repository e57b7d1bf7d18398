"""STING (Wang, Yang and Muntz 1997).

Its levels above the leaves only spare visits to empty cells, of which this grid keeps none.
"""

from dmql.tasks.clusters.cells import CELLS, DENSITY, Cells, Quantized, Signal
from dmql.tasks.clusters.model import Fit
from dmql.tasks.clusters.problem import ClusterMethod, Problem

_ROWS_A_CELL = 6
_WINDOW = (1 / 3,) * 3


def _fit(problem: Problem) -> Fit:
    rows = Quantized(problem, _ROWS_A_CELL)
    counts = Signal.summed(rows.grid.codes(rows.points), None, len(rows.points))
    return rows.fit(
        rows.grid, counts.filtered(_WINDOW, first=-1, stride=1), len(_WINDOW) ** counts.width
    )


METHOD = ClusterMethod(
    ("sting",),
    "Regions of grid cells that, with the cells around them, hold enough rows.",
    Cells,
    _fit,
    (CELLS, DENSITY),
)
