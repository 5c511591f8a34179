"""A quick least-squares fit of a predictor, which sets the scale of priors and starting values."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pybstan.arrays import Array
from pybstan.families.guesses import Guess, Guesses


@dataclass(frozen=True)
class GroupColumns:
    """A group term's standardised columns, and each row's level. `to_user` undoes the scaling."""

    codes: Array
    levels: int
    columns: Array
    to_user: Array

    def head(self, count: int) -> "GroupColumns":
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


@dataclass(frozen=True)
class LeastSquares:
    """Weighted least squares on some columns, with lightly shrunk group effects."""

    columns: Array
    offset: Array | float
    groups: tuple[GroupColumns, ...]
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
    def _ridge(self) -> list[Array]:
        return [
            np.linalg.inv(g.information(self.weight) + 0.3 * np.eye(g.columns.shape[1]))
            for g in self.groups
        ]

    def project(self, values: Array | float) -> Array:
        """The coefficients that fit the values best, with no offset and no groups."""
        size = np.sqrt(np.diag(self.gram))
        pull = (self.weight * values) @ self.columns / self.weight.sum()
        return np.asarray(self._inverse @ (pull / size) / size)

    def fit(self, values: Array) -> tuple[Array, list[Array], Array]:
        """Coefficients, each term's effects, and residuals, by backfitting."""
        left = values - self.offset
        coefficients = np.zeros(self.columns.shape[1])
        effects = [np.zeros((g.levels, g.columns.shape[1])) for g in self.groups]
        for _ in range(4 if self.groups else 1):
            change = self.project(left)
            coefficients, left = coefficients + change, left - self.columns @ change
            for t, group in enumerate(self.groups):
                left = left + group.predict(effects[t])
                effects[t] = np.einsum("jab,jb->ja", self._ridge[t], group.sums(self.weight * left))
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
