"""Cuboids and generalized relations, as crosstabs and as rules."""

import json

import pyarrow as pa

from dmql.errors import Error


def labels_of(table: pa.Table) -> list[str]:
    """The columns that tell a mined result's rows apart."""
    return json.loads((table.schema.metadata or {}).get(b"dmql.labels", b"[]"))


def axes_of(table: pa.Table) -> list[str]:
    """The labels that could go across."""
    labels = (name for name in labels_of(table) if name != "totals")
    return [name for name in labels if not pa.types.is_list(table[name].type)]


def crosstab(table: pa.Table, on: str | None = None) -> pa.Table:
    """By default the classes go across, or else the last attribute. With too many, it stays."""
    across = axes_of(table)
    if len(across) < 2 or not len(table):
        return table
    from dmql.planner.pivot import pivot

    try:
        default = "class" if "d_weight" in table.column_names else across[-1]
        return pivot(table, labels_of(table), on or default)
    except Error:
        return table


def as_rules(table: pa.Table) -> pa.Table:
    """A comparison's rows imply their class. One class implies its rows."""
    if "t_weight" not in table.column_names:
        return table
    labels, compares = labels_of(table), "d_weight" in table.column_names
    attributes = [name for name in labels if not (compares and name == "class")]
    rules = []
    for row in table.select(labels).to_pylist() if labels else [{}] * len(table):
        terms = (f"{name} = {'NULL' if row[name] is None else row[name]}" for name in attributes)
        body = " and ".join(terms) or "any row"
        rules.append(f"{body} => {row['class']}" if compares else f"=> {body}")
    return table.drop_columns(labels).add_column(0, "rule", pa.array(rules, pa.string()))
