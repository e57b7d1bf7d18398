"""Shares of a whole."""

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import Spec, Variable, layers, marks, numbers
from dmql.display.charts.words import told_apart

MOST_SLICES = 9
_RADIUS, _SMALLEST_WRITTEN = 140, 0.03


def pie(labels: Variable, values: Variable) -> Spec:
    """Clockwise from the largest. The smallest of many are merged, and none may be negative."""
    order = np.argsort(-values.values, kind="stable")
    kept = order if len(order) <= MOST_SLICES else order[: MOST_SLICES - 1]
    names, sizes = labels[kept].spelled().values.tolist(), values.values[kept].tolist()
    colours = style.palette(len(kept))
    if rest := len(order) - len(kept):
        names, colours = [*names, f"{rest:,} others"], [*colours, style.GREY]
        sizes.append(values.values[order[len(kept) :]].sum())
    slices = labels[:0].spelled().like(told_apart(names)).using(scale={"range": colours})
    shares = numbers("share", np.array(sizes) / sum(sizes)).as_share()
    ends = 2 * np.pi * shares.values.cumsum()

    def turned(back: float) -> Variable:
        return numbers("", ends - 2 * np.pi * back * shares.values).using(scale=None, stack=None)

    arc = {"type": "arc", "innerRadius": 70, "outerRadius": _RADIUS, "stroke": "white"}
    is_large = shares.values >= _SMALLEST_WRITTEN
    return layers(
        marks(
            arc,
            [slices, values.like(sizes), shares],
            theta=turned(1),
            theta2=turned(0),
            color=slices,
        ),
        marks(
            {"type": "text", "radius": _RADIUS + 22, "fontSize": 12},
            (),
            theta=turned(0.5)[is_large],
            text=shares[is_large].spelled(),
        ),
        width=2 * _RADIUS + 90,
        height=2 * _RADIUS + 60,
    )
