"""The priors and the ranges of the coordinates, as Stan data."""

from typing import Any

import numpy as np
from scipy.special import logit

from pybstan.arrays import Array
from pybstan.families.links import LINKS
from pybstan.model.coordinates import Coordinate, PriorTerm, Scale
from pybstan.model.layout import Layout
from pybstan.model.priors import Prior


def is_plain_normal(coordinate: Coordinate) -> bool:
    prior = coordinate.prior
    return not prior.stated and prior.law.name == "normal" and prior.scale == Scale()


def prior_data(layout: Layout) -> dict[str, Any]:
    coordinates = layout.coordinates
    normal = [j for j, c in enumerate(coordinates) if is_plain_normal(c)]
    other = [j for j, c in enumerate(coordinates) if not (is_plain_normal(c) or c.is_constant)]
    terms = [coordinates[j].prior for j in other]
    for j, c in enumerate(coordinates):
        if c.prior.taper:
            # A gamma of shape 0 cancels the Jacobian that Stan adds, and leaves the exponential.
            other.append(j)
            terms.append(PriorTerm(Prior("gamma", (0, 1 / c.prior.taper)), Scale("log")))
    stated = np.array([term.stated for term in terms], bool)[:, None]
    power = np.array([term.scale.power for term in terms])[:, None]
    arguments = [
        [*(*term.law.arguments, 0, 0)[:3], term.scale.offset, term.scale.slope] for term in terms
    ]
    return {
        "A": len(normal),
        "normal_coordinate": np.array(normal, int) + 1,
        "normal_mean": np.array([coordinates[j].prior.law.arguments[0] for j in normal]),
        "normal_sd": np.array([coordinates[j].prior.law.arguments[1] for j in normal]),
        "R": len(other),
        "prior_default": ~stated * power * np.eye(len(coordinates))[other],
        "prior_stated": stated * power * layout.to_user[other],
        "prior": np.array([[LINKS[t.scale.link].code, t.law.code] for t in terms], int),
        "prior_arg": np.array(arguments, float),
    }


def range_data(layout: Layout, start: Array, widening: Array) -> dict[str, Any]:
    """Starts, steps and bounds. A bounded coordinate's step is on its transform's scale."""
    step = np.array([c.step for c in layout.coordinates])
    bounded, bounds = [], []
    for j, c in enumerate(layout.coordinates):
        if c.is_free:
            continue
        low = c.low if c.after is None else max(c.low, start[c.after])
        below, above = start[j] - low, c.high - start[j]
        place = 0.0
        if not c.is_constant:
            place = logit(below / (below + above)) if below + above < np.inf else min(below, above)
            step[j] = min(1.0, step[j] / min(below, above))
        bounded.append([j + 1, 0 if c.after is None else c.after + 1])
        bounds.append([c.low, c.high, place])
    return {
        "stretch": np.column_stack([start[: len(step)], step, widening]),
        "B": len(bounded),
        "bounded": np.array(bounded, int),
        "bounds": np.array(bounds, float),
    }
