"""Quantiles of averaged distributions, which have a CDF but no inverse."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from scipy.optimize.elementwise import find_root

from pybstan.analysis.support import Support
from pybstan.arrays import Array


@dataclass(frozen=True)
class Level:
    """A quantile's level, as the probability of its smaller tail, which keeps the digits."""

    tail: float
    upper: bool

    @classmethod
    def of(cls, below: float, above: float) -> Level:
        return cls(min(below, above), above < below)

    @property
    def score(self) -> float:
        """The standard normal's quantile."""
        return float(special.ndtri(self.tail)) * (-1 if self.upper else 1)

    def miss(self, beyond: Array) -> Array:
        """How far, in normal scores, a y lies above the quantile if this much lies `beyond` it."""
        score = special.ndtri(np.clip(beyond, 5e-324, 1 - 2.0**-53))
        return np.asarray(score * (-1 if self.upper else 1) - self.score)

    def quantile(self, dist: Any) -> Array:
        return np.asarray(dist.isf(self.tail) if self.upper else dist.ppf(self.tail))

    def beyond(self, dist: Any, y: Array) -> Array:
        """The probability of this level's tail, when it is cut at y."""
        return np.asarray(dist.sf(y) if self.upper else dist.cdf(y))


def invert(
    beyond: Callable[[Array, Array], Array],
    level: Level,
    low: Array,
    high: Array,
    exact: bool = True,
    support: Support | None = None,
) -> Array:
    """The smallest y in each [low, high] that reaches the level.

    `beyond(y, positions)` is `Level.beyond` for the distributions at some positions. Unless it is
    `exact`, the search stops at about the size of an emulator's error. A `support` with two
    finite ends makes it quicker next to them.
    """
    # The search stops short of `high`, where a point mass would make the CDF jump.
    start, stop = np.clip((low, np.maximum(np.nextafter(high, -np.inf), low)), -1e300, 1e300)
    free = support if support is not None and np.isfinite(support.limit) else None
    if free is not None:
        start, stop = np.clip((free.free(start), free.free(stop)), -20, 20)

    def value(t: Array, positions: Array) -> Array:
        return t if free is None else free.take(positions).value(t)

    every = np.arange(len(low))
    found = find_root(
        lambda t, positions: level.miss(beyond(value(t, positions), positions)),
        (start, stop),
        args=(every,),
        tolerances={"fatol": 1e-8 if exact else 2e-4} | ({"xatol": 1e-10} if free else {}),
    )
    y = np.clip(value(found.x, every), low, high)
    return np.where(found.status == -1, np.where(found.f_bracket[0] > 0, low, high), y)
