"""MINE CONCORDANCE: whether what tells classes apart in one data set does so in another."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.blas import one_blas_thread
from dmql.kernels.workers import parallel_map
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.classes import Class, listed_classes, without_class_columns
from dmql.planner.features.choice import choose_features
from dmql.planner.features.feature import Feature
from dmql.planner.features.reader import Bound, Reader
from dmql.planner.options import Option, at_most, positive_whole
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.contrasts.cuts import information
from dmql.tasks.shared.models.data import FeatureData, Part
from dmql.tasks.shared.models.options import BINS, SEED
from dmql.tasks.shared.supervised.members import Recipe, Trials, classify
from dmql.tasks.shared.supervised.model import Training
from dmql.tasks.shared.supervised.rules.items import Items
from dmql.tasks.shared.supervised.target import bind_target, check_classes
from dmql.wording import counted, some

MOST_SETS = 10

_LABELS = ("metric", "learned_from", "tested_on")
_COLUMNS = (*_LABELS, "value", "baseline", "deviation")
_MOST_TOP = 50
_CELLS_WORTH_THREADS = 50_000
"""On fewer, threads would only queue for Python."""


class _Figure(NamedTuple):
    metric: str
    learned_from: int
    tested_on: int
    value: float


class _Data(FeatureData):
    """The last feature is a row's data set."""

    def saved(self) -> dict[str, Any]:
        return {"view": self._view_over(self._inputs[:-1], list(_LABELS))}


