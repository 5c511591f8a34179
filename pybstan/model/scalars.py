"""The coordinates of parameters that are sampled as values, not as coefficients."""

from dataclasses import replace

import numpy as np

from pybstan.families.base import Guess, Parameter
from pybstan.model.coordinates import Coordinate, PriorTerm, Scale
from pybstan.model.edges import edges
from pybstan.model.model import Model
from pybstan.model.priors import Prior, parse_prior
from pybstan.model.stated import coefficient_label, with_prior


def scalar_coordinates(
    parameter: Parameter, guess: Guess, stated: dict[str, Prior], model: Model
) -> list[Coordinate]:
    """One coordinate for a parameter without a formula, or one per level for a threshold."""
    name = parameter.name
    step = min(guess.noise / np.sqrt(model.likelihood_weight.sum() + 1e-9), guess.spread)
    start = float(np.mean(guess.centre if guess.start is None else guess.start))
    if parameter.edge:
        return _gaps(parameter, guess, start, step, stated, model)
    scale = Scale(model.links[name].name)
    prior = _default(guess, scale, None)
    if prior.scale != scale:
        prior = replace(prior, about=f"{scale.link}({name})")
    one = Coordinate(name, scale, prior, start, step, *scale.values_within(*parameter.support))
    if name in stated:
        one = with_prior(one, stated[name], scale, None, model)
    for label, target, power in model.family.priors_on:
        if target == name and label in stated:
            one = with_prior(one, stated[label], replace(scale, power=power), label, model)
    return [one]


def _default(guess: Guess, scale: Scale, about: str | None) -> PriorTerm:
    if guess.prior:
        return PriorTerm(parse_prior(guess.prior, "default"), scale, about=about)
    if scale.link == "log":
        return PriorTerm(Prior("lognormal", (guess.centre, guess.spread)), scale, about=about)
    return PriorTerm(Prior("normal", (guess.centre, guess.spread)), Scale(), about=about)


def _gaps(
    parameter: Parameter,
    guess: Guess,
    start: float,
    step: float,
    stated: dict[str, Prior],
    model: Model,
) -> list[Coordinate]:
    """The log of the gap between the data's edge and the parameter, for each level."""
    design, side, floor = model.designs.get(parameter.name), parameter.edge, model.spec.bounds[0]
    labels = (
        [coefficient_label(parameter.name, c) for c in design.columns]
        if design
        else [parameter.name]
    )
    support = (floor if isinstance(floor, float) else -np.inf, np.inf)
    now = edges(model, parameter, len(model.table))
    first = edges(model, parameter, model.spec.reference_rows)
    partners = {p.name for p in model.family.parameters if p.edge and p != parameter}
    coordinates = []
    for label, edge, reference in zip(labels, now.tolist(), first.tolist(), strict=True):
        about = f"{reference:.12g} - {label}" if side < 0 else f"{label} - {reference:.12g}"
        prior = _default(guess, Scale("log", abs(edge - reference)), about)
        if guess.taper:
            about = f"{about} (tapered off past {guess.taper:.3g})"
            prior = replace(prior, about=about, taper=guess.taper)
        scale = Scale("log", edge, side)
        if label in stated and model.spec.prior_only and partners <= set(stated):
            # With no likelihood, the data set no edge.
            scale, start, step = Scale(), edge, float(np.exp(guess.centre))
        one = Coordinate(label, scale, prior, start, step, *scale.values_within(*support))
        coordinates.append(
            with_prior(one, stated[label], scale, None, model) if label in stated else one
        )
    return coordinates
