"""The default priors. They are about the model's own quantities, and know nothing of the sampler.

Their numbers are rounded to three digits of their scale, so that they are exactly as shown.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pybstan.arrays import Array, weighted_median, weighted_sd
from pybstan.families.base import LARGE_EFFECT, POSITIVE, Guess, Guesses, Parameter
from pybstan.families.censoring import uncensored
from pybstan.model.combinations import Combinations, combinations_of
from pybstan.model.coordinates import PriorTerm, Scale
from pybstan.model.design import INTERCEPT, GroupDesign
from pybstan.model.edges import edge_labels, edge_levels, edges, within_edges
from pybstan.model.leverage import spreads_and_weights
from pybstan.model.m_estimate import has_wild_values
from pybstan.model.model import Model
from pybstan.model.pilot import Pilot
from pybstan.model.prior_factor import Follows, PriorFactor
from pybstan.model.priors import Prior, parse_prior
from pybstan.model.stated import coefficient_label, group_prefix
from pybstan.rounding import to_scale

DF = 4
"""The degrees of freedom of every default Student-t."""
DEFAULT_CORRELATION = Prior("lkj", (2,))
AT_MEANS = " at the mean predictors"
FEW_ROWS = 5
"""A level with fewer rows says too little about its own sd."""


def student(centre: float, scale: float) -> Prior:
    return Prior("student_t", (DF, to_scale(centre, scale), to_scale(scale, scale)))


def default_priors(
    model: Model,
    guesses: Guesses,
    centres: Mapping[str, Array],
    groups: list[tuple[str, GroupDesign, Array]],
    stated: Mapping[str, Prior],
    pilot: Pilot,
) -> dict[str, PriorTerm]:
    """The default of every label but the correlations, from the reference rows.

    Parameters
    ----------
    centres
        For each parameter with coefficients, those that make its predictor its guess's centre.
    groups
        Each group term's parameter and design, and the matrix that standardises its columns.
    pilot
        The first parameter's.
    """
    weight = model.design_weight[: model.spec.reference_rows]
    combined = {
        name: combinations_of(
            model.designs[name], weight, np.array([x in stated for x in _labels(model, name)])
        )
        for name in centres
    }
    factor, location = _factor(model, guesses, combined, stated), model.family.parameters[0].name
    priors: dict[str, PriorTerm] = {}
    for parameter in model.family.parameters:
        name, guess = parameter.name, guesses[parameter.name]
        if parameter.edge:
            priors |= _edge_priors(model, parameter)
        elif name in combined:
            own = factor if name == location else None
            priors |= _coefficient_priors(
                model, parameter, guess, combined[name], centres[name], own
            )
        else:
            priors[name] = _scalar_prior(name, guess, Scale(model.links[name].name))
            if (floor := parameter.floor_if_wild) and has_wild_values(
                model, pilot, guesses[location]
            ):
                about = f"{name}, at least {floor:g} beside wild values of y,"
                priors[name] = replace(priors[name], about=about, floor=floor)
    for name, group, to_user in groups:
        own = factor if name == location else None
        priors |= _sd_priors(model, name, group, to_user, guesses[name], own)
    return priors


def _labels(model: Model, name: str) -> list[str]:
    return [coefficient_label(name, column) for column in model.designs[name].columns]


def _scalar_prior(name: str, guess: Guess, scale: Scale) -> PriorTerm:
    if guess.prior:
        return PriorTerm(parse_prior(guess.prior, name), scale)
    about = None if scale == Scale() else f"{scale.link}({name})"
    return PriorTerm(student(guess.centre, guess.spread), Scale(), about=about)


def _coefficient_priors(
    model: Model,
    parameter: Parameter,
    guess: Guess,
    combined: Combinations,
    centre: Array,
    factor: PriorFactor | None,
) -> dict[str, PriorTerm]:
    design, labels = model.designs[parameter.name], _labels(model, parameter.name)
    on_ridge, spread, priors = ridge_columns(model, design.matrix), combined.spread, {}
    for j, (label, row) in enumerate(zip(labels, combined.weights, strict=True)):
        is_level = j == combined.level
        weights = {
            labels[k]: rounded
            for k in dict.fromkeys([j, *np.flatnonzero(row)])
            if (rounded := to_scale(row[k], abs(row[k]) if k == j else spread[k] / spread[j]))
        }
        # A level of a factor that is too rare to show in three digits still needs its own weight.
        weights = {label: row[j]} | weights
        place = sum(centre[labels.index(own)] * weight for own, weight in weights.items())
        terms = () if weights == {label: 1} else tuple(weights.items())
        about, suffix = _written(weights), ""
        if is_level and terms and design.has_intercept:
            about, suffix = label, AT_MEANS
        size = (is_level and guess.level_spread) or guess.spread
        law, scale = student(place, size / spread[j]), Scale()
        if is_level and parameter.support == POSITIVE and model.links[parameter.name].name == "log":
            # What an offset adds on average is part of the parameter.
            law = parse_prior(guess.prior, label)
            slope = float(f"{np.exp(guess.centre - place):.3g}")
            scale, about = Scale("log", slope=slope), _written({f"exp({about})": slope})
        widened = factor and (factor.follows == Follows.SIGMA or (on_ridge[j] and not is_level))
        priors[label] = PriorTerm(
            law, scale, False, about + suffix, terms, factor if widened else None
        )
    return priors


def _written(weights: Mapping[str, float], most: int = 4) -> str:
    """A weighted sum of labels, such as ``a - 2.5 * b``."""
    parts = [
        f"{'-' if weight < 0 else '+'} {f'{abs(weight):.12g} * ' * (abs(weight) != 1)}{label}"
        for label, weight in list(weights.items())[:most]
    ]
    rest = [f"+ {len(weights) - most:,} more terms"] * (len(weights) > most)
    return " ".join(parts + rest).removeprefix("+ ")


def _sd_priors(
    model: Model,
    name: str,
    group: GroupDesign,
    to_user: Array,
    guess: Guess,
    factor: PriorFactor | None,
) -> dict[str, PriorTerm]:
    """A location's sds have a scale of one sd of y, since groups cannot vary more than y does."""
    assert group.levels is not None
    weight = model.design_weight[: model.spec.reference_rows]
    spread, mallows = spreads_and_weights(group, weight)
    if group.columns[0] != INTERCEPT:
        mean = np.average(group.matrix[: len(weight)], axis=0, weights=weight * mallows)
        spread = np.maximum(spread, np.abs(mean))
    labels = [f"{group_prefix(name, group)}_sd[{column}]" for column in group.columns]
    on_ridge, priors = ridge_columns(model, group.matrix, group.levels.codes), {}
    for j, label in enumerate(labels):
        # The intercept's sd is that of the effects combined with these weights.
        means = -to_user[j] / np.diag(to_user)
        terms = tuple((labels[k], float(means[k])) for k in np.flatnonzero(means) if k > j)
        priors[label] = PriorTerm(
            student(0, guess.spread / LARGE_EFFECT / spread[j]),
            Scale("log", slope=to_user[j, j]),
            about=label + AT_MEANS if terms else None,
            terms=((label, 1.0), *terms) if terms else (),
            factor=factor if on_ridge[j] else None,
        )
    return priors


