"""What lies behind the metrics of EVALUATE, for a chart."""

import numpy as np
import pyarrow as pa

from dmql.planner.arrays import Array
from dmql.tasks.shared.models.sample import SAMPLE_ROWS
from dmql.tasks.shared.supervised.metrics import roc_area

_MOST_CURVES, _MOST_CORNERS = 8, 250
_CURVES = pa.schema(
    {"class": pa.string(), **dict.fromkeys(("area", "false_rate", "true_rate"), pa.float64())}
)


def class_curves(actual: Array, probabilities: Array, labels: list[str]) -> pa.Table:
    """Each of the largest classes against the rest. Of two, which mirror each other, the rarer."""
    sizes = np.bincount(actual, minlength=len(labels))[: probabilities.shape[1]]
    codes = np.argsort(-sizes, kind="stable")[:_MOST_CURVES].tolist()
    curves = (
        roc_curve(labels[code], probabilities[:, code], actual == code)
        for code in (codes[1:] if len(labels) == len(codes) == 2 else codes)
    )
    return pa.concat_tables([_CURVES.empty_table(), *curves])


def roc_curve(label: str, scores: Array, is_positive: Array) -> pa.Table:
    """The rates at each threshold, or at some that lie evenly along the curve."""
    if is_positive.all() or not is_positive.any():
        return _CURVES.empty_table()
    positives, negatives = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
    thresholds = np.unique(scores)[::-1]
    false, true = (
        np.append(0, 1 - np.searchsorted(own, thresholds) / len(own))
        for own in (negatives, positives)
    )
    corners = np.arange(len(false))
    if len(corners) > _MOST_CORNERS:
        stops = np.searchsorted(false + true, np.linspace(0, 2, _MOST_CORNERS))
        corners = np.union1d(stops, (stops - 1).clip(0))
    area = roc_area(positives, negatives)
    columns = [[label] * len(corners), [area] * len(corners), false[corners], true[corners]]
    return pa.table(columns, schema=_CURVES)


def predictions(actual: Array, predicted: Array) -> pa.Table:
    drawn = np.random.default_rng(0).permutation(len(actual))[:SAMPLE_ROWS]
    columns = {"actual": actual[drawn], "predicted": predicted[drawn]}
    return pa.table(columns, metadata={"dmql.rows": str(len(actual))})
