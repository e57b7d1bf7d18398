"""Exponential smoothing with a damped trend and an additive season (Holt, Winters, Gardner)."""

from dmql.kernels.jit import Array, inner

ALPHA, BETA, GAMMA, PHI, LEVEL, SLOPE, BLEND = range(7)
"""The parameters: three rates of learning, the damping, and three that give the first state."""


@inner
def run(
    values: Array,
    cycles: Array,
    parameters: Array,
    errors: Array,
    means: Array,
    impulse: Array,
    scratch: Array,
) -> float:
    """As for ARIMA. The first cycle is a blend of the two guesses in `cycles`."""
    alpha, phi, season = parameters[ALPHA], parameters[PHI], len(cycles) // 2
    beta, gamma = alpha * parameters[BETA], (1 - alpha) * parameters[GAMMA]
    level, slope, cycle = parameters[LEVEL], parameters[SLOPE], scratch[0]
    for place in range(season):
        cycle[place] = cycles[place] + parameters[BLEND] * (cycles[season + place] - cycles[place])
    squares, place = 0.0, 0
    for time in range(len(values) + len(impulse)):
        slope *= phi
        level += slope
        means[time] = level + cycle[place]
        if time < len(values):
            errors[time] = error = values[time] - means[time]
            squares += error * error
            level += alpha * error
            slope += beta * error
            cycle[place] += gamma * error
        place = place + 1 if place + 1 < season else 0
    carried = 0.0
    for lag in range(len(impulse)):
        impulse[lag] = alpha + beta * carried + gamma * (lag % season == 0) if lag else 1
        carried = phi * (1 + carried)
    return squares
