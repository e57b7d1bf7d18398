"""What the statements about clicks take for a step."""

from dataclasses import replace

import numpy as np

from dmql.errors import Error, Span
from dmql.kernels.timeline import Timeline
from dmql.language import tree
from dmql.planner.elements import is_plain
from dmql.planner.events import EventData, listed_events
from dmql.planner.task import Request
from dmql.wording import counted, some


def with_step(request: Request) -> Request:
    """Without RELATED TO, a step is the one column left, or else the one of text.

    A log's other columns, such as a visitor's number or a status, would bury its pages.
    """
    if request.clauses.attributes:
        return request
    listed = listed_events(request.statement, request.source)
    if len(listed) == 1:
        return request
    texts = [own for own in listed if own.element.type.startswith(("VARCHAR", "ENUM"))]
    if len(texts) != 1:
        hint = f"Name it after RELATED TO: {some([own.name for own in texts or listed])}."
        raise Error("Several columns could be the step.", request.source.span, hint)
    [step] = texts
    request.context.notices.append(f"The steps are in {step.name}. For others, add RELATED TO.")
    clauses = replace(request.clauses, attributes=(tree.Selection(Span.of(step.text)),))
    return replace(request, statement=replace(request.statement, clauses=clauses))


def require_one_attribute(data: EventData, subject: str) -> None:
    if others := data.vocabulary.attributes[1:]:
        hint = "Name one after RELATED TO, with AT and a level if it has a hierarchy."
        raise Error(
            f"{subject} follow one attribute, at one level.", others[0].expression.span, hint
        )


def tie_notices(data: EventData, timeline: Timeline, treatment: str) -> list[str]:
    """Logs round their times, which hides the order of quick clicks."""
    if is_plain(timeline) or data.vocabulary.attributes[1:] or not data.clock:
        return []
    shared = counted(int(np.count_nonzero(np.diff(timeline.firsts) > 1)), "time")
    return [
        f"Several items share a time ({shared}), and {treatment}. "
        "To order them, add a tie-break to SEQUENCE BY."
    ]
