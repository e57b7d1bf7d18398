"""How good predictions are, as the rows of EVALUATE."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.arrays import Array

_MOST_CLASSES_WITH_ZEROS = 20


class Metric(NamedTuple):
    name: str
    label: str | None
    value: float
    """NaN where it is undefined."""


def metrics_table(metrics: list[Metric]) -> pa.Table:
    labels = arrays.strings([metric.label or "" for metric in metrics])
    unlabelled = np.array([metric.label is None for metric in metrics], np.bool_)
    values = np.array([metric.value for metric in metrics], np.float64)
    return arrays.table_of(
        {
            "metric": arrays.strings([metric.name for metric in metrics]),
            "class": labels.take(arrays.to_arrow(np.arange(len(metrics)), nulls=unlabelled)),
            "value": arrays.to_arrow(values, nulls=np.isnan(values)),
        }
    )


def class_metrics(
    actual: Array, predicted: Array, probabilities: Array, labels: list[str]
) -> Iterator[Metric]:
    """The labels may go on past the probabilities, for classes that the model has never seen."""
    size = len(labels)
    confusion = np.bincount(actual * size + predicted, minlength=size**2).reshape(size, size)
    right, members, claims = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
    shown = np.flatnonzero(members + claims).tolist()
    with np.errstate(invalid="ignore"):
        by_class = {
            "precision": right / claims,
            "recall": right / members,
            "f1": 2 * right / (members + claims),
            "roc_area": np.full(size, np.nan),
        }
    for code, scores in enumerate(probabilities.T):
        by_class["roc_area"][code] = roc_area(scores[actual == code], scores[actual != code])
    areas = by_class["roc_area"][~np.isnan(by_class["roc_area"])]
    yield Metric("accuracy", None, right.sum() / len(actual))
    yield Metric("majority_accuracy", None, members.max() / len(actual))
    yield Metric("roc_area", None, areas.mean() if len(areas) else np.nan)
    yield Metric("rows", None, len(actual))
    for name, values in by_class.items():
        yield from (Metric(name, labels[code], values[code]) for code in shown)
    for code in shown:
        for other in shown:
            if confusion[code, other] or len(shown) <= _MOST_CLASSES_WITH_ZEROS:
                yield Metric(f"predicted {labels[other]}", labels[code], confusion[code, other])


def roc_area(positives: Array, negatives: Array) -> float:
    """The chance that a positive outscores a negative, with a tie as a half."""
    if not len(positives) or not len(negatives):
        return np.nan
    positives, negatives = np.sort(positives), np.sort(negatives)
    beaten = np.searchsorted(negatives, positives) + np.searchsorted(negatives, positives, "right")
    return int(beaten.sum()) / (2 * len(positives) * len(negatives))


def number_metrics(actual: Array, predicted: Array) -> Iterator[Metric]:
    unit = max(np.abs(actual).max(), np.abs(predicted).max()) or 1  # Squares must not overflow.
    with np.errstate(invalid="ignore"):  # An infinite prediction leaves the errors undefined.
        errors, variance = predicted / unit - actual / unit, (actual / unit).var()
    squared = np.mean(errors**2)
    yield Metric("rmse", None, np.sqrt(squared) * unit)
    yield Metric("mae", None, np.abs(errors).mean() * unit)
    yield Metric("r2", None, 1 - squared / variance if actual.min() < actual.max() else np.nan)
    yield Metric("rows", None, len(actual))
