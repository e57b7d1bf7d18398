"""Rewrites DuckDB's errors so that they point into the user's own text."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from dmql.errors import Error, Span
from dmql.language.quoting import HYPHEN_HINT

_KIND = re.compile(r"^(?:(?P<kind>[\w ]{1,24}) Error: )+")
_EXCERPT = re.compile(r"\n\nLINE \d+: (?P<line>.*)\n(?P<indent> *)(?P<carets>\^+)\s*\Z")
_ADVICE = re.compile(r"\n\s*(?=Did you mean|Candidate (?:bindings|tables))")
_TEXT_FUNCTION = re.compile(r"(?i)Scalar Function with name (terms|words) does not exist")
_CULPRIT = re.compile(r'with name "?(.+?)"? does not exist|"([^"]+)"(?! does not have a column)')


class SqlError(Error):
    def __init__(self, report: str) -> None:
        kind = _KIND.match(report)
        excerpt = _EXCERPT.search(report)
        body = report[kind.end() if kind else 0 : excerpt.start() if excerpt else None].strip()
        message, *advice = _ADVICE.split(body, maxsplit=1)
        super().__init__(message[:1].upper() + message[1:], hint=advice[0] if advice else None)
        if _TEXT_FUNCTION.match(self.message):
            self.hint = "Only the clauses of a DMQL statement have it. MINE KEYWORDS lists terms."
        if self.message == 'Syntax error at or near "-"':
            self.hint = HYPHEN_HINT
        self.is_syntax = kind is not None and kind["kind"] == "Parser"
        named = _CULPRIT.search(message)
        self.culprit = named and (named[1] or named[2])
        self._before = self._marked = ""
        if excerpt:
            column = len(excerpt["indent"]) - (excerpt.start("line") - excerpt.start() - 2)
            self._before = excerpt["line"][:column].removeprefix("...")
            self._marked = excerpt["line"][column : column + len(excerpt["carets"])]

    def locate(self, text: Span) -> Span:
        """The part of a text that DuckDB complains of, or else all of it."""
        patterns = [f"{re.escape(self._before)}({re.escape(self._marked)})"] if self._marked else []
        words = filter(None, [self.culprit, self._marked])
        patterns += [rf"(?<!\w)({re.escape(word)})(?!\w)" for word in words]
        for pattern in patterns:
            if found := re.search(pattern, text.text, re.IGNORECASE):
                return Span(text.script, text.start + found.start(1), text.start + found.end(1))
        return text


@contextmanager
def pointing_at(text: Span) -> Iterator[None]:
    """Gives the errors raised inside it a place in this text, unless they have one."""
    try:
        yield
    except SqlError as error:
        error.span = error.span or error.locate(text)
        raise
