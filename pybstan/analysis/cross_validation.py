"""Leave-one-out cross-validation by Pareto-smoothed importance sampling, in blocks of rows."""

import warnings
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from arviz_stats.utils import ELPDData, ELPDDataLOO
from scipy import special

from pybstan.analysis.blocks import block_rows, in_blocks
from pybstan.analysis.options import known_options
from pybstan.analysis.query import Query
from pybstan.analysis.remedies import heavier_tails
from pybstan.arrays import Array, distinct, weighted_sd
from pybstan.errors import InputError
from pybstan.model.copula import latent_rows
from pybstan.model.model import FIT_IN_MEMORY
from pybstan.model.posterior import labelled_draws
from pybstan.model.terms.threshold import thresholds
from pybstan.results.convergence import MAX_K_HAT
from pybstan.results.fitted import Fitted, InferenceData, open_fit
from pybstan.results.pointwise import log_likelihood
from pybstan.results.stored_table import row_labels
from pybstan.table.columns import rows_named

LEAST_DRAWS = 25


@known_options
def loo(idata: InferenceData, *, progress: bool = True) -> ELPDData:
    """The expected log predictive density of a left-out row, summed over the rows, in y's units.

    A row of weight w counts as w rows, of which one is left out. The call warns about rows whose
    estimate is unreliable. A row that alone limits a parameter, such as the smallest y of an LN3
    fit, is one of them: its `pareto_k` is infinite.

    With ar(), each row is predicted one step ahead, from the earlier rows of its series and with
    its own term left out of the posterior. That scores one-step forecasts, and not long ones.

    Returns
    -------
    ELPDData
        ArviZ's own, with `elpd`, `se` and `p`, and per row of positive weight
        `elpd_i` (for one observation) and `pareto_k`.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> pb.loo(idata).elpd_i.shape
    (235,)
    """
    fit = open_fit(idata)
    result, doubts = cross_validate(fit, progress)
    for doubt in doubts:
        warnings.warn(doubt, UserWarning, stacklevel=3)
    # ArviZ's `compare` takes each row for one observation, so it must refuse a weighted result.
    weighted = not np.isin(fit.model.observations.weight, (0, 1)).all()
    return cast(ELPDData, SimpleNamespace(**vars(result))) if weighted else result


def check_scorable(fit: Fitted, who: str = "This fit") -> None:
    fit.model.check_whole("Cross-validation", FIT_IN_MEMORY)
    if fit.model.spec.prior_only:
        raise InputError(f"{who} is prior-only, so no row can be left out. Fit it to the data.")
    if (latent := latent_rows(fit.model)).any():
        raise InputError(
            f"{who} has ar() with censored or rounded values, or values on a bound, in "
            f"{rows_named(fit.model.table.index, latent)}. Their one-step log-likelihoods are "
            "simulated, which is too noisy for loo. To compare models, fit the earlier rows and "
            "pass the later ones to monitor."
        )
    if fit.size < LEAST_DRAWS:
        raise InputError(f"{who} has {fit.size} draws, and loo needs {LEAST_DRAWS}. Ask for more.")


