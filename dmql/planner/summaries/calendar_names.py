"""Months and weekdays that are stored as their names go in the calendar's order."""

from functools import lru_cache

from dmql.sql import literal

_NAMES = {
    "month": "january february march april may june july august "
    "september october november december",
    "day": "monday tuesday wednesday thursday friday saturday sunday",
}
_LONGER_ABBREVIATIONS = ("sept", "tues", "weds", "thur", "thurs")


@lru_cache
def calendar_places(column: str) -> dict[str, int]:
    """By lower-case member, if the column is named for months or days. May is also a person."""
    names = next((own.split() for word, own in _NAMES.items() if word in column.lower()), [])
    return {form: place for place, name in enumerate(names) for form in _spellings(name)}


def _spellings(name: str) -> list[str]:
    short = [name[:3], *(own for own in _LONGER_ABBREVIATIONS if own[:3] == name[:3])]
    return [name, *short, *(f"{own}." for own in short)]


def calendar_place_sql(column: str, member: str) -> str | None:
    cases = [f"WHEN {literal(name)} THEN {n}" for name, n in calendar_places(column).items()]
    return f"CASE lower({member}::VARCHAR) {' '.join(cases)} END" if cases else None
