"""What moved a measure: as a waterfall from one group to the other, or as each driver's change."""

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import layers, marks, numbers, texts
from dmql.display.charts.picture import Figure, Fit, NoPictureError, Picture
from dmql.display.charts.plots.bars import MOST_BARS, bars, row_axis, signs
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of, label, number_text

_ROW = 34


def _are_drivers(subject: Subject) -> bool:
    return subject.has_lists("items") and subject.has_numbers("change", "unexpected")


def _waterfall(subject: Subject) -> Figure:
    bridge = subject.backdrop
    amounts = bridge["amount"].values
    if not np.isfinite(amounts).all():
        raise NoPictureError("The measure has no value in one of the groups.")
    first, second, measure = (label(bridge.metadata[key]) for key in ("first", "second", "measure"))
    drivers, steps = subject.head(len(amounts) - 3), amounts[1:-1]
    rows = row_axis(texts("", [second, *drivers.text("items").values, "all other rows", first]))
    levels = np.append(amounts[:-1].cumsum(), amounts[-1])
    low, high = levels.min(), levels.max()
    # Beside the totals, small steps could not be seen. The totals are then marks and not bars.
    is_cut = high - low < 0.25 * min(abs(low), abs(high))
    starts = np.array([0, *levels[:-2], 0])
    if is_cut:
        starts[[0, -1]] = levels[[0, -1]]
    left, right = min(low, starts.min()), max(high, starts.max())
    room = (right - left) or abs(right) or 1
    domain = [left - 0.04 * room * is_cut, right + 0.16 * room]
    x = numbers(measure, levels).using(scale={"domain": domain, "nice": False, "zero": False})
    signed = ["+" * int(step > 0) + number_text(step) for step in steps]
    captions = texts("", [number_text(amounts[0]), *signed, number_text(amounts[-1])])
    shades = [style.MUTED, *np.where(steps < 0, style.RED, style.GREEN).tolist(), style.MUTED]
    colours, ends = texts("", shades).using(scale=None), np.array([0, -1])
    link = {"type": "rule", "color": style.GREY}
    total = {"type": "tick", "thickness": 5, "size": 26, "color": style.INK, "opacity": 1}
    plot = layers(
        marks(link, (), y=rows[:-1].using(scale={"domain": rows.members}), y2=rows[1:], x=x[:-1]),
        marks("bar", [rows, captions], y=rows, x=x, x2=x.like(starts), color=colours),
        marks(total, [rows[ends], captions[ends]], y=rows[ends], x=x[ends]) if is_cut else None,
        marks(
            {"type": "text", "align": "left", "dx": 7, "fontSize": 12},
            (),
            y=rows,
            x=x.like(np.maximum(levels, starts)),
            text=captions,
        ),
        width=460,
        height=_ROW * len(rows),
    )
    notes = ["A row that is in several segments counts for the first."] * (len(drivers) > 1)
    notes += first_of(len(drivers), len(subject), "drivers")
    return Figure(plot, f"What moved {measure}", notes)


def _bars(subject: Subject) -> Figure:
    shown = subject.head(MOST_BARS)
    segments, change = shown.text("items"), shown["change"]
    plot = bars(
        segments, change, colours=signs(change), tips=[segments, change, shown["unexpected"]]
    )
    notes = ["Segments may overlap.", *first_of(len(shown), len(subject), "drivers")]
    return Figure(plot, "The change in each segment", notes)


PICTURE = (
    Picture(
        ("waterfall",),
        lambda subject: Fit.BEST.when(_are_drivers(subject) and subject.has_backdrop),
        _waterfall,
    ),
    Picture(("bar",), lambda subject: Fit.ALSO.when(_are_drivers(subject)), _bars),
)
