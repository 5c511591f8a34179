"""The coordinates of a predictor's coefficients."""

from dataclasses import replace

import numpy as np

from pybstan.arrays import Array
from pybstan.families.base import Guess
from pybstan.model.coordinates import Coordinate, PriorTerm, Scale
from pybstan.model.design import Design
from pybstan.model.model import Model
from pybstan.model.orthogonal import BOUNDED, DEFAULT, STATED, Basis, orthogonalise
from pybstan.model.pilot import Pilot
from pybstan.model.priors import Prior
from pybstan.model.stated import (
    coefficient_label,
    with_prior,
)


def basis_of(name: str, design: Design, weight: Array, stated: dict[str, Prior]) -> Basis:
    priors = [stated.get(coefficient_label(name, column)) for column in design.columns]
    roles = [DEFAULT if p is None else STATED if p.location_scale else BOUNDED for p in priors]
    return orthogonalise(design, weight, np.array(roles), name)


def coefficient_coordinates(
    name: str, pilot: Pilot, guess: Guess, stated: dict[str, Prior], model: Model
) -> tuple[list[Coordinate], list[Array]]:
    """A predictor's coordinates, and the pilot's group effects."""
    rough = guess.centre if guess.start is None else guess.start
    start, effects, _ = pilot.fit(np.broadcast_to(rough, len(pilot.weight)))
    centre = pilot.project(guess.centre - pilot.offset)
    spread = guess.spread / np.sqrt(len(start) if guess.in_total else 1)
    step = min(guess.noise / np.sqrt(model.likelihood_weight.sum() + 1e-9), spread)
    coordinates = []
    for j, column in enumerate(model.designs[name].columns):
        label = coefficient_label(name, column)
        prior = PriorTerm(Prior("normal", (centre[j], spread)), Scale())
        one = Coordinate(label, Scale(), prior, start[j], step / np.sqrt(pilot.gram[j, j]))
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
