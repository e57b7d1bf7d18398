"""Nodes joined by arrows."""

from collections.abc import Sequence

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import Array, Spec, Variable, layers, marks, numbers
from dmql.display.charts.plots.canvas import pixels, text_width, written
from dmql.display.charts.plots.layout import laid_out
from dmql.display.charts.words import shortened

MOST_NODES, MOST_EDGES = 80, 400
_WIDTH, _EDGE, _FEW_NODES = 680, 62, 15
_LONGEST_LABEL = 28
_LARGEST_DOT, _SMALLEST_DOT = 520, 25
_HEAD = 5


def network(
    labels: Variable,
    starts: Array,
    ends: Array,
    *,
    sizes: Variable | None = None,
    colours: Variable | None = None,
    widths: Variable | None = None,
    tips: Sequence[Variable] | None = None,
    is_directed: bool = True,
) -> Spec:
    """Edges go from `starts` to `ends`, which number the nodes, and may have `widths`.

    A node that has a size is a dot, with its label under it. Any other is its label, in a frame.
    """
    sizes = sizes or numbers("", np.full(len(labels), np.nan))
    tips = [labels, sizes, *([colours] if colours else [])] if tips is None else tips
    is_dot = sizes.is_known
    largest = sizes.values[is_dot].max(initial=0) or 1
    radii = np.sqrt(np.fmax(sizes.values / largest * _LARGEST_DOT, _SMALLEST_DOT)) / 2
    names = labels.like([shortened(text, _LONGEST_LABEL) for text in labels.values])
    lengths = np.array([text_width(name) for name in names.values])
    frames = np.column_stack([lengths / 2 + 8, np.full(len(names), 11)])
    bodies = np.where(is_dot[:, None], radii[:, None], frames)
    under = np.column_stack([lengths / 2, radii + 13]) * (is_dot & (lengths > 0))[:, None]
    halves = np.maximum(bodies, under)
    edge = _EDGE * (1.8 if len(labels) <= _FEW_NODES else 1)
    places = laid_out(starts, ends, halves, edge, _WIDTH)
    (x, y), (width, height) = places.T, (places + halves).max(axis=0).round().tolist()

    scale = {"domain": [0, float(largest)], "range": [0, _LARGEST_DOT]}
    least = largest * _SMALLEST_DOT / _LARGEST_DOT
    legend = {"symbolFillColor": style.GREY, "tickCount": 3} if sizes.name else None
    dots = marks(
        {"type": "circle", "opacity": 1, "stroke": "white", "strokeWidth": 1},
        [own[is_dot] for own in tips],
        x=pixels(x[is_dot]),
        y=pixels(y[is_dot]),
        size=sizes.like(sizes.values[is_dot].clip(least)).using(scale=scale, legend=legend),
        color=colours and colours[is_dot],
    )
    low, high = (places - frames)[~is_dot].T, (places + frames)[~is_dot].T
    boxes = marks(
        {"type": "rect", "cornerRadius": 11, "color": "#f3f5f8", "stroke": style.GREY},
        (),
        x=pixels(low[0]),
        y=pixels(low[1]),
        x2=pixels(high[0]),
        y2=pixels(high[1]),
    )
    return layers(
        *_arrows(places, bodies, is_dot, np.array([starts, ends]), widths, is_directed),
        dots if is_dot.any() else None,
        None if is_dot.all() else boxes,
        written(x, y + is_dot * (radii + 8), names, align="center"),
        width=width,
        height=height,
    )


def _arrows(
    places: Array,
    bodies: Array,
    is_dot: Array,
    edges: Array,
    widths: Variable | None,
    is_directed: bool,
) -> list[Spec]:
    """From rim to rim. An edge from a node to itself is not drawn."""
    kept = edges[0] != edges[1]
    starts, ends = edges[:, kept]
    if not len(starts):
        return []
    ways = places[ends] - places[starts]
    ways /= np.linalg.norm(ways, axis=1, keepdims=True).clip(1e-9)

    def rim(nodes: Array) -> Array:
        to_frame = (bodies[nodes] / np.abs(ways).clip(1e-9)).min(axis=1)
        return np.where(is_dot[nodes], bodies[nodes, 0], to_frame)[:, None]

    tails = places[starts] + ways * rim(starts)
    heads = places[ends] - ways * (rim(ends) + _HEAD * is_directed)
    x, y = pixels(heads[:, 0]), pixels(heads[:, 1])
    faint = 0.9 if len(starts) <= 120 else 0.45
    thickness = widths and widths[kept].using(scale={"range": [0.6, 4]}, legend={"tickCount": 3})
    line = {"type": "rule", "color": style.GREY, "opacity": faint}
    rules = marks(
        line, x=x, y=y, x2=pixels(tails[:, 0]), y2=pixels(tails[:, 1]), strokeWidth=thickness
    )
    head = {"type": "point", "shape": "triangle", "filled": True, "size": 45, "opacity": faint}
    angles = pixels(np.degrees(np.arctan2(ways[:, 0], -ways[:, 1])))
    return [rules, *[marks(head | {"color": "#7d8794"}, (), x=x, y=y, angle=angles)] * is_directed]
