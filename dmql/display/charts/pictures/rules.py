"""Rules of any kind: as bars when they are few, and else as a scatter plot or a network."""

import numpy as np

from dmql.display.charts import style
from dmql.display.charts.marks import Variable, texts
from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.bars import MOST_BARS, bars
from dmql.display.charts.plots.callouts import called_out
from dmql.display.charts.plots.networks import network
from dmql.display.charts.plots.points import MOST_POINTS, scatter
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of, shortened
from dmql.wording import counted

_NAMED, _ALWAYS_DRAWN, _LONGEST = 8, 500, 72
_NETWORK_RULES, _NETWORK_EDGES = 36, 90
_MEASURES = ("lift", "confidence", "support")
_WHEN = ("calendar", "cycle", "start")


def _are_rules(subject: Subject) -> bool:
    return subject.has_lists("antecedent", "consequent") and subject.has_numbers(*_MEASURES)


def spelled(subject: Subject, longest: int = 300) -> Variable:
    """A long rule keeps its consequent."""
    sides = [subject.text(name).values for name in ("antecedent", "consequent")]
    arrow = "=>" if any("→" in text for side in sides for text in side) else "→"
    rules = [
        f"{shortened(antecedent, max(longest - len(consequent), 20))} {arrow} {consequent}"
        for antecedent, consequent in zip(*sides, strict=True)
    ]
    if when := [subject.text(name).values for name in _WHEN if subject.has(name)]:
        rules = [f"{rule} ({', '.join(own)})" for rule, *own in zip(rules, *when, strict=True)]
    return texts("", rules)


def _measures(subject: Subject) -> tuple[Variable, Variable, Variable]:
    return subject["support"].as_share(), subject["confidence"].as_share(), subject["lift"]


def _shaded(lift: Variable) -> Variable:
    return lift.using(scale={"range": style.HEAT, "interpolate": "lab"})


def _bars(subject: Subject) -> Figure:
    """Of whichever measures SQL has left."""
    shown = subject.head(MOST_BARS)
    names = [name for name in _MEASURES if shown.has_numbers(name)] or shown.columns_of("number")
    measures = [shown[name].as_share() if name in _MEASURES[1:] else shown[name] for name in names]
    captions, notes = measures[0].spelled(), first_of(len(shown), len(subject), "rules")
    if measures[1:]:
        pairs = zip(captions.values, measures[1].spelled().values, strict=True)
        captions = texts("", (f"{first} ({second})" for first, second in pairs))
        notes.insert(0, f"In brackets is the {measures[1].name}.")
    rules = spelled(shown, _LONGEST)
    plot = bars(rules, measures[0], captions=captions, tips=[spelled(shown), *measures[:3]])
    return Figure(plot, f"Rules by {names[0]}", notes)


def _scatter(subject: Subject) -> Figure:
    shown, notes = subject, []
    if len(subject) > MOST_POINTS:
        others = MOST_POINTS - _ALWAYS_DRAWN
        drawn = np.random.default_rng(0).choice(len(subject) - _ALWAYS_DRAWN, others, replace=False)
        shown = subject.take(np.append(np.arange(_ALWAYS_DRAWN), _ALWAYS_DRAWN + np.sort(drawn)))
        notes = [f"Drawn are the first {_ALWAYS_DRAWN} and a random {others:,} of the rest."]
    rules, (support, confidence, lift) = spelled(shown), _measures(shown)
    if support.values.min() > 0 and support.values.max() > 20 * support.values.min():
        ticks = [digit / 10**power for power in range(10) for digit in (1, 2, 5)]
        support = support.using(
            scale={"type": "log"}, axis={"values": ticks}, title="support (log scale)"
        )
    legend = {"orient": "bottom", "direction": "horizontal", "titleOrient": "left"}
    backwards = slice(None, None, -1)  # So that the first rules lie on top.
    plot = scatter(
        support[backwards],
        confidence[backwards],
        _shaded(lift[backwards]).using(legend=legend),
        tips=[own[backwards] for own in (rules, support, confidence, lift)],
        size=70 if len(shown) <= 300 else 36,
        opacity=0.85,
    )
    named = np.flatnonzero(support.is_known & confidence.is_known)[:_NAMED]
    if len(named):
        plot = called_out(
            plot | {"width": 480},
            support[named],
            confidence[named],
            spelled(shown.take(named), _LONGEST),
        )
    notes = [f"The first {len(named)} are named."] * (len(named) < len(subject)) + notes
    return Figure(plot, counted(len(subject), "rule"), notes)


def _network(subject: Subject) -> Figure:
    """A rule is a node too, since arrows between items could not say which go together."""
    first, items = subject.head(_NETWORK_RULES), dict[str, int]()
    edges: list[tuple[str | int, str | int]] = []
    count = 0
    for antecedent, consequent in zip(*map(first.lists, ("antecedent", "consequent")), strict=True):
        if count and len(edges) + len(antecedent) + len(consequent) > _NETWORK_EDGES:
            break
        for item in (*antecedent, *consequent):
            items.setdefault(item, len(items))
        edges += [(item, count) for item in antecedent] + [(count, item) for item in consequent]
        count += 1
    nodes = [[count + items[end] if isinstance(end, str) else end for end in own] for own in edges]
    starts, ends = np.array(nodes, np.int64).reshape(-1, 2).T

    def padded(variable: Variable) -> Variable:
        return variable.like([*variable.values, *[np.nan] * len(items)])

    shown = subject.head(count)
    support, confidence, lift = map(padded, _measures(shown))
    plot = network(
        texts("", [""] * count + list(items)),
        starts,
        ends,
        sizes=support,
        colours=_shaded(lift).using(legend={"gradientLength": 110}),
        tips=[padded(spelled(shown)), support, confidence, lift],
    )
    how = "Each dot is a rule. Arrows lead to it from its antecedent, and on to its consequent."
    return Figure(plot, "Rules between items", [how, *first_of(count, len(subject), "rules")])


def _scatter_fits(subject: Subject) -> Fit:
    return (Fit.BEST if len(subject) > MOST_BARS else Fit.ALSO).when(_are_rules(subject))


def _bars_fit(subject: Subject) -> Fit:
    is_measured = subject.has_lists("antecedent", "consequent") and subject.columns_of("number")
    return (Fit.ALSO if _scatter_fits(subject) == Fit.BEST else Fit.BEST).when(is_measured)


PICTURE = (
    Picture(("scatter",), _scatter_fits, _scatter),
    Picture(("network", "graph"), lambda subject: Fit.ALSO.when(_are_rules(subject)), _network),
    Picture(("bar",), _bars_fit, _bars),
)
