"""What follows what: as ribbons from each state to the next, or as a heat map."""

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import Array, Spec, Variable, layers, marks, numbers, texts
from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.canvas import bends, pixels, written
from dmql.display.charts.plots.grids import heat_map
from dmql.display.charts.subject import Subject

_MOST_RIBBONS, _MOST_FLOWING, _MOST_STATES = 80, 12, 20
_WIDTH, _FLOW, _GAP, _POST = 440, 320, 14, 10


def _fits(subject: Subject) -> Fit:
    has_moves = subject.has("source", "target") and subject.has_numbers("count", "probability")
    return Fit.ALSO.when(has_moves and np.nansum(subject["count"].values) > 0)


def _are_few(subject: Subject) -> bool:
    return len(subject) <= _MOST_RIBBONS and subject.codes("source").max() < _MOST_FLOWING


def _ends(subject: Subject) -> tuple[Variable, Variable]:
    """NULL stands for a sequence's start or its end."""
    source, target = (
        subject.text(name).like(
            np.where(subject.table[name].is_null().to_numpy(), word, subject.text(name).values)
        )
        for name, word in (("source", "(start)"), ("target", "(end)"))
    )
    return source.named("from"), target.named("to")


def _busiest(subject: Subject, most: int) -> tuple[Subject, list[str]]:
    """The moves between the commonest states, and a note if that leaves any out."""
    counts, is_kept = np.nan_to_num(subject["count"].values), np.ones(len(subject), np.bool_)
    for name in ("source", "target"):
        codes = subject.codes(name)
        is_kept &= np.isin(codes, np.argsort(-np.bincount(codes, counts), kind="stable")[:most])
    is_kept[counts.argmax()] = True
    share = counts[is_kept].sum() / counts.sum()
    note = f"Only the {most} commonest states on each side, with {share:.0%} of the transitions."
    return subject.take(is_kept), [note] * (not is_kept.all())


def _by_size(states: Variable, counts: Array) -> list[str]:
    return sorted(states.members, key=lambda state: -counts[states.values == state].sum())


def _flow(subject: Subject) -> Figure:
    shown, notes = _busiest(subject.take(subject["count"].values > 0), _MOST_FLOWING)
    counts, sides = shown["count"], _ends(shown)
    orders = [_by_size(side, counts.values) for side in sides]
    ranks = [np.array([*map(own.index, s.values)]) for own, s in zip(orders, sides, strict=True)]
    thickness = counts.values / counts.values.sum() * _FLOW
    height = _FLOW + _GAP * (max(map(len, orders)) - 1)
    states = list(dict.fromkeys(orders[0] + orders[1]))
    colours = {"domain": states, "range": style.palette(len(states))}
    tops, posts = [], list[Spec | None]()
    for side, (order, own, other) in enumerate(zip(orders, ranks, ranks[::-1], strict=True)):
        stacked, top = np.lexsort((other, own)), np.empty(len(own))
        margin = (height - _FLOW - _GAP * (len(order) - 1)) / 2
        top[stacked] = (
            thickness[stacked].cumsum() - thickness[stacked] + _GAP * own[stacked] + margin
        )
        tops.append(top)
        sizes = np.bincount(own, thickness)
        starts = sizes.cumsum() - sizes + _GAP * np.arange(len(order)) + margin
        names, totals = texts("", order), counts.like(np.bincount(own, counts.values))
        x = _WIDTH * side - _POST * (1 - side)
        captions = [f"{n} ({t})" for n, t in zip(order, totals.spelled().values, strict=True)]
        posts += [
            marks(
                {"type": "rect", "x": x, "x2": x + _POST},
                [names, totals],
                y=pixels(starts),
                y2=pixels(starts + sizes.clip(1)),
                color=names.using(scale=colours, legend=None),
            ),
            written(
                np.full(len(order), x + _POST + 6 if side else x - 6),
                starts + sizes / 2,
                texts("", captions),
                align="left" if side else "right",
                limit=240,
            ),
        ]
    across = bends(np.zeros(len(shown)), np.full(len(shown), _WIDTH))
    y, owners = bends(*tops, is_eased=True), np.arange(len(shown)).repeat(across.shape[1])
    ribbons = marks(
        {"type": "area", "opacity": 0.35, "interpolate": "monotone"},
        [own[owners] for own in (*sides, counts, shown["probability"].as_share())],
        x=pixels(across.ravel()),
        y=pixels(y.ravel()),
        y2=pixels((y + thickness[:, None]).ravel()),
        detail=numbers("", owners).using(type="nominal"),
        color=sides[0][owners].using(scale=colours, legend=None),
    )
    plot = layers(ribbons, *posts, width=_WIDTH, height=height)
    return Figure(plot, "What comes next", ["From the state on the left to the right.", *notes])


def _heat_map(subject: Subject) -> Figure:
    shown, notes = _busiest(subject, _MOST_STATES)
    counts, shares = shown["count"], shown["probability"].as_share()
    source, target = _ends(shown)
    rows = _by_size(source, counts.values)
    columns = [own for own in dict.fromkeys(rows + target.members) if own in target.members]
    plot = heat_map(
        source.using(scale={"domain": rows}),
        target.using(scale={"domain": columns}),
        shares,
        domain=(0, np.nanmax(shares.values, initial=0) or 1),
        captions=texts("", (f"{share:.0%}" for share in shares.values)),
        tips=[source, target, counts, shares],
    )
    return Figure(plot, "The chance of each next state", notes)


def _flow_fits(subject: Subject) -> Fit:
    return Fit.BEST if (fit := _fits(subject)) and _are_few(subject) else fit


def _heat_map_fits(subject: Subject) -> Fit:
    return Fit.BEST if (fit := _fits(subject)) and not _are_few(subject) else fit


PICTURE = (
    Picture(("flow", "path flow", "sankey"), _flow_fits, _flow),
    Picture(("heat map",), _heat_map_fits, _heat_map),
)
