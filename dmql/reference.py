"""Writes the reference page from the topics that HELP shows."""

from collections.abc import Iterable, Iterator

from dmql.help import topics
from dmql.help.topic import Topic, as_code, default_of
from dmql.planner.options import Option

_PREFACE = """\
# Reference

Generated from the code by `python -m dmql.reference`. `HELP topic` shows the same in the shell. The
kinds of mining come first, then the clauses that they share, then the other statements. `FIND` can
stand for `MINE`. Each example runs on [the demo's tables](demo.md)."""


def page() -> str:
    sections = (paragraph for topic in topics() for paragraph in _section(topic) if paragraph)
    return "\n\n".join([_PREFACE, *sections]) + "\n"


def _section(topic: Topic) -> Iterator[str]:
    yield f"{'###' if topic.is_method else '##'} {topic.title}"
    yield topic.summary
    yield topic.form and f"```text\n{topic.form}\n```"
    yield "\n".join(f"- {title}: {as_code(words)}" for title, words in topic.facts.items() if words)
    for verb, options in topic.options.items():
        if options:
            yield verb and f"`{verb}` takes:"
            yield _option_table(options)
    yield f"```sql\n{topic.example}\n```"


def _option_table(options: Iterable[Option]) -> str:
    rows = (
        f"| `{own.name}` | {own.summary} | {default_of(own)} | {'yes' * own.takes_for} |"
        for own in options
    )
    return "\n".join(["| Option | Meaning | Default | Takes `FOR` |", "|---|---|---|---|", *rows])


if __name__ == "__main__":
    print(page(), end="")
