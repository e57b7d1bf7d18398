"""The errors that users see, and the places in their text that errors point at."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from dmql.passwords import starred

_EXCERPT_WIDTH = 100


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of a script."""

    script: str
    start: int
    end: int

    def __repr__(self) -> str:
        return f"Span({starred(self.text)!r})"

    @staticmethod
    def of(text: str) -> "Span":
        """All of a text that is a script of its own."""
        return Span(text, 0, len(text))

    def part(self, start: int, end: int) -> "Span":
        return Span(self.script, self.start + start, self.start + end)

    @property
    def text(self) -> str:
        return self.script[self.start : self.end]

    @property
    def line(self) -> int:
        return self.script.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.script.rfind("\n", 0, self.start)

    def through(self, last: "Span") -> "Span":
        return Span(self.script, self.start, last.end)

    def excerpt(self) -> str:
        """The span's first line, with carets under the span."""
        offset = self.column - 1
        line = self.script[self.start - offset :].partition("\n")[0]
        line = starred(line).rstrip().replace("\t", " ")
        skipped = max(0, offset - _EXCERPT_WIDTH // 2) if len(line) > _EXCERPT_WIDTH else 0
        shown = line[skipped : skipped + _EXCERPT_WIDTH]
        offset -= skipped
        carets = "^" * max(1, min(self.end - self.start, len(shown) - offset))
        gutter = str(self.line)
        return f"{gutter} | {shown}\n{' ' * len(gutter)} | {' ' * offset}{carets}"


class Error(Exception):
    """The root of every error that dmql raises."""

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None) -> None:
        self.message = starred(message)
        super().__init__(self.message)
        self.span = span
        self.hint = hint and starred(hint)

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def column(self) -> int | None:
        return self.span.column if self.span else None

    def __str__(self) -> str:
        parts = [self.message]
        if self.span:
            parts.append(self.span.excerpt())
        if self.hint:
            parts.append(f"Hint: {self.hint}")
        return "\n".join(parts)


class InterruptError(Error):
    """`Connection.interrupt` stopped the statement."""

    def __init__(self, message: str = "The statement was interrupted.") -> None:
        super().__init__(message)


class UnknownNameError(Error):
    known: Sequence[str] = ()
    """The names that there are."""

    def __init__(self, what: str, name: str, span: Span | None, hint: str | None) -> None:
        super().__init__(f"There is no {what} named {name}.", span, hint)
        self.what = what
        self.name = name


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that `name` is most likely a slip for, ignoring case."""
    spellings = {candidate.lower(): candidate for candidate in known}
    matches = get_close_matches(name.lower(), spellings, n=1, cutoff=cutoff)
    return spellings[matches[0]] if matches else None


def unknown(what: str, name: str, known: Iterable[str], span: Span | None) -> Error:
    """The error for a name that does not exist, offering the nearest or else the first few."""
    choices = list(known)
    hint = None
    if match := nearest(name, choices):
        hint = f"Did you mean {match}?"
    elif choices:
        hint = f"Choose from {', '.join(choices[:24])}{', ...' if len(choices) > 24 else '.'}"
    error = UnknownNameError(what, name, span, hint)
    error.known = choices
    return error
