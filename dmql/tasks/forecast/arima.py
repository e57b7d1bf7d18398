"""Seasonal ARIMA by greatest likelihood. Tests choose the differences, and a search the orders."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from dmql.errors import Error
from dmql.kernels.forecasting.fitting import Fits, Problems, fit
from dmql.language import tree
from dmql.planner.arrays import Array
from dmql.planner.method import Method
from dmql.planner.options import Option, boolean, whole
from dmql.tasks.forecast.model import Forecast, Problem, criterion, objects
from dmql.tasks.shared.series.blocks import Columns, by_key
from dmql.tasks.shared.series.filters import centred_average, folded, repeated, seasonal_indices

Orders = tuple[tuple[int, int], ...]
"""Pairs of an AR order and an MA order."""

_PLAIN: Orders = ((0, 0), (0, 1), (1, 0), (1, 1), (0, 2), (2, 0), (2, 1), (1, 2), (3, 0))
_SEASONAL: Orders = ((0, 1), (1, 0), (1, 1), (0, 0))
_LONGEST_SEARCHED_SEASON = 200
_KPSS_AT_5_PERCENT = 0.463
_STRONG_SEASON = 0.64
_BOUND_IN_SEARCH, _BOUND = 0.995, 0.9999
"""On partial autocorrelations. A search is kept away from the roots that differences stand for."""
_TERMS = ("ar", "ma", "seasonal_ar", "seasonal_ma")


@dataclass(frozen=True)
class Choices:
    """What the search may choose from. None leaves the matter to a test."""

    plain: Orders = _PLAIN
    seasonal: Orders = _SEASONAL
    differences: int | None = None
    seasonal_differences: int | None = None
    constant: bool | None = None


def search(problem: Problem, choices: Choices) -> Forecast:
    values, season = problem.values, problem.season
    if season > _LONGEST_SEARCHED_SEASON and choices.seasonal is _SEASONAL:
        return _adjusted(problem, choices)
    if season == 1:
        choices = replace(choices, seasonal=((0, 0),))
    seasonal = _seasonal_differences(values, season, choices.seasonal_differences)

    def with_seasonal(count: int, rows: Array) -> Columns:
        plain = np.full(len(rows), choices.differences or 0)
        if choices.differences is None:
            plain = _differences(
                _differenced(values[rows], [season] * count), 1 if count or problem.is_log else 2
            )
        return by_key(
            plain,
            lambda d, own: _fitted(
                replace(problem, values=values[rows[own]]),
                replace(choices, differences=d, seasonal_differences=count),
            )._asdict(),
        )

    return Forecast(**by_key(seasonal, with_seasonal))


def _adjusted(problem: Problem, choices: Choices) -> Forecast:
    """Seasonal terms would be slow for so long a season, so its mean shape is taken out instead."""
    values, season = problem.values, problem.season
    length = values.shape[1]
    shape = repeated(seasonal_indices(values, season), length + problem.horizon)
    made = search(replace(problem, values=values - shape[:, :length], season=1), choices)
    # The shape has absorbed some of the past's noise, and carries it into the future.
    return made._replace(
        means=made.means + shape,
        variances=made.variances * (length + season) / (length - season),
        names=made.names + " about a fixed season",
    )


def _seasonal_differences(values: Array, season: int, given: int | None) -> Array:
    """One where the season is most of what the trend leaves (Wang, Smith and Hyndman, 2006)."""
    if season == 1 or given is not None:
        return np.full(len(values), given if given and season > 1 else 0)
    excess = values - centred_average(values, season)
    left = excess - repeated(seasonal_indices(values, season), values.shape[1])
    strength = 1 - np.nanvar(left, axis=1) / np.nanvar(excess, axis=1)
    return (strength > _STRONG_SEASON).astype(np.int64)


def _differences(values: Array, most: int) -> Array:
    """As many as it takes to pass the KPSS test for a steady level."""
    counts, wanders = np.zeros(len(values), np.int64), np.ones(len(values), np.bool_)
    for _ in range(min(most, values.shape[1] - 3)):
        length, centred = values.shape[1], values - values.mean(axis=1, keepdims=True)
        lags, spread = int(3 * np.sqrt(length) / 13), (centred**2).sum(axis=1)
        is_flat = spread < 1e-20 * length
        for lag in range(1, lags + 1):
            spread += (
                2 * (1 - lag / (lags + 1)) * (centred[:, lag:] * centred[:, :-lag]).sum(axis=1)
            )
        statistic = (np.cumsum(centred, axis=1) ** 2).sum(axis=1) / (length * spread)
        wanders &= (statistic > _KPSS_AT_5_PERCENT) & ~is_flat
        counts += wanders
        values = np.diff(values)
    return counts


def _differenced(values: Array, lags: list[int]) -> Array:
    for lag in lags:
        values = values[:, lag:] - values[:, :-lag]
    return values


def _undone(changes: Array, before: Array, lag: int) -> Array:
    """The values that follow those before, and differ by these changes from a lag earlier."""
    sums = np.cumsum(folded(np.hstack([before[:, -lag:], changes]), lag), axis=1)
    return sums.reshape(len(sums), -1)[:, lag : lag + changes.shape[1]]


class _Search:
    """Keeps each series' best model. An order is a row of p, q, P, Q and whether it has a mean."""

    def __init__(self, changes: Array, choices: Choices, season: int) -> None:
        rows = len(changes)
        widths = [*np.max(choices.plain, axis=0), *np.max(choices.seasonal, axis=0)]
        self._changes, self.shape = changes, (*map(int, widths), season)
        self._bound = _BOUND_IN_SEARCH if choices.plain[1:] else _BOUND
        self.terms = np.repeat(np.arange(4), widths)
        self.lags = np.concatenate([np.arange(width) for width in widths])
        self.orders = np.zeros((rows, 5), np.int64)
        self.parameters = np.zeros((rows, 1 + sum(widths)))
        self._scores = np.full(rows, np.nan)

    def problems(self, rows: Array, lower: Array, upper: Array) -> Problems:
        return Problems(self._changes[rows], np.zeros((len(rows), 0)), lower, upper)

    def attempt(self, columns: slice, values: tuple[int, ...]) -> None:
        """Tries other values for a part of each best order, starting from its parameters."""
        orders = self.orders.copy()
        orders[:, columns] = values
        rows = np.flatnonzero((orders != self.orders).any(axis=1) | np.isnan(self._scores))
        self._consider(rows, orders[rows], self.parameters[rows])

    def start_again(self) -> None:
        """The likelihood can have several peaks, so it is climbed from the best AR and MA too."""
        rows = np.arange(len(self.orders))
        for others in (slice(0, 4, 2), slice(1, 4, 2)):
            orders = self.orders.copy()
            orders[:, others] = 0
            start = self._fit(rows, orders, np.zeros(self.parameters.shape)).parameters
            self._consider(rows, self.orders.copy(), start)

    def _fit(self, rows: Array, orders: Array, start: Array) -> Fits:
        start[:, 0] = self._changes[rows].mean(axis=1)
        is_free = self.lags < orders[:, self.terms]
        upper = np.column_stack([np.where(orders[:, 4], np.inf, 0), is_free * self._bound])
        return fit(self.problems(rows, -upper, upper), start, self.shape)

    def _consider(self, rows: Array, orders: Array, start: Array) -> None:
        fits = self._fit(rows, orders, start)
        scores = criterion(fits.cost, self._changes.shape[1], orders.sum(axis=1))
        is_better = (scores < self._scores[rows]) | np.isnan(self._scores[rows])
        rows = rows[is_better]
        self.orders[rows], self._scores[rows] = orders[is_better], scores[is_better]
        self.parameters[rows] = fits.parameters[is_better]


