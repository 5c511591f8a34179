"""Censored values filled in for a rough fit, so that their limits do not pass for y's spread."""

import numpy as np
from scipy import special

from pybstan.arrays import Array, weighted_sd
from pybstan.families.base import Observations


def uncensored(rows: Observations, values: Array) -> tuple[Array, float]:
    """Each censored value's expectation under a normal fit to all, and the variance left unseen.

    `values` is an increasing function of y, at its limit where a row is censored.
    """
    side, weight = np.isinf(rows.high) * 1.0 - np.isinf(rows.low), rows.weight
    censored = (side != 0) & (weight > 0)
    if not censored.any():
        return values, 0.0
    from scipy.optimize import minimize

    centre, unit = np.average(values, weights=weight), weighted_sd(values, weight) or 1.0
    x, seen = (values - centre) / unit, weight * (side == 0)
    count, total, squares = seen.sum(), seen @ x, seen @ x**2
    (limit, sign), same = np.unique([x[censored], side[censored]], axis=1, return_inverse=True)
    repeats = np.bincount(same.ravel(), weight[censored])

    def loss(point: Array) -> float:
        ratio, log_sd = point
        mean = ratio * np.exp(log_sd)
        spread = (squares - 2 * mean * total + count * mean**2) * np.exp(-2 * log_sd)
        tails = repeats @ special.log_ndtr(sign * (ratio - limit * np.exp(-log_sd)))
        # The weak penalty decides where the rows cannot, as when all are censored on one side.
        return float(count * log_sd + spread / 2 - tails + (ratio**2 + log_sd**2) / 50)

    ratio, log_sd = minimize(loss, np.zeros(2), bounds=[(-10, 10), (-3, 10)]).x
    sd, z = np.exp(log_sd), side * (x * np.exp(-log_sd) - ratio)
    mills = np.sqrt(2 / np.pi) / special.erfcx(z / np.sqrt(2))
    filled = np.where(side == 0, values, centre + unit * sd * (ratio + side * mills))
    unseen = np.average((side != 0) * np.clip(1 + mills * (z - mills), 0, 1), weights=weight)
    return filled, float(unseen * (unit * sd) ** 2)
