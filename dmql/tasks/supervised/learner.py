"""Learns a model for each partition."""

import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.task import Outcome, Request
from dmql.tasks.models.data import FeatureData, Part
from dmql.tasks.supervised.fitted import Names, fit
from dmql.tasks.supervised.target import bind_target, check_classes


class Learner:
    def __init__(self, request: Request, *, is_class: bool) -> None:
        self.request = request
        self.data = FeatureData(request, bind_target(request, is_class=is_class))
        self.names = Names(self.data.layout, request.context.engine)
        check_classes(self.names.target, request)

    def mine(self, part: Part) -> Outcome:
        method, engine = self.request.method, self.request.context.engine
        assert method
        if engine.is_explaining:
            engine.note(f"Learn {self.names.target.name} by the method {method.name}.")
            return Outcome(arrays.table_of({name: pa.nulls(0) for name in method.columns}))
        notices: list[str] = []
        fitted = fit(self.request, self.names.target, part, notices)
        if len(fitted.classes) == 1:
            notices.append(f"All rows have the same {self.names.target.name}.")
        return Outcome(fitted.model.table(self.names.of(fitted)), {}, notices, model=fitted)
