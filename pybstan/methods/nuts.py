"""NUTS: on a surrogate where one holds, and with ever more care where the Laplace fit is poor."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from pybstan.arrays import Array
from pybstan.engine.laplace_fit import fit_curvature
from pybstan.engine.modes import LaplaceFit, whiten
from pybstan.engine.straightening import straighten
from pybstan.engine.surrogate.candidates import surrogates
from pybstan.engine.target import Target, open_target
from pybstan.errors import InputError
from pybstan.methods.base import Method, Option, Request, Result, result_of
from pybstan.methods.chains import sample
from pybstan.methods.retry_plans import Attempt, Plan, best_of, plans, tuning_is_stated
from pybstan.methods.reweighting import HOPELESS_RMS, likely_error, reweighted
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
ROUGH = 5.0
"""A Laplace fit this rough may sit in the neck of a funnel, far from the posterior's bulk."""


Correction = Callable[[Output], tuple[Output, float] | None]


def run(request: Request) -> Result:
    with open_target(request.layout, request.progress) as target:
        laplace = whiten(target, request.rng)
        if laplace.sound and not laplace.rivals:
            _straighten(target, request.rng)
        best = _on_surrogate(target, laplace, request) or _on_rows(target, laplace, request)
    return replace(best.result, problems=best.verdict.problems)


def _straighten(target: Target, rng: np.random.Generator) -> None:
    """Bend the coordinates, if the Gaussian then fits better."""
    before = target.placement
    if straighten(target):
        after, points = target.placement, rng.standard_normal((64, target.layout.size))
        bent = _log_ratios(target, points)
        target.place(before)
        plain = _log_ratios(target, points)
        if np.isfinite(bent).all() and not (np.isfinite(plain).all() and plain.std() < bent.std()):
            target.place(after)


def _on_surrogate(target: Target, laplace: LaplaceFit, request: Request) -> Attempt | None:
    """The first sound attempt on a surrogate that its draws bear out."""
    rng, allowed = request.rng, request.options["surrogate"] and not tuning_is_stated(request)
    if not allowed or not laplace.sound or laplace.rivals:
        return None
    with closing(surrogates(target, rng, request.chains * request.draws)) as candidates:
        for surrogate, quick in candidates:
            if (likely := likely_error(target, quick, surrogate, rng)) > HOPELESS_RMS:
                continue
            correct = partial(
                reweighted, target, surrogate, chains=request.chains, rng=rng, likely=likely
            )
            starts, roughness = _probe(quick, laplace, request)
            found = _attempts(quick, request, starts, roughness, correct, surrogate.drawn)
            if found and not found[-1].verdict.worth_retrying:
                return found[-1]
    return None


def _on_rows(target: Target, laplace: LaplaceFit, request: Request) -> Attempt:
    starts, roughness = _probe(target, laplace, request)
    # With groups or smooths, the joint mode can be a spike: a few rows fitted exactly.
    if ROUGH < roughness < np.inf or (request.layout.groups and not laplace.sound):
        starts, roughness = _recentred(target, laplace, request) or (starts, roughness)
    if request.layout.model.dependence and _has_open_scores(request.layout.model):
        roughness = np.inf
    return best_of(_attempts(target, request, starts, roughness))


def _attempts(
    target: Target,
    request: Request,
    starts: Array,
    roughness: float,
    correct: Correction | None = None,
    drawn: Sequence[str] = (),
) -> list[Attempt]:
    """Ever more careful runs until one is sound, or none if a correction fails.

    The variables in `drawn` are independent given the others, and so mix at least as well.
    """
    attempts: list[Attempt] = []
    for plan in plans(request, roughness, target, attempts):
        output, details = sample(target, request, plan, starts, roughness), {}
        if correct:
            if not (found := correct(output)):
                return []
            output, details["series_error"] = found
        result = _result(request, plan, output, **details)
        verdict = assess(request.layout.model, result.groups, result.details, drawn)
        attempts.append(Attempt(plan, result, verdict))
        if not verdict.worth_retrying:
            break
    return attempts


def _log_ratios(target: Target, points: Array) -> Array:
    """Of the posterior to its Laplace fit."""
    return np.asarray(target.evaluate(points)[1] + 0.5 * np.square(points).sum(axis=1))


def _has_open_scores(model: Model) -> bool:
    """The Laplace fit holds latent scores still, which is far off where one end is open."""
    ends = fitted_ends(model).take(latent_rows(model))
    return bool(np.isinf(ends.high - ends.low).any())


def _probe(target: Target, laplace: LaplaceFit, request: Request) -> tuple[Array, float]:
    """Spread-out starts, and the sd of the log ratio of the posterior to its Laplace fit."""
    points = request.rng.standard_normal((max(64, 2 * request.chains), target.layout.size))
    ratio = _log_ratios(target, points)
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
        output = sample(target, short, Plan("short run", 100, 0.8), np.zeros((2, size)))
        target.start_at(output.draw.mean(axis=0))
        if (fit_curvature(target, np.zeros(size))[0] or not laplace.sound) and evidence() > before:
            return _probe(target, laplace, request)
    target.place(at_mode)
    return None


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