def ridge_columns(model: Model, matrix: Array, codes: Array | None = None) -> Array:
    """Which of the location's columns have effects that grow along the ridge.

    With a threshold, they are those that vary within its levels. The others only set each level's
    scale. `codes` are a group term's levels.
    """
    if not model.family.log_excess:
        return np.ones(matrix.shape[1], bool)
    levels = edge_levels(model, model.family.parameters[-1])[: model.spec.reference_rows]
    _, first, level = np.unique(levels, return_index=True, return_inverse=True)
    varies = (matrix[: len(levels)] != matrix[first[level]]).any(axis=0)
    return np.asarray(
        varies | (codes is not None and (codes[: len(levels)] != codes[first[level]]).any())
    )


def _level_summaries(model: Model, parameter: Parameter) -> tuple[Array, Array, Array]:
    """For each of an edge's levels: its rows' weight, and the median and sd of their y."""
    rows = within_edges(model, model.spec.reference_rows)
    levels, y = edge_levels(model, parameter)[: len(rows.y)], np.maximum(rows.typical, rows.lower)
    weight = model.design_weight[: len(y)]
    filled, unseen = uncensored(rows, y)
    overall = np.sqrt(weighted_sd(filled, rows.weight) ** 2 + unseen)
    stretch = max(1.0, overall / (weighted_sd(y, rows.weight) or overall))
    summaries = []
    for own in (levels == level for level in range(levels.max() + 1)):
        count, sd = weight[own].sum(), stretch * weighted_sd(y[own], weight[own])
        sd = sd if sd and count >= FEW_ROWS else max(sd, overall)
        summaries.append((count, weighted_median(y[own], weight[own]), sd))
    count, median, sd = np.transpose(summaries)
    return count, median, sd


def _edge_priors(model: Model, parameter: Parameter) -> dict[str, PriorTerm]:
    """Flat as far as the rows can tell a threshold from none, so that many do not add up.

    A location's flat prior is its right Haar measure, and leaves the shape's posterior that of a
    proper likelihood. Each prior that fell off sooner would push a shared sigma up.
    """
    count, _, sd = _level_summaries(model, parameter)
    first = edges(model, parameter, model.spec.reference_rows)
    now = edges(model, parameter, len(model.table))
    return {
        label: PriorTerm(
            student(first[level], 2 * np.sqrt(count.sum()) * sd[level]),
            Scale("log", float(now[level]), parameter.edge),
        )
        for level, label in enumerate(edge_labels(model, parameter))
    }


def _factor(
    model: Model,
    guesses: Guesses,
    combined: Mapping[str, Combinations],
    stated: Mapping[str, Prior],
) -> PriorFactor | None:
    first, *others = model.family.parameters
    if model.family.log_excess:
        labels = tuple(edge_labels(model, others[-1]))
        if model.spec.prior_only and not stated.keys().isdisjoint(labels):
            return None  # Such a threshold may lie above the data.
        count, median, sd = _level_summaries(model, others[-1])
        # A little above the median, which may be the edge itself.
        medians = tuple(map(to_scale, median + 0.01 * sd, sd))
        sds = tuple(map(to_scale, sd, sd))
        text = f"log(1 + {sds[0]:.12g} / ({medians[0]:.12g} - {labels[0]}))"
        if len(labels) > 1:
            text = f"mean(log(1 + sd(y) / (median(y) - {others[-1].name})))"
        shares = tuple((count / count.sum()).tolist())
        return PriorFactor(Follows.THRESHOLD, text, labels, shares, sds, medians)
    limit = guesses[first.name].ceiling
    if np.isinf(limit) or model.links[name := others[0].name].name != "log":
        return None
    limit = to_scale(limit, limit)
    text = f"sqrt(1 + ({name} / {limit:.12g})^4)"
    if name not in combined:
        return PriorFactor(Follows.SIGMA, text, (name,), (1.0,), limit=limit)
    if (offset := model.designs[name].offset) is not None:
        weight = model.design_weight[: model.spec.reference_rows]
        limit /= float(np.exp(np.average(offset[: len(weight)], weights=weight)))
    labels, means = tuple(_labels(model, name)), tuple(combined[name].mean.tolist())
    return PriorFactor(Follows.SIGMA, text, labels, means, limit=limit, logged=True)
