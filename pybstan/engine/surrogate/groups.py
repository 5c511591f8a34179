"""Each group's log-likelihood as a polynomial in its own effects, for one grouping.

Group j's effects u enter as e = offset_j(x) + root_j u. That is the standardised mean of its rows'
predictors, so the polynomial's coefficients depend on the other inputs x weakly, and linearly.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from pybstan.arrays import Array
from pybstan.engine.data import Placement
from pybstan.engine.layout import Layout
from pybstan.engine.surrogate.inputs import Inputs
from pybstan.engine.surrogate.monomials import (
    Monomial,
    basis,
    derivative,
    monomials,
    normal_mean,
    partial,
)
from pybstan.engine.target import Target
from pybstan.model.terms import GroupEffects

DEGREES = {1: (8, 4), 2: (6, 3), 3: (4, 2)}
"""By the effects in a group: the degree, and that up to which the coefficients depend on x."""
RANGE = 6.5
"""Of e, over which the polynomial holds."""
_MOST_SHAPING = 15


@dataclass(frozen=True)
class Grouping:
    """The group terms of one factor, by their numbers in the layout, and their values' places."""

    terms: tuple[int, ...]
    variables: tuple[str, ...]
    # As (effect, level).
    effects: Array
    # The rows, columns and places of the entries of their joint covariance factor.
    factor: Array

    @classmethod
    def finest(cls, layout: Layout) -> Self | None:
        every = {i: g.term for i, g in enumerate(layout.groups) if isinstance(g.term, GroupEffects)}
        if not every:
            return None
        by = max(every.values(), key=lambda term: len(term.design.level_names)).by
        terms = {i: f"{term.prefix}_effect" for i, term in every.items() if term.by == by}
        effects: list[Array] = []
        factor = []
        for i in terms:
            group, before = layout.groups[i], len(effects)
            first = layout.size + sum(g.width**2 for g in layout.groups[:i])
            lower = np.tril_indices if group.correlated else np.diag_indices
            row, column = lower(group.width)
            factor.append([before + row, before + column, first + row * group.width + column])
            effects += np.split(np.arange(group.effects.start, group.effects.stop), group.width)
        found = cls(tuple(terms), tuple(terms.values()), np.array(effects), np.hstack(factor))
        return found if len(effects) in DEGREES else None


@dataclass(frozen=True)
class GroupPolynomials:
    """Every array's last axis runs over the groups."""

    grouping: Grouping
    # As (effect, 1 + input, group) and (effect, effect, group).
    offset: Array
    root: Array
    # For each monomial in e: the columns of (1, x) that its coefficient depends on, and how.
    terms: dict[Monomial, tuple[Array, Array]]

    @cached_property
    def curvature(self) -> Array:
        """The mean of minus the Hessian in e where x = 0, with no negative eigenvalue."""
        at_zero = {term: own[0] for term, (_, own) in self.terms.items()}
        each = range(len(self.root))
        hessian = [[normal_mean(partial(partial(at_zero, a), b)) for a in each] for b in each]
        strength, axes = np.linalg.eigh(-np.transpose(hessian))
        return np.asarray(np.einsum("jak,jk,jbk->abj", axes, strength.clip(0), axes, order="C"))

    @cached_property
    def inverse_root(self) -> Array:
        """As (group, effect, effect)."""
        return np.linalg.inv(self.root.transpose(2, 0, 1))

    def offsets(self, x: Array) -> Array:
        return np.asarray(self.offset[:, :1] + x @ self.offset[:, 1:])

    def standardised(self, x: Array, values: Array) -> Array:
        """e, as (effect, point, group)."""
        effects = values[:, self.grouping.effects]
        return np.asarray(self.offsets(x) + np.einsum("abj,nbj->anj", self.root, effects))

    def coefficients(self, x: Array) -> dict[Monomial, Array]:
        """Each as (point, group)."""
        ones = np.column_stack([np.ones(len(x)), x])
        return {term: ones[:, columns] @ own for term, (columns, own) in self.terms.items()}

    def slopes(self, by_value: Array) -> Array:
        """From gradients in the values to those in e, as (effect, point, group)."""
        by_effect = by_value[:, self.grouping.effects]
        return np.asarray(np.einsum("jba,nbj->anj", self.inverse_root, by_effect))


