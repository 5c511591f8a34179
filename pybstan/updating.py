"""`update`: the posterior after more rows, for a running process."""

import warnings
from dataclasses import replace
from typing import Any, Never

import numpy as np
import pandas as pd
import xarray as xr

from pybstan.arrays import Array
from pybstan.engine.layout import Layout, lay_out
from pybstan.errors import InputError
from pybstan.fitting import checked_seed, draw_from, finish, warn_of
from pybstan.methods import method_named
from pybstan.methods.base import Option, Result
from pybstan.methods.importance import resample, smooth
from pybstan.model.copula import latent_rows
from pybstan.model.definition import define
from pybstan.model.forgetting import remembered
from pybstan.model.model import Model, read_rows
from pybstan.model.new_rows import check_labels, lacking_columns
from pybstan.model.posterior import SAMPLE_DIMS
from pybstan.model.terms.threshold import thresholds
from pybstan.model.timeline import START
from pybstan.results.convergence import GOOD_K_HAT, assess, data_problems
from pybstan.results.fitted import Fitted, InferenceData, group_of, groups_of, open_fit, with_draws
from pybstan.results.pointwise import log_likelihood
from pybstan.results.record import Run
from pybstan.signals import cleaning_up_first
from pybstan.table.columns import as_factor, as_frame
from pybstan.table.response import observe
from pybstan.threads import filters_kept, one_blas_thread, warnings_lock

PARTICLES, LOG_WEIGHT = "particles", "log_weight"
"""The group that keeps the draws behind a reweighted posterior, and their weights' variable."""
MIN_KEPT = 0.4
"""The share of the draws' effective size that reweighting must keep."""
AMPLE_ESS = 1000
"""Resampled draws that are worth this many pass the checks of mixing, so those are not run."""
RENEWED = (
    "This fit was made under the default priors of an earlier pybstan. It has been refitted to all "
    "its rows under today's, so its estimates may move by more than the new rows explain."
)


def update(
    idata: InferenceData,
    rows: Any,
    *,
    forget: float = 1.0,
    seed: int | None = None,
    progress: bool = True,
    **unknown_options: Never,
) -> InferenceData:
    """The posterior after more rows, under the first fit's priors, factor levels and bases.

    The draws are reweighted while that is accurate. When the weights have worn thin, the draws
    are moved to the new posterior by Metropolis steps. Where that fails too, or the rows bring a
    new group or fall outside a draw's support, the model is fitted again to all rows. So is a
    fit that an earlier release made under other default priors, with a warning that says so.

    Parameters
    ----------
    idata
        A fit, which is left as it is.
    rows
        The new rows, with y, in the order in which they were measured.
    forget
        Each new row multiplies the weight of every earlier row by this factor, so that the model
        remembers about ``1 / (1 - forget)`` rows. A row whose weight falls under 0.001 is dropped
        and counted in ``attrs["forgotten_rows"]``, and the rest set the default priors anew.
    seed
        By default, the fit's own seed and the number of updates so far decide the draws.

    Returns
    -------
    InferenceData
        A whole fit. Its ``attrs["update"]`` is "reweighted", "moved" or "refitted".

    Examples
    --------
    >>> import pybstan as pb
    >>> engel = pb.datasets.load("engel")
    >>> first = pb.fit("food_share ~ log(income)", engel[:200], seed=1)
    >>> pb.update(first, engel[200:]).observed_data.sizes["row"]
    235
    """
    if unknown_options:
        raise InputError(
            f"update takes forget=, seed= and progress=, not {', '.join(unknown_options)}=. "
            "To change the model, call pb.fit."
        )
    forget = Option(1.0, float, (0.5, 1)).checked("forget", forget)
    fit = open_fit(idata)
    fit.model.check_whole("update", "Add the rows to the table, and fit it again.")
    if fit.model.spec.prior_only:
        raise InputError("A prior-only fit has no rows to add to. Fit without prior_only first.")
    run = fit.record.run
    chains, draws = (fit.posterior.sizes[dim] for dim in SAMPLE_DIMS)
    run = replace(run, updates=run.updates + 1, chains=chains, draws=draws)
    rng = np.random.default_rng([run.seed if seed is None else checked_seed(seed), run.updates])
    with cleaning_up_first(), one_blas_thread(), filters_kept():
        model = _extended(fit.model, as_frame(rows, "rows"), forget)
        if forget < 1 and latent_rows(model).any():
            raise InputError(
                "forget= cannot discount a series in ar() that has censored or rounded values, or "
                "values on a bound. Update without it, or fit the latest rows alone."
            )
        current = fit.record.has_current_priors
        layout = lay_out(define(model if current and forget == 1 else remembered(model)))
        result = None
        if current and forget < 1:
            result = _moved(layout, run, rng, progress)
        elif current and _same_space(fit, model):
            result = _reweighted(idata, fit, model, rng) or _moved(layout, run, rng, progress)
        result = result or _refitted(layout, run, rng, progress)
        updated, problems = finish(layout, run, result)
    if not current:
        updated.attrs["update_note"] = RENEWED
        with warnings_lock:
            warnings.warn(RENEWED, stacklevel=2)
    warn_of(problems)
    return updated


