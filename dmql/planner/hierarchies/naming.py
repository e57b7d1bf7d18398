"""How statements and stored results name levels."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dmql.catalog.definitions import Hierarchy
from dmql.errors import Error, Span, unknown
from dmql.language import tree
from dmql.language.quoting import unquote
from dmql.planner.expression import Expression, words_of
from dmql.planner.hierarchies.fit import Fit
from dmql.planner.hierarchies.ladder import ALL_LEVELS, Step, for_elements
from dmql.planner.hierarchies.times import UNITS

if TYPE_CHECKING:
    from dmql.planner.source import Source


def at_level(attribute: Span, level: Span, source: "Source", *, across: bool) -> Expression:
    """What `attribute AT level` means. `across` allows ALL LEVELS."""
    hierarchies = source.hierarchies
    base = source.expression(tree.Selection(attribute)).base
    role = source.star.role_of(base) if source.star else None
    relatives = role.attributes if role else []
    if " ".join(level.text.upper().split()) == ALL_LEVELS:
        if not across:
            raise Error("Only itemsets and rules mix levels.", level, "Name one level.")
        # A dimension stands for its key, and so for a hierarchy among its attributes.
        others = relatives if role and base.bare_sql == role.link.sql else []
        base = next((a for a in (base, *others) if hierarchies.declared(a, is_asked=True)), base)
        ladder = hierarchies.required(base)
        if role and others[1:] and not ladder.name and base.is_numeric:
            hint = f"Declare its levels with DEFINE HIERARCHY name ON {role.name} AS [...]."
            raise Error(f"The dimension {role.name} has no hierarchy.", attribute, hint)
        return replace(base, step=Step(ladder, None))

    name = unquote(level.text) if level.text[0] == '"' else "".join(level.text.split())
    known = [attribute.name for attribute in relatives]
    for ladder in hierarchies.candidates(base):
        # In a dimension's list, an attribute at itself keeps its place in that list.
        is_listed = role and not ladder.name and name.lower() == base.name.lower()
        if (index := ladder.find(name)) is not None and not is_listed:
            return expression_of(Step(ladder, index))
        relatives = ladder.finer() + relatives
        known += ladder.names
    for other in (base, *relatives):
        if other.own_name.lower() == name.lower():
            return other
    if not known:
        hierarchies.required(base)
    raise unknown(f"level of {base.name}", name, dict.fromkeys(known), level)


def expression_of(step: Step) -> Expression:
    ladder, index = step.ladder, step.position or 0
    attribute = ladder.attribute
    if ladder.is_of_list:
        sql = f"flatten({for_elements(ladder.items(index, across=False), attribute)})"
    else:
        sql = ladder.level(index).sql
    bound = attribute if sql == attribute.sql else ladder.source.bind(sql, attribute.span)
    name = attribute.name if ladder.has_numbered_levels or not index else ladder.title(index)
    return replace(bound, name=name, text=step.text(), step=step)


def as_member(attribute: Expression, source: "Source") -> Expression:
    """The attribute with its namesakes told apart, if a declared hierarchy shows it to have any."""
    for ladder in () if attribute.step else source.hierarchies.declared(attribute, is_asked=False):
        if ladder.level(0).key != attribute.sql:
            member = expression_of(Step(ladder, 0))
            return replace(member, name=attribute.name, text=attribute.text, alias=attribute.alias)
    return attribute


def level_named(name: str, span: Span, source: "Source") -> Expression | None:
    """The one level, or hierarchy, that a name which is no column can mean."""
    if source.context.is_defining:
        return None
    steps = _declared_steps(name.lower(), source) or list(_time_steps(name.lower(), source))
    found = {step.text(): step for step in steps}
    if len(found) > 1:
        hint = f"Write {' or '.join(list(found)[:3])}.".replace('"', "")
        raise Error(f"{name} is a level of several attributes.", span, hint)
    return replace(expression_of(steps[0]), name=name) if steps else None


def _columns(source: "Source") -> list[Expression]:
    own = (c for scope in source.tables.scopes for n, c in scope.columns.items() if "." not in n)
    return [*(used for _, used in source.hierarchies.used), *own]


def _declared_steps(name: str, source: "Source") -> list[Step]:
    """Those of the best fit, and one for each hierarchy in each dimension."""
    hierarchies = source.hierarchies
    related = [
        h for h in hierarchies.defined if name in words_of(h.statement) or name.startswith("level")
    ]
    steps: dict[tuple[Fit, str, object], Step] = {}
    for column in _columns(source) if related else ():
        role = source.star.role_of(column) if source.star else None
        for fit, hierarchy in hierarchies.fits(column):
            if hierarchy in related and (step := _step_named(name, hierarchy, column, source)):
                steps.setdefault((fit, hierarchy.name, role), step)
    best = min((fit for fit, _, _ in steps), default=None)
    return [step for (fit, _, _), step in steps.items() if fit == best]


def _step_named(
    name: str, hierarchy: Hierarchy, column: Expression, source: "Source"
) -> Step | None:
    ladder = source.hierarchies.ladder(hierarchy, column)
    index = ladder.find(name)
    if index is None and name == hierarchy.name.lower():  # Its finest level of concepts.
        index = min(int(ladder.has_numbered_levels), len(ladder.names) - 1)
    return None if index is None else Step(ladder, index)


def _time_steps(name: str, source: "Source") -> Iterator[Step]:
    for column in _columns(source) if name in UNITS else ():
        ladder = source.hierarchies.automatic(column) if column.is_temporal else None
        if ladder and (index := ladder.find(name)) is not None:
            yield Step(ladder, index)


def restore_level(saved: dict[str, Any], attribute: Expression, source: "Source") -> Expression:
    """What `Step.saved` means for an attribute of another source."""
    hierarchies = source.hierarchies
    ladder = hierarchies.automatic(attribute, saved.get("bounds"))
    if saved["hierarchy"]:
        name = tree.Name(saved["hierarchy"], attribute.span)
        ladder = hierarchies.ladder(source.context.definitions.get(Hierarchy, name), attribute)
    index = ladder.find(saved["level"]) if ladder and saved["level"] else 0
    if ladder is None or index is None:
        message = f"The result was mined with {attribute.name} at the level {saved['level']}"
        raise Error(f"{message}, which it does not have here.", attribute.span)
    return replace(expression_of(Step(ladder, index)), name=saved["name"])
