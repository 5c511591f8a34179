"""What mixtures of continuous distributions on one range share."""

from abc import abstractmethod
from functools import cached_property, reduce

import numpy as np
from scipy import special

from pybstan.distributions.base import Distribution
from pybstan.distributions.elementwise import Values, refine
from pybstan.distributions.quantiles import solve_quantile


class Mixture(Distribution):
    """A weighted sum of continuous distributions that have the same finite support."""

    @abstractmethod
    def components(self) -> list[tuple[Values, Distribution]]:
        """The weight and the distribution of each component."""

    @cached_property
    def _parts(self) -> list[tuple[Values, Distribution]]:
        return self.components()

    def _logpdf(self, y: Values) -> Values:
        return reduce(np.logaddexp, (np.log(w) + dist._logpdf(y) for w, dist in self._parts))

    def _cdf(self, y: Values) -> Values:
        total = sum(w * dist._cdf(y) for w, dist in self._parts)
        return np.where(y >= self._support()[1], 1.0, np.minimum(total, 1))

    def _sf(self, y: Values) -> Values:
        total = sum(w * dist._sf(y) for w, dist in self._parts)
        return np.where(y <= self._support()[0], 1.0, np.minimum(total, 1))

    def _careful_interval(self, a: Values, b: Values) -> Values:
        return reduce(
            np.logaddexp, (np.log(w) + dist._log_interval(a, b) for w, dist in self._parts)
        )

    def _invert(self, p: Values, q: Values) -> Values:
        # Start from the logit-normal distribution with about the same mean and variance.
        lower, upper = self._support()
        below, above = self._mean() - lower, upper - self._mean()
        spread = np.sqrt(self._var()) * (1 / below + 1 / above)
        logit = np.log(below / above) + spread * special.ndtri(p)
        start = lower + (upper - lower) * special.expit(np.clip(logit, -30, 30))
        return solve_quantile(self, p, q, start)

    def _rvs(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Values:
        def draw(dist: Distribution, chosen: Values) -> Values:
            return dist._rvs(rng, chosen.shape)

        left, result = rng.random(shape), np.empty(shape)
        for weight, dist in self._parts[:-1]:
            result = refine(result, (left >= 0) & (left < weight), draw, dist, left)
            left = left - weight
        return refine(result, left >= 0, draw, self._parts[-1][1], left)

    def _mean(self) -> Values:
        return sum(w * dist._mean() for w, dist in self._parts)

    def _var(self) -> Values:
        mean = self._mean()
        return sum(w * (dist._var() + (dist._mean() - mean) ** 2) for w, dist in self._parts)
