"""The coordinates of parameters that are sampled as values, not as coefficients."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pybstan.families.base import Guess, Parameter
from pybstan.model.coordinates import Coordinate, PriorTerm, Scale
from pybstan.model.edges import edge_labels, edge_levels, ties_at_edge
from pybstan.model.model import Model
from pybstan.model.priors import Prior
from pybstan.model.stated import with_prior
from pybstan.rounding import to_scale

LEAST_GAP = 1e-3
"""Under a repeated minimum, as a share of the distance to the next y."""


def scalar_coordinates(
    parameter: Parameter,
    guess: Guess,
    defaults: Mapping[str, PriorTerm],
    stated: Mapping[str, Prior],
    model: Model,
) -> list[Coordinate]:
    """One coordinate for a parameter without a formula, or one per level for a threshold."""
    name = parameter.name
    step = min(guess.noise / np.sqrt(model.likelihood_weight.sum() + 1e-9), guess.spread)
    if parameter.edge:
        return _gaps(parameter, guess, step, defaults, stated, model)
    start = float(np.mean(guess.centre if guess.start is None else guess.start))
    scale = Scale(model.links[name].name)
    low, high = parameter.support
    ends = scale.values_within(low if name in stated else max(low, defaults[name].floor), high)
    one = Coordinate(name, scale, defaults[name], start, step, *ends)
    if name in stated:
        one = with_prior(one, stated[name], scale, None, model)
    for label, target, power in model.family.priors_on:
        if target == name and label in stated:
            one = with_prior(one, stated[label], replace(scale, power=power), label, model)
    return [one]


def _gaps(
    parameter: Parameter,
    guess: Guess,
    step: float,
    defaults: Mapping[str, PriorTerm],
    stated: Mapping[str, Prior],
    model: Model,
) -> list[Coordinate]:
    """The log of the gap between the data's edge and the parameter, for each level."""
    floor, levels = model.spec.bounds[0], edge_levels(model, parameter)
    support = (floor if isinstance(floor, float) else -np.inf, np.inf)
    rough = np.broadcast_to(guess.centre if guess.start is None else guess.start, len(levels))
    starts = np.bincount(levels, rough) / np.bincount(levels)
    partners = {p.name for p in model.family.parameters if p.edge and p != parameter}
    tied = {level: excess[excess > 0] for _, level, _, excess in ties_at_edge(model)}
    coordinates = []
    for level, label in enumerate(edge_labels(model, parameter)):
        prior, start = defaults[label], float(starts[level])
        low, high = prior.scale.values_within(*support)
        one = Coordinate(label, prior.scale, prior, start, step, low, high)
        if label in stated and model.spec.prior_only and partners <= set(stated):
            # With no likelihood, the data set no edge.
            one = Coordinate(label, Scale(), prior, prior.scale.offset, np.exp(start), *support)
        if label in stated:
            one = with_prior(one, stated[label], one.scale, None, model)
        elif level in tied:
            # The likelihood's spike at a repeated minimum would make the posterior improper.
            least = LEAST_GAP * min(tied[level].min(initial=prior.law.arguments[-1]), np.exp(high))
            least = to_scale(least, least)
            about = f"{label}, at least {least:.3g} below the repeated minimum,"
            one = replace(one, prior=replace(prior, about=about), low=np.log(least))
        coordinates.append(one)
    return coordinates
