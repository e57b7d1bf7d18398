"""What can come next in DMQL. The grammar says which keywords, and the declarations which names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from dmql.catalog.definitions import KINDS
from dmql.catalog.models import KIND as MODEL
from dmql.engines.keywords import opening_words
from dmql.language import grammar
from dmql.language.quoting import unquote
from dmql.shell.completion import declared, sql
from dmql.shell.completion.offers import Offer, keywords, named
from dmql.shell.completion.reading import Reading, clause_fields, keyword_terminals, readings
from dmql.shell.completion.scope import Scope

if TYPE_CHECKING:
    from dmql.planner.method import Method
    from dmql.planner.options import Option
    from dmql.planner.task import Task

BEFORE_IMPORTED_PATH = re.compile(r"IMPORT(?:\s+\w+)?\s+", re.IGNORECASE)

_STORED = (MODEL, *KINDS)
_HELP = "HELP"  # It is told from other statements before the grammar is loaded.
_USES = ("APPLY", "EVALUATE")


def offers(scope: Scope) -> list[Offer] | None:
    """None if the statement is plain SQL."""
    if not scope.head:
        if scope.is_subquery:
            return sql.query_heads()
        return keywords(_statement_heads()) + keywords(opening_words(), "SQL")
    first, *others = scope.head.upper().split()
    if first == _HELP:
        return [] if others else _topics()
    if BEFORE_IMPORTED_PATH.fullmatch(scope.head):
        return [] if others else keywords(own.partition(" ")[2] for own in _imports() if " " in own)
    is_also_sql = first.lower() in opening_words()
    if is_also_sql and others and not grammar.head_pattern("statement").match(f"{scope.head} x"):
        return None
    if not (found := readings(scope.head)):
        return None
    own = [offer for reading in found for offer in _Place(reading, scope).offers()]
    return own + sql.offers(scope) if is_also_sql and not others else own


def _statement_heads() -> list[str]:
    """Queries first."""
    heads = [*grammar.keywords("statement"), _HELP]
    return sorted(heads, key=lambda head: (head != "MINE", head not in grammar.keywords("query")))


class _Place:
    """The cursor's place in one reading of a statement."""

    def __init__(self, reading: Reading, scope: Scope) -> None:
        self._tokens, self._expected = reading
        self._scope, self._names = scope, scope.names
        self._verb = grammar.spelling(self._tokens[0].type)
        self._last = self._tokens[-1]
        anchors = [token for token in self._tokens if token.type in keyword_terminals()]
        self._anchor = grammar.spelling(anchors[-1].type)
        """The last keyword."""
        self._is_after_anchor = self._last is anchors[-1]

    def offers(self) -> Iterator[Offer]:
        yield from self._words()
        if "OPTION_NAME" not in self._expected and self._last.upper() != "AT":
            yield from self._keywords()

    # What the statement has said so far

    def _after(self, terminal: str) -> list[str]:
        """The words that follow a keyword, up to the next."""
        words: list[str] = []
        types = [token.type for token in self._tokens]
        for token in self._tokens[types.index(terminal) + 1 :] if terminal in types else ():
            if token.type in keyword_terminals():
                break
            words.append(unquote(self._scope.text[token.start_pos : token.end_pos]))
        return words

    @cached_property
    def _task(self) -> "Task | None":
        words = self._after(self._tokens[0].type)
        if self._verb in _USES:
            name = self._names.tasks.get(words[0].lower(), "") if words else ""
            return declared.task_of(name.split())
        if self._tokens[0].type not in grammar.head_terminals("query"):
            return None
        return declared.task_of(words if self._verb in ("MINE", "FIND") else self._verb.split())

    @cached_property
    def _method(self) -> "Method | None":
        name = " ".join(self._after("USING"))
        return declared.method_of(self._task, name) if self._task else None

    def _options(self) -> list["Option"]:
        if self._verb == "IMPORT":
            lists = [own.upper() for own in self._tokens if own.type == "LISTS"]
            return list(_imports()[" ".join([self._verb, *lists])])
        if self._task is None:
            return []
        if self._verb in _USES:
            use = self._task.apply if self._verb == "APPLY" else self._task.evaluate
            return list(use.options) if use else []
        return self._task.options_with(self._method)

    # Keywords

    def _keywords(self) -> list[Offer]:
        heads = grammar.head_terminals("statement")
        if self._verb == "EXPLAIN":
            return keywords(grammar.keywords("query"))
        expected = [own for own in keyword_terminals() if own in self._expected - heads]
        if "GROUP_BY" in self._expected:
            expected = [own for own in expected if self._takes(clause_fields().get(own))]
            expected.sort(key=lambda own: clause_fields().get(own) == "name")
        # One terminal is both words.
        to = "TO" if self._verb == "APPLY" or self._is_navigation else "ON"
        spellings = (keyword_terminals()[own] for own in expected)
        return keywords(to if own == "TO" else own for own in spellings)

    def _takes(self, field: str | None) -> bool:
        """Whether the statement takes a clause, and lacks it so far."""
        from dmql.planner.task import COMMON_CLAUSES

        if field is None or field == "options":
            return field is None or bool(self._options())
        present = {clause_fields().get(token.type) for token in self._tokens}
        own = self._task.clauses if self._task else frozenset()
        if self._verb in _USES:
            return field in (COMMON_CLAUSES | (own & {"sequence_by"})) - present - {"source"}
        allowed = COMMON_CLAUSES | own | {"name", "partition_by"}
        return self._task is not None and field in allowed - present

    @property
    def _is_navigation(self) -> bool:
        return self._tokens[0].type in grammar.head_terminals("navigation")

    # Names and values

    def _words(self) -> list[Offer]:
        if "KIND_WORD" in self._expected:
            return self._kinds()
        if "METHOD" in self._expected:
            return declared.methods(self._task) if self._task else []
        if "OPTION_NAME" in self._expected:
            given = {own.lower() for own in self._tokens if own.type == "OPTION_NAME"}
            unset = (own for own in self._options() if own.takes_for or own.name not in given)
            return declared.options(unset)
        if "BARE_VALUE" in self._expected:
            return self._values()
        if "BRACKETED" in self._expected:
            return self._operands()
        if "WORD" not in self._expected:
            return []
        if (kind := self._stored_kind()) is not None:
            return named(self._names.stored.get(kind, []), kind)
        if self._last.upper() == "AT":
            return self._levels()
        if self._anchor in ("FROM", "TO") and not self._is_navigation:
            if self._is_after_anchor or self._last.upper() in (",", "JOIN"):
                return self._scope.tables()
            if self._last.type != "OPERATOR":
                return keywords(["JOIN"])
        is_naming = self._is_after_anchor and self._anchor.startswith(("AS", "INTO", "DEFINE"))
        if is_naming or (self._last.type == "FOR" and self._is_after_anchor):
            return []
        if not self._is_after_anchor and sql.ends_operand(self._scope.head):
            return keywords(["AND", "OR"] if self._anchor in ("WHERE", "HAVING") else [])
        return self._operands()

    def _kinds(self) -> list[Offer]:
        if not self._is_after_anchor:
            return []
        if self._anchor == "DISPLAY AS":
            from dmql.statements.clauses import DISPLAYS

            return [Offer(word) for word in DISPLAYS]
        if self._anchor in ("MINE", "FIND"):
            return declared.kinds()
        if self._anchor == "SHOW":
            return keywords(f"{kind}s".replace("ys", "ies") for kind in _STORED)
        return keywords(_STORED)

    def _stored_kind(self) -> str | None:
        """If the name of a model or a definition comes next."""
        if self._tokens[1:] and self._verb in ("DESCRIBE", "DROP"):
            is_named = self._tokens[1].type == "KIND_WORD"
            return self._tokens[1].lower() if is_named else None
        if not self._is_after_anchor or self._anchor.startswith("DEFINE"):
            return None
        if self._anchor in (*_USES, "DRILL THROUGH"):
            return MODEL
        if self._anchor == "USE DATABASE":
            return "warehouse"
        word = self._anchor.split()[-1].lower()
        return word if word in _STORED else None

    def _values(self) -> list[Offer]:
        if self._anchor == "FOR":
            return self._scope.columns() + self._levels()
        given = [own.lower() for own in self._tokens if own.type == "OPTION_NAME"]
        option = next((own for own in self._options() if [own.name] == given[-1:]), None)
        return declared.values(option) if option else []

    def _levels(self) -> list[Offer]:
        from dmql.planner.hierarchies.times import UNITS

        levels = self._names.levels.items()
        own = [Offer(level, f"level of {hierarchy}", True) for level, hierarchy in levels]
        return [*own, *(Offer(unit, "level of time") for unit in UNITS), Offer("ALL LEVELS")]

    def _operands(self) -> list[Offer]:
        if self._is_navigation:
            columns = self._scope.columns(of_outer=True)
            return columns + self._levels()[:-1]
        if self._anchor == "ORDER BY" and self._task:
            return declared.columns(self._task, self._method) + self._scope.columns()
        if self._verb == "DEFINE CUBE" and self._anchor == self._verb and "[" in self._tokens:
            return named(self._names.stored.get("dimension", []), "dimension")
        return declared.result_columns(self._scope.text) + self._scope.columns() + sql.operands()


def _imports() -> "Mapping[str, Sequence[Option]]":
    from dmql.statements.imports import OPTIONS

    return OPTIONS


def _topics() -> list[Offer]:
    from dmql.help import topics

    ordered = sorted(topics(), key=lambda topic: topic.is_method)
    titles = (re.sub(r"^.* USING |^MINE (?=.)", "", topic.title) for topic in ordered)
    summaries = (declared.brief(topic.summary) for topic in ordered)
    return list(map(Offer, titles, summaries))
