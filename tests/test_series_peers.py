"""The descriptions of a series, against libraries, brute force and planted structure."""

from functools import cache
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import pywt
from statsmodels.tsa.seasonal import seasonal_decompose
from statsmodels.tsa.stattools import acf, pacf, q_stat

from tests.series import load, mine


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("method", ["mean", "median"])
@pytest.mark.parametrize(("window", "trailing"), list(product([1, 4, 7, 100], [False, True])))
def test_windows_agree_with_pandas(con, random, method, window, trailing):
    series = [random.integers(9, size=length).astype(float) for length in (40, 1, 5, 40)]
    series[0][[3, 4, 5, 6, 7, 20]] = np.nan
    load(con, *series)
    rest = f"PARTITION BY id USING {method} WITH window = {window}, trailing = {trailing}"
    windows = (pd.Series(own).rolling(window, 1, center=not trailing) for own in series)
    expected = np.concatenate([getattr(own, method)() for own in windows])
    assert mine(con, "SMOOTHING", rest)["smoothed"] == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("window", [12, 3001])
def test_long_series_are_smoothed_without_seams(con, random, window):
    series = [random.normal(size=length) for length in (150_001, 2000, 140_000)]
    load(con, *series)
    expected = [pd.Series(own).rolling(window, 1, center=True).mean() for own in series]
    found = mine(con, "SMOOTHING", f"PARTITION BY id WITH window = {window}")["smoothed"]
    np.testing.assert_allclose(found, np.concatenate(expected), atol=1e-12)


def test_a_huge_value_spoils_only_its_own_windows(con):
    load(con, [1e30, *[0.5] * 20])
    assert list(mine(con, "SMOOTHING", "WITH window = 3")["smoothed"][2:]) == [0.5] * 19


def test_exponential_means_and_curves(con, random):
    values, times = 1 + random.random(30), np.arange(1, 31)
    load(con, values)
    for rest, expected in {
        "exponential WITH window = 9": pd.Series(values).ewm(span=9, adjust=False).mean(),
        "curve": np.polyval(np.polyfit(times, values, 1), times),
        "curve WITH shape = logarithm": np.polyval(
            np.polyfit(np.log(times), values, 1), np.log(times)
        ),
        "curve WITH shape = exponential": np.exp(
            np.polyval(np.polyfit(times, np.log(values), 1), times)
        ),
    }.items():
        assert mine(con, "SMOOTHING", f"USING {rest}")["smoothed"] == pytest.approx(list(expected))


@pytest.mark.parametrize(("season", "transform"), list(product([7, 12], ["none", "log"])))
def test_decomposition_agrees_with_statsmodels(con, random, season, transform):
    values = (
        50
        + np.arange(100)
        + np.resize(random.normal(size=season) * 9, 100)
        + random.normal(size=100)
    )
    load(con, values)
    found = mine(con, "DECOMPOSITION", f"WITH transform = {transform}")
    scaled = np.log if transform == "log" else np.asarray
    trend, seasonal, remainder = (
        scaled(found[name]) for name in ("trend", "seasonal", "remainder")
    )
    theirs = seasonal_decompose(scaled(values), period=season)
    assert seasonal == pytest.approx(theirs.seasonal)
    assert trend[6:-6] == pytest.approx(theirs.trend[6:-6])
    assert trend + seasonal + remainder == pytest.approx(scaled(values))
    assert found["trend"] == pytest.approx(
        50 + np.arange(100) + (values - 50 - np.arange(100)).mean(), abs=6
    )


def test_autocorrelation_agrees_with_statsmodels(con, random):
    values = 1e6 + np.cumsum(random.normal(size=80)) / 4 + random.normal(size=80)
    load(con, values)
    found = mine(con, "AUTOCORRELATION", "WITH max_lag = 30")
    usual = acf(values, nlags=30)
    chances = q_stat(usual[1:], len(values))[1]
    assert found["autocorrelation"] == pytest.approx(usual[1:])
    assert found["p_value"] == pytest.approx(chances, rel=1e-6, abs=0)
    assert found["partial"] == pytest.approx(pacf(values, 30, method="ywm")[1:])
    book = [np.corrcoef(values[:-lag], values[lag:])[0, 1] for lag in range(1, 31)]
    assert found["pearson"] == pytest.approx(book)


@pytest.mark.parametrize("length", [32, 33])
def test_the_waves_add_up_to_the_series(con, random, length):
    values = random.normal(size=length) + 3
    load(con, values)
    found = mine(con, "SPECTRUM", "WITH detrend = false")
    angles = 2 * np.pi * np.outer(np.arange(length), found["frequency"]) + found["phase"]
    assert np.cos(angles) @ found["amplitude"] == pytest.approx(values)
    assert list(found["amplitude"]) == sorted(found["amplitude"], reverse=True)
    assert np.nansum(found["share"]) == pytest.approx(1)


