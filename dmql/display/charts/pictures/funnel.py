"""How many get to each step of a funnel."""

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import marks, numbers, over, texts
from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.bars import MOST_BARS, bars, row_axis
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of


def _fits(subject: Subject) -> Fit:
    return Fit.BEST.when(subject.has("item") and subject.has_numbers("step", "count", "conversion"))


def _draw(subject: Subject) -> Figure:
    shown = subject.take(np.argsort(subject["step"].values, kind="stable")[:MOST_BARS])
    counts = shown["count"]
    steps = zip(shown.text("step").values, shown.text("item").values, strict=True)
    labels = texts("", (f"{step}. {item}" for step, item in steps))
    before = np.append(counts.values[:1], counts.values[:-1])
    with np.errstate(invalid="ignore", divide="ignore"):
        reach = numbers("of the first step", counts.values / counts.values[0]).as_share()
        loss = numbers("lost", 1 - counts.values / before).as_share()
    captions = [
        f"{count} ({share})" if is_known else count
        for count, share, is_known in zip(
            counts.spelled().values, reach.spelled().values, reach.is_known, strict=True
        )
    ]
    plot = bars(labels, counts, captions=texts("", captions), tips=[labels, counts, reach, loss])
    lost = marks(
        {"type": "bar", "color": style.LIGHT}, (), y=row_axis(labels), x=counts.like(before)
    )
    lost["encoding"] = {axis: plot["layer"][0]["encoding"][axis] for axis in "xy"}
    plot = over(plot | {"layer": [lost], "height": 38 * len(shown)}, plot)
    how = "Grey is what a step lost. Shares are of the first step."
    return Figure(plot, "Funnel", [how, *first_of(len(shown), len(subject), "steps")])


PICTURE = Picture(("funnel", "bar"), _fits, _draw)
