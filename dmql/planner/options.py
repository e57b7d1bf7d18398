"""Declares what may follow WITH, and checks a statement's settings against that."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Any, NamedTuple

from dmql.errors import Error, Span, unknown
from dmql.language import tree

UNLIMITED = 2**31

_LARGEST_EXPONENT = 70


@dataclass(frozen=True)
class Option:
    name: str
    read: Callable[[str, tree.Values], Any]
    summary: str
    default: Any = None
    takes_for: bool = False


class Given(NamedTuple):
    value: Any
    span: Span
    targets: tree.Values | None


class Settings:
    def __init__(
        self, declared: Iterable[Option], settings: Iterable[tree.Setting], main: str | None
    ) -> None:
        self._declared = {option.name: option for option in declared}
        self._given: dict[str, list[Given]] = {}
        for setting in settings:
            self._add(setting, main)

    def _add(self, setting: tree.Setting, main: str | None) -> None:
        name = setting.name.text.lower() if setting.name else main
        place = setting.name.span if setting.name else setting.value.span
        if name is None or not (setting.name or name in self._declared):
            raise Error("This value needs an option's name.", place, "Write WITH name = value.")
        if name not in self._declared:
            raise unknown("option", place.text, self._declared, place)
        option = self._declared[name]
        if setting.targets and not option.takes_for:
            raise Error(
                f"{name} holds for the whole statement, so it takes no FOR.", setting.targets.span
            )
        if not setting.targets and self.given(name):
            raise Error(f"{name} is given twice.", place, "Remove one.")
        given = Given(option.read(name, setting.value), setting.value.span, setting.targets)
        self._given.setdefault(name, []).append(given)

    def __getstate__(self) -> dict[str, Any]:
        """Another process gets the values, and not the closures that read them."""
        declared = {name: replace(own, read=listed) for name, own in self._declared.items()}
        return {**vars(self), "_declared": declared}

    def __getitem__(self, name: str) -> Any:
        given = self.given(name)
        return given.value if given else self._declared[name].default

    def __contains__(self, name: str) -> bool:
        """Whether the statement sets it, for everything or FOR something."""
        return name in self._given

    def given(self, name: str) -> Given | None:
        return next((given for given in self._given.get(name, []) if not given.targets), None)

    def targeted(self, name: str) -> list[tuple[tree.Values, Given]]:
        return [(given.targets, given) for given in self._given.get(name, []) if given.targets]

    def retargeted(
        self, names: Iterable[str], change: Callable[[tree.Values], tree.Values]
    ) -> "Settings":
        """A copy in which what follows FOR is changed, for some options."""
        changed = Settings(self._declared.values(), (), None)
        changed._given = dict(self._given)
        for name in set(names) & self._given.keys():
            changed._given[name] = [
                given._replace(targets=given.targets and change(given.targets))
                for given in self._given[name]
            ]
        return changed

    def describe(self, name: str) -> str:
        given = self.given(name)
        return f"{name} = {given.span.text if given else show_share(self[name])}"


def show_share(share: Fraction) -> str:
    return f"{float(share) * 100:.4g}%"


def parse_number(text: str) -> Fraction | None:
    """Exactly the number written: 7%, 0.07, 7e-2 and 7/100 are the same."""
    numerator, _, denominator = text.replace("%", "/100").partition("/")
    try:
        parts = Decimal(numerator), Decimal(denominator or 1)
    except InvalidOperation:
        return None
    if not parts[1] or any(
        not p.is_finite() or abs(p.adjusted()) > _LARGEST_EXPONENT for p in parts
    ):
        return None
    return Fraction(parts[0]) / Fraction(parts[1])


def number(name: str, value: tree.Values) -> Fraction:
    match value.elements:
        case [tree.Scalar(text=text)] if (parsed := parse_number(text)) is not None:
            return parsed
    raise Error(f"{name} takes a number, not {value.span.text}.", value.span)


def whole(name: str, value: tree.Values) -> int:
    parsed = number(name, value)
    if parsed.denominator != 1 or not 0 <= parsed < 2**32:
        message = f"{name} is a whole number from 0 to {2**32 - 1:,}, not {value.span.text}."
        raise Error(message, value.span)
    return int(parsed)


def at_most(most: int) -> Callable[[str, tree.Values], int]:
    """Parses a whole number from 1 up to a limit."""

    def parse(name: str, value: tree.Values) -> int:
        if (parsed := positive_whole(name, value)) > most:
            raise Error(f"{name} is at most {most:,}, not {value.span.text}.", value.span)
        return parsed

    return parse


def positive(name: str, value: tree.Values) -> float:
    if (parsed := number(name, value)) <= 0:
        raise Error(f"{name} is a number above 0, not {value.span.text}.", value.span)
    return float(parsed)


def not_negative(name: str, value: tree.Values) -> float:
    if (parsed := number(name, value)) < 0:
        raise Error(f"{name} is a number from 0 up, not {value.span.text}.", value.span)
    return float(parsed)


def share(name: str, value: tree.Values) -> Fraction:
    parsed, text = number(name, value), value.span.text
    if 0 <= parsed <= 1:
        return parsed
    offers = [f"{name} {text}%"] if 0 < parsed <= 100 and "%" not in text else []
    if name == "support" and parsed > 0 and parsed.denominator == 1 and "%" not in text:
        offers.append(f"count {text}")
    hint = f"Did you mean {' or '.join(offers)}?" if offers else None
    raise Error(f"{name} is a share from 0 to 1 (100%), not {text}.", value.span, hint)


def positive_whole(name: str, value: tree.Values) -> int:
    parsed, text = number(name, value), value.span.text
    if parsed.denominator == 1 and parsed >= 1 and "%" not in text:
        return min(int(parsed), 2**62)
    hint = f"For a share, write support {text}." if name == "count" and 0 < parsed <= 1 else None
    raise Error(f"{name} is a whole number from 1 up, not {text}.", value.span, hint)


def listed(_: str, value: tree.Values) -> tree.Values:
    return value


def choices(allowed: tuple[str, ...]) -> Callable[[str, tree.Values], tuple[str, ...]]:
    """Reads one or more of some words."""

    def read(name: str, value: tree.Values) -> tuple[str, ...]:
        words = [e.text.lower() if isinstance(e, tree.Scalar) else "" for e in value.elements]
        for word, element in zip(words, value.elements, strict=True):
            if word not in allowed:
                raise unknown(name, element.span.text, allowed, element.span)
        return tuple(word for word in allowed if word in words)

    return read


def one_of(*words: str) -> Callable[[str, tree.Values], str]:
    def read(name: str, value: tree.Values) -> str:
        chosen = choices(words)(name, value)
        if len(chosen) != 1:
            raise Error(f"{name} is one of {', '.join(words)}.", value.span)
        return chosen[0]

    return read


def boolean(name: str, value: tree.Values) -> bool:
    match value.elements:
        case [tree.Scalar(text=text)] if text.lower() in ("true", "false"):
            return text.lower() == "true"
    raise Error(f"{name} is true or false, not {value.span.text}.", value.span)


def texts(name: str, value: tree.Values) -> tuple[str, ...]:
    found = tuple(own.text for own in value.elements if isinstance(own, tree.Scalar))
    if len(found) < len(value.elements):
        raise Error(f"{name} takes names or texts, not {value.span.text}.", value.span)
    return found
