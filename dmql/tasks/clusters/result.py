"""Numbers a fit's clusters, and writes a row for each."""

import numpy as np
import pyarrow as pa

from dmql.engines.duckdb_engine import Engine
from dmql.planner.arrays import Array, strings, to_arrow
from dmql.planner.context import counted, some
from dmql.planner.encoding import group_rows
from dmql.planner.features.feature import Feature
from dmql.planner.features.rows import Rows
from dmql.planner.results import named_apart
from dmql.tasks.clusters.model import Fit
from dmql.tasks.clusters.problem import Problem
from dmql.tasks.clusters.profile import profile
from dmql.tasks.distances.pairs import Pairs

COLUMNS = ("cluster", "count", "description")


def cluster_table(rows: Rows, problem: Problem, fit: Fit, engine: Engine) -> tuple[pa.Table, Array]:
    """The result, and the model's `numbers`. The labels are those of `rows`."""
    features = rows.features
    sizes = np.bincount(fit.labels + 1, minlength=fit.model.label_count + 1)[1:]
    if noise := len(rows) - int(sizes.sum()):
        problem.notices.append(f"Left out {counted(noise, 'row')} as noise.")
    if sizes.any():
        space, points = problem.space, problem.points
        if rows is not problem.rows:
            space = space.without_categories()
            points = space.points(rows)
        centres, descriptions = profile(rows, Pairs(space, points), fit.labels, sizes)
    else:
        centres, descriptions = np.zeros((len(features), len(sizes))), []
    if fit.medoids is not None:
        centres = problem.rows.values[:, fit.medoids]
    # Ties go by the centres, which do not depend on the order of rows as labels do.
    order = np.lexsort((*centres[::-1], -sizes))[: np.count_nonzero(sizes)]
    numbers = np.zeros(len(sizes) + 1, np.int64)
    numbers[order] = np.arange(1, len(order) + 1)

    leading = {"cluster": numbers[order], "count": sizes[order]}
    leading |= {name: values[order] for name, values in fit.columns}
    if problem.pairs.given is None:
        names = [feature.name for feature in features]
        shown = [_centres(f, own[order], engine) for f, own in zip(features, centres, strict=True)]
        texts = [descriptions[label] for label in order]
    else:
        [item], clusters = features, numbers[fit.labels].astype(np.uint32)
        members = [rows.codes(0)[own] for own in group_rows(clusters, len(order) + 1)[1:]]
        items = item.in_own_units(np.concatenate([np.zeros(0), *members]), engine)
        starts = to_arrow(np.cumsum([0, *sizes[order]], dtype=np.int32))
        names, shown = ["members"], [pa.ListArray.from_arrays(starts, items)]
        if fit.medoids is not None:
            names, shown = ["medoid", *names], [_centres(item, centres[0, order], engine), *shown]
        texts = [some([item.categories[code] for code in own]) for own in members]
    columns = [*map(to_arrow, leading.values()), *shown, strings(texts)]
    names = [*leading, *named_apart(names, [*leading, *COLUMNS]), COLUMNS[-1]]
    return pa.Table.from_arrays(columns, names), numbers


def _centres(feature: Feature, values: Array, engine: Engine) -> pa.Array:
    is_share = isinstance(feature.element, str)
    return to_arrow(values) if is_share else feature.in_own_units(values, engine)
