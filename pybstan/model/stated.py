"""Which of the user's priors goes with which label."""

from dataclasses import replace

import numpy as np

from pybstan.errors import InputError, listing, unknown
from pybstan.model.coordinates import Coordinate, PriorTerm, Scale
from pybstan.model.design import INTERCEPT, GroupDesign
from pybstan.model.model import Model
from pybstan.model.priors import Prior, parse_prior


def coefficient_label(parameter: str, column: str) -> str:
    return f"{parameter}_coef[{column}]"


def group_prefix(parameter: str, group: GroupDesign) -> str:
    return f"{parameter}_{group.term.name}"


def is_correlated(group: GroupDesign) -> bool:
    return group.term.correlated and len(group.columns) > 1


def prior_labels(model: Model) -> dict[str, list[str]]:
    """Every key that `priors=` takes, with the labels that it stands for; wider keys first."""
    wide: dict[str, list[str]] = {}
    single: list[str] = []
    for parameter in model.family.parameters:
        name, design = parameter.name, model.designs.get(parameter.name)
        if design is None:
            single += [name] * parameter.takes_prior
            if parameter.alias:
                wide.setdefault(parameter.alias, []).append(name)
            continue
        single += [coefficient_label(name, column) for column in design.columns]
        slopes = [coefficient_label(name, c) for c in design.columns if c != INTERCEPT]
        if slopes:
            wide[f"{name}_coef"] = slopes
        for group in design.groups:
            prefix = group_prefix(name, group)
            wide[f"{prefix}_sd"] = [f"{prefix}_sd[{column}]" for column in group.columns]
            single += wide[f"{prefix}_sd"] + [f"{prefix}_corr"] * is_correlated(group)
    for label, name, _ in model.family.priors_on:
        if name in single and model.links[name].name == "log":
            single.append(label)
    return wide | {label: [label] for label in single}


def stated_priors(model: Model) -> dict[str, Prior]:
    """The stated prior of each label that has one."""
    valid = prior_labels(model)
    unspaced = {key.replace(" ", ""): key for key in valid}
    given = {}
    for key, text in model.spec.priors.items():
        found = key if key in valid else unspaced.get(key.replace(" ", ""))
        if found is None:
            raise unknown("label in priors=:", key, valid)
        given[found] = parse_prior(text, key)
        if (given[found].name == "lkj") != found.endswith("_corr"):
            raise InputError(
                f'The prior "{text}" does not suit "{key}": correlations take lkj(eta), and '
                f"nothing else does. The labels are: {listing(list(valid), 40)}."
            )
    for label, name, _ in model.family.priors_on:
        if label in given and name in given:
            raise InputError(f'"{label}" and "{name}" are one parameter. State a prior for one.')
    return {label: given[key] for key, labels in valid.items() if key in given for label in labels}


def with_prior(
    coordinate: Coordinate, law: Prior, scale: Scale, about: str | None, model: Model
) -> Coordinate:
    """A coordinate under a stated prior, with its range cut to the prior's support."""
    low, high = scale.values_within(*law.support)
    if law.name == "constant":
        possible = coordinate.low < low < coordinate.high
    else:
        low, high = max(low, coordinate.low), min(high, coordinate.high)
        possible = low < high
    if not possible:
        ends = np.sort(scale.quantity(np.array([coordinate.low, coordinate.high])))
        raise InputError(
            f'The support of the prior {law} excludes "{about or coordinate.label}", which '
            "must lie "
            f"strictly between {ends[0]:.12g} and {ends[1]:.12g}. Choose a prior that covers that "
            f"range. The labels are: {listing(list(prior_labels(model)), 40)}."
        )
    return replace(coordinate, prior=PriorTerm(law, scale, True, about), low=low, high=high)
