"""What the words of a column's name say."""

import re

_CODES = re.compile(
    r"(id|code|sku|tag|item|product|ref|icd)s?|list|no|nr|number|key|zip|postcode|phone|tel|fax"
    r"|acct|account|ver|version|release|section|chapter|wbs|[a-z]*(nummer|konto)"
)
_TIMES = re.compile(
    r"dat[aeou]|day|time|zeit|tag|fecha|hora|jour|heure|valuta|wertstellung|birth|born|due|start"
    r"|\b(on|at|from|to|until|since|end|when|von|bis|ora|dob|dt)\b"
)
_USUAL = re.compile(
    r"name|title|label|type|kind|class|category|group|level|status|description|text|value|comment"
    r"|basket|order|transaction|session|customer|user|page|event|source|target|from|to|parent"
    r"|child|city|state|region|country|department|brand|date|time|term|definition|synonym|role|subject"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def names_codes(name: str) -> bool:
    """The last word decides: `order no` has codes, and `no of orders` has counts."""
    return any(map(_CODES.fullmatch, _words(name)[-1:]))


def names_times(name: str) -> bool:
    return bool(_TIMES.search(" ".join(_words(name))))


def is_usual_name(cell: str) -> bool:
    """Whether it ends in a word that names columns far more often than it is a value."""
    return any(map(_is_usual_word, _words(cell)[-1:]))


def is_sure_name(cell: str) -> bool:
    """As `home city` and `Order Date` are, and `Kansas City` is not."""
    is_proper = " " in cell and cell.istitle() and not all(map(_is_usual_word, _words(cell)))
    return is_usual_name(cell) and not is_proper


def _is_usual_word(word: str) -> bool:
    return bool(_USUAL.fullmatch(word) or (_CODES.fullmatch(word) and word != "no"))


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
