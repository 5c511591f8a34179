"""The beta distribution, by mean and precision, on any finite range."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from pybstan.distributions.base import Distribution
from pybstan.distributions.elementwise import CANCELLED, Values, refine
from pybstan.distributions.quantiles import solve_quantile
from pybstan.distributions.special import LOG_ROOT_2PI, beta_fraction, log_integral, stirling_error
from pybstan.distributions.surface import interpolated

_SMALLEST = np.finfo(float).tiny
# A share below this may underflow. The tail there is proportional to x^a, which is used instead.
_FLOOR = 1e-300


@dataclass(frozen=True, eq=False)
class Beta(Distribution):
    """The beta distribution on the open interval (lower, upper).

    The share (y - lower) / (upper - lower) has shapes mu phi and (1 - mu) phi, so its mean is mu
    and its variance is mu (1 - mu) / (1 + phi) (Ferrari and Cribari-Neto 2004).

    Parameters
    ----------
    mu : array_like
        The mean as a share of the range, in (0, 1).
    phi : array_like
        The precision, above 0.
    lower, upper : array_like
        The finite ends of the support.

    Examples
    --------
    >>> float(Beta(mu=0.25, phi=10, lower=0, upper=100).mean())
    25.0
    """

    mu: Values
    phi: Values
    lower: Values = 0.0
    upper: Values = 1.0

    def _check(self) -> None:
        self._require_between(0, 1, mu=self.mu)
        self._require_between(0, np.inf, phi=self.phi)
        self._require_finite_range()

    @cached_property
    def _shapes(self) -> tuple[Values, Values]:
        a, b = self.mu * self.phi, (1 - self.mu) * self.phi
        return np.maximum(a, _SMALLEST), np.maximum(b, _SMALLEST)

    @cached_property
    def _width(self) -> Values:
        return self.upper - self.lower

    @cached_property
    def _log_normaliser(self) -> Values:
        a, b = self._shapes
        log_beta = special.gammaln(a) + special.gammaln(b) - special.gammaln(self.phi)
        return log_beta + np.log(self._width)

    def _gaps(self, y: Values) -> tuple[Values, Values]:
        """The distances from y to the two bounds, each exact when it is small."""
        y = np.clip(y, self.lower, self.upper)
        return y - self.lower, self.upper - y

    def _logpdf(self, y: Values) -> Values:
        inside = (y > self.lower) & (y < self.upper)
        return np.where(inside, self._log_density(y - self.lower, self.upper - y), -np.inf)

    def _log_density(self, below: Values, above: Values) -> Values:
        """The log density at the given distances from the two bounds."""
        a, b = self._shapes
        log_x, log_rest = (np.log(gap) - np.log(self._width) for gap in (below, above))
        result = (a - 1) * log_x + (b - 1) * log_rest - self._log_normaliser
        return refine(result, self.phi > 3e4, Beta._sharp_log_density, self, below, above)

    def _sharp_log_density(self, below: Values, above: Values) -> Values:
        """Stirling's form, in which the terms of size phi log(phi) have cancelled on paper."""
        (a, b), mu, width = self._shapes, self.mu, self._width
        excess = np.where(mu < 0.5, below / width - mu, (1 - mu) - above / width)
        result = stirling_error(self.phi) - 0.5 * np.log(self.phi) - LOG_ROOT_2PI - np.log(width)
        for shape, gap, mean, shift in (a, below, mu, excess), (b, above, 1 - mu, -excess):
            log_x = np.log(gap) - np.log(width)
            ratio = np.where(np.abs(shift) < mean / 2, np.log1p(shift / mean), log_x - np.log(mean))
            result = result + shape * ratio - log_x + 0.5 * np.log(shape) - stirling_error(shape)
        return result

    def _cdf(self, y: Values) -> Values:
        return _lower_tail(*self._shapes, *self._gaps(y), self._width)

    def _sf(self, y: Values) -> Values:
        return _lower_tail(*self._shapes[::-1], *self._gaps(y)[::-1], self._width)

    def _far_logcdf(self, y: Values) -> Values:
        return self._far_tail(y, *self._shapes, y - self.lower, self.upper - y)

    def _far_logsf(self, y: Values) -> Values:
        return self._far_tail(y, *self._shapes[::-1], self.upper - y, y - self.lower)

    def _far_tail(self, y: Values, a: Values, b: Values, gap: Values, rest: Values) -> Values:
        """The log probability between y and the bound that lies `gap` away and has shape `a`."""
        odds = gap / rest
        # Near the other bound a tail is tiny only because b is, and is then proportional to b.
        faint = (b < 1e-100) & (odds > 1 + a / 100)
        fraction = beta_fraction(a, b, np.where(faint, 0, odds))
        result = self._logpdf(y) + np.log(gap) - np.log(a) + np.log(fraction)
        return refine(result, faint, _faint_tail, a, b, gap, rest, self._width)

    def _careful_interval(self, a: Values, b: Values) -> Values:
        a, b = np.maximum(a, self.lower), np.minimum(b, self.upper)
        shape_a, shape_b = self._shapes
        # The scale on which the log density changes, from its slope and curvature.
        below, above = a - self.lower, self.upper - b
        slope = np.abs((shape_a - 1) / below - (shape_b - 1) / above)
        bend = np.sqrt(shape_a + 9) / below + np.sqrt(shape_b + 9) / above
        narrow = (b - a) * (slope + bend) < 0.5
        result = refine(np.zeros(narrow.shape), narrow, Beta._narrow_interval, self, a, b)
        return refine(result, ~narrow, Beta._tail_interval, self, a, b)

    def _narrow_interval(self, a: Values, b: Values) -> Values:
        below, above = a - self.lower, self.upper - a
        return log_integral(lambda step: self._log_density(below + step, above - step), b - a)

    def _tail_interval(self, a: Values, b: Values) -> Values:
        def upper_tail(dist: Beta, a: Values, b: Values) -> Values:
            return _log_difference(dist._logsf(a), dist._logsf(b))

        def lower_tail(dist: Beta, start: Values, b: Values) -> Values:
            return _log_difference(dist._logcdf(b), start)

        start = self._logcdf(a)
        high = start > np.log(0.5)
        result = refine(start, high, upper_tail, self, a, b)
        return refine(result, ~high, lower_tail, self, start, b)

    def _invert(self, p: Values, q: Values) -> Values:
        (a, b), low, tail = self._shapes, p <= q, np.minimum(p, q)
        # SciPy's inverse is slow or wrong outside this range, and a share near 1 has few digits.
        plain = (np.minimum(a, b) > 1e-2) & (self.phi < 1e7) & (tail > 1e-30)
        x = self._shared_quantile(bool(low), tail) if np.size(tail) == 1 and np.all(plain) else None
        if x is None:
            x = special.betaincinv(
                np.where(low, a, b), np.where(low, b, a), np.where(plain, tail, 0)
            )
        y = np.where(low, self.lower + self._width * x, self.upper - self._width * x)
        start = np.where(plain, y, self._mean())
        lost = ~(plain & (x < 1 - CANCELLED) & (x > 1e-290))
        return refine(y, lost, solve_quantile, self, p, q, start)

    def _shared_quantile(self, low: bool, tail: Values) -> Values | None:
        """The distance from a bound at which one tail probability is reached, for many betas."""

        def log_share(odds: Values, log_phi: Values) -> Values:
            a, b = (np.exp(log_phi) * special.expit(sign * odds) for sign in (1, -1))
            return np.log(special.betaincinv(a, b, np.ravel(tail)[0]))

        odds = special.logit(self.mu) * (1 if low else -1)
        found = interpolated(log_share, np.asarray(odds), np.asarray(np.log(self.phi)))
        return None if found is None else np.exp(found)

    def _rvs(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Values:
        return self._inside(self.lower + self._width * rng.beta(*self._shapes, size=shape))

    def _mean(self) -> Values:
        return self.lower + self._width * self.mu

    def _var(self) -> Values:
        return self._width**2 * self.mu * (1 - self.mu) / (1 + self.phi)


def _lower_tail(a: Values, b: Values, gap: Values, rest: Values, width: Values) -> Values:
    """I_x(a, b), given both x = gap / width and 1 - x = rest / width."""
    result = special.betainc(a, b, gap / width)
    result = refine(result, (gap > 0) & (gap < _FLOOR * width), _under_floor, a, b, gap, width)
    return refine(result, (rest > 0) & (rest < 1e-4 * width), _upper_tail, b, a, rest, width)


def _upper_tail(a: Values, b: Values, gap: Values, width: Values) -> Values:
    """1 - I_x(a, b). SciPy's betaincc takes ten times as long as betainc, so it comes second."""
    x = np.maximum(gap / width, _FLOOR)
    lower = special.betainc(a, b, x)
    result = refine(1 - lower, lower > 1 - CANCELLED, special.betaincc, a, b, x)
    return result - lower * np.expm1(a * _log_over_floor(gap, width))


def _under_floor(a: Values, b: Values, gap: Values, width: Values) -> Values:
    return special.betainc(a, b, _FLOOR) * np.exp(a * _log_over_floor(gap, width))


def _log_over_floor(gap: Values, width: Values) -> Values:
    return np.minimum(np.log(gap) - np.log(width) - np.log(_FLOOR), 0)


def _faint_tail(a: Values, b: Values, gap: Values, rest: Values, width: Values) -> Values:
    return np.log(_lower_tail(a, 1e-50, gap, rest, width)) + np.log(b / 1e-50)


def _log_difference(larger: Values, smaller: Values) -> Values:
    return larger + np.log(-np.expm1(np.fmin(smaller - larger, 0)))
