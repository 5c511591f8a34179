"""Each draw's distribution of y over the population of groups, at many rows at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from pybstan.analysis.cells import Cells
from pybstan.analysis.emulation import Target, emulated
from pybstan.analysis.inversion import Level
from pybstan.arrays import Array
from pybstan.distributions.conditioned import Conditioned

LEAST_CELLS = 1500
"""Fewer cells are integrated one by one."""


@dataclass(frozen=True)
class Population:
    """Offers what analysis needs of a `Distribution`. Results are (draws, rows).

    `origin` holds cells that differ only slightly. Results are then its own plus the change, so
    that a difference quotient keeps its digits.
    """

    cells: Cells
    origin: Cells | None = None
    # An error in the normal score of a probability that is always small enough.
    negligible: float = 2e-5
    # Whether a probability will be averaged over all the cells.
    only_mean: bool = False

    @property
    def is_exact(self) -> bool:
        return bool(np.prod(self.cells.shape) < LEAST_CELLS)

    def cdf(self, y: Array) -> Array:
        return np.asarray(special.ndtr(self.score(y)))

    def sf(self, y: Array) -> Array:
        return np.asarray(special.ndtr(-self.score(y)))

    def prob_below(self, y: Array) -> Array:
        return np.asarray(special.ndtr(self.score(y, strict=True)))

    def ppf(self, q: float) -> Array:
        return self._quantile(Level.of(q, 1 - q))

    def isf(self, q: float) -> Array:
        return self._quantile(Level.of(1 - q, q))

    def mean(self) -> Array:
        return self._in_support(Cells.mean)

    def var(self) -> Array:
        return np.asarray(np.exp(self._smooth(lambda cells: np.log(cells.var()))))

    def score(self, y: Array, strict: bool = False) -> Array:
        """The normal score of P(Y <= y), or if `strict` of P(Y < y)."""
        y = np.atleast_2d(y)
        inputs = [(self.origin or self.cells).support.free(y)]
        return self._smooth(
            lambda cells, y: cells.score(y, strict),
            [y],
            inputs,
            limit=30,
            negligible=self.negligible,
            only_mean=self.only_mean,
        )

    def _quantile(self, level: Level) -> Array:
        """A point mass may hold it. If not, it is smooth in the log of the probability left."""
        support, inputs, on_bounds = self.cells.support, [], []
        for upper, kind in enumerate(self.cells.model.family.on_bounds):
            if kind == "mass":
                bound = np.asarray(support.upper if upper else support.lower)
                left = (level.score - self.score(bound, strict=bool(upper))) * (-1) ** upper
                on_bounds.append((left <= 0, bound))
                with np.errstate(divide="ignore", invalid="ignore"):
                    inputs.append(np.log(-np.expm1(-left)))
        inside = np.ones(self.cells.shape, bool)
        for on_bound, _ in on_bounds:
            inside &= ~on_bound
        found = self._in_support(lambda cells: cells.quantile(level), inputs, inside)
        for on_bound, bound in on_bounds:
            found = np.where(on_bound, bound, found)
        return found

    def _in_support(
        self,
        exact: Callable[[Cells], Array],
        inputs: Sequence[Array] = (),
        wanted: Array | None = None,
    ) -> Array:
        free = self._smooth(
            lambda cells: cells.support.free(exact(cells)),
            (),
            inputs,
            wanted,
            limit=self.cells.support.limit,
        )
        return np.asarray(
            np.clip(self.cells.support.value(free), self.cells.lower, self.cells.upper)
        )

    def _smooth(
        self,
        exact: Callable[..., Array],
        arguments: Sequence[Array] = (),
        inputs: Sequence[Array] = (),
        wanted: Array | None = None,
        **accuracy: Any,
    ) -> Array:
        """`exact(cells, *arguments)`, which is smooth in the cells' inputs and in these."""
        shape, origin = self.cells.shape, self.origin or self.cells

        def of(cells: Cells, at: Array) -> Array:
            places = np.unravel_index(at, shape)
            return exact(cells.take(at), *(np.broadcast_to(x, shape)[places] for x in arguments))

        def change(at: Array) -> Array:
            with np.errstate(invalid="ignore"):
                difference = of(self.cells, at) - of(origin, at)
            return np.where(np.isfinite(difference), difference, 0)

        if self.is_exact:
            return of(self.cells, np.arange(np.prod(shape))).reshape(shape)
        # A result depends on a group sd s through s^2 where that is small, and log(s) where large.
        spreads = [
            np.log1p(np.square(s / np.mean(s)) / 2) for s in origin.spreads.values() if s.any()
        ]
        inputs = [*origin.inputs, *spreads, *inputs]
        wanted = np.ones(shape, bool) if wanted is None else wanted
        found = emulated(Target(lambda at: of(origin, at), **accuracy), inputs, wanted)
        if self.origin is None:
            return found
        pairs = zip(
            *([*own.inputs, *own.spreads.values()] for own in (self.cells, origin)), strict=True
        )
        moves = [new - old for new, old in pairs if (new != old).any()]
        return found + emulated(Target(change), [*inputs, *moves], wanted)


class Forecast(Population):
    """Rows that have a past, in known groups. Only their moments need an integral."""

    @property
    def is_exact(self) -> bool:
        return True

    def score(self, y: Array, strict: bool = False) -> Array:
        dist = self.cells.given()
        assert isinstance(dist, Conditioned)
        return np.asarray(dist.standardised(np.asarray(y, float), strict))

    def _quantile(self, level: Level) -> Array:
        return level.quantile(self.cells.given())

    def mean(self) -> Array:
        return Population(self.cells).mean()
