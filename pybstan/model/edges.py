"""The edges that the data set for a parameter which lies beyond every y, such as a threshold."""

from dataclasses import replace

import numpy as np
import xarray as xr

from pybstan.arrays import Array
from pybstan.errors import InputError
from pybstan.families.base import Kind, Observations, Parameter
from pybstan.model.model import Model
from pybstan.model.stated import coefficient_label


def edge_labels(model: Model, parameter: Parameter) -> list[str]:
    if design := model.designs.get(parameter.name):
        return [coefficient_label(parameter.name, column) for column in design.columns]
    return [parameter.name]


def edge_levels(model: Model, parameter: Parameter) -> Array:
    """For each row, which of the parameter's values is its own."""
    design = model.designs.get(parameter.name)
    if design is None:
        return np.zeros(len(model.table), int)
    if not np.isin(design.matrix, (0, 1)).all() or (design.matrix.sum(axis=1) != 1).any():
        raise InputError(
            f'"{parameter.name}" is one value, or one per level of a factor. If the column holds '
            f'numbers that name levels, write "{parameter.name} ~ 0 + C(site)".'
        )
    return np.asarray(design.matrix.argmax(axis=1))


def edges(model: Model, parameter: Parameter, count: int) -> Array:
    """Each level's edge in the first `count` rows: the parameter must lie strictly beyond it."""
    rows, levels = model.observations.take(slice(count)), edge_levels(model, parameter)[:count]
    # A forgotten row sets only the edge of a level that has no other.
    counts = model.row_weight[:count] > 0
    counts |= (rows.weight > 0) & (np.bincount(levels, counts)[levels] == 0)
    inward = np.where(counts, rows.high if parameter.edge < 0 else -rows.low, np.inf)
    nearest = np.full(levels.max() + 1, np.inf)
    np.minimum.at(nearest, levels, inward)
    if np.isinf(nearest).any():
        raise InputError(
            f'Nothing limits "{parameter.name}": all of its rows in "{model.response}" are '
            "censored on the far side. Add rows that were measured."
        )
    return -parameter.edge * nearest


def within_edges(model: Model, count: int) -> Observations:
    """The first `count` rows, with the edges in place of the bounds, and what they still weigh."""
    rows = replace(model.observations.take(slice(count)), weight=model.row_weight[:count])
    for parameter in model.family.parameters:
        if parameter.edge:
            edge = edges(model, parameter, count)[edge_levels(model, parameter)[:count]]
            rows = replace(rows, lower=edge) if parameter.edge < 0 else replace(rows, upper=edge)
    return rows


def ties_at_edge(model: Model) -> list[tuple[Parameter, int, float, Array]]:
    """Each threshold whose smallest y is repeated: its level, its edge, and its rows' excess."""
    if not model.family.log_excess or model.spec.prior_only:
        return []
    parameter = next(p for p in model.family.parameters if p.edge)
    rows, levels = within_edges(model, len(model.table)), edge_levels(model, parameter)
    tied = np.bincount(levels, rows.weight * (rows.y == rows.lower) * (rows.kind == Kind.EXACT))
    return [
        (parameter, level, rows.lower[levels == level][0], (rows.y - rows.lower)[levels == level])
        for level in np.flatnonzero(tied > 1).tolist()
    ]


def spike_problems(model: Model, posterior: xr.Dataset) -> list[str]:
    """A repeated minimum can pull a threshold into the likelihood's spike just below it."""
    problems = []
    for parameter, level, edge, excess in ties_at_edge(model):
        own = posterior.get(parameter.name)
        draws = (
            posterior[f"{parameter.name}_coef"].values[..., level] if own is None else own.values
        )
        if np.mean(edge - draws < 0.01 * excess[excess > 0].min(initial=np.inf)) > 0.2:
            problems.append(
                f'The smallest value of "{model.response}", {edge:.12g}, is repeated, and the '
                "threshold has collapsed onto it. If y was rounded, give its step as resolution=; "
                "if that value is a detection limit, use censored=."
            )
    return problems
