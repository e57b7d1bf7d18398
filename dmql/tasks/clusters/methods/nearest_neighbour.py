"""Nearest-neighbour clustering."""

import numpy as np

from dmql.errors import Error
from dmql.kernels.points.neighbours import squared_radius
from dmql.tasks.clusters.model import Fit, Prototypes
from dmql.tasks.clusters.problem import ClusterMethod, Problem
from dmql.tasks.shared.distances.options import GIVEN, MANHATTAN, RADIUS
from dmql.tasks.shared.distances.pairs import blocks

MOST_ROWS = 50_000


def _fit(problem: Problem) -> Fit:
    if problem.radius is None:
        hint = "Add WITH radius = a distance. USING dbscan chooses one itself."
        raise Error(f"{problem.method} needs to know how near a row must be to join.", hint=hint)
    labels, opened, reach = np.empty(len(problem), np.int64), 0, squared_radius(problem.radius)
    for block in blocks(len(problem), len(problem)):
        for row, distances in enumerate(problem.pairs.between(block, 0, block.stop), block.start):
            if row and distances[earlier := distances[:row].argmin()] ** 2 <= reach:
                labels[row] = labels[earlier]
            else:
                labels[row], opened = opened, opened + 1
    return Fit(Prototypes(problem.space, problem.points, labels), labels)


METHOD = ClusterMethod(
    ("nearest_neighbour", "nearest_neighbor"),
    "Each row in turn joins its nearest earlier row within the radius, or opens a cluster.",
    Prototypes,
    _fit,
    (RADIUS,),
    example="MINE CLUSTERS RELATED TO age, support_calls FROM customers\n"
    "USING nearest_neighbour WITH radius = 10;",
    most_rows=(MOST_ROWS, "dbscan"),
    distances=(MANHATTAN, GIVEN),
)
