"""Numbers and names, as a chart writes them."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from dmql.display.escape import one_line

_LONGEST = 300
# Vega looks texts up in objects, and takes what every JavaScript object inherits for its own.
_INHERITED = re.compile(
    r"constructor|valueOf|to(Locale)?String|hasOwnProperty|isPrototypeOf|propertyIsEnumerable"
    r"|__(proto|(define|lookup)[GS]etter)__"
)
_NOT_IN_XML = str.maketrans({"\ufffe": r"\ufffe", "\uffff": r"\uffff"})


def label(text: str) -> str:
    """Users' text on one line, and no longer than a tooltip can show."""
    text = one_line(shortened(text, _LONGEST)).translate(_NOT_IN_XML)
    return f"{text} " if _INHERITED.fullmatch(text) else text


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def told_apart(labels: Iterable[str]) -> list[str]:
    """Numbers the repeats, which an axis would take for one member."""
    seen: Counter[str] = Counter()
    distinct = []
    for text in labels:
        own = text
        while seen[own]:
            seen[text] += 1
            own = f"{text} ({seen[text]})"
        seen[own] = 1
        distinct.append(own)
    return distinct


def number_text(number: float, *, is_share: bool = False) -> str:
    """Three significant digits, or all those before the point."""
    if not math.isfinite(number):
        return "NULL" if math.isnan(number) else "∞" if number > 0 else "−∞"
    if is_share:
        return number_text(number * 100) + "%"
    is_plain = 100 <= abs(number) < 1e15
    return (f"{number:,.0f}" if is_plain else f"{number + 0.0:.3g}").replace("-", "−")


def listed(names: Sequence[str]) -> str:
    names = list(filter(None, names))
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def first_of(shown: int, total: int, things: str) -> list[str]:
    """The note for a picture that draws only the first rows, if it does."""
    return [f"The first {shown:,} of {total:,} {things}."] if shown < total else []


def sample_of(shown: int, total: int, things: str = "rows") -> list[str]:
    return [f"A random sample of {shown:,} of {total:,} {things}."] if shown < total else []


def left_out(count: int, things: str = "rows") -> list[str]:
    noun = things.removesuffix("s") if count == 1 else things
    return [f"Left out {count:,} {noun} with a NULL or infinite value."] if count else []
