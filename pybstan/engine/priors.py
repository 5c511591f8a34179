"""The priors as the engine's data; see ``priors.stan``."""

import numpy as np

from pybstan.arrays import Array, StanData
from pybstan.engine.codes import code, matrix, stacked
from pybstan.engine.layout import Layout
from pybstan.engine.series import lag_prior_data
from pybstan.families.links import Scale
from pybstan.model.priors.distributions import DF
from pybstan.model.priors.in_force import Follows


def prior_combinations(layout: Layout) -> Array:
    """Row j times the global values is what coordinate j's prior is about, on the link scale."""
    weights = np.eye(len(layout.coordinates))
    for block in layout.blocks.values():
        for j in range(block.place.start, block.place.stop):
            for label, weight in layout.coordinates[j].prior.terms:
                weights[j, layout.places[label]] = weight
    return np.asarray(weights @ layout.to_user)


def prior_data(layout: Layout) -> StanData:
    combination = prior_combinations(layout)
    moving = {j: c for j, c in enumerate(layout.coordinates) if not c.is_constant}
    priors = {j: c.prior.distribution for j, c in moving.items()}
    student = [
        j
        for j, c in moving.items()
        if not c.prior.stated and priors[j].name == "student_t" and c.prior_scale == Scale()
    ]
    student.sort(key=lambda j: moving[j].prior.factor is None)
    _, centre, scale = np.reshape([priors[j].arguments for j in student], (-1, 3)).T
    other = {j: moving[j].prior_scale for j in sorted(moving.keys() - set(student))}
    codes = [
        {"link": code("link", own.link), "prior": code("prior", priors[j].name)}
        | {"widened": moving[j].prior.factor is not None}
        for j, own in other.items()
    ]
    arguments = np.reshape([(*priors[j].arguments, 0, 0)[:3] for j in other], (-1, 3))
    offset, slope, power = np.reshape(
        [(s.offset, s.slope, s.power) for s in other.values()], (-1, 3)
    ).T
    of_lags = [layout.definition.priors[layout.coordinates[j].label] for j in layout.lags]
    return (
        _factor_data(layout)
        | lag_prior_data(of_lags, layout.lags)
        | {
            "n_student": len(student),
            "student_combination": combination[student] / scale[:, None],
            "student_centre": centre / scale,
            "student_df": DF,
            "student_widened": sum(moving[j].prior.factor is not None for j in student),
            "n_other": len(other),
            "other_combination": power[:, None] * combination[list(other)],
            "other": stacked("other", codes),
            "other_arg": np.column_stack([arguments, matrix("arg", offset=offset, slope=slope)]),
        }
    )


def _factor_data(layout: Layout) -> StanData:
    factor = layout.definition.factor
    coordinate = np.array([layout.places[label] for label in factor.labels] if factor else [], int)
    weight = sd = median = np.zeros(len(coordinate))
    if factor:
        weight = factor.weights @ layout.to_user[np.ix_(coordinate, coordinate)]
        if factor.follows == Follows.THRESHOLD:
            edges = [layout.coordinates[j].scale.offset for j in coordinate]
            sd, median = np.array(factor.sds), np.subtract(factor.medians, edges)
    return {
        "factor_follows": code("follows", Follows(factor.follows if factor else 0).name),
        "n_factor_terms": len(coordinate),
        "factor_coordinate": coordinate + 1,
        "factor": matrix("factor", weight=weight, sd=sd, median=median),
        "log_limit": np.log(factor.limit) if factor else 0.0,
    }
