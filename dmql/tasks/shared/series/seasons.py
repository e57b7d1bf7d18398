"""Decides whether a series has a season, how long that is, and whether to take logarithms.

One yardstick serves all three: a line, a mean for each place in the cycle, and errors that each
keep a share of the one before.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dmql.errors import Error
from dmql.language import tree
from dmql.planner.arrays import Array
from dmql.planner.options import Option, Settings, at_most, one_of
from dmql.tasks.shared.series.blocks import Columns, by_key
from dmql.tasks.shared.series.filters import (
    autocorrelations,
    filled,
    line_through,
    phase_means,
    repeated,
)
from dmql.tasks.shared.series.reader import SeriesData
from dmql.wording import counted

LONGEST_SEASON = 1500
_SIGNIFICANCE = 0.01
_PEAKS = 3


def _season(name: str, value: tree.Values) -> int:
    return 1 if value.span.text.lower() == "none" else at_most(LONGEST_SEASON)(name, value)


SEASON = Option("season", _season, "The steps in a cycle, or `none`. By default it is looked for.")
TRANSFORM = Option(
    "transform", one_of("log", "none"), "`log` makes seasons and errors proportional; or `none`."
)


@dataclass(frozen=True)
class Seasons:
    given: int | None
    suggested: tuple[int, ...] | None
    transform: str | None
    cycles: int = 2
    """How many a series must have."""

    @staticmethod
    def of(data: SeriesData, settings: Settings) -> "Seasons":
        series, season = data.series, settings.given("season")
        if (
            season
            and season.value > 1
            and 0 < (longest := series.lengths.max(initial=0)) < 2 * season.value
        ):
            message = f"A season needs two whole cycles, and there are {counted(longest, 'value')}."
            raise Error(message, season.span)
        transform = settings.given("transform")
        if transform and transform.value == "log" and (series.values <= 0).any():
            message = f"{data.name} has values of zero or less, which have no logarithm."
            raise Error(message, transform.span)
        suggested = data.step.seasons and tuple(s for s in data.step.seasons if s <= LONGEST_SEASON)
        return Seasons(settings["season"], suggested, settings["transform"])

    def each(
        self,
        values: Array,
        work: Callable[[Array, int, bool], Columns],
        judged: Array | None = None,
    ) -> Columns:
        """Has `work` done on the rows of each season and transform, which it is told.

        It gets their logarithms where those are taken. The result also has `season` and `log`.
        The choices are made from `judged`, if that is given.
        """
        seasons, logs = self.choose(values if judged is None else judged)

        def run(key: int, rows: Array) -> Columns:
            season, is_log = divmod(key, 2)
            own = values if len(rows) == len(values) else values[rows]
            return work(np.log(own) if is_log else own, season, bool(is_log))

        return by_key(seasons * 2 + logs, run) | {"season": seasons, "log": logs}

    def choose(self, values: Array) -> tuple[Array, Array]:
        """Each row's season, and whether to take its logarithm."""
        rows, length = values.shape
        is_log = np.full(rows, self.transform == "log")
        seasons = np.full(rows, self.given if self.given and 2 * self.given <= length else 1)
        if self.given and self.transform:
            return seasons, is_log
        known, values = ~np.isnan(values), filled(values)
        is_positive = values.min(axis=1) > 0
        if self.transform == "log":
            return self._best(np.log(np.where(is_positive[:, None], values, 1)), known)[0], is_log
        tested = np.flatnonzero(is_positive & (self.transform is None))
        searched, misfit = tested if self.given else np.arange(rows), np.zeros(rows)
        if len(searched):
            seasons[searched], misfit[searched] = self._best(values[searched], known[searched])
        if len(tested):
            logs = np.log(values[tested])
            log_seasons, log_misfit = self._best(logs, known[tested])
            # The second term is the logarithm's Jacobian, which makes the likelihoods comparable.
            is_log[tested] = log_misfit + 2 * logs[:, 1:].sum(axis=1) < misfit[tested] - 2
            seasons[is_log] = log_seasons[is_log[tested]]
        return seasons, is_log

    def _best(self, values: Array, known: Array) -> tuple[Array, Array]:
        """Each row's season, 1 for none, and its corrected Akaike criterion."""
        from scipy.special import fdtrc

        rows, length = values.shape
        seasons = np.ones(rows, np.int64)
        if length < 4:
            return seasons, np.zeros(rows)
        values, size = _scaled(values)
        plain = _squares(values, 1)
        best = _criterion(plain, length, 1)
        # Any lag could have been a peak, so a peak must stand out among them all.
        tried = length / 2 if self.suggested is None else len(self.suggested) or 1
        for candidates in self._candidates(values):
            candidates = np.where(
                (2 if self.given else self.cycles) * candidates <= length, candidates, 1
            )
            squares = by_key(candidates, lambda m, own: {"": _squares(values[own], m)})[""]
            freedom = known.sum(axis=1) - candidates - 3
            ratio = (plain / squares - 1) * freedom / (candidates - 1)
            is_real = fdtrc(candidates - 1, freedom, ratio) < _SIGNIFICANCE / tried
            criterion = _criterion(squares, length, candidates)
            is_rival = (seasons == 1) | (criterion < best)
            is_better = is_real & is_rival | bool(self.given)
            seasons, best = (
                np.where(is_better, candidates, seasons),
                np.where(is_better, criterion, best),
            )
        return seasons, best + 2 * (length - 1) * np.log(size)

    def _candidates(self, values: Array) -> Array:
        """By try, a season for each row."""
        lengths = (self.given,) if self.given else self.suggested
        if lengths is None:
            return _likely_cycles(values)
        return np.repeat(np.array(lengths, np.int64)[:, None], len(values), axis=1)


