"""The ways to compare series. Each gives a score for pairs, which is higher for the more alike."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from dmql.planner.arrays import Array
from dmql.planner.method import Method
from dmql.planner.options import Option, Settings, boolean, positive_whole
from dmql.tasks.shared.series.reader import Series
from dmql.wording import counted


@dataclass(frozen=True)
class Group:
    """The series of one partition, with their gaps filled."""

    series: Series
    settings: Settings


@dataclass(frozen=True)
class Measure:
    members: Array
    """The series that can be compared."""
    scores: Callable[[Array, Array], Array]
    """For some members, by their places, against all. Only flagged pairs need be right."""
    work: float
    """For one pair, in about tenths of a nanosecond."""
    decimals: int | None = None
    """To how many the scores are to be rounded."""
    details: Callable[[Array, Array], dict[str, pa.Array]] = lambda *_: {}
    """Further columns for some pairs."""
    notices: list[str] = field(default_factory=list)


def _aligned(series: Series) -> tuple[Array, Array, list[str]]:
    """Over the commonest span of time. Series of one length that share none stay as they are."""
    lengths, firsts, lasts = series.lengths, series.starts[:-1], series.starts[1:] - 1
    starts, ends = series.times[firsts], series.times[lasts]
    is_shifted = len(series) > 1 and starts.min() < starts.max() < ends.min()
    if len(set(lengths.tolist())) < 2 and not is_shifted:
        return (
            np.arange(len(series)),
            series.values.reshape(len(series), -1 if len(series) else 1),
            [],
        )
    spans = Counter(zip(starts.tolist(), ends.tolist(), lengths.tolist(), strict=True))
    start, end, length = max(spans, key=lambda span: (spans[span], span))
    if spans[start, end, length] == 1 and starts.max() < ends.min():
        start, end = starts.max(), ends.min()
    is_inside = (start <= series.times) & (series.times <= end)
    counts = np.add.reduceat(is_inside, firsts, dtype=np.int64)
    members = np.flatnonzero(counts == counts.max())
    values = series.values[is_inside & (counts == counts.max())[series.owners]]
    notice = (
        f"The series differ in span, so they are compared over {counted(counts.max(), 'time')}."
    )
    if lacking := len(series) - len(members):
        notice += f" Left out {lacking:,} series with fewer of those."
    return members, values.reshape(len(members), -1), [notice]


def _standard(values: Array) -> Array:
    """Mean 0 and deviation 1. A constant series is all zeros."""
    spans = np.ptp(values, axis=1, keepdims=True)
    values = (values - values[:, :1]) / np.where(spans, spans, 1)
    values -= values.mean(axis=1, keepdims=True)
    return values / np.where(spans, values.std(axis=1, keepdims=True), 1)


def _correlation(group: Group) -> Measure:
    members, values, notices = _aligned(group.series)
    varies = np.ptp(values, axis=1) > 0
    if constant := int(np.count_nonzero(~varies)):
        notices.append(f"Left out {constant:,} constant series, for which there is no correlation.")
    units = _standard(values[varies]) / np.sqrt(values.shape[1])

    work = values.shape[1] + 50
    # Rounded so that ties are ties, and none is over 1.
    return Measure(
        members[varies], lambda rows, _: units[rows] @ units.T, work, 12, notices=notices
    )


def _distances(group: Group, features: Callable[[Array], Array]) -> Measure:
    from scipy.spatial.distance import cdist

    members, values, notices = _aligned(group.series)
    points = features(_standard(values) if group.settings["scale"] else values)
    work = 5 * points.shape[1] + 50
    return Measure(members, lambda rows, _: -cdist(points[rows], points), work, notices=notices)


def _fourier(group: Group) -> Measure:
    def leading(values: Array) -> Array:
        waves = np.fft.rfft(values, norm="ortho")[:, : group.settings["k"]]
        waves[:, 1 : (values.shape[1] + 1) // 2] *= np.sqrt(2)  # Each stands for its mirror too.
        return np.hstack([waves.real, waves.imag])

    return _distances(group, leading)


_SCALE = Option("scale", boolean, "Whether to standardize each series first.", False)
CORRELATION = Method(("correlation", "pearson"), "Pearson's correlation.", Measure, _correlation)
DISTANCES = (
    Method(
        ("euclidean",),
        "The root of the summed squared differences.",
        Measure,
        lambda group: _distances(group, np.asarray),
        (_SCALE,),
        ("the key", "the other's key", "distance"),
    ),
    Method(
        ("fourier",),
        "That distance between the slowest waves, which is never more than the whole.",
        Measure,
        _fourier,
        (Option("k", positive_whole, "How many coefficients, the mean included.", 8), _SCALE),
        ("the key", "the other's key", "distance"),
    ),
)