def _extended(old: Model, rows: pd.DataFrame, forget: float) -> Model:
    with lacking_columns(rows):
        new = read_rows(old.spec, rows)
    check_labels(old, rows, new, fitting=True)
    # Checked on their own first, so that an error names the rows as the caller knows them.
    observe(old.spec, old.family, new, old.response)
    _ = Model(old.spec, new).designs
    table = pd.concat([old.table, new]) if len(new) else old.table.copy()
    if len(new) and new.index.nlevels != old.table.index.nlevels:
        table.index = pd.Index([*old.table.index, *new.index], tupleize_cols=False)
    for name, kind in old.spec.types.items():
        if kind == "label":
            table[name] = as_factor(table[name])
    discount = None
    if forget < 1 or old.discount is not None:
        age = np.minimum(np.arange(len(table))[::-1], len(new))
        before = np.ones(len(old.table)) if old.discount is None else old.discount
        discount = np.r_[before, np.ones(len(new))] * forget**age
    spec = replace(old.spec, dropped=old.spec.dropped + len(rows) - len(new))
    model = Model(spec, table, discount)
    _ = model.dependence and model.timeline
    return model


def _same_space(fit: Fitted, model: Model) -> bool:
    """Whether the new rows bring no new group, only extend any series, and lie in every support."""
    for name, design in model.designs.items():
        for group, before in zip(design.groups, fit.model.designs[name].groups, strict=True):
            if len(group.level_names) > len(before.level_names):
                return False
    if model.dependence and not _only_extends(model, len(fit.model.table)):
        return False
    if not thresholds(model):
        return True
    return bool(np.isfinite(_new_log_likelihood(fit, model, fit.posterior)).all())


def _only_extends(model: Model, old: int) -> bool:
    """Whether the earlier rows' one-step terms stay as they were, and the new rows' are exact."""
    line = model.timeline
    earlier = (line.order[:-1] >= old) & (line.order[1:] < old) & (line.gaps[1:] != START)
    return not (earlier.any() or latent_rows(model).any())


def _new_log_likelihood(fit: Fitted, model: Model, posterior: xr.Dataset) -> Array:
    extended = with_draws(model, fit.record, posterior)
    weight = model.likelihood_weight
    new = len(fit.model.table) + np.flatnonzero(weight[len(fit.model.table) :])
    total = np.zeros(extended.size)
    for part in extended.parts(len(new)):
        try:
            total += log_likelihood(extended, new[part]) @ weight[new[part]]
        except InputError:  # An identity link has left its range, so the rows are impossible.
            return total - np.inf
    return total


def _reweighted(
    idata: InferenceData, fit: Fitted, model: Model, rng: np.random.Generator
) -> Result | None:
    """Resample from the last fresh draws under all the weights since, so that no loss adds up."""
    details, pool, log_weight = fit.record.run.details, fit.posterior, np.zeros(fit.size)
    if PARTICLES in groups_of(idata):
        pool = group_of(idata, PARTICLES)
        log_weight, pool = pool[LOG_WEIGHT].values.ravel(), pool.drop_vars(LOG_WEIGHT)
    if (fresh := details.get("fresh_ess")) is None:
        groups = {"posterior": pool, "sample_stats": group_of(idata, "sample_stats")}
        verdict = assess(fit.model, groups, details)
        if verdict.problems:
            return None
        fresh = min(verdict.ess, fit.size)
    log_weight = log_weight + _new_log_likelihood(fit, model, pool)
    if not np.isfinite(log_weight).all():
        return None
    weight, k_hat = smooth(log_weight)
    picked, ess = resample(weight, fit.size, rng)
    kept = min(ess / fit.size, 1 / (weight @ weight) / len(weight))
    if k_hat > GOOD_K_HAT or kept < MIN_KEPT:
        return None
    shape = tuple(fit.posterior.sizes[dim] for dim in SAMPLE_DIMS)
    draws = with_draws(model, fit.record, pool).draws
    posterior = fit.posterior.copy(
        data={name: x[picked].reshape(*shape, *x.shape[1:]) for name, x in draws.items()}
    )
    coords = {dim: posterior[dim].values for dim in SAMPLE_DIMS}
    groups = {
        "posterior": posterior,
        "sample_stats": xr.Dataset({"particle": (SAMPLE_DIMS, picked.reshape(shape))}, coords),
        PARTICLES: pool.assign(
            {LOG_WEIGHT: (SAMPLE_DIMS, log_weight.reshape(pool.sizes["chain"], -1))}
        ),
    }
    found = {"update": "reweighted", "k_hat": k_hat, "ess": fresh * kept, "fresh_ess": fresh}
    ample = fresh * kept >= AMPLE_ESS
    problems = data_problems(model, posterior) if ample else assess(model, groups, found).problems
    return None if problems else Result(groups, found, problems)


def _moved(layout: Layout, run: Run, rng: np.random.Generator, progress: bool) -> Result | None:
    # An independence proposal is rarely accepted in many dimensions.
    if layout.size > 30 or method_named("metropolis").refusal(layout.model):
        return None
    result = draw_from(layout, replace(run, method="metropolis", options={}), rng, progress)
    verdict = assess(layout.model, result.groups, result.details)
    if verdict.problems or result.details["k_hat"] > GOOD_K_HAT:
        return None
    fresh = min(verdict.ess, run.chains * run.draws)
    return Result(result.groups, result.details | {"update": "moved", "fresh_ess": fresh}, [])


def _refitted(layout: Layout, run: Run, rng: np.random.Generator, progress: bool) -> Result:
    if method_named(run.method).refusal(layout.model):
        run = replace(run, method="nuts", options={})
    result = draw_from(layout, run, rng, progress)
    return replace(result, details=result.details | {"update": "refitted"})
