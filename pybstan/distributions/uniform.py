"""The uniform distribution."""

from dataclasses import dataclass

import numpy as np

from pybstan.distributions.base import Distribution
from pybstan.distributions.elementwise import Values


@dataclass(frozen=True, eq=False)
class Uniform(Distribution):
    """The distribution with density 1 / (upper - lower) on [lower, upper].

    Parameters
    ----------
    lower, upper : array_like
        The finite ends of the support.

    Examples
    --------
    >>> float(Uniform(lower=2, upper=6).cdf(3))
    0.25
    """

    lower: Values
    upper: Values

    def _check(self) -> None:
        self._require_finite_range()

    def _logpdf(self, y: Values) -> Values:
        inside = (y >= self.lower) & (y <= self.upper)
        return np.where(inside, -np.log(self.upper - self.lower), -np.inf)

    def _cdf(self, y: Values) -> Values:
        return np.clip((y - self.lower) / (self.upper - self.lower), 0, 1)

    def _sf(self, y: Values) -> Values:
        return np.clip((self.upper - y) / (self.upper - self.lower), 0, 1)

    def _careful_interval(self, a: Values, b: Values) -> Values:
        length = np.minimum(b, self.upper) - np.maximum(a, self.lower)
        return np.log(length) - np.log(self.upper - self.lower)

    def _invert(self, p: Values, q: Values) -> Values:
        width = self.upper - self.lower
        return np.where(p <= q, self.lower + p * width, self.upper - q * width)

    def _mean(self) -> Values:
        return self.lower / 2 + self.upper / 2

    def _var(self) -> Values:
        return (self.upper - self.lower) ** 2 / 12
