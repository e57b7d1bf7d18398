"""What a method of finding outliers is handed, and what it gives back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.matrix import MISSING
from dmql.planner.arrays import Array
from dmql.planner.features.matrix import Matrix, Term
from dmql.planner.features.rows import Rows
from dmql.planner.options import Option, Settings, one_of
from dmql.tasks.outliers.reasons import Causes, reasons
from dmql.tasks.shared.distances.options import EUCLIDEAN, GREAT_CIRCLE
from dmql.tasks.shared.distances.space import Space, with_position
from dmql.tasks.shared.models.data import Part
from dmql.tasks.shared.models.options import SCALE
from dmql.wording import some

MEASURING = (
    SCALE,
    Option("distance", one_of(EUCLIDEAN, GREAT_CIRCLE), "`euclidean`, or `great_circle` in km."),
)


class Training(NamedTuple):
    rows: Rows
    settings: Settings
    notices: list[str]


class Verdict(NamedTuple):
    scores: Array
    """NaN for a row that cannot be judged."""
    causes: Causes | None = None

    @staticmethod
    def joined(pieces: list["Verdict"]) -> "Verdict":
        if len(pieces) == 1:
            return pieces[0]
        causes = [piece.causes for piece in pieces if piece.causes]
        return Verdict(
            np.concatenate([piece.scores for piece in pieces]),
            Causes(*map(np.hstack, zip(*causes, strict=True))) if causes else None,
        )


class Detector(ABC):
    """A subclass is a frozen dataclass, whose fields are stored."""

    takes_batches: ClassVar[bool] = True
    """Whether it is as fast on a few rows at a time."""

    @abstractmethod
    def judge(self, rows: Rows, *, explains: bool) -> Verdict:
        """Gives causes only if it explains."""

    def reasons(self, rows: Rows, causes: Causes, order: Array) -> pa.Array:
        """Those of some rows, in that order."""
        return reasons(rows, causes, order)


@dataclass(frozen=True)
class Remoteness(Detector):
    """A detector that measures a row's distance from other rows."""

    space: Space

    @abstractmethod
    def measure(self, points: Array, *, explains: bool) -> tuple[Array, Array | None]:
        """The scores, and if it explains, the mean of the points that each was compared with."""

    def judge(self, rows: Rows, *, explains: bool) -> Verdict:
        space, points = self.space, points_of(self.space, rows)
        scores, peers = self.measure(points, explains=explains)
        if (placed := space.has_position(rows)) is not None:
            scores[~placed] = np.nan
        if peers is None:
            return Verdict(scores)
        expected = space.restore(peers, rows.features).values
        if space.is_on_earth:
            return Verdict(
                scores, Causes.of(rows, _blame_on_earth(space, rows, expected), expected)
            )
        blame = np.zeros(expected.shape)
        for term, own, theirs in zip(space.matrix.terms, points, peers, strict=True):
            blame[term.feature] += np.square(own - theirs)
        return Verdict(scores, Causes.of(rows, blame, expected))


def _blame_on_earth(space: Space, rows: Rows, expected: Array) -> Array:
    """Longitudes wrap round, and draw together towards the poles."""
    latitude, longitude = (term.feature for term in space.matrix.terms)
    gaps = (rows.values - expected + 180) % 360 - 180
    gaps[longitude] *= np.cos(np.radians(rows.values[latitude]))
    return np.nan_to_num(gaps**2)


def dealt(size: int, count: int, random: "np.random.Generator") -> Array:
    """Dealing from shuffled decks gives the rows of a small table equal shares."""
    return np.concatenate([random.permutation(size) for _ in range(-(-count // size))])[:count]


def check_numbers(training: Training) -> None:
    """For a method that judges nothing else."""
    features = training.rows.features
    if all(feature.is_category for feature in features):
        hint = "Without USING, categories count too."
        raise Error("This method judges numbers and dates, and there are none.", hint=hint)
    if names := list(dict.fromkeys(f.origin["name"] for f in features if f.is_category)):
        training.notices.append(f"Left out {some(names)}: this method judges numbers only.")


def rows_and_space(training: Training, *, compress: bool = True) -> tuple[Rows, Space]:
    """Scaled, a rare category is as far out as a number of the same rarity is in a normal curve."""
    rows, settings, notices = training
    radius = settings.given("radius")
    space = Space.of(rows, settings, notices, radius.value if radius else None, compress=compress)
    rows = with_position(Part(rows, np.zeros(0)), space, notices).rows
    terms = [term for term in space.matrix.terms if term.is_number]
    for index, feature in enumerate(rows.features):
        if feature.is_category:
            own = [term for term in space.matrix.terms if term.feature == index]
            own.append(Term(index, len(feature.categories), spread=own[0].spread))
            terms += _by_rarity(own, rows.codes(index)) if space.is_scaled else own
    return rows, replace(space, matrix=Matrix(terms))


def _by_rarity(terms: list[Term], codes: Array) -> list[Term]:
    """The last term is for all other values."""
    counts = np.bincount(codes, minlength=terms[-1].code + 2).astype(np.float64)
    own = counts[[term.code for term in terms]]  # MISSING counts from the end, as NULL does.
    others = max(np.count_nonzero(counts) - len(own) + 1, 1)
    own[-1] = max((counts.sum() - own.sum()) / others, 0.5)
    # A value is not rare if none is commoner, nor if many rows have one that is as rare.
    ascending = np.sort(counts)
    as_rare = np.cumsum(ascending)[ascending.searchsorted(own, "right") - 1].clip(0.5)
    reaches = np.sqrt(0.5 + 2 * np.log(np.minimum(own.max() / own, len(codes) / as_rare)))
    return [term._replace(spread=1 / float(r)) for term, r in zip(terms, reaches, strict=True)]


def points_of(space: Space, rows: Rows) -> Array:
    """A category with no term of its own counts as a new one."""
    categories = [index for index, feature in enumerate(rows.features) if feature.is_category]
    values = rows.values.copy() if categories else rows.values
    for index in categories:
        new = len(rows.features[index].categories)
        codes = np.full(new + 2, float(new))
        for term in space.matrix.terms:
            if term.feature == index:
                codes[term.code] = np.nan if term.code == MISSING else term.code
        values[index] = codes[rows.codes(index)]
    return space.points(Rows(rows.features, values))
