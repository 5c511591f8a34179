"""A range of values, and the map from it to the whole real line."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pybstan.arrays import Array


@dataclass(frozen=True)
class Support:
    """The free scale is t = log(y - lower) - log(upper - y), less the term of an infinite end."""

    lower: Array | float
    upper: Array | float

    @property
    def _finite(self) -> tuple[bool, bool]:
        return bool(np.isfinite(self.lower).all()), bool(np.isfinite(self.upper).all())

    def free(self, y: Array) -> Array:
        """t, which is infinite on an end and beyond it."""
        low, high = self._finite
        with np.errstate(divide="ignore", invalid="ignore"):
            below = np.log(np.maximum(y - self.lower, 0)) if low else 0
            above = np.log(np.maximum(self.upper - y, 0)) if high else 0
        return np.asarray(below - above if low or high else y)

    def value(self, t: Array) -> Array:
        low, high = self._finite
        if low and high:
            gap = (self.upper - self.lower) * special.expit(-np.abs(t))
            return np.where(t < 0, self.lower + gap, self.upper - gap)
        with np.errstate(over="ignore"):
            return np.asarray(
                self.lower + np.exp(t) if low else self.upper - np.exp(-t) if high else t
            )
