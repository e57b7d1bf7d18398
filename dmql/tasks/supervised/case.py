"""SET x = v AND ...: the one case that a statement asks about."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dmql.errors import Error, Span, unknown
from dmql.language.quoting import NAME, PATH, mask, outline, path_of
from dmql.planner import arrays
from dmql.planner.context import counted, some
from dmql.planner.expression import Expression
from dmql.planner.features.reader import fillable_sql
from dmql.planner.features.rows import Decoder, Rows
from dmql.planner.task import Request
from dmql.tasks.models.applying import in_batches
from dmql.tasks.models.data import Layout
from dmql.tasks.supervised.model import Model

_AND = re.compile(rf"\bAND\b(?=\s*{NAME}(?:\s*\.\s*{NAME})*#?\s*=)", re.IGNORECASE)
_ASSIGNMENT = re.compile(rf"\s*(?P<name>{PATH})\s*=\s*(?P<value>\S.*?)\s*", re.DOTALL)
_MOST_AVERAGED = 20_000


class Case:
    def __init__(self, request: Request, layout: Layout) -> None:
        self._features, context = layout.features, request.context
        inputs = {
            feature.origin["name"].lower(): feature.origin["name"] for feature in self._features
        }
        values: dict[str, Expression] = {}
        for name, value in _assignments(request):
            key = (path_of(name.text) or [""])[-1]
            if key not in inputs:
                raise unknown("attribute of the model", name.text, inputs.values(), name)
            if inputs[key] in values:
                raise Error(f"{name.text} is set twice.", name)
            values[inputs[key]] = value
        self._set = [n for n, f in enumerate(self._features) if f.origin["name"] in values]
        features = [self._features[index] for index in self._set]
        columns = ", ".join(fillable_sql(f, values[f.origin["name"]]) for f in features)
        row = context.engine.query(context.scoped(f"SELECT {columns}"))
        self._values = Decoder(features).rows(row).values
        self._free = [name for name in inputs.values() if name not in values]
        pairs = zip(features, self._values[:, 0], strict=True)
        if new := [f.name for f, code in pairs if f.is_category and code == len(f.categories)]:
            context.notices.append(f"No row has the {some(new)} that SET gives.")

    def predict(self, model: Model, rows: Rows, notices: list[str]) -> pa.Table:
        """What SET leaves open is averaged over the rows, those like the case if there are any."""
        is_like = (rows.values[self._set] == self._values).all(axis=0)
        chosen = np.flatnonzero(is_like) if is_like.any() else np.arange(len(rows))
        if self._free:
            which = f"the {counted(len(chosen), 'row')} like it" if is_like.any() else "all rows"
            notices.append(f"SET leaves out {some(self._free)}, so this is the mean over {which}.")
        cases = rows.take(chosen[:: -(-len(chosen) // (_MOST_AVERAGED if self._free else 1))])
        cases.values[self._set] = self._values
        predictions = np.concatenate(in_batches(model.predict, cases))
        return arrays.table_of({"prediction": arrays.to_arrow(predictions.mean(keepdims=True))})


def _assignments(request: Request) -> Iterator[tuple[Span, Expression]]:
    source = request.source
    for clause in request.clauses.assignments:
        edges = [0, *(at for word in _AND.finditer(outline(clause.text)) for at in word.span())]
        for start, end in zip(edges[::2], [*edges[1::2], len(clause.text)], strict=True):
            piece = clause.part(start, end)
            found = _ASSIGNMENT.fullmatch(mask(piece.text))
            if found is None:
                raise Error("SET takes an attribute, =, and a value.", piece)
            # With the sign, as only after one is a double-quoted word text.
            signed = piece.part(found.end("name"), found.end("value"))
            sql = f"({source.translate(signed).partition('=')[2]})"
            [column] = request.context.columns(f"SELECT {sql}")
            yield piece.part(*found.span("name")), Expression(sql, *column, signed)