def _fitted(problem: Problem, choices: Choices) -> Forecast:
    values, season, horizon = problem.values, problem.season, problem.horizon
    rows, length = values.shape
    plain, seasonal = choices.differences or 0, choices.seasonal_differences or 0
    lags = [season] * seasonal + [1] * plain
    changes = _differenced(values, lags)
    found = _Search(changes, choices, season)
    has_mean = len(lags) < 2 if choices.constant is None else choices.constant
    found.orders[:] = (0, 0, *choices.seasonal[0], has_mean)
    for orders in choices.plain:
        found.attempt(slice(0, 2), orders)
    for orders in choices.seasonal[1:]:
        found.attempt(slice(2, 4), orders)
    if len(lags) == 1 and choices.constant is None:
        found.attempt(slice(4, 5), (0,))
    if len(choices.plain) == 1:  # A search has come by many ways already.
        found.start_again()

    best = found.parameters
    final = fit(found.problems(np.arange(rows), best, best), best, found.shape, horizon)
    past, future = np.hsplit(final.means, [changes.shape[1]])
    impulse = final.impulse
    for count in reversed(range(len(lags))):
        future = _undone(future, _differenced(values, lags[:count]), lags[count])
        impulse = _undone(impulse, np.zeros((rows, lags[count])), lags[count])
    lost = length - changes.shape[1]
    freedom = np.maximum(changes.shape[1] - found.orders.sum(axis=1), 1.0)
    variance = final.squares / freedom
    suffix = f"({{2}},{seasonal},{{3}})[{season}]" if season > 1 else ""
    name, orders_found = f"ARIMA({{0}},{plain},{{1}}){suffix}", found.orders.tolist()
    return Forecast(
        np.hstack([np.full((rows, lost), np.nan), values[:, lost:] - changes + past, future]),
        variance[:, None] * np.cumsum(impulse**2, axis=1),
        freedom,
        objects(
            [name.format(*own) + " with drift" * bool(own[4] and lags) for own in orders_found]
        ),
        _parameters(found, np.sqrt(variance), "drift" if lags else "mean"),
    )


