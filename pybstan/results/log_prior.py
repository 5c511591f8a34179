"""The priors in force at the draws: the `log_prior` group, which ArviZ's power-scaling reads."""

from dataclasses import dataclass
from math import comb

import numpy as np
import xarray as xr

from pybstan.arrays import Array
from pybstan.model.posterior import SAMPLE_DIMS
from pybstan.model.priors.in_force import PriorInForce
from pybstan.model.terms import Threshold
from pybstan.results.fitted import Fitted


@dataclass(frozen=True)
class PriorAtDraws:
    """One label's prior, and the draws of the quantity that it is about."""

    prior: PriorInForce
    # Drawn in towards the prior's centre by its factor, so that it has the prior as shown.
    quantity: Array
    log_factor: Array | float
    # What the parameter's range leaves of the prior.
    support: tuple[float, float]


def log_prior_group(fit: Fitted) -> xr.Dataset:
    """Each prior's log density, under its label's variable. A constant's is 0.

    Group effects are left out, since power-scaling is about the priors that were chosen. A term's
    LKJ density is without its constant, and is shared among the term's correlations.
    """
    posterior, found, variables = fit.posterior, priors_at_draws(fit), {}
    for term in fit.terms:
        zero = np.zeros(fit.size)
        densities = [_log_density(found[x]) if x in found else zero for x in term.labels]
        variables[term.variable] = np.column_stack(densities)
    priors = fit.record.prior_of
    for group in fit.group_terms:
        if group.correlation:
            root = group.prior_weights(priors) @ group.root(fit)
            unit = root / np.linalg.norm(root, axis=2, keepdims=True)
            eta, pairs = priors[group.correlation].distribution.arguments[0], comb(len(root[0]), 2)
            share = (eta - 1) * np.linalg.slogdet(unit @ unit.swapaxes(1, 2))[1] / pairs
            variables[f"{group.prefix}_corr"] = np.tile(share[:, None], pairs)
    shaped = posterior[list(variables)].transpose(*SAMPLE_DIMS, ...)
    return shaped.copy(data={name: x.reshape(shaped[name].shape) for name, x in variables.items()})


def _log_density(one: PriorAtDraws) -> Array:
    return one.prior.distribution.log_density(one.quantity, *one.support) - one.log_factor


def priors_at_draws(fit: Fitted) -> dict[str, PriorAtDraws]:
    """Every prior but the correlations' and the constants."""
    underive, priors = fit.model.family.underive, fit.record.prior_of
    variables = underive(fit.draws) if underive else fit.draws
    draws: dict[str, Array] = {}
    sds: dict[str, Array] = {}
    supports: dict[str, tuple[float, float]] = {}
    for term in fit.terms:
        draws |= dict(
            zip(term.labels, variables[term.variable].reshape(fit.size, -1).T, strict=True)
        )
        if isinstance(term, Threshold):
            # The data's edge is part of the likelihood, and does not cut the prior.
            supports |= dict.fromkeys(term.labels, (term.floor, np.inf))
    for group in (group for group in fit.group_terms if group.correlation):
        root = group.prior_weights(priors) @ group.root(fit)
        sds |= dict(zip(group.labels, np.linalg.norm(root, axis=2).T, strict=True))
    factor = next((prior.factor for prior in priors.values() if prior.factor), None)
    log_factor, found = factor.log(draws) if factor else 0.0, {}
    for label, prior in priors.items():
        if label not in draws or prior.distribution.name == "constant":
            continue
        quantity, support = draws[label], prior.distribution.support
        if prior.terms:
            summed = np.sum([weight * draws[own] for own, weight in prior.terms], axis=0)
            quantity = sds.get(label, summed)
        if prior.scales:
            scale, own = prior.scales
            quantity = own.quantity(scale.value(quantity)) if prior.transform else quantity
            support = supports.get(label, tuple(np.sort(own.quantity(prior.ends))))
        if prior.factor:
            centre = prior.distribution.arguments[1]
            quantity = centre + (quantity - centre) * np.exp(-log_factor)
        found[label] = PriorAtDraws(prior, quantity, log_factor if prior.factor else 0.0, support)
    return found
