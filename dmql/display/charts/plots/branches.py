"""A tree that grows from left to right, with branches as thick as what flows along them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from dmql.display.charts.marks import Array, Spec, Variable, layers, marks, numbers, texts
from dmql.display.charts.plots.canvas import bends, pixels, text_width, written
from dmql.display.charts.words import shortened

_ROW, _BEND, _THICKEST = 36, 36, 16
_LONGEST_LABEL = 38


@dataclass(eq=False)
class Branch:
    label: str = ""
    weight: float = 0
    row: int | None = None
    """The row of the result that ends here."""
    children: dict[str, "Branch"] = field(default_factory=dict)

    def grown(self, path: list[str]) -> list["Branch"]:
        """The branches along a path, from this one on. Those that are missing are added."""
        along = [self]
        for label in path:
            along.append(along[-1].children.setdefault(label, Branch(label)))
        return along

    def walk(self) -> Iterator["Branch"]:
        """Each branch after those that grow from it."""
        for child in self.children.values():
            yield from child.walk()
        yield self

    @property
    def leaves(self) -> list["Branch"]:
        return [branch for branch in self.walk() if not branch.children]

    @property
    def reach(self) -> float:
        """The length of the branches that grow from it."""
        return _BEND + max(map(text_width, _short(self.children.values()).values), default=0) + 14


def branches(root: Branch, *, are_leaves_level: bool) -> tuple[Spec, Array]:
    """The plot, and the height of each leaf. Level leaves all end at the plot's right edge."""
    drawn, leaves = list(root.walk()), root.leaves
    spans = {root: (0.0, 14.0 * (len(root.children) > 1))}
    for branch in reversed(drawn):
        start = spans[branch][1]
        spans |= dict.fromkeys(branch.children.values(), (start, start + branch.reach))
    ys = {leaf: _ROW * (place + 0.6) for place, leaf in enumerate(leaves)}
    parents = {child: branch for branch in drawn for child in branch.children.values()}
    for branch in drawn:
        if below := [ys[child] for child in branch.children.values()]:
            ys[branch] = (below[0] + below[-1]) / 2

    left, right = np.array([spans[branch] for branch in drawn]).T
    if are_leaves_level:
        right[[not branch.children for branch in drawn]] = right.max()
    y, above = (
        np.array([ys[b] for b in own]) for own in (drawn, [parents.get(b, b) for b in drawn])
    )
    weights = np.array([branch.weight for branch in drawn])
    thickness = 1.2 + (_THICKEST - 1.2) * weights / (weights.max() or 1)
    xs = np.column_stack([bends(left, np.minimum(left + _BEND, right)), right])
    heights = np.column_stack([bends(above, y, is_eased=True), y])
    curves = marks(
        {"type": "line", "color": "#c3d2e6", "strokeJoin": "round", "strokeCap": "round"},
        (),
        x=pixels(xs.ravel()),
        y=pixels(heights.ravel()),
        detail=numbers("", np.arange(len(drawn)).repeat(xs.shape[1])).using(type="nominal"),
        size=pixels(thickness.repeat(xs.shape[1])),
    )
    whole = texts("", (branch.label for branch in drawn))
    labels = written(left + _BEND, y - thickness / 2 - 8, _short(drawn), [whole])
    is_joint = [b is not root and bool(b.children or not are_leaves_level) for b in drawn]
    joints = marks(
        {"type": "circle", "opacity": 1, "color": "#7fa0cc"},
        (),
        x=pixels(right[is_joint]),
        y=pixels(y[is_joint]),
        size=pixels((thickness[is_joint] + 4) ** 2),
    )
    plot = layers(curves, joints, labels, width=float(right.max()), height=_ROW * len(leaves))
    return plot, np.array([ys[leaf] for leaf in leaves])


def _short(drawn: Iterable[Branch]) -> Variable:
    return texts("", (shortened(branch.label, _LONGEST_LABEL) for branch in drawn))