def _parameters(found: _Search, sigmas: Array, constant: str) -> Array:
    """Coefficients as in x = ar1 x' + e + ma1 e', from partial autocorrelations."""
    table = found.parameters.copy()
    for term in range(4):
        own = 1 + np.flatnonzero(found.terms == term)
        for order in range(1, len(own)):
            table[:, own[:order]] -= table[:, own[order], None] * table[:, own[:order][::-1]]
        table[:, own] *= -1 if term % 2 else 1
    names = [f"{_TERMS[term]}{lag + 1}" for term, lag in zip(found.terms, found.lags, strict=True)]
    is_used = np.column_stack([found.orders[:, 4], found.lags < found.orders[:, found.terms]])
    return objects(
        [
            dict(compress(zip([constant, *names], own, strict=True), used), sigma=sigma)
            for own, used, sigma in zip(
                table.tolist(), is_used.tolist(), sigmas.tolist(), strict=True
            )
        ]
    )


def automatic(problem: Problem) -> Forecast:
    return search(problem, Choices())


def _orders(form: str, most: tuple[int, ...]) -> Callable[[str, tree.Values], tuple[int, ...]]:
    def read(name: str, value: tree.Values) -> tuple[int, ...]:
        if len(value.elements) != len(most):
            raise Error(f"{name} is written {form}, not {value.span.text}.", value.span)
        orders = tuple(whole(name, tree.Values((own,), own.span)) for own in value.elements)
        if any(order > limit for order, limit in zip(orders, most, strict=True)):
            limits = str(most) if most[1:] else most[0]
            raise Error(f"{name} is at most {limits}, not {value.span.text}.", value.span)
        return orders

    return read


def _arima(problem: Problem) -> Forecast:
    settings = problem.settings
    choices = Choices(constant=settings["constant"])
    if settings["order"]:
        p, d, q = settings["order"]
        if "constant" not in settings and (settings["seasonal_order"] or problem.season == 1):
            is_differenced = d or (settings["seasonal_order"] or (0, 0))[1]
            choices = replace(choices, constant=not is_differenced)
        choices = replace(choices, plain=((p, q),), differences=d)
    if settings["seasonal_order"]:
        p, d, q = settings["seasonal_order"]
        choices = replace(choices, seasonal=((p, q),), seasonal_differences=d)
    return search(problem, choices)


def _one_sided(is_ar: bool, most: int, problem: Problem) -> Forecast:
    orders = problem.settings["order"] or range(most + 1)
    plain = tuple((order, 0) if is_ar else (0, order) for order in orders)
    return search(problem, Choices(plain, ((0, 0),), 0, 0, constant=True))


_ORDER = Option("order", _orders("as one number", (30,)), "How many terms. By default the best.")
METHODS = (
    Method(
        ("arima", "sarima", "arma"),
        "Seasonal ARIMA, fitted by exact likelihood. Orders that are not given are chosen.",
        Forecast,
        _arima,
        (
            Option("order", _orders("(p, d, q)", (30, 2, 30)), "(p, d, q)."),
            Option("seasonal_order", _orders("(P, D, Q)", (2, 1, 2)), "(P, D, Q)."),
            Option("constant", boolean, "Whether there is a mean, or after differences a drift."),
        ),
    ),
    Method(
        ("ar", "autoregression"),
        "A mean, and a share of each of the last values.",
        Forecast,
        partial(_one_sided, True, 12),
        (_ORDER,),
    ),
    Method(
        ("ma",),
        "A mean, and a share of each of the last shocks.",
        Forecast,
        partial(_one_sided, False, 6),
        (_ORDER,),
    ),
)
