"""The betas with point masses on their bounds."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pybstan.distributions.base import Distribution
from pybstan.distributions.beta import Beta
from pybstan.distributions.elementwise import Values, refine


class InflatedBeta(Distribution):
    """A point mass on each bound, and a beta between them."""

    mu: Values
    phi: Values
    lower: Values
    upper: Values

    @abstractmethod
    def _split(self) -> tuple[Values, Values, Values]:
        """The probabilities of the lower bound, the inside and the upper bound."""

    def _log_split(self) -> tuple[Values, ...]:
        return tuple(np.log(weight) for weight in self._weights)

    @cached_property
    def _weights(self) -> tuple[Values, Values, Values]:
        return self._split()

    @cached_property
    def _beta(self) -> Beta:
        return Beta(self.mu, self.phi, self.lower, self.upper)

    def _check(self) -> None:
        self._require_between(0, 1, mu=self.mu)
        self._require_between(0, np.inf, phi=self.phi)
        self._require_finite_range()

    def _on_bounds(
        self, y: Values, at_lower: Values, elsewhere: Values, at_upper: Values
    ) -> Values:
        return np.where(y == self.lower, at_lower, np.where(y == self.upper, at_upper, elsewhere))

    def _logpdf(self, y: Values) -> Values:
        at_lower, inside, at_upper = self._log_split()
        return self._on_bounds(y, at_lower, inside + self._beta._logpdf(y), at_upper)

    def _mass(self, y: Values) -> Values:
        at_lower, _, at_upper = self._weights
        return self._on_bounds(y, at_lower, 0.0, at_upper)

    def _tail(self, mass: Values, share: Values, none: Values, whole: Values) -> Values:
        """One bound's mass and a share of the inside, unless the tail holds `none` or `whole`."""
        return np.where(none, 0, np.where(whole, 1, np.minimum(mass + self._weights[1] * share, 1)))

    def _cdf(self, y: Values) -> Values:
        return self._tail(self._weights[0], self._beta._cdf(y), y < self.lower, y >= self.upper)

    def _prob_below(self, y: Values) -> Values:
        return self._tail(self._weights[0], self._beta._cdf(y), y <= self.lower, y > self.upper)

    def _sf(self, y: Values) -> Values:
        return self._tail(self._weights[2], self._beta._sf(y), y >= self.upper, y < self.lower)

    def _log_interval(self, a: Values, b: Values) -> Values:
        at_lower, inside, at_upper = self._log_split()
        result = inside + self._beta._log_interval(a, b)
        for bound, mass in (self.lower, at_lower), (self.upper, at_upper):
            result = refine(result, (a < bound) & (bound <= b), np.logaddexp, result, mass)
        return np.minimum(result, 0)

    def _careful_interval(self, a: Values, b: Values) -> Values:
        return self._log_interval(a, b)

    def _invert(self, p: Values, q: Values) -> Values:
        at_lower, inside, at_upper = self._weights
        low = p <= q
        below = np.where(low, p - at_lower, (inside + at_upper) - q) / inside
        above = np.where(low, (at_lower + inside) - p, q - at_upper) / inside
        # Compare whichever of p and q was given, so that ppf(cdf(lower)) is exactly lower.
        on_lower = ((q == 1 - p) & (p <= at_lower)) | ((p == 1 - q) & (q >= inside + at_upper))
        y = np.where(on_lower, self.lower, self.upper)
        between = ~on_lower & (above > 0)
        return refine(y, between, Beta._quantile, self._beta, below, above)

    def _quantile(self, p: Values, q: Values) -> Values:
        return self._invert(p, q)

    def _rvs(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Values:
        at_lower, _, at_upper = self._weights
        u, y = rng.random(shape), self._beta._rvs(rng, shape)
        return np.where(u < at_lower, self.lower, np.where(1 - u <= at_upper, self.upper, y))

    def _mean(self) -> Values:
        _, inside, at_upper = self._weights
        return self.lower + (self.upper - self.lower) * (inside * self.mu + at_upper)

    def _var(self) -> Values:
        at_lower, inside, at_upper = self._weights
        between = inside * (at_lower * self.mu**2 + at_upper * (1 - self.mu) ** 2)
        spread = (self.upper - self.lower) ** 2 * (between + at_lower * at_upper)
        return inside * self._beta._var() + spread


@dataclass(frozen=True, eq=False)
class _OneMass(InflatedBeta):
    mu: Values
    phi: Values
    theta: Values
    lower: Values = 0.0
    upper: Values = 1.0

    def _check(self) -> None:
        super()._check()
        self._require_share(theta=self.theta)


class ZeroInflatedBeta(_OneMass):
    """`ZeroOneInflatedBeta` without `p`: exactly `lower` with probability `theta`.

    The mean share is (1 - theta) mu.

    Examples
    --------
    >>> float(ZeroInflatedBeta(mu=0.5, phi=10, theta=0.25).mass(0))
    0.25
    """

    def _split(self) -> tuple[Values, Values, Values]:
        return self.theta, 1 - self.theta, 0.0


class OneInflatedBeta(_OneMass):
    """`ZeroOneInflatedBeta` without `p`: exactly `upper` with probability `theta`.

    The mean share is theta + (1 - theta) mu.

    Examples
    --------
    >>> float(OneInflatedBeta(mu=0.5, phi=10, theta=0.25).mass(1))
    0.25
    """

    def _split(self) -> tuple[Values, Values, Values]:
        return 0.0, 1 - self.theta, self.theta


@dataclass(frozen=True, eq=False)
class ZeroOneInflatedBeta(InflatedBeta):
    """Exactly on a bound with probability `theta`, and otherwise a beta.

    The mean share is theta p + (1 - theta) mu (Ospina and Ferrari 2010).

    Parameters
    ----------
    mu, phi : array_like
        The beta part's mean, as a share of the range, and its precision.
    theta : array_like
        The probability of the two bounds together, in [0, 1].
    p : array_like
        The upper bound's share of `theta`, in [0, 1].
    lower, upper : array_like
        The finite ends of the support.

    Examples
    --------
    >>> float(ZeroOneInflatedBeta(mu=0.5, phi=10, theta=0.25, p=0.5).mass(1))
    0.125
    """

    mu: Values
    phi: Values
    theta: Values
    p: Values
    lower: Values = 0.0
    upper: Values = 1.0

    def _check(self) -> None:
        super()._check()
        self._require_share(theta=self.theta, p=self.p)

    def _split(self) -> tuple[Values, Values, Values]:
        return self.theta * (1 - self.p), 1 - self.theta, self.theta * self.p
