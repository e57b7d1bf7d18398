"""Refuses the clauses that a statement does not take, and reads DISPLAY AS."""

import re
from collections.abc import Container

from dmql.errors import Error, Span, unknown
from dmql.language import tree
from dmql.language.syntax_errors import misspelt_clause
from dmql.planner.task import COMMON_CLAUSES

DISPLAYS = ("table", "rules", "tree", "crosstab", "chart")
_CHART_WORDS = (
    "chart", "plot", "diagram", "graph", "map", "matrix", "curve", "histogram", "dendrogram",
    "bar", "pie", "line", "scatter", "network", "waterfall", "funnel", "flow", "roc",
)  # fmt: skip
_ALGORITHMS = re.compile(r"apriori|fp.?growth|eclat|gsp|spade|prefix.?span|buc", re.IGNORECASE)


def check_clauses(clauses: tree.Clauses, allowed: Container[str], statement: str) -> None:
    for field, head in clauses.heads.items():
        if field in allowed or field in COMMON_CLAUSES:
            continue
        if field == "method":
            is_algorithm = clauses.method and _ALGORITHMS.match(clauses.method.text)
            hint = "That algorithm gives this same answer. " * bool(is_algorithm) + "Remove USING."
            raise Error(f"{statement} has no methods to choose from.", head, hint)
        if field == "by" and (slip := _slip_before(head)):
            raise slip
        raise Error(f"{statement} takes no {' '.join(head.text.upper().split())} clause.", head)
    display_kind(clauses)


def _slip_before(by: Span) -> Error | None:
    """A misspelt GROUP or ORDER passes for an alias, which leaves its BY alone."""
    words = re.search(r"\w+\s+\w+\s+\Z", by.script[max(0, by.start - 60) : by.start])
    return misspelt_clause(Span(by.script, by.start - len(words[0]), by.end)) if words else None


def display_kind(clauses: tree.Clauses) -> str | None:
    """One of the words after DISPLAY AS says what to show, as in `decision tree` or `pie chart`."""
    if any(word.text.lower().removesuffix("s").endswith(_CHART_WORDS) for word in clauses.display):
        return "chart"
    for word in clauses.display:
        for kind in DISPLAYS:
            if word.text.lower().removesuffix("s") == kind.removesuffix("s"):
                return kind
    if clauses.display:
        raise unknown("display", clauses.display[0].text, DISPLAYS, clauses.display[0].span)
    return None


def picture_named(clauses: tree.Clauses) -> str | None:
    """The kind of chart after DISPLAY AS, which only the drawing can judge."""
    words = [w.text for w in clauses.display if w.text.lower() not in ("chart", "charts")]
    return " ".join(words) if words and display_kind(clauses) == "chart" else None