class _Miner:
    def __init__(self, request: Request) -> None:
        self._request, source, clauses = request, request.source, request.clauses
        self._recipe = Recipe.named(clauses.method) if clauses.method else Recipe.of("tree")
        self._sets = listed_classes(clauses, source, with_rest=True)
        if not 2 <= len(self._sets) <= MOST_SETS:
            hint = "Write FOR a WHERE ... VERSUS b WHERE ..."
            message = f"This statement compares from 2 to {MOST_SETS} data sets."
            raise Error(message, request.statement.span, hint)
        target = bind_target(request, is_class=True)
        side = self._side(self._sets)
        features = choose_features(clauses.attributes, Reader(source), target.expression)
        kept = without_class_columns(
            [own.expression for own in features], request.statement, source
        )
        names = {expression.name for expression in kept}
        features = [own for own in features if own.expression.name in names]
        self.data = _Data(request, target, features=[*features, side])
        assert self.data.layout.target
        check_classes(self.data.layout.target, request)
        request.context.engine.note("Learn from each data set, and test on the others.")

    def _side(self, sets: list[Class]) -> Bound:
        """Keeps the source to the rows of the sets, which must not overlap."""
        source, tests = self._request.source, [f"({own.condition})" for own in sets]
        source.conditions.append(" OR ".join(tests))
        held = " + ".join(f"CASE WHEN {test} THEN 1 ELSE 0 END" for test in tests)
        if source.context.read(f"{source.select(['1'], f'{held} > 1')} LIMIT 1"):
            message = "Some rows are in several data sets, so a model would be tested on its own."
            raise Error(message, self._request.clauses.classes[-1].condition)
        cases = " ".join(f"WHEN {test} THEN '{number}'" for number, test in enumerate(tests))
        side = replace(source.bind(f"CASE {cases} END", source.span), name="the data set")
        return Bound(Feature.of(side, "category"), side)

    @one_blas_thread()
    def mine(self, part: Part) -> Outcome:
        settings, notices = self._request.settings, list[str]()
        rows, side = part.rows.split(len(part.rows.features) - 1)
        sides = np.array(side.features[0].categories, np.int64)[side.codes(0)]
        sizes = np.bincount(sides, minlength=len(self._sets))
        if sizes.min() < 2:
            message = f"The data set {self._sets[sizes.argmin()].name} has fewer than 2 rows."
            if not (self._request.source.partitions or self._request.context.engine.is_explaining):
                raise Error(message, self._request.source.span)
            return Outcome(self._table([], np.zeros((1, 0))), notices=[message])
        random = np.random.default_rng(settings["seed"])
        shuffled = random.permutation(part.rows.fixed_order(part.target))
        members = [shuffled[sides[shuffled] == n][: settings["sample"]] for n in range(len(sizes))]
        if sizes.max() > settings["sample"]:
            notices.append(f"Took at most {settings['sample']:,} rows of each data set (sample).")
        memory, classes = self._request.context.engine.settings.memory, part.target.astype(np.int32)
        whole = Training(rows, classes, int(classes.max()) + 1, None, settings, [], memory)
        top = min(
            settings["top"] or min(-(-len(rows.features) // 4), _MOST_TOP), len(rows.features)
        )
        figures = list(self._figures(whole, members, top, notices))
        pooled, ends = np.concatenate(members), np.cumsum(list(map(len, members)))[:-1]
        orders = [random.permutation(pooled) for _ in range(settings["samples"])]

        def values(order: Array) -> list[float]:
            return [own.value for own in self._figures(whole, np.split(order, ends), top, [])]

        is_large = len(pooled) * len(rows.features) >= _CELLS_WORTH_THREADS
        by_chance = parallel_map(values, orders) if is_large else list(map(values, orders))
        return Outcome(self._table(figures, np.array(by_chance)), {"top": top}, notices)

    def _figures(
        self, whole: Training, members: list[Array], top: int, notices: list[str]
    ) -> Iterator[_Figure]:
        sets = [whole.take(own) for own in members]
        best = [_most_telling(training, top) for training, _ in sets]
        for first, second in combinations(range(len(sets)), 2):
            shared = [whole.rows.features[n].name for n in best[first] if n in best[second]]
            notices.append(
                f"Of their {counted(top, 'most telling attribute')}, {self._sets[first].name} and "
                f"{self._sets[second].name} share {some(shared) or 'none'}."
            )
            yield _Figure("overlap", first, second, len(shared) / top)
        models = [self._recipe.fit(training).model for training, _ in sets]
        own = [Trials.of([self._recipe], training).accuracies[0] for training, _ in sets]
        accuracies = {(number, number): accuracy for number, accuracy in enumerate(own)}
        for first, second in permutations(range(len(sets)), 2):
            chosen = sets[first][1][classify(models[first], sets[second][0].rows)[0]]
            accuracies[first, second] = np.mean(chosen == whole.target[members[second]])
        for first, second in permutations(range(len(sets)), 2):
            ratio = accuracies[first, second] / own[second] if own[second] else np.nan
            yield _Figure("transfer", first, second, ratio)
        yield from (_Figure("accuracy", *pair, accuracies[pair]) for pair in sorted(accuracies))

    def _table(self, figures: list[_Figure], by_chance: Array) -> pa.Table:
        names = [own.name for own in self._sets]
        deviations = by_chance.std(axis=0, ddof=1) if len(by_chance) > 1 else by_chance[0] * np.nan
        numbers = np.array([own.value for own in figures]), by_chance.mean(axis=0), deviations
        columns = [
            arrays.strings([own.metric for own in figures]),
            arrays.strings([names[own.learned_from] for own in figures]),
            arrays.strings([names[own.tested_on] for own in figures]),
            *map(arrays.floats, numbers),
        ]
        return arrays.table_of(dict(zip(_COLUMNS, columns, strict=True)))


def _most_telling(training: Training, top: int) -> list[int]:
    """By information gain. One that gains nothing is not among them."""
    items, count = Items.of(training), training.class_count
    cells = items.cells.astype(np.int64) * count + training.target
    counts = np.bincount(cells.reshape(-1), minlength=len(items.conditions) * count)
    columns = [condition.column for condition in items.conditions]
    left = np.bincount(columns, information(counts.reshape(-1, count).astype(np.float64)))
    gains = (information(np.bincount(training.target).astype(np.float64)) - left).round(9)
    return [n for n in np.argsort(-gains, kind="stable")[:top].tolist() if gains[n] > 0]


def _no_rows(*_: object) -> str:
    hint = "To see how the data sets differ, write MINE CONTRASTS with the same FOR and VERSUS."
    raise Error("A figure of concordance has no source rows of its own.", hint=hint)


TASK = Task(
    names=("CONCORDANCE",),
    summary="Whether data sets, named by `FOR` and `VERSUS`, agree on what tells the classes after "
    "`ANALYZE` apart. `USING` names a method of classification.",
    columns=_COLUMNS,
    options=(
        Option(
            "top",
            positive_whole,
            f"How many telling attributes to compare. Else a quarter, up to {_MOST_TOP}.",
        ),
        Option("samples", at_most(1_000), "How many random splits give the baseline.", 10),
        Option("sample", positive_whole, "The most rows to take from a data set.", 10_000),
        BINS,
        SEED,
    ),
    main_threshold=None,
    clauses=frozenset({"analyze", "classes", "method"}),
    miner=_Miner,
    example="MINE CONCORDANCE ANALYZE churned FOR young WHERE age < 30 FROM customers",
    rows_behind=_no_rows,
)
