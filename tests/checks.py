"""Fitting and comparing, with tolerances that come from Monte Carlo error."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import stats

import pybstan as pb
from pybstan.model.posterior import labelled_draws
from pybstan.results.fitted import open_fit


def sound_fit(formula, data, seed=1, **options):
    """A fit that must pass its diagnostics."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", pb.DiagnosticWarning)
        return pb.fit(formula, data, seed=seed, progress=False, **options)


def assert_recovers(idata, truth, sds=4, widest=2.0):
    """The truth is within `sds` posterior sds, and the posterior is no wider than it should be."""
    table = pb.summary(idata, prob=0.5).loc[list(truth)]
    distance = (table["mean"] - list(truth.values())).abs() / table["sd"]
    assert (distance < sds).all(), distance
    # The quartiles, since a long tail is no fault.
    width = (table["upper"] - table["lower"]) / 1.349 / standard_errors(idata)[list(truth)]
    assert (width < widest).all(), width


def standard_errors(idata):
    """The standard errors of maximum likelihood, from the rows' scores at the posterior's median.

    The scores come from the NumPy distributions, and not from Stan. Group effects add their prior's
    precision. A group sd s has information 2 s^2 sum(1 / (s^2 + v)^2), with v a level's variance.
    """
    fit = open_fit(idata)
    labels, draws = labelled_draws(fit.posterior)
    middle, step = np.median(draws, axis=(1, 2)), 1e-3 * stats.iqr(draws, axis=(1, 2))
    ends = np.cumsum([x[0].size for x in fit.draws.values()])
    place = dict(zip(fit.draws, np.split(np.arange(len(labels)), ends[:-1]), strict=True))
    steps = np.diag(step)
    for name in (name for name in place if name.endswith("_coef")):
        # Coefficients may be all but collinear, so they step along their principal axes.
        own = fit.draws[name] - fit.draws[name].mean(axis=0)
        _, sizes, axes = np.linalg.svd(own / (own.std(axis=0) + 1e-300), full_matrices=False)
        steps[np.ix_(place[name], place[name])] = (
            sizes[:, None] * axes * step[place[name]] / sizes[0]
        )
    points = middle + np.vstack([steps, -steps])
    near = {name: points[:, place[name]].reshape(-1, *x.shape[1:]) for name, x in fit.draws.items()}
    if weights := [name for name in near if name.startswith("weight")]:
        total = sum(near[name] for name in weights)
        near |= {name: near[name] / total for name in weights}
    distribution = replace(fit, draws=near).distribution(fit.rows())
    up, down = np.split(fit.model.observations.log_likelihood(distribution), 2)
    counted = fit.model.likelihood_weight > 0
    scores = (up[:, counted] - down[:, counted]) / 2  # Per step.
    information = scores * fit.model.likelihood_weight[counted] @ scores.T
    for term in fit.group_terms:
        own, effects = (
            place[term.variable],
            place[f"{term.prefix}_effect"].reshape(-1, len(term.labels)),
        )
        level = information[effects, effects] / step[effects] ** 2
        each = 2 * middle[own] ** 2 / (middle[own] ** 2 + 1 / level) ** 2
        information[own, own] = each.sum(axis=0) * step[own] ** 2
        if term.correlation:
            reliability = middle[own] ** 2 / (middle[own] ** 2 + 1 / level)
            pairs, at = np.triu_indices(len(own), 1), place[f"{term.prefix}_corr"]
            information[at, at] = (reliability.T @ reliability)[pairs] * step[at] ** 2
        information[effects, effects] += (step[effects] / middle[own]) ** 2
    covariance = steps.T @ np.linalg.pinv(information, 1e-12) @ steps
    return pd.Series(np.sqrt(np.diag(covariance)), labels)


def assert_same_posterior(first, second, slack=0.0):
    """Means and sds agree within `slack` (in sds) plus four Monte Carlo errors."""
    a, b = pb.summary(first), pb.summary(second)
    assert sorted(a.index) == sorted(b.index)
    b = b.loc[a.index]
    error = np.hypot(a["mcse"], b["mcse"])
    gap = (a["mean"] - b["mean"]).abs()
    assert (gap <= slack * b["sd"] + 4 * error).all(), gap / b["sd"]
    error = np.hypot(sd_errors(first)[a.index], sd_errors(second)[a.index])
    gap = (a["sd"] - b["sd"]).abs()
    assert (gap <= slack * b["sd"] + 4 * error).all(), gap / b["sd"]


def sd_errors(idata):
    """The Monte Carlo error of each sd: that of the mean square, by the delta method."""
    labels, draws = labelled_draws(open_fit(idata).posterior)
    sd = draws.std(axis=(1, 2), keepdims=True)
    square = ((draws - draws.mean(axis=(1, 2), keepdims=True)) / np.where(sd > 0, sd, 1)) ** 2
    ess = np.minimum(array_stats.ess(square, method="mean"), idata.attrs.get("ess", np.inf))
    return pd.Series(sd.ravel() * square.std(axis=(1, 2)) / np.sqrt(ess) / 2, labels)


def assert_moments(draws, mean, sd, ess):
    """Draws with that effective size have the given mean and sd."""
    draws = np.ravel(draws)
    kurtosis = np.mean((draws - draws.mean()) ** 4) / draws.var() ** 2
    assert abs(draws.mean() - mean) < 4 * sd / np.sqrt(ess)
    assert abs(draws.std() / sd - 1) < 4 * np.sqrt((kurtosis - 1) / ess) / 2


def gaps_in_errors(first, second):
    """Per label, in Monte Carlo errors: of the means, mean deviations and each tail's 2.5%."""
    labels, a = labelled_draws(first.posterior)
    moves = np.ptp(a, axis=(1, 2)) > 0
    labels, a, b = np.array(labels)[moves], a[moves], labelled_draws(second.posterior)[1][moves]
    both = np.concatenate([a, b], axis=2)
    low, middle, high = np.quantile(both, [0.025, 0.5, 0.975], axis=(1, 2), keepdims=True)
    functions = {
        "mean": lambda x: (x - middle) / (high - low),
        "spread": lambda x: np.abs(x - middle) / (high - low),
        "lower": lambda x: 1.0 * (x < low),
        "upper": lambda x: 1.0 * (x > high),
    }
    gaps = {}
    for name, function in functions.items():
        one, other = function(a), function(b)
        errors = [array_stats.mcse(x, method="mean") for x in (one, other)]
        gaps[name] = (one.mean(axis=(1, 2)) - other.mean(axis=(1, 2))) / np.hypot(*errors)
    return pd.DataFrame(gaps, labels)
