"""Reads Weka's ARFF, dense or sparse. Its header declares what is a number and what is a label."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dmql.engines.files.dialect import physical_lines
from dmql.engines.files.file import File, excerpt
from dmql.engines.files.spellings import spellings
from dmql.engines.files.survey import Column
from dmql.engines.files.tables import column_names
from dmql.engines.files.typed import Typing
from dmql.errors import Error
from dmql.sql import quote_name

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"{_QUOTED}|[{{}}]|%.*|[^\s,{{}}%]+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMBER = re.compile(
    r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)", re.IGNORECASE | re.ASCII
)
_NUMERIC = ("numeric", "real", "integer")


class _Attribute(NamedTuple):
    name: str
    kind: str
    omitted: str
    """The value that a sparse row gives it by leaving it out."""


def arff_sql(file: File, path: Path) -> str:
    lines = _token_lines(file, path)
    attributes = _attributes(file, lines)
    rows = file.spool((_values(file, *line, attributes) for line in lines), len(attributes))
    names = column_names([attribute.name for attribute in attributes])
    values, undecided = {}, {}
    for index, (name, attribute) in enumerate(zip(names, attributes, strict=True)):
        values[name] = f"c{index}::DOUBLE" if attribute.kind in _NUMERIC else f"c{index}"
        if attribute.kind in ("integer", "date"):
            undecided[name] = Column(f"c{index}", [], spellings(".", file.choices.dates))
    if undecided:
        values |= Typing(file, rows, undecided, ",").values
    outputs = (f"{value} AS {quote_name(name)}" for name, value in values.items())
    return f"SELECT {', '.join(outputs)} FROM ({rows})"


def _token_lines(file: File, path: Path) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(physical_lines(file, path), 1):
        if tokens := [token for token in _TOKEN.findall(line) if token[0] != "%"]:
            yield number, tokens


def _attributes(file: File, lines: Iterator[tuple[int, list[str]]]) -> list[_Attribute]:
    """Takes the lines up to @data."""
    attributes: list[_Attribute] = []
    for number, (keyword, *tokens) in lines:
        match keyword.lower(), tokens:
            case "@relation", _:
                pass
            case "@attribute", [name, "{", first, *_]:
                attributes.append(_Attribute(_text(name), "nominal", _text(first)))
            case "@attribute", [name, kind, *_] if kind.lower() in (*_NUMERIC, "string", "date"):
                omitted = "0" if kind.lower() in _NUMERIC else ""
                attributes.append(_Attribute(_text(name), kind.lower(), omitted))
            case "@data", _ if attributes:
                return attributes
            case _:
                hint = "Attributes are numeric, nominal, string or date, and @data follows them."
                shown = excerpt(" ".join([keyword, *tokens]))
                raise file.error_at(number, f"is not ARFF that dmql reads: {shown}", hint)
    raise Error(f"{file.name} has no @data line.")


def _values(file: File, number: int, tokens: list[str], attributes: list[_Attribute]) -> list[str]:
    if "{" in tokens[1:]:
        hint = "Make the weight an attribute of its own."
        raise file.error_at(number, "gives its row a weight", hint)
    if tokens[0] == "{":
        values = [attribute.omitted for attribute in attributes]
        places, given = tokens[1:-1:2], tokens[2:-1:2]
        are_known = all(place.isdecimal() and int(place[:9]) < len(values) for place in places)
        if tokens[-1] != "}" or len(places) != len(given) or not are_known:
            raise file.error_at(number, "is not a sparse row such as {0 x, 3 y}")
        for place, token in zip(places, given, strict=True):
            values[int(place)] = _value(token)
    elif len(tokens) == len(attributes):
        values = list(map(_value, tokens))
    else:
        problem = f"has {len(tokens)} values for {len(attributes)} attributes"
        raise file.error_at(number, problem, "Quote values that hold spaces. Write ? for none.")
    for value, attribute in zip(values, attributes, strict=True):
        if value and attribute.kind in _NUMERIC and not _NUMBER.fullmatch(value):
            raise file.error_at(number, f"has {excerpt(value)} for the number {attribute.name}")
    return values


def _value(token: str) -> str:
    return "" if token == "?" else _text(token)


def _text(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])
