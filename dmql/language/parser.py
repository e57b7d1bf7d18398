"""Parses DMQL statements into the syntax tree."""

from collections.abc import Callable
from typing import Any, NamedTuple

from lark import Token, Tree, UnexpectedCharacters, UnexpectedToken

from dmql.errors import Error, Span
from dmql.language import grammar, syntax_errors, tree
from dmql.language.quoting import mask, unquote

_SCALAR_KINDS: dict[str, Any] = {"AMOUNT": "number", "QUOTED": "quoted", "BARE_VALUE": "word"}


def starts_dmql(text: str) -> bool:
    return grammar.head_pattern("statement").match(mask(text)) is not None


def parse(text: Span) -> list[tree.Statement]:
    masked = mask(text.text)
    syntax_errors.check_brackets(text, masked)
    try:
        parsed = grammar.lark().parse(masked)
    except UnexpectedToken as error:
        offset = None if error.token.type == "$END" else error.token.start_pos
        raise syntax_errors.unexpected(text, offset, error.accepts or error.expected) from None
    except UnexpectedCharacters as error:
        raise syntax_errors.unexpected(text, error.pos_in_stream, error.allowed) from None
    builder = _Builder(text)
    return [builder.build(statement) for statement in parsed.children]


class _Clause(NamedTuple):
    field: str
    head: Span
    content: Any


def _clause(field: str, content: Callable[..., Any] = lambda only: only) -> Callable[..., _Clause]:
    return lambda _, __, head, *parts: _Clause(field, head.span, content(*parts))


class _Word(NamedTuple):
    type: str
    span: Span


def _name(word: _Word) -> tree.Name:
    return tree.Name(unquote(word.span.text), word.span)


def _whole_number(word: _Word) -> int:
    digits = word.span.text.replace("_", "")
    if not digits.isdecimal() or len(digits) > 18:
        raise Error(f"Expected a whole number, but found {word.span.text}.", word.span)
    return int(digits)


def _clauses(*clauses: _Clause | None) -> tree.Clauses:
    contents: dict[str, Any] = {}
    heads: dict[str, Span] = {}
    for field, head, content in filter(None, clauses):
        if field in heads and field != "options":
            is_sql = head.text.upper() == "SELECT"
            raise Error(
                f"{head.text} repeats the {heads[field].text} clause of this statement.",
                head,
                "Put ; before plain SQL." if is_sql else "Merge the two, or remove one.",
            )
        contents[field] = contents[field] + content if field in heads else content
        heads[field] = head
    return tree.Clauses(**contents, heads=heads)


def _values(span: Span, *parts: Any) -> tree.Values:
    nested = (part.elements if isinstance(part, tree.Values) else (part,) for part in parts)
    elements = (element for part in nested for element in part if not isinstance(element, _Word))
    return tree.Values(tuple(elements), span)


class _Builder:
    """Has a method for each rule of the grammar, which takes the rule's span and its parts."""

    def __init__(self, text: Span) -> None:
        self._text = text

    def build(self, node: Any) -> Any:
        if isinstance(node, Token):
            return _Word(node.type, self._span(node))
        if isinstance(node, Tree):
            return getattr(self, node.data)(self._span(node.meta), *map(self.build, node.children))
        return node

    def _span(self, place: Any) -> Span:
        offset = self._text.start
        return Span(self._text.script, offset + place.start_pos, offset + place.end_pos)

    def mine(self, span: Span, kind: tuple[tree.Name, ...], *clauses: _Clause) -> tree.Mine:
        return tree.Mine(span, kind, _clauses(*clauses))

    def apply(self, span: Span, model: tree.Name, *clauses: _Clause) -> tree.Apply:
        return tree.Apply(span, model, _clauses(*clauses))

    def evaluate(self, span: Span, model: tree.Name, *clauses: _Clause | None) -> tree.Evaluate:
        return tree.Evaluate(span, model, _clauses(*clauses))

    def drill_through(self, span: Span, model: tree.Name | None, row: _Word) -> tree.DrillThrough:
        return tree.DrillThrough(span, model, _whole_number(row))

    def use_hierarchies(self, span: Span, *bindings: tree.HierarchyBinding) -> tree.UseHierarchies:
        return tree.UseHierarchies(span, bindings)

    def drop_model(self, span: Span, if_exists: _Word | None, name: tree.Name) -> tree.DropModel:
        return tree.DropModel(span, name, if_exists is not None)

    explain = tree.Explain
    use_database = tree.UseDatabase
    show_models = tree.ShowModels
    describe_model = tree.DescribeModel

    name_clause = _clause("name")
    classes = _clause("classes", lambda *classes: classes)
    analyze = _clause("analyze")
    attributes = _clause("attributes")
    source = _clause("source")
    where = _clause("where")
    group_by = _clause("group_by")
    having = _clause("having")
    sequence_by = _clause("sequence_by")
    partition_by = _clause("partition_by")
    method = _clause("method")
    options = _clause("options", lambda *settings: settings)
    metapattern = _clause("metapattern", tree.Metapattern)
    order_by = _clause("order_by")
    limit = _clause("limit", _whole_number)
    display = _clause("display", lambda *words: tuple(map(_name, words)))

    def kind(self, _: Span, *words: _Word) -> tuple[tree.Name, ...]:
        return tuple(map(_name, words))

    def binding(self, _: Span, hierarchy: tree.Name, attribute: Span) -> tree.HierarchyBinding:
        return tree.HierarchyBinding(hierarchy, attribute)

    def class_(self, _: Span, name: tree.Name, __: _Word, condition: Span) -> tree.ClassCondition:
        return tree.ClassCondition(name, condition)

    def selection(self, _: Span, sql: Span, __: _Word, alias: tree.Name | None) -> tree.Selection:
        return tree.Selection(sql, alias)

    def option(self, _: Span, name: _Word | None, value: Any, targets: Any) -> tree.Setting:
        return tree.Setting(name and _name(name), _values(value.span, value), targets)

    def labelled(self, span: Span, attribute: tree.Scalar, value: tree.Scalar) -> tree.Labelled:
        return tree.Labelled(attribute, value, span)

    def scalar(self, span: Span, word: _Word) -> tree.Scalar:
        text = span.text.split(None, 1)[1] if word.type == "TYPED_STRING" else span.text
        kind = _SCALAR_KINDS.get(word.type, "text")
        return tree.Scalar(kind, text.replace("$", "") if kind == "number" else unquote(text), span)

    def predicate(self, _: Span, name: tree.Name, *arguments: Any) -> tree.Predicate:
        return tree.Predicate(name, arguments[-2])

    def name(self, _: Span, word: _Word) -> tree.Name:
        return _name(word)

    def _sequence(self, _: Span, *parts: Any) -> tuple[Any, ...]:
        return parts

    def _fragment(self, span: Span, *_: Any) -> Span:
        return span

    selections = expressions = predicates = _sequence
    sql = tables = path = _fragment
    values = targets = staticmethod(_values)
