"""HELP's pages, as plain text."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from dmql.help.topic import Topic, as_code, default_of
from dmql.planner.options import Option

_WIDTH = 78
_INDENT = "  "
_QUESTIONS = {
    "What is in this table?": "SUMMARY",
    "What sells together?": "ASSOCIATIONS",
    "What follows what?": "SEQUENCES",
    "Why did a number move?": "DRIVERS",
    "What sets one group apart?": "CONTRASTS",
    "Which rows belong together?": "CLUSTERS",
    "Which rows are odd?": "OUTLIERS",
    "What will this row do?": "CLASSIFICATION",
    "What comes next month?": "FORECAST",
    "How do I read my file?": "IMPORT",
}


def index(kinds: Iterable[Topic], others: Iterable[Topic]) -> str:
    names = (topic.title.removeprefix("MINE ") for topic in kinds if not topic.is_method)
    return _paragraphs(
        "Type DMQL or SQL. HELP and a topic explains it, with an example.",
        _columns((question, f"HELP {name}") for question, name in _QUESTIONS.items()),
        f"Kinds of mining:\n{_listed(names)}",
        f"Statements and clauses:\n{_listed(topic.title for topic in others)}",
        "Methods and options are topics too: HELP dbscan, HELP lift.",
    )


def page(topic: Topic) -> str:
    facts = (f"{title}: {as_code(words)}" for title, words in topic.facts.items() if words)
    options = (
        f"{verb} takes:\n{_options(own)}" if verb else f"Options, after WITH:\n{_options(own)}"
        for verb, own in topic.options.items()
        if own
    )
    return _paragraphs(
        f"{topic.title}\n{_wrapped(topic.summary, _INDENT)}",
        textwrap.indent(topic.form, _INDENT),
        "\n".join(_wrapped(fact, "", _INDENT) for fact in facts),
        *options,
        _example(topic),  # Last, so that it stays on the screen.
    )


def option_page(takers: Sequence[tuple[Topic, Option]]) -> str:
    """Each meaning that an option's name has, and where."""
    by_meaning: dict[str, list[str]] = {}
    for topic, option in takers:
        by_meaning.setdefault(option.summary, []).append(topic.title.removeprefix("MINE "))
    meanings = (
        f"{_wrapped(meaning, '')}\n{_listed(dict.fromkeys(titles))}"
        for meaning, titles in by_meaning.items()
    )
    name = takers[0][1].name
    shown = next((topic for topic, _ in takers if f" {name} " in topic.example), takers[0][0])
    return _paragraphs(f"WITH {name} = ...", *meanings, _example(shown))


def choice(words: str, topics: Iterable[Topic]) -> str:
    entries = (f"HELP {topic.title}\n{_wrapped(topic.summary, _INDENT)}" for topic in topics)
    return _paragraphs(f"These topics speak of {words}:", "\n".join(entries))


def _example(topic: Topic) -> str:
    return f"Example, on the tables of dmql --demo:\n{textwrap.indent(topic.example, _INDENT)}"


def _options(options: Iterable[Option]) -> str:
    return _columns(
        (own.name, own.summary + (f" Default: {default}." if (default := default_of(own)) else ""))
        for own in options
    )


def _columns(rows: Iterable[tuple[str, str]]) -> str:
    rows = list(rows)
    width = max(len(name) for name, _ in rows)
    heads: Iterator[str] = (f"{_INDENT}{name:{width}}{_INDENT}" for name, _ in rows)
    return "\n".join(
        _wrapped(text, head, " " * len(head)) for head, (_, text) in zip(heads, rows, strict=True)
    )


def _listed(names: Iterable[str]) -> str:
    unbroken = ", ".join(name.replace(" ", "\xa0") for name in names)
    return _wrapped(unbroken, _INDENT).replace("\xa0", " ")


def _wrapped(markdown: str, first: str, others: str | None = None) -> str:
    text = markdown.replace("`", "")
    others = first if others is None else others
    return textwrap.fill(text, _WIDTH, initial_indent=first, subsequent_indent=others)


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
