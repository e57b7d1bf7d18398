"""Cuts a script at its semicolons, and gives each piece its parameters."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from dmql.errors import Error, Span
from dmql.language.quoting import mask
from dmql.sql import literal

Parameters: TypeAlias = Sequence[object] | Mapping[str, object]

DEFERRED = re.compile(
    r"\s*(?:EXPLAIN\s+)?(?:PREPARE|CREATE\s+(?:OR\s+REPLACE\s+)?(?:(?:LOCAL|TEMP\w*|RECURSIVE)\s+)*"
    r"(?P<what>VIEW|MACRO|FUNCTION|TRIGGER))\b",
    re.IGNORECASE,
)
"""The start of a statement whose query DuckDB keeps, to run it later by itself."""

_PIECE = re.compile(r"[^;\s\ufeff](?:[^;]*[^;\s])?")
_PLACEHOLDER = re.compile(r"\?\d*|\$(?<![\w$]\$)\w+")


@dataclass(frozen=True)
class Piece:
    """One SQL statement, or any number of DMQL statements."""

    span: Span
    placeholders: tuple[Span, ...]
    parameters: Parameters | None
    """Those that are its own, if the script was given any."""

    def with_values(self) -> Span:
        """The piece with each placeholder replaced by its value, on the same line of the script."""
        script, done = self.span.script, 0
        positional = iter(self.parameters or ())
        parts = []
        for placeholder in self.placeholders:
            if self.parameters is None and placeholder.text[1:2].isdigit():
                continue  # Money.
            parts += [script[done : placeholder.start], self._value(placeholder, positional)]
            done = placeholder.end
        if not parts:
            return self.span
        text = "".join(parts) + script[done : self.span.end]
        return Span(text, self.span.start, len(text))

    def _value(self, placeholder: Span, positional: Iterator[object]) -> str:
        name = placeholder.text[1:]
        if name[:1].isdigit():
            raise Error(
                f"In DMQL, {placeholder.text} is an amount of money and not a parameter.",
                placeholder,
                f"Write ? or $name for a parameter, or {name} for the number.",
            )
        if isinstance(self.parameters, Mapping) and name.lower() in self.parameters:
            value = self.parameters[name.lower()]
        elif isinstance(self.parameters, Sequence) and not name:
            value = next(positional)
        else:
            example = f"{{{name!r}: ...}}" if name else "[...]"
            hint = f"Pass it as in execute(text, {example})."
            raise Error(f"The parameter {placeholder.text} has no value.", placeholder, hint)
        # Spaces keep the value from fusing with what it touches.
        before = placeholder.script[placeholder.start - 1 : placeholder.start]
        after = placeholder.script[placeholder.end : placeholder.end + 1]
        return " " * (before not in " (") + literal(value) + " " * (after not in " \n,);%")


def split(script: str, parameters: Parameters | None = None) -> list[Piece]:
    masked = mask(script)
    spans = [Span(script, *piece.span()) for piece in _PIECE.finditer(masked)]
    placeholders = [
        tuple(Span(script, *p.span()) for p in _PLACEHOLDER.finditer(masked, span.start, span.end))
        for span in spans
    ]
    shares = _share_out(parameters, placeholders)
    return list(map(Piece, spans, placeholders, shares))


def _share_out(
    parameters: Parameters | None, placeholders: list[tuple[Span, ...]]
) -> list[Parameters | None]:
    if isinstance(parameters, str | bytes) or not isinstance(parameters, Sequence | Mapping | None):
        raise Error(f"Parameters must be a list or a dict, not {type(parameters).__name__}.")
    if not parameters:
        return [None] * len(placeholders)
    if isinstance(parameters, Mapping):
        values = {str(name).lower(): value for name, value in parameters.items()}
        names = [{p.text[1:].lower() for p in piece} for piece in placeholders]
        return [{name: values[name] for name in used & values.keys()} for used in names]
    marks = [sum(p.text == "?" for p in piece) for piece in placeholders]
    if not any(marks) and any(placeholders):  # SQL's $1 and $2 count from each statement's start.
        return [list(parameters) if piece else [] for piece in placeholders]
    if sum(marks) != len(parameters):
        raise Error(f"The text has {sum(marks)} ? marks, but {len(parameters)} values were passed.")
    remaining = iter(parameters)
    return [[next(remaining) for _ in range(count)] for count in marks]


def is_complete(text: str) -> bool:
    """Whether the text ends with a semicolon that is outside strings and comments."""
    return mask(text).rstrip().endswith(";")
