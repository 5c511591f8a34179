"""Quantiles of averaged distributions, which have a CDF but no inverse."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from scipy.optimize.elementwise import find_root

from pybstan.arrays import Array


@dataclass(frozen=True)
class Level:
    """A quantile's level, as the probability of its smaller tail, which keeps the digits."""

    tail: float
    upper: bool

    @classmethod
    def of(cls, below: float, above: float) -> "Level":
        return cls(min(below, above), above < below)

    def quantile(self, dist: Any) -> Array:
        return np.asarray(dist.isf(self.tail) if self.upper else dist.ppf(self.tail))

    def beyond(self, dist: Any, y: Array) -> Array:
        """The probability of this level's tail, when it is cut at y."""
        return np.asarray(dist.sf(y) if self.upper else dist.cdf(y))


def invert(beyond: Callable[[Array, Array], Array], level: Level, low: Array, high: Array) -> Array:
    """The smallest y in each [low, high] that reaches the level.

    `beyond(y, positions)` is `Level.beyond` for the distributions at some positions.
    """

    def miss(y: Array, positions: Array) -> Array:
        score = special.ndtri(np.clip(beyond(y, positions), 5e-324, 1 - 2.0**-53))
        return (score - special.ndtri(level.tail)) * (-1 if level.upper else 1)

    # The search stops short of `high`, where a point mass would make the CDF jump.
    start, stop = np.clip((low, np.maximum(np.nextafter(high, -np.inf), low)), -1e300, 1e300)
    found = find_root(miss, (start, stop), args=(np.arange(len(low)),), tolerances={"fatol": 1e-8})
    return np.where(found.status == -1, np.where(found.f_bracket[0] > 0, low, high), found.x)
