"""EVALUATE: on rows that the user names, or else by cross-validation."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.kernels.workers import Units
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature
from dmql.planner.features.reader import Bound
from dmql.planner.features.rows import learn_rows
from dmql.planner.options import Option, Settings, positive_whole
from dmql.planner.task import Request, Use
from dmql.tasks.shared.models.applying import Application, in_batches
from dmql.tasks.shared.models.data import FeatureData, Part
from dmql.tasks.shared.models.options import SEED
from dmql.tasks.shared.supervised.curves import class_curves, predictions
from dmql.tasks.shared.supervised.fitted import Fitted, fit, load_fitted
from dmql.tasks.shared.supervised.metrics import class_metrics, metrics_table, number_metrics
from dmql.tasks.shared.supervised.target import bind_target, check_classes
from dmql.tasks.shared.supervised.witnesses import Overlap
from dmql.wording import counted, some

_FOLDS = Option("folds", positive_whole, "Without `ON`: how many parts are held out in turn.", 5)


class _Trial(NamedTuple):
    actual: Array
    predicted: Array
    probabilities: Array


def _try(fitted: Fitted, target: Feature, part: Part) -> _Trial:
    size = fitted.model.batch_size()
    if not target.is_category:
        numbers = np.concatenate(in_batches(fitted.model.predict, part.rows, size))
        return _Trial(part.target, numbers, np.zeros((len(part), 0)))
    answers = in_batches(
        partial(fitted.classify, class_count=len(target.categories)), part.rows, size
    )
    return _Trial(part.target.astype(np.int64), *map(np.concatenate, zip(*answers, strict=True)))


_Report = Callable[[_Trial, list[str]], pa.Table]


def _pooled(trials: list[_Trial]) -> _Trial:
    """Of all partitions and folds."""
    return _Trial(*map(np.concatenate, zip(*trials, strict=True)))


def _metrics(trial: _Trial, labels: list[str]) -> pa.Table:
    if not labels:
        return metrics_table(list(number_metrics(trial.actual, trial.predicted)))
    return metrics_table(list(class_metrics(*trial, labels)))


def _curves(trial: _Trial, labels: list[str]) -> pa.Table:
    if not labels:
        return predictions(trial.actual, trial.predicted)
    return class_curves(trial.actual, trial.probabilities, labels)


def _on_source(report: _Report, request: Request, entry: Entry) -> pa.Table:
    learned, notices = load_fitted(request.method, entry, request.context), request.context.notices
    application, target = Application(request, learned), learned.layout.target
    assert target
    if given := request.settings.given("folds"):
        raise Error("Folds are for cross-validation.", given.span, "Remove ON and its source.")
    truth = Bound(target, request.source.require(target.origin))
    table = application.reader.read([*application.bound, truth])
    if request.context.engine.is_explaining:
        request.context.engine.note("Apply the model, and compare it with the truth.")
        return metrics_table([])
    actual, labels = _truth(target, table.select([len(application.bound)]))
    if unlabelled := int(np.isnan(actual).sum()):
        notices.append(f"Left out {counted(unlabelled, 'row')} with no {target.name}.")
    if new := labels[len(target.categories) :]:
        if len(new) > 1 and not (actual < len(target.categories)).any():
            message = f"{entry.name} predicts {some(target.categories)}, and these rows have"
            raise Error(f"{message} only {some(new)}.", hint=f"Spell {target.name} alike in both.")
        notices.append(f"{entry.name} has never seen, so never predicts, the class {some(new)}.")

    rows, parts = application.parts(table)
    trials, overlap = [], Overlap()
    for number, members in parts:
        fitted, kept = learned.models[number], members[~np.isnan(actual[members])]
        if len(kept):
            part = Part(rows if len(kept) == len(rows) else rows.take(kept), actual[kept])
            trials.append(_try(fitted, target, part))
            overlap.add(fitted.witnesses, part)
    if not trials:
        raise Error("There are no rows to evaluate the model on.", request.source.span)
    notices += overlap.notices(entry.name)
    return report(_pooled(trials), labels)


def _truth(target: Feature, column: pa.Table) -> tuple[Array, list[str]]:
    """Each row's value, and the classes: first the model's, and then any new ones."""
    rows = learn_rows([target], column)
    if not target.is_category:
        return rows.values[0], []
    labels = list(dict.fromkeys(target.categories + rows.features[0].categories))
    places = {label: place for place, label in enumerate(labels)}
    codes = np.array([*map(places.get, rows.features[0].categories), np.nan, np.nan])
    return codes[rows.codes(0)], labels


def _cross_validate(
    report: _Report, request: Request, entry: Entry, settings: Settings
) -> pa.Table:
    given = settings.given("folds")
    if given and given.value < 2:
        raise Error("Cross-validation needs at least 2 folds.", given.span)
    is_class = entry.details["task"] == "CLASSIFICATION"
    data = FeatureData(request, bind_target(request, is_class=is_class))
    target, context = data.layout.target, request.context
    assert target
    check_classes(target, request)
    if context.engine.is_explaining:
        context.engine.note("Hold out each fold in turn, and learn from the others.")
        return metrics_table([])
    trials, most = [], 0
    for part in data.parts():
        count = min(settings["folds"], len(part))
        folds, most = assign_folds(part.target, count, settings["seed"]), max(most, count)
        for fold in Units(range(count if count > 1 else 0)):
            held, rest = (part.take(np.flatnonzero((folds == fold) == own)) for own in (1, 0))
            trials.append(_try(fit(request, target, rest, []), target, held))
    if not trials:
        raise Error("Cross-validation needs at least 2 rows.")
    context.notices.append(
        f"Cross-validated in {most:,} stratified folds: "
        "each row was predicted by a model that had not seen it."
    )
    return report(_pooled(trials), target.categories)


def assign_folds(target: Array, count: int, seed: int) -> Array:
    """Deals the rows out in the order of their targets, so each fold has its share of each."""
    shuffled = np.random.default_rng(seed).permutation(len(target))
    folds = np.empty(len(target), np.int64)
    folds[shuffled[np.argsort(target[shuffled], kind="stable")]] = np.arange(len(target)) % count
    return folds


def _use(report: _Report) -> Use:
    return Use(partial(_on_source, report), (_FOLDS, SEED), partial(_cross_validate, report))


EVALUATE = replace(_use(_metrics), backdrop=_use(_curves))
