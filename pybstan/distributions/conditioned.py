"""A distribution whose normal score is Normal(centre, spread) in place of standard normal.

Under a Gaussian copula, that is the distribution of one value given others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from pybstan.distributions.base import Distribution
from pybstan.distributions.elementwise import Values, refine, select
from pybstan.distributions.truncated_normal import TruncatedNormal
from pybstan.quadrature import normal_expectation


def normal_score(dist: Distribution, y: Values, strict: Values = False) -> Values:
    """inv_Phi of P(Y <= y), or where `strict` of P(Y < y), from a tail that keeps its digits."""

    def from_above(dist: Distribution, y: Values, strict: Values) -> Values:
        return -special.ndtri_exp(np.logaddexp(dist._logsf(y), np.log(dist._mass(y) * strict)))

    with np.errstate(all="ignore"):
        below = np.log(dist._prob_below(y)) if np.any(strict) else 0
        score = special.ndtri_exp(np.where(strict, below, dist._logcdf(y)))
        return refine(score, score > 4, from_above, dist, y, strict)


def at_score(dist: Distribution, score: Values) -> Values:
    """The quantile at Phi(score)."""
    tail = np.maximum(special.ndtr(-np.abs(score)), 1e-300)
    p, q = np.where(score < 0, tail, 1 - tail), np.where(score < 0, 1 - tail, tail)
    return dist._evaluate(dist._quantile, p, q)


@dataclass(frozen=True, eq=False)
class Conditioned(Distribution):
    """P(Y <= y) = Phi((inv_Phi(F(y)) - centre) / spread), where F is the `marginal` CDF."""

    marginal: Distribution
    centre: Values
    spread: Values

    def __post_init__(self) -> None:
        self._broadcast_shape()

    def _check(self) -> None:
        """Only the package makes one, from parameters that it has checked."""

    def _map(self, function: Callable[[Values], Values]) -> Any:
        return Conditioned(self.marginal._map(function), *map(function, (self.centre, self.spread)))

    @cached_property
    def _of_scores(self) -> Distribution:
        return TruncatedNormal(self.centre, self.spread, None, None)

    def standardised(self, y: Values, strict: bool = False) -> Values:
        return (normal_score(self.marginal, y, strict) - self.centre) / self.spread

    def _support(self) -> tuple[Values, Values]:
        return self.marginal._support()

    def _cdf(self, y: Values) -> Values:
        return special.ndtr(self.standardised(y))

    def _sf(self, y: Values) -> Values:
        return special.ndtr(-self.standardised(y))

    def _logcdf(self, y: Values) -> Values:
        return special.log_ndtr(self.standardised(y))

    def _logsf(self, y: Values) -> Values:
        return special.log_ndtr(-self.standardised(y))

    def _prob_below(self, y: Values) -> Values:
        return special.ndtr(self.standardised(y, strict=True))

    def _log_mass(self, y: Values) -> Values:
        ends = (normal_score(self.marginal, y, strict) for strict in (True, False))
        return self._of_scores.log_interval(*ends)

    def _mass(self, y: Values) -> Values:
        on_mass = np.broadcast_to(self.marginal._mass(y) > 0, self._broadcast_shape(y))
        return np.exp(refine(-np.inf, on_mass, Conditioned._log_mass, self, y))

    def _logpdf(self, y: Values) -> Values:
        score, density = normal_score(self.marginal, y), self.marginal._logpdf(y)
        ratio = (score**2 - ((score - self.centre) / self.spread) ** 2) / 2 - np.log(self.spread)
        density = np.where(np.isinf(score), -np.inf, density + ratio)
        return refine(density, self.marginal._mass(y) > 0, Conditioned._log_mass, self, y)

    def _log_interval(self, a: Values, b: Values) -> Values:
        return self._of_scores.log_interval(*(normal_score(self.marginal, end) for end in (a, b)))

    def _careful_interval(self, a: Values, b: Values) -> Values:
        return self._log_interval(a, b)

    def _invert(self, p: Values, q: Values) -> Values:
        return self._at(np.where(p <= q, 1, -1) * special.ndtri(np.minimum(p, q)))

    def _quantile(self, p: Values, q: Values) -> Values:
        return self._invert(p, q)

    def _at(self, standard: Values) -> Values:
        return at_score(self.marginal, self.centre + self.spread * standard)

    def _rvs(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Values:
        return self._at(rng.standard_normal(shape))

    def _moment(self, about: Values, power: int) -> Values:
        flat, about = select(np.ones(self.shape, bool), self, about)

        def integrand(z: Values, at: Values) -> Values:
            return (flat._map(lambda x: x[at] if np.ndim(x) else x)._at(z) - about[at]) ** power

        return normal_expectation(integrand, len(about)).reshape(self.shape)

    def _mean(self) -> Values:
        # Integrating the difference from the median keeps the digits of a large y.
        median = self._at(0.0)
        return median + self._moment(median, 1)

    def _var(self) -> Values:
        return self._moment(self._mean(), 2)
