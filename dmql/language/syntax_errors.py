"""Turns the parser's failures into advice."""

import re
from collections.abc import Iterable

from dmql.errors import Error, Span, nearest
from dmql.language import grammar
from dmql.language.quoting import HYPHEN_HINT, mask

MOST_NESTING = 100

_DESCRIPTIONS = {
    "AMOUNT": "a value",
    "KIND_WORD": "a word",
    "METHOD": "a method",
    "OPERATOR": "an expression",
    "OPTION_NAME": "an option",
    "WORD": "a name",
    "NUMBER": "a number",
    "CLOSE": "a closing bracket",
    "OPEN": "an opening bracket",
    "_COMMA": "a comma",
    "_IMPLIES": "=>",
    "_AND": "^",
    "_BELOW": "<",
    "_COLON": "a colon",
    "_AS_BODY": "AS and a list or a grouping",
    "CONCEPT": "a concept",
    "SET_BEFORE_SIGN": "a concept",
}
_IMPLIED_BY = {
    "OPTION_NAME": {"AMOUNT"},
    "OPERATOR": {"WORD", "NUMBER", "OPEN"},
    "AMOUNT": {"OPEN"},
}
_FORMS = {
    "MINE": "MINE and a kind, such as ITEMSETS or ASSOCIATIONS",
    "FIND": "FIND and a kind, such as ASSOCIATION RULES",
    "APPLY": "APPLY name TO source",
    "EVALUATE": "EVALUATE name ON source",
    "IMPORT": "IMPORT 'file' AS name, with BASKETS or SEQUENCES after IMPORT for lists of items",
    "REFRESH": "REFRESH MODEL name",
    "DRILL": "DRILL DOWN ON attribute, or DRILL THROUGH ROW n",
    "DEFINE": "DEFINE and then HIERARCHY, DIMENSION, CUBE or WAREHOUSE",
    "COMPUTE": "COMPUTE CUBE name BY attributes",
    "GENERALIZE": "GENERALIZE DATA RELATED TO attributes FROM table",
    "ROLL": "ROLL UP ON attribute",
    "SLICE": "SLICE and a condition",
    "DICE": "DICE and a condition",
}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_EVALUATE_MODEL = re.compile(r"\bEVALUATE\s+MODEL\s+\Z", re.IGNORECASE)
_WORDS = re.compile(r"[^\W\d]\w*")


def check_brackets(statement: Span, masked: str) -> None:
    """Points at the quote or bracket that has no partner, which the parser would meet far later."""

    def at(offset: int) -> Span:
        return Span(statement.script, statement.start + offset, statement.start + offset + 1)

    opened: list[int] = []
    for sign in re.finditer(r"""'_*+'|"_*+"|['"()\[\]{}]""", masked):
        if sign[0] in ("'", '"'):
            what = "comment" if at(sign.start()).text == "/" else "quote"
            raise Error(f"This {what} is never closed.", at(sign.start()))
        if sign[0] in _CLOSERS:
            opened.append(sign.start())
            if len(opened) > MOST_NESTING:
                raise Error(f"Brackets are nested over {MOST_NESTING} deep.", at(sign.start()))
        elif len(sign[0]) == 1 and (not opened or _CLOSERS[masked[opened.pop()]] != sign[0]):
            raise Error(f"This {sign[0]} has no matching opening bracket.", at(sign.start()))
    if opened:
        raise Error(f"This {masked[opened[-1]]} is never closed.", at(opened[-1]))


def unexpected(statement: Span, offset: int | None, terminals: Iterable[str]) -> Error:
    """The error for what stands at an offset in a statement, or for its early end."""
    terminals = set(terminals)
    wanted = _describe(terminals)
    if offset is None:
        last = re.search(r"\S+\Z", statement.text)
        place = Span(
            statement.script, statement.start + (last.start() if last else 0), statement.end
        )
        return Error(f"The statement ends where {wanted} should follow.", place)
    rest = Span(statement.script, statement.start + offset, statement.end)
    token = re.match(r"""\w+|'_*'|"_*"|.""", mask(rest.text), re.DOTALL)
    culprit = Span(rest.script, rest.start, rest.start + (token.end() if token else 0))
    return Error(f"Expected {wanted}, but found {culprit.text}.", culprit, _hint(rest, terminals))


def _describe(terminals: set[str]) -> str:
    if "GROUP_BY" in terminals:
        return "a clause such as FROM, GROUP BY or WITH"
    if "MINE" in terminals:
        return "the end of the statement"
    implied = {other for terminal in terminals for other in _IMPLIED_BY.get(terminal, ())}
    described = [text for name, text in _DESCRIPTIONS.items() if name in terminals - implied]
    described = described or sorted(map(grammar.spelling, terminals))
    return " or ".join(dict.fromkeys(described))


def _hint(rest: Span, terminals: set[str]) -> str | None:
    if _EVALUATE_MODEL.search(rest.script, 0, rest.start):
        return f"Write {_FORMS['EVALUATE']}, without MODEL."
    if re.fullmatch(r"\w-\w", rest.script[rest.start - 1 : rest.start + 2]):
        return HYPHEN_HINT
    if "GROUP_BY" in terminals and (keyword := nearest_keyword(rest.text, "clause")):
        return f"Did you mean {keyword}?"
    if "MINE" in terminals and rest.text[0].isalpha():
        return "Put ; before plain SQL, and WITH before each option."
    return None


def nearest_keyword(text: str, rule: str) -> str | None:
    """The keyword that a text's first words are a slip for."""
    words = _WORDS.findall(text[:60])
    for keyword in grammar.keywords(rule):
        typed = " ".join(words[: keyword.count(" ") + 1])
        if len(keyword) > 3 and nearest(typed, [keyword], cutoff=0.75):
            return keyword
    return None


def misspelt_clause(fragment: Span) -> Error | None:
    """A mistyped keyword is captured as SQL. Looks for one in a fragment that is not valid."""
    if webml := re.search(r"\b(COVERED\s+BY|COVERS|CLOSE\s+TO)\s*['\"]", mask(fragment.text), re.I):
        hint = "Write it after a column, in the statement's own WHERE."
        return Error(f"{webml[1]} cannot stand here.", fragment.part(*webml.span(1)), hint)
    for word in list(_WORDS.finditer(mask(fragment.text)))[1:]:
        start = fragment.start + word.start()
        keyword = nearest_keyword(fragment.script[start : fragment.end], "clause")
        if keyword:
            place = Span(fragment.script, start, start + len(word[0]))
            return Error(
                f"No clause starts like this: {place.text}.", place, f"Did you mean {keyword}?"
            )
    return None


def neither_language(statement: Span, culprit: Span, sql_error: Error) -> Error:
    """DuckDB's syntax error, with advice if the text looks meant as DMQL."""
    masked = mask(statement.text)
    first = masked.split()[0].upper()
    sql_error.span = culprit
    if first in _FORMS:
        return Error(f"This {first} statement is incomplete.", statement, f"Write {_FORMS[first]}.")
    if head := grammar.head_pattern("query").search(masked, 1):
        sql_error.hint = "Put ; between SQL and DMQL, or brackets around a mining subquery."
        sql_error.span = Span(
            statement.script, statement.start + head.start(), statement.start + head.end()
        )
    elif culprit.start == statement.start and (keyword := nearest_keyword(masked, "statement")):
        sql_error.hint = f"Did you mean {keyword}?"
    return sql_error
