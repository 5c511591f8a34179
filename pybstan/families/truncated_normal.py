"""The truncated normal family. Its `mu` and `sigma` are those of the normal before the cut."""

from collections.abc import Mapping

import numpy as np

from pybstan.arrays import Array, weighted_sd
from pybstan.distributions import TruncatedNormal
from pybstan.families.base import (
    REAL,
    Family,
    Guess,
    Guesses,
    Kind,
    Noise,
    Observations,
    Parameter,
    Residuals,
    positive,
    positive_guess,
)
from pybstan.families.links import Link


def features(rows: Observations) -> Array:
    low, high = np.maximum(rows.low, rows.lower), np.minimum(rows.high, rows.upper)
    last = np.where(rows.kind == Kind.INTERVAL, high, 0)
    return np.column_stack([rows.lower, rows.upper, low, last])


def _ceiling(rows: Observations, fitted: Array, noise: float) -> float:
    """The sd of y as sigma grows without limit and the means stay: exponential, or flat."""
    gaps = (fitted - rows.lower, rows.upper - fitted, (rows.upper - rows.lower) / 2)
    with np.errstate(divide="ignore", over="ignore"):
        variance = 1 / np.sum((noise / np.maximum(gaps, noise / 2)) ** 2, axis=0)
    return float(
        noise * np.sqrt(np.average(variance[rows.weight > 0], weights=rows.weight[rows.weight > 0]))
    )


def guess_location(
    rows: Observations, y: Array, link: Link, residuals: Residuals
) -> tuple[Guess, Array]:
    """A guess of the location's predictor, and the residuals in y's units."""
    weight = rows.weight
    sd = weighted_sd(y, weight)
    if link.name == "identity":
        left = residuals(y)
        noise = max(weighted_sd(left, weight), 1e-12 * sd)
        centre, ceiling = np.average(y, weights=weight), _ceiling(rows, y - left, noise)
        return Guess(centre, 5 * sd, sd, noise, y, ceiling=ceiling, exact=noise < 1e-11 * sd), left
    level = np.average(np.abs(y), weights=weight)
    working = np.log(np.maximum(y, level / 100))
    left = y - np.exp(working - residuals(working))
    size = max(1.0, weighted_sd(working, weight))
    return Guess(np.log(level), 2.5 * size, size, weighted_sd(left, weight) / level, working), left


def guess(rows: Observations, links: Mapping[str, Link], residuals: Residuals) -> Guesses:
    mu, left = guess_location(rows, rows.typical, links["mu"], residuals)
    sigma = max(weighted_sd(left, rows.weight), 1e-12 * weighted_sd(rows.typical, rows.weight))
    return {"mu": mu, "sigma": positive_guess(sigma, links["sigma"], 1.5, 0.7)}


MU, SIGMA = Parameter("mu", REAL, ("identity", "log")), positive("sigma")

TRUNCATED_NORMAL = Family(
    name="truncated_normal",
    program="truncated_normal",
    parameters=(MU, SIGMA),
    law=TruncatedNormal,
    bounds="required",
    on_bounds=("density", "density"),
    features=features,
    guess=guess,
    averaged=(2,),
    variance_column=3,
    noise=Noise("sigma", 2),
    priors_on=(("tau", "sigma", -2),),
)
