"""The truncated Student-t distribution."""

from dataclasses import dataclass

import numpy as np

from pybstan.distributions.elementwise import Values
from pybstan.distributions.kernels import Student
from pybstan.distributions.truncated import Truncated


@dataclass(frozen=True, eq=False)
class TruncatedT(Truncated):
    """A Student-t distribution, given that it lies in [lower, upper].

    With an open side, the variance is infinite for nu <= 2 and the mean for nu <= 1. With two
    open sides that mean is undefined, and is given as inf, as in SciPy.

    Parameters
    ----------
    mu, sigma : array_like
        The location and scale before truncation. `mu` may lie outside the bounds.
    nu : array_like
        The degrees of freedom, above 0.
    lower, upper : array_like, optional
        The bounds. None or an infinity leaves that side open.

    Examples
    --------
    >>> round(float(TruncatedT(mu=0, sigma=1, nu=1, lower=0).cdf(1)), 4)
    0.5
    """

    mu: Values
    sigma: Values
    nu: Values
    lower: Values = None
    upper: Values = None

    @property
    def _kernel(self) -> Student:
        return Student(self.nu)

    def _check(self) -> None:
        super()._check()
        self._require_between(0, np.inf, nu=self.nu)

    def _diverges(self, order: int) -> Values:
        return (self.nu <= order) & np.isinf(self.upper - self.lower)

    def _mean(self) -> Values:
        endless = np.where(np.isinf(self.upper), np.inf, -np.inf)
        return np.where(self._diverges(1), endless, super()._mean())

    def _var(self) -> Values:
        return np.where(self._diverges(2), np.inf, super()._var())
