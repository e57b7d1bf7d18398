"""Stored models as one SQL expression."""

from collections.abc import Callable, Sequence

from dmql.tasks.shared.models.learned import Learned, Model

_TERMS_A_SUM = 20


def export(learned: Learned[Model], sql_of: Callable[[Model], str | None]) -> str | None:
    """Each partition's expression, behind the test for that partition."""
    layout, expressions = learned.layout, list(map(sql_of, learned.models))
    if not layout.partitions or None in expressions:
        return expressions[0]
    tests = [
        [f"{feature.sql} = {value}" for value in feature.literals] + [f"{feature.sql} IS NULL"] * 2
        for feature in layout.partitions
    ]
    branches = (
        f"WHEN {' AND '.join(own[code] for own, code in zip(tests, key, strict=True))} "
        f"THEN {expression}"
        for key, expression in zip(layout.keys, expressions, strict=True)
    )
    return "\n".join(["CASE", *branches, "END"])


def sum_sql(terms: Sequence[str]) -> str:
    """An operand. Long sums are bracketed in groups, since SQL limits how deep terms nest."""
    if len(terms) > _TERMS_A_SUM:
        starts = range(0, len(terms), _TERMS_A_SUM)
        return sum_sql([sum_sql(terms[start : start + _TERMS_A_SUM]) for start in starts])
    return f"({' + '.join(terms) or 0})"


def best_sql(scores: Sequence[str], labels: Sequence[str], *, lowest: bool = False) -> str:
    """The label of the best score, and among equals the first. No score may be NULL."""
    if len(scores) == 1:
        return labels[0]
    if len(scores) == 2:
        test = f"{scores[0]} {'<=' if lowest else '>='} {scores[1]}"
        return f"CASE WHEN {test} THEN {labels[0]} ELSE {labels[1]} END"
    best = f"{'least' if lowest else 'greatest'}({', '.join(scores)})"
    branches = (f"WHEN {score} THEN {label}" for score, label in zip(scores, labels, strict=True))
    return "\n".join([f"CASE {best}", *branches, "END"])
