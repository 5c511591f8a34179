"""The priors in force at the draws: the `log_prior` group, which ArviZ's power-scaling reads."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from pybstan.arrays import Array
from pybstan.model.design import GroupDesign
from pybstan.model.edges import edge_labels
from pybstan.model.fitted import Fitted
from pybstan.model.in_force import PriorInForce
from pybstan.model.posterior import SAMPLE_DIMS, storable
from pybstan.model.priors import Prior, parse_prior
from pybstan.model.stated import coefficient_label, group_prefix, is_correlated


@dataclass(frozen=True)
class PriorAtDraws:
    """One label's prior, and the draws of the quantity that it is about.

    Attributes
    ----------
    quantity
        Drawn in towards the prior's centre by its factor, so that it has `law` itself.
    support
        What the parameter's range leaves of the prior.
    """

    prior: PriorInForce
    law: Prior
    quantity: Array
    log_factor: Array | float
    support: tuple[float, float]


def log_prior_group(fit: Fitted) -> xr.Dataset:
    """Each prior's log density, under its label's variable. A constant's is 0.

    Group effects are left out, since power-scaling is about the priors that were chosen. A term's
    LKJ density is without its constant, and is shared among the term's correlations.
    """
    posterior, found = fit.posterior, priors_at_draws(fit)
    variables = {}
    for name, labels in _labels(fit).items():
        densities = [
            _log_density(found[label]) if label in found else np.zeros(fit.size) for label in labels
        ]
        variables[name] = np.column_stack(densities)
    for name, group, correlation in _correlations(fit):
        prior = next(p for p in fit.record.priors if p.label == f"{group_prefix(name, group)}_corr")
        eta, pairs = parse_prior(prior.prior, prior.label).arguments[0], correlation.shape[1]
        pairs = pairs * (pairs - 1) // 2
        share = (eta - 1) * np.linalg.slogdet(correlation)[1] / pairs
        variables[f"{storable(group_prefix(name, group))}_corr"] = np.tile(share[:, None], pairs)
    shaped = posterior[list(variables)].transpose(*SAMPLE_DIMS, ...)
    return shaped.copy(data={name: x.reshape(shaped[name].shape) for name, x in variables.items()})


def _log_density(one: PriorAtDraws) -> Array:
    return one.law.log_density(one.quantity, *one.support) - one.log_factor


def _labels(fit: Fitted) -> dict[str, list[str]]:
    """The labels of each variable that has priors, but for the correlations."""
    labels = {}
    for name in (parameter.name for parameter in fit.model.family.parameters):
        if (design := fit.model.designs.get(name)) is None:
            labels[name] = [name]
            continue
        labels[f"{name}_coef"] = [coefficient_label(name, column) for column in design.columns]
        for group in design.groups:
            prefix = group_prefix(name, group)
            labels[f"{storable(prefix)}_sd"] = [f"{prefix}_sd[{c}]" for c in group.columns]
    return labels


def _roots(fit: Fitted) -> list[tuple[str, GroupDesign, list[str], Array]]:
    """Each correlated term, its sds' labels, and a root of the covariance that has the priors."""
    terms, roots = {prior.label: dict(prior.terms) for prior in fit.record.priors}, []
    for name, design in fit.model.designs.items():
        for group in filter(is_correlated, design.groups):
            labels = [f"{group_prefix(name, group)}_sd[{column}]" for column in group.columns]
            weights = [[terms[a].get(b, float(a == b)) for b in labels] for a in labels]
            roots.append((name, group, labels, weights @ fit.group_factor(name, group)))
    return roots


def _correlations(fit: Fitted) -> list[tuple[str, GroupDesign, Array]]:
    found = []
    for name, group, _, root in _roots(fit):
        unit = root / np.linalg.norm(root, axis=2, keepdims=True)
        found.append((name, group, unit @ unit.swapaxes(1, 2)))
    return found


def priors_at_draws(fit: Fitted) -> dict[str, PriorAtDraws]:
    """Every prior but the correlations' and the constants."""
    model, variables = fit.model, fit.draws
    if model.family.underive:
        variables = model.family.underive(variables)
    draws = {
        label: values
        for name, labels in _labels(fit).items()
        for label, values in zip(labels, variables[name].reshape(fit.size, -1).T, strict=True)
    }
    sds = {
        label: np.linalg.norm(root[:, j], axis=1)
        for _, _, labels, root in _roots(fit)
        for j, label in enumerate(labels)
    }
    # The data's edge is part of the likelihood, and does not cut the prior.
    edges = {label for p in model.family.parameters if p.edge for label in edge_labels(model, p)}
    floor = model.spec.bounds[0] if isinstance(model.spec.bounds[0], float) else -np.inf
    factor = next((prior.factor for prior in fit.record.priors if prior.factor), None)
    log_factor = factor.log(draws) if factor else 0.0
    found = {}
    for prior in fit.record.priors:
        law = parse_prior(prior.prior, prior.label)
        if prior.label not in draws or law.name == "constant":
            continue
        quantity, support = draws[prior.label], law.support
        if prior.terms:
            combined = sum(weight * draws[label] for label, weight in prior.terms)
            quantity = sds.get(prior.label, combined)
        if prior.scales:
            label, own = prior.scales
            quantity = quantity if label == own else own.quantity(label.value(quantity))
            low, high = np.sort(own.quantity(prior.ends))
            support = (floor, np.inf) if prior.label in edges else (low, high)
        if prior.factor:
            quantity = law.arguments[1] + (quantity - law.arguments[1]) * np.exp(-log_factor)
        found[prior.label] = PriorAtDraws(
            prior, law, quantity, log_factor if prior.factor else 0.0, support
        )
    return found
