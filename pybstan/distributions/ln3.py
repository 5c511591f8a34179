"""The three-parameter lognormal distribution."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pybstan.distributions.base import Distribution
from pybstan.distributions.elementwise import Values
from pybstan.distributions.kernels import Normal


@dataclass(frozen=True, eq=False)
class LN3(Distribution):
    """The distribution of y > threshold for which log(y - threshold) is normal.

    Its mean is threshold + exp(mu + sigma^2 / 2), and its median is threshold + exp(mu).

    Parameters
    ----------
    mu, sigma : array_like
        The mean and standard deviation of log(y - threshold).
    threshold : array_like
        The lower end of the support, of either sign.

    Examples
    --------
    >>> float(LN3(mu=0, sigma=0.5, threshold=10).ppf(0.5))
    11.0
    """

    mu: Values
    sigma: Values
    threshold: Values = 0.0

    def _check(self) -> None:
        self._require_between(-np.inf, np.inf, mu=self.mu, threshold=self.threshold)
        self._require_between(0, np.inf, sigma=self.sigma)

    def _support(self) -> tuple[Values, Values]:
        return self.threshold, np.float64(np.inf)

    def _log_excess(self, y: Values) -> Values:
        return np.log(np.maximum(y - self.threshold, 0))

    def _z(self, y: Values) -> Values:
        return (self._log_excess(y) - self.mu) / self.sigma

    def _value(self, z: Values) -> Values:
        return self.threshold + np.exp(self.mu + self.sigma * z)

    def _logpdf(self, y: Values) -> Values:
        log_excess = self._log_excess(y)
        normal = Normal().logpdf((log_excess - self.mu) / self.sigma)
        return np.where(y > self.threshold, normal - log_excess - np.log(self.sigma), -np.inf)

    def _cdf(self, y: Values) -> Values:
        return special.ndtr(self._z(y))

    def _sf(self, y: Values) -> Values:
        return special.ndtr(-self._z(y))

    def _logcdf(self, y: Values) -> Values:
        return special.log_ndtr(self._z(y))

    def _logsf(self, y: Values) -> Values:
        return special.log_ndtr(-self._z(y))

    def _careful_interval(self, a: Values, b: Values) -> Values:
        normal, low, high = Normal(), self._z(a), self._z(b)
        width = np.log1p((b - a) / np.maximum(a - self.threshold, 0)) / self.sigma
        width = np.where(np.isfinite(width), width, high - low)
        peak = np.clip(0, low, high)
        # The part below the median; the rest of the exact width lies above it.
        left = np.where(high <= 0, width, peak - low)
        right = np.where(high <= 0, 0, np.where(np.isfinite(left), width - left, high))
        area = normal.area(np.abs(peak), left) + normal.area(np.abs(peak), right)
        return normal.logpdf(peak) + np.log(area)

    def _invert(self, p: Values, q: Values) -> Values:
        return self._value(np.where(p <= q, 1, -1) * special.ndtri(np.minimum(p, q)))

    def _rvs(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Values:
        return self._inside(self._value(rng.standard_normal(shape)))

    def _mean(self) -> Values:
        return self._value(self.sigma / 2)

    def _var(self) -> Values:
        return np.exp(2 * (self.mu + self.sigma**2) + np.log(-np.expm1(-(self.sigma**2))))
