"""`fit`: from a table and formulas to InferenceData."""

import platform
import secrets
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd

from pybstan import spellings
from pybstan.arrays import Array
from pybstan.cluster.executors import as_executor
from pybstan.cluster.partitions import Partition, partitioned
from pybstan.cluster.survey import surveyed
from pybstan.cluster.workers import active_client, open_workers
from pybstan.engine.layout import Layout, lay_out
from pybstan.errors import DiagnosticWarning, InputError, advice, unknown
from pybstan.families import FamilyName
from pybstan.limits import MAX_DRAW_CELLS
from pybstan.methods import (
    MethodName,
    MethodOptions,
    check_serves,
    check_serves_unread,
    method_named,
)
from pybstan.methods.base import Option, Request, Result
from pybstan.methods.ep import EP
from pybstan.model.definition import define
from pybstan.model.model import Model, prepare, with_others
from pybstan.model.spec import Spec, checked_spec
from pybstan.progress import progress_bar
from pybstan.results.convergence import assess
from pybstan.results.fitted import InferenceData, open_fit
from pybstan.results.record import Run
from pybstan.results.result import assemble
from pybstan.signals import cleaning_up_first
from pybstan.table.censoring import Censored
from pybstan.table.columns import is_dask
from pybstan.table.response import Bound, weight_notes
from pybstan.threads import filters_kept, one_blas_thread, warnings_lock


class FitOptions(MethodOptions, total=False):
    """The options of `fit`, for the calls that pass them on."""

    family: FamilyName
    components: int | None
    bounds: tuple[Bound, Bound] | None
    links: Mapping[str, str] | None
    priors: Mapping[str, str] | None
    prior_only: bool
    weights: str | None
    censored: Censored
    resolution: float | str | None
    missing: Literal["raise", "drop"]
    method: MethodName
    draws: int
    chains: int
    seed: int | None


def fit(
    formula: str | Sequence[str],
    data: Any,
    *,
    family: FamilyName = "beta",
    components: int | None = None,
    bounds: tuple[Bound, Bound] | None = None,
    links: Mapping[str, str] | None = None,
    priors: Mapping[str, str] | None = None,
    prior_only: bool = False,
    weights: str | None = None,
    censored: Censored = None,
    resolution: float | str | None = None,
    missing: Literal["raise", "drop"] = "raise",
    method: MethodName = "nuts",
    draws: int = 1000,
    chains: int = 4,
    seed: int | None = None,
    executor: Any = None,
    progress: bool = True,
    **method_options: Unpack[MethodOptions],
) -> InferenceData:
    """Fit a Bayesian regression to a bounded response.

    Parameters
    ----------
    formula
        ``"y ~ x + (1 | g)"`` models the family's first parameter. In a list, each further
        formula names another, as in ``"phi ~ x"``.
    data
        A table of pandas, polars or Arrow, or a dict of columns. It is left as it is. Method "ep"
        reads a Dask DataFrame one partition at a time, and the fit then holds a sample of it.
    family
        "beta", "beta_rectangular", "zero_inflated_beta", "one_inflated_beta",
        "zero_one_inflated_beta", "ordered_beta", "beta_mixture", "truncated_normal",
        "truncated_t", "ln3", "triangular" or "uniform".
    components
        The number of a beta mixture's components, from 2, the default, to 10.
    bounds
        The limits of y in its own units: numbers, column names, or None for an open side.
    links
        Links by parameter, such as ``{"mu": "probit"}``.
    priors
        Priors by label of the summary, such as ``{"mu_coef[x]": "normal(0, 1)"}``.
    prior_only
        Draw from the priors alone, to see what they imply.
    weights
        A column that says how often each row occurs.
    censored
        A column of "left", "right" or "none", or flags with their side, as in
        ``{"below": "left"}``; a censored y holds its limit. Or the two columns of an interval's
        ends, as in ``("low", "high")``, where an open end is empty.
    resolution
        The step that y was rounded to, or a column of steps.
    missing
        "raise", or "drop" to leave out and count rows with a missing or infinite value.
    method
        "nuts", "advi", "laplace", "pathfinder", "metropolis", "gibbs", "em" or "ep".
    draws, chains
        The draws per chain, and the number of chains.
    seed
        The same seed gives the same draws. Without one, a seed is drawn and stored.
    executor
        For "ep": a ``concurrent.futures.Executor`` or a Dask ``Client``. The default is this
        machine's cores or, for a Dask DataFrame, the active Client. It does not change the draws.
    progress
        Whether a long fit shows a progress bar.
    **method_options
        "nuts" takes `warmup`, `adapt_delta`, `max_depth` and `surrogate`; "advi" `algorithm` and
        `iterations`; "metropolis" `thin`; "em" `starts` and `iterations`; and "ep" `shards` and
        `iterations`.

    Returns
    -------
    InferenceData
        With `posterior`, `sample_stats`, `observed_data`, `constant_data`, `log_likelihood`,
        `log_prior` and `posterior_predictive`.

    Raises
    ------
    InputError
        If the data, a formula or an option cannot be used.

    Warns
    -----
    DiagnosticWarning
        If the fit cannot be trusted.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> list(pb.summary(idata).index)
    ['mu_coef[Intercept]', 'mu_coef[log(income)]', 'phi']
    """
    spec, run = checked_arguments(
        formula,
        family=family,
        components=components,
        bounds=bounds,
        links=links,
        priors=priors,
        prior_only=prior_only,
        weights=weights,
        censored=censored,
        resolution=resolution,
        missing=missing,
        method=method,
        draws=draws,
        chains=chains,
        seed=seed,
        **method_options,
    )
    if as_executor(executor) is not None and run.method != EP.name:
        raise InputError(
            advice("{executor} is for {method:ep}, which spreads one fit over workers. Pass that ")
            + "too or, for a separate fit to each group of rows, call pb.fit_many."
        )
    idata, problems = fit_checked(spec, run, data, progress, executor)
    warn_of(problems)
    if weights is not None:
        model = open_fit(idata).model
        warn_of_weights(weights, model.observations.weight, model.spec.unstored)
    return idata


