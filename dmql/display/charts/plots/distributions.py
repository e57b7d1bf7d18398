"""Histograms and box plots, drawn from summaries so that the number of rows does not matter."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import Array, Spec, Variable, layers, marks, numbers, texts
from dmql.display.charts.plots.bars import row_axis

_FEWEST_BINS, _MOST_BINS = 8, 40
MOST_OUTLIERS = 60
_BOX_ROW = 34
_PIECE = 32_768


def histogram(
    lows: Variable,
    highs: Variable,
    counts: Variable,
    *,
    tips: Sequence[Variable] | None = None,
    width: float = style.WIDTH,
    height: float = style.HEIGHT,
) -> Spec:
    """`lows` names the axis. Bins of unequal widths want densities in place of counts."""
    bins = marks(
        {"type": "rect", "stroke": "white", "strokeWidth": 0.5 if len(lows) <= 100 else 0},
        [lows.named("from"), highs.named("to"), counts] if tips is None else tips,
        x=lows.using(scale={"zero": False, "nice": False}, axis={"grid": False}),
        x2=highs,
        y=counts,
        y2={"datum": 0},
    )
    return layers(bins, width=width, height=height)


def binned(values: Variable) -> tuple[Variable, Variable, Variable]:
    """Equal bins with round edges, as `histogram` takes them. Some values must be finite."""
    known = values.known.values
    low, high = float(known.min()), float(known.max())
    wanted = min(max(round(2 * len(known) ** (1 / 3)), _FEWEST_BINS), _MOST_BINS)
    step = _round_step(high / wanted - low / wanted or abs(low) / 10 or 1)
    step = max(step, 4 * math.ulp(max(abs(low), abs(high))))
    pieces = np.array_split(known, len(known) // _PIECE + 1)  # Each fits the processor's cache.
    if all(np.all(piece == piece.round()) for piece in pieces):
        step = max(step, 1)

    def places(some: Array) -> Array:
        return np.floor(some / step + 1e-9)  # The nudge keeps 0.3 / 0.1 from falling short.

    first, last = places(np.array([low, high]))
    size = int(last - first) + 1
    counts = sum(
        np.bincount((places(own) - first).astype(np.int64), minlength=size) for own in pieces
    )
    edges = (first + np.arange(size + 1)) * step
    return values.like(edges[:-1]), values.like(edges[1:]), numbers("rows", counts)


def _round_step(least: float) -> float:
    least = max(least, 1e-300)
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least * 0.8)


class Box(NamedTuple):
    label: str
    low: float
    """Where the left whisker ends."""
    first_quartile: float
    median: float
    third_quartile: float
    high: float
    outliers: Sequence[float] = ()


def box_of(label: str, values: Array) -> Box:
    """Tukey's box of some finite numbers. Of many outliers it keeps some, and both extremes."""
    first, median, third = np.quantile(values, [0.25, 0.5, 0.75])
    reach = 1.5 * (third - first)
    is_inside = (values >= first - reach) & (values <= third + reach)
    inside, beyond = values[is_inside], np.unique(values[~is_inside])
    if len(beyond) > MOST_OUTLIERS:
        beyond = beyond[np.linspace(0, len(beyond) - 1, MOST_OUTLIERS).round().astype(np.int64)]
    low, high = inside.min(initial=first), inside.max(initial=third)
    return Box(label, low, first, median, third, high, beyond.tolist())


def box_plot(boxes: Sequence[Box], name: str, *, width: float = style.WIDTH - 80) -> Spec:
    """One under another, on one axis of that name."""
    rows = row_axis(texts("", (box.label for box in boxes)))
    titles = ("low whisker", "first quartile", "median", "third quartile", "high whisker")
    five = [numbers(title, [box[at] for box in boxes]) for at, title in enumerate(titles, 1)]
    low, first, median, third, high = five
    owners = np.repeat(np.arange(len(boxes)), [len(box.outliers) for box in boxes])
    outliers = numbers(name, [value for box in boxes for value in box.outliers])
    axis = {"title": name or None, "scale": {"zero": False, "padding": 8}}
    body = {"type": "bar", "height": 18, "color": "#9dbbe6", "stroke": style.BLUE}
    middle = {"type": "tick", "size": 18, "thickness": 2.5, "color": style.INK, "opacity": 1}
    dot = {"type": "point", "size": 16, "strokeWidth": 1, "opacity": 0.6}
    return layers(
        marks("rule", (), y=rows, x=high.using(**axis), x2=low),
        marks(body, [rows, *five], y=rows, x=first.using(**axis), x2=third),
        marks(middle, (), y=rows, x=median.using(**axis)),
        marks(dot, y=rows[owners], x=outliers.using(**axis)) if len(owners) else None,
        width=width,
        height=_BOX_ROW * len(boxes),
    )
