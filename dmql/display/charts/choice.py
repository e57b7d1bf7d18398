"""Chooses a result's picture, and draws it, with a panel for each partition."""

import importlib
import pkgutil
import re
import textwrap
from dataclasses import replace
from functools import cache

import numpy as np

from dmql.display.charts import pictures, style
from dmql.display.charts.chart import Chart
from dmql.display.charts.marks import Spec
from dmql.display.charts.picture import Figure, Fit, NoPictureError, Picture
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of, label
from dmql.errors import Error, InterruptError, nearest
from dmql.language.quoting import outline
from dmql.result import Backdrop, Result

_MOST_PANELS = 6
_NOTE_WIDTH = 100
_SCHEMA = "https://vega.github.io/schema/vega-lite/v5.json"
_FILLER = re.compile(r"(?:charts?|plots?|diagrams?)$")


@cache
def all_pictures() -> list[Picture]:
    found: list[Picture] = []
    for module in pkgutil.iter_modules(pictures.__path__):
        own = getattr(importlib.import_module(f"{pictures.__name__}.{module.name}"), "PICTURE", ())
        found += own if isinstance(own, tuple) else [own]
    return found


def chart_of(result: Result, name: str | None = None, least: Fit = Fit.POSSIBLE) -> Chart:
    """The picture of that name, or else the one that DISPLAY AS names, or else the best."""
    result = result.as_mined(result) if result.as_mined else result
    name, whole = name or result.picture, _subject_of(result)
    if not len(whole):
        raise NoPictureError("The result has no rows to draw.")
    panels, total = _panels(whole, result.backdrop)
    fitting = _fitting(whole, panels[0][1], least)
    excuses: list[str] = []
    while True:
        picture = _chosen(fitting, name)
        try:
            figure = _drawn(picture, whole, panels, total)
        except Error as error:
            if name or len(fitting) == 1 or isinstance(error, InterruptError):
                raise
            fitting.remove(picture)
            if not isinstance(error, NoPictureError):
                reason = error.message.partition("\n")[0]
                excuses.append(f"The {picture.name} chart could not be drawn. {reason}")
            continue
        title = _title(figure.title, [*figure.notes, *excuses])
        spec = {"$schema": _SCHEMA, **figure.spec, "title": title, "config": style.CONFIG}
        return Chart(spec, picture.name, _names(fitting))


def _subject_of(result: Result) -> Subject:
    """With what the text of a SQL statement tells."""
    subject = Subject.of(result.table, result.backdrop)
    outer = outline(result.statement.text) if result.statement else ""
    pivot = {"pivot": ""} if re.match(r"(?i)PIVOT\b", outer) else {}
    is_ordered = bool(re.search(r"(?i)\bORDER\s+BY\b", outer))
    return replace(subject, metadata={**pivot, **subject.metadata}, is_ordered=is_ordered)


def _fitting(whole: Subject, panel: Subject, least: Fit) -> list[Picture]:
    """The best first."""
    fits: list[tuple[Fit, Picture]] = []
    for picture in sorted(all_pictures(), key=lambda own: own.is_general):
        if picture.is_general and any(fit >= Fit.ALSO and not own.is_general for fit, own in fits):
            break
        fits.append((picture.fits(panel if picture.is_by_partition else whole), picture))
    return [own for fit, own in sorted(fits, key=lambda pair: -pair[0]) if fit >= least]


def _drawn(
    picture: Picture, whole: Subject, panels: list[tuple[str, Subject]], total: int
) -> Figure:
    with np.errstate(all="ignore"):  # What overflows is infinite, and is not drawn.
        if picture.is_by_partition and whole.partitions:
            return _stacked([(heading, picture.draw(own)) for heading, own in panels], total)
        return picture.draw(whole)


def _chosen(fitting: list[Picture], name: str | None) -> Picture:
    wanted = _stem(name or "")
    for picture in fitting:
        if not wanted or wanted in map(_stem, picture.names):
            return picture
    if not fitting:
        hint = "A chart needs a column of numbers, or a column whose values repeat."
        raise NoPictureError("No chart fits this result.", hint=hint)
    hint = f"This result can be drawn as: {', '.join(_names(fitting))}."
    known = {_stem(own): own for picture in all_pictures() for own in picture.names}
    if wanted in known:
        raise NoPictureError(f"A {known[wanted]} chart does not fit this result.", hint=hint)
    if slip := nearest(name or "", _names(fitting)):
        hint = f"Did you mean {slip}?"
    raise NoPictureError(f"There is no chart named {name}.", hint=hint)


def _stem(name: str) -> str:
    """So that `box plot`, `boxplot` and `Box Plots` are one name."""
    return _FILLER.sub("", re.sub(r"[\W_]", "", name.lower())).removesuffix("s")


def _names(fitting: list[Picture]) -> list[str]:
    return list(dict.fromkeys(picture.name for picture in fitting))


def _panels(whole: Subject, backdrop: Backdrop | None) -> tuple[list[tuple[str, Subject]], int]:
    """The first partitions with their headings, and how many there are in all."""
    if not (names := whole.partitions):
        return [("", whole)], 1
    codes = whole.codes(*names)
    panels, total = [], int(codes.max()) + 1
    for code in range(min(total, _MOST_PANELS)):
        own = whole.take(np.flatnonzero(codes == code))
        values = (own.head(1).text(name) for name in names)
        heading = ", ".join(f"{value.name} = {value.values[0]}" for value in values)
        part = Subject.of(own.table, backdrop)
        panels.append((heading, replace(part, table=part.table.drop_columns(names))))
    return panels, total


def _stacked(panels: list[tuple[str, Figure]], total: int) -> Figure:
    """What all panels say is said once."""
    figures = [figure for _, figure in panels]
    common = [note for note in figures[0].notes if all(note in own.notes for own in figures)]
    is_alike = len({figure.title for figure in figures}) == 1
    specs = []
    for heading, figure in panels:
        notes = [note for note in figure.notes if note not in common]
        title = _title(heading if is_alike else f"{heading}: {figure.title}", notes)
        specs.append(figure.spec | {"title": title | {"fontSize": 13, "offset": 8}})
    apart = dict.fromkeys(("color", "fill", "stroke", "size", "opacity", "shape"), "independent")
    spec = {"vconcat": specs, "resolve": {"scale": apart | {"strokeWidth": "independent"}}}
    notes_above = [*common, *first_of(len(panels), total, "partitions")]
    return Figure(spec, figures[0].title if is_alike else "By partition", notes_above)


def _title(text: str, notes: list[str]) -> Spec:
    """Notes share a line if they all fit on one."""
    notes = [joined] if len(joined := " ".join(notes)) <= _NOTE_WIDTH else notes
    lines = [label(line) for note in notes for line in textwrap.wrap(note, _NOTE_WIDTH)]
    return {"text": label(text), "limit": 900} | ({"subtitle": lines} if lines else {})
