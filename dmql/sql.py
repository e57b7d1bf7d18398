"""Writes names and values as SQL, so that users' text stays text."""

import datetime
import decimal
import math
import numbers
import os
import uuid
from collections.abc import Iterable, Mapping

from dmql.errors import Error


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def ascending(sql: str) -> str:
    """Spelled out, since a connection's settings can change the default order."""
    return f"{sql} ASC NULLS LAST"


def named_apart(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Gives each name that clashes a suffix, as DuckDB does to the columns of a subquery."""
    used, chosen = {name.lower() for name in taken}, []
    for name in names:
        candidate, number = name, 0
        while candidate.lower() in used:
            number += 1
            candidate = f"{name}_{number}"
        used.add(candidate.lower())
        chosen.append(candidate)
    return chosen


def literal(value: object) -> str:
    """A Python value as a SQL expression of the matching type."""
    match value:
        case None:
            return "NULL"
        case bool():
            return "true" if value else "false"
        case str():
            quoted = "'" + value.replace("'", "''") + "'"
            return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in value else quoted
        case os.PathLike():
            return literal(os.fsdecode(value))
        case numbers.Real() | decimal.Decimal():
            return _number(value)
        case datetime.datetime():
            return f"{'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'} '{value.isoformat(' ')}'"
        case datetime.date():
            return f"DATE '{value.isoformat()}'"
        case datetime.time():
            return f"{'TIMETZ' if value.tzinfo else 'TIME'} '{value.isoformat()}'"
        case datetime.timedelta():
            return f"INTERVAL '{value.days} days {value.seconds}.{value.microseconds:06} seconds'"
        case uuid.UUID():
            return f"UUID '{value}'"
        case bytes():
            return f"from_hex('{value.hex()}')"
        case list() | tuple():
            return f"[{', '.join(map(literal, value))}]"
        case Mapping():
            fields = (f"{literal(str(key))}: {literal(field)}" for key, field in value.items())
            return f"{{{', '.join(fields)}}}"
    raise Error(f"A value of type {type(value).__name__} cannot be used as a parameter.")


def _number(value: numbers.Real | decimal.Decimal) -> str:
    if isinstance(value, numbers.Integral):
        digits = str(value)
    elif isinstance(value, numbers.Rational):
        return f"({value.numerator}/{value.denominator})"
    elif not math.isfinite(value):
        return f"DOUBLE '{float(value)}'"
    elif isinstance(value, decimal.Decimal):
        digits = format(value, "f")
    else:  # Without an exponent, SQL would read it as a decimal.
        digits = str(value) if "e" in str(value) else f"{value}e0"
    return f"({digits})" if digits.startswith("-") else digits
