"""Each pattern's support in its class, beside its support in the rest."""

import numpy as np

from dmql.display.charts.marks import texts
from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.bars import paired_bars
from dmql.display.charts.subject import Subject

_MOST_PATTERNS, _MOST_CLASSES = 14, 7


def _column(subject: Subject) -> str:
    return "sequence" if subject.has("sequence") else "items"


def _fits(subject: Subject) -> Fit:
    has_supports = subject.has_numbers("support", "other_support")
    return Fit.BEST.when(has_supports and subject.has("class", _column(subject)))


def _draw(subject: Subject) -> Figure:
    codes = subject.codes("class")
    classes = min(int(codes.max()) + 1, _MOST_CLASSES)
    each = _MOST_PATTERNS // classes
    rows = np.concatenate([np.flatnonzero(codes == code)[:each] for code in range(classes)])
    shown = subject.take(rows)
    names, patterns = shown.classes().values, shown.text(_column(subject)).values
    own = names[0] if classes == 1 else "its class"
    labels = patterns if classes == 1 else map("{}: {}".format, names, patterns)
    plot = paired_bars(
        texts("", labels),
        shown["support"].as_share().named(f"in {own}"),
        shown["other_support"].as_share().named("in the rest"),
        "support",
    )
    whose = "" if classes == 1 else f" for each of {classes} classes,"
    note = f"The first {each}{whose} of {len(subject):,} contrasts."
    title = f"What sets {own if classes == 1 else 'each class'} apart"
    return Figure(plot, title, [note] * (len(shown) < len(subject)))


PICTURE = Picture(("bar", "contrast"), _fits, _draw)
