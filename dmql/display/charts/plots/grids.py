"""Heat maps."""

from collections.abc import Sequence

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import Spec, Variable, layers, marks, texts
from dmql.display.charts.plots.canvas import text_width

MOST_MEMBERS = 40
_WIDEST = 720


def heat_map(
    rows: Variable,
    columns: Variable,
    values: Variable,
    *,
    domain: tuple[float, float] | None = None,
    captions: Variable | None = None,
    tips: Sequence[Variable] | None = None,
) -> Spec:
    """A cell for each value, in which it or its caption is written if there is room.

    Colours span `domain`, or else the values, and diverge if that has zero inside it. To order an
    axis, give it `using(scale={"domain": labels})`.
    """
    rows, columns = (own if own.kind == "text" else own.spelled() for own in (rows, columns))
    captions, known = captions or values.spelled(), values.values[values.is_known]
    low, high = domain or ((known.min(), known.max()) if len(known) else (0, 1))
    if is_diverging := low < 0 < high:
        low, high = min(low, -high), max(high, -low)
    across, down = columns.domain, rows.domain
    needed = max(text_width(text, 11) for text in captions.members) + 12
    is_written = needed * len(across) <= _WIDEST
    width = (
        max(needed, min(72, 480 / len(across))) if is_written else min(28, _WIDEST / len(across))
    )
    heading = max(text_width(name) for name in across) + 6
    width = max(width, heading) if heading * len(across) <= _WIDEST * 0.8 else width
    height = min(36, max(16, 420 / len(down)))
    is_level = heading <= width
    x = columns.using(
        axis={"orient": "top", "labelAngle": 0 if is_level else -40, "labelLimit": 170}
    )
    colours = style.DIVERGING if is_diverging else style.RISING
    scale = {"domain": [float(low), float(high)], "range": colours, "clamp": True, "nice": False}
    length = min(200, max(80, height * len(down) - 20))
    fill = values.using(scale=scale | {"interpolate": "lab"}, legend={"gradientLength": length})
    fill = fill.using(**values.settings)
    cell = {"type": "rect", "stroke": "white", "strokeWidth": 1}
    depth = (
        np.abs(values.values) / high
        if is_diverging
        else (values.values - low) / (high - low or np.inf)
    )
    is_dark = (depth > (0.7 if is_diverging else 0.52)) | (low == high)
    inks = texts("", np.where(is_dark & values.is_known, "white", style.INK).tolist())
    return layers(
        marks(cell, tips, y=rows, x=x, fill=fill),
        marks("text", (), y=rows, x=x, text=captions, color=inks.using(scale=None))
        if is_written
        else None,
        width=width * len(across),
        height=height * len(down),
    ) | {"view": {"fill": "#f8f9fa"}}