def _scaled(values: Array) -> tuple[Array, Array]:
    size = np.abs(values).max(axis=1)
    size[size == 0] = 1
    return values / size[:, None], size


def _squares(values: Array, season: int) -> Array:
    """What the yardstick leaves unexplained."""
    length = values.shape[1]
    adjusted, times = _off_cycle(values, season), _off_cycle(np.arange(length)[None] * 1.0, season)
    errors = adjusted - line_through(adjusted, times[0])
    kept = (errors[:, 1:] * errors[:, :-1]).sum(axis=1) / (errors[:, :-1] ** 2).sum(axis=1)
    shocks = errors[:, 1:] - np.nan_to_num(kept).clip(-1, 1)[:, None] * errors[:, :-1]
    return (_off_cycle(shocks, season) ** 2).sum(axis=1) + 1e-24 * length  # Above rounding.


def _off_cycle(values: Array, season: int) -> Array:
    if season == 1:
        return values - values.mean(axis=1, keepdims=True)
    return values - repeated(phase_means(values, season), values.shape[1])


def _criterion(squares: Array, length: int, season: Array | int) -> Array:
    count, parameters = length - 1, season + 3
    penalty = 2 * parameters * count / np.maximum(count - parameters - 1, 1)
    return count * np.log(squares / count) + penalty


def _likely_cycles(values: Array) -> Array:
    """The highest peaks in the autocorrelation of the changes, and the strongest wave's period."""
    length = values.shape[1]
    most = min(length // 2, LONGEST_SEASON)
    own = autocorrelations(np.diff(values), most + 1)
    is_peak = (own[:, 2:-1] > own[:, 1:-2]) & (own[:, 2:-1] >= own[:, 3:])
    peaks = np.argsort(np.where(is_peak, -own[:, 2:-1], np.inf), kind="stable")[:, :_PEAKS] + 2
    # A noisy peak can be at a multiple of the season.
    parts = [np.where(peaks[:, 0] % n, 1, peaks[:, 0] // n) for n in (2, 3)]
    size = 8 * length if length < 100_000 else length
    power = np.abs(np.fft.rfft(values - line_through(values), size))
    slowest = -(-size // most)
    wave = size / (slowest + power[:, slowest:].argmax(axis=1))
    return (
        np.vstack([peaks.T, *parts, np.floor(wave), np.ceil(wave)]).astype(np.int64).clip(1, most)
    )


def described(found: Columns) -> str:
    """What was chosen for one series or for many, as part of a sentence."""
    seasons, logs = Counter(found["season"].tolist()), int(found["log"].sum())
    names = {m: f"a season of {m:,}" if m > 1 else "no season" for m in seasons}
    if len(found["season"]) == 1:
        return f"{names[found['season'][0]]}{', in logarithms' * logs}"
    common = [f"{names[m]} in {count:,} series" for m, count in seasons.most_common(3)]
    common += ["other seasons in the rest"] * (len(seasons) > 3)
    return ", ".join(common + [f"logarithms in {logs:,}"] * bool(logs))
