"""Simulated series and flood regions, and the Gaussian algebra of an AR(p), from SciPy alone."""

import numpy as np
import pandas as pd
from scipy import linalg, signal, stats


def correlations(ar, times):
    """Those of a stationary AR(p) at some times, from its Lyapunov equation."""
    lags = np.abs(np.subtract.outer(times, times)).astype(int)
    ar, lagged = np.asarray(ar, float), np.zeros(lags.max() + 1)
    companion = np.r_[[ar], np.eye(len(ar))[:-1]]
    first = np.eye(len(ar))[0]
    column = linalg.solve_discrete_lyapunov(companion, np.outer(first, first))[:, 0]
    for lag in range(len(lagged)):
        lagged[lag], column = column[0], companion @ column
    return lagged[lags] / lagged[0]


def scores(ar, rows, rng):
    """A stationary series of unit variance."""
    first = linalg.cholesky(correlations(ar, np.arange(len(ar))), lower=True)
    start = first @ rng.normal(size=len(ar))
    spread = np.sqrt(1 - correlations(ar, np.arange(len(ar) + 1))[0, 1:] @ ar)
    denominator = np.r_[1, -np.asarray(ar)]
    state = signal.lfiltic([spread], denominator, start[::-1])
    return signal.lfilter([spread], denominator, rng.normal(size=rows), zi=state)[0]


def of_case(case, rows, ar, seed, series=1, group_sd=0.0):
    """Rows of a family's case whose ranks within their own distributions follow the scores."""
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=rows), np.arange(rows) * series // rows
    z = np.concatenate([scores(ar, (g == i).sum(), rng) for i in range(series)])
    eta = case.intercept + case.slope * x + group_sd * rng.normal(size=series)[g]
    y = [
        np.quantile(case.draw(np.full(4000, own), rng), p, method="inverted_cdf")
        for own, p in zip(eta, stats.norm.cdf(z), strict=True)
    ]
    t = np.arange(rows) - np.searchsorted(g, g)
    return pd.DataFrame({"y": y, "x": x, "g": [f"g{i}" for i in g], "t": t})


def region(seed, sites=20, years=25, sigma=0.4, multiple=0.3, unlike=0.0):
    """Yearly peaks at sites that differ a hundredfold in size, and their 100-year floods.

    `unlike` is the sd of the sites' log(median / (median - threshold)).
    """
    rng = np.random.default_rng(seed)
    scale = 10 * 100 ** rng.random(sites)
    threshold = scale * ((1 + multiple) * np.exp(unlike * rng.normal(size=sites)) - 1)
    peaks = stats.lognorm(sigma, threshold, scale)
    names = np.array([f"s{i:02}" for i in range(sites)])
    table = pd.DataFrame(
        {"site": np.tile(names, years), "y": peaks.rvs((years, sites), rng).ravel()}
    )
    return table, pd.Series(peaks.ppf(0.99), names)
