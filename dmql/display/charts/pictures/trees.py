"""Decision trees, and lists of rules that predict."""

import heapq
from itertools import count

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import Variable, marks, over, texts
from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.bars import MOST_BARS, bars
from dmql.display.charts.plots.branches import Branch, branches
from dmql.display.charts.plots.canvas import pixels, text_width, written
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of, number_text, shortened

_MOST_LEAVES, _WIDEST = 20, 900
_MOST_READ = 100_000
_TREE_METHODS = ("tree", "c4.5", "cart", "id3", "1r")


def _predicts(subject: Subject) -> bool:
    return (
        subject.has_lists("conditions")
        and subject.has("prediction")
        and subject.has_numbers("count")
    )


def _is_tree(subject: Subject) -> bool:
    """Where no method is named: every fork has two ways, and no rule ends at one."""
    if not _predicts(subject) or len(subject) > _MOST_READ:
        return False
    if method := subject.metadata.get("method"):
        return method in _TREE_METHODS
    walked = list(_grown(subject).walk())
    return sum(not own.children for own in walked) == len(subject) and all(
        len(own.children) != 1 for own in walked
    )


def _grown(subject: Subject) -> Branch:
    root, sizes = Branch(), np.nan_to_num(subject["count"].values).tolist()
    for row, path in enumerate(subject.lists("conditions")):
        along = root.grown(path)
        along[-1].row = row
        for branch in along:
            branch.weight += sizes[row]
    return root


def _folded(root: Branch) -> dict[Branch, list[Branch]]:
    """Opens the largest forks that have room. Gives the others, each with the leaves it hides."""
    folded, leaves, order = {}, 1, count()
    if len(root.children) > _MOST_LEAVES:
        _merge_smallest(root)
    waiting = [(-root.weight, next(order), root, 0.0)]
    while waiting:
        _, _, fork, left = heapq.heappop(waiting)
        more, right = len(fork.children) - 1, left + fork.reach
        if fork.children and (leaves + more > _MOST_LEAVES or right > _WIDEST):
            folded[fork], fork.children = fork.leaves, {}
        leaves += more if fork.children else 0
        for child in fork.children.values():
            heapq.heappush(waiting, (-child.weight, next(order), child, right))
    return folded


def _merge_smallest(root: Branch) -> None:
    ranked = sorted(root.children.values(), key=lambda child: -child.weight)
    small = {child.label: root.children.pop(child.label) for child in ranked[_MOST_LEAVES - 1 :]}
    weight = sum(child.weight for child in small.values())
    root.children[""] = Branch(f"{len(small):,} other branches", weight, children=small)


def _classes(subject: Subject) -> Variable:
    """Each class has one colour, whichever rule comes first."""
    classes = subject.text("prediction")
    members = sorted(classes.members)
    return classes.using(scale={"domain": members, "range": style.palette(len(members))})


def _tree(subject: Subject) -> Figure:
    root = _grown(subject)
    folded = _folded(root)
    plot, heights = branches(root, are_leaves_level=True)
    is_open = np.array([leaf not in folded for leaf in root.leaves])
    shown = subject.take(
        np.array([leaf.row for leaf in root.leaves if leaf not in folded], np.int64)
    )
    is_class = not subject.has_numbers("deviation", "prediction")
    predictions = _classes(shown) if is_class else shown["prediction"]
    names = [shortened(text, 24) for text in predictions.spelled().values]
    more = [f"{len(folded[leaf]):,} leaves" for leaf in root.leaves if leaf in folded]
    left, y = plot["width"], heights[is_open]
    right = left + max(text_width(text) * 1.08 for text in (*names, *more)) + 20
    sizes = [f"{leaf.weight:,.0f} row{'s' * (leaf.weight != 1)}" for leaf in root.leaves]
    for place, remark in zip(np.flatnonzero(is_open), _remarks(shown), strict=True):
        sizes[place] += remark
    for place in np.flatnonzero(~is_open):
        sizes[place] += _gist(subject, folded[root.leaves[place]], is_class)
    tips = [shown.text("conditions"), predictions, shown["count"]]
    shades = {} if is_class else {"scale": {"range": ["#7fa6d9", "#16305a"]}}
    tile = {"type": "rect", "cornerRadius": 5, "x": left, "x2": right}
    middle = np.full(len(heights), (left + right) / 2)
    plot = over(
        plot | {"width": right + 120},
        marks(tile | {"color": style.LIGHT}, (), y=pixels(heights - 11), y2=pixels(heights + 11)),
        marks(
            tile,
            tips,
            y=pixels(y - 11),
            y2=pixels(y + 11),
            color=predictions.using(legend=None, **shades),
        ),
        written(
            middle[is_open], y, texts("", names), align="center", color="white", fontWeight=600
        ),
        written(middle[~is_open], heights[~is_open], texts("", more), align="center"),
        written(np.full(len(heights), right + 8), heights, texts("", sizes), color=style.MUTED),
    )
    notes = ["A branch is as thick as its share of the rows."]
    if folded:
        hidden = sum(map(len, folded.values()))
        notes.append(f"{hidden:,} of the {len(subject):,} leaves are folded into the grey boxes.")
    return Figure(plot, subject.titled("Decision tree" if is_class else "Regression tree"), notes)


def _gist(subject: Subject, leaves: list[Branch], is_class: bool) -> str:
    """What some leaves predict for their rows, taken together."""
    rows = subject.take(np.array([leaf.row for leaf in leaves], np.int64))
    weights = np.array([leaf.weight for leaf in leaves]) / (sum(own.weight for own in leaves) or 1)
    if not is_class:
        return f", {number_text(rows['prediction'].values @ weights)} on average"
    shares = np.bincount(rows.codes("prediction"), weights)
    name = shortened(rows.text("prediction").members[shares.argmax()], 24)
    return f", {_percent(shares.max())} get {name}"


def _percent(share: float) -> str:
    """100% only for all."""
    return f"{min(share, 0.99) if share < 1 - 1e-9 else 1:.0%}"


def _remarks(shown: Subject) -> list[str]:
    if shown.has_numbers("confidence"):
        shares = shown["confidence"].values
        return [f", {_percent(share)} right" if share == share else "" for share in shares]
    if shown.has_numbers("deviation"):
        return [f", ± {number_text(own)}" for own in shown["deviation"].values]
    return [""] * len(shown)


def _bars(subject: Subject) -> Figure:
    shown = subject.head(MOST_BARS)
    rules = texts("", (" and ".join(own) or "otherwise" for own in shown.lists("conditions")))
    sizes = shown["count"].named("rows")
    captions = sizes.spelled().like(list(map(str.__add__, sizes.spelled().values, _remarks(shown))))
    colours = shown["prediction"] if shown.has("deviation") else _classes(shown)
    plot = bars(rules, sizes, colours=colours, captions=captions)
    notes = first_of(len(shown), len(subject), "rules")
    return Figure(plot, subject.titled("Rules"), notes)


def _bars_fit(subject: Subject) -> Fit:
    return (Fit.ALSO if _is_tree(subject) else Fit.BEST).when(_predicts(subject))


PICTURE = (
    Picture(("tree", "decision tree"), lambda subject: Fit.BEST.when(_is_tree(subject)), _tree),
    Picture(("bar",), _bars_fit, _bars),
)
