"""LN3 with group effects on its threshold, which is pooled as in the index-flood method.

The threshold is a multiple of exp(mu), so y = exp(mu) * (multiple + exp(sigma * Z)): sites of any
size can share one growth curve. With a linear predictor eta, the multiple is exp(eta) - 1, which
makes the median exp(mu + eta). Above a floor it is exp(eta).
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import logit

from pybstan.arrays import Array, weighted_median, weighted_sd
from pybstan.distributions import LN3
from pybstan.errors import InputError, advice
from pybstan.families import ln3
from pybstan.families.base import REAL, SHARE, Family, Observations, Parameter
from pybstan.families.guesses import LARGE_EFFECT, Guess, Guesses, Residuals
from pybstan.families.links import Link


def origin_of(lower: Array) -> Array:
    """What y and the threshold are measured from: the floor, or 0."""
    return np.where(np.isfinite(lower), lower, 0)


def features(rows: Observations, interval: bool) -> dict[str, Array]:
    return ln3.features(replace(rows, lower=origin_of(rows.lower)), interval)


def distribution(mu: Array, sigma: Array, threshold: Array, lower: Array, upper: Array) -> LN3:
    """`threshold` is eta or, above a floor, inv_logit(eta)."""
    with np.errstate(over="ignore", invalid="ignore"):
        multiple = np.exp(logit(threshold)) if np.isfinite(lower).all() else np.expm1(threshold)
        relative = np.nan_to_num(np.exp(mu) * multiple, posinf=1e300, neginf=-1e300)
    return LN3(mu, sigma, origin_of(lower) + relative)


def guess(rows: Observations, links: Mapping[str, Link], residuals: Residuals) -> Guesses:
    """One threshold is fitted to y over its index, which is the least-squares fit of log(y)."""
    origin, weight = origin_of(rows.lower), rows.weight
    y = rows.typical - origin
    if weighted_median(y, weight) <= 0:
        raise InputError(
            "A pooled threshold is relative to the size of y, so most values of y must be "
            + advice("positive. Give a floor that lies under them all, as {bounds:(floor, None)}.")
        )
    typical = np.median(y[y > 0])
    logged = np.log(np.where(y > 0, y, typical))
    for _ in range(4):
        index = np.exp(logged - residuals(logged))
        logged = np.log(np.maximum(y, index / 10))
    ends = {name: (getattr(rows, name) - origin) / index for name in ("y", "low", "high")}
    edge = ends["high"][weight > 0].min()
    growth = replace(rows, **ends, lower=np.full(len(y), edge))
    found = ln3.guess(growth, links, lambda x: x - np.average(x, weights=weight))
    share = min(edge - np.exp(found["threshold"].centre), edge - 0.1 * abs(edge), 0.8)
    floored = np.isfinite(rows.lower).all()
    share = max(share, 0.2 * min(edge, 1)) if floored else share
    eta = float(logit(share) if floored else -np.log1p(-share))
    start = np.log(index * (1 - share))
    sigma = weighted_sd(np.log(np.maximum(growth.typical, edge) - share), weight)
    spread = LARGE_EFFECT * max(1.0, weighted_sd(start, weight))
    return {
        "mu": Guess(np.average(start, weights=weight), spread, sigma, start),
        "sigma": replace(found["sigma"], start=links["sigma"].at(sigma)),
        # Above a floor, the threshold is equally likely anywhere up to the median.
        "threshold": Guess(0.0, LARGE_EFFECT, 0.7, eta, prior="beta(1, 1)" if floored else None),
    }


def pooled(floored: bool) -> Family:
    threshold = Parameter("threshold", REAL, ("identity",), form="exp(mu) .* expm1({0})")
    if floored:
        threshold = Parameter("threshold", SHARE, ("logit",), form="floor + exp(mu + {0})")
    return replace(
        ln3.LOGNORMAL3,
        parameters=(*ln3.LOGNORMAL3.parameters[:2], threshold),
        distribution=distribution,
        features=features,
        guess=guess,
        noise=None,
        log_excess=False,
        confounded=("threshold", "sigma", "mu"),
    )
