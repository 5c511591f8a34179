"""The truncated normal distribution."""

from dataclasses import dataclass

from pybstan.distributions.elementwise import Values
from pybstan.distributions.kernels import Normal
from pybstan.distributions.truncated import Truncated


@dataclass(frozen=True, eq=False)
class TruncatedNormal(Truncated):
    """A normal distribution, given that it lies in [lower, upper].

    Parameters
    ----------
    mu, sigma : array_like
        The mean and standard deviation before truncation, so not those of y. `mu` may lie outside
        the bounds.
    lower, upper : array_like, optional
        The bounds. None or an infinity leaves that side open.

    Examples
    --------
    >>> round(float(TruncatedNormal(mu=0, sigma=1, lower=0).mean()), 4)
    0.7979
    """

    mu: Values
    sigma: Values
    lower: Values = None
    upper: Values = None

    @property
    def _kernel(self) -> Normal:
        return Normal()
