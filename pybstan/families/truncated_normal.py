"""The truncated normal family. Its `mu` and `sigma` are those of the normal before the cut."""

from collections.abc import Mapping

import numpy as np

from pybstan.arrays import Array, weighted_sd
from pybstan.distributions import TruncatedNormal
from pybstan.families.base import REAL, Family, Noise, Observations, Parameter, positive
from pybstan.families.censoring import uncensored
from pybstan.families.guesses import LARGE_EFFECT, Guess, Guesses, Residuals, positive_guess
from pybstan.families.links import Link

FAR_BOUNDS = 30
"""Bounds that lie this many sds of y away cut nothing."""


def features(rows: Observations, interval: bool) -> dict[str, Array]:
    columns = {"lower": rows.lower, "upper": rows.upper, "low": np.maximum(rows.low, rows.lower)}
    if interval:
        return columns | {"high": np.minimum(rows.high, rows.upper)}
    return columns | {"variance": np.zeros(len(rows.y))}


def _ceiling(rows: Observations, fitted: Array, noise: float) -> float:
    """The sd of y as sigma grows without limit and the means stay: exponential, or flat."""
    gaps = (fitted - rows.lower, rows.upper - fitted, (rows.upper - rows.lower) / 2)
    with np.errstate(divide="ignore", over="ignore"):
        variance = 1 / np.sum((noise / np.maximum(gaps, noise / 2)) ** 2, axis=0)
    return float(
        noise * np.sqrt(np.average(variance[rows.weight > 0], weights=rows.weight[rows.weight > 0]))
    )


def guess(rows: Observations, links: Mapping[str, Link], residuals: Residuals) -> Guesses:
    weight, (y, unseen) = rows.weight, uncensored(rows, rows.typical)
    y = np.clip(y, rows.lower, rows.upper)
    sd = np.sqrt(weighted_sd(y, weight) ** 2 + unseen)
    if links["mu"].name == "identity":
        left = residuals(y)
        noise = max(np.sqrt(weighted_sd(left, weight) ** 2 + unseen), 1e-12 * sd)
        # An offset can leave more to explain than y itself has.
        sd, ceiling = max(sd, noise), _ceiling(rows, y - left, noise)
        ceiling = ceiling if ceiling < FAR_BOUNDS * sd else np.inf
        centre = np.average(y, weights=weight)
        exact = bool(noise < 1e-11 * sd)
        mu = Guess(centre, LARGE_EFFECT * sd, noise, y, ceiling=ceiling, exact=exact)
    else:
        level = np.average(np.abs(y), weights=weight)
        working = np.log(np.maximum(y, level / 100))
        left = y - np.exp(working - residuals(working))
        noise = min(max(np.sqrt(weighted_sd(left, weight) ** 2 + unseen), 1e-12 * sd), sd)
        size = max(1.0, weighted_sd(working, weight))
        mu = Guess(np.log(level), LARGE_EFFECT * size, noise / level, working)
    prior = f"student_t(4, 0, {sd:.3g})"
    return {"mu": mu, "sigma": positive_guess(noise, links["sigma"], LARGE_EFFECT, 0.7, prior)}


MU, SIGMA = Parameter("mu", REAL, ("identity", "log")), positive("sigma")

TRUNCATED_NORMAL = Family(
    name="truncated_normal",
    program="truncated_normal",
    parameters=(MU, SIGMA),
    distribution=TruncatedNormal,
    bounds="required",
    on_bounds=("density", "density"),
    features=features,
    guess=guess,
    location=MU,
    dispersion="sigma",
    averaged=("low",),
    noise=Noise(2),
    priors_on=(("tau", "sigma", -2),),
)
