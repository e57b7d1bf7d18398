"""SET x = v AND ...: values for some attributes."""

import re
from collections.abc import Iterable, Iterator

from dmql.errors import Error, Span, unknown
from dmql.language.quoting import NAME, PATH, mask, outline, path_of
from dmql.planner.expression import Expression
from dmql.planner.task import Request

_AND = re.compile(rf"\bAND\b(?=\s*{NAME}(?:\s*\.\s*{NAME})*#?\s*=)", re.IGNORECASE)
_ASSIGNMENT = re.compile(rf"\s*(?P<name>{PATH})\s*=\s*(?P<value>\S.*?)\s*", re.DOTALL)


def assigned_values(request: Request, names: Iterable[str], noun: str) -> dict[str, Expression]:
    """By attribute, each of which must be among the names."""
    known = {name.lower(): name for name in names}
    values: dict[str, Expression] = {}
    for name, value in assignments(request):
        key = (path_of(name.text) or [""])[-1]
        if key not in known:
            raise unknown(noun, name.text, known.values(), name)
        if known[key] in values:
            raise Error(f"{name.text} is set twice.", name)
        values[known[key]] = value
    return values


def assignments(request: Request) -> Iterator[tuple[Span, Expression]]:
    source = request.source
    for clause in request.clauses.assignments:
        edges = [0, *(at for word in _AND.finditer(outline(clause.text)) for at in word.span())]
        for start, end in zip(edges[::2], [*edges[1::2], len(clause.text)], strict=True):
            piece = clause.part(start, end)
            found = _ASSIGNMENT.fullmatch(mask(piece.text))
            if found is None:
                raise Error("SET takes an attribute, =, and a value.", piece)
            # With the sign, as only after one is a double-quoted word text.
            signed = piece.part(found.end("name"), found.end("value"))
            sql = f"({source.translate(signed).partition('=')[2]})"
            [column] = request.context.columns(f"SELECT {sql}")
            yield piece.part(*found.span("name")), Expression(sql, *column, signed)
