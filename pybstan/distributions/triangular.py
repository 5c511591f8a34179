"""The triangular distribution."""

from dataclasses import dataclass

import numpy as np

from pybstan.distributions.base import Distribution
from pybstan.distributions.elementwise import Values


@dataclass(frozen=True, eq=False)
class Triangular(Distribution):
    """The distribution whose density rises in a line from `lower` to `mode` and falls to `upper`.

    Its mean is (lower + mode + upper) / 3.

    Parameters
    ----------
    mode : array_like
        The peak, in y's units. It may lie on a bound.
    lower, upper : array_like
        The finite ends of the support.

    Examples
    --------
    >>> float(Triangular(mode=2, lower=0, upper=10).mean())
    4.0
    """

    mode: Values
    lower: Values = 0.0
    upper: Values = 1.0

    def _check(self) -> None:
        self._require_finite_range()
        holds = (self.lower <= self.mode) & (self.mode <= self.upper)
        self._require(holds, "lower <= mode <= upper", **self._parameters())

    def _logpdf(self, y: Values) -> Values:
        rising = y < self.mode
        gap = np.maximum(np.where(rising, y - self.lower, self.upper - y), 0)
        run = np.where(rising, self.mode - self.lower, self.upper - self.mode)
        height = np.where(gap > 0, np.log(gap) - np.log(run), -np.inf)
        return np.where(y == self.mode, 0, height) + np.log(2 / (self.upper - self.lower))

    def _trapezoids(self, a: Values, b: Values) -> list[tuple[Values, Values]]:
        """The base and twice the mean height (as a share of the peak) on each side of the mode."""
        sides = []
        for bound, ends in (
            (self.lower, (self.lower, self.mode)),
            (self.upper, (self.mode, self.upper)),
        ):
            start, stop = np.clip(a, *ends), np.clip(b, *ends)
            height = np.abs(((start - bound) + (stop - bound)) / (self.mode - bound))
            sides.append((stop - start, np.where(stop > start, height, 0)))
        return sides

    def _between(self, a: Values, b: Values) -> Values:
        area = sum(base * height for base, height in self._trapezoids(a, b))
        return np.minimum(area / (self.upper - self.lower), 1)

    def _cdf(self, y: Values) -> Values:
        return np.where(y >= self.upper, 1.0, self._between(self.lower, y))

    def _sf(self, y: Values) -> Values:
        return np.where(y <= self.lower, 1.0, self._between(y, self.upper))

    def _careful_interval(self, a: Values, b: Values) -> Values:
        left, right = (np.log(base) + np.log(height) for base, height in self._trapezoids(a, b))
        return np.logaddexp(left, right) - np.log(self.upper - self.lower)

    def _invert(self, p: Values, q: Values) -> Values:
        width = self.upper - self.lower
        left, right = (self.mode - self.lower) / width, (self.upper - self.mode) / width
        rising = np.where(p <= q, p < left, q > right)
        up, down = np.sqrt(p * left), np.sqrt(q * right)
        # Each share is also 1 less the other, rearranged so that it does not cancel.
        below = np.where(rising, up, (p + q * left) / (1 + down))
        above = np.where(rising, (q + p * right) / (1 + up), down)
        return np.where(below < above, self.lower + width * below, self.upper - width * above)

    def _mean(self) -> Values:
        return (self.lower + self.mode + self.upper) / 3

    def _var(self) -> Values:
        left, right = self.mode - self.lower, self.upper - self.mode
        return (left**2 + left * right + right**2) / 18
