"""Names a few points of a scatter plot in its right margin, where no name hides another."""

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import Spec, Variable, marks, over
from dmql.display.charts.plots.canvas import spread, written

_LINE = 18


def called_out(plot: Spec, x: Variable, y: Variable, labels: Variable) -> Spec:
    """`plot` is a `scatter`, and these points are among its own."""
    first, width, height = plot["layer"][0], plot["width"], plot["height"]
    heights = [row["y"] for own in plot["layer"] for row in own["data"]["values"]]
    low, high = min(known := [own for own in heights if own is not None]), max(known)
    wanted = (high - y.values) / (high - low or 1) * (height - 20) + 10
    places = spread(wanted, _LINE, 6, height - 6)
    leaders = [
        marks(
            {"type": "rule", "color": style.GREY, "strokeWidth": 0.7},
            (),
            x=x[at : at + 1],
            y=y[at : at + 1],
            x2={"value": width + 10},
            y2={"value": round(float(place), 1)},
        )
        for at, place in enumerate(places)
    ]
    ring = {"type": "point", "size": 75, "color": style.INK, "strokeWidth": 1, "opacity": 1}
    leaders.append(marks(ring, (), x=x, y=y))
    for leader in leaders:
        leader["encoding"] |= {axis: first["encoding"][axis] for axis in "xy"}
    names = written(np.full(len(labels), width + 14), places, labels, limit=480)
    return over(plot, *leaders, names)
