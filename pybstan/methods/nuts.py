"""NUTS: quickly where the Laplace fit is good, and with ever more care where it is not."""

import re
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from pybstan.arrays import Array
from pybstan.engine.laplace_fit import fit_curvature
from pybstan.engine.modes import LaplaceFit, whiten
from pybstan.engine.surrogate import draws_to_check, fit_surrogate, surrogate_error
from pybstan.engine.target import Target, open_target
from pybstan.errors import InputError
from pybstan.methods.base import Method, Option, Request, Result, result_of
from pybstan.methods.retry_plans import Attempt, Plan, best_of, plans
from pybstan.model.copula import fitted_ends, latent_rows
from pybstan.model.model import Model
from pybstan.results.convergence import assess
from pybstan.stan.program import Output

_STATS = {
    "lp": ("lp", float),
    "accept_stat": ("acceptance_rate", float),
    "stepsize": ("step_size", float),
    "treedepth": ("tree_depth", int),
    "n_leapfrog": ("n_steps", int),
    "divergent": ("diverging", bool),
    "energy": ("energy", float),
}
_ITERATION = re.compile(r"(?:Chain \[(\d+)\] )?Iteration: +(\d+)")
LONG_FIT_SECONDS = 60
SMOOTH = 0.7
"""Log weights with this sd keep exp(-0.49) of the draws."""
ROUGH = 5.0
"""A Laplace fit this rough may sit in the neck of a funnel, far from the posterior's bulk."""


def run(request: Request) -> Result:
    with open_target(request.layout, request.progress) as target:
        laplace = whiten(target, request.rng)
        starts, roughness = _probe(target, laplace, request)
        # With groups or smooths, the joint mode can be a spike: a few rows fitted exactly.
        if ROUGH < roughness < np.inf or (request.layout.groups and not laplace.sound):
            starts, roughness = _recentred(target, laplace, request) or (starts, roughness)
        if request.layout.model.dependence and _has_open_scores(request.layout.model):
            roughness = np.inf
        attempts: list[Attempt] = []
        for plan in plans(request, roughness, attempts):
            result = _on_surrogate(target, request, plan, starts, roughness)
            result = result or _result(
                request, plan, _sample(target, request, plan, starts, roughness)
            )
            verdict = assess(request.layout.model, result.groups, result.details)
            attempts.append(Attempt(plan, result, verdict))
            if not verdict.worth_retrying:
                break
    best = best_of(attempts)
    return replace(best.result, problems=best.verdict.problems)


def _has_open_scores(model: Model) -> bool:
    """The Laplace fit holds latent scores still, which is far off where one end is open."""
    ends = fitted_ends(model).take(latent_rows(model))
    return bool(np.isinf(ends.high - ends.low).any())


