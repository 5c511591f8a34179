"""The three-parameter lognormal family: log(y - threshold) is normal(mu, sigma)."""

from collections.abc import Mapping

import numpy as np

from pybstan.arrays import Array, weighted_sd
from pybstan.distributions import LN3
from pybstan.families.base import REAL, Family, Noise, Observations, Parameter, positive
from pybstan.families.censoring import uncensored
from pybstan.families.guesses import LARGE_EFFECT, Guess, Guesses, Residuals, positive_guess
from pybstan.families.links import Link


def features(rows: Observations, interval: bool) -> dict[str, Array]:
    return {"low": rows.low - rows.lower, "high": rows.high - rows.lower}


def guess(rows: Observations, links: Mapping[str, Link], residuals: Residuals) -> Guesses:
    excess, weight = np.maximum(rows.typical - rows.lower, 0), rows.weight
    # Levels may differ in size, so each gap is a multiple of its level's mean excess.
    edges, level = np.unique(rows.lower, return_inverse=True)
    size = (np.bincount(level, weight * excess) / (np.bincount(level, weight) + 1e-300))[level]
    size = np.where(size > 0, size, size.max() or np.ptp(rows.y))

    def profile(log_gap: float) -> float:
        """Roughly the log posterior of the log gaps, with flat priors on them and on sigma."""
        logged = np.log(excess + size * np.exp(log_gap))
        log_sd = np.log(max(weighted_sd(residuals(logged), weight), 1e-300))
        volume = len(edges) * (log_gap + log_sd) + log_sd
        return float(volume - weight @ logged - weight.sum() * log_sd)

    # Climb down from a large gap to the first peak: the one at a vanishing gap is spurious.
    # Rows that are censored at the edge lie in the gap, so it is wide where they are many.
    below = np.average(np.isinf(rows.low), weights=weight)
    log_gap, least = 5.0, np.log(1e-9 + 3 * below / (1.001 - below) ** 1.25)
    best = profile(log_gap)
    while (trial := profile(log_gap - 1)) > best and log_gap - 1 > least:
        log_gap, best = log_gap - 1, trial
    logged, unseen = uncensored(rows, np.log(excess + size * np.exp(log_gap)))
    sigma = float(np.sqrt(weighted_sd(residuals(logged), weight) ** 2 + unseen))
    sigma = max(sigma, 1e-9 * max(weighted_sd(logged, weight), 1e-6))
    gap, unit = log_gap + np.log(size), max(1.0, weighted_sd(np.log(size), weight))
    return {
        "mu": Guess(np.average(logged, weights=weight), LARGE_EFFECT * unit, sigma, logged),
        "sigma": positive_guess(sigma, links["sigma"], LARGE_EFFECT, 0.7, "student_t(4, 0, 1)"),
        "threshold": Guess(np.average(gap, weights=weight), 2.0, noise=5.0, start=gap),
    }


MU = Parameter("mu", REAL, ("identity",))
THRESHOLD = Parameter("threshold", REAL, ("identity",), "levels", edge=-1)
LOGNORMAL3 = Family(
    name="ln3",
    program="ln3",
    parameters=(MU, positive("sigma"), THRESHOLD),
    location=MU,
    dispersion="sigma",
    distribution=lambda mu, sigma, threshold, lower, upper: LN3(mu, sigma, threshold),
    bounds="floor",
    on_bounds=("nothing", "nothing"),
    features=features,
    guess=guess,
    noise=Noise(2),
    log_excess=True,
    unbounded_mean=True,
    priors_on=(("tau", "sigma", -2),),
)
