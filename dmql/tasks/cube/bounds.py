"""Finds the parts of HAVING that no cell can pass once a coarser one has failed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dmql.language.quoting import outline
from dmql.planner.summaries.calls import COUNT, Call, Calls

_SIGN = re.compile(r"[<>]=?|=|!=|\b(?:IS|IN|NOT|I?LIKE)\b", re.IGNORECASE)
_CALL = re.compile(r"[\s(]*call_(\d+)[\s)]*")


class Bound(NamedTuple):
    """A total of what is never negative, and the least that a passing cell can have."""

    call: Call
    least: float


def bounds_of(having: str, calls: Calls) -> Iterator[Bound]:
    shape = outline(having)
    if re.fullmatch(r"\s*\(\s*\)\s*", shape):
        yield from bounds_of(having.strip()[1:-1], calls)
    elif re.search(r"\b(OR|BETWEEN|CASE)\b", shape, re.IGNORECASE):
        return
    elif joint := re.search(r"\bAND\b", shape, re.IGNORECASE):
        yield from bounds_of(having[: joint.start()], calls)
        yield from bounds_of(having[joint.end() :], calls)
    elif len(signs := list(_SIGN.finditer(shape))) == 1 and signs[0][0][0] in "<>":
        left, sign, right = having[: signs[0].start()], signs[0][0], having[signs[0].end() :]
        if _CALL.fullmatch(right):
            left, sign, right = right, sign.translate(str.maketrans("<>", "><")), left
        if (call := _CALL.fullmatch(left)) and not re.search(r"\b(call|key)_\d", right):
            yield from _bound(calls.all[int(call[1])], sign, right, calls)


def _bound(call: Call, sign: str, constant: str, calls: Calls) -> Iterator[Bound]:
    source = calls.source
    if (call.function, sign[0]) in (("max", ">"), ("min", "<")) and outline(call.sql).count(
        "("
    ) == 1:
        yield Bound(
            Call(
                f"count(CASE WHEN {call.arguments} {sign} {constant} THEN 1 END)", "BIGINT", "count"
            ),
            1,
        )
    if (
        sign[0] == "<"
        or call.function not in ("count", "count_if", "sum")
        or call.type == "INTERVAL"
    ):
        return
    if call.function == "sum":
        lowest = source.context.read(source.select([f"min{call.arguments} >= 0"]))
        if call.is_distinct or not all(lowest[0].to_pylist()):
            return
    [(least,)] = source.context.engine.rows(source.context.scoped(f"SELECT ({constant})::DOUBLE"))
    if least is not None:
        # HAVING itself is applied later, so rounding only has to err toward keeping a cell.
        yield Bound(
            Call(COUNT, "BIGINT", "count") if call.is_distinct else call, least * (1 - 1e-9)
        )
