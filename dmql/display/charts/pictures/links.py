"""The best nodes of a graph: as a network, or as bars."""

import numpy as np

from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.bars import MOST_BARS, bars, paired_bars
from dmql.display.charts.plots.networks import MOST_EDGES, network
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of

_MOST_NODES = 25
_FEW_LINKS = 4
"""With more for each node, a network is a tangle."""


def _scores(subject: Subject) -> list[str]:
    if subject.has_numbers("score"):
        return ["score"]
    is_by_hub = (np.diff(subject["authority"].values) > 1e-9).any()
    return ["hub", "authority"] if is_by_hub else ["authority", "hub"]


def _title(subject: Subject) -> str:
    return "PageRank" if subject.has_numbers("score") else "Hubs and authorities"


def _bars_fit(subject: Subject) -> Fit:
    has_scores = subject.has_numbers("score") or subject.has_numbers("authority", "hub")
    if not (has_scores and subject.has("node") and subject.has_numbers("in_links")):
        return Fit.NO
    return Fit.ALSO if subject.has_backdrop and _is_sparse(subject) else Fit.BEST


def _network_fits(subject: Subject) -> Fit:
    if not (subject.has_backdrop and _bars_fit(subject)):
        return Fit.NO
    return Fit.BEST if _is_sparse(subject) else Fit.ALSO


def _is_sparse(subject: Subject) -> bool:
    return bool(subject.head(_MOST_NODES)["in_links"].values.mean() <= _FEW_LINKS)


def _bars(subject: Subject) -> Figure:
    first, *second = _scores(subject)
    shown = subject.head(MOST_BARS // (1 + len(second)))
    nodes = shown.text("node")
    if second:
        plot = paired_bars(nodes, shown[first], shown[second[0]], "score")
    else:
        plot = bars(nodes, shown[first], tips=[nodes, shown[first], shown["in_links"]])
    return Figure(plot, _title(subject), first_of(len(shown), len(subject), "nodes"))


def _network(subject: Subject) -> Figure:
    shown = subject.head(_MOST_NODES)
    links = np.array([subject.backdrop[end].values for end in ("source", "target")], np.int64)
    links = links[:, links.max(axis=0) < len(shown)]
    nodes, scores = shown.text("node"), [shown[name] for name in _scores(subject)]
    plot = network(nodes, *links[:, :MOST_EDGES], sizes=scores[0], tips=[nodes, *scores])
    notes = first_of(len(shown), len(subject), "nodes")
    notes += first_of(min(links.shape[1], MOST_EDGES), links.shape[1], "links between them")
    return Figure(plot, _title(subject), notes)


PICTURE = (Picture(("network",), _network_fits, _network), Picture(("bar",), _bars_fit, _bars))
