"""MINE PRINCIPAL COMPONENTS."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.kernels.blas import one_blas_thread
from dmql.kernels.workers import abandonable, parallel_map, slices
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.context import Context
from dmql.planner.features.choice import choose_features
from dmql.planner.features.matrix import Matrix
from dmql.planner.features.reader import Bound, Reader
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, Settings, boolean, positive_whole, share
from dmql.planner.task import Outcome, Request, Task, Use
from dmql.sql import literal, named_apart
from dmql.tasks.shared.models.applying import Application
from dmql.tasks.shared.models.data import FeatureData, Part
from dmql.tasks.shared.models.exporting import export, sum_sql
from dmql.tasks.shared.models.learned import load
from dmql.tasks.shared.profiling.columns import check_groups
from dmql.wording import some

_COLUMNS = ("component", "variance", "share", "cumulative")
_MOST_COMPONENTS = 3_000
_CELLS_A_BATCH, _FEWEST_ROWS_A_BATCH, _BATCHES_A_ROUND = 1 << 18, 2_048, 8
_NOISE = 1e-13
"""Of the greatest variance. Less than this is what rounding leaves of none."""


@dataclass(frozen=True)
class Components:
    matrix: Matrix
    mean: Array
    loadings: Array
    """By component and then term."""
    variances: Array
    total: float

    def scores(self, count: int, rows: Rows) -> pa.Table:
        """Another partition may have more components, and the rest are then NULL."""
        lines = self.loadings @ (self.matrix.of(rows, by_row=False) - self.mean[:, None])
        columns = [*map(arrays.floats, lines), *[pa.nulls(len(rows), pa.float64())] * count]
        return arrays.table_of({f"pc{n + 1}": columns[n] for n in range(count)})


def _moments(matrix: Matrix, rows: Rows) -> tuple[Array, Array]:
    """The mean, and the sums of the products about it. The terms are nearly centred already."""
    width = len(matrix.terms)

    def sums(batch: slice) -> tuple[Array, Array]:
        lines = matrix.of(rows.between(batch), by_row=False)
        return lines.sum(axis=1), lines @ lines.T

    totals, products = np.zeros(width), np.zeros((width, width))
    batches = slices(len(rows), max(_CELLS_A_BATCH // width, _FEWEST_ROWS_A_BATCH))
    for turn in slices(len(batches), _BATCHES_A_ROUND):
        for own_totals, own_products in parallel_map(sums, batches[turn]):
            totals += own_totals
            products += own_products
    return totals / len(rows), products - np.outer(totals, totals / len(rows))


def _fit(training: tuple[Rows, Settings, list[str]]) -> Components:
    rows, settings, notices = training
    size, scale, freedom = len(rows), settings["scale"], max(len(rows) - 1, 1)
    fitted = Matrix.for_distances(rows, notices, scale=scale, compress=False)
    sample = math.sqrt(size / freedom) if scale else 1
    matrix = Matrix([t._replace(centre=t.fill, spread=t.spread * sample) for t in fitted.terms])
    if min(size, len(matrix.terms)) > _MOST_COMPONENTS:
        message = f"With so many rows, there can be at most {_MOST_COMPONENTS:,} columns."
        raise Error(message, hint="Name fewer after RELATED TO.")
    if size >= len(matrix.terms):
        mean, products = _moments(matrix, rows)
        squares, vectors = abandonable(partial(np.linalg.eigh, products))
        squares, loadings = squares[::-1].clip(0), vectors.T[::-1]
    else:
        points = matrix.of(rows)
        mean = points.mean(axis=0)
        _, roots, loadings = abandonable(partial(np.linalg.svd, points - mean, False))
        squares = roots**2
    count = int(np.count_nonzero(squares > _NOISE * squares[0]))
    if "share" in settings and count:
        enough = float(settings["share"]) * squares.sum() * (1 - 1e-12)
        count = min(count, int(np.cumsum(squares).searchsorted(enough)) + 1)
    loadings = loadings[: min(count, settings["k"] or count)]
    largest = np.abs(loadings).round(9).argmax(axis=1)[:, None]
    loadings = loadings * np.sign(np.take_along_axis(loadings, largest, axis=1)) + 0.0
    variances = squares / freedom
    return Components(matrix, mean, loadings, variances[: len(loadings)], float(variances.sum()))


class Analysis:
    def __init__(self, request: Request) -> None:
        self._request = request
        check_groups(request)
        self.data = FeatureData(request, features=_features(request))
        self._names = named_apart((own.name for own in self.data.layout.features), _COLUMNS)

    @one_blas_thread()
    def mine(self, part: Part) -> Outcome:
        request, notices = self._request, list[str]()
        if request.context.engine.is_explaining:
            request.context.engine.note("Find the eigenvectors of the covariances.")
            nothing = np.zeros(0)
            return Outcome(self._table(Components(Matrix([]), nothing, nothing, nothing, 1)))
        model = _fit((part.rows, request.settings, notices))
        pairs = zip(part.rows.features, part.rows.values, strict=True)
        if gappy := [own.name for own, line in pairs if np.isnan(line.max())]:
            notices.append(f"Took the mean for the missing values of {some(gappy)}.")
        thresholds = {
            n: float(request.settings[n]) for n in ("k", "share") if n in request.settings
        }
        return Outcome(self._table(model), thresholds, notices, "No attribute varies.", model)

    def _table(self, model: Components) -> pa.Table:
        count, shares = len(model.variances), model.variances / (model.total or 1)
        loadings = model.loadings.reshape(count, len(self._names)).T
        columns = [np.arange(1, count + 1), model.variances, shares, np.cumsum(shares), *loadings]
        return pa.Table.from_arrays(list(map(arrays.to_arrow, columns)), [*_COLUMNS, *self._names])


def _features(request: Request) -> list[Bound]:
    features = choose_features(request.clauses.attributes, Reader(request.source))
    numbers = [own for own in features if not own.feature.is_category]
    others = list({e.name: None for feature, e in features if feature.is_category})
    hint = "To use a category, write a number for it, as in (plan = 'yearly')::INT."
    if not numbers:
        raise Error("Principal components are of numbers and times.", request.source.span, hint)
    if others:
        request.context.notices.append(f"Left out {some(others)}, for being no numbers.")
    return numbers


def _apply(request: Request, entry: Entry) -> pa.Table | str:
    learned = load(entry, request.context, Components)
    count = max(1, *(len(model.variances) for model in learned.models))
    return Application(request, learned).apply(partial(_scores, count))


def _scores(count: int, model: Components, rows: Rows) -> pa.Table:
    return model.scores(count, rows)


def _export(_: Method, entry: Entry, context: Context) -> str | None:
    """A list of the scores."""
    learned = load(entry, context, Components)

    def sql_of(model: Components) -> str:
        terms = model.matrix.sql(learned.layout.features)
        scores = (
            sum_sql([*map("{} * {}".format, map(literal, own.tolist()), terms), literal(offset)])
            for own, offset in zip(
                model.loadings, (-model.loadings @ model.mean).tolist(), strict=True
            )
        )
        return f"[{', '.join(scores)}]"

    return export(learned, sql_of)


TASK = Task(
    names=("PRINCIPAL COMPONENTS", "PCA"),
    summary="The directions in which the numbers vary most, each with a loading for every "
    "attribute. `APPLY` adds the scores `pc1`, `pc2` and so on.",
    columns=(*_COLUMNS, "the attributes"),
    options=(
        Option("k", positive_whole, "The most components. Else all that have any variance."),
        Option("share", share, "Of the variance: the fewest components that explain so much."),
        Option("scale", boolean, "Whether to standardize the numbers first.", True),
    ),
    main_threshold="share",
    clauses=frozenset({"method"}),
    methods=(Method(("pca",), "The eigenvectors of the sample covariances.", Components, _fit),),
    miner=Analysis,
    example="MINE PRINCIPAL COMPONENTS RELATED TO quantity, revenue, profit FROM sales;",
    rows_behind=lambda *_: "true",
    apply=Use(_apply),
    export=_export,
)
