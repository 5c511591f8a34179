"""The priors as Stan data; see ``stan_models/include/priors.stan``."""

from typing import Any

import numpy as np

from pybstan.arrays import Array
from pybstan.families.links import LINKS
from pybstan.model.coordinates import Scale
from pybstan.model.default_priors import DF
from pybstan.model.layout import Layout
from pybstan.model.prior_factor import Follows


def prior_combinations(layout: Layout) -> Array:
    """Row j times the global values is what coordinate j's prior is about, on the link scale."""
    place = {c.label: j for j, c in enumerate(layout.coordinates)}
    weights = np.eye(len(layout.coordinates))
    for block in layout.blocks.values():
        for j in range(block.place.start, block.place.stop):
            for label, weight in layout.coordinates[j].prior.terms:
                weights[j, place[label]] = weight
    return np.asarray(weights @ layout.to_user)


def prior_data(layout: Layout) -> dict[str, Any]:
    combination = prior_combinations(layout)
    priors = {j: c.prior for j, c in enumerate(layout.coordinates) if not c.is_constant}
    student = [
        j
        for j, prior in priors.items()
        if not prior.stated and prior.law.name == "student_t" and prior.scale == Scale()
    ]
    student.sort(key=lambda j: priors[j].factor is None)
    _, centre, scale = np.reshape([priors[j].law.arguments for j in student], (-1, 3)).T
    other = {j: priors[j] for j in sorted(priors.keys() - set(student))}
    power = np.array([prior.scale.power for prior in other.values()])[:, None]
    codes = [[LINKS[p.scale.link].code, p.law.code, p.factor is not None] for p in other.values()]
    arguments = [
        [*(*p.law.arguments, 0, 0)[:3], p.scale.offset, p.scale.slope] for p in other.values()
    ]
    return _factor_data(layout) | {
        "A": len(student),
        "student_combination": combination[student] / scale[:, None],
        "student_centre": centre / scale,
        "student_df": DF,
        "student_widened": sum(priors[j].factor is not None for j in student),
        "R": len(other),
        "prior_combination": power * combination[list(other)],
        "prior": np.array(codes, int),
        "prior_arg": np.array(arguments, float),
    }


def _factor_data(layout: Layout) -> dict[str, Any]:
    factor, coordinate, term = layout.prior_factor, np.empty(0, int), np.empty((0, 3))
    if factor:
        place = {c.label: j for j, c in enumerate(layout.coordinates)}
        coordinate = np.array([place[label] for label in factor.labels])
        term = np.zeros((len(coordinate), 3))
        term[:, 0] = factor.weights @ layout.to_user[np.ix_(coordinate, coordinate)]
        if factor.follows == Follows.THRESHOLD:
            edges = [layout.coordinates[j].scale.offset for j in coordinate]
            term[:, 1], term[:, 2] = factor.sds, np.subtract(factor.medians, edges)
    return {
        "factor_kind": int(factor.follows) if factor else 0,
        "U": len(coordinate),
        "factor_coordinate": coordinate + 1,
        "factor_term": term,
        "log_limit": np.log(factor.limit) if factor else 0.0,
    }
