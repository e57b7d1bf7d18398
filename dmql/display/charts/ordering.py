"""The order in which an axis lists a summary's members."""

import re

import numpy as np

from dmql.display.charts.marks import Array, Variable
from dmql.display.charts.subject import Subject

_CALENDARS = (
    "january february march april may june july august september october november december",
    "monday tuesday wednesday thursday friday saturday sunday",
)
_PLACES = {
    spelling: place
    for calendar in _CALENDARS
    for place, name in enumerate(calendar.split())
    for spelling in (name, name[:3])
}
_NUMBER = re.compile(r"(?<![\d.])-?\d+(?:\.\d+)?|-inf")
_NUMBERED = re.compile(r"[\[(<>]=? ?-?(\d|inf)|\d|[QHW]\d+$")


def ranks(rows: Subject, names: list[str], measure: str) -> Array:
    """Each row's place, by these labels.

    ORDER BY decides, or else the labels' own order, as of months or ranges, or else the largest.
    """
    codes = rows.codes(*names)
    own = [_own_order(rows[name]) for name in names]
    is_unordered = all(order is None for order in own)
    # ORDER BY another column must not shuffle the months across a heat map.
    if rows.is_ordered and (is_unordered or (np.diff(codes) >= 0).all()):
        return codes
    if is_unordered:
        values = rows[measure]
        sizes = np.bincount(codes, np.where(values.is_known, values.values, 0))
        return np.argsort(np.argsort(-sizes, kind="stable"))[codes]
    keys = [_numbered(rows[n].values) if o is None else o for n, o in zip(names, own, strict=True)]
    return np.unique(np.array(keys), axis=1, return_inverse=True)[1].ravel()


def in_order(labels: Variable, places: Array) -> Variable:
    return labels.using(scale={"domain": labels[np.argsort(places, kind="stable")].members})


def _own_order(labels: Variable) -> Array | None:
    if labels.kind != "text":
        return _numbered(labels.values)
    known = [text for text in labels.members if text != "NULL"]
    if all(text.lower() in _PLACES for text in known):
        known.sort(key=lambda text: _PLACES[text.lower()])
    elif all(map(_NUMBERED.match, known)):
        known.sort(key=lambda text: [float(number) for number in _NUMBER.findall(text)])
    else:
        return None
    places = {text: place for place, text in enumerate(known)}
    return np.array([places.get(text, len(known)) for text in labels.values])


def _numbered(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]
