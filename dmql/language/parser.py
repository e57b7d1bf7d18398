"""Parses DMQL statements into the syntax tree."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from lark import Token, Tree, UnexpectedCharacters, UnexpectedToken

from dmql.errors import Error, Span
from dmql.language import grammar, syntax_errors, tree
from dmql.language.concepts import read_members
from dmql.language.quoting import NAME, mask, unquote

# After a call, as in `count(*) n`. The exceptions end an expression.
_BARE_ALIAS = re.compile(
    r"\)\s*(?!(?:END|ISNULL|NOTNULL|(?:YEAR|MONTH|WEEK|DAY|HOUR|MINUTE|SECOND)S?)\Z)"
    rf"(?P<name>{NAME})\Z",
    re.IGNORECASE,
)
_WILDCARD = re.compile(r"\*(\{((?P<exact>\d{1,9})|(?P<least>\d{,9}),(?P<most>\d{,9}))\})?")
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
    text: str


def _clause(field: str, content: Callable[..., Any] = lambda only: only) -> Callable[..., _Clause]:
    return lambda _, span, head, *parts: _Clause(field, head.span, content(*parts), span.text)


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
    texts: dict[str, str] = {}
    for field, head, content, text in filter(None, clauses):
        if field in heads and field != "options":
            is_sql = head.text.upper() == "SELECT"
            raise Error(
                f"{head.text} repeats the {heads[field].text} clause of this statement.",
                head,
                "Put ; before plain SQL." if is_sql else "Merge the two, or remove one.",
            )
        contents[field] = contents[field] + content if field in heads else content
        texts[field] = f"{texts[field]} {text}" if field in heads else text
        heads[field] = head
    return tree.Clauses(**contents, heads=heads, texts=texts)


def _own_kind(kind: str, span: Span, head: _Word, clauses: tuple[_Clause, ...]) -> tree.Mine:
    return tree.Mine(span, head.span.text, (tree.Name(kind, head.span),), _clauses(*clauses))


def _stored_kind(word: _Word) -> str:
    return word.span.text.lower().replace("ies", "y").removesuffix("s")


def _values(span: Span, *parts: Any) -> tree.Values:
    nested = (part.elements if isinstance(part, tree.Values) else (part,) for part in parts)
    elements = (element for part in nested for element in part if not isinstance(element, _Word))
    return tree.Values(tuple(elements), span)


def _wildcard(span: Span) -> tree.Wildcard:
    if bounds := _WILDCARD.fullmatch("".join(mask(span.text).split())):
        least, most = bounds["exact"] or bounds["least"] or 0, bounds["exact"] or bounds["most"]
        if not most or int(least) <= int(most):
            return tree.Wildcard(int(least), int(most) if most else None, span)
    hint = "Write * for any number of steps, *{2} for two, or *{0,3} for up to three."
    raise Error(f"{span.text} is no number or range of steps.", span, hint)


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

    def mine(
        self, span: Span, head: _Word, kind: tuple[tree.Name, ...], *clauses: _Clause
    ) -> tree.Mine:
        return tree.Mine(span, head.span.through(kind[-1].span).text, kind, _clauses(*clauses))

    def compute_cube(
        self, span: Span, head: _Word, path: Span | None, select: Any, *clauses: _Clause
    ) -> tree.Mine:
        """The name is the result's before AS SELECT, and otherwise the source's."""
        if path and select:
            name = tree.Name(unquote(path.text), path)
            clauses = (_Clause("name", select.span, name, f"AS {path.text}"), *clauses)
        elif path:
            clauses = (_Clause("source", head.span, path, f"FROM {path.text}"), *clauses)
        return _own_kind("COMPUTE CUBE", span, head, clauses)

    def generalize(self, span: Span, head: _Word, *clauses: _Clause) -> tree.Mine:
        return _own_kind("GENERALIZE DATA", span, head, clauses)

    def apply(self, span: Span, model: tree.Name, *clauses: _Clause) -> tree.Apply:
        return tree.Apply(span, model, _clauses(*clauses))

    def evaluate(self, span: Span, model: tree.Name, *clauses: _Clause | None) -> tree.Evaluate:
        return tree.Evaluate(span, model, _clauses(*clauses))

    def drill_through(self, span: Span, model: tree.Name | None, row: _Word) -> tree.DrillThrough:
        return tree.DrillThrough(span, model, _whole_number(row))

    def import_(
        self, span: Span, kind: _Word | None, path: tree.Name, *clauses: _Clause
    ) -> tree.Import:
        word = kind.span.text.lower() if kind else "table"
        return tree.Import(span, word, path, _clauses(*clauses))

    def use_hierarchies(self, span: Span, *bindings: tree.HierarchyBinding) -> tree.UseHierarchies:
        return tree.UseHierarchies(span, bindings)

    def show(self, span: Span, kind: _Word) -> tree.Show:
        return tree.Show(span, _stored_kind(kind))

    def describe(self, span: Span, kind: _Word, name: tree.Name) -> tree.Describe:
        return tree.Describe(span, _stored_kind(kind), name)

    def drop(self, span: Span, kind: _Word, if_exists: _Word | None, name: tree.Name) -> tree.Drop:
        return tree.Drop(span, _stored_kind(kind), name, if_exists is not None)

    def define_warehouse(
        self, span: Span, name: tree.Name, _: _Word, address: tree.Name
    ) -> tree.DefineWarehouse:
        return tree.DefineWarehouse(span, name, address)

    explain = tree.Explain
    export = tree.Export
    refresh = tree.Refresh
    use_database = tree.UseDatabase

    name_clause = _clause("name")
    classes = _clause("classes", lambda *classes: classes)
    analyze = _clause("analyze")
    attributes = _clause("attributes")
    source = _clause("source")
    where = _clause("where")
    group_by = _clause("group_by")
    by = _clause("by")
    having = _clause("having")
    sequence_by = _clause("sequence_by")
    partition_by = _clause("partition_by")
    method = _clause("method")
    assignments = _clause("assignments")
    options = _clause("options", lambda *settings: settings)
    metapattern = _clause("metapattern", tree.Metapattern)
    template = _clause("template", lambda *steps: steps)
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
        if alias is None and (bare := _BARE_ALIAS.search(mask(sql.text))):
            name = sql.part(*bare.span("name"))
            return tree.Selection(
                sql.part(0, bare.start() + 1), tree.Name(unquote(name.text), name)
            )
        return tree.Selection(sql, alias)

    def option(self, span: Span, name: _Word | None, value: Any, targets: Any) -> tree.Setting:
        return tree.Setting(span, name and _name(name), _values(value.span, value), targets)

    def labelled(self, span: Span, attribute: tree.Scalar, value: tree.Scalar) -> tree.Labelled:
        return tree.Labelled(attribute, value, span)

    def scalar(self, span: Span, word: _Word) -> tree.Scalar:
        text = span.text.split(None, 1)[1] if word.type == "TYPED_STRING" else span.text
        if word.type == "INTERVAL":
            return tree.Scalar("text", re.sub(r"(?i)^INTERVAL|['()]", " ", text).strip(), span)
        if word.type == "LEVEL_NUMBER":
            return tree.Scalar("word", "".join(text.split()), span)
        kind = _SCALAR_KINDS.get(word.type, "text")
        return tree.Scalar(kind, text.replace("$", "") if kind == "number" else unquote(text), span)

    def predicate(self, _: Span, name: tree.Name, *arguments: Any) -> tree.Predicate:
        return tree.Predicate(name, arguments[-2])

    def step(self, span: Span, step: Any) -> tree.Values | tree.Wildcard:
        return _wildcard(span) if isinstance(step, _Word) else _values(span, step)

    def name(self, _: Span, word: _Word) -> tree.Name:
        return _name(word)

    def define_hierarchy(self, span: Span, *parts: Any) -> tree.DefineHierarchy:
        name, attribute, tables, levels, where, synonyms = parts
        columns, groups = (levels, ()) if isinstance(levels[0], tree.Selection) else ((), levels)
        return tree.DefineHierarchy(span, name, attribute, tables, columns, groups, where, synonyms)

    def insert_concepts(self, span: Span, *parts: Any) -> tree.EditHierarchy:
        return tree.EditHierarchy(span, parts[-1], tree.Grouping(span, parts[:2]), is_insert=True)

    def delete_concepts(self, span: Span, *parts: Any) -> tree.EditHierarchy:
        return replace(self.insert_concepts(span, *parts), is_insert=False)

    def grouping(self, span: Span, first: tree.Group, links: tuple[Any, ...]) -> tree.Grouping:
        derivation, *higher, condition = links
        return tree.Grouping(span, (first, *higher), derivation, condition)

    def derivation(self, _: Span, *parts: Any) -> tree.Derivation:
        operation, _, method, attribute, count, _ = parts
        return tree.Derivation(_name(operation), _name(method), attribute, _whole_number(count))

    def group(self, _: Span, *words: _Word | None) -> tree.Group:
        *label, members = filter(None, words)
        level = re.sub(r"[\s:_]", "", label[0].span.text).lower() if label else None
        return tree.Group(level, read_members(members.span), members.span)

    def column(self, _: Span, *parts: Any) -> tree.DimensionColumn:
        name, _, alias, _, joined_on, columns = parts
        return tree.DimensionColumn(name, alias, joined_on, columns or ())

    def role(self, _: Span, *parts: Any) -> tree.Role:
        return tree.Role(*parts[::2])

    def share_dimension(self, span: Span, name: tree.Name, *parts: Any) -> tree.ShareDimension:
        return tree.ShareDimension(span, name, *parts[1:])

    def define_cube(self, span: Span, *parts: Any) -> tree.DefineCube:
        name, roles, tables, where, measures = parts
        return tree.DefineCube(span, name, roles, tables, where, measures or ())

    def roll_up(self, span: Span, moves: tuple[tree.Move, ...] | None) -> tree.ChangeLevel:
        return tree.ChangeLevel(span, moves or (), is_up=True)

    def drill_down(self, span: Span, moves: tuple[tree.Move, ...] | None) -> tree.ChangeLevel:
        return tree.ChangeLevel(span, moves or (), is_up=False)

    def move(self, _: Span, target: Span, *levels: Any) -> tree.Move:
        return tree.Move(target, levels[-1])

    def remove(self, span: Span, *targets: Span) -> tree.Remove:
        return tree.Remove(span, targets)

    define_dimension = tree.DefineDimension
    slice = tree.Slice
    pivot = tree.Pivot
    add = tree.Add

    def _last(self, _: Span, *parts: Any) -> Any:
        return parts[-1]

    def _bracketed(self, _: Span, *parts: Any) -> tuple[Any, ...]:
        return parts[1:-1]

    def column_levels(self, _: Span, *parts: Any) -> tuple[tree.Selection, ...]:
        return parts[1]

    def _sequence(self, _: Span, *parts: Any) -> tuple[Any, ...]:
        return parts

    def _fragment(self, span: Span, *_: Any) -> Span:
        return span

    selections = expressions = predicates = groupings = links = moves = _sequence
    columns = roles = _bracketed
    base = filter = synonyms = _last
    sql = tables = path = _fragment
    values = targets = staticmethod(_values)
