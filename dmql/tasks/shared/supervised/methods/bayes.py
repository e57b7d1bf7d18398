"""Naive Bayes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.planner import arrays
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, Settings, not_negative
from dmql.sql import literal
from dmql.tasks.shared.models.exporting import sum_sql
from dmql.tasks.shared.supervised.model import WEIGHTS, Variables
from dmql.tasks.shared.supervised.scores import Scorer
from dmql.tasks.shared.supervised.tally import Frequencies, FromTally, Moments, Tally

_COLUMNS = ("class", "attribute", "value", "count", "probability", "mean", "deviation")
_IMPOSSIBLE = -1e300
"""Stands for the log of zero, which not every SQL has."""
_NARROWEST = 1e-3
"""Of a number's deviation over all classes. A class with one value must not rule all others out."""


class _Section(NamedTuple):
    """Rows of the result. The arrays are by class and value."""

    attribute: str | None
    values: list[str] | None
    counts: Array
    numbers: tuple[Array | float, Array | float, Array | float]


@dataclass(frozen=True)
class NaiveBayes(Scorer):
    """A missing or a new value is left out of the product."""

    sizes: Array
    priors: Array
    smoothing: float
    frequencies: list[Frequencies]
    normals: list[Moments]

    def _likelihoods(self, own: Frequencies) -> Array:
        counts = own.counts + float(self.smoothing)
        counts[~counts.any(axis=1)] = 1
        return counts / counts.sum(axis=1, keepdims=True)

    def _logs(self, own: Frequencies) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self._likelihoods(own)).clip(min=_IMPOSSIBLE)

    def scores(self, rows: Rows) -> Array:
        priors = np.log(self.priors)[:, None]
        scores = np.repeat(priors, len(rows), axis=1)
        for own in self.frequencies:
            logs = np.zeros((len(scores), len(rows.features[own.feature].categories) + 2))
            logs[:, own.codes] = self._logs(own)
            scores += logs.take(rows.codes(own.feature), axis=1)
        for feature, _, means, deviations in self.normals:
            values = rows.values[feature]
            with np.errstate(over="ignore"):
                terms = np.square((values - means[:, None]) / deviations[:, None])
            terms *= 0.5
            terms += np.log(deviations)[:, None]
            terms[:, np.isnan(values)] = 0
            scores -= terms
        if not self.smoothing:
            scores[:, scores.max(axis=0) <= _IMPOSSIBLE] = priors
        return scores.clip(min=_IMPOSSIBLE)

    def scores_sql(self, variables: Variables) -> list[str]:
        terms = [[literal(prior)] for prior in np.log(self.priors).tolist()]
        for own in self.frequencies:
            feature = variables.features[own.feature]
            values = list(map(feature.literal, own.codes.tolist()))
            for sums, logs in zip(terms, self._logs(own).tolist(), strict=True):
                cases = (f"WHEN {v} THEN {literal(n)}" for v, n in zip(values, logs, strict=True))
                sums.append(f"CASE {feature.sql} {' '.join(cases)} ELSE 0 END")
        for index, _, means, deviations in self.normals:
            for sums, mean, deviation in zip(terms, means, deviations, strict=True):
                z = f"({variables.features[index].sql} - {literal(mean)}) / {literal(deviation)}"
                sums.append(f"coalesce(-0.5e0 * power({z}, 2) - {literal(np.log(deviation))}, 0)")
        return list(map(sum_sql, terms))

    def sql(self, variables: Variables) -> str | None:
        best = super().sql(variables)
        if self.smoothing or len(self.priors) == 1:
            return best
        is_hopeless = f"greatest({', '.join(self.scores_sql(variables))}) <= {_IMPOSSIBLE}"
        commonest = variables.literals[self.priors.argmax()]
        return f"CASE WHEN {is_hopeless} THEN {commonest} ELSE {best} END"

    def table(self, variables: Variables) -> pa.Table:
        """First the priors, which have no attribute."""
        tables = []
        for attribute, values, counts, numbers in self._sections(variables):
            places, classes = np.divmod(np.arange(counts.size), len(counts))
            cells = (np.broadcast_to(own, counts.shape)[classes, places] for own in numbers)
            nothing = pa.nulls(counts.size, pa.string())
            columns = [
                variables.classes.take(to_arrow(classes)),
                nothing if attribute is None else arrays.strings([attribute] * counts.size),
                nothing if values is None else arrays.strings(values).take(to_arrow(places)),
                to_arrow(counts[classes, places]),
                *(to_arrow(own, nulls=np.isnan(own)) for own in cells),
            ]
            tables.append(pa.Table.from_arrays(columns, _COLUMNS))
        return pa.concat_tables(tables).combine_chunks()

    def _sections(self, variables: Variables) -> Iterator[_Section]:
        yield _Section(None, None, self.sizes[:, None], (self.priors[:, None], np.nan, np.nan))
        for own in sorted([*self.frequencies, *self.normals], key=lambda own: own[0]):
            feature = variables.features[own[0]]
            if isinstance(own, Frequencies):
                values = [feature.categories[code] for code in own.codes.tolist()]
                numbers = (self._likelihoods(own), np.nan, np.nan)
                yield _Section(feature.name, values, own.counts, numbers)
            elif isinstance(own, Moments):
                normal = (np.nan, own.means[:, None], own.deviations[:, None])
                yield _Section(feature.name, None, own.counts[:, None], normal)


def _fit(tally: Tally, weights: Array | None, settings: Settings) -> NaiveBayes:
    shares = tally.sizes * (1 if weights is None else weights)
    frequencies = [own for own in tally.frequencies if len(own.codes)]
    normals = list(filter(None, map(_normal, tally.moments)))
    return NaiveBayes(
        tally.sizes, shares / shares.sum(), settings["smoothing"], frequencies, normals
    )


def _normal(own: Moments) -> Moments | None:
    """A class with too few values takes those of all rows. A constant number tells nothing."""
    total, is_seen = own.counts.sum(), own.counts > 0
    if total < 2:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        mean = own.means[is_seen] @ (own.counts[is_seen] / total)
        within = np.where(own.counts > 1, own.deviations**2 * (own.counts - 1), 0).sum()
        between = (own.means[is_seen] - mean) ** 2 @ own.counts[is_seen]
        deviation = np.sqrt((within + between) / (total - 1))
    if not np.isfinite(deviation):
        raise Error("A column has numbers too large to compute with.", hint="Divide it first.")
    if deviation <= abs(mean) * 1e-13:
        return None
    deviations = np.where(own.counts > 1, own.deviations, deviation).clip(deviation * _NARROWEST)
    return own._replace(means=np.where(is_seen, own.means, mean), deviations=deviations)


CLASSIFIER = Method(
    names=("bayes", "naive_bayes"),
    summary="Naive Bayes, counted in SQL: frequencies for categories, a normal curve for numbers.",
    model=NaiveBayes,
    fit=FromTally(_fit),
    options=(Option("smoothing", not_negative, "Added to every count (Laplace).", 1), WEIGHTS),
    columns=_COLUMNS,
)
