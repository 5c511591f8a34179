"""Finite mixtures of betas, with the components in order of their means."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import logit, ndtri

from pybstan.arrays import Array, weighted_sd
from pybstan.distributions import BetaMixture
from pybstan.families import beta
from pybstan.families.base import SHARE, Family, Observations, Parameter
from pybstan.families.guesses import LARGE_EFFECT, Guess, Guesses, Residuals
from pybstan.families.links import CDF_LINKS, Link


def guess(rows: Observations, links: Mapping[str, Link], residuals: Residuals) -> Guesses:
    count = (len(links) + 1) // 3
    mu, phi = beta.guess_beta(rows, links["mu1"], residuals)
    assert isinstance(mu.start, np.ndarray)
    apart = max(weighted_sd(residuals(mu.start), rows.weight), 1e-6)
    guesses = {}
    for k in range(1, count + 1):
        guesses[f"mu{k}"] = replace(mu, start=mu.start + apart * ndtri((k - 0.5) / count))
        # With larger effects on phi, a component could close on any one row.
        guesses[f"phi{k}"] = beta.guess_precision(
            (phi + 1) * count**2, links[f"phi{k}"], 2.0, LARGE_EFFECT
        )
        if k < count:
            # These stick priors make the weights Dirichlet(2, ..., 2).
            prior = f"beta(2, {2 * (count - k)})"
            guesses[f"weight{k}"] = Guess(logit(1 / (count - k + 1)), 1.0, noise=2.0, prior=prior)
    return guesses


def _weights_among(values: dict[str, Array]) -> list[str]:
    return [name for k in range(len(values)) if (name := f"weight{k + 1}") in values]


def weights_from_sticks(values: dict[str, Array]) -> dict[str, Array]:
    """Each sampled weight is a share of what the earlier components leave."""
    sticks = _weights_among(values)
    left = np.ones_like(values[sticks[0]])
    weights = {}
    for name in sticks:
        weights[name] = left * values[name]
        left = left * (1 - values[name])
    return values | weights | {f"weight{len(sticks) + 1}": left}


def sticks_from_weights(values: dict[str, Array]) -> dict[str, Array]:
    names = _weights_among(values)
    left = [sum(values[later] for later in names[k:]) for k in range(len(names))]
    return values | {name: values[name] / rest for name, rest in zip(names, left, strict=True)}


@cache
def beta_mixture(components: int) -> Family:
    parameters = []
    for k in range(1, components + 1):
        before = f"mu{k - 1}" if k > 1 else None
        parameters += [
            Parameter(f"mu{k}", SHARE, CDF_LINKS, exceeds=before, alias="mu"),
            replace(beta.PHI, name=f"phi{k}", alias="phi"),
            Parameter(f"weight{k}", SHARE, ("logit",), "none", takes_prior=k == 1),
        ]
    return Family(
        name="beta_mixture",
        program="beta_mixture",
        parameters=tuple(parameters[:-1]),
        location=parameters[0],
        dispersion="phi1",
        distribution=BetaMixture,
        bounds="range",
        on_bounds=("nothing", "nothing"),
        features=beta.features,
        row_cost=1.3 * components,
        guess=guess,
        robust=True,
        components=tuple(f"component{k}" for k in range(1, components + 1)),
        partition=lambda rank, cuts: np.searchsorted(cuts, rank),
        derive=weights_from_sticks,
        underive=sticks_from_weights,
    )
