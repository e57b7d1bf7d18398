"""Numbers a fit's clusters, and writes a row for each."""

import numpy as np
import pyarrow as pa

from dmql.engines.duckdb_engine import Engine
from dmql.planner.arrays import Array, strings, to_arrow
from dmql.planner.encoding import group_rows
from dmql.planner.features.feature import Feature
from dmql.planner.features.rows import Rows
from dmql.sql import named_apart
from dmql.tasks.clusters.model import Fit
from dmql.tasks.clusters.problem import Problem
from dmql.tasks.clusters.profile import described
from dmql.tasks.clusters.sums import Profile
from dmql.wording import counted, some

COLUMNS = ("cluster", "count", "description")


def cluster_table(rows: Rows, problem: Problem, fit: Fit, engine: Engine) -> tuple[pa.Table, Array]:
    """The result, and the model's `numbers`. The labels are those of `rows`."""
    features, space = rows.features, problem.space
    sizes = np.bincount(fit.labels + 1, minlength=fit.model.label_count + 1)[1:]
    if noise := len(rows) - int(sizes.sum()):
        problem.notices.append(f"Left out {counted(noise, 'row')} as noise.")
    if sizes.any():
        points = problem.points if rows is problem.rows else None
        profile = Profile.of(rows, space, fit.labels, sizes, points)
        centres, descriptions = described(profile, features, space)
    else:
        centres, descriptions = np.zeros((len(features), len(sizes))), []
    if fit.medoids is not None:
        centres = problem.rows.values[:, fit.medoids]
    clusters = Clusters(sizes, centres, fit.columns)
    if problem.pairs.given is None:
        return clusters.with_centres(features, descriptions, engine), clusters.numbers
    [item], order, numbers = features, clusters.order, clusters.numbers[fit.labels]
    groups = group_rows(numbers.astype(np.uint32), len(order) + 1)[1:]
    members = [rows.codes(0)[own] for own in groups]
    items = item.in_own_units(np.concatenate([np.zeros(0), *members]), engine)
    starts = to_arrow(np.cumsum([0, *sizes[order]], dtype=np.int32))
    names, shown = ["members"], [pa.ListArray.from_arrays(starts, items)]
    if fit.medoids is not None:
        names, shown = ["medoid", *names], [_centres(item, centres[0, order], engine), *shown]
    texts = [some([item.categories[code] for code in own]) for own in members]
    return clusters.table(names, shown, texts), clusters.numbers


class Clusters:
    """Labels, in the order of the result."""

    def __init__(
        self, sizes: Array, centres: Array, columns: tuple[tuple[str, Array], ...] = ()
    ) -> None:
        # Ties go by the centres, which do not depend on the order of rows as labels do.
        self.order = np.lexsort((*centres[::-1], -sizes))[: np.count_nonzero(sizes)]
        self.numbers = np.zeros(len(sizes) + 1, np.int64)
        self.numbers[self.order] = np.arange(1, len(self.order) + 1)
        self._centres = centres[:, self.order]
        leading = (("cluster", self.numbers), ("count", sizes), *columns)
        self._leading = {name: to_arrow(values[self.order]) for name, values in leading}

    def with_centres(
        self, features: list[Feature], descriptions: list[str], engine: Engine
    ) -> pa.Table:
        shown = [_centres(f, own, engine) for f, own in zip(features, self._centres, strict=True)]
        texts = [descriptions[label] for label in self.order]
        return self.table([feature.name for feature in features], shown, texts)

    def table(self, names: list[str], shown: list[pa.Array], texts: list[str]) -> pa.Table:
        names = [*self._leading, *named_apart(names, [*self._leading, *COLUMNS]), COLUMNS[-1]]
        return pa.Table.from_arrays([*self._leading.values(), *shown, strings(texts)], names)


def _centres(feature: Feature, values: Array, engine: Engine) -> pa.Array:
    is_share = isinstance(feature.element, str)
    return to_arrow(values) if is_share else feature.in_own_units(values, engine)
