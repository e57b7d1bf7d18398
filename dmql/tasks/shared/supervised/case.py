"""SET x = v AND ...: the one case that a statement asks about."""

import numpy as np
import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.assignments import assigned_values
from dmql.planner.features.reader import fillable_sql
from dmql.planner.features.rows import Decoder, Rows
from dmql.planner.task import Request
from dmql.tasks.shared.models.applying import in_batches
from dmql.tasks.shared.models.data import Layout
from dmql.tasks.shared.supervised.model import Model
from dmql.wording import counted, some

_MOST_AVERAGED = 20_000


class Case:
    def __init__(self, request: Request, layout: Layout) -> None:
        self._features, context = layout.features, request.context
        inputs = dict.fromkeys(feature.origin["name"] for feature in self._features)
        values = assigned_values(request, inputs, "attribute of the model")
        self._set = [n for n, f in enumerate(self._features) if f.origin["name"] in values]
        features = [self._features[index] for index in self._set]
        columns = ", ".join(fillable_sql(f, values[f.origin["name"]]) for f in features)
        row = context.engine.query(context.scoped(f"SELECT {columns}"))
        self._values = Decoder(features).rows(row).values
        self._free = [name for name in inputs if name not in values]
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
