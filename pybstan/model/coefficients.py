"""The coordinates of a predictor's coefficients."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pybstan.arrays import Array
from pybstan.families.base import Guess
from pybstan.model.coordinates import Coordinate, PriorTerm, Scale
from pybstan.model.default_priors import ridge_columns
from pybstan.model.leverage import spreads_and_weights
from pybstan.model.model import Model
from pybstan.model.orthogonal import BOUNDED, EARLY, FREE, Basis, check_rank, orthogonalise
from pybstan.model.pilot import Pilot
from pybstan.model.priors import Prior
from pybstan.model.stated import coefficient_label, with_prior


def basis_of(model: Model, name: str, stated: Mapping[str, Prior]) -> Basis:
    design, weight = model.designs[name], model.design_weight[: model.spec.reference_rows]
    check_rank(design, weight, name)
    if model.family.robust:
        weight = weight * spreads_and_weights(design, weight)[1]
    priors = [stated.get(coefficient_label(name, column)) for column in design.columns]
    bounded = [prior is not None and not prior.location_scale for prior in priors]
    # Columns that stay still along a ridge come first, so that none of the others is mixed in.
    roles = np.where(bounded, BOUNDED, np.where(ridge_columns(model, design.matrix), FREE, EARLY))
    return orthogonalise(design, weight, roles)


def coefficient_coordinates(
    name: str,
    pilot: Pilot,
    guess: Guess,
    defaults: Mapping[str, PriorTerm],
    stated: Mapping[str, Prior],
    model: Model,
) -> tuple[list[Coordinate], list[Array]]:
    """A predictor's coordinates, and the pilot's group effects."""
    rough = guess.centre if guess.start is None else guess.start
    start, effects, _ = pilot.fit(np.broadcast_to(rough, len(pilot.weight)))
    step = min(guess.noise / np.sqrt(model.likelihood_weight.sum() + 1e-9), guess.spread)
    coordinates = []
    for j, column in enumerate(model.designs[name].columns):
        label = coefficient_label(name, column)
        one = Coordinate(
            label, Scale(), defaults[label], start[j], step / np.sqrt(pilot.gram[j, j])
        )
        if label in stated:
            one = with_prior(one, stated[label], Scale(), None, model)
        coordinates.append(one.started_inside())
    # The free coefficients make up for what a bounded one could not do.
    free = np.array([c.is_free for c in coordinates])
    moved = np.array([c.start for c in coordinates]) - start
    if moved.any() and free.any():
        start[free] -= np.linalg.solve(pilot.gram[np.ix_(free, free)], pilot.gram[free] @ moved)
        coordinates = [
            replace(c, start=start[j]) if free[j] else c for j, c in enumerate(coordinates)
        ]
    return coordinates, effects
