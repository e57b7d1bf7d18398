"""How good a model is: ROC curves, the confusion matrix, and predictions against the truth."""

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import Spec, Variable, layers, marks, numbers, over, texts
from dmql.display.charts.picture import Figure, Fit, NoPictureError, Picture
from dmql.display.charts.plots.bars import MOST_BARS, bars
from dmql.display.charts.plots.grids import heat_map
from dmql.display.charts.plots.points import scatter
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of, number_text, sample_of

_SIDE, _MOST_CLASSES = 380, 20
_PREDICTED = "predicted "


def _metrics(subject: Subject) -> list[str]:
    has_metrics = subject.has("metric", "class") and subject.has_numbers("value")
    return subject.head(100_000).text("metric").members if has_metrics else []


def _diagonal(x: Variable, y: Variable, low: float, high: float) -> Spec:
    dashed = {"type": "line", "color": style.GREY, "strokeDash": [4, 4], "strokeWidth": 1}
    return marks(dashed, (), x=x.like([low, high]), y=y.like([low, high]))


def _roc(subject: Subject) -> Figure:
    if not len(curves := subject.backdrop):
        raise NoPictureError("A ROC curve needs rows of two classes.")
    x = curves["false_rate"].as_share().named("false positive rate")
    y = curves["true_rate"].as_share().named("true positive rate")
    areas = zip(curves.text("class").values, curves["area"].values, strict=True)
    classes = texts("class (area)", (f"{name} ({area:.3f})" for name, area in areas))
    legend = {"orient": "bottom-right", "fillColor": "white", "padding": 6, "labelLimit": 240}
    order = numbers("", np.arange(len(curves)))
    line = marks("line", (), x=x, y=y, color=classes.using(legend=legend), order=order)
    plot = layers(_diagonal(x, y, 0, 1), line, width=_SIDE, height=_SIDE)
    notes = ["The dashed line is guessing."]
    if (count := len(classes.members)) > 1:
        notes.append(f"Each of {count} classes, the largest first, is set against the rest.")
    return Figure(plot, "ROC curve", notes)


def _confusion(subject: Subject) -> Figure:
    cells = subject.take(
        np.array([m.startswith(_PREDICTED) for m in subject.text("metric").values])
    )
    actual, counts = cells.text("class").named("actual"), cells["value"].named("rows")
    predicted = texts(
        "predicted", (m.removeprefix(_PREDICTED) for m in cells.text("metric").values)
    )
    codes = cells.codes("class")
    sizes = np.bincount(codes, counts.values)
    shares = numbers("of the class", counts.values / sizes[codes].clip(1)).as_share()
    largest = [actual.members[code] for code in np.sort(np.argsort(-sizes)[:_MOST_CLASSES])]
    if len(sizes) <= _MOST_CLASSES:
        largest += [name for name in predicted.members if name not in largest][:_MOST_CLASSES]
    kept = np.isin(actual.values, largest) & np.isin(predicted.values, largest)
    plot = heat_map(
        actual[kept].using(scale={"domain": largest}),
        predicted[kept].using(scale={"domain": largest}),
        shares[kept],
        domain=(0, 1),
        captions=counts[kept].spelled(),
        tips=[own[kept] for own in (actual, predicted, counts, shares)],
    )
    note = f"The {_MOST_CLASSES} largest of {len(sizes):,} classes."
    return Figure(plot, "Confusion matrix", [note] * (len(sizes) > _MOST_CLASSES))


def _predictions(subject: Subject) -> Figure:
    pairs = subject.backdrop
    x, y = pairs["actual"], pairs["predicted"]
    both = np.concatenate([x.values[x.is_known], y.values[y.is_known]])
    plot = over(scatter(x, y), _diagonal(x, y, both.min(), both.max()))
    scores = dict(zip(subject.text("metric").values, subject["value"].values, strict=True))
    said = [
        f"{name} {number_text(scores[name])}" for name in ("rmse", "mae", "r2") if name in scores
    ]
    notes = [", ".join(said) + ".", *sample_of(len(pairs), int(pairs.metadata["rows"]))]
    return Figure(plot | {"width": _SIDE, "height": _SIDE}, "Predicted against actual", notes)


def _by_class(subject: Subject) -> Subject:
    """The scores that each class or cluster has on a scale of 1."""
    is_score = np.isin(subject.text("metric").values, ["precision", "recall", "silhouette"])
    return subject.take(is_score & subject.table["class"].is_valid().to_numpy())


def _bars(subject: Subject) -> Figure:
    scores = _by_class(subject)
    codes, metrics = scores.codes("class"), scores.text("metric").members
    shown = scores.take(codes < MOST_BARS)
    series = shown.text("metric").named("") if len(metrics) > 1 else None
    plot = bars(shown.text("class"), shown["value"].named(""), series=series)
    notes = first_of(min(codes.max() + 1, MOST_BARS), codes.max() + 1, "classes")
    return Figure(plot, " and ".join(metrics).capitalize(), notes)


def _with_backdrop(metric: str, subject: Subject) -> Fit:
    return Fit.BEST.when(subject.has_backdrop and metric in _metrics(subject))


def _has_confusion(subject: Subject) -> Fit:
    return Fit.ALSO.when(any(metric.startswith(_PREDICTED) for metric in _metrics(subject)))


PICTURE = (
    Picture(("roc", "roc curve"), lambda subject: _with_backdrop("roc_area", subject), _roc),
    Picture(("scatter",), lambda subject: _with_backdrop("rmse", subject), _predictions),
    Picture(("heat map", "confusion matrix"), _has_confusion, _confusion),
    Picture(("bar",), lambda own: Fit.ALSO.when(_metrics(own) and len(_by_class(own))), _bars),
)
