"""The layout of a model's coordinates: coefficients, then group sds, then group effects.

Default priors and bases come from the reference rows alone, so `update` leaves them as they were.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pybstan.arrays import Array, weighted_sd
from pybstan.errors import InputError
from pybstan.families.base import Guess, Parameter
from pybstan.limits import MAX_GROUP_COLUMNS, MAX_GROUP_EFFECTS
from pybstan.model.coordinates import Coordinate, PriorTerm, Scale
from pybstan.model.design import INTERCEPT, Design, GroupDesign
from pybstan.model.edges import within_edges
from pybstan.model.model import Model
from pybstan.model.orthogonal import BOUNDED, DEFAULT, STATED, Basis, orthogonalise, standardise
from pybstan.model.pilot import GroupColumns, Pilot
from pybstan.model.priors import Prior
from pybstan.model.scalars import scalar_coordinates
from pybstan.model.stated import (
    coefficient_label,
    group_prefix,
    is_correlated,
    stated_priors,
    with_prior,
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
    bases = {name: _basis(name, design, weight, stated) for name, design in linear.items()}
    terms = [
        (name, group, *_group_columns(name, group, weight, stated))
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

    coordinates: list[Coordinate] = []
    blocks: dict[str, Block] = {}
    effects: list[Array] = []
    for parameter in model.family.parameters:
        name, guess, first = parameter.name, guesses[parameter.name], len(coordinates)
        if name in linear:
            own, found = _coefficients(name, pilots[name], guess, stated, model)
            effects += found
        else:
            own = scalar_coordinates(parameter, guess, stated, model)
        if parameter.exceeds:
            own[0] = replace(own[0], after=blocks[parameter.exceeds].place.start)
        coordinates += own
        constant, level = np.ones(len(own)), np.full(len(own), guess.centre)
        if pilot := pilots.get(name):
            constant, level = pilot.project(1.0), pilot.project(guess.centre - pilot.offset)
        place = slice(first, len(coordinates))
        blocks[name] = Block(
            parameter, model.designs.get(name), bases.get(name), guess, place, constant, level
        )

    spreads = [
        _spreads(name, group, to_user, guesses[name], start, stated, model)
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


def _basis(name: str, design: Design, weight: Array, stated: dict[str, Prior]) -> Basis:
    priors = [stated.get(coefficient_label(name, column)) for column in design.columns]
    roles = [DEFAULT if p is None else STATED if p.location_scale else BOUNDED for p in priors]
    return orthogonalise(design, weight, np.array(roles), name)


def _coefficients(
    name: str, pilot: Pilot, guess: Guess, stated: dict[str, Prior], model: Model
) -> tuple[list[Coordinate], list[Array]]:
    """A predictor's coordinates, and the pilot's group effects."""
    rough = guess.centre if guess.start is None else guess.start
    start, effects, _ = pilot.fit(np.broadcast_to(rough, len(pilot.weight)))
    centre = pilot.project(guess.centre - pilot.offset)
    step = min(guess.noise / np.sqrt(model.likelihood_weight.sum() + 1e-9), guess.spread)
    coordinates = []
    for j, column in enumerate(model.designs[name].columns):
        label = coefficient_label(name, column)
        prior = PriorTerm(Prior("normal", (centre[j], guess.spread)), Scale())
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


def _group_columns(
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
    orthogonalise(Design(group.columns, group.matrix, None, ()), weight, np.zeros(width), name)
    # A default prior is about the effects at the mean predictors, so that shifting x changes
    # nothing. A stated one is about the effects at x = 0.
    prefix = group_prefix(name, group)
    about_zero = {f"{prefix}_sd[{INTERCEPT}]", f"{prefix}_corr"} & set(stated)
    to_user = standardise(
        group.matrix, weight, intercept and is_correlated(group) and not about_zero
    )
    return GroupColumns(group.levels.codes.astype(int), levels, group.matrix @ to_user), to_user


def _spreads(
    name: str,
    group: GroupDesign,
    to_user: Array,
    guess: Guess,
    effects: Array,
    stated: dict[str, Prior],
    model: Model,
) -> list[Coordinate]:
    """The coordinates of a term's log sds, then of its partial correlations."""
    prefix, (levels, width) = group_prefix(name, group), effects.shape
    step = 1.0 if model.spec.prior_only else 1 / np.sqrt(levels)
    coordinates = []
    for j, column in enumerate(group.columns):
        label, scale = f"{prefix}_sd[{column}]", Scale("log", slope=to_user[j, j])
        about = f"{label} at the mean predictors" if to_user[j, j + 1 :].any() else None
        prior = PriorTerm(Prior("student_t", (4, 0, guess.unit * scale.slope)), scale, about=about)
        sd = max(weighted_sd(effects[:, j], np.ones(levels)), 0.1 * min(guess.noise, guess.unit))
        one = Coordinate(label, scale, prior, np.log(sd), step)
        if label in stated:
            one = with_prior(one, stated[label], scale, None, model)
        coordinates.append(one)
    if is_correlated(group):
        lkj = stated.get(f"{prefix}_corr", Prior("lkj", (2,)))
        for _, k in zip(*np.tril_indices(width, -1), strict=True):
            # Independent betas on the partial correlations make the LKJ law (Lewandowski 2009).
            shape = lkj.arguments[0] + (width - 2 - k) / 2
            prior = PriorTerm(Prior("beta", (shape, shape)), Scale("logit"))
            coordinates.append(Coordinate(f"{prefix}_corr", Scale("logit"), prior, 0.0, 2 * step))
    return coordinates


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
