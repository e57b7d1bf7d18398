"""What could stand at a place, whatever has been typed of it."""

from collections.abc import Iterable
from typing import NamedTuple

from dmql.engines.keywords import spelled
from dmql.sql import quote_name


class Offer(NamedTuple):
    text: str
    about: str = ""
    is_name: bool = False
    """Whether it is one of the user's, which may need quotes."""

    @property
    def is_keyword(self) -> bool:
        return not self.is_name and self.text.isupper()

    def written(self, typed: str) -> str:
        """A keyword follows the letter case of what was typed."""
        if self.is_name:
            return quote_name(self.text) if typed.startswith('"') else spelled(self.text)
        return self.text.lower() if typed.islower() else self.text


def keywords(words: Iterable[str], about: str = "") -> list[Offer]:
    return [Offer(word.upper(), about) for word in words]


def named(names: Iterable[str], about: str) -> list[Offer]:
    return [Offer(name, about, True) for name in names]
