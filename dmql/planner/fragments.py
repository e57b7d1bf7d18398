"""Rewrites the SQL inside a DMQL statement from the books' spellings to DuckDB's."""

import re
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from dmql.engines.files.names import is_data_file
from dmql.errors import Span
from dmql.language.quoting import is_typographic, mask, unquote
from dmql.planner.context import Context
from dmql.planner.subqueries import Edit, edited, run_subqueries
from dmql.planner.terms import call_edits
from dmql.sql import literal, quote_name

_SIGNS = {"≥": ">=", "≤": "<=", "≠": "<>"}
_SPELLINGS = re.compile(
    r"(?P<sign>[≥≤≠])|(?P<string>'_*')|(?P<money>(?<![\w$])\$(?=\d))"
    r"|(?P<name>\b[^\W\d]\w*#|\bANALY[SZ]E\b)",
    re.IGNORECASE,
)
_TEXT = r"""(?:'_*'|"_*")"""
_IN_LIST = re.compile(r"\bIN\s*(?P<list>[({][^(){}:]*[)}])", re.IGNORECASE)
_IN_TEXT = re.compile(rf"\bIN\s*(?P<text>{_TEXT})(?!\s*[.(])", re.IGNORECASE)
_COMPARED = re.compile(
    rf"(?:(?<![-=])>|(?<!:)=|[<≥≤≠]|\b(?:IN|I?LIKE|BETWEEN(?:\s*(?:{_TEXT}|\w+)\s*AND)?))\s*\Z",
    re.IGNORECASE,
)
_QUOTED = re.compile(r'"_*"(?!\s*[.(])|("_*")')
_SUBQUERY_EDGE = re.compile(r"\((?P<query>\s*(?:SELECT|FROM|WITH)\b)?|\)", re.IGNORECASE)
_FILE = re.compile(
    rf"(?:\A|,|\bJOIN)\s*(?P<path>{_TEXT})(?P<unnamed>(?=\s*(?:\Z|,|(?:\w+\s+)?JOIN\b|ON\b|USING\b)))?",
    re.IGNORECASE,
)


class Fragment:
    def __init__(self, span: Span, context: Context) -> None:
        self.span = span
        self._masked = mask(span.text)
        self._edits = [*run_subqueries(span, context), *self._respellings()]
        self._edits += call_edits(span, self._masked, context.engine)
        self.own_text = without_subqueries(self._masked)
        """Masked, and with subqueries blank: those are plain SQL, with columns of their own."""

    def sql(self, columns: Container[str] | None, others: Iterable[Edit] = ()) -> str:
        """`columns` are in lower case. With None, what could be a name or text becomes NULL."""
        others = list(others)
        edits = others + self._edits
        texts = set()
        for quoted in self.ambiguous():
            word = unquote(self._text(quoted))
            if columns is None or word.lower() not in columns:
                edits.append(self._edit(quoted, "NULL" if columns is None else literal(word)))
                texts.add(quoted.start())
        for found in _IN_TEXT.finditer(self._masked):
            if found["text"][0] == "'" or found.start("text") in texts:
                start, end = (self.span.start + offset for offset in found.span("text"))
                if not any(other.start <= start < other.end for other in others):
                    edits += [Edit(start, start, " ("), Edit(end, end, ")")]  # No substring test.
        return edited(self.span, edits)

    def ambiguous(self) -> Iterator[re.Match[str]]:
        """The double-quoted words on the right of a comparison."""
        lists = [found.span("list") for found in _IN_LIST.finditer(self.own_text)]
        for quoted in _QUOTED.finditer(self.own_text):
            start = quoted.start()
            is_listed = any(begin < start < end for begin, end in lists)
            is_compared = _COMPARED.search(self.own_text, max(0, start - 200), start)
            if not quoted[1] and (is_listed or is_compared):
                yield quoted

    def read_files(self, context: Context) -> None:
        """Has each data file among these tables read by dmql's reader, not by DuckDB's guesses."""
        for found in _FILE.finditer(self.own_text):
            path = unquote(self._text(found, "path"))
            if is_data_file(path) and not re.search(r"[*?]|://", path):
                from dmql.engines.files.reader import scan_sql

                stem = quote_name(Path(path).name.partition(".")[0] or "file")
                alias = "" if found["unnamed"] is None else f" AS {stem}"
                rows = scan_sql(path, context.engine, context.notices)
                self._edits.insert(0, self._edit(found, f"({rows}){alias}", "path"))

    def _respellings(self) -> Iterator[Edit]:
        for found in _SPELLINGS.finditer(self._masked):
            text = self._text(found)
            if found["sign"]:
                yield self._edit(found, _SIGNS[text])
            elif found["money"]:
                yield self._edit(found, "")
            elif found["name"]:
                yield self._edit(found, quote_name(text))
            elif is_typographic(text):
                yield self._edit(found, literal(unquote(text)))
        for found in _IN_LIST.finditer(self._masked):
            start, end = (self.span.start + offset for offset in found.span("list"))
            yield from (Edit(start, start + 1, "("), Edit(end - 1, end, ")"))

    def _text(self, found: re.Match[str], group: int | str = 0) -> str:
        return self.span.script[slice(*self._edit(found, "", group)[:2])]

    def _edit(self, found: re.Match[str], text: str, group: int | str = 0) -> Edit:
        return Edit(self.span.start + found.start(group), self.span.start + found.end(group), text)


def without_subqueries(masked: str) -> str:
    pieces, done, depth = [], 0, 0
    for edge in _SUBQUERY_EDGE.finditer(masked):
        if depth:
            depth += 1 if edge[0] != ")" else -1
            if not depth:
                pieces.append(" " * (edge.start() - done))
                done = edge.start()
        elif edge["query"]:
            pieces.append(masked[done : edge.start() + 1])
            done, depth = edge.start() + 1, 1
    return "".join(pieces) + masked[done:]
