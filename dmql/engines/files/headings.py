"""What a column's name says of values that can be read in two ways."""

import re

_CODES = re.compile(
    r"(id|code|sku|tag|item|product|ref|icd)s?|list|no|nr|number|key|zip|postcode|phone|tel|fax"
    r"|acct|account|ver|version|release|section|chapter|wbs|[a-z]*(nummer|konto)"
)
_TIMES = re.compile(
    r"dat[aeou]|day|time|zeit|tag|fecha|hora|jour|heure|valuta|wertstellung|birth|born|due|start"
    r"|\b(on|at|from|to|until|since|end|when|von|bis|ora|dob|dt)\b"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def names_codes(name: str) -> bool:
    """The last word decides: `order no` has codes, and `no of orders` has counts."""
    return any(map(_CODES.fullmatch, _words(name)[-1:]))


def names_times(name: str) -> bool:
    return bool(_TIMES.search(" ".join(_words(name))))


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
