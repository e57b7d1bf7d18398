"""Scatter plots, alone and as a matrix."""

from collections.abc import Sequence
from typing import Any

from dmql.display.charts import style
from dmql.display.charts.marks import Spec, Variable, layers, marks
from dmql.display.charts.plots.distributions import binned, histogram

MOST_POINTS = 3000
MOST_MATRIX_POINTS, MOST_MATRIX_COLUMNS = 600, 5
_MATRIX_WIDTH = 600


def scatter(
    x: Variable,
    y: Variable,
    colours: Variable | None = None,
    *,
    sizes: Variable | None = None,
    tips: Sequence[Variable] | None = None,
    **look: Any,
) -> Spec:
    """`look` is for the dots, such as `color` or `size`. More dots are smaller and fainter."""
    size, opacity = (60, 0.8) if len(x) <= 200 else (28, 0.6) if len(x) <= 1000 else (16, 0.55)
    dot = {"type": "circle", "size": size, "opacity": opacity, **look}
    return layers(
        marks(dot, tips, x=_loose(x), y=_loose(y), color=colours, size=sizes),
        height=style.HEIGHT + 60,
    )


def scatter_matrix(columns: Sequence[Variable], colours: Variable | None = None) -> Spec:
    """Each pair once, under a histogram of each column. Each must have some finite values."""
    side, rows = min(200, _MATRIX_WIDTH // len(columns)), []
    dot = {"type": "circle", "size": 14, "opacity": 0.6}
    for row, y in enumerate(columns):
        is_last = row == len(columns) - 1
        cells = [
            layers(
                marks(
                    dot,
                    (),
                    x=_edge(_loose(x), side, is_shown=is_last),
                    y=_edge(_loose(y), side, is_shown=place == 0),
                    color=colours,
                ),
                width=side,
                height=side,
            )
            for place, x in enumerate(columns[:row])
        ]
        lows, highs, counts = binned(y)
        own = histogram(
            _edge(lows, side, is_shown=is_last),
            highs,
            counts.using(axis=None),
            width=side,
            height=side,
        )
        own["layer"][0]["mark"]["color"] = style.GREY
        heading = {"text": y.name, "fontSize": 12, "fontWeight": "normal", "offset": 3}
        cells.append(own | {"title": heading | {"frame": "group", "limit": side}})
        rows.append({"hconcat": cells, "spacing": 14, "bounds": "flush"})
    return {"vconcat": rows, "spacing": 0}


def _loose(variable: Variable) -> Variable:
    own = variable.settings.get("scale", {})
    return variable.using(scale={"zero": False, "nice": False, "padding": 10} | own)


def _edge(variable: Variable, side: int, *, is_shown: bool) -> Variable:
    """Only the outer cells of a matrix label their axes."""
    hidden = {} if is_shown else {"labels": False, "title": None}
    return variable.using(axis={"tickCount": 3, "titleLimit": side, **hidden})