def test_a_wave_is_found_under_a_trend_and_filtered_from_noise(con, random):
    times = np.arange(600)
    slow = times / 10 + 3 * np.cos(2 * np.pi * times / 50)
    clean = slow + 2 * np.cos(2 * np.pi * times / 6)
    load(con, clean + random.normal(size=600))
    found = mine(con, "SPECTRUM", "LIMIT 2")
    assert list(found["period"]) == [50, 6]
    assert found["amplitude"] == pytest.approx([3, 2], abs=0.2)
    for rest, wanted, most in (
        ("", clean, 0.2),
        ("WITH top = 1", slow, 0.2),
        ("WITH window = 20", slow, 0.45),
    ):
        assert np.std(mine(con, "SMOOTHING", f"USING fourier {rest}")["smoothed"] - wanted) < most


@pytest.mark.parametrize("length", [16, 11])
def test_wavelets_agree_with_pywavelets(con, random, length):
    values = random.normal(size=length)
    load(con, values)
    theirs = pywt.wavedec(np.pad(values, (0, 16 - length), "edge"), "haar")
    expected = {
        (level, place + 1): own
        for level, row in zip([0, 4, 3, 2, 1], theirs, strict=True)
        for place, own in enumerate(row)
    }
    found = mine(con, "WAVELETS")
    ours = dict(
        zip(zip(found["level"], found["position"], strict=True), found["coefficient"], strict=True)
    )
    assert dict.fromkeys(expected, 0) | ours == pytest.approx(expected)
    assert list(found["t"]) == list((found["position"] - 1) * found["steps"])
    least = np.sort(np.abs(np.concatenate(theirs[1:])))[-3]
    kept = [theirs[0], *(pywt.threshold(row, least, "hard") for row in theirs[1:])]
    smoothed = mine(con, "SMOOTHING", "USING wavelet WITH top = 3")["smoothed"]
    assert smoothed == pytest.approx(pywt.waverec(kept, "haar")[:length])


def test_wavelets_keep_steps_and_drop_noise(con, random):
    clean = np.repeat([0, 10, 3, 8], [100, 60, 200, 140])
    load(con, clean + random.normal(size=500))
    assert np.std(mine(con, "SMOOTHING", "USING wavelet")["smoothed"] - clean) < 0.5


def test_planted_anomalies_are_found_and_nothing_else(con, random):
    times = np.arange(240)
    values = 100 + times / 4 + 15 * np.sin(2 * np.pi * times / 12) + random.normal(size=240)
    planted = {0: 12, 57: -9, 120: 10, 121: 10, 200: 5000, 239: -12}  # Most lie within the range.
    values[list(planted)] += list(planted.values())
    values[80:83] = np.nan
    load(con, values)
    found = mine(con, "ANOMALIES")
    assert set(found["t"]) == set(planted)
    assert found["t"][0] == 200
    assert found["value"] - found["expected"] == pytest.approx(
        [planted[t] for t in found["t"]], abs=4
    )


@pytest.mark.parametrize("kind", ["noise", "walk", "season"])
def test_ordinary_series_have_few_anomalies(con, random, kind):
    noise = random.normal(size=(200, 100))
    load(
        con,
        *{"noise": noise, "walk": noise.cumsum(axis=1), "season": noise + np.arange(100) % 10}[
            kind
        ],
    )
    assert len(mine(con, "ANOMALIES", "PARTITION BY id")["t"]) < noise.size / 1000


def test_one_blip_in_a_flat_series_is_an_anomaly(con):
    load(con, [5.0] * 30 + [6] + [5] * 30)
    assert list(mine(con, "ANOMALIES")["t"]) == [30]


def pairs(con, rest):
    rows = con.execute(f"MINE SIMILAR SERIES ANALYZE x FROM s GROUP BY id SEQUENCE BY t {rest}")
    return {(row[0], row[1]): row[2] for row in zip(*rows.to_pydict().values(), strict=True)}


def test_the_most_alike_of_many_series_are_those_of_a_full_sort(con, random):
    series = random.normal(size=(1100, 6))
    series[1050:] = 3 * series[:50] + 1
    series[1000:1050] = series[:50] / 7
    load(con, *series)
    alike = (np.corrcoef(series) - 3 * np.eye(1100)).round(9)
    best = np.argsort(-alike, kind="stable")[:, :3]
    assert set(pairs(con, "WITH top = 3")) == {(a, b) for a in range(1100) for b in best[a]}
    assert set(pairs(con, "WITH top = 1")) == set(enumerate(best[:, 0]))


def test_distances_and_correlations_agree_with_numpy(con, random):
    series = random.normal(size=(9, 20)).cumsum(axis=1)
    load(con, *series)
    every = list(combinations(range(9), 2))
    apart = {(a, b): np.linalg.norm(series[a] - series[b]) for a, b in every}
    alike = np.corrcoef(series)
    assert pairs(con, "") == pytest.approx({pair: alike[pair] for pair in every})
    assert pairs(con, "USING euclidean") == pytest.approx(apart)
    assert pairs(con, "USING fourier WITH k = 11") == pytest.approx(apart)
    assert all(
        0 < own < apart[pair] for pair, own in pairs(con, "USING fourier WITH k = 3").items()
    )
    scaled = {pair: np.sqrt(40 * (1 - alike[pair])) for pair in every}
    assert pairs(con, "USING euclidean WITH scale = true") == pytest.approx(scaled)

    assert list(pairs(con, "USING euclidean LIMIT 4")) == sorted(apart, key=apart.get)[:4]
    assert set(pairs(con, "USING euclidean WITH radius = 15")) == {
        p for p in every if apart[p] <= 15
    }
    assert set(pairs(con, "WITH threshold = 0.5")) == {p for p in every if alike[p] >= 0.5}
    assert set(pairs(con, "WITH top = 2")) == {
        (a, b) for a in range(9) for b in np.argsort(-alike[a])[1:3]
    }
    assert list(pairs(con, "WITH like = 4")) == [(4, b) for b in np.argsort(-alike[4])[1:]]


