"""MINE FORECAST against statsmodels, against planted processes, and on public series."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter
from statsmodels import datasets
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

from tests.benchmarks.public import locate
from tests.series import load, mine

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:statsmodels")


def parameters(con, rest):
    found = mine(con, "FORECAST", f"{rest} WITH show = parameters")
    return dict(zip(found["parameter"], found["value"], strict=True))


def metrics(con, statement):
    return {row["metric"]: row for row in con.execute(statement).to_pylist()}


@pytest.fixture
def airline(con):
    path = locate("series/airline-passengers.csv")
    con.execute("CREATE TABLE airline AS FROM read_csv(?)", [str(path)])
    return con


def test_ten_years_of_passengers_forecast_the_next_two(airline):
    airline.execute(
        "MINE FORECAST AS f ANALYZE Passengers FROM airline WHERE Month < '1959' "
        "SEQUENCE BY Month WITH horizon = 24"
    )
    assert "a season of 12, in logarithms" in airline.notices[0]
    [by_hand] = airline.execute(
        "SELECT count(*) AS n, avg(abs(forecast / Passengers - 1)) AS mape "
        "FROM f JOIN airline USING (Month)"
    ).to_pylist()
    assert by_hand["n"] == 24
    assert by_hand["mape"] < 0.1
    assert metrics(airline, "EVALUATE f ON airline")["mape"]["value"] == pytest.approx(
        by_hand["mape"]
    )


def test_the_airline_model_has_its_published_coefficients(airline):
    """Box, Jenkins and Reinsel, series G: 0.402 and 0.557, with the opposite sign."""
    load(airline, airline.execute("FROM airline")["Passengers"].to_numpy())
    model = "order = (0, 1, 1), seasonal_order = (0, 1, 1), season = 12, transform = log"
    found = parameters(airline, f"USING arima WITH {model}")
    assert [found["ma1"], found["seasonal_ma1"]] == pytest.approx([-0.402, -0.557], abs=0.002)


@pytest.mark.parametrize(
    ("order", "seasonal", "ar", "ma"),
    [
        ((2, 0, 0), (0, 0, 0), [1, -0.5, 0.3], [1]),
        ((0, 0, 2), (0, 0, 0), [1], [1, 0.6, 0.3]),
        ((1, 1, 1), (0, 0, 0), [1, -1.7, 0.7], [1, 0.4]),
        ((3, 2, 0), (0, 0, 0), np.convolve([1, -2, 1], [1, 0.5, 0.2, 0.2]), [1]),
        ((1, 0, 1), (1, 0, 1), np.convolve([1, -0.6], [1, 0, 0, 0, -0.7]), [1, 0.3, 0, 0, 0.3]),
        ((1, 1, 0), (0, 1, 1), np.convolve([1, -1.4, 0.4], [1, 0, 0, 0, -1]), [1, 0, 0, 0, -0.5]),
    ],
)
def test_arima_agrees_with_statsmodels(con, order, seasonal, ar, ma):
    values = 5 + lfilter(ma, ar, np.random.default_rng(1).normal(size=150))
    load(con, values)
    rest = f"USING arima WITH order = {order}, horizon = 9"
    rest += f", seasonal_order = {seasonal}, season = 4" * any(seasonal)
    *coefficients, sigma = list(parameters(con, rest).values())[2:]
    model = ARIMA(values, order=order, seasonal_order=(*seasonal, 4 * any(seasonal)))
    steps = len(values) - order[1] - 4 * seasonal[1]
    freedom = steps - len(coefficients)
    ours = model.filter([*coefficients, sigma**2 * freedom / steps])
    assert ours.llf > model.fit().llf - 0.01

    found, theirs = mine(con, "FORECAST", rest), ours.get_forecast(9)
    assert found["forecast"] == pytest.approx(theirs.predicted_mean, abs=1e-4)
    reach = stats.t.ppf(0.975, freedom) * theirs.se_mean * np.sqrt(steps / freedom)
    assert found["upper"] - found["forecast"] == pytest.approx(reach, rel=1e-3)
    fitted = mine(con, "FORECAST", f"{rest}, show = history")["forecast"]
    assert fitted[30:150] == pytest.approx(ours.fittedvalues[30:], abs=1e-4)


@pytest.mark.parametrize("trend", ["none", "linear", "damped"])
def test_exponential_smoothing_agrees_with_statsmodels(con, trend):
    random = np.random.default_rng(2)
    slopes = lfilter([1], [1, -0.93], random.normal(size=120) * 0.3)
    values = np.cumsum(slopes + random.normal(size=120) * 0.5) + 2 * random.normal(size=120)
    load(con, values)
    found = mine(con, "FORECAST", f"USING ets WITH trend = {trend}, season = none, show = history")
    kind = None if trend == "none" else "add"
    theirs = ETSModel(values, trend=kind, damped_trend=trend == "damped").fit(disp=False)
    assert 0.99 < np.mean((found["forecast"][:120] - values) ** 2) / theirs.mse < 1.001
    assert found["forecast"][120:] == pytest.approx(theirs.forecast(10), abs=0.5)


def test_given_rates_follow_the_recursion_of_holt_and_winters(con):
    random = np.random.default_rng(3)
    values = 0.1 * np.arange(400) + np.tile([3, -1, 0, -2], 100) + random.normal(size=400)
    load(con, values)
    rates = "alpha = 0.4, beta = 0.2, gamma = 0.3, trend = linear, season = 4, horizon = 6"
    level, slope, cycle = 0, 0, [0] * 4  # Whatever the start, it is forgotten.
    for time, value in enumerate(values):
        earlier, level = level, 0.4 * (value - cycle[time % 4]) + 0.6 * (level + slope)
        slope = 0.2 * (level - earlier) + 0.8 * slope
        cycle[time % 4] = 0.3 * (value - level) + 0.7 * cycle[time % 4]
    expected = [level + (step + 1) * slope + cycle[step % 4] for step in range(6)]
    assert mine(con, "FORECAST", f"USING ets WITH {rates}")["forecast"] == pytest.approx(expected)


def test_mixed_models_are_not_left_on_a_lesser_peak(con):
    """The fitted model must explain a series at least as well as the one that made it."""
    random = np.random.default_rng(10)
    models = random.uniform(-0.95, 0.95, (60, 2))
    series = [lfilter([1, ma], [1, -ar], random.normal(size=400))[200:] for ar, ma in models]
    load(con, *series)
    rest = "PARTITION BY id USING arima WITH order = (1, 0, 1), constant = false, show = parameters"
    found = mine(con, "FORECAST", rest)["value"].reshape(60, -1)[:, 2:4]
    for values, ours, truth in zip(series, found, models, strict=True):
        model = ARIMA(values, order=(1, 0, 1), trend="n", concentrate_scale=True)
        assert model.loglike(ours) > model.loglike(truth) - 0.1


def test_the_order_of_an_autoregression_is_found(con):
    load(con, lfilter([1], [1, -0.5, 0.6], np.random.default_rng(4).normal(size=2000)))
    found = parameters(con, "USING ar")
    assert [found["ar1"], found["ar2"]] == pytest.approx([0.5, -0.6], abs=0.05)
    assert all(abs(found.get(f"ar{lag}", 0)) < 0.08 for lag in range(3, 13))


def planted(kind, random):
    shocks, times = random.normal(size=(200, 108)), np.arange(108)
    season = 4 * np.sin(2 * np.pi * times / 12)
    return {
        "noise": shocks,
        "walk": np.cumsum(shocks + 0.2, axis=1),
        "autoregression": lfilter([1], [1, -0.7], shocks),
        "season": season
        + 0.05 * times
        + shocks
        + 0.2 * np.cumsum(random.normal(size=(200, 108)), axis=1),
        "growth": np.exp(3 + 0.01 * times + 0.1 * season + 0.1 * shocks),
    }[kind]


@pytest.mark.parametrize("kind", ["noise", "walk", "autoregression", "season", "growth"])
@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_bounds_hold_about_as_often_as_they_claim(con, kind, confidence):
    series = planted(kind, np.random.default_rng(5))
    load(con, *series[:, :96])
    found = mine(con, "FORECAST", f"PARTITION BY id WITH horizon = 12, confidence = {confidence}")
    later = series[:, 96:].ravel()
    coverage = np.mean((found["lower"] <= later) & (later <= found["upper"]))
    assert 0.25 < (1 - coverage) / (1 - confidence) < 1.4


def test_seasons_are_found_where_they_are_and_seldom_elsewhere(con):
    random, seasons = np.random.default_rng(6), [1, 1, 1, 1, 4, 7, 12, 30] * 20
    shapes = [np.resize(stats.zscore(random.normal(size=m)), 240) if m > 1 else 0 for m in seasons]
    noise = random.normal(size=(len(seasons), 240))
    noise[::2] = np.cumsum(noise[::2], axis=1)
    load(con, *(2 * shape + own for shape, own in zip(shapes, noise, strict=True)))
    found = mine(con, "FORECAST", "PARTITION BY id USING naive WITH show = parameters")
    assert np.mean(found["value"][found["parameter"] == "season"] == seasons) > 0.95


def test_daily_values_follow_the_year_as_well_as_the_week(con):
    days = np.arange(1280)
    truth = 100 + 20 * np.cos(2 * np.pi * days / 365.25) + 10 * (days % 7 == 5)
    load(con, (truth + np.random.default_rng(7).normal(size=1280) * 3)[:1100])
    found = con.execute(
        "MINE FORECAST ANALYZE x FROM s SEQUENCE BY DATE '2020-01-01' + t::INT WITH horizon = 180"
    )
    assert "yearly wave" in con.notices[0]
    assert np.abs(found["forecast"].to_numpy() - truth[1100:]).max() < 4


def test_a_long_season_is_averaged_and_not_repeated_with_its_noise(con):
    random = np.random.default_rng(11)
    cycle = 3 * random.normal(size=300)
    load(con, np.tile(cycle, 8) + random.normal(size=2400))
    found = mine(con, "FORECAST", "USING arima WITH season = 300, horizon = 300")
    assert np.std(found["forecast"] - cycle) < 0.5
    later = cycle + random.normal(size=300)
    assert 0.91 < np.mean((found["lower"] <= later) & (later <= found["upper"])) < 0.99


def test_a_gap_is_bridged_in_the_shape_of_the_season(con):
    values = np.tile([1.0, 9, 4, 2], 10)
    values[[33, 37, 38]] = np.nan
    load(con, values)
    found = mine(con, "FORECAST", "WITH season = 4, horizon = 4")
    assert found["forecast"] == pytest.approx([1, 9, 4, 2], abs=0.1)


def test_a_forecast_does_not_depend_on_its_company_or_its_unit(con):
    random = np.random.default_rng(8)
    series = [planted("season", random)[0, :length] for length in (60, 108, 30, 60)]
    load(con, *series)
    together = mine(con, "FORECAST", "PARTITION BY id")["upper"].reshape(4, -1)
    for own, upper, unit in zip(series, together, (1, 1e-200, 1e90, 1), strict=True):
        load(con, own * unit)
        assert mine(con, "FORECAST")["upper"] / unit == pytest.approx(upper, rel=1e-3)


def test_a_back_test_is_the_forecasts_from_earlier_times(con):
    values = planted("season", np.random.default_rng(9))[0]
    errors = []
    for end in (96, 102):
        load(con, values[:end])
        errors += list(
            mine(con, "FORECAST", "WITH horizon = 6")["forecast"] - values[end : end + 6]
        )
    load(con, values)
    mine(con, "FORECAST AS f", "WITH horizon = 6")
    found = metrics(con, "EVALUATE f WITH folds = 2")
    assert found["bias"]["value"] == pytest.approx(np.mean(errors))
    assert found["rmse"]["value"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert found["mae"]["naive"] == pytest.approx(np.abs(values[96:] - values[84:96]).mean())


def test_on_public_series_the_default_beats_repeating_the_last_cycle(con):
    macro = datasets.macrodata.load_pandas().data
    series = [
        datasets.co2.load_pandas().data["co2"].resample("MS").mean(),
        datasets.elnino.load_pandas().data.iloc[:, 1:].to_numpy().ravel(),
        datasets.sunspots.load_pandas().data["SUNACTIVITY"],
        datasets.nile.load_pandas().data["volume"],
        *(macro[name] for name in ("realgdp", "cpi", "m1", "unemp")),
    ]
    load(con, *map(np.asarray, series))
    mine(con, "FORECAST AS f", "PARTITION BY id WITH horizon = 8")
    rows = con.execute("FROM (EVALUATE f WITH folds = 6) WHERE metric = 'mae'")
    assert stats.gmean(rows["value"].to_numpy() / rows["naive"].to_numpy()) < 0.8
