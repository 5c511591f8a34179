"""The layout of a definition's coordinates: coefficients, then group sds, then group effects."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from pybstan.arrays import Array
from pybstan.engine.coordinates import (
    Coordinate,
    coefficient_coordinates,
    gap_coordinates,
    scalar_coordinates,
    smoothness_coordinate,
    spread_coordinates,
)
from pybstan.engine.series import lag_coordinates
from pybstan.errors import InputError
from pybstan.families.guesses import Guess
from pybstan.formula.design import Design
from pybstan.model.definition import Definition
from pybstan.model.least_squares import BasisColumns, LeastSquares, RandomColumns, RoughFit
from pybstan.model.model import Model
from pybstan.model.orthogonal import Basis
from pybstan.model.terms import (
    Autocorrelation,
    FixedEffects,
    GroupEffects,
    Scalar,
    Smooths,
    Term,
    Threshold,
    terms_of,
)
from pybstan.model.terms.threshold import ridge_columns


@dataclass(frozen=True)
class Block:
    """One parameter's own term. Without a basis, each coordinate is a value of the parameter."""

    term: Term
    design: Design | None
    basis: Basis | None
    link: str
    guess: Guess
    place: slice


@dataclass(frozen=True)
class GroupBlock:
    """A group term, whose standardised effects lie column by column, or one smooth's weights."""

    term: GroupEffects | Smooths
    data: RandomColumns
    sds: slice
    effects: slice
    start: Array
    correlated: bool
    # For each column, whether its effects grow along the ridge that the frame follows.
    on_ridge: Array

    @property
    def width(self) -> int:
        """The number of effects in a level."""
        return len(self.data.to_user)


@dataclass(frozen=True)
class Layout:
    """A definition's coordinates, started from a rough fit."""

    definition: Definition
    rough: RoughFit
    coordinates: tuple[Coordinate, ...]
    blocks: dict[str, Block]
    groups: tuple[GroupBlock, ...]
    # The coordinates of ar().
    lags: Array

    @property
    def model(self) -> Model:
        return self.definition.model

    @property
    def location(self) -> Block:
        return self.blocks[self.model.family.location.name]

    @property
    def size(self) -> int:
        return self.groups[-1].effects.stop if self.groups else len(self.coordinates)

    @property
    def factor_size(self) -> int:
        """How many numbers the group terms' covariance factors take, after the coordinates."""
        return sum(group.data.to_user.size for group in self.groups)

    @cached_property
    def places(self) -> dict[str, int]:
        return {c.label: j for j, c in enumerate(self.coordinates)}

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

    def on_rows(self, model: Model) -> Layout:
        """The same coordinates for other rows of a model without groups. It has no rough fit."""
        nothing, terms = LeastSquares(np.empty((0, 1)), 0.0, (), np.empty(0)), terms_of(model)
        rough = RoughFit({}, {}, nothing, Guess(0.0, 1.0))
        blocks = {
            term.name: replace(
                self.blocks[term.name],
                term=term,
                design=model.designs.get(term.name),
                guess=rough.location_guess,
            )
            for term in terms
        }
        definition = replace(self.definition, model=model, terms=tuple(terms), rough=rough)
        return replace(self, definition=definition, rough=rough, blocks=blocks)

    def without_effects(self, terms: Collection[int]) -> tuple[Layout, Array]:
        """The layout in which some group terms have no levels, and which coordinates it keeps."""
        kept, groups = np.ones(self.size, bool), list(self.groups)
        for number in terms:
            kept[groups[number].effects] = False
            groups[number] = replace(groups[number], start=groups[number].start[:0])
        return replace(self, groups=_in_turn(groups, len(self.coordinates))), kept


def lay_out(definition: Definition, rough: RoughFit | None = None) -> Layout:
    """Give every term its coordinates, started from the definition's rough fit or another."""
    model, priors, rough = definition.model, definition.priors, rough or definition.rough
    coordinates: list[Coordinate] = []
    blocks: dict[str, Block] = {}
    effects: dict[str, list[Array]] = {}
    groups: list[GroupBlock] = []
    lags = np.empty(0, int)
    for term in definition.terms:
        name, guess, first = term.name, rough.guesses[term.name], len(coordinates)
        basis, link, ordered = None, model.links[name].name, False
        match term:
            case GroupEffects():
                start, data = effects[name].pop(0), term.standardised
                coordinates += spread_coordinates(term, priors, guess, start)
                sds = slice(first, first + start.shape[1])
                on_ridge = ridge_columns(model, term.design.matrix, data.codes)
                groups.append(
                    GroupBlock(term, data, sds, slice(0), start, bool(term.correlation), on_ridge)
                )
                continue
            case Smooths():
                for label, curve in zip(term.labels, term.curves, strict=True):
                    start, sds = effects[name].pop(0), slice(len(coordinates), len(coordinates) + 1)
                    coordinates.append(smoothness_coordinate(priors[label], guess, start))
                    on_ridge = np.atleast_1d(ridge_columns(model, curve.matrix).any())
                    groups.append(
                        GroupBlock(
                            term, BasisColumns(curve.matrix), sds, slice(0), start, False, on_ridge
                        )
                    )
                continue
            case Autocorrelation():
                coordinates += lag_coordinates(term, priors, rough)
                lags = np.arange(first, len(coordinates))
                continue
            case FixedEffects():
                basis, fit = term.basis, rough.least_squares[name]
                own, effects[name] = coefficient_coordinates(term, priors, guess, fit)
            case Threshold():
                # Two gaps beyond the data are in order as they are.
                own, link = gap_coordinates(term, priors, guess), "log"
                ordered = term.has_edge(name)
            case Scalar():
                own = scalar_coordinates(term, priors, guess)
                pair = {name, term.parameter.exceeds}
                ordered = guess.apart and not (model.spec.prior_only or pair & set(term.stated))
            case _:
                raise NotImplementedError(f"The engine has no coordinates for {term}.")
        if term.parameter.exceeds and not ordered:
            own[0] = replace(own[0], after=blocks[term.parameter.exceeds].place.start)
        coordinates += own
        place = slice(first, len(coordinates))
        blocks[name] = Block(term, model.designs.get(name), basis, link, guess, place)
    placed = _in_turn(groups, len(coordinates))
    return Layout(definition, rough, _in_order(coordinates), blocks, placed, lags)


def _in_turn(groups: list[GroupBlock], end: int) -> tuple[GroupBlock, ...]:
    """With each term's effects after those of the one before."""
    ends = pairwise(accumulate((group.start.size for group in groups), initial=end))
    return tuple(replace(g, effects=slice(*own)) for g, own in zip(groups, ends, strict=True))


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
