"""Each draw's mixture of several rows' distributions: F(y) = sum of share * F(y | row)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from pybstan.analysis.cells import Cells
from pybstan.analysis.inversion import Level, invert
from pybstan.analysis.population import LEAST_CELLS, Population
from pybstan.analysis.support import Support
from pybstan.arrays import Array

LEAST_PLAIN_CELLS = 4 * 10**6
"""From this size, the search for a quantile emulates even rows that need no integral."""
_START_ROWS = 40
_SECANT_STEPS = 8


@dataclass(frozen=True)
class Mixture:
    """Offers what analysis needs of a `Distribution`. Results are (draws, 1)."""

    # Blocks of row positions, and the share of the row at every position.
    blocks: list[Array]
    shares: Array
    # The weighted sum of a function of a block: over these blocks if True, else over smaller ones.
    total: Callable[[Callable[[Array], Array], bool], Array]
    distribution: Callable[[Array], Any]
    cells: Callable[[Array], Cells]

    @property
    def is_exact(self) -> bool:
        return self._is_exact_in(self.cells(self.blocks[0]).shape[0])

    def _is_exact_in(self, draws: int) -> bool:
        least = LEAST_CELLS if self.cells(self.blocks[-1]).spreads else LEAST_PLAIN_CELLS
        return draws * sum(map(len, self.blocks)) < least

    def cdf(self, y: Array) -> Array:
        return self._probability(lambda block: self.distribution(block).cdf(y))

    def sf(self, y: Array) -> Array:
        return self._probability(lambda block: self.distribution(block).sf(y))

    def prob_below(self, y: Array) -> Array:
        return self._probability(lambda block: self.distribution(block).prob_below(y))

    def mean(self) -> Array:
        return self.total(lambda block: self.distribution(block).mean(), False)

    def ppf(self, q: float) -> Array:
        return self._quantile(Level.of(q, 1 - q))

    def isf(self, q: float) -> Array:
        return self._quantile(Level.of(1 - q, q))

    def _probability(self, of_block: Callable[[Array], Array]) -> Array:
        return np.asarray(np.minimum(self.total(of_block, False), 1))

    def _beyond(self, level: Level, y: Array, draws: Array) -> Array:
        exact = self._is_exact_in(len(draws))

        def of_block(block: Array) -> Array:
            cells = self.cells(block).in_draws(draws)
            # y follows the draws, which takes most of the posterior spread out of the scores.
            rows = cells.given() if exact and not cells.spreads else Population(cells, None, 5e-4)
            return level.beyond(rows, y[:, None])

        return self.total(of_block, True)[:, 0]

    def _widest(self, ends: Callable[[Cells], tuple[Any, Any]], size: int) -> tuple[Array, Array]:
        """Each draw's least lower end and greatest upper end, over the rows."""
        low, high = np.full(size, np.inf), np.full(size, -np.inf)
        for block in self.blocks:
            first, last = ends(self.cells(block))
            low, high = np.minimum(low, first.min(axis=1)), np.maximum(high, last.max(axis=1))
        return low, high

    def _quantile(self, level: Level) -> Array:
        first = self.cells(self.blocks[0])
        found = np.full(first.shape[0], np.nan)
        support = Support(*self._widest(lambda c: (c.support.lower, c.support.upper), len(found)))
        if np.prod(first.shape) > 20_000 or not self.is_exact:
            for upper, kind in enumerate(first.model.family.on_bounds):
                if kind == "mass":
                    bound = np.asarray(support.upper if upper else support.lower)
                    below = (self.prob_below if upper else self.cdf)(bound[:, None])[:, 0]
                    reached = below >= special.ndtr(level.score)
                    found = np.where(~reached if upper else reached, bound, found)
            self._by_secants(level, support, found)
        if len(rest := np.flatnonzero(np.isnan(found))):
            found[rest] = invert(
                lambda y, at: self._beyond(level, y, rest[at]),
                level,
                *self._widest(lambda cells: cells.in_draws(rest).bracket(level), len(rest)),
                self._is_exact_in(len(rest)),
                support.take(rest),
            )
        bounds = self._widest(lambda cells: (cells.lower, cells.upper), len(found))
        return np.asarray(np.clip(found, *bounds)[:, None])

    def _by_secants(self, level: Level, support: Support, found: Array) -> None:
        """Fill in the draws where secant steps from one draw's quantile converge.

        The normal score of F is close to linear on the free scale, so that takes a few passes.
        """
        if not len(draws := np.flatnonzero(np.isnan(found))):
            return
        # The start is a draw whose groups differ rather little, so that it keeps off the bounds.
        spreads = sum(s[draws].mean(axis=1) for s in self.cells(self.blocks[-1]).spreads.values())
        start = draws[[np.argsort(spreads + 0 * draws)[len(draws) // 5]]]
        near = support.take(start).free(self._rough_quantiles(level, start))
        # A gap between the rows' distributions, or a point mass, needs the search in a bracket.
        if not np.isfinite(near).all() or not np.diff(near).max() < 2 * np.diff(near).min():
            return
        unit, resolution = 5 * np.ptp(near), 1e-4 * np.ptp(support.take(start).value(near))

        def value(u: Array, draws: Array) -> Array:
            """u is the normal score near the start, and takes long strides far from it."""
            return support.take(draws).value(near[2] + unit * np.sinh(u / 2))

        u, slope = np.zeros(len(draws)), np.ones(len(draws))
        before = step = np.full(len(draws), np.nan)
        for _ in range(_SECANT_STEPS):
            miss = level.miss(self._beyond(level, y := value(u, draws), draws))
            with np.errstate(divide="ignore", invalid="ignore"):
                slope = np.where((miss - before) / step > 0, (miss - before) / step, slope)
            before, step = miss, -np.clip(miss / slope, -1.5, 1.5)
            # The quantile lies between y and an end of the support, which may be close enough.
            ends = support.take(draws)
            room = np.where(miss < 0, ends.upper - y, y - ends.lower)
            u, done = u + step, (np.abs(miss) < 3e-3) | (room < resolution)
            found[draws[done]] = value(u[done], draws[done])
            draws, u, slope, before, step = (x[~done] for x in (draws, u, slope, before, step))
            if not len(draws):
                return

    def _rough_quantiles(self, level: Level, draw: Array) -> Array:
        """One draw's quantiles from 0.2 under the level's normal score to 0.2 over it."""
        rows = np.concatenate(self.blocks)
        shares = self.shares[rows]
        if len(rows) > _START_ROWS:
            places = (np.arange(_START_ROWS) + 0.5) / _START_ROWS
            rows = rows[np.searchsorted(np.cumsum(shares), places * shares.sum())]
            shares = np.full(_START_ROWS, 1 / _START_ROWS)
        cells, shifts = self.cells(rows).in_draws(draw.repeat(5)), np.linspace(-0.2, 0.2, 5)
        low, high = (
            cells.bracket(Level(level.tail / 4, False))[0],
            cells.bracket(Level(level.tail / 4, True))[1],
        )

        def shifted(y: Array, at: Array) -> Array:
            beyond = level.beyond(Population(cells.in_draws(at)), y[:, None]) @ shares
            return np.asarray(
                special.ndtr(special.ndtri(beyond.clip(0, 1)) - shifts[at] * (-1) ** level.upper)
            )

        return invert(shifted, level, low.min(axis=1), high.max(axis=1), exact=False)
