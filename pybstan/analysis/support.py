"""A range of values, and the map from it to the whole real line."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pybstan.arrays import Array


@dataclass(frozen=True)
class Support:
    """The free scale is t = log(y - lower) - log(upper - y), less the term of an infinite end.

    Between two finite ends it is 3 asinh(t / 3), since a quantile's t can grow exponentially.
    """

    lower: Array | float
    upper: Array | float

    @property
    def _finite(self) -> tuple[bool, bool]:
        return bool(np.isfinite(self.lower).all()), bool(np.isfinite(self.upper).all())

    @property
    def limit(self) -> float:
        """The t from which y is within 1e-13 of the range from an end."""
        return 9.0 if all(self._finite) else np.inf

    def take(self, places: Array) -> Support:
        return Support(np.asarray(self.lower)[places], np.asarray(self.upper)[places])

    def free(self, y: Array) -> Array:
        """t, which is infinite on an end and beyond it."""
        low, high = self._finite
        with np.errstate(divide="ignore", invalid="ignore"):
            below = np.log(np.maximum(y - self.lower, 0)) if low else 0
            above = np.log(np.maximum(self.upper - y, 0)) if high else 0
        t = np.asarray(below - above if low or high else y)
        return 3 * np.arcsinh(t / 3) if low and high else t

    def value(self, t: Array) -> Array:
        low, high = self._finite
        if low and high:
            gap = (self.upper - self.lower) * special.expit(
                -3 * np.sinh(np.minimum(np.abs(t), 30) / 3)
            )
            return np.where(t < 0, self.lower + gap, self.upper - gap)
        with np.errstate(over="ignore"):
            return np.asarray(
                self.lower + np.exp(t) if low else self.upper - np.exp(-t) if high else t
            )
