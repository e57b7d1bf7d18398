"""Bars that lie on their side, so that long labels can be read."""

from collections.abc import Sequence

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import Spec, Variable, layers, marks, texts
from dmql.display.charts.plots.canvas import text_width
from dmql.display.charts.words import told_apart

MOST_BARS = 25
_THIN_BAR = 13


def bars(
    labels: Variable,
    values: Variable,
    *,
    series: Variable | None = None,
    colours: Variable | None = None,
    captions: Variable | None = None,
    tips: Sequence[Variable] | None = None,
    width: float = 440,
) -> Spec:
    """From the top down, each with its value or its caption at its end.

    With `series`, bars of one label lie side by side. `colours` only colours them.
    """
    rows = row_axis(labels, repeats=series is not None)
    colours = colours or series
    if tips is None:
        tips = [labels, *([colours] if colours and colours.name else []), values]
    offset = series and texts("", series.values).using(
        scale={"paddingInner": 0.1, "domain": series.domain}
    )
    known = values.values[values.is_known]
    low, high = known.min(initial=0), known.max(initial=0)
    captions = captions or values.spelled()
    longest = max(text_width(text, 11) for text in captions.values)
    room = min(longest / width * 1.3, 0.5) * (high - low) or 1
    scale = {
        "domain": [low - room * (low < 0), high + room * (high > 0 or low == 0)],
        "nice": False,
    }
    lengths = values.using(scale=scale, axis={"tickCount": width // 80})
    bar = marks("bar", tips, y=rows, x=lengths, yOffset=offset, color=colours)
    ends = lengths.like(np.where(values.is_known, values.values, 0))
    is_left = ends.values < 0
    written = (
        marks(
            {"type": "text", "align": align, "dx": shift, "color": style.MUTED},
            (),
            y=rows[side].using(scale={"domain": rows.members}),
            x=ends[side].using(axis=bar["encoding"]["x"].get("axis")),
            yOffset=offset and offset[side].using(scale={"domain": offset.domain}),
            text=captions[side],
        )
        for side, align, shift in ((~is_left, "left", 4), (is_left, "right", -4))
        if side.any()
    )
    zero = marks({"type": "rule", "color": style.GREY}, (), x={"datum": 0, "type": "quantitative"})
    step = len(series.members) * _THIN_BAR + 10 if series else style.ROW
    return layers(bar, zero, *written, width=width, height=step * len(rows.members))


def paired_bars(labels: Variable, first: Variable, second: Variable, name: str) -> Spec:
    """Two bars for each label, of which the second is grey, to judge the first by."""
    twice = np.arange(len(labels)).repeat(2)
    names = told_apart([first.name, second.name])
    series = texts("", names * len(labels))
    values = first.like(np.column_stack([first.values, second.values]).ravel()).named(name)
    rows = labels.like(told_apart(labels.values))[twice]
    colours = series.using(scale={"range": [style.BLUE, style.GREY]}, legend={"orient": "top"})
    tips = [rows, first[twice], second[twice]]
    return bars(rows, values, series=series, colours=colours, tips=tips)


def signs(values: Variable) -> Variable | None:
    """Colours that tell falls from rises, if there are falls."""
    colours = texts("", np.where(values.values < 0, style.RED, style.BLUE).tolist())
    return colours.using(scale=None) if (values.values < 0).any() else None


def row_axis(labels: Variable, *, repeats: bool = False) -> Variable:
    """Labels down the left side. Unless they are meant to repeat, each gets a row of its own."""
    rows = labels.spelled()
    rows = rows if repeats else rows.like(told_apart(rows.values))
    return rows.using(**labels.settings).using(
        title=None, scale={"paddingInner": 0.22, "paddingOuter": 0.1}
    )