def longest(first, second, match, reach=99):
    @cache
    def rest(i, j):
        if i == len(first) or j == len(second):
            return 0
        is_pair = abs(i - j) <= reach and match(first[i], second[j])
        return max(rest(i + 1, j), rest(i, j + 1), is_pair + rest(i + 1, j + 1))

    return rest(0, 0)


def test_common_subseries_agree_with_brute_force(con, random):
    series = [list(random.integers(4, size=random.integers(1, 12))) for _ in range(15)]
    load(con, *series)
    statement = "MINE SIMILAR SERIES ANALYZE x FROM s GROUP BY id SEQUENCE BY t USING subseries"
    for is_contiguous in (False, True):
        rows = con.execute(f"{statement} WITH contiguous = {is_contiguous}").to_pylist()
        assert len(rows) == 105
        for row in rows:
            both, common = (series[row["id"]], series[row["other_id"]]), row["common"]
            runs = [{tuple(s[a:b]) for a, b in product(range(13), repeat=2)} for s in both]
            if is_contiguous:
                assert tuple(common) in runs[0] & runs[1]
                assert len(common) == max(map(len, runs[0] & runs[1]))
            else:
                assert all(longest(common, own, np.equal) == len(common) for own in both)
                assert len(common) == longest(*both, np.equal)
            assert row["similarity"] == len(common) / max(map(len, both))


def test_tolerant_similarity_is_the_best_of_all_lines_given_enough_samples(con, random):
    series = [1 + 9 * random.random(random.integers(3, 8)) for _ in range(6)]
    load(con, *series)
    for (a, b), found in pairs(
        con, "USING tolerant WITH delta = 1, epsilon = 0.1, samples = 3000"
    ).items():
        x, y = series[a], series[b]
        points = [(x[i], y[j]) for i, j in product(range(len(x)), range(len(y))) if abs(i - j) <= 1]
        lines = [(1, 0), (y.std() / x.std(), y.mean() - y.std() / x.std() * x.mean())]
        lines += [
            np.polyfit(*zip(p, q, strict=True), 1)
            for p, q in combinations(points, 2)
            if p[0] != q[0]
        ]
        lines += [(1, q - p) for p, q in points]
        best = max(
            longest(slope * x + offset, y, lambda f, v: v / 1.1 <= f <= v * 1.1, 1)
            for slope, offset in lines
            if slope > 1e-9
        )
        assert found == best / max(len(x), len(y))


def test_tolerant_similarity_sees_through_scale_delay_and_outliers(con, random):
    first = 50 + 10 * random.random(60)
    second = 3 * np.roll(first, 2) + 40
    second[[10, 30]] = 900
    load(con, first, second, 50 + 10 * random.random(60))
    found = pairs(con, "USING tolerant WITH epsilon = 0.002, samples = 500")
    assert found[0, 1] == 56 / 60
    assert found[0, 2] < 0.4


@pytest.mark.parametrize("rate", [0.1, 1, 5])
def test_small_counts_are_seldom_odd_by_chance(con, rate):
    counts = np.random.default_rng(0).poisson(rate, (60, 365))
    counts[:, 100] = 4 * rate + 10
    load(con, *counts)
    times = mine(con, "ANOMALIES", "PARTITION BY id")["t"]
    assert np.count_nonzero(times == 100) == len(counts)
    assert np.count_nonzero(times != 100) <= counts.size / 1_000


def test_a_season_that_grows_with_the_level_is_not_left_in_the_remainder(con):
    steps = np.arange(120)
    values = 1.02**steps * (10 + 3 * np.sin(steps * np.pi / 6))
    load(con, values)
    found = mine(con, "DECOMPOSITION", "WITH season = 12")
    assert np.abs(found["remainder"]).max() < 1e-6
    assert np.allclose(found["trend"] + found["seasonal"], values)


def test_gaps_make_no_autocorrelation(con):
    random = np.random.default_rng(0)
    values = random.normal(size=2_000)
    values[1:-1][random.random(1_998) < 0.4] = np.nan
    load(con, values)
    found = mine(con, "AUTOCORRELATION", "WITH max_lag = 5")
    series = pd.Series(values)
    assert np.allclose(found["pearson"], [series.autocorr(lag) for lag in range(1, 6)])
    assert np.allclose(found["autocorrelation"], found["pearson"], atol=0.01)
    assert found["p_value"].min() > 0.01
