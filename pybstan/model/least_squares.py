"""A quick least-squares fit of a predictor, which sets the scale of priors and starting values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pybstan.arrays import Array
from pybstan.families.guesses import Guess, Guesses

_RIDGE = 0.3


@dataclass(frozen=True)
class GroupColumns:
    """A group term's standardised columns, and each row's level. `to_user` undoes the scaling."""

    codes: Array
    levels: int
    columns: Array
    to_user: Array

    def head(self, count: int) -> GroupColumns:
        return replace(self, codes=self.codes[:count], columns=self.columns[:count])

    def sums(self, values: Array) -> Array:
        """Each level's sums of `values` times each column, as (levels, columns)."""
        return np.column_stack(
            [np.bincount(self.codes, values * z, self.levels) for z in self.columns.T]
        )

    def information(self, weight: Array) -> Array:
        return np.stack([self.sums(weight * z) for z in self.columns.T], axis=1)

    def predict(self, effects: Array) -> Array:
        return np.asarray((self.columns * effects[self.codes]).sum(axis=1))

    def matrix(self) -> Any:
        """The sparse matrix from the effects, column by column, to the rows."""
        count, width = self.columns.shape
        index = self.codes[:, None] + self.levels * np.arange(width)
        entries = (self.columns.ravel(), index.ravel(), np.arange(count + 1) * width)
        return sparse.csr_array(entries, (count, self.levels * width))

    def shrinker(self, weight: Array) -> Callable[[Array], Array]:
        """From values to their lightly shrunk least-squares effects."""
        inverse = np.linalg.inv(self.information(weight) + _RIDGE * np.eye(self.columns.shape[1]))
        return lambda values: np.einsum("jab,jb->ja", inverse, self.sums(weight * values))


@dataclass(frozen=True)
class BasisColumns:
    """A smooth's basis. Each weight is like the one effect of a level that every row is in."""

    basis: Array

    @property
    def levels(self) -> int:
        return int(self.basis.shape[1])

    @property
    def to_user(self) -> Array:
        return np.eye(1)

    def head(self, count: int) -> BasisColumns:
        return BasisColumns(self.basis[:count])

    def sums(self, values: Array) -> Array:
        return np.asarray(values @ self.basis)[:, None]

    def information(self, weight: Array) -> Array:
        """Its diagonal alone, since the basis is orthogonal."""
        return np.asarray(weight @ self.basis**2)[:, None, None]

    def predict(self, effects: Array) -> Array:
        return np.asarray(self.basis @ effects[:, 0])

    def matrix(self) -> Any:
        return sparse.csr_array(self.basis)

    def shrinker(self, weight: Array) -> Callable[[Array], Array]:
        gram = self.basis.T @ (weight[:, None] * self.basis)
        inverse = np.linalg.inv(gram + _RIDGE * np.eye(self.levels))
        return lambda values: inverse @ self.sums(weight * values)


RandomColumns = GroupColumns | BasisColumns


@dataclass(frozen=True)
class LeastSquares:
    """Weighted least squares on some columns, with lightly shrunk group effects and smooths."""

    columns: Array
    offset: Array | float
    groups: tuple[RandomColumns, ...]
    weight: Array

    @cached_property
    def gram(self) -> Array:
        return np.asarray(
            self.columns.T @ (self.columns * self.weight[:, None]) / self.weight.sum()
        )

    @cached_property
    def _inverse(self) -> Array:
        """Of the columns' correlations, which rows of next to no weight can leave singular."""
        size = np.sqrt(np.diag(self.gram))
        return np.linalg.inv(self.gram / np.outer(size, size) + 1e-14 * np.eye(len(size)))

    @cached_property
    def _shrinkers(self) -> list[Callable[[Array], Array]]:
        return [group.shrinker(self.weight) for group in self.groups]

    def project(self, values: Array | float) -> Array:
        """The coefficients that fit the values best, with no offset and no groups."""
        size = np.sqrt(np.diag(self.gram))
        pull = (self.weight * values) @ self.columns / self.weight.sum()
        return np.asarray(self._inverse @ (pull / size) / size)

    def fit(self, values: Array) -> tuple[Array, list[Array], Array]:
        """Coefficients, each term's effects, and residuals, by backfitting."""
        left = values - self.offset
        coefficients = np.zeros(self.columns.shape[1])
        effects = [np.zeros((g.levels, len(g.to_user))) for g in self.groups]
        for _ in range(4 if self.groups else 1):
            change = self.project(left)
            coefficients, left = coefficients + change, left - self.columns @ change
            for t, group in enumerate(self.groups):
                left = left + group.predict(effects[t])
                effects[t] = self._shrinkers[t](left)
                left = left - group.predict(effects[t])
        return coefficients, effects, left

    def residuals(self, values: Array) -> Array:
        return self.fit(values)[2]


@dataclass(frozen=True)
class RoughFit:
    """Least squares for each parameter with coefficients, all the guesses, and the location's."""

    least_squares: dict[str, LeastSquares]
    guesses: Guesses
    location: LeastSquares
    location_guess: Guess
