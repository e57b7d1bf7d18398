"""What libraries take to get from the table s(id, t, x) to the numbers that a statement gives.

They check nothing. Series of one length go to them as one matrix, and results stay in that form.
"""

import numpy as np
import polars
import pywt
from hmmlearn.hmm import CategoricalHMM
from statsmodels.tsa.seasonal import seasonal_decompose
from statsmodels.tsa.stattools import acf, levinson_durbin

SYMBOL = "abs(x)::INT % 6"


def fetch(con):
    return con.execute("FROM s ORDER BY id, t")


def matrices(table, column="x"):
    ids, values = table["id"].to_numpy(), table[column].to_numpy()
    starts = np.flatnonzero(np.append(True, ids[1:] != ids[:-1]))
    lengths = np.diff(starts, append=len(ids))
    if not np.ptp(lengths):
        return [values.reshape(len(starts), -1)]
    return [values[starts[lengths == own, None] + np.arange(own)] for own in np.unique(lengths)]


def rolling(con, function):
    frame = polars.from_arrow(fetch(con))
    window = function(polars.col("x"), 12, min_samples=1, center=True)
    is_one = frame["id"][0] == frame["id"][-1]
    return frame.with_columns(smoothed=window if is_one else window.over("id"))


def rolling_mean(con):
    return rolling(con, polars.Expr.rolling_mean)


def rolling_median(con):
    return rolling(con, polars.Expr.rolling_median)


def decomposition(con):
    return [seasonal_decompose(own.T, period=12) for own in matrices(fetch(con))]


def spectrum(con):
    """Frequency, period, amplitude, phase and share, the strongest wave first."""

    def waves_of(values):
        waves = np.fft.rfft(values, norm="forward")
        amplitudes = 2 * np.abs(waves)
        order = np.argsort(-amplitudes)
        amplitudes, phases = (
            np.take_along_axis(v, order, 1) for v in (amplitudes, np.angle(waves))
        )
        frequencies, power = order / values.shape[1], amplitudes**2
        shares = power / power.sum(axis=1, keepdims=True)
        return frequencies, 1 / frequencies, amplitudes, phases, shares

    with np.errstate(divide="ignore"):
        return list(map(waves_of, matrices(fetch(con))))


def wavelets(con):
    """Time, level, position, steps and coefficient, the largest first."""

    def details_of(values, times):
        parts = pywt.wavedec(values, "haar")
        widths, coefficients = [part.shape[1] for part in parts], np.hstack(parts)
        levels = np.repeat(np.arange(len(parts), 0, -1), widths)
        positions = np.concatenate([np.arange(width) for width in widths])
        order = np.argsort(-np.abs(coefficients))
        levels, positions = levels[order], positions[order]
        times = np.take_along_axis(times, (positions << levels) % values.shape[1], 1)
        return times, levels, positions, 1 << levels, np.take_along_axis(coefficients, order, 1)

    table = fetch(con)
    return list(map(details_of, matrices(table), matrices(table, "t")))


def nearest(con):
    [values] = matrices(fetch(con))
    return np.argpartition(-np.corrcoef(values), 6)[:, :6]


def correlograms(con):
    [values] = matrices(fetch(con))
    return [levinson_durbin(acf(own, nlags=24), 24, isacov=True) for own in values]


def hidden_states(con):
    symbols = con.execute(f"SELECT {SYMBOL} FROM s WHERE id < 1000 ORDER BY id, t")[0].to_numpy()
    model = CategoricalHMM(3, n_iter=20, tol=0, implementation="scaling", random_state=0)
    return model.fit(symbols[:, None], [len(symbols) // 1000] * 1000)