def cross_validate(fit: Fitted, progress: bool) -> tuple[ELPDData, list[str]]:
    """The result of `loo`, and its warnings as sentences."""
    check_scorable(fit)
    model_past = fit.one_step if fit.model.dependence else None
    model, query, efficiency = fit.model, Query(fit, fit.rows(), past=model_past), _efficiency(fit)
    seen, index = model.observations, model.table.index
    counted = seen.weight > 0
    # The power of the likelihood that leaves the posterior with one observation of the row.
    power = model.likelihood_weight / np.maximum(seen.weight, 1)
    first, kind = distinct([*query.keys, seen.low, seen.high, power, counted], len(index))

    def work(part: Array) -> Array:
        return _leave_out(log_likelihood(fit, part).T, power[part], efficiency)

    found = np.zeros((3, len(first)))
    for part, values in in_blocks(
        work, first[counted[first]], block_rows(fit.size), "loo", progress
    ):
        found[:, kind[part]] = values
    elpd, within, k = found[:, kind]

    good_k, doubts = min(1 - 1 / np.log10(fit.size), MAX_K_HAT), []
    limiting = np.any(
        [np.zeros(len(fit.model.table)), *(t.limiting_rows(fit) for t in thresholds(fit.model))],
        axis=0,
    )
    if limiting.any():
        doubts.append(
            f"The range of y is estimated, and {rows_named(index, limiting)} alone set its edge. "
            "Without such a row the edge could move past it, which importance sampling cannot "
            "see, so its elpd is too high and its Pareto k is set to inf. Refit without it to "
            "settle a close comparison."
        )
    if (high := (k > good_k) & ~limiting).any():
        doubts.append(
            f"Pareto k is over {good_k:.2f} in {rows_named(index, high)}, so their elpd is "
            f"unreliable. They sway the fit: check them{heavier_tails(model)}."
        )
    k[limiting] = np.inf
    weight, coords = seen.weight[counted], {"row": row_labels(index)[counted]}
    result = ELPDDataLOO(
        elpd=float(weight @ elpd[counted]),
        se=standard_error(elpd[counted], weight),
        p=float(weight @ (within - elpd)[counted]),
        n_samples=fit.size,
        n_data_points=round(weight.sum()),
        scale="log",
        warning=bool(doubts),
        good_k=float(good_k),
        elpd_i=xr.DataArray(elpd[counted], coords, "row", "elpd_i"),
        pareto_k=xr.DataArray(k[counted], coords, "row", "pareto_k"),
    )
    return result, doubts


def standard_error(pointwise: Array, weight: Array) -> float:
    """That of a sum over rows which occur `weight` times each."""
    return float(np.sqrt(weight.sum()) * weighted_sd(pointwise, weight))


def _efficiency(fit: Fitted) -> float:
    """The mean effective sample size per draw, of up to 100 quantities."""
    draws = labelled_draws(fit.posterior)[1]
    draws = draws[np.ptp(draws, axis=(1, 2)) > 0]
    if not len(draws) or draws.shape[1] == 1 or draws.shape[2] < 4:
        return 1.0
    draws = draws[:: -(-len(draws) // 100)]
    draws = (draws - draws[:, :1, :1]) / draws.std(axis=(1, 2), keepdims=True)
    return float(np.mean(array_stats.ess(draws, method="mean")) / fit.size)


def _leave_out(log_lik: Array, power: Array, efficiency: float) -> Array:
    """Per row of (rows, draws): the log predictive density without it and with it, and k."""
    log_lik = np.maximum(log_lik, -1e100)
    smoothed = [_smoothed(p * row, efficiency) for p, row in zip(power, log_lik, strict=True)]
    log_weights, k = map(np.array, zip(*smoothed, strict=True))
    within = _log_sum(log_lik) - np.log(log_lik.shape[1])
    return np.array([_log_sum(log_weights + log_lik), within, k])


def _log_sum(terms: Array) -> Array:
    """For finite terms, several times quicker than SciPy's logsumexp."""
    top = terms.max(axis=1)
    below = terms - top[:, None]
    total = np.exp(below).sum(axis=1)
    return np.asarray(top + np.log(total))


def _smoothed(log_lik: Array, efficiency: float) -> tuple[Array, Any]:
    with np.errstate(all="ignore"), suppress(ValueError):
        log_weights, k = array_stats.psislw(log_lik, r_eff=efficiency)
        if np.isfinite(k) and np.isfinite(log_weights).all():
            return log_weights, k
    # Tied weights have no tail to fit. They are harmless unless a few draws dominate.
    log_weights = special.log_softmax(-log_lik)
    return log_weights, 0.0 if np.exp(log_weights.max()) * len(log_lik) < 10 else np.inf
