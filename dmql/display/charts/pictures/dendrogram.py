"""The merges of a hierarchical clustering."""

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import layers, marks, numbers, texts
from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.canvas import pixels, written
from dmql.display.charts.subject import Subject
from dmql.display.dendrogram import is_dendrogram

_MOST_MERGES, _ROW = 29, 18


def _draw(subject: Subject) -> Figure:
    last = subject.take(np.argsort(-subject["step"].values, kind="stable")[:_MOST_MERGES])
    distances, names = last["distance"], {s: last.text(s).values for s in ("first", "second")}
    waiting = {step: row for row, step in enumerate(last["step"].values)}
    leaves: list[str] = []
    segments: list[tuple[float, float, float, float]] = []

    def drawn(row: int) -> tuple[float, float]:
        """Where a merge lies: at its distance, and between its two sides."""
        ends, distance = [], distances.values[row]
        for side in names:
            if (below := waiting.pop(last[f"{side}_step"].values[row], None)) is None:
                leaves.append(names[side][row])
            ends.append((0.0, _ROW * (len(leaves) - 0.5)) if below is None else drawn(below))
        segments.extend((x, y, distance, y) for x, y in ends)
        segments.append((distance, ends[0][1], distance, ends[1][1]))
        return distance, (ends[0][1] + ends[1][1]) / 2

    while waiting:  # LIMIT may have left several trees.
        drawn(waiting.pop(next(iter(waiting))))
    x, y, x2, y2 = np.array(segments).T
    line = {"type": "rule", "color": style.BLUE, "strokeWidth": 1.5, "strokeCap": "square"}
    heights = _ROW * (np.arange(len(leaves)) + 0.5)
    plot = layers(
        marks(line, x=distances.like(x2), y=pixels(y), x2=numbers("", x), y2=pixels(y2)),
        written(np.full(len(leaves), -8), heights, texts("", leaves), align="right", limit=360),
        width=460,
        height=_ROW * len(leaves),
    )
    note = f"The last {len(last)} of {len(subject):,} merges. Each leaf lists its first members."
    return Figure(plot, "Dendrogram", [note] * (len(last) < len(subject)))


def _fits(subject: Subject) -> Fit:
    return Fit.BEST.when(is_dendrogram(subject.table) and subject.has_numbers("step", "distance"))


PICTURE = Picture(("dendrogram", "tree"), _fits, _draw)
