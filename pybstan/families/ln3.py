"""The three-parameter lognormal family: log(y - threshold) is normal(mu, sigma)."""

from collections.abc import Mapping

import numpy as np

from pybstan.arrays import Array, weighted_quantile, weighted_sd
from pybstan.distributions import LN3
from pybstan.families.base import (
    REAL,
    Family,
    Guess,
    Guesses,
    Noise,
    Observations,
    Parameter,
    Residuals,
    positive,
    positive_guess,
)
from pybstan.families.links import Link

GAP_SPREAD = 2.0


def features(rows: Observations) -> Array:
    return np.column_stack([rows.low - rows.lower, rows.high - rows.lower])


def guess(rows: Observations, links: Mapping[str, Link], residuals: Residuals) -> Guesses:
    excess, weight = np.maximum(rows.typical - rows.lower, 0), rows.weight
    # The gap below the smallest y is of the order of the spacing in the lower tail.
    above = weight * (excess > 0)
    spacing = float(weighted_quantile(excess, above, 0.15)) if above.any() else np.ptp(rows.y)

    def profile(log_gap: float) -> float:
        logged = np.log(excess + np.exp(log_gap))
        sd = max(weighted_sd(residuals(logged), weight), 1e-300)
        penalty = 0.5 * ((log_gap - np.log(spacing)) / GAP_SPREAD) ** 2
        return float(-weight @ logged - weight.sum() * np.log(sd) - penalty)

    # Climb down from a large gap to the first peak: the one at a vanishing gap is spurious.
    log_gap = np.log(excess.max() + spacing) + 4
    best = profile(log_gap)
    while (trial := profile(log_gap - 1)) > best and log_gap > np.log(spacing) - 12:
        log_gap, best = log_gap - 1, trial
    logged = np.log(excess + np.exp(log_gap))
    sd = max(weighted_sd(logged, weight), 1e-6)
    sigma = max(weighted_sd(residuals(logged), weight), 1e-9 * sd)
    # A gap this wide leaves a skew that the rows cannot tell from none. Without the taper, the
    # prior's far tail would rule the threshold's mean and sd in a small sample.
    taper = 1.5 * np.sqrt(weight.sum()) * max(weighted_sd(excess, weight), spacing)
    return {
        "mu": Guess(np.average(logged, weights=weight), 2.5 * sd, sd, sigma, logged),
        "sigma": positive_guess(sigma, links["sigma"], 2.0, 0.7),
        "threshold": Guess(np.log(spacing), GAP_SPREAD, noise=5.0, start=log_gap, taper=taper),
    }


LOGNORMAL3 = Family(
    name="ln3",
    program="ln3",
    parameters=(
        Parameter("mu", REAL, ("identity",)),
        positive("sigma"),
        Parameter("threshold", REAL, ("identity",), "levels", edge=-1),
    ),
    law=lambda mu, sigma, threshold, lower, upper: LN3(mu, sigma, threshold),
    bounds="floor",
    on_bounds=("nothing", "nothing"),
    features=features,
    guess=guess,
    noise=Noise("sigma", 2),
    log_excess=True,
    unbounded_mean=True,
    priors_on=(("tau", "sigma", -2),),
)
