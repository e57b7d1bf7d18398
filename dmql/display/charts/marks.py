"""Writes Vega-Lite in which users' text is only ever data.

A field is named after its channel and never after a column, since Vega reads dots and brackets in
field names as paths, and pastes the names into expressions.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dmql.display.charts import style
from dmql.display.charts.words import number_text

Spec: TypeAlias = dict[str, Any]
Array: TypeAlias = NDArray[Any]
Kind: TypeAlias = Literal["number", "time", "text"]

_TYPES = {"number": "quantitative", "time": "temporal", "text": "nominal"}
_SCALED = ("x", "y", "color", "fill", "stroke", "shape", "xOffset", "yOffset", "strokeDash")
_COLOURS = ("color", "fill", "stroke")


@dataclass(frozen=True)
class Variable:
    """Named values, one for each mark. Times are milliseconds since 1970, and NaN is missing."""

    name: str
    """The title of its axis or legend, and its label in tooltips. It may be empty."""
    kind: Kind
    values: Array
    settings: Spec = field(default_factory=dict)
    """For its channel, such as `scale`, `axis` or `legend`."""
    is_share: bool = False

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Array | slice) -> "Variable":
        return replace(self, values=self.values[rows])

    def named(self, name: str) -> "Variable":
        return replace(self, name=name)

    def like(self, values: ArrayLike) -> "Variable":
        """Other values of the same thing."""
        return replace(self, values=np.asarray(values, self.values.dtype))

    def using(self, **settings: Any) -> "Variable":
        return replace(self, settings=merged(self.settings, settings))

    def as_share(self) -> "Variable":
        """Written as a percentage."""
        return replace(self, is_share=True)

    @property
    def is_known(self) -> Array:
        return np.ones(len(self), np.bool_) if self.kind == "text" else np.isfinite(self.values)

    @property
    def known(self) -> "Variable":
        """Without what is missing or infinite."""
        is_known = self.is_known
        return self if is_known.all() else self[is_known]

    @property
    def members(self) -> list[Any]:
        """The distinct values, in the order in which they first occur."""
        return list(dict.fromkeys(self.values.tolist()))

    @property
    def domain(self) -> list[Any]:
        """The members, as its axis or legend lists them."""
        return (self.settings.get("scale") or {}).get("domain") or self.members

    def spelled(self) -> "Variable":
        """As text, for labels."""
        values = self.values.tolist()
        if self.kind == "number":
            values = [number_text(value, is_share=self.is_share) for value in values]
        return texts(self.name, map(_time_text, values) if self.kind == "time" else values)


def numbers(name: str, values: ArrayLike) -> Variable:
    return Variable(name, "number", np.asarray(values, np.float64))


def texts(name: str, values: Iterable[str]) -> Variable:
    """Axes and legends list them in the order in which they first occur."""
    return Variable(name, "text", np.array(list(values), object))


def marks(
    mark: str | Spec, tips: Sequence[Variable] | None = None, **channels: Variable | Spec | None
) -> Spec:
    """One layer, with a mark for each value. A channel may also be a constant, `{"value": 0}`.

    The tooltip lists `tips`, or else the channels that have a name. A mark whose number is
    missing or infinite is not drawn.
    """
    variables = {key: own for key, own in channels.items() if isinstance(own, Variable)}
    columns = {key: _plain(own) for key, own in variables.items()}
    encoding = {
        key: _channel(key, own) if isinstance(own, Variable) else own
        for key, own in channels.items()
        if own is not None
    }
    if tips is None:
        tips = list({own.name: own for own in variables.values() if own.name}.values())
    if tips:
        columns["tip"] = _tooltips(tips)
        encoding["tooltip"] = encoding["description"] = {"field": "tip", "type": "nominal"}
    # Left to itself, Vega-Lite describes marks by an expression into which it pastes the titles.
    definition = merged({"aria": bool(tips)}, {"type": mark} if isinstance(mark, str) else mark)
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return {"data": {"values": rows if columns else [{}]}, "mark": definition, "encoding": encoding}


def layers(*parts: Spec | None, width: float = style.WIDTH, height: Any = style.HEIGHT) -> Spec:
    """Marks, or other layers, drawn over one another on shared axes."""
    flat = [own for part in parts if part for own in part.get("layer", [part])]
    return {"layer": flat, "width": width, "height": height}


def over(plot: Spec, *parts: Spec | None) -> Spec:
    """A plot with more marks on it."""
    return plot | layers(plot, *parts, width=plot["width"], height=plot["height"])


def merged(first: Spec, second: Spec) -> Spec:
    return first | {
        key: merged(first[key], value)
        if isinstance(value, dict) and isinstance(first.get(key), dict)
        else value
        for key, value in second.items()
    }


def _plain(variable: Variable) -> list[Any]:
    values = variable.values.tolist()
    if variable.kind == "text":
        return values
    return [value if math.isfinite(value) else None for value in values]


def _channel(key: str, variable: Variable) -> Spec:
    if key.endswith("2"):
        return {"field": key}
    channel: Spec = {"field": key, "type": _TYPES[variable.kind]}
    if key not in (*_SCALED, "size", "opacity", "strokeWidth", "theta"):
        return merged(channel, variable.settings)
    if variable.settings.get("scale", {}) is None:  # The values are pixels or colours already.
        return channel | variable.settings | ({"stack": None} if key in ("x", "y") else {})
    guide = "axis" if key in ("x", "y") else "legend"
    channel["title"] = variable.name or None
    if variable.kind == "text":
        channel["scale"] = {"domain": variable.members}
        if key in _COLOURS:
            channel["scale"]["range"] = style.palette(len(variable.members))
    elif variable.kind == "time":
        channel["scale"] = {"type": "utc"}  # Or the reader's time zone would shift it.
        channel[guide] = {"format": style.TIMES}
    elif key in _SCALED or key == "size":
        channel[guide] = _number_guide(variable, guide)
    if key in ("x", "y") and variable.kind == "number":
        channel["stack"] = None
    return merged(channel, variable.settings)


def _number_guide(variable: Variable, guide: str) -> Spec:
    known = variable.values[variable.is_known]
    if variable.is_share:
        return {"format": ".4~%"}
    if np.abs(known).max(initial=0) >= 1e5:
        # A legend may label its ends, which are not round.
        return {"labelExpr": style.short_number(12 if guide == "axis" else 3)}
    is_whole = bool(np.all(known == known.round()))
    is_year = is_whole and len(known) > 0 and known.min() >= 1800 and known.max() <= 2200
    return {"tickMinStep": 1, "format": "d" if is_year else ",~f"} if is_whole else {}


def _tooltips(tips: Sequence[Variable]) -> list[str]:
    lines = (
        [f"{own.name}: {text}" if own.name else text for text in own.spelled().values]
        for own in tips
    )
    return ["\n".join(row) for row in zip(*lines, strict=True)]


def _time_text(milliseconds: float) -> str:
    if not math.isfinite(milliseconds):
        return "NULL"
    return (
        str(np.datetime64(round(milliseconds), "ms"))
        .replace("T", " ")
        .removesuffix(".000")
        .removesuffix(" 00:00:00")
    )
