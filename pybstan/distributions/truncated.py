"""What the truncated normal and the truncated t share."""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from pybstan.distributions.base import Distribution
from pybstan.distributions.elementwise import CANCELLED, TINY, Values, refine
from pybstan.distributions.kernels import Kernel
from pybstan.distributions.quantiles import solve_quantile
from pybstan.distributions.special import gauss_legendre

_MOMENT_RULE = gauss_legendre(64)
_MOST_TRIES = 16


class Truncated(Distribution):
    """The distribution of mu + sigma Z, for a symmetric Z, given that it lies in [lower, upper].

    The quick formulas are differences of Z's tails. The careful ones measure everything from the
    mode, which is the point of the support nearest to mu.
    """

    mu: Values
    sigma: Values
    lower: Values
    upper: Values

    _if_none: ClassVar[dict[str, float]] = {"lower": -np.inf, "upper": np.inf}

    @property
    @abstractmethod
    def _kernel(self) -> Kernel: ...

    def _check(self) -> None:
        self._require_between(-np.inf, np.inf, mu=self.mu)
        self._require_between(0, np.inf, sigma=self.sigma)
        self._require(self.lower < self.upper, "lower < upper", lower=self.lower, upper=self.upper)

    def _z(self, y: Values) -> Values:
        return (y - self.mu) / self.sigma

    @cached_property
    def _mode(self) -> Values:
        return np.clip(self.mu, self.lower, self.upper)

    @cached_property
    def _depth(self) -> Values:
        """How many sigmas mu lies outside the support."""
        return np.abs(self._z(self._mode))

    def _beyond(self, bound: Values) -> Values:
        """The smaller of Z's two tails at a bound."""
        return self._kernel.cdf(-np.abs(self._z(bound))) if np.isfinite(bound).any() else 0.0

    @cached_property
    def _tails(self) -> tuple[Values, Values]:
        return self._beyond(self.lower), self._beyond(self.upper)

    @cached_property
    def _kept(self) -> Values:
        """The probability that truncation keeps, or NaN where the quick formula loses it."""
        low, high = self._tails
        kept = np.where(self._depth > 0, np.abs(low - high), 1 - low - high)
        return np.where(kept > CANCELLED * np.maximum(low, high) + TINY, kept, np.nan)

    @cached_property
    def _log_total(self) -> Values:
        """The log of the kept probability over Z's density at the mode."""
        result = np.log(self._kept) - self._kernel.logpdf(self._depth)
        return refine(result, np.isnan(result), lambda dist: dist._log_area(-np.inf, np.inf), self)

    def _log_height(self, y: Values) -> Values:
        """The log of the density at y over that at the mode."""
        return self._kernel.log_ratio(self._depth, np.abs(y - self._mode) / self.sigma)

    def _log_area(self, a: Values, b: Values) -> Values:
        a, b = np.maximum(a, self.lower), np.minimum(b, self.upper)
        peak = np.clip(self.mu, a, b)
        z = np.abs(self._z(peak))
        area = sum(self._kernel.area(z, side / self.sigma) for side in (peak - a, b - peak))
        # The area overflows only where z nearly does, and such a point counts as infinitely far.
        return np.where(np.isfinite(area), self._log_height(peak) + np.log(area), -np.inf)

    def _careful_interval(self, a: Values, b: Values) -> Values:
        return np.minimum(self._log_area(a, b) - self._log_total, 0)

    def _logpdf(self, y: Values) -> Values:
        result = self._log_height(y) - (self._log_total + np.log(self.sigma))
        return np.where((y >= self.lower) & (y <= self.upper), result, -np.inf)

    def _from_bound(self, y: Values, bound: Values, tail: Values) -> tuple[Values, Values]:
        """The probability between a bound and y, and where this quick formula loses it."""
        z = (y - self.mu) / np.where(bound > self.mu, -self.sigma, self.sigma)
        area = np.abs(self._kernel.cdf(z) - tail)
        inside = (y > self.lower) & (y < self.upper)
        lost = inside & ((area < CANCELLED * tail + TINY) | np.isnan(self._kept))
        return np.where(inside, np.minimum(area / self._kept, 1), 0), lost

    def _cdf(self, y: Values) -> Values:
        p, lost = self._from_bound(y, self.lower, self._tails[0])
        return refine(
            p + (y >= self.upper), lost, lambda dist, y: np.exp(dist._far_logcdf(y)), self, y
        )

    def _sf(self, y: Values) -> Values:
        q, lost = self._from_bound(y, self.upper, self._tails[1])
        return refine(
            q + (y <= self.lower), lost, lambda dist, y: np.exp(dist._far_logsf(y)), self, y
        )

    def _invert(self, p: Values, q: Values) -> Values:
        (low, high), kept = self._tails, self._kept
        left = np.where(self.lower > self.mu, 1 - low, low) + p * kept
        right = np.where(self.upper < self.mu, 1 - high, high) + q * kept
        tail = np.minimum(left, right)
        y = self.mu + np.where(left < right, self.sigma, -self.sigma) * self._kernel.ppf(tail)
        # Close to a bound, y - mu has too few digits to say how close.
        exact = (np.minimum(p, q) * kept > 1e-5 * tail) & (tail > 1e-30) & np.isfinite(y)
        return refine(y, ~exact, Truncated._solve, self, p, q)

    def _solve(self, p: Values, q: Values) -> Values:
        """Quantiles by Newton's method, from those of an exponential cut to the support."""
        scale = self.sigma * self._kernel.extent(self._depth)[0]
        falling = self._mode - self.lower < self.upper - self._mode
        near, far = np.where(falling, p, q), np.where(falling, q, p)
        cut = np.expm1((self.lower - self.upper) / scale)
        step = -scale * np.where(near < far, np.log1p(near * cut), np.log(1 + cut - far * cut))
        start = np.where(falling, self.lower + step, self.upper - step)
        return solve_quantile(self, p, q, np.where(np.isfinite(start), start, self._mode))

    def _rvs(self, rng: np.random.Generator, shape: tuple[int, ...], tries: int = 1) -> Values:
        """Draw without the bounds. What falls outside gets more tries, and at last inversion."""
        drawn = self.mu + self.sigma * self._kernel.draw(rng, (tries, *shape))
        inside = (drawn > self.lower) & (drawn < self.upper)
        y = drawn[0]
        for other, usable in zip(drawn[1:], inside[1:], strict=True):
            y = np.where(usable, other, y)
        outside = ~inside.any(axis=0)
        retry = tries < _MOST_TRIES and 2 * np.count_nonzero(outside) < np.size(y)

        def redraw(dist: Truncated, y: Values) -> Values:
            if retry:
                return dist._rvs(rng, y.shape, 4 * tries)
            return Distribution._rvs(dist, rng, y.shape)

        return refine(y, outside, redraw, self, y)

    def _standard_mean(self) -> Values:
        """E[Z]. The part of the support that is symmetric about mu adds nothing to it."""
        low, high = self._z(self.lower), self._z(self.upper)
        near = np.minimum(np.abs(low), np.abs(high))
        step = np.where(self._depth > 0, (self.upper - self.lower) / self.sigma, np.abs(low + high))
        height = self._kernel.log_ratio(self._depth, near - self._depth) - self._log_total
        size = np.exp(height) * self._kernel.first_moment(near, step)
        return np.where(near < np.inf, np.sign(low + high) * size, 0)

    def _mean(self) -> Values:
        shift = self._standard_mean()
        lost = ~(np.abs(shift) > (1 + CANCELLED) * self._depth) & (self._depth > 0)
        lost = lost | np.isnan(shift)
        mean = refine(self.mu + self.sigma * shift, lost, lambda dist: dist._moments()[0], self)
        return np.clip(mean, self.lower, self.upper)

    def _var(self) -> Values:
        ends = []
        for bound, outward in (self.lower, -1), (self.upper, 1):
            density = np.exp(self._log_height(bound) - self._log_total)
            ends.append((np.where(np.isfinite(bound), outward * self._z(bound), 0), density))
        terms = [*self._kernel.second_moment(ends), -(self._standard_mean() ** 2)]
        variance = sum(terms)
        lost = ~(variance > CANCELLED * sum(np.abs(term) for term in terms))
        return refine(self.sigma**2 * variance, lost, lambda dist: dist._moments()[1], self)

    def _moments(self) -> tuple[Values, Values]:
        """The mean and variance by quadrature, on a log scale of the distance from the mode."""
        scale, reach = self._kernel.extent(self._depth)
        total = first = second = 0.0
        for sign, side in (-1, self._mode - self.lower), (1, self.upper - self._mode):
            span = np.log1p(np.minimum(side / self.sigma, reach) / scale)
            for node, weight in _MOMENT_RULE if span.any() else []:
                u = np.expm1(node * span)
                height = np.exp(self._kernel.log_ratio(self._depth, scale * u))
                mass = weight * span * (1 + u) * height
                total, first, second = total + mass, first + sign * u * mass, second + u * u * mass
        unit, mean = self.sigma * scale, first / total
        return self._mode + unit * mean, unit**2 * (second / total - mean**2)
