"""The parts of the last statement, while navigation edits them."""

from typing import Any

from dmql.errors import Error, Span
from dmql.language import tree
from dmql.language.quoting import outline, path_of
from dmql.planner.expression import Expression, words_of
from dmql.planner.source import Source
from dmql.planner.summaries.summary import TOTALS
from dmql.tasks.cube.axes import axes_of

_REWRITTEN = "name classes analyze attributes by source where having options order_by"


def last_name(path: Span) -> str:
    return (path_of(path.text) or [""])[-1]


def names_of(shown: Expression) -> set[str]:
    """What a step may call an attribute of the result, in lower case."""
    names = {shown.name, shown.base.name}
    if shown.step:
        names.add(shown.step.ladder.title(shown.level))
    return {name.lower() for name in names}


class Draft:
    def __init__(self, statement: tree.Mine, view: dict[str, Any], source: Source) -> None:
        self._statement, self._clause, self.source = statement, view["clause"], source
        self.is_cuboid = view["clause"] != "RELATED TO"
        self.shown = [self.bind(text, alias) for text, alias in view["shown"]]
        self.measures: list[str] = list(view["measures"])
        self.values = [name.lower() for name in view["values"]]
        """The result's columns that are no attributes."""
        self.binned: list[str] = view.get("binned", [])
        self.where = list(filter(None, [tree.text_of(statement.clauses.where)]))
        self.having = list(filter(None, [tree.text_of(statement.clauses.having)]))
        self.successors: dict[str, str] = {}
        """By the name of each column that a move replaced, the name of the new one."""
        self._names_before, self._values_before = self._names(), set(self.values)
        self._columns_before = {name.lower() for name in view["labels"]} | self._values_before
        # Such as `class`, `items` and `totals`, which no step removes.
        own = self._columns_before - set(map(self.column_of, self.shown)) - self._values_before
        self._own_labels = own & {TOTALS} if self.is_cuboid else own

    def bind(self, text: str, alias: str | None = None) -> Expression:
        span = Span.of(text)
        selection = tree.Selection(span, tree.Name(alias, span) if alias else None)
        return self.source.expression(selection, across=True)

    def is_named(self, shown: Expression, target: Span) -> bool:
        if len(path_of(target.text) or []) == 1:
            return last_name(target) in names_of(shown)
        named = self.source.expression(tree.Selection(target))
        return self.source.hierarchies.is_same(shown.base, named)

    def column_of(self, shown: Expression) -> str:
        """Its lower-case name in the result."""
        if shown.alias or not shown.step:
            return shown.name.lower()
        is_titled = self.is_cuboid and shown.level
        return (shown.step.ladder.title(shown.level) if is_titled else shown.base.name).lower()

    def _names(self) -> set[str]:
        return {name for shown in self.shown for name in names_of(shown)}

    def _columns(self) -> set[str]:
        own = {self.column_of(shown) for shown in self.shown} | set(self.values)
        above = axes_of(self.shown, self.source) if self.is_cuboid else []
        return own | {axis.name.lower() for axis in above} | self._own_labels

    def text(self) -> str:
        """Options and orderings leave with the columns that they name."""
        clauses, gone = self._statement.clauses, self._names_before - self._names()
        options = [
            setting.span.text
            for setting in clauses.options
            if not setting.targets or gone.isdisjoint(words_of(setting.targets.span.text))
        ]
        is_tested = clauses.order_by or (self.is_cuboid and self.having)
        gone = self._columns_before - self._columns() if is_tested else set()
        for test in self.having if self.is_cuboid else ():
            if tested := gone.intersection(words_of(outline(test))).difference(self._values_before):
                hint = "Write the COMPUTE CUBE again, with that condition under WHERE."
                raise Error(f"HAVING tests {min(tested)}, which this step removes.", hint=hint)
        order = [term.text for term in clauses.order_by if gone.isdisjoint(words_of(term.text))]
        rewritten = [*_REWRITTEN.split(), self._clause.lower().replace(" ", "_")]
        lines = [
            self._statement.head,
            clauses.texts.get("classes"),
            _clause("ANALYZE", self.measures),
            _clause(self._clause, [shown.selection for shown in self.shown] or ["()"]),
            f"FROM {self.source.span.text}",
            _clause("WHERE", _bracketed(self.where), " AND "),
            _clause("HAVING", _bracketed(self.having), " AND "),
            *(text for field, text in clauses.texts.items() if field not in rewritten),
            _clause("WITH", options, " WITH "),
            _clause("ORDER BY", order),
        ]
        return "\n".join(filter(None, lines))


def _clause(head: str, parts: list[str], separator: str = ", ") -> str | None:
    return f"{head} {separator.join(parts)}" if parts else None


def _bracketed(tests: list[str]) -> list[str]:
    """AND needs no more brackets than that, so any number of slices nest no deeper."""
    return [
        f"({test})" if tests[1:] and "or" in words_of(outline(test)) else test for test in tests
    ]
