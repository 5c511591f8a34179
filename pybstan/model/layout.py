"""The layout of a model's coordinates: coefficients, then group sds, then group effects.

Default priors and bases come from the reference rows alone, so `update` leaves them as they were.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pybstan.arrays import Array
from pybstan.errors import InputError
from pybstan.families.base import Guess, Guesses, Parameter
from pybstan.model.coefficients import basis_of, coefficient_coordinates
from pybstan.model.coordinates import Coordinate, PriorTerm
from pybstan.model.default_priors import default_priors
from pybstan.model.design import Design, GroupDesign
from pybstan.model.edges import within_edges
from pybstan.model.exact_fits import check_noise
from pybstan.model.model import Model
from pybstan.model.orthogonal import Basis
from pybstan.model.pilot import GroupColumns, Pilot
from pybstan.model.prior_factor import PriorFactor
from pybstan.model.scalars import scalar_coordinates
from pybstan.model.spreads import group_columns, spread_coordinates
from pybstan.model.stated import stated_priors

Term = tuple[str, GroupDesign, GroupColumns, Array]
"""The first fields of a `GroupBlock`."""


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
    """A model's coordinates, with its default priors and its first parameter's pilot fit."""

    model: Model
    coordinates: tuple[Coordinate, ...]
    blocks: dict[str, Block]
    groups: tuple[GroupBlock, ...]
    defaults: Mapping[str, PriorTerm]
    pilot: Pilot

    @property
    def prior_factor(self) -> PriorFactor | None:
        """The one factor that widens default priors, whether or not stated ones replace them."""
        return next((prior.factor for prior in self.defaults.values() if prior.factor), None)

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


@dataclass(frozen=True)
class _RoughFit:
    """A pilot for each parameter with coefficients, the first parameter's, and all the guesses."""

    pilots: dict[str, Pilot]
    main: Pilot
    guesses: Guesses


def lay_out(model: Model) -> Layout:
    """Give every parameter its coordinates, priors and starting values."""
    stated, count = stated_priors(model), model.spec.reference_rows
    linear = [p.name for p in model.family.parameters if p.name in model.designs and not p.edge]
    bases = {name: basis_of(model, name, stated) for name in linear}
    terms = [
        (name, group, *group_columns(name, group, model.design_weight[:count], stated))
        for name in linear
        # Coarse terms come first: the finer ones' effects are placed given theirs.
        for group in sorted(model.designs[name].groups, key=lambda group: len(group.level_names))
    ]
    rough = _rough_fit(model, bases, terms, np.ones(count))
    centres = {
        name: bases[name].to_user @ pilot.project(rough.guesses[name].centre - pilot.offset)
        for name, pilot in rough.pilots.items()
    }
    groups = [(name, group, to_user) for name, group, _, to_user in terms]
    defaults = default_priors(model, rough.guesses, centres, groups, stated, rough.main)
    if count < len(model.table):
        rough = _rough_fit(model, bases, terms, np.ones(len(model.table)))
    check_noise(model, rough.guesses, rough.main, stated)
    return _started(model, bases, terms, defaults, rough)


def restarted(layout: Layout, trust: Array) -> Layout:
    """The same coordinates and priors, started from a fit that weighs each row by its `trust`."""
    model = layout.model
    bases = {name: block.basis for name, block in layout.blocks.items() if block.basis}
    terms = [(group.parameter, group.design, group.data, group.to_user) for group in layout.groups]
    return _started(model, bases, terms, layout.defaults, _rough_fit(model, bases, terms, trust))


def _rough_fit(model: Model, bases: dict[str, Basis], terms: list[Term], trust: Array) -> _RoughFit:
    """Least squares on the first ``len(trust)`` rows."""
    count = len(trust)
    weight, rows = model.design_weight[:count] * trust, within_edges(model, count)
    pilots = {
        name: Pilot(
            basis.columns(model.designs[name].matrix[:count]),
            0.0 if (offset := model.designs[name].offset) is None else offset[:count],
            tuple(
                GroupColumns(data.codes[:count], data.levels, data.columns[:count])
                for owner, _, data, _ in terms
                if owner == name
            ),
            weight,
        )
        for name, basis in bases.items()
    }
    first = model.family.parameters[0].name
    main = pilots.get(first) or Pilot(np.ones((count, 1)), 0.0, (), weight)
    rows = replace(rows, weight=rows.weight * trust)
    return _RoughFit(pilots, main, model.family.guess(rows, model.links, main.residuals))


def _started(
    model: Model,
    bases: dict[str, Basis],
    terms: list[Term],
    defaults: Mapping[str, PriorTerm],
    rough: _RoughFit,
) -> Layout:
    stated, pilots, guesses = stated_priors(model), rough.pilots, rough.guesses
    coordinates: list[Coordinate] = []
    blocks: dict[str, Block] = {}
    effects: list[Array] = []
    for parameter in model.family.parameters:
        name, guess, first = parameter.name, guesses[parameter.name], len(coordinates)
        if name in pilots:
            own, found = coefficient_coordinates(name, pilots[name], guess, defaults, stated, model)
            effects += found
        else:
            own = scalar_coordinates(parameter, guess, defaults, stated, model)
        # Two gaps beyond the data are in order as they are, and so is what the likelihood orders.
        gap = parameter.edge and own[0].scale.link == "log"
        held = guess.apart and not (model.spec.prior_only or {name, parameter.exceeds} & {*stated})
        if parameter.exceeds and not (gap or held):
            own[0] = replace(own[0], after=blocks[parameter.exceeds].place.start)
        coordinates += own
        place = slice(first, len(coordinates))
        constant = pilots[name].project(1.0) if name in pilots else np.ones(len(own))
        blocks[name] = Block(
            parameter, model.designs.get(name), bases.get(name), guess, place, constant
        )

    spreads = [
        spread_coordinates(name, group, to_user, guesses[name], start, defaults, stated, model)
        for (name, group, _, to_user), start in zip(terms, effects, strict=True)
    ]
    end = len(coordinates) + sum(map(len, spreads))
    groups = []
    for term, own, start in zip(terms, spreads, effects, strict=True):
        sds = slice(len(coordinates), len(coordinates) + start.shape[1])
        coordinates += own
        place = slice(end, end := end + start.size)
        groups.append(GroupBlock(*term, sds, slice(sds.stop, len(coordinates)), place, start))
    return Layout(model, _in_order(coordinates), blocks, tuple(groups), defaults, rough.main)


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