def _probe(target: Target, laplace: LaplaceFit, request: Request) -> tuple[Array, float]:
    """Spread-out starts, and the sd of the log ratio of the posterior to its Laplace fit."""
    points = request.rng.standard_normal((max(64, 2 * request.chains), target.layout.size))
    log_density = target.evaluate(points)[1]
    ratio = log_density + 0.5 * (points**2).sum(axis=1)
    possible = np.isfinite(ratio)
    roughness = float(ratio.std()) if laplace.sound and possible.all() else np.inf
    # Starts are wider than the posterior where that is safe, so that R-hat keeps its meaning.
    usable = points[ratio > ratio.max() - 20 - 3 * np.sqrt(target.layout.size)]
    usable = usable * (1.5 if roughness < 1 else 1)
    starts = np.vstack([*laplace.rivals[: request.chains // 2], usable, np.zeros_like(points)])
    return starts[: request.chains], np.inf if laplace.rivals else roughness


def _recentred(target: Target, laplace: LaplaceFit, request: Request) -> tuple[Array, float] | None:
    """`_probe` after whitening at the mean of a short run, if the Gaussian fits better there.

    The joint mode of many thresholds, for one, lies at a sigma that has no posterior mass.
    """
    at_mode, size = target.placement, target.layout.size
    points = request.rng.standard_normal((64, size))

    def evidence() -> float:
        """The variational bound, with a median that a few wild points cannot move."""
        return float(np.median(target.evaluate(points)[1])) + target.placement.log_volume()

    before = evidence()
    target.start_at(at_mode.layout.start)
    fit_curvature(target, np.zeros(size))
    short = replace(request, draws=50, chains=2, options={"max_depth": 7})
    if np.isfinite(target.evaluate(np.zeros((1, size)))[1]).all():
        output = _sample(target, short, Plan("short run", 100, 0.8), np.zeros((2, size)))
        target.start_at(output.draw.mean(axis=0))
        if (fit_curvature(target, np.zeros(size))[0] or not laplace.sound) and evidence() > before:
            return _probe(target, laplace, request)
    target.place(at_mode)
    return None


def step_size(dimension: int) -> float:
    """A step that suits a standard normal: it turns back after 3 leapfrogs, or after 7 or 15."""
    return 1.06 if dimension <= 12 else 0.52 if dimension <= 400 else 0.25


def _on_surrogate(
    target: Target, request: Request, plan: Plan, starts: Array, roughness: float
) -> Result | None:
    """The quick attempt on a surrogate log density, if there is one and its draws bear it out."""
    if not request.options["surrogate"] or plan.delta is not None or plan.thin > 1:
        return None
    if latent_rows(request.layout.model).any():
        return None
    if not (found := fit_surrogate(target, request.rng, request.chains * request.draws, roughness)):
        return None
    form, costly = found.matrix, request.layout.model.dependence is not None
    with target.using(
        n_monomials=len(form), surrogate=form, reach=found.reach, scored=int(not costly)
    ):
        output = _sample(target, request, plan, starts, roughness)
    checked, weight = np.arange(len(output.z)), np.ones(len(output.z))
    true = output.log_prior + output.log_likelihood
    if costly:
        checked, weight = draws_to_check(output.z)
        true = target.evaluate(output.z[checked])[1]
    if (error := surrogate_error(output.stats["lp"][checked], true, weight)) is None:
        return None
    return _result(request, plan, output, series_error=error)


def _sample(
    target: Target, request: Request, plan: Plan, starts: Array, roughness: float = np.inf
) -> Output:
    adapts = plan.delta is not None and plan.warmup > 0
    adapt: dict[str, Any] = {"adapt_delta": plan.delta} if adapts else {"adapt_engaged": False}
    if adapts and not plan.full:
        # All in the last phase: in the first one, Stan would estimate a metric from nothing.
        adapt |= {"adapt_init_phase": 0, "adapt_metric_window": 0, "adapt_step_size": plan.warmup}
    total = plan.warmup + request.draws * plan.thin
    request.progress.stage(f"Sampling ({plan.name})", total * request.chains)
    latent = int(latent_rows(target.layout.model).sum())
    size = target.layout.size + latent
    with target.using(n_latent=latent) if latent else nullcontext():
        return target.program.chains(
            np.hstack([starts, request.rng.standard_normal((len(starts), latent))]),
            _follower(request, target, total, roughness),
            iter_warmup=plan.warmup,
            iter_sampling=request.draws * plan.thin,
            max_treedepth=request.options["max_depth"],
            metric="dense_e" if plan.full and size <= 40 else "diag_e",
            step_size=step_size(size),
            seed=request.stan_seed(),
            refresh=int(np.clip(200_000 // (target.row_count + size), 1, 250)),
            **adapt,
        )


def _result(request: Request, plan: Plan, output: Output, **details: float) -> Result:
    if not (np.isfinite(output.draw).all() and np.isfinite(output.log_prior).all()):
        raise InputError("Some draws overflowed. State narrower priors for the scale parameters.")
    stats: dict[str, Array] = {
        name: output.stats[own][:: plan.thin].astype(kind) for own, (name, kind) in _STATS.items()
    }
    # Thinning must not hide a divergence.
    stats["diverging"] = output.stats["divergent"].reshape(-1, plan.thin).sum(axis=1) > 0
    settings = {"tuning": plan.name, "max_depth": request.options["max_depth"]}
    return result_of(request, output.draw[:: plan.thin], stats, **settings, **details)


def _follower(
    request: Request, target: Target, total: int, roughness: float
) -> Callable[[str], None]:
    """Moves the bar with Stan's log, and says early on if the fit will take long."""
    reached: dict[str | None, int] = {}
    began, warned = 0.0, target.row_count < 10_000

    def follow(line: str) -> None:
        nonlocal began, warned
        if not (match := _ITERATION.match(line)):
            return
        began = began or time.monotonic()
        request.progress.advance(int(match[2]) - reached.get(match[1], 0))
        reached[match[1]] = int(match[2])
        spent = time.monotonic() - began
        expected = spent * total * request.chains / sum(reached.values())
        if not warned and spent > 2 and expected > LONG_FIT_SECONDS:
            warned = True
            request.progress.say(long_fit(expected, target.row_count, roughness))

    return follow


def long_fit(seconds: float, rows: int, roughness: float) -> str:
    """The Laplace fit is advised only where its importance weights are known to be even."""
    wait = f"NUTS will take about {seconds / 60:.0f} min on {rows:,} rows. "
    if roughness < SMOOTH:
        return wait + 'The method "laplace" is far quicker here, and checks its own accuracy.'
    return wait + "The quicker methods may fail their check on this posterior, so let it run."


NUTS = Method(
    "nuts",
    run,
    {
        "warmup": Option(None, limits=(0, 10**6)),
        "adapt_delta": Option(None, float, (0.1, 0.9999)),
        "max_depth": Option(10, limits=(1, 20)),
        "surrogate": Option(True, bool),
    },
)
