"""The exact likelihood of a seasonal ARMA model, by the fast Kalman filter of Mélard (1984).

The parameters are the mean, and then the partial autocorrelations of the AR, MA, seasonal AR and
seasonal MA polynomials. Any values between -1 and 1 give a stationary, invertible model.
"""

import math

from dmql.kernels.jit import Array, inner

SCRATCH_ROWS = 8
_SETTLED = 1e-9


@inner
def _step_up(coefficients: Array, order: int, partial: float) -> None:
    """Levinson's recursion, from the order below. Index 0 is lag 1."""
    for low in range(order // 2):
        high = order - 2 - low
        first, second = coefficients[low], coefficients[high]
        coefficients[low], coefficients[high] = first - partial * second, second - partial * first
    coefficients[order - 1] = partial


@inner
def _expand(plain: Array, seasonal: Array, season: int, product: Array, scratch: Array) -> int:
    """Multiplies two polynomials 1 - c1 B - c2 B^2 ..., and gives the degree. Index 0 is lag 0."""
    others = scratch[len(plain) :]
    for index in range(len(plain)):
        _step_up(scratch, index + 1, plain[index])
    for index in range(len(seasonal)):
        _step_up(others, index + 1, seasonal[index])
    degree = len(plain) + season * len(seasonal)
    for lag in range(degree + 1):
        product[lag] = 0
    for cycle in range(len(seasonal) + 1):
        factor = -others[cycle - 1] if cycle else 1.0
        product[cycle * season] += factor
        for index in range(len(plain)):
            product[cycle * season + index + 1] -= factor * scratch[index]
    while product[degree] == 0:
        degree -= 1
    return degree


@inner
def _continue(values: Array, place: int, ar: Array) -> float:
    """What the autoregression makes of the values before a place."""
    total = 0.0
    for lag in range(1, len(ar)):
        if ar[lag] != 0:
            total -= ar[lag] * values[place - lag]
    return total


@inner
def _autocovariances(ar: Array, ma: Array, out: Array, scratch: Array) -> None:
    """For shocks of variance 1: those of the autoregression, filtered by the moving average."""
    p, q = len(ar) - 1, len(ma) - 1
    partials, coefficients, pure = scratch[0], scratch[1], scratch[2]
    for index in range(p):
        partials[index] = -ar[index + 1]
    variance = 1.0
    for order in range(p, 0, -1):
        partial = partials[order - 1]
        _step_up(partials, order, -partial)
        partials[order - 1] = partial
        growth = 1 / (1 - partial * partial)
        for index in range(order - 1):
            partials[index] *= growth
        variance *= growth
    pure[0] = variance
    for order in range(1, p + 1):
        total = partials[order - 1] * variance
        for index in range(order - 1):
            total += coefficients[index] * pure[order - 1 - index]
        pure[order] = total
        variance *= 1 - partials[order - 1] ** 2
        _step_up(coefficients, order, partials[order - 1])
    for lag in range(p + 1, len(out) + q):
        pure[lag] = _continue(pure, lag, ar)

    for lag in range(len(out)):
        out[lag] = 0
    for shift in range(q + 1):
        weight = 0.0
        for index in range(q + 1 - shift):
            weight += ma[index] * ma[index + shift]
        if weight != 0:
            weight = weight if shift else weight / 2
            for lag in range(len(out)):
                out[lag] += weight * (pure[abs(lag - shift)] + pure[lag + shift])


@inner
def run(
    values: Array,
    shape: Array,
    parameters: Array,
    errors: Array,
    means: Array,
    impulse: Array,
    scratch: Array,
) -> float:
    """Gives the sum of the squared shocks. Least squares of `errors` is the greatest likelihood.

    `shape` is p, q, P, Q and the season. `means` gets each value's forecast from those before it,
    and then one for each element of `impulse`, which gets the response to a shock.
    """
    length, mean = len(values), parameters[0]
    p, q, seasonal_p, season = shape[0], shape[1], shape[2], shape[4]
    plain, seasonal = parameters[1 : 1 + p + q], parameters[1 + p + q :]
    ar = scratch[3][: 1 + _expand(plain[:p], seasonal[:seasonal_p], season, scratch[3], scratch[0])]
    ma = scratch[4][: 1 + _expand(plain[p:], seasonal[seasonal_p:], season, scratch[4], scratch[0])]
    size = max(len(ar) - 1, len(ma))
    _autocovariances(ar, ma, scratch[5][: size + 1], scratch)

    # The state is the forecasts of the next `size` values, so it slides along `ahead`.
    variance, gain, change, ahead = scratch[5][0], scratch[5][1 : size + 1], scratch[6], scratch[7]
    for index in range(size):
        change[index], ahead[index] = gain[index], 0
    squares, determinant, logarithm, settled = 0.0, 1.0, 0.0, 0
    for time in range(length):
        error = values[time] - mean - ahead[time]
        errors[time] = error / math.sqrt(variance)
        squares += errors[time] ** 2
        determinant *= variance
        if determinant > 1e100:
            determinant, logarithm = 1.0, logarithm + math.log(determinant)
        ahead[time + size] = _continue(ahead, time + size, ar)
        state, surprise = ahead[time + 1 :], error / variance
        for index in range(size):
            state[index] += gain[index] * surprise
        if settled <= size:
            turn, changes = change[time] / variance, change[time + 1 :]
            change[time + size] = _continue(change, time + size, ar)
            for index in range(size):
                own, other = gain[index], changes[index]
                gain[index], changes[index] = own - turn * other, other - turn * own
            variance *= 1 - turn * turn
            settled = settled + 1 if abs(turn) < _SETTLED else 0
    scale = math.exp((logarithm + math.log(determinant)) / (2 * length))
    for time in range(length):
        errors[time] *= scale

    if len(impulse):
        for time in range(length + size, length + len(impulse)):
            ahead[time] = _continue(ahead, time, ar)
        for time in range(len(means)):
            means[time] = ahead[time] + mean
        for lag in range(len(impulse)):
            impulse[lag] = (ma[lag] if lag < len(ma) else 0) + _continue(
                impulse, lag, ar[: lag + 1]
            )
    return squares
