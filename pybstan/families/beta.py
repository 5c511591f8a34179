"""The beta family, and what the families built on it share."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import expit, log_expit, logit

from pybstan.arrays import Array, weighted_sd
from pybstan.distributions import Beta
from pybstan.families.base import Family, Kind, Noise, Observations, positive, share
from pybstan.families.censoring import uncensored
from pybstan.families.guesses import (
    LARGE_EFFECT,
    Guess,
    Guesses,
    Residuals,
    link_unit,
    positive_guess,
)
from pybstan.families.links import Link

_NODES = np.polynomial.legendre.leggauss(6)[0]


def features(
    rows: Observations, interval: bool, masses: tuple[bool, bool] = (False, False)
) -> dict[str, Array]:
    log_width = np.log(rows.upper - rows.lower)

    def logs(y: Array) -> Array:
        """log(share) and log(1 - share)."""
        distance = np.maximum([y - rows.lower, rows.upper - y], 0)
        with np.errstate(all="ignore"):
            # Near a bound, the far side's log needs log1p. A subnormal distance overflows it.
            near = -np.log1p(distance[::-1] / distance)
            return np.where(np.isinf(near), np.log(distance) - log_width, near)

    if interval:
        held = masses[0] * (rows.low < rows.lower) + 2 * masses[1] * (rows.high >= rows.upper)
        low, high = (
            np.subtract(*logs(end.clip(rows.lower, rows.upper))) for end in (rows.low, rows.high)
        )
        columns = {"logit_low": low, "logit_high": high, "masses": held}
        if (closed := np.isfinite(low) & np.isfinite(high)).any():
            ends = np.where(closed, [low, high], 0)[..., None]
            at_nodes = log_expit(ends.mean(axis=0) + (ends[1] - ends[0]) / 2 * _NODES)
            columns["nodes"] = np.column_stack([at_nodes[:, 0], at_nodes[:, 1:] - at_nodes[:, :1]])
        return columns
    log_share, log_rest = logs(rows.y)
    return {"log_share": log_share, "log_rest": log_rest, "log_width": log_width}


def shares(rows: Observations) -> Array:
    return (rows.typical - rows.lower) / (rows.upper - rows.lower)


def guess_beta(rows: Observations, link: Link, residuals: Residuals) -> tuple[Guess, float]:
    """A guess of the mean's predictor, and a moment estimate of the precision."""
    inside = rows.weight * (rows.kind <= Kind.INTERVAL)
    weight = inside if inside.any() else rows.weight
    y, censored = shares(rows), np.isinf(rows.high - rows.low)
    if censored.any():
        filled = uncensored(replace(rows, weight=inside), logit(y.clip(1e-12, 1 - 1e-12)))[0]
        y = np.where(censored, expit(filled.clip(-30, 30)), y)
    mean = float(np.clip(np.average(y, weights=weight), 1e-100, 1 - 1e-12)) if inside.any() else 0.5
    y = np.where(inside > 0, y, mean)
    # `scatter` estimates 1 / (1 + phi). Shrinking by it keeps a U-shaped y's logits in hand.
    scatter, kept = 0.3, y
    for _ in range(5):
        working = link.forward(kept + max(scatter, 1e-6) * (mean - kept))
        left = residuals(working)
        with np.errstate(over="ignore"):
            fitted = np.clip(link.inverse(working - left), mean * 1e-6, 1 - (1 - mean) * 1e-3)
        squares = (y - fitted) ** 2
        variance, kept = np.average(squares, weights=weight), np.where(inside > 0, y, fitted)
        most = np.average(fitted * (1 - fitted), weights=weight)
        scatter = float(np.clip(variance / most, 1e-14, 0.9))
    if inside.sum() < 3:
        scatter = 0.3
    unit = link_unit(link, mean)
    size = max(unit, weighted_sd(working, weight))
    noise = unit * np.sqrt(scatter / (mean * (1 - mean)))
    start = working if link.name not in ("log", "identity") else None
    return Guess(
        link.at(mean), LARGE_EFFECT * size, noise, start, exact=scatter < 1e-12
    ), 1 / scatter - 1


def guess_precision(
    phi: float, link: Link, noise: float, spread: float = 3 * LARGE_EFFECT
) -> Guess:
    # A lognormal's tail, unlike a t's, outweighs the spike of a component on repeated values.
    return positive_guess(phi, link, spread, noise, f"lognormal({np.log(phi):z.2f}, 3)")


def guess(rows: Observations, links: Mapping[str, Link], residuals: Residuals) -> Guesses:
    mu, phi = guess_beta(rows, links["mu"], residuals)
    return {"mu": mu, "phi": guess_precision(phi, links["phi"], 1.4)}


MU, PHI = share("mu"), positive("phi")
NOISE = Noise(-1, lambda phi: phi / (1 + phi))

BETA = Family(
    name="beta",
    program="beta",
    parameters=(MU, PHI),
    location=MU,
    distribution=Beta,
    bounds="range",
    on_bounds=("nothing", "nothing"),
    features=features,
    guess=guess,
    dispersion="phi",
    averaged=("log_share", "log_rest", "log_width"),
    noise=NOISE,
)
