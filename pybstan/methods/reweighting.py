"""The check of a surrogate's draws against the true density, and their correction towards it."""

from dataclasses import replace

import numpy as np

from pybstan.arrays import Array
from pybstan.engine.surrogate.fitted import Surrogate
from pybstan.engine.target import Target
from pybstan.methods.importance import resample
from pybstan.stan.program import Output

NEGLIGIBLE_RMS, NEGLIGIBLE_MOST = 0.01, 0.1
"""Of the log ratios. No posterior mean is off by more sds than their rms."""
HOPELESS_RMS = 0.45
LEAST_KEPT, LARGEST_WEIGHT = 0.75, 15.0
"""The weights' effective sample size as a share of the draws, and a weight over their mean.

The second grows in proportion past 4,000 draws.
"""
TOO_LIGHT, NO_MASS = 2.0, 9.0
"""In the log density: a shortfall in a tail, and the fall from the mode past which none matters."""
_CHECKED, _FEW, _FAR = 250, 48, (-5.5, -3.7, 3.7, 5.5)


def likely_error(
    target: Target, quick: Target, surrogate: Surrogate, rng: np.random.Generator
) -> float:
    """A robust sd of the log ratios at a few draws of the Laplace fit.

    It is infinite if, far along some axis, the surrogate has a false mode or lacks mass that the
    posterior has. No draw would go to that mass, so no weight could show it.
    """
    axes = np.eye(quick.layout.size)
    z = np.vstack([rng.standard_normal((_FEW, len(axes))), 0 * axes[:1], *(r * axes for r in _FAR)])
    with quick.using(scored=1):
        found = quick.program.generate(z)
    sampled = found.log_prior + found.log_likelihood
    if not (possible := np.isfinite(sampled))[: _FEW + 1].all():
        return np.inf
    values, log_ratio = surrogate.completed(found.draw[possible], rng)
    log_ratio += target.log_likelihood(values) - found.log_likelihood[possible]
    low, middle, high = np.quantile(log_ratio[:_FEW].clip(-1e100), [0.16, 0.5, 0.84])
    error, height = log_ratio[_FEW:] - middle, sampled[possible][_FEW:] - sampled[_FEW]
    too_light = (error > TOO_LIGHT) & (height + error > -NO_MASS)
    if too_light.any() or ((error < -2 * TOO_LIGHT) & (height > -NO_MASS / 2)).any():
        return np.inf
    return float(high - low) / 2


def reweighted(
    target: Target,
    surrogate: Surrogate,
    output: Output,
    chains: int,
    rng: np.random.Generator,
    likely: float,
) -> tuple[Output, float] | None:
    """The draws of the true posterior and the sd of their weights, or None if those are uneven."""
    values, log_ratio = surrogate.completed(output.draw, rng)
    target.progress.stage("Checking the draws against the true density")
    log_ratio = _scored(target, values, log_ratio - output.log_likelihood, output.z, likely)
    if not np.isfinite(log_ratio).reshape(chains, -1).any(axis=1).all():
        return None
    weight = np.exp(log_ratio - log_ratio.max())
    weight /= weight.mean()
    largest = LARGEST_WEIGHT * max(1, len(weight) / 4000)
    if weight.max() > largest or np.square(weight).mean() > 1 / LEAST_KEPT:
        return None
    by_chain = np.split(np.arange(len(weight)), chains)
    picked = np.concatenate([own[resample(weight[own], len(own), rng)[0]] for own in by_chain])
    stats = {name: x[picked] for name, x in output.stats.items()}
    stats["lp"] += np.log(weight[picked])
    # The transitions stay as they were, so that no divergence is dropped.
    stats["divergent"] = output.stats["divergent"]
    return replace(output, draw=values[picked], stats=stats), float(weight.std())


def _scored(target: Target, values: Array, log_ratio: Array, z: Array, likely: float) -> Array:
    """With the true log-likelihood added.

    Where the error is negligible, the farthest draws are scored, and a sample stands for the rest.
    """
    if likely < NEGLIGIBLE_RMS and len(z) > 4 * _CHECKED:
        order = np.argsort(-np.square(z).sum(axis=1))
        checked = np.r_[order[:_CHECKED], order[_CHECKED :: len(z) // _CHECKED]]
        found = log_ratio[checked] + target.log_likelihood(values[checked])
        if np.isfinite(near := found[_CHECKED:]).all():
            error = near - near.mean()
            if error.std() < NEGLIGIBLE_RMS and np.abs(error).max() < NEGLIGIBLE_MOST:
                every = np.full(len(z), near.mean())
                every[checked] = found
                return every
    return np.asarray(log_ratio + target.log_likelihood(values))
