"""A group term's columns, and the coordinates of its sds and correlations."""

from collections.abc import Mapping

import numpy as np

from pybstan.arrays import Array, weighted_sd
from pybstan.errors import InputError
from pybstan.families.base import Guess
from pybstan.limits import MAX_GROUP_COLUMNS, MAX_GROUP_EFFECTS
from pybstan.model.coordinates import Coordinate, PriorTerm, Scale
from pybstan.model.default_priors import DEFAULT_CORRELATION
from pybstan.model.design import INTERCEPT, GroupDesign
from pybstan.model.leverage import spreads_and_weights
from pybstan.model.model import Model
from pybstan.model.orthogonal import check_rank, standardise
from pybstan.model.pilot import GroupColumns
from pybstan.model.priors import Prior
from pybstan.model.stated import (
    group_prefix,
    is_correlated,
    with_prior,
)


def group_columns(
    name: str, group: GroupDesign, weight: Array, stated: dict[str, Prior]
) -> tuple[GroupColumns, Array]:
    assert group.levels is not None
    by, levels, width = group.term.name, len(group.level_names), len(group.columns)
    if levels < 2:
        raise InputError(f'The grouping "{by}" is constant: it has one level. Remove its term.')
    if width > MAX_GROUP_COLUMNS or levels * width > MAX_GROUP_EFFECTS:
        raise InputError(
            f'The grouping "{by}" has {levels:,} levels with {width} effects each; the limits are '
            f"{MAX_GROUP_COLUMNS} effects a level and {MAX_GROUP_EFFECTS:,} in all. If it is an "
            "ID, remove its term; otherwise use fewer effects or coarser groups."
        )
    intercept = group.columns[0] == INTERCEPT
    check_rank(group, weight, name)
    weight = weight * spreads_and_weights(group, weight)[1]
    # A default prior is about the effects at the mean predictors, so that shifting x changes
    # nothing. A stated one is about the effects at x = 0.
    prefix = group_prefix(name, group)
    about_zero = {f"{prefix}_sd[{INTERCEPT}]", f"{prefix}_corr"} & set(stated)
    to_user = standardise(
        group.matrix, weight, intercept and is_correlated(group) and not about_zero
    )
    return GroupColumns(group.levels.codes.astype(int), levels, group.matrix @ to_user), to_user


def spread_coordinates(
    name: str,
    group: GroupDesign,
    to_user: Array,
    guess: Guess,
    effects: Array,
    defaults: Mapping[str, PriorTerm],
    stated: Mapping[str, Prior],
    model: Model,
) -> list[Coordinate]:
    """The coordinates of a term's log sds, then of its partial correlations."""
    prefix, (levels, width) = group_prefix(name, group), effects.shape
    step = 1.0 if model.spec.prior_only else 1 / np.sqrt(levels)
    coordinates = []
    for j, column in enumerate(group.columns):
        label, scale = f"{prefix}_sd[{column}]", Scale("log", slope=to_user[j, j])
        sd = max(
            weighted_sd(effects[:, j], np.ones(levels)), min(0.1 * guess.noise, guess.spread / 25)
        )
        one = Coordinate(label, scale, defaults[label], np.log(sd), step)
        if label in stated:
            one = with_prior(one, stated[label], scale, None, model)
        coordinates.append(one)
    if is_correlated(group):
        lkj = stated.get(f"{prefix}_corr", DEFAULT_CORRELATION)
        for _, k in zip(*np.tril_indices(width, -1), strict=True):
            # Independent betas on the partial correlations make the LKJ law (Lewandowski 2009).
            shape = lkj.arguments[0] + (width - 2 - k) / 2
            prior = PriorTerm(Prior("beta", (shape, shape)), Scale("logit"))
            coordinates.append(Coordinate(f"{prefix}_corr", Scale("logit"), prior, 0.0, 2 * step))
    return coordinates
