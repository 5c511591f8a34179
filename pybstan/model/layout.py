"""The layout of a model's coordinates: coefficients, then group sds, then group effects.

Default priors and bases come from the reference rows alone, so `update` leaves them as they were.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pybstan.arrays import Array
from pybstan.errors import InputError
from pybstan.families.base import Guess, Kind, Parameter
from pybstan.model.coefficients import basis_of, coefficient_coordinates
from pybstan.model.coordinates import Coordinate
from pybstan.model.design import Design, GroupDesign
from pybstan.model.edges import within_edges
from pybstan.model.model import Model
from pybstan.model.orthogonal import Basis
from pybstan.model.pilot import GroupColumns, Pilot
from pybstan.model.priors import Prior
from pybstan.model.scalars import scalar_coordinates
from pybstan.model.spreads import group_columns, spread_coordinates
from pybstan.model.stated import (
    stated_priors,
)


@dataclass(frozen=True)
class Block:
    """One parameter's coefficients. Without a basis, each coordinate is a value of it."""

    parameter: Parameter
    design: Design | None
    basis: Basis | None
    guess: Guess
    place: slice
    constant: Array
    """The coordinates of a predictor that is 1 in every row."""
    level: Array
    """The coordinates of a predictor that is the guess's centre in every row."""
    average: Array
    """The weights on the coordinates that give the predictor's mean over the rows."""


@dataclass(frozen=True)
class GroupBlock:
    """One group term. Its effects lie column by column; `to_user` undoes the standardisation."""

    parameter: str
    design: GroupDesign
    data: GroupColumns
    to_user: Array
    sds: slice
    partials: slice
    effects: slice
    start: Array


@dataclass(frozen=True)
class Layout:
    model: Model
    coordinates: tuple[Coordinate, ...]
    blocks: dict[str, Block]
    groups: tuple[GroupBlock, ...]

    @property
    def size(self) -> int:
        return self.groups[-1].effects.stop if self.groups else len(self.coordinates)

    @property
    def factor_size(self) -> int:
        """How many numbers the group terms' covariance factors take, after the coordinates."""
        return sum(group.to_user.size for group in self.groups)

    @cached_property
    def to_user(self) -> Array:
        """The matrix from the global coordinates to what their scales apply to."""
        matrix = np.eye(len(self.coordinates))
        for block in self.blocks.values():
            if block.basis is not None:
                matrix[block.place, block.place] = block.basis.to_user
        return matrix

    @cached_property
    def start(self) -> Array:
        """Every coordinate's starting value."""
        effects = (group.start.ravel(order="F") for group in self.groups)
        return np.concatenate([[c.start for c in self.coordinates], *effects])


def lay_out(model: Model) -> Layout:
    """Give every parameter its coordinates, priors and starting values."""
    stated, count = stated_priors(model), model.spec.reference_rows
    weight = model.observations.weight[:count]
    linear = {
        p.name: model.designs[p.name]
        for p in model.family.parameters
        if p.name in model.designs and not p.edge
    }
    bases = {name: basis_of(name, design, weight, stated) for name, design in linear.items()}
    terms = [
        (name, group, *group_columns(name, group, weight, stated))
        for name, design in linear.items()
        # Coarse terms come first: the finer ones' effects are placed given theirs.
        for group in sorted(design.groups, key=lambda group: len(group.level_names))
    ]
    pilots = {
        name: Pilot(
            bases[name].columns(design.matrix[:count]),
            0.0 if design.offset is None else design.offset[:count],
            tuple(
                GroupColumns(data.codes[:count], data.levels, data.columns[:count])
                for owner, _, data, _ in terms
                if owner == name
            ),
            weight,
        )
        for name, design in linear.items()
    }
    main = pilots.get(model.family.parameters[0].name) or Pilot(
        np.ones((count, 1)), 0.0, (), weight
    )
    guesses = model.family.guess(within_edges(model, count), model.links, main.residuals)

    _check_noise(model, guesses, stated)

    coordinates: list[Coordinate] = []
    blocks: dict[str, Block] = {}
    effects: list[Array] = []
    for parameter in model.family.parameters:
        name, guess, first = parameter.name, guesses[parameter.name], len(coordinates)
        if name in linear:
            own, found = coefficient_coordinates(name, pilots[name], guess, stated, model)
            effects += found
        else:
            own = scalar_coordinates(parameter, guess, stated, model)
        # Two gaps beyond the data are in order as they are.
        if parameter.exceeds and not (parameter.edge and own[0].scale.link == "log"):
            own[0] = replace(own[0], after=blocks[parameter.exceeds].place.start)
        coordinates += own
        place = slice(first, len(coordinates))
        summaries = _summaries(pilots.get(name), guess, len(own))
        blocks[name] = Block(
            parameter, model.designs.get(name), bases.get(name), guess, place, *summaries
        )

    spreads = [
        spread_coordinates(name, group, to_user, guesses[name], start, stated, model)
        for (name, group, _, to_user), start in zip(terms, effects, strict=True)
    ]
    end = len(coordinates) + sum(map(len, spreads))
    groups = []
    for term, own, start in zip(terms, spreads, effects, strict=True):
        sds = slice(len(coordinates), len(coordinates) + start.shape[1])
        coordinates += own
        place = slice(end, end := end + start.size)
        groups.append(GroupBlock(*term, sds, slice(sds.stop, len(coordinates)), place, start))
    return Layout(model, _in_order(coordinates), blocks, tuple(groups))


def _check_noise(model: Model, guesses: dict[str, Guess], stated: dict[str, Prior]) -> None:
    """Without noise, its parameter runs to a limit, and sampling grinds on for minutes."""
    measured = (model.observations.kind != Kind.INTERVAL).all() and not model.spec.prior_only
    first, *others = model.family.parameters
    if measured and guesses[first.name].exact and others[0].name not in stated:
        raise InputError(
            f'The formula fits "{model.response}" exactly, so its spread cannot be estimated. '
            "Remove the predictor that y was computed from. If y was rounded, give its step as "
            "resolution=."
        )


def _summaries(pilot: Pilot | None, guess: Guess, size: int) -> tuple[Array, Array, Array]:
    """A block's `constant`, `level` and `average`."""
    if pilot is None:
        return np.ones(size), np.full(size, guess.centre), np.full(size, 1 / size)
    constant = pilot.project(1.0)
    return constant, pilot.project(guess.centre - pilot.offset), pilot.gram @ constant


def _in_order(coordinates: list[Coordinate]) -> tuple[Coordinate, ...]:
    """Make room for ordered coordinates, and start each one inside its range."""
    for later in reversed(coordinates):
        if later.after is not None:
            earlier = coordinates[later.after]
            if earlier.low >= later.high:
                raise InputError(
                    f'The priors must let "{earlier.label}" lie below "{later.label}".'
                )
            coordinates[later.after] = replace(earlier, high=min(earlier.high, later.high))
    for j, one in enumerate(coordinates):
        coordinates[j] = one.started_inside(
            -np.inf if one.after is None else coordinates[one.after].start
        )
    return tuple(coordinates)
