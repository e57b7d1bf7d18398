"""Takes series to the scale on which a method models them, and its forecasts back."""

from dataclasses import replace

import numpy as np

from dmql.errors import Error
from dmql.kernels.blas import one_blas_thread
from dmql.planner.arrays import Array
from dmql.planner.task import Request
from dmql.tasks.forecast import blend, naive
from dmql.tasks.forecast.model import IN_UNITS, Forecast, Problem
from dmql.tasks.forecast.yearly import steps_in_year, yearly_wave
from dmql.tasks.shared.series.blocks import Columns, by_block
from dmql.tasks.shared.series.filters import filled
from dmql.tasks.shared.series.reader import BYTES_PER_VALUE, Series, SeriesData
from dmql.tasks.shared.series.seasons import Seasons
from dmql.wording import counted

LONGEST_HISTORY = 10_000
_FEWEST_VALUES = 5


class Forecaster:
    def __init__(self, request: Request, data: SeriesData) -> None:
        assert request.method
        self._method, self._settings = request.method, request.settings
        self._seasons = self._choose_seasons(data)
        self._is_default = self._method is blend.METHOD
        is_free = self._is_default and self._seasons.given != 1
        self._year = steps_in_year(data.step) if is_free else None
        cycles = data.step.seasons or ()
        self.horizon: int = self._settings["horizon"] or next((m for m in cycles if m <= 52), 10)
        if data.size * self.horizon * BYTES_PER_VALUE > request.context.engine.settings.memory:
            message = "The forecasts do not fit in the memory limit."
            raise Error(message, request.statement.span, "Shorten the horizon.")
        self._check_orders(int(data.series.lengths.max(initial=0)))

    def _choose_seasons(self, data: SeriesData) -> Seasons:
        """A model that is spelled out is fitted as it is written."""
        settings, seasons = self._settings, Seasons.of(data, self._settings)
        is_spelled = "order" in settings or "alpha" in settings or self._method.name in ("ar", "ma")
        if is_spelled or self._method is naive.METHOD:
            seasons = replace(seasons, transform=seasons.transform or "none")
        if self._method.name in ("ar", "ma") and (given := settings.given("season")):
            message = f"USING {self._method.name} has no season."
            raise Error(message, given.span, "USING arima has.")
        seasonal = next(filter(None, map(settings.given, ("seasonal_order", "gamma"))), None)
        if seasonal and not seasons.given:
            if not seasons.suggested:
                message = "This needs the length of the season."
                raise Error(message, seasonal.span, "Add it, as in WITH season = 12.")
            return replace(seasons, given=seasons.suggested[0])
        return replace(seasons, given=seasons.given or 1) if is_spelled else seasons

    def _needed(self, season: int) -> int:
        """The fewest values from which the method can learn."""
        plain, seasonal = (self._settings.given(name) for name in ("order", "seasonal_order"))
        orders = sum(plain.value) if plain else 0
        if seasonal:
            orders += sum(seasonal.value) + (season - 1) * seasonal.value[1]
        return max(_FEWEST_VALUES, orders + 3)

    def _check_orders(self, longest: int) -> None:
        given = self._settings.given("order") or self._settings.given("seasonal_order")
        needed = self._needed(self._seasons.given or 1)
        if given and 0 < longest < needed:
            message = f"This model needs {needed} values, and has {counted(longest, 'value')}."
            raise Error(message, given.span)

    def run(self, series: Series) -> Columns:
        """Gives `forecast`, `lower` and `upper` for each step ahead, `fitted` for each past one,
        and for each series `model`, `parameters`, `season`, `log` and `is_short`.
        """
        with one_blas_thread():
            return by_block(series, self._block)

    def _block(self, values: Array) -> Columns:
        recent = values[:, -LONGEST_HISTORY:]
        found = self._seasons.each(recent, self._alike)
        is_never_negative = ~(recent < 0).any(axis=1, keepdims=True)
        if self._is_default:
            for name in ("forecast", "lower", "upper", "fitted"):
                found[name] = np.where(is_never_negative, found[name].clip(0), found[name])
        unused = np.full((len(values), values.shape[1] - recent.shape[1]), np.nan)
        return found | {"fitted": np.hstack([unused, found["fitted"]])}

    def _alike(self, values: Array, season: int, is_log: bool) -> Columns:
        from scipy.special import stdtrit

        rows, length = values.shape
        known = (~np.isnan(values)).mean(axis=1)
        values = filled(values, season)
        centre = np.median(values, axis=1, keepdims=True)
        if "constant" in self._settings and not self._settings["constant"]:
            centre[:] = 0  # The model's mean is to be zero itself.
        size = np.abs(values - centre).mean(axis=1, keepdims=True)
        standard = (values - centre) / np.where(size, size, 1)
        wave = np.zeros((rows, length + self.horizon))
        if self._year and season < self._year / 2:
            wave = yearly_wave(standard, self._year, self.horizon)
        problem = Problem(standard - wave[:, :length], season, is_log, self.horizon, self._settings)
        is_short = length < self._needed(season) and self._method is not naive.METHOD
        made: Forecast = (naive.forecast if is_short else self._method.fit)(problem)
        for own, shift, factor in zip(
            made.parameters, centre[:, 0].tolist(), size[:, 0].tolist(), strict=True
        ):
            for name in own.keys() & IN_UNITS:
                own[name] = own[name] * factor + shift * (name == "mean")

        fitted, future = np.hsplit(centre + size * (made.means + wave), [length])
        # Interpolated values hold no surprises, so they must not count as evidence of calm.
        quantile = stdtrit(made.freedom * known, (1 + float(self._settings["confidence"])) / 2)
        reach = size * (quantile / np.sqrt(known))[:, None] * np.sqrt(made.variances)
        scaled = {
            "fitted": fitted,
            "forecast": future,
            "lower": future - reach,
            "upper": future + reach,
        }
        return {
            **{name: np.exp(own) if is_log else own for name, own in scaled.items()},
            "model": np.where(wave.any(axis=1), made.names + ", on a yearly wave", made.names),
            "parameters": made.parameters,
            "is_short": np.full(rows, is_short),
        }
