"""Lines through time, and bands around them."""

from typing import Any

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import Array, Spec, Variable, layers, marks

MOST_POINTS = 2000
_DOTTED_POINTS = 40
_MOST_TIPS = 500


def lines(x: Variable, y: Variable, series: Variable | None = None, **look: Any) -> Spec:
    """`look` is for the line, such as `color` or `strokeDash`. A missing value leaves a gap."""
    x, y = _along(x), y.using(scale={"zero": _starts_at_zero(y)})
    count = len(series.members) if series else 1
    is_dotted = len(x) <= _DOTTED_POINTS * count
    thin = {} if len(x) <= _MOST_TIPS else {"strokeWidth": 1.2}
    line = marks({"type": "line", **thin, **look}, (), x=x, y=y, color=series)
    # Dots that cannot be seen still carry the tooltips.
    dot = {"type": "circle", "size": 30, "opacity": int(is_dotted)}
    dots = marks(dot | {"color": look.get("color", style.BLUE)}, x=x, y=y, color=series)
    return layers(line, dots if is_dotted or len(x) <= _MOST_TIPS else None)


def band(x: Variable, lower: Variable, upper: Variable, color: str = style.BLUE) -> Spec:
    """A layer to lay under lines. Name `lower` as their `y` is named, or the axis gets both."""
    area = {"type": "area", "color": color, "opacity": 0.18}
    return marks(area, (), x=_along(x), y=lower.using(scale={"zero": False}), y2=upper)


def thinned(y: Array, most: int = MOST_POINTS) -> Array:
    """The places to draw of a long series: its ends, and each stretch's lowest and highest."""
    if len(y) <= most:
        return np.arange(len(y))
    size = -(-len(y) // max(most // 2 - 1, 1))
    stretches = np.append(y, np.full(-len(y) % size, np.nan)).reshape(-1, size)
    starts, is_known = np.arange(len(stretches)) * size, np.isfinite(stretches)
    lowest = np.where(is_known, stretches, np.inf).argmin(axis=1)
    highest = np.where(is_known, stretches, -np.inf).argmax(axis=1)
    return np.unique(np.concatenate([[0, len(y) - 1], starts + lowest, starts + highest]))


def _along(x: Variable) -> Variable:
    if x.kind == "text":
        return x.using(axis={"labelAngle": 0, "labelOverlap": "parity", "labelSeparation": 10})
    return x.using(scale={"zero": False, "nice": False}) if x.kind == "number" else x


def _starts_at_zero(y: Variable) -> bool:
    """Unless that would flatten the line."""
    known = y.values[y.is_known]
    return bool(len(known) and known.min() < known.max() / 2)
