"""HELP: finds the topic that some words name."""

import re
from functools import cache

from dmql.errors import Error, Span, nearest
from dmql.help import pages
from dmql.help.language import CLAUSES, STATEMENTS
from dmql.help.topic import Topic, topics_of
from dmql.tasks import all_tasks

_MOST_MATCHES = 12


@cache
def kinds() -> list[Topic]:
    """Each kind of mining, followed by its methods."""
    return [topic for task in all_tasks().values() for topic in topics_of(task)]


def topics() -> list[Topic]:
    return [*kinds(), *CLAUSES, *STATEMENTS]


def help_on(words: Span) -> str:
    wanted = _key(words.text)
    if not wanted:
        return pages.index(kinds(), (*STATEMENTS, *CLAUSES))
    named = [topic for topic in topics() if wanted in map(_key, _spellings(topic))]
    takers = [
        (topic, option)
        for topic in topics()
        for options in topic.options.values()
        for option in options
        if _key(option.name) == wanted
    ]
    exact = [topic for topic in named if words.text.upper() in map(str.upper, topic.names)]
    if takers and not exact:
        return pages.option_page(takers)
    if found := exact or named:
        return "\n\n\n".join(map(pages.page, found))
    if found := [topic for topic in topics() if _speaks_of(topic, words.text)]:
        return pages.choice(words.text, found[:_MOST_MATCHES])
    slip = nearest(words.text, (name for topic in topics() for name in topic.names))
    hint = f"Did you mean {slip}?" if slip else "HELP by itself lists the topics."
    raise Error(f"There is no help on {words.text}.", words, hint)


def _spellings(topic: Topic) -> list[str]:
    modifiers = topic.facts.get("Modifiers", ())
    modified = (f"{modifier} {name}" for modifier in modifiers for name in ("", *topic.names))
    return [*topic.names, *modified]


def _key(name: str) -> str:
    bare = re.sub(r"^\W*(?:mine|find|using|with)\s+(?=\w)", "", name.lower())
    return re.sub(r"[\W_]+", "", bare).removesuffix("s")


def _speaks_of(topic: Topic, words: str) -> bool:
    text = " ".join([*topic.names, topic.summary, *topic.facts.get("Result columns", ())]).lower()
    return all(re.search(rf"\b{word}", text) for word in re.findall(r"\w+", words.lower()))