def fit_groups(
    target: Target, grouping: Grouping, inputs: Inputs, values: Array, rng: np.random.Generator
) -> GroupPolynomials | None:
    """Fitted to gradients at points where every group has the same e, so one design serves all."""
    width, x = len(grouping.effects), inputs.at(values)
    found = _standardising(target.placement, grouping, inputs, values)
    columns = _columns(target.layout, grouping, inputs)
    count = 20 + 2 * sum(map(len, columns.values())) // width
    picked = np.arange(count) % len(values)
    e = ndtri((rng.permuted(np.tile(np.arange(count), (width, 1)), axis=1) + 0.5) / count)
    e *= RANGE / np.linalg.norm(e, axis=0).max()
    x, values = x[picked], values[picked]
    away = e[..., None] - found.offsets(x)
    values[:, grouping.effects] = np.einsum("jab,bnj->naj", found.inverse_root, away)
    heights, gradients = target.likelihood_gradients(values)
    if (usable := np.isfinite(heights)).mean() < 0.9:
        return None
    sd = np.r_[1, x.std(axis=0)]
    ones = np.column_stack([np.ones(count), x]) / sd
    design = []
    for effect in range(width):
        factors, lower = zip(*(derivative(term, effect) for term in columns), strict=True)
        pairs = zip((basis(e.T, lower) * factors).T, columns.values(), strict=True)
        design.append(np.hstack([part[:, None] * ones[:, own] for part, own in pairs]))
    # The fit matters most where the posterior lies.
    weight = (1 / (1 + np.square(e).sum(axis=0) / 4))[usable, None]
    weighted = np.vstack(np.array(design)[:, usable] * weight)
    solved = np.linalg.lstsq(weighted, np.vstack(found.slopes(gradients[usable]) * weight))[0]
    parts = np.split(solved, np.cumsum([len(own) for own in columns.values()])[:-1])
    terms = zip(columns.items(), parts, strict=True)
    return replace(found, terms={m: (own, part / sd[own, None]) for (m, own), part in terms})


def _columns(layout: Layout, grouping: Grouping, inputs: Inputs) -> dict[Monomial, Array]:
    """The slope in e depends on every input, and the shape on the most telling few."""
    degree, shaped = DEGREES[len(grouping.effects)]
    shaping = inputs.places < len(layout.coordinates)
    if shaping.sum() > _MOST_SHAPING:
        shaping = np.isin(inputs.places, [block.place.start for block in layout.blocks.values()])
    every = ~np.isin(inputs.places, grouping.factor[2])
    used = [every, *[shaping] * (shaped - 1), *[np.zeros_like(every)] * (degree - shaped)]
    terms = monomials(len(grouping.effects), degree)[1:]
    return {term: np.flatnonzero(np.r_[True, used[len(term) - 1]]) for term in terms}


def _standardising(
    placement: Placement, grouping: Grouping, inputs: Inputs, values: Array
) -> GroupPolynomials:
    """With no terms yet. A predictor's mean in a group is weighted by the rows' information."""
    x, effects, leans = inputs.at(values), values[:, grouping.effects], []
    for number in grouping.terms:
        group, curvature = placement.layout.groups[number], placement.curvatures[number]
        coupling = curvature.coupling[:, inputs.places].toarray()
        coupling = coupling.reshape(group.width, -1, len(inputs.places)).swapaxes(0, 1)
        ridge = 0.02 / np.square(values[:, group.effects]).mean() * np.eye(group.width)
        leans.append(np.linalg.solve(curvature.information + ridge, coupling))
    lean = np.concatenate(leans, axis=1).transpose(1, 2, 0)
    offset = np.concatenate([np.zeros_like(lean[:, :1]), lean], axis=1)
    means = effects.swapaxes(0, 1) + x @ lean
    # Along a threshold's ridge, the predictors move with a parameter that has no formula.
    along_ridge = len(inputs.sign) if placement.frame.follows else 0
    scalars = np.column_stack([np.ones(len(x)), x[:, :along_ridge]])
    explained = np.linalg.pinv(scalars) @ means
    offset[:, : scalars.shape[1]] -= explained
    left = means - scalars @ explained
    root = np.linalg.inv(np.linalg.cholesky(np.einsum("anj,bnj->jab", left, left) / len(x)))
    offset = np.einsum("jab,bij->aij", root, offset)
    return GroupPolynomials(grouping, offset, root.transpose(1, 2, 0).copy(), {})
