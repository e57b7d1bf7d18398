"""Bars that lie on their side, so that long labels can be read."""

from collections.abc import Sequence

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import Spec, Variable, layers, marks
from dmql.display.charts.words import told_apart

MOST_BARS = 25
_WIDTH = 440
_THIN_BAR = 13


def bars(
    labels: Variable,
    values: Variable,
    *,
    series: Variable | None = None,
    colours: Variable | None = None,
    captions: Variable | None = None,
    tips: Sequence[Variable] | None = None,
) -> Spec:
    """From the top down, each with its value or its caption at its end.

    With `series`, bars of one label lie side by side. `colours` only colours them.
    """
    rows = row_axis(labels, repeats=series is not None)
    colours = series or colours
    if tips is None:
        tips = [labels, *([colours] if colours else []), values]
    offset = series and series.using(scale={"paddingInner": 0.1})
    known = values.values[values.is_known]
    low, high = known.min(initial=0), known.max(initial=0)
    room = 0.12 * (high - low) or 1  # For the captions.
    scale = {
        "domain": [low - room * (low < 0), high + room * (high > 0 or low == 0)],
        "nice": False,
    }
    lengths = values.using(scale=scale)
    bar = marks("bar", tips, y=rows, x=lengths, yOffset=offset, color=colours)
    ends = lengths.like(np.where(values.is_known, values.values, 0))
    captions, is_left = captions or values.spelled(), ends.values < 0
    written = (
        marks(
            {"type": "text", "align": align, "dx": shift, "color": style.MUTED},
            (),
            y=rows[side].using(scale={"domain": rows.members}),
            x=ends[side].using(axis=bar["encoding"]["x"].get("axis")),
            yOffset=offset and offset[side].using(scale={"domain": offset.members}),
            text=captions[side],
        )
        for side, align, shift in ((~is_left, "left", 4), (is_left, "right", -4))
        if side.any()
    )
    zero = marks({"type": "rule", "color": style.GREY}, (), x={"datum": 0, "type": "quantitative"})
    step = len(series.members) * _THIN_BAR + 10 if series else style.ROW
    return layers(bar, zero, *written, width=_WIDTH, height=step * len(rows.members))


def row_axis(labels: Variable, *, repeats: bool = False) -> Variable:
    """Labels down the left side. Unless they are meant to repeat, each gets a row of its own."""
    rows = labels.spelled()
    rows = rows if repeats else rows.like(told_apart(rows.values))
    return rows.using(title=None, scale={"paddingInner": 0.22, "paddingOuter": 0.1})
