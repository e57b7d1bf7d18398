"""WaveCluster (Sheikholeslami, Chatterjee and Zhang 1998)."""

import math

from dmql.planner.options import Option, at_most, one_of
from dmql.tasks.clusters.cells import CELLS, DENSITY, Cells, Grid, Quantized, Signal
from dmql.tasks.clusters.model import Fit
from dmql.tasks.clusters.problem import ClusterMethod, Problem

_ROWS_A_CELL = 12
"""For the cells that the transform leaves."""
_ROOT = math.sqrt(3)
LOW_PASS = {
    "haar": (1 / 2, 1 / 2),
    "db2": ((1 + _ROOT) / 8, (3 + _ROOT) / 8, (3 - _ROOT) / 8, (1 - _ROOT) / 8),
    "cdf22": (-1 / 8, 2 / 8, 6 / 8, 2 / 8, -1 / 8),
    "spline": (1 / 8, 3 / 8, 3 / 8, 1 / 8),
}
"""Each adds up to 1, so that the band is in rows a cell at every level."""


def _fit(problem: Problem) -> Fit:
    taps, levels = LOW_PASS[problem.settings["wavelet"]], problem.settings["levels"]
    rows = Quantized(problem, _ROWS_A_CELL, coarsening=2**levels)
    grid = rows.grid
    band = Signal.summed(grid.codes(rows.points), None, len(rows.points))
    lag = sum(place * tap for place, tap in enumerate(taps)) - 0.5
    for _ in range(levels):  # A coarse cell lies around its filter's centre of mass.
        band = band.filtered(taps, first=0, stride=2)
        grid = Grid(grid.origin + lag * grid.side, 2 * grid.side)
    return rows.fit(grid, band, sum(tap**2 for tap in taps) ** (-band.width * levels))


METHOD = ClusterMethod(
    ("wavecluster",),
    "Regions in which the low-pass band of a wavelet transform of the grid's counts is strong.",
    Cells,
    _fit,
    (
        CELLS,
        DENSITY,
        Option(
            "wavelet",
            one_of(*LOW_PASS),
            "`haar`, `db2`, `cdf22` or the quadratic `spline`.",
            "spline",
        ),
        Option("levels", at_most(8), "How often the transform halves the grid.", 1),
    ),
)
