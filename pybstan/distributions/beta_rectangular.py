"""The beta-rectangular distribution."""

from dataclasses import dataclass

import numpy as np

from pybstan.distributions.base import Distribution
from pybstan.distributions.beta import Beta
from pybstan.distributions.elementwise import Values
from pybstan.distributions.mixture import Mixture
from pybstan.distributions.uniform import Uniform


@dataclass(frozen=True, eq=False)
class BetaRectangular(Mixture):
    """A uniform with probability `theta`, and otherwise a beta (Hahn 2008).

    The mean share is theta / 2 + (1 - theta) mu, so `mu` is not the mean of y.

    Parameters
    ----------
    mu, phi : array_like
        The beta part's mean, as a share of the range, and its precision.
    theta : array_like
        The uniform's weight, in [0, 1].
    lower, upper : array_like
        The finite ends of the support.

    Examples
    --------
    >>> float(BetaRectangular(mu=0.25, phi=10, theta=0.5).mean())
    0.375
    """

    mu: Values
    phi: Values
    theta: Values
    lower: Values = 0.0
    upper: Values = 1.0

    def components(self) -> list[tuple[Values, Distribution]]:
        """The beta and then the uniform, each with its weight."""
        return [
            (1 - self.theta, Beta(self.mu, self.phi, self.lower, self.upper)),
            (self.theta, Uniform(self.lower, self.upper)),
        ]

    def _check(self) -> None:
        self._require_between(0, 1, mu=self.mu)
        self._require_between(0, np.inf, phi=self.phi)
        self._require_finite_range()
        self._require_share(theta=self.theta)
