"""Learns a model for each partition."""

import numpy as np
import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.features.choice import choose_features
from dmql.planner.features.reader import Reader
from dmql.planner.task import Outcome, Request
from dmql.tasks.shared.models.data import FeatureData, Part
from dmql.tasks.shared.models.spread import SpreadRows
from dmql.tasks.shared.models.survey import SpreadData
from dmql.tasks.shared.supervised.case import Case
from dmql.tasks.shared.supervised.fitted import Fitted, Names, fit, fit_spread
from dmql.tasks.shared.supervised.tally import MOST_TALLIED, FromTally, Tallied, TallyData
from dmql.tasks.shared.supervised.target import bind_target, check_classes, class_weights
from dmql.tasks.shared.supervised.trees.spread.growth import STEPS
from dmql.tasks.shared.supervised.witnesses import Witnesses


class Learner:
    def __init__(self, request: Request, *, is_class: bool) -> None:
        assert request.method
        self._request, self._method = request, request.method
        target = bind_target(request, is_class=is_class)
        reader = Reader(request.source)
        features = choose_features(request.clauses.attributes, reader, target.expression)
        is_tallied = isinstance(request.method.fit, FromTally) and len(features) <= MOST_TALLIED
        untallied = FeatureData if request.clauses.assignments else SpreadData
        read = TallyData if is_tallied else untallied
        self.data: FeatureData | TallyData = read(request, target, features=features)
        self._names = Names(self.data.layout, request.context.engine)
        check_classes(self._names.target, request)
        self._case = Case(request, self.data.layout) if request.clauses.assignments else None

    def mine(self, part: Part | Tallied | SpreadRows | str) -> Outcome:
        request, target, notices = self._request, self._names.target, list[str]()
        if request.context.engine.is_explaining:
            for step in STEPS if isinstance(part, str) else ():
                request.context.engine.note(step, str(part))
            request.context.engine.note(f"Learn {target.name} by the method {self._method.name}.")
            names = ["prediction"] if self._case else self._method.columns
            return Outcome(arrays.table_of({name: pa.nulls(0) for name in names}))
        if isinstance(part, Part):
            fitted = fit(request, target, part, notices)
        elif isinstance(part, SpreadRows):
            fitted = fit_spread(request, part, notices)
        else:
            assert isinstance(part, Tallied)
            fitted = self._fit(part)
        if len(fitted.classes) == 1:
            notices.append(f"All rows have the same {target.name}.")
        if self._case and isinstance(part, Part):
            table = self._case.predict(fitted.model, part.rows, notices)
        else:
            table = fitted.model.table(self._names.of(fitted))
        return Outcome(table, {}, notices, model=fitted)

    def _fit(self, part: Tallied) -> Fitted:
        assert isinstance(self._method.fit, FromTally)
        settings, target = self._request.settings, self._names.target
        counts = np.bincount(part.classes, part.tally.sizes, len(target.categories))
        weights = class_weights(settings, target, counts)
        own = None if weights is None else weights[part.classes]
        model = self._method.fit.fit(part.tally, own, settings)
        return Fitted(model, part.classes.tolist(), Witnesses.of(part.sample, int(counts.sum())))
