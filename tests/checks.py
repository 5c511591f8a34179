"""Fitting and comparing, with tolerances that come from Monte Carlo error."""

import warnings

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import pybstan as pb
from pybstan.model.fitted import open_fit
from pybstan.model.posterior import labelled_draws


def sound_fit(formula, data, seed=1, **options):
    """A fit that must pass its diagnostics."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", pb.DiagnosticWarning)
        return pb.fit(formula, data, seed=seed, progress=False, **options)


def assert_recovers(idata, truth, sds=4):
    table = pb.summary(idata).loc[list(truth)]
    distance = (table["mean"] - list(truth.values())).abs() / table["sd"]
    assert (distance < sds).all(), distance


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