def checked_arguments(
    formula: Any,
    *,
    method: Any = "nuts",
    draws: Any = 1000,
    chains: Any = 4,
    seed: Any = None,
    **options: Any,
) -> tuple[Spec, Run]:
    """`fit`'s arguments, but for the data, as a model's spec and a run's settings."""
    known = method_named(method).options
    modelling = {
        name: options.pop(name) for name in checked_spec.__kwdefaults__ or () if name in options
    }
    for name in options:
        if name not in known:
            valid = [*known, *(fit.__kwdefaults__ or ())]
            raise unknown(f'option for method "{method}":', name, valid, spellings.OPTIONS)
    run = Run(
        method,
        checked_seed(seed),
        Option(1000, limits=(1, 10**7)).checked("draws", draws),
        Option(4, limits=(1, 256)).checked("chains", chains),
        {
            name: known[name].checked(name, value)
            for name, value in options.items()
            if value is not None
        },
    )
    return checked_spec(formula, **modelling), run


def checked_seed(seed: Any) -> int:
    return (
        secrets.randbelow(2**31)
        if seed is None
        else Option(0, limits=(0, 2**64)).checked("seed", seed)
    )


def fit_checked(
    spec: Spec, run: Run, data: Any, progress: bool, executor: Any = None
) -> tuple[InferenceData, list[str]]:
    """The fit and its problems."""
    with cleaning_up_first(), one_blas_thread(), filters_kept(), ExitStack() as stack:
        if run.method == EP.name and (table := partitioned(data)):
            columns, partitions = table.partitions(spec)
            check_serves_unread(Model(with_others(spec, columns), pd.DataFrame()))
            executor = executor or (active_client() if is_dask(data) else None)
            with progress_bar(progress) as bar:
                workers = stack.enter_context(open_workers(executor, len(partitions), bar))
                model = surveyed(spec, columns, partitions, workers, run.seed)
            executor = workers.executor
        else:
            model, partitions = prepare(spec, data), []
            check_serves(method_named(run.method), model)
        layout, rng = lay_out(define(model)), np.random.default_rng(run.seed)
        return finish(layout, run, draw_from(layout, run, rng, progress, executor, partitions))


def draw_from(
    layout: Layout,
    run: Run,
    rng: np.random.Generator,
    progress: bool,
    executor: Any = None,
    partitions: Sequence[Partition] = (),
) -> Result:
    """Run a method."""
    if run.chains * run.draws * layout.size > MAX_DRAW_CELLS:
        raise InputError(
            f"{run.chains} chains of {run.draws:,} draws of {layout.size:,} parameters pass the "
            f"limit of {MAX_DRAW_CELLS:,} numbers. Ask for fewer draws."
        )
    method = method_named(run.method)
    options = {name: option.default for name, option in method.options.items()} | run.options
    with progress_bar(progress, "Preparing") as bar:
        request = Request(layout, run.draws, run.chains, rng, options, bar, executor, partitions)
        return method.run(request)


def finish(layout: Layout, run: Run, result: Result) -> tuple[InferenceData, list[str]]:
    """A method's result as InferenceData, and its problems."""
    problems = result.problems
    if problems is None:
        problems = assess(layout.model, result.groups, result.details).problems
    run = replace(run, details=result.details, versions=_versions())
    priors = list(layout.definition.priors.values())
    return assemble(layout.model, priors, run, result.groups), problems


def warn_of(problems: Sequence[str]) -> None:
    """Warn at the line that called `fit` or `update`."""
    if problems:
        with warnings_lock:
            message = "This fit cannot be trusted. " + " ".join(problems)
            warnings.warn(message, DiagnosticWarning, stacklevel=3)


def warn_of_weights(name: str, weight: Array, unstored: int = 0) -> None:
    for note in weight_notes(name, weight, unstored):
        with warnings_lock:
            warnings.warn(note, UserWarning, stacklevel=3)


@cache
def _versions() -> dict[str, str]:
    packages = ("pybstan", "numpy", "scipy", "pandas", "arviz", "cmdstanpy")
    return {"python": platform.python_version(), **{name: version(name) for name in packages}}
