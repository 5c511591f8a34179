"""A surrogate that is fitted at given points."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pybstan.arrays import Array, StanData
from pybstan.engine.layout import Layout
from pybstan.engine.surrogate.groups import Grouping, GroupPolynomials, fit_groups
from pybstan.engine.surrogate.inputs import Inputs
from pybstan.engine.surrogate.lattice import draw_effects, integrated_gradients, mass_missed
from pybstan.engine.surrogate.polynomial import directions_seen, fit_polynomial
from pybstan.engine.target import Target

MOST_MISSED = 0.002
"""The share of a group's conditional distribution that may lie beyond its lattice."""


@dataclass(frozen=True)
class Surrogate:
    """Stan's data for it, and how Stan's draws become the model's values."""

    data: StanData
    # Which of the model's values Stan's draws hold.
    sampled: Array
    inputs: Inputs
    groups: GroupPolynomials | None

    @property
    def drawn(self) -> tuple[str, ...]:
        """The posterior's variables that are drawn afterwards, given the others."""
        return self.groups.grouping.variables if self.groups else ()

    def completed(self, draws: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """All the values, and the log of any drawn effects' prior over their proposal."""
        values = np.zeros((len(draws), len(self.sampled)))
        values[:, self.sampled] = draws
        if self.groups is None:
            return values, np.zeros(len(draws))
        return values, draw_effects(self.groups, self.inputs.at(values), values, rng)


def fit_surrogate(
    target: Target, grouping: Grouping | None, values: Array, rng: np.random.Generator
) -> Surrogate | None:
    """With a grouping's effects integrated out, if one is given. None where it cannot hold."""
    try:
        with np.errstate(all="ignore"):
            found = _fitted(target, grouping, values, rng)
    except np.linalg.LinAlgError:  # Some points lie so far out that their powers overflow.
        return None
    return found if found and all(np.isfinite(x).all() for x in found.data.values()) else None


def _fitted(
    target: Target, grouping: Grouping | None, values: Array, rng: np.random.Generator
) -> Surrogate | None:
    places = input_places(target.layout, grouping)
    places = places[np.ptp(values[:, places], axis=0) > 0]
    if not len(places) or not (inputs := Inputs.fitted(target, values, places)):
        return None
    values = inputs.off_the_flat(values)
    heights, by_value = target.likelihood_gradients(values)
    if (usable := np.isfinite(heights)).mean() < 0.9:
        return None
    values, heights, by_value = values[usable], heights[usable], by_value[usable]
    x, scalars = inputs.at(values), len(inputs.sign) + int((places >= target.layout.size).sum())
    seen = directions_seen(x[:, scalars:], by_value[:, inputs.places[scalars:]])
    sampled, added, groups = np.ones(values.shape[1], bool), np.zeros_like(x), None
    if grouping:
        if not (groups := fit_groups(target, grouping, inputs, values, rng)):
            return None
        if not mass_missed(groups, x, values, target.layout.model.family.robust, rng) < MOST_MISSED:
            return None
        sampled[grouping.effects] = False
        added, of_factor = integrated_gradients(groups, x, values, by_value, rng)
        by_value[:, grouping.factor[2]] = of_factor
    gradient = inputs.gradient(x, by_value) + added
    data = fit_polynomial(x, inputs.value(x, heights), gradient, scalars, seen)
    return Surrogate(data | inputs.data(sampled), sampled, inputs, groups)


def input_places(layout: Layout, grouping: Grouping | None) -> Array:
    """The coordinates, less sds and correlations. A grouping's factor replaces its effects."""
    parts: list[Any] = [*(block.place for block in layout.blocks.values()), layout.lags]
    places = np.r_[*parts, np.arange(len(layout.coordinates), layout.size)]
    if grouping is None:
        return np.asarray(places)
    return np.asarray(np.r_[grouping.factor[2], places[~np.isin(places, grouping.effects)]])
