"""The most unusual rows: among the others, or by their scores."""

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import Variable, marks, over, texts
from dmql.display.charts.picture import Figure, Fit, NoPictureError, Picture
from dmql.display.charts.plots.bars import bars
from dmql.display.charts.plots.callouts import called_out
from dmql.display.charts.plots.points import scatter
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of, shortened

_NAMED, _MOST_BARS = 10, 15


def _are_outliers(subject: Subject) -> bool:
    return subject.has_numbers("score") and subject.columns[-2:] == ["score", "reason"]


def _reasons(subject: Subject) -> Variable:
    """Each follows its row's number, which DRILL THROUGH takes."""
    reasons = subject.text("reason").values
    return texts("", (f"{row}. {reason}" for row, reason in enumerate(reasons, 1)))


def _scatter(subject: Subject) -> Figure:
    usual, top = subject.backdrop, subject.head(_NAMED)
    names = [name for name in usual.columns if top.has_numbers(name) and usual[name].is_known.any()]
    if len(names) < 2:
        raise NoPictureError("A scatter plot needs two columns of numbers to have been mined.")
    across, up = sorted(names, key=lambda name: -_oddness(top[name], usual[name]))[:2]
    x, y = top[across], top[up]
    is_placed = x.is_known & y.is_known
    if not is_placed.any():
        raise NoPictureError("The first outliers lack the numbers to place them by.")
    x, y, reasons = x[is_placed], y[is_placed], _reasons(top)[is_placed]
    red = {"type": "circle", "color": style.RED, "size": 60, "opacity": 1}
    plot = over(
        scatter(usual[across], usual[up], color=style.GREY) | {"width": 460},
        marks(red, [reasons, top["score"][is_placed], x, y], x=x, y=y),
    )
    names_shown = reasons.like([shortened(text, 70) for text in reasons.values])
    total = int(usual.metadata["rows"])
    among = f"{len(usual):,} random rows of {total:,}" if len(usual) < total else "all rows"
    notes = [f"The first {len(top)} are red, among {among}."]
    notes += [f"They stand out most in these 2 of {len(names):,} numbers."] * (len(names) > 2)
    notes += [f"{(~is_placed).sum()} of them lack one of the two."] * int(not is_placed.all())
    return Figure(called_out(plot, x, y, names_shown), "Outliers", notes)


def _oddness(outliers: Variable, usual: Variable) -> float:
    known = usual.values[usual.is_known]
    gaps = np.abs(outliers.values[outliers.is_known] - known.mean()) / (known.std() or np.inf)
    return float(gaps.sum())


def _bars(subject: Subject) -> Figure:
    shown = subject.head(_MOST_BARS)
    notes = first_of(len(shown), len(subject), "rows")
    return Figure(bars(_reasons(shown), shown["score"]), "Outliers", notes)


def _scatter_fits(subject: Subject) -> Fit:
    is_mined = subject.task == "OUTLIERS" and subject.has_backdrop
    return Fit.BEST.when(is_mined and _are_outliers(subject))


PICTURE = (
    Picture(("scatter",), _scatter_fits, _scatter),
    Picture(("bar",), lambda subject: Fit.ALSO.when(_are_outliers(subject)), _bars),
)
